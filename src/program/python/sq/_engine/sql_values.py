"""SQLite's clock and chance. A replay makes a database's rows again, and they must come out the same."""

from __future__ import annotations

from . import clock, entropy, link, readings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Each of SQLite's functions of time, with where its time stands among its arguments.
_OF_TIME = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "strftime": 1}


class Moments:
    """One statement can ask a million times, so a reading is a time and how often it was given."""

    def __init__(self) -> None:
        self.number = 0
        self.milliseconds = 0
        self.recorded_uses = 0
        self.unreported_uses = 0

    def next(self) -> int:
        with link.sending:
            if self.recorded_uses == 0 and f"sql time {self.number}" in readings.recorded:
                self.milliseconds, self.recorded_uses = readings.take(f"sql time {self.number}")
                self.number += 1
            if self.recorded_uses > 0:
                self.recorded_uses -= 1
                return self.milliseconds
            now = clock.real_ns() // 1_000_000
            if now != self.milliseconds:
                self.report()
            self.milliseconds = now
            self.unreported_uses += 1
            return now

    def report(self) -> list[link.Message]:
        uses, self.unreported_uses = self.unreported_uses, 0
        if uses:
            self.number += 1
            readings.note(f"sql time {self.number - 1}", [self.milliseconds, uses])
        return []


_moments = Moments()
_calculators: list[Any] = []


def _of_time(calculator: Any, name: str, at: int) -> Callable[..., Any]:
    def function(*given: Any) -> Any:
        args = [*given, "now"] if len(given) == at else list(given)
        if args[at:] and args[at] in ("subsec", "subsecond"):
            args.insert(at, "now")
        if args[at:] and str(args[at]).lower() == "now":
            args[at] = _moments.next() / 86_400_000 + 2440587.5
        with link.sending:
            return calculator.execute(f"SELECT {name}({','.join('?' * len(args))})", args).fetchone()[0]

    return function


def take_over(connection: Any, connect: Callable[..., Any]) -> None:
    if not _calculators:
        _calculators.append(connect(":memory:", check_same_thread=False))
        link.reporters.insert(0, _moments.report)
    for name, at in _OF_TIME.items():
        connection.create_function(name, -1, _of_time(_calculators[0], name, at), deterministic=True)
    for constant, name in [("current_date", "date"), ("current_time", "time"), ("current_timestamp", "datetime")]:
        connection.create_function(constant, 0, _of_time(_calculators[0], name, 0), deterministic=True)
    connection.create_function("random", 0, lambda: int.from_bytes(entropy.draw("sql", 8), "big", signed=True))
    connection.create_function("randomblob", 1, lambda size: entropy.draw("sql", max(int(size or 0), 1)))

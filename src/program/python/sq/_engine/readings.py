"""What the script observes and a replay must observe again. New readings travel with the next message."""

from __future__ import annotations

import json

from . import link, strands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_UNSENT = 2_000

# As JSON text, by key.
recorded: dict[str, str] = {}
_unsent: list[dict[str, str]] = []


def note(key: str, value: object, path: str | None = None) -> None:
    reading = {"key": key, "value": json.dumps(value)}
    if path is not None:
        reading["path"] = path
    _unsent.append(reading)
    if len(_unsent) >= MOST_UNSENT:
        flush()


def flush() -> None:
    link.tell("news", {})


def take(key: str) -> Any:
    return json.loads(recorded.pop(key))


def recall(kind: str, read: Callable[[], Any]) -> Any:
    """This strand's next reading of that kind."""
    key = strands.current.get().next_key(kind)
    if key in recorded:
        return take(key)
    value = read()
    note(key, value)
    return value


def _report() -> list[link.Message]:
    # Other threads may add to the list meanwhile.
    taken = _unsent[:]
    del _unsent[: len(taken)]
    return [("readings", {"readings": taken})] if taken else []


def install() -> None:
    recorded.update(link.settings.pop("readings"))
    link.reporters.append(_report)

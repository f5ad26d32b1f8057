"""Time and sleep. The script's own readings are journaled; a library keeps the real clock, to sign and time requests."""

from __future__ import annotations

import sys
import time

from . import callers, link, readings, strands
from .patching import replace, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A longer sleep is a call of its own, so that only its remainder is slept after a kill.
DURABLE_SECONDS = 2.0
# A sleep that is past is shortened and not dropped, so that sleepers still wake in their order.
REPLAY_SPEED = 10_000

real_ns = time.time_ns
_real_monotonic_ns = time.monotonic_ns
_real_sleep = time.sleep
# Ties the monotonic clock to the run's start, so that it goes on from its recorded readings after a restart.
_monotonic_origin = 0
_is_replaying = True


def _own_reading(clock: str, read: Callable[[], int]) -> int | None:
    frame = callers.own_caller()
    if frame is None or strands.is_free():
        return None
    return int(readings.recall(f"{clock}@{frame.f_code.co_name}", read))


def _now_ns() -> int:
    return _own_reading("time", real_ns) or real_ns()


def _now() -> float:
    return _now_ns() / 1e9


def _elapsed(unrecorded: Callable[[], int]) -> Callable[[], int]:
    def read() -> int:
        return _own_reading("elapsed", lambda: _real_monotonic_ns() - _monotonic_origin) or unrecorded()

    return read


def _in_seconds(read_ns: Callable[[], int]) -> Callable[[], float]:
    return lambda: read_ns() / 1e9


def _of_now(convert: Callable[[float], Any]) -> Callable[..., Any]:
    return lambda seconds=None, /: convert(_now() if seconds is None else seconds)


def _patch_time() -> None:
    localtime = time.localtime
    strftime = time.strftime
    asctime = time.asctime
    replace(time, "time_ns", _now_ns)
    replace(time, "time", _now)
    for name in ("monotonic", "perf_counter"):
        read_ns = _elapsed(getattr(time, f"{name}_ns"))
        replace(time, f"{name}_ns", read_ns)
        replace(time, name, _in_seconds(read_ns))
    for name in ("localtime", "gmtime", "ctime"):
        replace(time, name, _of_now(getattr(time, name)))
    replace(time, "strftime", lambda layout, when=None, /: strftime(layout, when or localtime(_now())))
    replace(time, "asctime", lambda when=None, /: asctime(when or localtime(_now())))
    replace(time, "sleep", _sleep)


def _patch_datetime(module: Any) -> None:
    import gc

    def now(cls: Any, tz: Any = None) -> Any:
        return cls.fromtimestamp(_now(), tz)

    def utcnow(cls: Any) -> Any:
        return cls.fromtimestamp(_now(), module.timezone.utc).replace(tzinfo=None)

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(_now())

    # These types are written in C, and refuse an assignment. A subclass would not be the type of their results.
    for owner, function in [(module.datetime, now), (module.datetime, utcnow), (module.date, today)]:
        gc.get_referents(owner.__dict__)[0][function.__name__] = classmethod(function)
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()


def _library_delay(seconds: float) -> float:
    global _is_replaying
    if _is_replaying and not strands.is_free():
        _is_replaying = link.ask("is_replaying", {})
        if _is_replaying:
            return min(seconds, 0.001)
    return seconds


def _sleep(seconds: float, /) -> None:
    if not seconds > 0 or strands.is_free():
        return _real_sleep(seconds)
    if callers.own_caller() is None:
        return _real_sleep(_library_delay(seconds))
    key = strands.current.get().next_key("sleep")
    if seconds >= DURABLE_SECONDS:
        threads = sys.modules.get("threading")
        is_alone = threads is None or all(t.daemon or t is threads.main_thread() for t in threads.enumerate())
        if link.ask("sleep", {"seconds": float(seconds), "is_alone": is_alone}) == "cancelled":
            raise KeyboardInterrupt("the order was cancelled")
    elif readings.recorded.pop(key, None):
        _real_sleep(seconds / REPLAY_SPEED)
    else:
        readings.flush()
        _real_sleep(seconds)
        readings.note(key, True)


def _patch_asyncio(tasks: Any) -> None:
    real_sleep = tasks.sleep

    async def sleep(delay: float, result: Any = None) -> Any:
        if not delay > 0 or strands.is_free():
            return await real_sleep(delay, result)
        # As a task of its own, a sleep has no caller to tell by.
        if callers.own_caller() is None and not callers.module_of(sys._getframe(1)).startswith("asyncio"):
            return await real_sleep(_library_delay(delay), result)
        key = strands.current.get().next_key("sleep")
        # One that was cancelled is not recorded, and so lasts until it is cancelled again.
        if readings.recorded.pop(key, None):
            return await real_sleep(delay / REPLAY_SPEED, result)
        readings.flush()
        await real_sleep(delay)
        readings.note(key, True)
        return result

    tasks.sleep = sleep


def install() -> None:
    global _monotonic_origin
    started_ns = int(readings.recall("start", real_ns))
    # It begins above zero, as a machine's does, for scripts that compare it with a `last = 0`.
    _monotonic_origin = _real_monotonic_ns() - (real_ns() - started_ns) - 10**15
    _patch_time()
    when_imported("datetime", _patch_datetime)
    when_imported("asyncio.tasks", _patch_asyncio)

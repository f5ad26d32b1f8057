"""Waits that may time out, and looks at what is under way. A replay is quicker than its run, so it is told how each went."""

from __future__ import annotations

import sys

from . import callers, readings, strands
from .patching import method_of, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

# Where `method_of` puts the caller of a method that is replaced here.
_CALLER = 3


def _key(kind: str, depth: int = _CALLER) -> str | None:
    """None for a library's own wait."""
    is_scripts = not strands.is_free() and callers.is_own(sys._getframe(depth))
    return strands.current.get().next_key(kind) if is_scripts else None


def _raising(owner: type, name: str, timeout_at: int, expired: type, failure: Callable[..., BaseException]) -> None:
    """For a method that raises `expired` at its timeout, which is its argument at that position."""

    @method_of(owner, name)
    def wait(original: Any, subject: Any, *args: Any, **options: Any) -> Any:
        timeout = args[timeout_at] if len(args) > timeout_at else options.get("timeout")
        key = None if timeout is None else _key(name)
        if key is None:
            return original(subject, *args, **options)
        if key in readings.recorded:
            if not readings.take(key):
                raise failure(subject, timeout)
            options.pop("timeout", None)
            return original(subject, *args[:timeout_at], **options)
        was_in_time = True
        try:
            return original(subject, *args, **options)
        except BaseException as error:
            # A future may hold such an exception as its result.
            was_in_time = not isinstance(error, expired) or error is getattr(subject, "_exception", None)
            raise
        finally:
            readings.note(key, was_in_time)


def _asking(owner: type, name: str, not_yet: object, wait: Callable[[Any], object]) -> None:
    """For a method that answers `not_yet` until `wait` would return."""

    @method_of(owner, name)
    def ask(original: Any, subject: Any, *args: Any, **options: Any) -> Any:
        key = _key(name)
        if key in readings.recorded:
            if not readings.take(key):
                return not_yet
            wait(subject)
        elif key is not None:
            answer = original(subject, *args, **options)
            readings.note(key, answer is not not_yet)
            return answer
        return original(subject, *args, **options)


def _patch_threading(threading: Any) -> None:
    _asking(threading.Event, "wait", False, threading.Event.wait)
    _asking(threading.Thread, "is_alive", True, threading.Thread.join)


def _patch_subprocess(subprocess: Any) -> None:
    expired = subprocess.TimeoutExpired
    _asking(subprocess.Popen, "poll", None, subprocess.Popen.wait)
    for name, timeout_at in [("wait", 0), ("communicate", 1)]:
        _raising(subprocess.Popen, name, timeout_at, expired, lambda process, timeout: expired(process.args, timeout))


def _patch_queue(queue: Any) -> None:
    _raising(queue.Queue, "get", 1, queue.Empty, lambda *_: queue.Empty())


def _split(futures: Iterable[Any], key: str) -> tuple[set[Any], set[Any]]:
    names = set(readings.take(key))
    done = {future for future in futures if strands.name_of(future) in names}
    return done, set(futures) - done


def _patch_futures(module: Any) -> None:
    real_wait = module.wait
    real_as_completed = module.as_completed
    for name in ("result", "exception"):
        _raising(module.Future, name, 0, module.TimeoutError, lambda *_: module.TimeoutError())
    _asking(module.Future, "done", False, lambda future: real_wait([future]))

    def wait(fs: Iterable[Any], timeout: float | None = None, return_when: str = module.ALL_COMPLETED) -> Any:
        futures = set(fs)
        key = _key("futures", 2) if all(map(strands.name_of, futures)) else None
        if key in readings.recorded:
            done, pending = _split(futures, key)
            real_wait(done)
            return module.DoneAndNotDoneFutures(done, pending)
        outcome = real_wait(futures, timeout, return_when)
        if key is not None:
            readings.note(key, [strands.name_of(future) for future in outcome.done])
        return outcome

    def as_completed(fs: Iterable[Any], timeout: float | None = None) -> Iterator[Any]:
        waiting = {future: index for index, future in enumerate(dict.fromkeys(fs))}
        by_index = list(waiting)
        live: Iterator[Any] | None = None
        while waiting:
            key = strands.current.get().next_key("completed")
            index = readings.take(key) if key in readings.recorded else -1
            if index is None:
                raise module.TimeoutError(f"{len(waiting)} (of {len(by_index)}) futures unfinished")
            if live is None and 0 <= index < len(by_index) and by_index[index] in waiting:
                future = next(real_as_completed([by_index[index]]))
            else:
                live = live or real_as_completed(list(waiting), timeout)
                future = None
                try:
                    future = next(live)
                finally:
                    readings.note(key, waiting.get(future))
            by_index[waiting.pop(future)] = None
            yield future

    module.wait = wait
    module.as_completed = lambda fs, timeout=None: (real_as_completed if strands.is_free() else as_completed)(fs, timeout)


def _patch_asyncio(tasks: Any) -> None:
    real_wait = tasks.wait

    async def wait(fs: Iterable[Any], **options: Any) -> Any:
        futures = set(fs)
        key = _key("tasks", 2) if futures and all(map(strands.name_of, futures)) else None
        if key in readings.recorded:
            done, pending = _split(futures, key)
            if done:
                await real_wait(done)
            return done, pending
        done, pending = await real_wait(futures, **options)
        if key is not None:
            readings.note(key, [strands.name_of(task) for task in done])
        return done, pending

    tasks.wait = wait


def install() -> None:
    when_imported("threading", _patch_threading)
    when_imported("subprocess", _patch_subprocess)
    when_imported("queue", _patch_queue)
    when_imported("concurrent.futures._base", _patch_futures)
    when_imported("asyncio.tasks", _patch_asyncio)

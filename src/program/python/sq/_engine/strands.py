"""A name for each thread, task, row and queued item that is the same in every replay: its place in the tree of starts."""

from __future__ import annotations

import os
from _blake2 import blake2b
from contextvars import ContextVar, copy_context

from .patching import method_of, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _short(key: str) -> str:
    return blake2b(key.encode(), digest_size=10).hexdigest()


class Freedom:
    """Leave to go round the journal, which a step and all that it starts have until the step ends."""

    def __init__(self) -> None:
        self.holds = True
        self.printed: list[str] = []


class Strand:
    def __init__(self, name: str, freedom: Freedom | None) -> None:
        self.name = name
        self.freedom = freedom
        self.counts: dict[str, int] = {}
        self.generator: Any = None

    def next_key(self, kind: str) -> str:
        """Each kind is counted apart, so that a library's comings and goings do not shift the script's."""
        number = self.counts[kind] = self.counts.get(kind, 0) + 1
        return f"{self.name} {kind} {number}"

    def child(self, work: object) -> Strand:
        global has_branched
        has_branched = True
        key = self.next_key(getattr(work, "__qualname__", type(work).__name__))
        return Strand(_short(key), self.freedom)


MAIN = Strand("", None)
current: ContextVar[Strand] = ContextVar("sq strand", default=MAIN)
has_branched = False
_is_forked_child = False


def is_free() -> bool:
    freedom = current.get().freedom
    return _is_forked_child or (freedom is not None and freedom.holds)


def name_of(future: object) -> str | None:
    return getattr(future, "_sq_name", None)


def rows() -> Callable[[int], object]:
    """Which of `sq.map`'s workers takes a row is a race too. This gives what a worker calls as it takes one."""
    loop = current.get().child(rows)
    return lambda index: current.set(Strand(_short(f"{loop.name} {index}"), loop.freedom))


def _patch_threading(threading: Any) -> None:
    @method_of(threading.Thread)
    def start(original: Any, thread: Any) -> None:
        strand = current.get().child(getattr(thread, "_target", None) or thread)
        run = thread.run

        def run_in_strand() -> None:
            del thread.run
            current.set(strand)
            run()

        thread.run = run_in_strand
        original(thread)


def _patch_executor(module: Any) -> None:
    @method_of(module.ThreadPoolExecutor)
    def submit(original: Any, executor: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        strand = current.get().child(function)

        # `asyncio.to_thread` enters a context of its own, which must be given the strand as well.
        context = getattr(getattr(function, "func", None), "__self__", None)
        if isinstance(context, type(copy_context())):
            context.run(current.set, strand)

        def run_in_strand() -> Any:
            current.set(strand)
            return function(*args, **kwargs)

        future = original(executor, run_in_strand)
        future._sq_name = strand.name
        return future


def _patch_loop(module: Any) -> None:
    @method_of(module.BaseEventLoop)
    def create_task(original: Any, loop: Any, coroutine: Any, **options: Any) -> Any:
        # A context that is passed in is the caller's to keep, as `asyncio.run` does for the main task.
        if options.get("context") is not None:
            return original(loop, coroutine, **options)
        strand = current.get().child(coroutine)
        token = current.set(strand)
        try:
            task = original(loop, coroutine, **options)
            task._sq_name = strand.name
            return task
        finally:
            current.reset(token)


def _patch_queue(module: Any) -> None:
    """Which worker takes an item is a race, so a worker takes on the item's name."""
    from collections import deque

    @method_of(module.Queue)
    def _put(original: Any, queue: Any, item: object) -> None:
        queue.__dict__.setdefault("_sq_strands", deque()).append(current.get().child("item"))
        original(queue, item)

    @method_of(module.Queue)
    def _get(original: Any, queue: Any) -> Any:
        names = queue.__dict__.get("_sq_strands")
        if names:
            strand = names.popleft()
            if current.get() is not MAIN:
                current.set(strand)
        return original(queue)


def _note_fork() -> None:
    global _is_forked_child
    _is_forked_child = True


def install() -> None:
    when_imported("threading", _patch_threading)
    when_imported("concurrent.futures.thread", _patch_executor)
    when_imported("asyncio.base_events", _patch_loop)
    when_imported("queue", _patch_queue)
    when_imported("asyncio.queues", _patch_queue)
    os.register_at_fork(after_in_child=_note_fork)

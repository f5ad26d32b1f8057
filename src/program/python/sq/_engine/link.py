"""The line to `sq`. Each message is a line of JSON; one that wants an answer brings a pipe for it."""

from __future__ import annotations

import _socket
import _thread
import json
import os
import sys

from . import callers, strands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, NoReturn

    Message = tuple[str, dict[str, Any]]

# What `sq` said at the start.
settings: dict[str, Any] = {}
# Each gives what has happened since the last message, which must reach the journal before the next.
reporters: list[Callable[[], list[Message]]] = []

_socket_to_sq: _socket.socket
_parent = os.getppid()
sending = _thread.RLock()
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def open_line() -> None:
    """It comes as the standard input. What takes its place there fails if it is read, where an empty one would deceive."""
    global _socket_to_sq
    _socket_to_sq = _socket.socket(fileno=os.dup(0))
    unreadable = os.open(os.devnull, os.O_WRONLY)
    os.dup2(unreadable, 0)
    os.close(unreadable)


def as_text(name: str) -> str:
    """A file's name or an argument may be any bytes, which JSON cannot carry."""
    if name.isascii():
        return name
    try:
        name.encode()
    except UnicodeEncodeError:
        return "\0" + os.fsencode(name).hex()
    return name


def tell(kind: str, fields: dict[str, Any], descriptors: Sequence[int] = (), place: object = None) -> None:
    with sending:
        lines = [_encode({"says": {name: news}}) for report in reporters for name, news in report()]
        envelope = {
            "says": {kind: fields},
            "descriptors": len(descriptors),
            "strand": strands.current.get().name,
            "has_branched": strands.has_branched,
            "place": place,
        }
        data = "\n".join([*lines, _encode(envelope), ""]).encode()
        rights = b"".join([descriptor.to_bytes(4, sys.byteorder) for descriptor in descriptors])
        attached = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)] if rights else []
        try:
            sent = _socket_to_sq.sendmsg([data], attached)
            if sent < len(data):
                _socket_to_sq.sendall(data[sent:])
        except ConnectionError:
            _await_the_end()


def _await_the_end() -> NoReturn:
    """`sq` is stopping the run, or is gone. An exception would run the script's handlers, with nothing to record them."""
    import select

    while os.getppid() == _parent:
        select.select([], [], [], 0.05)
    os._exit(137)


def _pose(kind: str, fields: dict[str, Any], descriptors: Sequence[int], place: object) -> int:
    answers, for_sq = os.pipe()
    try:
        tell(kind, fields, [for_sq, *descriptors], place)
    except BaseException:
        os.close(answers)
        raise
    finally:
        os.close(for_sq)
    return answers


def _read_answer(answers: int) -> Any:
    pieces = [os.read(answers, 65536)]
    while not pieces[-1].endswith(b"\n"):
        if not pieces[-1]:
            _await_the_end()
        pieces.append(os.read(answers, 65536))
    return json.loads(b"".join(pieces))


def ask(kind: str, fields: dict[str, Any], descriptors: Sequence[int] = ()) -> Any:
    answers = _pose(kind, fields, descriptors, callers.place())
    try:
        return _read_answer(answers)
    finally:
        os.close(answers)


def has_timeout(loop: Any) -> bool:
    return getattr(loop, "_sq_has_timeout", False)


def _report_timeouts_of(loop: Any) -> None:
    """A timeout lives only in this process, so sq must not end that to wait while one is running."""
    if hasattr(loop, "_sq_has_timeout") or not hasattr(loop, "_run_once"):
        return
    loop._sq_has_timeout = False
    run_once = loop._run_once

    def report() -> None:
        modules = (getattr(timer._callback, "__module__", "") for timer in loop._scheduled)
        is_running = any(module in ("asyncio.tasks", "asyncio.timeouts") for module in modules)
        # One that has run out counts until the script has dealt with it.
        if is_running != loop._sq_has_timeout and (is_running or not loop._ready):
            loop._sq_has_timeout = is_running
            tell("timeout", {"is_running": is_running})

    def reporting() -> None:
        run_once()
        report()

    loop._run_once = reporting
    report()


async def ask_async(kind: str, fields: dict[str, Any], place: object) -> Any:
    import asyncio

    loop = asyncio.get_running_loop()
    _report_timeouts_of(loop)
    answers = _pose(kind, fields, (), place)
    has_come = asyncio.Event()
    loop.add_reader(answers, has_come.set)
    try:
        await has_come.wait()
        return _read_answer(answers)
    finally:
        loop.remove_reader(answers)
        os.close(answers)


def refuse(action: str, advice: str | None = None) -> NoReturn:
    """Stops the run. Nothing is raised, because libraries would catch it and find another way."""
    ask("refuse", {"action": action, "advice": advice})
    _await_the_end()

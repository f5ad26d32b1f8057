"""`@sq.step`: a function whose whole run is one call in the journal."""

from __future__ import annotations

import _socket
import base64
import functools
import hashlib
import inspect
import json
import os
import pickle
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from . import callers, files, link, looks, network, strands
from .functions import unwrap
from .values import to_json

# The sockets that were there before the steps that are now running began.
_older_sockets: set[int] = set()
_running = 0


def _outline(value: object, _: str) -> str:
    """Stands for an argument that JSON cannot hold. One that pickle cannot either, such as a client, counts by type."""
    name = type(value).__qualname__
    try:
        return f"<{name} {hashlib.sha256(pickle.dumps(value)).hexdigest()[:16]}>"
    except Exception:
        return f"<{name}>"


def _pickled(value: object) -> str:
    return base64.b64encode(pickle.dumps(value)).decode()


def _of_value(value: object) -> dict[str, Any]:
    with suppress(TypeError, ValueError):
        text = json.dumps(value, allow_nan=False)
        if repr(json.loads(text)) == repr(value):
            return {"json": text}
    try:
        return {"pickle": _pickled(value)}
    except Exception as cause:
        return _of_exception(TypeError(f"the step has run, but what it returned cannot be stored: {cause}"))


def _of_exception(error: BaseException) -> dict[str, Any]:
    summary = f"{type(error).__name__}: {error}".encode(errors="backslashreplace").decode()
    # Pickle would call the class with `args`, which many exceptions' constructors do not take.
    for attributes in (vars(error), {}):
        with suppress(Exception):
            stored = _pickled((type(error), error.args, attributes, "".join(callers.traceback_of(error).format())))
            return {"raised": summary, "pickle": stored}
    return {"raised": summary}


class InStep(Exception):
    """The traceback from when the step ran."""


def _result(outcome: dict[str, Any]) -> Any:
    stored: Any = outcome.get("pickle") and pickle.loads(base64.b64decode(outcome["pickle"]))
    if outcome.get("raised") and not stored:
        raise RuntimeError(outcome["raised"])
    if outcome.get("raised"):
        kind, args, attributes, frames = stored
        error = kind.__new__(kind, *args)
        error.args = args
        vars(error).update(attributes)
        raise error from InStep(f"\n{frames}")
    if outcome.get("pickle"):
        return stored
    try:
        return json.loads(outcome["json"])
    except ValueError:
        # A person who reconciled it gave plain text.
        return outcome["json"]


def _sockets() -> dict[int, int]:
    """The descriptors of this process's sockets, by inode."""
    found = {}
    for name in os.listdir("/dev/fd"):
        with suppress(OSError):
            status = looks.real_stat(int(name))
            if stat.S_ISSOCK(status.st_mode):
                found[status.st_ino] = int(name)
    return found


def _shut_new_sockets() -> None:
    """A connection that a step left open would go on working, with nothing to record what it does."""
    for inode, descriptor in _sockets().items():
        if inode not in _older_sockets and network.connection_at(descriptor) is None:
            with suppress(OSError):
                sock = _socket.socket(fileno=descriptor)
                try:
                    # An event loop's own pair of sockets has no peer's name.
                    if sock.getpeername():
                        sock.shutdown(_socket.SHUT_RDWR)
                finally:
                    sock.detach()


def _keep_prints() -> None:
    write = sys.stdout.write

    def keeping(text: str) -> int:
        freedom = strands.current.get().freedom
        if freedom is not None and freedom.holds:
            freedom.printed.append(text)
        return write(text)

    if "write" not in getattr(sys.stdout, "__dict__", {"write": None}):
        sys.stdout.write = keeping  # type: ignore[method-assign]


@contextmanager
def _freed(outcome: dict[str, Any]) -> Iterator[None]:
    global _running, _older_sockets
    freedom = strands.Freedom()
    _keep_prints()
    with link.sending:
        if _running == 0:
            _older_sockets = set(_sockets())
        _running += 1
    token = strands.current.set(strands.Strand("step", freedom))
    try:
        yield
    except (Exception, SystemExit) as error:
        outcome.update(_of_exception(error))
    finally:
        # A replay will not write what the step did to the script's files, and must go on after it.
        streams = files.flushed_streams()
        outcome["offsets"] = {name: os.lseek(file.fileno(), 0, os.SEEK_CUR) for name, file in streams.items()}
        freedom.holds = False
        strands.current.reset(token)
        outcome["printed"] = json.dumps("".join(freedom.printed))
        with link.sending:
            _running -= 1
            if _running == 0:
                _shut_new_sockets()


def _finish(answer: dict[str, Any], has_run: bool) -> Any:
    outcome = unwrap(answer["done"])
    if not has_run:
        sys.stdout.write(json.loads(outcome.get("printed") or '""'))
        for name, stream in files.flushed_streams().items():
            if name in outcome.get("offsets", {}) and "a" not in stream.mode:
                stream.seek(outcome["offsets"][name])
    return _result(outcome)


def journaled(function: Callable[..., Any], replay_safe: bool, retries: int) -> Callable[..., Any]:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__qualname__} yields, so it cannot be a step; return a list")

    def request(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        files.flushed_streams()
        arguments = to_json(dict(inspect.signature(function).bind(*args, **kwargs).arguments), "arguments", _outline)
        return {"name": function.__qualname__, "arguments": arguments, "replay_safe": replay_safe, "retries": retries}

    @functools.wraps(function)
    def step(*args: Any, **kwargs: Any) -> Any:
        if strands.is_free():
            return function(*args, **kwargs)
        answer = link.ask("step", request(args, kwargs))
        outcome: dict[str, Any] = {}
        while "run" in answer:
            outcome = {}
            with _freed(outcome):
                outcome.update(_of_value(function(*args, **kwargs)))
            answer = link.ask("stepped", {"number": answer["run"], "outcome": outcome})
        return _finish(answer, bool(outcome))

    async def run_to_its_end(fields: dict[str, Any], place: object, args: Any, kwargs: Any) -> Any:
        answer = await link.ask_async("step", fields, place)
        outcome: dict[str, Any] = {}
        while "run" in answer:
            outcome = {}
            with _freed(outcome):
                outcome.update(_of_value(await function(*args, **kwargs)))
            answer = await link.ask_async("stepped", {"number": answer["run"], "outcome": outcome}, place)
        return _finish(answer, bool(outcome))

    @functools.wraps(function)
    async def async_step(*args: Any, **kwargs: Any) -> Any:
        import asyncio

        if strands.is_free():
            return await function(*args, **kwargs)
        # To cancel it midway would leave its outcome unknown.
        return await asyncio.shield(run_to_its_end(request(args, kwargs), callers.place(), args, kwargs))

    return async_step if inspect.iscoroutinefunction(function) else step

"""The host functions, such as `tool_call`, and the calls behind the module `sq`."""

from __future__ import annotations

import builtins

from . import callers, console, link, readings, strands
from .values import to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any


def _fields(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    parameters, required = link.settings["functions"][name]
    given = dict(zip(parameters, args, strict=False), **kwargs)
    fits = len(given) == len(args) + len(kwargs) and set(parameters[:required]) <= set(given) <= set(parameters)
    if not fits:
        raise ValueError(f"wrong arguments: the call is {name}({', '.join(parameters)})")
    if strands.is_free() and name not in ("_sq_progress", "_sq_secret", "_sq_fetch", "_sq_decode"):
        raise RuntimeError("a step is one call, and cannot make others through sq; make this one outside the step")
    # What was printed before a call, which may wait for days, is seen meanwhile.
    console.flush()
    return {"name": name, "given": {parameter: to_json(value, parameter) for parameter, value in given.items()}}


def unwrap(answer: dict[str, Any]) -> Any:
    if "Err" in answer and answer["Err"]["kind"] == "UnicodeDecodeError":
        raise UnicodeDecodeError("utf-8", b"", 0, 0, answer["Err"]["message"])
    if "Err" in answer:
        raise getattr(builtins, answer["Err"]["kind"], RuntimeError)(answer["Err"]["message"])
    return answer["Ok"]


# A child that the script has stopped waiting for is no reason to end its process. Another child is, and may need its slot.
_has_left_a_child = False


def _note_left_child(is_left: bool) -> None:
    global _has_left_a_child
    if is_left != _has_left_a_child:
        _has_left_a_child = is_left
        link.tell("timeout", {"is_running": is_left})


def _function(name: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if name == "_sq_call" and args[0] == "sq.child":
            _note_left_child(False)
        return unwrap(link.ask("function", _fields(name, args, kwargs)))

    return call


async def _start(*args: Any) -> Any:
    answer = link.ask_async("function", _fields("_sq_start", args, {}), callers.place())
    return unwrap(await (_await_child(answer) if args[0] == "sq.child" else answer))


async def _await_child(answer: Awaitable[Any]) -> Any:
    import asyncio

    _note_left_child(False)
    key = strands.current.get().next_key("left child")
    loop = asyncio.get_running_loop()
    began = loop.time()
    try:
        outcome = await answer
        # A timeout ended this wait before, so in a replay it gets as long to do so again.
        if key in readings.recorded:
            has_passed = asyncio.Event()
            loop.call_later(float(readings.recorded[key]) + 1, has_passed.set)
            await has_passed.wait()
        return outcome
    except asyncio.CancelledError:
        if link.has_timeout(loop) and key not in readings.recorded:
            readings.note(key, loop.time() - began)
        _note_left_child(True)
        raise


def bare() -> dict[str, Callable[..., Any]]:
    return {name: _function(name) for name in link.settings["functions"] if not name.startswith("_")}


def for_library() -> dict[str, Any]:
    host = {name.removeprefix("_sq_"): _function(name) for name in link.settings["functions"]}
    host["start"] = _start
    settings = {name: link.settings[name] for name in ("input", "results", "tick")}
    return {"host": host, "sites": [None, None], "rows": strands.rows, **settings}

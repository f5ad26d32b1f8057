"""Runs the script as `python3` would, once everything that it can observe or do leads to `sq`."""

from __future__ import annotations

import _ast
import builtins
import os
import sys

from . import (
    callers,
    clock,
    commands,
    console,
    databases,
    early,
    entropy,
    files,
    functions,
    imports,
    link,
    looks,
    network,
    races,
    readings,
    strands,
    tls,
    variables,
)
from .values import to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_VALUE = "__sq_value__"
_IS_COROUTINE = 0x80


def _compiled(source: str, file: str) -> CodeType:
    flags = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    tree: Any = compile(source, file, "exec", flags | _ast.PyCF_ONLY_AST, dont_inherit=True)
    if tree.body and isinstance(last := tree.body[-1], _ast.Expr):
        where = {name: getattr(last, name) for name in last._attributes}
        tree.body[-1] = _ast.Assign([_ast.Name(_VALUE, _ast.Store(), **where)], last.value, **where)
    return compile(tree, file, "exec", flags, dont_inherit=True)  # type: ignore[no-any-return]


def _execute() -> object:
    settings = link.settings
    file = callers.main_file = settings["path"]
    module = sys.modules["__main__"] = type(sys)("__main__")
    module.__file__ = file
    names = vars(module)
    names["__builtins__"] = builtins
    vars(builtins).update(functions.bare(), results=settings["results"])
    if settings["binds_input"]:
        names["input"] = settings["input"]
    sys.argv = settings["argv"]
    sys.path[0] = os.path.dirname(file)
    imports.remember_source(file, settings["source"])
    code = _compiled(settings["source"], file)
    pending = eval(code, names)
    if code.co_flags & _IS_COROUTINE:
        import asyncio

        asyncio.run(pending)
    return names.pop(_VALUE, None)


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _report_value(value: object) -> None:
    try:
        link.tell("returned", {"value": to_json(value, "value"), "shown": _printable(repr(value))})
    except ValueError as refusal:
        link.tell("returned", {"value": None, "shown": "None", "refusal": _printable(str(refusal))})


def _report_exception(error: BaseException) -> None:
    report = callers.traceback_of(error)
    lines = list(report.format_exception_only())
    fields = {
        "kind": type(error).__name__,
        "summary": _printable(lines[-1 if isinstance(error, SyntaxError) else 0].strip()),
        "traceback": _printable("".join(report.format()).rstrip()),
        "missing_module": error.name if isinstance(error, ModuleNotFoundError) else None,
    }
    link.tell("raised", fields)


def main() -> None:
    link.open_line()
    version = ".".join(map(str, sys.version_info[:3]))
    link.settings.update(link.ask("hello", {"version": version, "executable": link.as_text(sys.executable)}))
    for name in link.settings["own_variables"]:
        del os.environ[name]
    link.settings["stack_descriptor"] = os.open(link.settings["stack"], os.O_WRONLY)
    parts = (
        readings,
        strands,
        variables,
        clock,
        races,
        entropy,
        looks,
        files,
        databases,
        network,
        tls,
        commands,
        console,
        imports,
        early,
    )
    for part in parts:
        part.install()
    try:
        _report_value(_execute())
    except SystemExit as ending:
        said = None if ending.code is None or isinstance(ending.code, int) else _printable(str(ending.code))
        link.tell("exited", {"said": said})
        raise
    except BaseException as error:
        if sys.excepthook is not sys.__excepthook__:
            sys.excepthook(type(error), error, error.__traceback__)
        _report_exception(error)
        sys.exit(1)

"""Putting a function of ours in the place of one of Python's, now or when its module is imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    Patch = Callable[[Any], None]

on_import: dict[str, list[Patch]] = {}
# By the `id` of the original, which each keeps alive.
replacements: dict[int, Builtin] = {}


class Builtin:
    """Like a function written in C, it does not become a method when a class keeps it."""

    __slots__ = ("__call__", "__wrapped__", "__dict__")

    def __init__(self, function: Callable[..., Any], original: Any, module: str, name: str) -> None:
        self.__call__ = function
        self.__wrapped__ = original
        self.__dict__.update(__module__=module, __name__=name, __qualname__=name, __doc__=original.__doc__)

    def __reduce__(self) -> str:
        return str(self.__dict__["__name__"])

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def replace(module: ModuleType, name: str, function: Callable[..., Any]) -> None:
    original = getattr(module, name)
    replacements[id(original)] = Builtin(function, original, module.__name__, name)
    setattr(module, name, replacements[id(original)])


def method_of(owner: type, name: str | None = None) -> Callable[[Callable[..., Any]], None]:
    """A decorator. The function is given the method that it replaces, before that method's own arguments."""

    def install(function: Callable[..., Any]) -> None:
        original = getattr(owner, name or function.__name__)

        def method(*args: Any, **kwargs: Any) -> Any:
            return function(original, *args, **kwargs)

        setattr(owner, name or function.__name__, method)

    return install


def when_imported(name: str, patch: Patch) -> None:
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        on_import.setdefault(name, []).append(patch)

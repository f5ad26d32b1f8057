"""`os.environ`. What the script reads of it needs a grant and is journaled, unless it is a credential."""

from __future__ import annotations

import os

from . import callers, link, readings, strands
from .patching import method_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_get = os._Environ.__getitem__
_names = os._Environ.__iter__
_inherited: dict[str, str] = {}
# What each variable was when the script first read it, perhaps before a restart.
_seen: dict[str, str | None] = {}
# The names that a listing has just given. To copy the whole environment is not to depend on all of it.
_listed: set[str] = set()
_allowed: set[str | None] = set()


def now() -> dict[str, str]:
    return {name: _get(os.environ, name) for name in _names(os.environ)}


def changes_in(environment: dict[str, str]) -> dict[str, str]:
    """What the script has set, as opposed to what it inherited."""
    return {name: value for name, value in environment.items() if _inherited.get(name) != value}


def _require(name: str | None) -> None:
    if not link.settings["has_environment"] and name not in _allowed:
        link.ask("variable", {"name": name})
        _allowed.add(name)


def _as_first_seen(name: str) -> str | None:
    if name not in _seen:
        key = f"variable {name}"
        if key in readings.recorded:
            _seen[name] = readings.take(key)
        else:
            if name in _inherited or name in link.settings["withheld_variables"]:
                _require(name)
            _seen[name] = _inherited.get(name)
            readings.note(key, _seen[name])
    return _seen[name]


def install() -> None:
    _inherited.update(now())
    credentials = set(link.settings["credentials"])

    @method_of(os._Environ)
    def __getitem__(original: Any, environ: Any, name: Any) -> Any:
        if environ is not os.environ or not isinstance(name, str) or strands.is_free():
            return original(environ, name)
        if name in _listed:
            _listed.discard(name)
            return original(environ, name)
        data = vars(environ)["_data"]
        if os.fsencode(name) in data and original(environ, name) != _inherited.get(name):
            return original(environ, name)
        if name in credentials:
            _require(name)
        was_removed = name in _inherited and os.fsencode(name) not in data
        if name in credentials or was_removed or not callers.is_direct():
            return original(environ, name)
        value = _as_first_seen(name)
        if value is None:
            raise KeyError(name)
        return value

    @method_of(os._Environ)
    def __iter__(original: Any, environ: Any) -> Any:
        if environ is os.environ and not strands.is_free():
            if callers.is_direct():
                _require(None)
            _listed.update(original(environ))
        return original(environ)

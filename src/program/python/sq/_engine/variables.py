"""`os.environ`. What the script reads of it needs a grant and is journaled, unless it is a credential."""

from __future__ import annotations

import os

from . import callers, link, readings, strands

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


def _read(environ: Any, name: str) -> Any:
    if name in _listed:
        _listed.discard(name)
        return _get(environ, name)
    is_set = os.fsencode(name) in vars(environ)["_data"]
    is_scripts_own = _get(environ, name) != _inherited.get(name) if is_set else name in _inherited
    if is_scripts_own:
        return _get(environ, name)
    if name in link.settings["credentials"]:
        _require(name)
        return _get(environ, name)
    value = _as_first_seen(name)
    if value is None:
        raise KeyError(name)
    return value


def install() -> None:
    _inherited.update(now())
    # A library reads the other variables freely.
    guarded = set() if link.settings["has_environment"] else set(link.settings["credentials"])

    def get(environ: Any, name: Any) -> Any:
        is_watched = (callers.direct_caller() or name in guarded) and environ is os.environ and isinstance(name, str)
        return _read(environ, name) if is_watched and not strands.is_free() else _get(environ, name)

    def names(environ: Any) -> Any:
        if environ is os.environ and not strands.is_free():
            if callers.direct_caller():
                _require(None)
                _listed.update(_names(environ))
            else:
                _listed.update(guarded)
        return _names(environ)

    os._Environ.__getitem__ = get  # type: ignore[method-assign]
    os._Environ.__iter__ = names  # type: ignore[method-assign]

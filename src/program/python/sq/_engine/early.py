"""Modules that Python loaded before us, for a `.pth` file or `sitecustomize`. They may hold the functions that we replaced."""

from __future__ import annotations

import sys

from .callers import ENGINE
from .patching import replacements

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _update_names(owner: Any, module_name: str) -> None:
    """As in `from os import urandom`, and in a class's `stat = os.stat`."""
    for name, value in list(vars(owner).items()):
        if id(value) in replacements:
            setattr(owner, name, replacements[id(value)])
        elif type(value) is type(_update_names) and value.__defaults__:
            value.__defaults__ = tuple(replacements.get(id(default), default) for default in value.__defaults__)
        elif type(value) is type and type(owner) is not type and value.__module__ == module_name:
            _update_names(value, module_name)


def install() -> None:
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is type(sys) else None
        if file and file.endswith(".py") and not file.startswith(ENGINE):
            _update_names(module, name)
    # As it loaded, it chose to remove files by their folder's descriptor, which has no path for the journal.
    if shutil := sys.modules.get("shutil"):
        vars(shutil).update(_use_fd_functions=False, _rmtree_impl=shutil._rmtree_unsafe)

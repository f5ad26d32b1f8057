"""Which paths are the run's business, and the folder that the script believes it is in."""

from __future__ import annotations

import os

from . import callers, link, strands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# What a library reads there for itself is its configuration, and no input of the run.
_SETTINGS = ("/etc/", "/usr/", "/lib", "/System/", "/Library/", *map(os.path.expanduser, ("~/.", "~/_netrc")))
# These look at files for reasons of their own, and not in the same way in each run.
_INTROSPECTION = ("importlib", "_frozen_importlib", "linecache", "inspect", "traceback", "warnings", "ssl", "ctypes")

# A replay may pass through a folder that the run has since removed.
folder = os.getcwd()


def absolute(path: Any) -> str:
    name = os.fsdecode(path)
    return os.path.normpath(name if name.startswith("/") else f"{folder}/{name}")


def tracked(path: Any, writes: bool = False) -> str | None:
    """The absolute path, if the journal is to know what is done to it."""
    if isinstance(path, int) or strands.is_free():
        return None
    try:
        name = os.fsdecode(path)
    except TypeError:
        return None
    if not name or "\0" in name:
        return None
    whole = absolute(name)
    if whole.startswith(("/dev/", "/proc/", "/sys/")) and not whole.startswith("/dev/shm/"):
        return None
    is_librarys = (
        callers.is_installed(whole + "/")
        or (whole.startswith(_SETTINGS) and not whole.startswith(link.settings["root"]) and not callers.own_caller())
        or callers.is_within(_INTROSPECTION)
    )
    if not is_librarys:
        return whole
    if writes or link.settings["watches_reads"]:
        link.ask("pass", {"path": link.as_text(whole)})
    return None


def failure(number: int, path: Any, other: Any = None) -> OSError:
    names = [os.fspath(path)] if other is None else [os.fspath(path), None, os.fspath(other)]
    return OSError(number, os.strerror(number), *names)

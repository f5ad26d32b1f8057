"""The standard streams. `sq` reads the script's input for it, and takes its output through pipes."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import binascii
import faulthandler
import io
import os
import sys

from . import link
from .patching import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Input(io.RawIOBase):
    name = "<stdin>"
    mode = "rb"

    def __init__(self) -> None:
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return bool(link.settings["has_terminal"])

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            flush()
            self._unread = memoryview(binascii.a2b_base64(link.ask("input", {})))
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, RuntimeError, ValueError):
            pass


def _stop(*_: object) -> None:
    flush()
    os._exit(137)


def _patch_getpass(getpass: Any) -> None:
    def ask(prompt: str = "Password: ", stream: Any = None, **_: Any) -> Any:
        typed = link.ask("password", {"prompt": prompt})
        return getpass.fallback_getpass(prompt, stream) if typed is None else typed

    getpass.getpass = ask


def install() -> None:
    usual: Any = sys.stdin
    sys.stdin = io.TextIOWrapper(io.BufferedReader(Input()), usual.encoding, usual.errors, newline="\n")
    if link.settings["flushes_lines"]:
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    # How `sq` stops a script without losing what it has printed. Scripts leave this signal alone.
    _signal.signal(_signal.SIGVTALRM, _stop)
    # A thread that the kernel holds cannot run Python to say where it is.
    faulthandler.register(_signal.SIGPROF, link.settings["stack_descriptor"], all_threads=False)
    when_imported("getpass", _patch_getpass)

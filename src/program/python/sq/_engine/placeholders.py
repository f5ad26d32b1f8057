"""A script has only the placeholder of a secret, which must not end up in a file in the secret's place."""

from __future__ import annotations

import io
import os

from . import link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

LARGEST_KEPT = 8 << 20


def guard(path: Any, mode: str, newline: str | None) -> Callable[[Any], Any]:
    """Call it before a file is opened. Its result turns what `open` returned into what the script gets."""
    sign = link.settings["sign_of_placeholders"]
    if sign is None or set(mode) <= set("rbt"):
        return lambda stream: stream
    put_back = _way_back(path) if "w" in mode or "x" in mode else None

    def guarded(stream: Any) -> Any:
        kind = type(stream)

        def write(file: Any, data: Any) -> Any:
            if sign in data if isinstance(data, str) else sign.encode() in bytes(data):
                if put_back is not None:
                    file.close()
                    put_back()
                raise PermissionError(f"a secret cannot be written to {path}: the program has only its placeholder")
            return kind.write(file, data)

        subclass = type(kind.__name__, (kind,), {"write": write})
        if kind is not io.TextIOWrapper:
            return stream if kind is io.FileIO else subclass(stream.detach())
        settings = (stream.encoding, stream.errors, newline, stream.line_buffering)
        text = subclass(stream.detach(), *settings)
        text.mode = mode
        return text

    return guarded


def _way_back(path: Any) -> Callable[[], None] | None:
    if not os.path.exists(path):
        return lambda: os.remove(path)
    if not os.path.isfile(path) or os.path.getsize(path) > LARGEST_KEPT:
        return None
    with open(path, "rb") as file:
        original = file.read()

    def put_back() -> None:
        with open(path, "wb") as file:
            file.write(original)

    return put_back

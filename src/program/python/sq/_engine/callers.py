"""Who is calling: the script's own code, or a library on its own account."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from traceback import TracebackException
    from types import FrameType
    from typing import Any

ENGINE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + "/"
STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"

# These read the clock, draw numbers or look at files on behalf of whoever called them.
GO_BETWEENS = frozenset(
    """sq os _collections_abc collections genericpath pathlib glob shutil fileinput codecs contextlib dataclasses
    random secrets uuid tempfile datetime _pydatetime _strptime logging gzip zipfile tarfile email configparser
    numpy pandas openpyxl xlsxwriter pydantic attr arrow pendulum dateutil faker s3transfer""".split()
)

_is_own: dict[str, bool] = {}
main_file = ""


def is_installed(path: str) -> bool:
    return path.startswith((STANDARD_LIBRARY, ENGINE)) or "/site-packages/" in path or "/dist-packages/" in path


def is_own(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    try:
        return _is_own[file]
    except KeyError:
        # Compiled extensions name their sources by relative paths.
        verdict = _is_own[file] = file == main_file or (file.startswith("/") and not is_installed(file))
        return verdict


def traceback_of(error: BaseException) -> TracebackException:
    """Without the frames of this package."""
    from traceback import TracebackException

    report = TracebackException.from_exception(error)
    chained: Any = report
    while chained is not None:
        chained.stack[:] = [frame for frame in chained.stack if not frame.filename.startswith(ENGINE)]
        chained = chained.__cause__ or chained.__context__
    return report


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        yield frame
        frame = frame.f_back


def own_caller() -> FrameType | None:
    """The frame of the script on whose behalf this call is made. None if a library makes it for itself."""
    frame = sys._getframe(2)
    while not is_own(frame):
        is_generated = frame.f_code.co_filename == "<string>"
        if not is_generated and module_of(frame).partition(".")[0] not in GO_BETWEENS:
            return None
        if frame.f_back is None:
            return None
        frame = frame.f_back
    return frame


def is_direct() -> bool:
    """Whether the script makes this call itself, with nothing but `os` and its mappings in between."""
    for frame in frames():
        if is_own(frame):
            return True
        if module_of(frame).partition(".")[0] not in ("sq", "os", "collections", "_collections_abc"):
            return False
    return False


def is_within(modules: tuple[str, ...]) -> bool:
    """Whether one of these modules stands between here and the script's own code."""
    for frame in frames():
        if is_own(frame):
            return False
        if module_of(frame).startswith(modules):
            return True
    return False


def place() -> dict[str, object] | None:
    """The line of the script that led here, and the line that called its function."""
    own = (frame for frame in frames() if is_own(frame))
    inner = next(own, None)
    if inner is None:
        return None
    outer = next(own, None)
    file = inner.f_code.co_filename
    return {
        "file": None if file == main_file else file,
        "line": inner.f_lineno or 0,
        "caller": outer and f"{outer.f_code.co_filename}:{outer.f_lineno}",
    }

"""Who is calling: the script's own code, or a library on its own account."""

from __future__ import annotations

import os
import sys
from functools import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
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


def _chain(is_passed: Callable[[FrameType], bool]) -> Callable[[], FrameType | None]:
    """A search for the script's frame, upwards through those that are passed. Libraries ask often, so it is kept quick."""
    verdicts: dict[str, bool] = {}

    def search() -> FrameType | None:
        frame: FrameType | None = sys._getframe(2)
        while frame is not None:
            file = frame.f_code.co_filename
            if file not in verdicts:
                verdicts[file] = not is_own(frame) and is_passed(frame)
            if not verdicts[file]:
                return frame if _is_own[file] else None
            frame = frame.f_back
        return None

    return search


def _package_of(frame: FrameType) -> str:
    """Generated code, such as a dataclass's, counts as the package `dataclasses`."""
    return "dataclasses" if frame.f_code.co_filename == "<string>" else module_of(frame).partition(".")[0]


# The frame of the script on whose behalf a call is made. None if a library makes it for itself.
own_caller = _chain(lambda frame: _package_of(frame) in GO_BETWEENS)
# The same, with nothing but `os` and its mappings in between.
direct_caller = _chain(lambda frame: _package_of(frame) in ("sq", "os", "collections", "_collections_abc"))


@cache
def _outside(modules: tuple[str, ...]) -> dict[str, bool]:
    """For each file, whether a search for those modules goes on past it."""
    return {}


def is_within(modules: tuple[str, ...]) -> bool:
    """Whether one of these modules stands between here and the script's own code."""
    verdicts = _outside(modules)
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if file not in verdicts:
            verdicts[file] = not is_own(frame) and not module_of(frame).startswith(modules)
        if not verdicts[file]:
            return not _is_own[file]
        frame = frame.f_back
    return False


def _own_from(frame: FrameType | None) -> FrameType | None:
    while frame is not None and (_is_own.get(frame.f_code.co_filename) is False or not is_own(frame)):
        frame = frame.f_back
    return frame


def place() -> dict[str, object] | None:
    """The line of the script that led here, and the line that called its function."""
    inner = _own_from(sys._getframe(1))
    if inner is None:
        return None
    outer = frame = _own_from(inner.f_back)
    lines = []
    while frame is not None:
        lines.append(frame.f_lineno or 0)
        frame = _own_from(frame.f_back)
    file = inner.f_code.co_filename
    return {
        "file": None if file == main_file else file,
        "line": inner.f_lineno or 0,
        "trail": f"{hash(tuple(lines)) & 0xFFFFFFFF:x}",
        "caller": outer and f"{outer.f_code.co_filename}:{outer.f_lineno}",
    }

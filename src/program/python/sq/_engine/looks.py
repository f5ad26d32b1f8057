"""Questions about files: status, listings and links. A replay gets the answers that the run got."""

from __future__ import annotations

import os
import stat as modes

from . import link, paths, readings
from .patching import replace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

real_stat = os.stat
_real_scandir = os.scandir
_real_chdir = os.chdir
_real_getcwd = os.getcwd
_STORE_FOLDER = ".superqode"
_QUESTIONS = ("stat", "lstat", "list", "readlink", "enter")

_counts: dict[str, int] = {}


def _subject(question: str, whole: str) -> str:
    return f"{question} {ascii(whole.removeprefix(link.settings['root']))}"


def _look(question: str, path: Any, whole: str, answer: Callable[[], Any]) -> Any:
    """They are counted by path and not by strand, so that threads which take turns at a file see it grow."""
    subject = _subject(question, whole)
    number = _counts[subject] = _counts.get(subject, 0) + 1
    key = f"{subject} {number}"
    is_recorded = key in readings.recorded
    verdict = {}
    if link.settings["judges_looks"]:
        verdict = link.ask("look", {"path": link.as_text(whole)})
    if verdict.get("errno"):
        raise paths.failure(verdict["errno"], path)
    if is_recorded:
        errno, value = readings.take(key)
    else:
        try:
            errno, value = 0, answer()
        except OSError as error:
            errno, value = error.errno, None
        readings.note(key, [errno, value], link.as_text(whole))
    if errno:
        raise paths.failure(errno, path)
    if question.endswith("stat") and verdict.get("size") is not None:
        value[0][modes.ST_SIZE] = verdict["size"]
    return value


def forget(whole: str) -> None:
    """A fork has changed this path in a new way, so what its parent saw of it no longer holds."""
    subjects = [_subject(question, whole) for question in _QUESTIONS] + [_subject("list", os.path.dirname(whole))]
    for subject in subjects:
        number = _counts.get(subject, 0) + 1
        while readings.recorded.pop(f"{subject} {number}", None):
            number += 1


def _stat(path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> os.stat_result:
    whole = paths.tracked(path) if dir_fd is None else None
    if whole is None:
        return real_stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)

    def answer() -> Any:
        reduced: Any = real_stat(path, follow_symlinks=follow_symlinks).__reduce__()
        fields, more = reduced[1]
        return [list(fields), more]

    return os.stat_result(*_look("stat" if follow_symlinks else "lstat", path, whole, answer))


class DirEntry:
    def __init__(self, folder: Any, name: str, kind: str) -> None:
        self.name = os.fsencode(name) if isinstance(folder, bytes) else name
        self.path = os.path.join(folder, self.name)
        self._kind = kind

    def is_symlink(self) -> bool:
        return "l" in self._kind

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return "d" in self._kind and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return "f" in self._kind and (follow_symlinks or not self.is_symlink())

    def is_junction(self) -> bool:
        return False

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return _stat(self.path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def __class_getitem__(cls, _: object) -> type:
        return cls


class Entries:
    def __init__(self, entries: list[DirEntry]) -> None:
        self._rest = iter(entries)

    def __iter__(self) -> Iterator[DirEntry]:
        return self

    def __next__(self) -> DirEntry:
        return next(self._rest)

    def __enter__(self) -> Entries:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._rest = iter(())


def _kind_of(entry: Any) -> str:
    try:
        return "l" * entry.is_symlink() + "d" * entry.is_dir() + "f" * entry.is_file()  # type: ignore[no-any-return]
    except OSError:
        return "l"


def _entries(path: Any, whole: str) -> list[DirEntry]:
    def answer() -> Any:
        with _real_scandir(os.fsdecode(path)) as entries:
            return [[entry.name, _kind_of(entry)] for entry in entries if entry.name != _STORE_FOLDER]

    return [DirEntry(os.fspath(path), name, kind) for name, kind in _look("list", path, whole, answer)]


def _chdir(path: Any) -> None:
    whole = paths.tracked(path)
    if whole is not None:
        _look("enter", path, whole, lambda: real_stat(os.fsdecode(path) + "/.") and None)
    try:
        _real_chdir(whole or path)
        paths.folder = _real_getcwd()
    except FileNotFoundError:
        if whole is None:
            raise
        paths.folder = whole


def install() -> None:
    real_listdir = os.listdir
    real_access = os.access
    real_readlink = os.readlink

    def scandir(path: Any = None) -> Any:
        whole = paths.tracked(path or ".")
        return _real_scandir(path) if whole is None else Entries(_entries(path or ".", whole))

    def listdir(path: Any = None) -> Any:
        whole = paths.tracked("." if path is None else path)
        return real_listdir(path) if whole is None else [entry.name for entry in _entries(path or ".", whole)]

    def access(path: Any, mode: int, **options: Any) -> Any:
        whole = None if options else paths.tracked(path)
        if whole is None:
            return real_access(path, mode, **options)
        return _look(f"access{mode}", path, whole, lambda: real_access(path, mode))

    def readlink(path: Any, **options: Any) -> Any:
        whole = None if options else paths.tracked(path)
        if whole is None:
            return real_readlink(path, **options)
        target = _look("readlink", path, whole, lambda: os.fsdecode(real_readlink(path)))
        return os.fsencode(target) if isinstance(path, bytes) else target

    for function in (scandir, listdir, access, readlink):
        replace(os, function.__name__, function)
    replace(os, "stat", _stat)
    replace(os, "lstat", lambda path, *, dir_fd=None: _stat(path, dir_fd=dir_fd, follow_symlinks=False))
    replace(os, "chdir", _chdir)
    replace(os, "getcwd", lambda: paths.folder)
    os.supports_follow_symlinks.add(os.stat)

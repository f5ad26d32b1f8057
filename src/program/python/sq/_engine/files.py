"""Opening and changing files. `sq` hears of each beforehand, and in a replay sends it to a copy or says how it went."""

from __future__ import annotations

import builtins
import io
import os
import sys
from _weakref import ref

from . import link, looks, paths, placeholders, strands
from .patching import replace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_real_open = io.open
_real_os_open = os.open


class Writer:
    """A file that is open for writing, until `sq` has been told that it no longer is."""

    def __init__(self, session: int) -> None:
        self.session = session

    def news(self) -> list[link.Message]:
        raise NotImplementedError

    def end(self, length: int | None = None) -> list[link.Message]:
        writers.remove(self)
        return [("closed", {"session": self.session, "length": length})]


writers: list[Writer] = []


def _identity(descriptor: int) -> tuple[int, int] | None:
    try:
        status = os.fstat(descriptor)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class OpenFile(Writer):
    def __init__(self, session: int, descriptor: int) -> None:
        super().__init__(session)
        self.descriptor = descriptor
        self.identity = _identity(descriptor)
        # The path that it was opened by, and a weak reference to what `open` returned.
        self.stream: tuple[str, Any] | None = None

    def is_open(self) -> bool:
        return _identity(self.descriptor) == self.identity

    def news(self) -> list[link.Message]:
        return [] if self.is_open() else self.end()


class Appender(OpenFile):
    """Others may append to the same file. Where they have, a session ends, so that no recovery cuts their bytes off."""

    def __init__(self, whole: str, descriptor: int, opened: dict[str, Any]) -> None:
        self.whole = whole
        self.is_lent = False
        self.begin(descriptor, opened)
        _appenders[descriptor] = self

    def begin(self, descriptor: int, opened: dict[str, Any]) -> None:
        super().__init__(opened["session"], descriptor)
        self.length = os.fstat(descriptor).st_size
        self.ends_at = opened["ends_at"]
        self.tally = opened["tally"]
        writers.append(self)

    def is_over(self) -> bool:
        if self.ends_at is not None:
            return bool(self.length >= self.ends_at)
        return os.fstat(self.descriptor).st_size != self.length

    def news(self) -> list[link.Message]:
        if self.is_lent:
            return super().news()
        return self.end(self.length) if not self.is_open() or self.is_over() else []

    def renew(self) -> None:
        if self not in writers or self.is_over():
            opened = begin_open(self.whole, self.whole, "append", os.O_CREAT)
            descriptor = _real_os_open(opened["at"] or self.whole, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
            os.dup2(descriptor, self.descriptor, inheritable=False)
            os.close(descriptor)
            self.begin(self.descriptor, opened)

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        if self.is_lent or strands.is_free():
            return os.write(self.descriptor, view)
        with link.sending:
            self.renew()
            part = view if self.ends_at is None else view[: self.ends_at - self.length]
            if self.tally is not None:
                # Written first, so that after a kill all beyond this length is known to be somebody else's.
                os.pwrite(_tally_file(), (self.length + len(part)).to_bytes(8, "little"), self.tally)
            written = os.write(self.descriptor, part)
            self.length += written
        return written + self.write(view[written:]) if written < len(view) else written


_appenders: dict[int, Appender] = {}
_tallies: list[int] = []


def lend(descriptor: int) -> None:
    """A command's output goes there. A replay writes that again, so it counts as the run's own."""
    appender = _appenders.get(descriptor)
    if appender is not None and appender.is_open() and not appender.is_lent:
        with link.sending:
            appender.renew()
            appender.is_lent = True
            link.tell("lent", {"session": appender.session})


def _tally_file() -> int:
    if not _tallies:
        _tallies.append(_real_os_open(link.settings["tallies"], os.O_WRONLY | os.O_CREAT, 0o600))
    return _tallies[0]


def _begin(kind: str, fields: dict[str, Any], wholes: list[str]) -> dict[str, Any]:
    answer: dict[str, Any] = link.ask(kind, fields)
    while answer.get("must_wait"):
        # An earlier handle on the replay's copy is still open, perhaps only as garbage.
        import gc
        import select

        gc.collect()
        select.select([], [], [], 0.002)
        answer = link.ask(kind, fields)
    if answer.get("forgets_looks"):
        for whole in wholes:
            looks.forget(whole)
    return answer


def begin_open(path: Any, whole: str, how: str, flags: int) -> dict[str, Any]:
    fields = {
        "path": link.as_text(whole),
        "how": how,
        "creates": bool(flags & os.O_CREAT),
        "is_exclusive": bool(flags & os.O_EXCL),
    }
    opened = _begin("open", fields, [whole])
    if opened.get("errno"):
        raise paths.failure(opened["errno"], path)
    return opened


def _how(flags: int) -> str:
    if flags & os.O_ACCMODE == os.O_RDONLY and not flags & os.O_CREAT:
        return "read"
    if flags & (os.O_TRUNC | os.O_EXCL):
        return "replace"
    return "append" if flags & os.O_APPEND and flags & os.O_ACCMODE == os.O_WRONLY else "update"


def _open_tracked(path: Any, whole: str, flags: int, mode: int) -> tuple[int, dict[str, Any]]:
    opened = begin_open(path, whole, _how(flags), flags)
    try:
        if opened["at"] is None:
            return _real_os_open(path, flags, mode), opened
        return _real_os_open(opened["at"], flags & ~os.O_EXCL, 0o600), opened
    except OSError:
        if opened["session"] is not None:
            link.tell("closed", {"session": opened["session"], "length": None})
        raise


def _os_open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    is_of_a_folder = dir_fd is not None or flags & os.O_DIRECTORY
    whole = None if is_of_a_folder else paths.tracked(path, writes=_how(flags) != "read")
    if whole is None:
        return _real_os_open(path, flags, mode, dir_fd=dir_fd)
    descriptor, opened = _open_tracked(path, whole, flags, mode)
    if opened["session"] is not None:
        writers.append(OpenFile(opened["session"], descriptor))
    return descriptor


def _open(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    if file in (0, "/dev/stdin") and "r" in mode:
        return sys.stdin.buffer if "b" in mode else io.TextIOWrapper(sys.stdin.buffer, encoding, errors, newline)
    whole = paths.tracked(file, writes=not set(mode) <= set("rbt")) if opener is None else None
    if whole is None:
        return _real_open(file, mode, buffering, encoding, errors, newline, closefd, opener)
    appenders: list[Appender] = []
    others: list[OpenFile] = []

    def open_tracked(path: Any, flags: int) -> int:
        descriptor, opened = _open_tracked(path, whole, flags, 0o666)
        if opened["session"] is not None and _how(flags) == "append":
            appenders.append(Appender(whole, descriptor, opened))
        elif opened["session"] is not None:
            others.append(OpenFile(opened["session"], descriptor))
            writers.extend(others)
        return descriptor

    guarded = placeholders.guard(file, mode, newline)
    stream: Any = guarded(_real_open(file, mode, buffering, encoding, errors, newline, closefd, open_tracked))
    for writer in others + appenders:
        writer.stream = (link.as_text(whole.removeprefix(link.settings["root"])), ref(stream))
    for appender in appenders:
        buffered = getattr(stream, "buffer", stream)
        getattr(buffered, "raw", buffered).write = appender.write
    return stream


def flushed_streams() -> dict[str, Any]:
    """Those that are open for writing, by their paths."""
    known = [writer.stream for writer in writers[:] if isinstance(writer, OpenFile) and writer.stream]
    streams = {name: stream for name, weak in known if (stream := weak()) is not None and not stream.closed}
    for stream in streams.values():
        stream.flush()
    return streams


def _changing(name: str, change: str, subject: int, parameters: tuple[str, ...]) -> Callable[..., None]:
    """`parameters` are those that take paths. The one at `subject` is what must be there, or must not."""
    real = getattr(os, name)

    def function(*args: Any, **kwargs: Any) -> None:
        named = [*args[: len(parameters)], *[kwargs.get(parameter) for parameter in parameters[len(args) :]]]
        uses_a_folder = any(value is not None for key, value in kwargs.items() if key.endswith("dir_fd"))
        whole = None if uses_a_folder else paths.tracked(named[subject], writes=True)
        if whole is None:
            return real(*args, **kwargs)  # type: ignore[no-any-return]
        to = paths.absolute(named[1]) if change == "rename" else None
        fields = {"change": change, "path": link.as_text(whole), "to": to and link.as_text(to)}
        begun = _begin("change", fields, [whole, to or whole])
        if begun.get("errno"):
            raise paths.failure(begun["errno"], *named)
        if begun["session"] is None:
            return None
        try:
            real(*args, **kwargs)
        except OSError as error:
            link.tell("changed", {"session": begun["session"], "errno": error.errno})
            raise
        link.tell("changed", {"session": begun["session"], "errno": 0})

    return function


def _report() -> list[link.Message]:
    return [message for writer in writers[:] for message in writer.news()]


def install() -> None:
    replace(io, "open", _open)
    builtins.open = io.open
    replace(os, "open", _os_open)
    one = ("path",)
    two = ("src", "dst")
    for name, change, subject, parameters in [
        ("remove", "remove", 0, one),
        ("unlink", "remove", 0, one),
        ("rmdir", "remove_folder", 0, one),
        ("mkdir", "make_folder", 0, one),
        ("rename", "rename", 0, two),
        ("replace", "rename", 0, two),
        ("link", "link", 1, two),
        ("symlink", "link", 1, two),
        ("truncate", "truncate", 0, one),
        ("chmod", "attributes", 0, one),
        ("chown", "attributes", 0, one),
        ("utime", "attributes", 0, one),
    ]:
        takes_follow_symlinks = getattr(os, name) in os.supports_follow_symlinks
        replace(os, name, _changing(name, change, subject, parameters))
        if takes_follow_symlinks:
            os.supports_follow_symlinks.add(getattr(os, name))
    if hasattr(os, "listxattr"):
        real_listxattr = os.listxattr

        # `shutil.copy2` asks this of its source, which a replay may no longer find.
        def listxattr(path: Any = None, **options: Any) -> list[str]:
            try:
                return real_listxattr(path, **options)
            except FileNotFoundError:
                return []

        replace(os, "listxattr", listxattr)
    link.reporters.append(_report)

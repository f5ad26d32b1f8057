"""Commands. `sq` runs each, on the script's own pipes. The script waits for a stand-in, which ends as the command did."""

from __future__ import annotations

import _socket
import os
import sys

from . import callers, files, link, network, paths, strands, variables
from .patching import method_of, replace, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The kernel lets a process of this name start.
STAND_IN = ["sq-command", "-c", 'read -r s || s=-9; case $s in -*) kill "$s" $$; s=$((128 - s));; esac; exit "$s"']
# What these run only describes the machine, or fetches a credential.
_INCIDENTAL = ("importlib", "_frozen_importlib", "platform", "ctypes", "uuid", *network.LOGINS)
# The arguments of `Popen._execute_child` that every supported Python has, in their order.
_PARAMETERS = """args executable preexec_fn close_fds pass_fds cwd env startupinfo creationflags shell
    p2cread p2cwrite c2pread c2pwrite errread errwrite restore_signals gid gids uid umask""".split()
_RUN_IT_INSTEAD = "It did not happen. Use sys.exit(subprocess.call(...)) there, and run it again with --reuse."
_real_umask = os.umask
# Once the script has set one.
_umask: int | None = None


def _user() -> tuple[int, ...]:
    return os.getuid(), os.geteuid(), os.getgid(), os.getegid(), *os.getgroups()


_FIRST_USER = _user()


def _set_umask(mask: int, /) -> int:
    global _umask
    before = _real_umask(mask)
    _umask = mask & 0o777
    return before


def _limits() -> list[list[int]]:
    # Without this module the script has set none.
    resource = sys.modules.get("resource")
    if resource is None:
        return []
    kinds = {number for name, number in vars(resource).items() if name.startswith("RLIMIT_")}
    return [[kind, *(limit % 2**64 for limit in resource.getrlimit(kind))] for kind in kinds]


def _argv(given: dict[str, Any]) -> list[str]:
    args = given["args"]
    words = [os.fsdecode(args)] if isinstance(args, (str, bytes, os.PathLike)) else [os.fsdecode(arg) for arg in args]
    if given["shell"]:
        return [os.fsdecode(given["executable"] or "/bin/sh"), "-c", *words]
    return [os.fsdecode(given["executable"] or words[0]), *words[1:]]


def _texts(environment: dict[str, str]) -> dict[str, str]:
    return {link.as_text(name): link.as_text(value) for name, value in environment.items()}


def _spawn(given: dict[str, Any], status: int) -> int:
    argv = _argv(given)
    needs_a_fork = given["preexec_fn"] not in (None, os.setsid, os.setpgrp) or given["pass_fds"]
    changes_user = _user() != _FIRST_USER or any(given[name] is not None for name in ("uid", "gid", "gids"))
    if needs_a_fork or changes_user:
        link.refuse(f"start {argv[0]} with preexec_fn or pass_fds, or as another user")
    environment = variables.now()
    if given["env"] is not None:
        environment = {os.fsdecode(name): os.fsdecode(value) for name, value in given["env"].items()}
    stdout = 1 if given["c2pwrite"] == -1 else given["c2pwrite"]
    stderr = 2 if given["errwrite"] == -1 else given["errwrite"]
    files.lend(stdout)
    files.lend(stderr)
    stdin = [] if given["p2cread"] == -1 else [given["p2cread"]]
    fields = {
        "argv": [link.as_text(word) for word in argv],
        "folder": link.as_text(paths.absolute(given["cwd"] or ".")),
        "environment": _texts(environment),
        "changes": _texts(variables.changes_in(environment)),
        "inherits_environment": environment.keys() >= variables.now().keys(),
        "attributes": {
            "umask": _umask if given["umask"] == -1 else given["umask"],
            "niceness": os.getpriority(os.PRIO_PROCESS, 0),
            "limits": _limits(),
        },
        "merges_output": stdout == stderr,
        "captures": [given["c2pread"] != -1, given["errread"] != -1],
        "is_incidental": callers.is_within(_INCIDENTAL),
    }
    answer = link.ask("spawn", fields, [status, stdout, stderr, *stdin])
    if answer["errno"]:
        raise paths.failure(answer["errno"], given["cwd"] if answer["is_of_folder"] else argv[0])
    return int(answer["number"])


def _patch(subprocess: Any) -> None:
    method = method_of(subprocess.Popen)

    @method
    def _execute_child(original: Any, process: Any, *args: Any) -> None:
        if strands.is_free():
            return original(process, *args)  # type: ignore[no-any-return]
        given = dict(zip(_PARAMETERS, args, strict=False))
        ours, theirs = _socket.socketpair()
        try:
            process._sq_number = _spawn(given, theirs.fileno())
            ends = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
            process._close_pipe_fds(*[given[end] for end in ends])
            process.__dict__.pop("_devnull", None)
            given.update(dict.fromkeys(ends, -1), p2cread=ours.fileno(), close_fds=True)
            given.update(args=STAND_IN, executable="/bin/sh", cwd=None, env={}, shell=False)
            original(process, *given.values(), *args[len(given) :])
        finally:
            ours.close()
            theirs.close()

    @method
    def send_signal(original: Any, process: Any, signal: int) -> None:
        if not hasattr(process, "_sq_number"):
            original(process, signal)
        elif process.poll() is None:
            link.tell("signal", {"number": process._sq_number, "signal": int(signal)})


def _unless_free(name: str, instead: Callable[..., Any]) -> None:
    real = getattr(os, name)
    replace(os, name, lambda *args, **kwargs: (real if strands.is_free() else instead)(*args, **kwargs))


def _system(command: Any) -> int:
    import subprocess

    status = subprocess.call(command, shell=True)
    return -status if status < 0 else status << 8


def install() -> None:
    when_imported("subprocess", _patch)
    replace(os, "umask", _set_umask)
    _unless_free("system", _system)
    for name in ("fork", "forkpty"):
        _unless_free(name, lambda: link.refuse("fork, as multiprocessing does"))
    for name in ("execv", "execve"):
        _unless_free(name, lambda path, *_: link.refuse(f"turn into {os.fsdecode(path)}", _RUN_IT_INSTEAD))

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, overload

_P = ParamSpec("_P")
_R = TypeVar("_R")

input: Any
results: dict[str, Any]
scheduled_at: datetime | None

class CompletedProcess:
    args: list[str]
    returncode: int
    stdout: str
    stderr: str
    stdout_bytes: bytes
    stderr_bytes: bytes
    def json(self) -> Any: ...

class Response:
    status: int
    headers: Mapping[str, str]
    text: str
    content: bytes
    def json(self) -> Any: ...

def run(
    argv: Sequence[Any],
    *,
    input: str | bytes | None = None,
    cwd: str | Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    check: bool = True,
    replay_safe: bool = False,
    secret: bool = False,
) -> CompletedProcess:
    """Runs a command, with no shell, in the repository's root. Needs --allow-run."""

def http(
    method: str,
    url: str,
    *,
    params: Any = None,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    data: Any = None,
    timeout: float | None = 60,
    check: bool = True,
    retries: int = 0,
    idempotent: bool = False,
    replay_safe: bool | None = None,
    to: str | Path | None = None,
    secret: Sequence[str] | bool | None = None,
) -> Response:
    """Sends an HTTP request. Needs --allow-net."""

def ask(
    prompt: str, *, model: str | None = None, system: str | None = None, schema: Any = None, **settings: Any
) -> Any:
    """A model's text, or with a JSON schema its validated value. Needs --allow-model."""

def call(name: str, /, **arguments: Any) -> Any:
    """Calls the MCP tool "server/tool". Needs --allow-mcp, or a harness that lists it."""

@overload
def step(function: Callable[_P, _R], /) -> Callable[_P, _R]:
    """Makes a function one call in the journal, free to use sockets, processes and C libraries. It needs CPython."""

@overload
def step(*, replay_safe: bool = False, retries: int = 0) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]: ...
def store(key: str, value: Any) -> None:
    """Keeps a JSON value for later runs, once this one has succeeded."""

def load(key: str) -> Any:
    """What `store` has kept, or None."""

def wait_for(name: str, timeout: float | None = None) -> Any:
    """The data of a signal. Raises TimeoutError if none comes in time."""

def secret(name: str) -> str:
    """A placeholder that is filled in as a call is sent. Needs --allow-secret."""

def child(file: str | Path, input: Any = None, *, id: str | None = None) -> Any:
    """Runs a program as an order of its own, on any worker, and gives its value."""

def approve(question: str, *, details: Any = None, timeout: float | None = None) -> dict[str, str]:
    """Waits for a person. A denial raises PermissionError."""

def progress(done: float, total: float | None = None, text: str | None = None) -> None:
    """Says how far the program has come."""

class _Overlapping:
    async def run(
        self,
        argv: Sequence[Any],
        *,
        input: str | bytes | None = None,
        cwd: str | Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        check: bool = True,
        replay_safe: bool = False,
        secret: bool = False,
    ) -> CompletedProcess: ...
    async def http(
        self,
        method: str,
        url: str,
        *,
        params: Any = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        data: Any = None,
        timeout: float | None = 60,
        check: bool = True,
        retries: int = 0,
        idempotent: bool = False,
        replay_safe: bool | None = None,
        to: str | Path | None = None,
        secret: Sequence[str] | bool | None = None,
    ) -> Response: ...
    async def ask(
        self, prompt: str, *, model: str | None = None, system: str | None = None, schema: Any = None, **settings: Any
    ) -> Any: ...
    async def call(self, name: str, /, **arguments: Any) -> Any: ...
    async def child(self, file: str | Path, input: Any = None, *, id: str | None = None) -> Any: ...

aio: _Overlapping

async def map(
    fn: Callable[[Any], Awaitable[Any]],
    items: Iterable[Any],
    *,
    concurrency: int = 8,
    per_second: float | None = None,
    return_exceptions: bool = False,
) -> list[Any]:
    """Awaits fn for each item, so many at a time. The results keep the items' order."""

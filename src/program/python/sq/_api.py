# The module `sq`, for both engines, and so in the Python that Monty has. Each function turns its arguments into a call of
# the host, and the result into an object. `__init__.pyi` has the types that callers see.
import asyncio
import base64
import json as _json
import time
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from ._bridge import _sq

_SECRET = "{{sq-secret:"
_MOST_REDIRECTS = 10
_host = _sq["host"]

input = _sq["input"]
results = _sq["results"]
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
scheduled_at = None if _sq["tick"] is None else _EPOCH + timedelta(milliseconds=round(_sq["tick"] * 1000))
store = _host["store"]
load = _host["load"]


def _place() -> Any:
    return list(_sq["sites"])


def _given(**arguments: Any) -> Any:
    return {name: value for name, value in arguments.items() if value is not None}


def _bytes_of(content: Any) -> Any:
    """What a record has in place of text."""
    if "text" in content:
        return content["text"].encode()
    if "base64" in content:
        return base64.b64decode(content["base64"])
    pieces = []
    offset = 0
    while offset < content["kept"]["size"]:
        piece, offset = _host["fetch"]({**content["kept"], "offset": offset})
        pieces.append(base64.b64decode(piece))
    return b"".join(pieces)


# Results are dataclasses, so that a program can end with one. What may be large, or may raise, is worked out only when
# it is asked for. Monty does not call `__getattr__`, so its runtime calls `_work_out` itself.
@dataclass
class CompletedProcess:
    args: list[str]
    returncode: int
    stdout: str
    stderr: str

    def json(self) -> Any:
        return _json.loads(self.stdout)

    def _work_out(self, name: Any) -> Any:
        if name not in ("stdout_bytes", "stderr_bytes"):
            raise AttributeError(name)
        return (self.stdout if name == "stdout_bytes" else self.stderr).encode()

    def __getattr__(self, name: Any) -> Any:
        return self._work_out(name)


@dataclass
class RawProcess:
    """One whose output is not text, or is too long for the store."""

    args: list[str]
    returncode: int
    streams: dict[str, Any]

    def json(self) -> Any:
        return _json.loads(self._work_out("stdout"))

    def _work_out(self, name: Any) -> Any:
        if name not in ("stdout", "stderr", "stdout_bytes", "stderr_bytes"):
            raise AttributeError(name)
        content = _bytes_of(self.streams[name.removesuffix("_bytes")])
        return content if name.endswith("_bytes") else content.decode()

    def __getattr__(self, name: Any) -> Any:
        return self._work_out(name)


def _command(argv: Any, input: Any, cwd: Any, env: Any, timeout: Any, replay_safe: Any, secret: Any) -> Any:
    if not isinstance(argv, (list, tuple)):
        raise TypeError('sq.run takes a list, such as ["git", "status"]; there is no shell')
    arguments = _given(argv=argv, cwd=cwd, env=env, timeout=timeout, replay_safe=replay_safe or None)
    if input is not None:
        arguments["input_base64" if isinstance(input, bytes) else "input"] = input
    if secret:
        arguments["secret"] = True
    return arguments


def _completed(argv: Any, result: Any, check: Any) -> Any:
    # A result that a person reconciled has only its text.
    details = result["details"] or {}
    returncode, stdout, stderr = details.get("returncode", 0), result["output"], details.get("stderr", "")
    if check and returncode != 0:
        said = (stderr or stdout).strip()[-2000:]
        last_line = said.splitlines()[-1].strip() if said else ""
        summary = f"{argv[0]} exited with {returncode}" + (f": {last_line}" if said else "")
        raise RuntimeError(summary if said == last_line else f"{summary}\nIts output ends:\n{said}")
    if "stdout_bytes" not in details and "stderr_bytes" not in details:
        return CompletedProcess(argv, returncode, stdout, stderr)
    streams = {
        "stdout": details.get("stdout_bytes", {"text": stdout}),
        "stderr": details.get("stderr_bytes", {"text": stderr}),
    }
    return RawProcess(argv, returncode, streams)


def run(
    argv: Any,
    *,
    input: Any = None,
    cwd: Any = None,
    env: Any = None,
    timeout: Any = None,
    check: Any = True,
    replay_safe: Any = False,
    secret: Any = False,
) -> Any:
    arguments = _command(argv, input, cwd, env, timeout, replay_safe, secret)
    return _completed(argv, _host["call"]("sq.run", arguments, _place()), check)


@dataclass
class Headers:
    by_name: dict[str, str]

    def __getitem__(self, name: Any) -> Any:
        return self.by_name[name.lower()]

    def __contains__(self, name: Any) -> bool:
        return name.lower() in self.by_name

    def __iter__(self) -> Any:
        return iter(self.by_name)

    def get(self, name: Any, default: Any = None) -> Any:
        return self.by_name.get(name.lower(), default)

    def keys(self) -> Any:
        return self.by_name.keys()

    def items(self) -> Any:
        return self.by_name.items()

    def __repr__(self) -> str:
        return repr(self.by_name)


@dataclass
class Response:
    status: int
    headers: Headers
    text: str
    content: bytes

    def json(self) -> Any:
        return _json.loads(self.text.removeprefix("\ufeff"))

    def __repr__(self) -> str:
        return f"<Response [{self.status}]>"


@dataclass
class RawResponse:
    """One whose body is not text, is too long for the store, or went to a file."""

    status: int
    headers: Headers
    body: dict[str, Any]

    def json(self) -> Any:
        return _json.loads(self._work_out("text").removeprefix("\ufeff"))

    def _work_out(self, name: Any) -> Any:
        if name not in ("text", "content"):
            raise AttributeError(name)
        if "saved" in self.body:
            raise ValueError("the body of this reply went to the file that `to` names")
        return _bytes_of(self.body) if name == "content" else _decoded(_bytes_of(self.body), self.headers)

    def __getattr__(self, name: Any) -> Any:
        return self._work_out(name)

    def __repr__(self) -> str:
        return f"<Response [{self.status}]>"


def _name_of(path: Any) -> Any:
    return _host["name"](str(Path(path).absolute()))


def _pairs(given: Any) -> Any:
    pairs: list[list[str]] = []
    for name, value in given.items() if isinstance(given, dict) else given:
        values = value if isinstance(value, (list, tuple)) else [value]
        pairs += [[str(name), str(each)] for each in values if each is not None]
    return pairs


def _request(
    method: Any,
    url: Any,
    params: Any,
    headers: Any,
    json: Any,
    data: Any,
    timeout: Any,
    retries: Any,
    idempotent: Any,
    replay_safe: Any,
    to: Any,
    secret: Any,
) -> Any:
    if json is not None and data is not None:
        raise ValueError("sq.http takes json or data, not both")
    request = _given(
        method=method.upper(),
        url=url,
        params=_pairs(params) if params else None,
        headers=headers or None,
        json=json,
        timeout=1e9 if timeout is None else None if timeout == 60 else timeout,
        retries=retries or None,
        idempotent=idempotent or None,
        replay_safe=replay_safe,
        to=None if to is None else _name_of(to),
        secret=[secret] if isinstance(secret, str) else secret or None,
    )
    if isinstance(data, Path):
        path = _name_of(data)
        looked = _host["call"]("file.read", {"op": "digest", "path": path}, _place())
        request["file"] = {"path": path, "content": looked["details"]}
    elif isinstance(data, (dict, list, tuple)):
        request["form"] = _pairs(data)
    elif data is not None:
        request["data_base64" if isinstance(data, bytes) else "data"] = data
    return request


def _redirected(request: Any, result: Any, hops: Any) -> Any:
    """The request that follows a redirect, or None if the reply is none."""
    details = result["details"] or {}
    target = details.get("redirect")
    if target is None:
        return None
    if hops == _MOST_REDIRECTS:
        raise RuntimeError(f"more than {_MOST_REDIRECTS} redirects")
    following = {name: value for name, value in request.items() if name != "params"}
    following["url"] = target["url"]
    status, method = details["status"], request["method"]
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        following["method"] = "GET"
        for body in ("json", "form", "data", "data_base64", "file"):
            following.pop(body, None)
    if not target["same_origin"]:
        headers = following.pop("headers", {}).items()
        private = ("authorization", "cookie", "host")
        following["headers"] = {
            name: value for name, value in headers if name.lower() not in private and _SECRET not in value
        }
        if _SECRET in repr(following):
            raise RuntimeError("a redirect would carry a secret to another origin")
    return following


def _declares_another_charset(headers: Any) -> Any:
    content_type = headers.get("content-type", "").lower()
    return "charset" in content_type and "utf-8" not in content_type


def _decoded(content: Any, headers: Any) -> Any:
    if _declares_another_charset(headers):
        return _host["decode"]({"base64": content, "content_type": headers["content-type"]})
    return content.decode()


def _response(request: Any, result: Any, check: Any) -> Any:
    details = result["details"] or {}
    status, headers = details.get("status", 200), Headers(details.get("headers", {}))
    body = {"saved": details["saved"]} if "saved" in details else details.get("body")
    text = result["output"]
    if body is None:
        content = base64.b64decode(text) if details.get("base64") else text.encode()
        if details.get("base64") or _declares_another_charset(headers):
            try:
                text = _decoded(content, headers)
            except ValueError:
                body, text = {"base64": base64.b64encode(content).decode()}, ""
    if check and status >= 400:
        raise RuntimeError(f"{request['method']} {request['url']} answered {status}: {text.strip()[:500]}")
    return Response(status, headers, text, content) if body is None else RawResponse(status, headers, body)


def http(
    method: Any,
    url: Any,
    *,
    params: Any = None,
    headers: Any = None,
    json: Any = None,
    data: Any = None,
    timeout: Any = 60,
    check: Any = True,
    retries: Any = 0,
    idempotent: Any = False,
    replay_safe: Any = None,
    to: Any = None,
    secret: Any = None,
) -> Any:
    place = _place()
    request = _request(method, url, params, headers, json, data, timeout, retries, idempotent, replay_safe, to, secret)
    for hops in range(_MOST_REDIRECTS + 1):
        result = _host["call"]("sq.http", request, place)
        following = _redirected(request, result, hops)
        if following is None:
            return _response(request, result, check)
        request = following


def _question(prompt: Any, model: Any, system: Any, schema: Any, settings: Any) -> Any:
    ours = {name: settings.pop(name, None) for name in ("max_tokens", "input_price", "output_price")}
    return _given(prompt=prompt, model=model, system=system, schema=schema, settings=settings or None, **ours)


def _answer(result: Any, schema: Any) -> Any:
    return result["output"] if schema is None else _json.loads(result["output"])


def ask(prompt: Any, *, model: Any = None, system: Any = None, schema: Any = None, **settings: Any) -> Any:
    return _answer(_host["call"]("sq.ask", _question(prompt, model, system, schema, settings), _place()), schema)


def _remote(name: Any, arguments: Any) -> Any:
    server, _, tool = name.partition("/")
    if not tool:
        raise ValueError('sq.call names its tool as "server/tool"')
    return {"server": server, "tool": tool, "arguments": arguments}


def _is_wrapped_list(details: Any) -> Any:
    """Python's servers wrap a list, since structured content is an object. Their text is still the list's."""
    structured = details["structured_content"]
    if not isinstance(structured, dict) or list(structured) != ["result"] or not isinstance(structured["result"], list):
        return False
    texts = [block.get("text", "") for block in details.get("content", [])]
    try:
        return len(texts) != 1 or _json.loads(texts[0]) != structured
    except ValueError:
        return True


def _content(result: Any) -> Any:
    structured = (result["details"] or {}).get("structured_content")
    if structured is not None:
        return structured["result"] if _is_wrapped_list(result["details"]) else structured
    if result["output"].lstrip().startswith(("{", "[")):
        try:
            return _json.loads(result["output"])
        except ValueError:
            pass
    return result["output"]


def call(name: Any, /, **arguments: Any) -> Any:
    return _content(_host["call"]("mcp_call", _remote(name, arguments), _place()))


# Asking for a name takes longer than the rest of a call, and a parent has many children of one file.
_child_names: dict[str, Any] = {}


def _child(file: Any, input: Any, id: Any) -> Any:
    path = str(Path.cwd() / file)
    if path not in _child_names:
        _child_names[path] = _name_of(path)
    return _given(file=_child_names[path], input=input, id=id)


def _value(result: Any) -> Any:
    return result["details"]["value"]


def child(file: Any, input: Any = None, *, id: Any = None) -> Any:
    return _value(_host["call"]("sq.child", _child(file, input, id), _place()))


def wait_for(name: Any, timeout: Any = None) -> Any:
    return _host["wait_for"](name, timeout)


def secret(name: Any) -> Any:
    return _host["secret"](name)


def approve(question: Any, *, details: Any = None, timeout: Any = None) -> Any:
    return _host["approve"]({"question": question, "details": details, "timeout": timeout}, _place())


def progress(done: Any, total: Any = None, text: Any = None) -> Any:
    _host["progress"]({"done": done, "total": total, "text": None if text is None else str(text)})


# Each of these notes its place as it is called, since its coroutine may begin after other calls.
class _Overlapping:
    def run(
        self,
        argv: Any,
        *,
        input: Any = None,
        cwd: Any = None,
        env: Any = None,
        timeout: Any = None,
        check: Any = True,
        replay_safe: Any = False,
        secret: Any = False,
    ) -> Any:
        arguments = _command(argv, input, cwd, env, timeout, replay_safe, secret)
        return _finish("sq.run", arguments, _place(), lambda result: _completed(argv, result, check))

    def http(
        self,
        method: Any,
        url: Any,
        *,
        params: Any = None,
        headers: Any = None,
        json: Any = None,
        data: Any = None,
        timeout: Any = 60,
        check: Any = True,
        retries: Any = 0,
        idempotent: Any = False,
        replay_safe: Any = None,
        to: Any = None,
        secret: Any = None,
    ) -> Any:
        request = _request(method, url, params, headers, json, data, timeout, retries, idempotent, replay_safe, to, secret)
        return _follow(request, _place(), check)

    def ask(self, prompt: Any, *, model: Any = None, system: Any = None, schema: Any = None, **settings: Any) -> Any:
        question = _question(prompt, model, system, schema, settings)
        return _finish("sq.ask", question, _place(), lambda result: _answer(result, schema))

    def call(self, name: Any, /, **arguments: Any) -> Any:
        return _finish("mcp_call", _remote(name, arguments), _place(), _content)

    def child(self, file: Any, input: Any = None, *, id: Any = None) -> Any:
        return _finish("sq.child", _child(file, input, id), _place(), _value)


aio = _Overlapping()


async def _finish(tool: Any, arguments: Any, place: Any, convert: Any) -> Any:
    return convert(await _host["start"](tool, arguments, place))


async def _follow(request: Any, place: Any, check: Any) -> Any:
    for hops in range(_MOST_REDIRECTS + 1):
        result = await _host["start"]("sq.http", request, place)
        following = _redirected(request, result, hops)
        if following is None:
            return _response(request, result, check)
        request = following


_PLAIN_RESULTS = (str, bytes, int, float, list, tuple, dict, CompletedProcess, RawProcess, Response, RawResponse)


async def map(
    fn: Any, items: Any, *, concurrency: Any = 8, per_second: Any = None, return_exceptions: Any = False
) -> Any:
    if not isinstance(concurrency, int) or concurrency < 1:
        raise ValueError("sq.map: concurrency must be a whole number, at least 1")
    if per_second is not None and not per_second > 0:
        raise ValueError("sq.map: per_second must be above 0")
    items = list(items)
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    started = 0
    done = 0
    next_start = 0.0
    report_every = max(1, len(items) // 500)
    # Only CPython needs to be told: Monty replays the very order of the rows.
    enter_row = _sq["rows"]() if "rows" in _sq else None

    async def wait_for_turn() -> Any:
        nonlocal next_start
        now = time.time()
        start = max(now, next_start)
        next_start = start + 1 / per_second
        if start > now:
            await asyncio.sleep(start - now)

    async def work() -> Any:
        nonlocal started, done
        while started < len(items) and not failures:
            index = started
            started += 1
            if enter_row is not None:
                enter_row(index)
            if per_second is not None:
                await wait_for_turn()
            is_plain = False
            try:
                pending = fn(items[index])
                is_plain = pending is None or isinstance(pending, _PLAIN_RESULTS)
                if is_plain:
                    raise TypeError("sq.map takes an `async def` function, which awaits sq.aio calls")
                results[index] = await pending
            except BaseException as error:
                results[index] = error
                if is_plain or not return_exceptions or not isinstance(error, Exception):
                    failures.append(error)
            done += 1
            if done % report_every == 0 or done == len(items):
                progress(done, len(items))

    progress(0, len(items))
    await asyncio.gather(*[work() for _ in range(min(concurrency, len(items)))])
    if failures:
        raise failures[0]
    return results

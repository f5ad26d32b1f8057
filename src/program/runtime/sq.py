# The module `sq`. Each function turns its arguments into a call of the host, and the result into an object.
import asyncio
import base64
import json as _json
import time
from dataclasses import dataclass

_SECRET = "{{sq-secret:"
_MOST_REDIRECTS = 10
_host = _sq["host"]


def _place():
    return list(_sq["sites"])


def _given(**arguments):
    return {name: value for name, value in arguments.items() if value is not None}


# Results are dataclasses, so that a program can end with one.
@dataclass
class CompletedProcess:
    args: list
    returncode: int
    stdout: str
    stderr: str

    def json(self):
        return _json.loads(self.stdout)


def _command(argv, input, cwd, env, timeout, replay_safe):
    if not isinstance(argv, (list, tuple)):
        raise TypeError('sq.run takes a list, such as ["git", "status"]; there is no shell')
    arguments = _given(argv=argv, cwd=cwd, env=env, timeout=timeout, replay_safe=replay_safe or None)
    if input is not None:
        arguments["input_base64" if isinstance(input, bytes) else "input"] = input
    return arguments


def _completed(argv, result, check):
    # A result that a person reconciled has only its text.
    details = result["details"] or {}
    completed = CompletedProcess(argv, details.get("returncode", 0), result["output"], details.get("stderr", ""))
    if check and completed.returncode != 0:
        said = (completed.stderr or completed.stdout).strip()[-2000:]
        raise RuntimeError(f"{argv[0]} exited with {completed.returncode}" + (f": {said}" if said else ""))
    return completed


def run(argv, *, input=None, cwd=None, env=None, timeout=None, check=True, replay_safe=False):
    arguments = _command(argv, input, cwd, env, timeout, replay_safe)
    return _completed(argv, _host["call"]("sq.run", arguments, _place()), check)


@dataclass
class Headers:
    by_name: dict

    def __getitem__(self, name):
        return self.by_name[name.lower()]

    def __contains__(self, name):
        return name.lower() in self.by_name

    def __iter__(self):
        return iter(self.by_name)

    def get(self, name, default=None):
        return self.by_name.get(name.lower(), default)

    def keys(self):
        return self.by_name.keys()

    def items(self):
        return self.by_name.items()

    def __repr__(self):
        return repr(self.by_name)


@dataclass
class Response:
    status: int
    headers: Headers
    text: str
    content: bytes

    def json(self):
        return _json.loads(self.text.removeprefix("\ufeff"))

    def __repr__(self):
        return f"<Response [{self.status}]>"


def _pairs(given):
    pairs = []
    for name, value in given.items() if isinstance(given, dict) else given:
        values = value if isinstance(value, (list, tuple)) else [value]
        pairs += [[str(name), str(each)] for each in values if each is not None]
    return pairs


def _request(method, url, params, headers, json, data, timeout, retries, idempotent, replay_safe):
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
    )
    if isinstance(data, (dict, list, tuple)):
        request["form"] = _pairs(data)
    elif data is not None:
        request["data_base64" if isinstance(data, bytes) else "data"] = data
    return request


def _redirected(request, result, hops):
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
        for body in ("json", "form", "data", "data_base64"):
            following.pop(body, None)
    if not target["same_origin"]:
        headers = following.pop("headers", {}).items()
        private = ("authorization", "cookie", "host")
        following["headers"] = {name: value for name, value in headers if name.lower() not in private and _SECRET not in value}
        if _SECRET in repr(following):
            raise RuntimeError("a redirect would carry a secret to another origin")
    return following


def _decoded(content, content_type):
    if "iso-8859-1" in content_type or "latin-1" in content_type:
        return "".join([chr(byte) for byte in content])
    return content.decode("utf-8", "replace")


def _response(request, result, check):
    details = result["details"] or {}
    content = base64.b64decode(result["output"]) if details.get("base64") else result["output"].encode()
    headers = Headers(details.get("headers", {}))
    text = _decoded(content, headers.get("content-type", "").lower()) if details.get("base64") else result["output"]
    response = Response(details.get("status", 200), headers, text, content)
    if check and response.status >= 400:
        raise RuntimeError(f"{request['method']} {request['url']} answered {response.status}: {response.text.strip()[:500]}")
    return response


def http(method, url, *, params=None, headers=None, json=None, data=None, timeout=60, check=True, retries=0, idempotent=False, replay_safe=None):
    place = _place()
    request = _request(method, url, params, headers, json, data, timeout, retries, idempotent, replay_safe)
    for hops in range(_MOST_REDIRECTS + 1):
        result = _host["call"]("sq.http", request, place)
        following = _redirected(request, result, hops)
        if following is None:
            return _response(request, result, check)
        request = following


def _question(prompt, model, system, schema, settings):
    ours = {name: settings.pop(name, None) for name in ("max_tokens", "input_price", "output_price")}
    return _given(prompt=prompt, model=model, system=system, schema=schema, settings=settings or None, **ours)


def _answer(result, schema):
    return result["output"] if schema is None else _json.loads(result["output"])


def ask(prompt, *, model=None, system=None, schema=None, **settings):
    return _answer(_host["call"]("sq.ask", _question(prompt, model, system, schema, settings), _place()), schema)


def _remote(name, arguments):
    server, _, tool = name.partition("/")
    if not tool:
        raise ValueError('sq.call names its tool as "server/tool"')
    return {"server": server, "tool": tool, "arguments": arguments}


def _content(result):
    structured = (result["details"] or {}).get("structured_content")
    if structured is not None:
        return structured
    if result["output"].lstrip().startswith(("{", "[")):
        try:
            return _json.loads(result["output"])
        except ValueError:
            pass
    return result["output"]


def call(name, /, **arguments):
    return _content(_host["call"]("mcp_call", _remote(name, arguments), _place()))


def secret(name):
    return _host["secret"](name)


def approve(question, *, details=None, timeout=None):
    return _host["approve"]({"question": question, "details": details, "timeout": timeout}, _place())


def progress(done, total=None, text=None):
    _host["progress"]({"done": done, "total": total, "text": None if text is None else str(text)})


# Each of these notes its place as it is called, since its coroutine may begin after other calls.
class _Overlapping:
    def run(self, argv, *, input=None, cwd=None, env=None, timeout=None, check=True, replay_safe=False):
        arguments = _command(argv, input, cwd, env, timeout, replay_safe)
        return _finish("sq.run", arguments, _place(), lambda result: _completed(argv, result, check))

    def http(self, method, url, *, params=None, headers=None, json=None, data=None, timeout=60, check=True, retries=0, idempotent=False, replay_safe=None):
        request = _request(method, url, params, headers, json, data, timeout, retries, idempotent, replay_safe)
        return _follow(request, _place(), check)

    def ask(self, prompt, *, model=None, system=None, schema=None, **settings):
        question = _question(prompt, model, system, schema, settings)
        return _finish("sq.ask", question, _place(), lambda result: _answer(result, schema))

    def call(self, name, /, **arguments):
        return _finish("mcp_call", _remote(name, arguments), _place(), _content)


aio = _Overlapping()


async def _finish(tool, arguments, place, convert):
    return convert(await _host["start"](tool, arguments, place))


async def _follow(request, place, check):
    for hops in range(_MOST_REDIRECTS + 1):
        result = await _host["start"]("sq.http", request, place)
        following = _redirected(request, result, hops)
        if following is None:
            return _response(request, result, check)
        request = following


_PLAIN_RESULTS = (str, bytes, int, float, list, tuple, dict, CompletedProcess, Response)


async def map(fn, items, *, concurrency=8, per_second=None, return_exceptions=False):
    if not isinstance(concurrency, int) or concurrency < 1:
        raise ValueError("sq.map: concurrency must be a whole number, at least 1")
    if per_second is not None and not per_second > 0:
        raise ValueError("sq.map: per_second must be above 0")
    items = list(items)
    results = [None] * len(items)
    failures = []
    started = 0
    done = 0
    next_start = 0.0
    report_every = max(1, len(items) // 500)

    async def wait_for_turn():
        nonlocal next_start
        now = time.time()
        start = max(now, next_start)
        next_start = start + 1 / per_second
        if start > now:
            await asyncio.sleep(start - now)

    async def work():
        nonlocal started, done
        while started < len(items) and not failures:
            index = started
            started += 1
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

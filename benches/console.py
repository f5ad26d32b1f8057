"""The pages of `sq serve`, in a large store."""

import json
import subprocess
import time
from functools import partial
from urllib.request import HTTPCookieProcessor, build_opener

from measure import READ, SQ, medians, report, repository, sq
from queues import fill, new_database

PATHS = [
    "",
    "runs",
    "runs?search=nothing",
    "runs?status=failed",
    "runs/long",
    "runs/long?task=primary&after=primary%2F%2F0",
    "runs/long/log",
    "schedules",
    "schedules/nightly",
    "evaluations",
    "workers",
    "api/orders",
    "api/orders/long/invocations",
    "metrics",
]


def pages() -> None:
    for kind in ("SQLite", "Postgres"):
        pages_on(kind)


def pages_on(kind: str) -> None:
    repo = repository("1")
    store = ["--store", new_database(kind, repo)]
    fill(repo, store[1], 100_000, runs_first=True)
    (repo / "long.py").write_text(f"for n in range(100_000):\n    print(n, len({READ}))")
    sq(repo, *store, "run", "long.py", "--id", "long")
    sq(repo, *store, "schedule", "add", "nightly", "job.py", "--every", "1d")
    token = sq(repo, *store, "token", "add", "bench")["token"]
    browser = build_opener(HTTPCookieProcessor())
    browser.addheaders = [("Authorization", f"Bearer {token}")]

    def answer(url: str) -> float:
        start = time.perf_counter()
        browser.open(url).read()
        return time.perf_counter() - start

    with subprocess.Popen(
        [SQ, *store, "serve", "--listen", "0", "--json"], cwd=repo, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            url = json.loads("".join(iter(server.stdout.readline, "}\n")) + "}")["url"]
            browser.open(f"{url}login", f"token={token}".encode())
            times = medians(7, {f"/{path}": partial(answer, url + path) for path in PATHS})
            report(
                f"pages among 100,000 orders and calls, {kind}", dict(sorted(times.items(), key=lambda item: -item[1]))
            )
        finally:
            server.terminate()

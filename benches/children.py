"""A parent that gathers its children, in one process."""

import subprocess
import time
from collections.abc import Callable
from functools import partial

from measure import PEERS, SCRATCH, medians, report, repository, sq
from queues import dbos_database, new_database

PARENT = "import asyncio, sq\nsum(await asyncio.gather(*[sq.aio.child('child.py', n) for n in range(input)]))"


def fan_out() -> None:
    def of_sq(kind: str, count: int) -> float:
        repo = repository(PARENT)
        (repo / "child.py").write_text("input * input")
        store = ["--store", new_database(kind, repo)]
        sq(repo, *store, "work", "list")
        began = time.perf_counter()
        assert sq(repo, *store, "run", "job.py", "--input", str(count))["value"] == sum(n * n for n in range(count))
        return time.perf_counter() - began

    def of_dbos(kind: str, mode: str) -> float:
        repo = repository()
        script = [str(SCRATCH / "peers/bin/python"), str(PEERS / "dbos_children.py")]
        return float(subprocess.check_output([*script, dbos_database(kind, repo), "1000", mode], cwd=repo))

    for kind in ("SQLite", "Postgres"):
        contenders: dict[str, Callable[[], float]] = {
            "sq": partial(of_sq, kind, 1_000),
            "sq with 10,000": partial(of_sq, kind, 10_000),
            "dbos, started": partial(of_dbos, kind, "start"),
            "dbos, enqueued": partial(of_dbos, kind, "enqueue"),
        }
        report(f"1,000 children, {kind}", medians(3, contenders))

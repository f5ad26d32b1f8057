"""Workers and their queue, on SQLite and on Postgres."""

import json
import os
import sqlite3
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from measure import PEERS, READ, SCRATCH, SQ, medians, report, repository, sq, timed

SERVER = os.environ["SQ_TEST_POSTGRES"]
COLUMNS = {
    "orders": "{id}, status, ready_at, created_at, replace(facts, '{order}', {id}), source, label, is_exported, in_need, tokens, cost, turn",
    "tasks": "{id}, task_id, position, status, ready_at, state, awaits",
    "blobs": "{id}, task_id, name, sha256, data",
    "events": "{id}, sequence, kind, created_at, task_id, actor, data",
}


def new_database(kind: str, repo: Path) -> str:
    if kind == "SQLite":
        return str(repo.with_suffix(".sqlite3"))
    execute(f"{SERVER}/postgres", f'CREATE DATABASE "{repo.name}"')
    return f"{SERVER}/{repo.name}"


def dbos_database(kind: str, repo: Path) -> str:
    store = new_database(kind, repo)
    if kind == "Postgres":
        return store.replace("postgres://", "postgresql://")
    execute(store, "PRAGMA journal_mode = WAL")
    return f"sqlite:///{store}"


def execute(store: str, sql: str) -> None:
    if store.startswith("postgres"):
        timed(["psql", "-q", "-v", "ON_ERROR_STOP=1", store, "-c", sql], Path("/"))
    else:
        with closing(sqlite3.connect(store)) as db:
            db.executescript(sql)


def numbers(count: int) -> str:
    return f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {count})"


def fill(repo: Path, store: str, count: int, code: str = "job.py", runs_first: bool = False) -> None:
    """Makes one order with `sq` and copies its rows, which takes seconds where 100,000 commands take minutes."""
    order = sq(repo, "work", "--store", store, "create", "bench", "--code", code, "--queue")["work_order_id"]
    if runs_first:
        sq(repo, "work", "--store", store, "worker", "--once")
    for table, columns in COLUMNS.items():
        selected = columns.format(id=f"'{order}-' || n", order=order)
        key = "id" if table == "orders" else "order_id"
        execute(
            store,
            f"{numbers(count - 1)} INSERT INTO {table} SELECT {selected} FROM {table}, copies WHERE {key} = '{order}'",
        )
    execute(store, "ANALYZE")


def widen(repo: Path, store: str, count: int) -> None:
    sq(repo, "work", "--store", store, "create", "bench", "--code", "job.py", "--queue")
    state = """replace(state, '"id":"primary","position":0', '"id":"t' || n || '","position":' || n)"""
    execute(
        store,
        f"{numbers(count - 1)} INSERT INTO tasks SELECT order_id, 't' || n, n, status, ready_at, {state}, awaits FROM tasks, copies;"
        f"{numbers(count - 1)} INSERT INTO blobs SELECT order_id, 't' || n, name, sha256, data FROM blobs, copies;"
        f"""UPDATE orders SET facts = replace(facts, '"pending":1', '"pending":{count}'); ANALYZE""",
    )


def claim_cost() -> None:
    def ten_tasks(repo: Path, store: str) -> float:
        stats = sq(repo, "work", "--store", store, "worker", "--once", "--max-tasks", "10")["stats"]
        assert stats["succeeded"] == 10
        return float(stats["last_activity_at"] - stats["started_at"]) / 10

    def prepared(kind: str, prepare: Callable[[Path, str], None]) -> Callable[[], float]:
        repo = repository("1")
        prepare(repo, store := new_database(kind, repo))
        return partial(ten_tasks, repo, store)

    def among_waiting(repo: Path, store: str) -> None:
        (repo / "waits.py").write_text("import time\ntime.sleep(86400)")
        fill(repo, store, 10_000, "waits.py", runs_first=True)
        fill(repo, store, 50)

    for kind in ("SQLite", "Postgres"):
        small = [prepared(kind, partial(fill, count=10)) for _ in range(5)]
        contenders: dict[str, Callable[[], float]] = {
            "10 tasks": partial(lambda stores: stores.pop()(), small),
            "100,000 tasks": prepared(kind, partial(fill, count=100_000)),
            "an order of 10,000": prepared(kind, partial(widen, count=10_000)),
            "10,000 waiting": prepared(kind, among_waiting),
        }
        report(f"claim, run and complete a task, {kind}", medians(5, contenders))


def throughput() -> None:
    count = 1000

    def four(command: list[str], repo: Path) -> list[str]:
        start = partial(
            subprocess.Popen, command, cwd=repo, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        return [worker.communicate()[0] for worker in [start() for _ in range(4)]]

    def of_sq(kind: str) -> float:
        repo = repository(f"len({READ})")
        fill(repo, store := new_database(kind, repo), count)
        stats = [
            json.loads(out)["stats"] for out in four([SQ, "work", "--store", store, "worker", "--once", "--json"], repo)
        ]
        assert sum(each["succeeded"] for each in stats) == count
        return count / float(
            max(each["last_activity_at"] or 0 for each in stats) - min(each["started_at"] for each in stats)
        )

    def of_dbos(kind: str) -> float:
        repo = repository()
        url = dbos_database(kind, repo)
        command = [str(SCRATCH / "peers/bin/python"), str(PEERS / "dbos_queue.py"), url, str(count), "data.txt"]
        timed([*command, "enqueue"], repo)
        spans = [json.loads(out) for out in four([*command, "work"], repo)]
        return count / float(min(span["last"] for span in spans) - min(span["first"] for span in spans))

    def of_absurd() -> float:
        repo = repository()
        url = new_database("Postgres", repo)
        timed([str(SCRATCH / "peers/bin/absurdctl"), "init", "-d", url], repo)
        command = [str(SCRATCH / "peers/bin/python"), str(PEERS / "absurd_queue.py"), url, str(count), "data.txt"]
        timed([*command, "enqueue"], repo)
        spans = [json.loads(out) for out in four([*command, "work"], repo)]
        assert sum(span["count"] for span in spans) == count
        return count / float(max(span["last"] for span in spans) - min(span["first"] for span in spans))

    for kind in ("SQLite", "Postgres"):
        contenders: dict[str, Callable[[], float]] = {"dbos": partial(of_dbos, kind), "sq": partial(of_sq, kind)}
        if kind == "Postgres":
            contenders["absurd"] = of_absurd
        report(f"orders by 4 workers, {kind}", medians(3, contenders), "a second", 1)


def wake() -> None:
    for kind in ("SQLite", "Postgres"):
        repo = repository("1")
        work = ["work", "--store", new_database(kind, repo)]
        sq(repo, *work, "list")

        def delay(repo: Path = repo, work: list[str] = work) -> float:
            order = sq(repo, *work, "create", "bench", "--code", "job.py", "--queue")
            time.sleep(0.2)
            return float(
                sq(repo, *work, "status", order["work_order_id"])["tasks"][0]["started_at"] - order["created_at"]
            )

        with subprocess.Popen(
            [SQ, *work, "worker"], cwd=repo, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as worker:
            try:
                time.sleep(1)
                report(f"from queue to start, {kind}", medians(21, {"sq": delay}))
            finally:
                worker.terminate()

"""Evaluations against a scripted model on loopback."""

import json
import math
import resource
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import PEERS, SCRATCH, SQ, medians, report, repository, timed
from overlap import server

FILE = "dataset: {path: test.jsonl}\ncase: {prompt: '{{ question }}', expect_number: \"{{ answer | split('####') | last }}\"}"


def with_cases(count: int) -> Path:
    repo = repository()
    rows = ({"question": f"What is {n} + {42 - n}?", "answer": "Add them.\n#### 42"} for n in range(count))
    (repo / "test.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (repo / "sums.yaml").write_text(FILE)
    return repo


def through_sq(url: str, count: int) -> float:
    command = [
        SQ,
        "eval",
        "run",
        "sums.yaml",
        "--model",
        "m",
        "--repeats",
        "3",
        "--concurrency",
        "16",
        "--min-score",
        "1",
    ]
    return timed(command, with_cases(count), OPENAI_BASE_URL=url, SUPERQODE_MODEL="gpt-4o-mini")[0]


def through_inspect(url: str, count: int) -> float:
    command = [str(SCRATCH / "inspect/bin/python"), str(PEERS / "inspect_task.py"), "test.jsonl", "3", "16"]
    return timed(command, with_cases(count), MOCK_BASE_URL=url, MOCK_API_KEY="none")[0]


def evaluation() -> None:
    with server(0.3, "model_server.py") as url:
        contenders: dict[str, Callable[[], float]] = {
            "ideal": lambda: math.ceil(900 / 16) * 0.3,
            "sq": partial(through_sq, url, 300),
            "inspect": partial(through_inspect, url, 300),
        }
        report("300 cases, 3 repeats, 16 at a time, 300 ms a reply", medians(1, contenders))


def evaluation_cpu() -> None:
    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def cpu_of(url: str, count: int) -> float:
        before = children()
        through_sq(url, count)
        return children() - before

    with server(0, "model_server.py") as url:
        report(
            "CPU of an evaluation",
            medians(3, {f"{count:,} cases": partial(cpu_of, url, count) for count in (300, 3000)}),
        )

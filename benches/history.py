"""Runs whose journals are long."""

import os
import subprocess
import time
from functools import partial
from pathlib import Path

from measure import READ, SQ, medians, report, repository, sq, timed

POLLER = f"""
import sq
for _ in range(input):
    {READ}
while sq.wait_for("tick"):
    {READ}
raise ValueError("the end")
"""
RUN = [SQ, "run", "job.py", "--id", "long", "--no-wait", "--input"]


def waiting_after(calls: int) -> Path:
    repo = repository(POLLER)
    timed([*RUN, str(calls)], repo, check=False)
    return repo


def long_wake() -> None:
    def wake(repo: Path, calls: int) -> float:
        sq(repo, "work", "signal", "long", "tick", "--data", "true")
        return timed([*RUN, str(calls)], repo, check=False)[0]

    wakes = {f"after {calls:,} calls": partial(wake, waiting_after(calls), calls) for calls in (2_000, 100_000)}
    report("a wake", medians(7, dict(wakes)))


def long_repair() -> None:
    repo = waiting_after(100_000)
    sq(repo, "work", "signal", "long", "tick", "--data", "false")
    commands = {
        "restart": [*RUN, "100000"],
        "trace": [SQ, "work", "trace", "long"],
        "trace --json": [SQ, "work", "trace", "long", "--json"],
        "retry": [SQ, "work", "retry", "long"],
    }
    seconds, peaks = {}, {}
    for name, command in commands.items():
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=repo, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == (0 if "trace" in name else 1)
        seconds[name], peaks[name] = time.perf_counter() - began, usage.ru_maxrss / 1024
    report("at 100,000 calls", seconds)
    report("peak memory there", peaks, "MiB", 1)

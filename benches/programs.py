"""One program at a time, beside the peers."""

import json
import os
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import BUILD, DATA, PEERS, READ, SCRATCH, SQ, medians, report, repository, sq, timed

RUN = [SQ, "run", "job.py"]


def reads(steps: int) -> str:
    return f"total = 0\nfor _ in range({steps}):\n    total += len({READ})\ntotal\n"


def run_sq(program: str, steps: int, repo: Path | None = None) -> float:
    seconds, printed = timed(RUN, repo or repository(program))
    assert int(printed) == steps * len(DATA)
    return seconds


def peer_command(script: str, steps: int) -> list[str]:
    environment = "superqode" if script == "superqode_peer" else "peers"
    return [str(SCRATCH / environment / "bin/python"), str(PEERS / f"{script}.py"), str(steps), "state", "data.txt"]


def run_peer(script: str, steps: int, **env: str) -> float:
    repo = repository()
    seconds, printed = timed(peer_command(script, steps), repo, True, PEER_WAL="1", PEER_JOB=repo.name, **env)
    result = json.loads(printed.splitlines()[-1])
    assert result["chars"] == steps * len(DATA)
    # SuperQode's script also creates the order, which is not counted.
    return float(result["job_s"]) if script == "superqode_peer" else seconds


def small_job() -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    start = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
    start += ["--db-filename", "temporal.db", "--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(start, cwd=repository(), stdout=quiet, stderr=quiet) as server:
        try:
            temporal = partial(run_peer, "temporal_peer", 2, PEER_TEMPORAL_PORT=port)
            temporal()
            used = repository(reads(2))
            run_sq("", 2, used)
            contenders: dict[str, Callable[[], float]] = {"sq": partial(run_sq, "", 2, used)}
            contenders["sq, new store"] = partial(run_sq, reads(2), 2)
            contenders |= {name: partial(run_peer, f"{name}_peer", 2) for name in ("superqode", "langgraph", "dbos")}
            report("2 reads", medians(5, {**contenders, "temporal": temporal}))
        finally:
            server.terminate()


def sequential() -> None:
    peers = {script: partial(run_peer, script, 1000) for script in ("sqlite_floor", "langgraph_peer", "dbos_peer")}
    report("1,000 reads", medians(5, {"sq": partial(run_sq, reads(1000), 1000), **peers}))


def batches() -> None:
    program = (
        'call = {"name": "read", "arguments": {"path": "data.txt"}}\n'
        "sum([len(r['output']) for n in range(0, 10000, 256) for r in tool_parallel([call] * min(256, 10000 - n))])"
    )
    floor = partial(run_peer, "sqlite_floor", 10_000)
    report("10,000 reads in batches", medians(3, {"sq": partial(run_sq, program, 10_000), "floor": floor}))


def effects() -> None:
    server = [str(BUILD / "examples/fixture-server"), "--quick"]
    call = {"server": "s", "tool": "append", "arguments": {"line": "x"}}
    monty = {"mcp_tools": [{"server": "s", "tool": "append", "read_only": False}]}
    config = {"mcp_servers": {"s": {"command": server[0], "args": server[1:]}}, "monty": monty}

    def through_sq() -> float:
        repo = repository(f"for _ in range(1000):\n    tool_call('mcp_call', {call})")
        (repo / "h.json").write_text(json.dumps({"inherits": "program", "runtime": {"config": config}}))
        return timed([*RUN, "--harness", "h.json"], repo)[0]

    def server_alone() -> float:
        return sum(round_trips(server, {"name": "append", "arguments": {"line": "x"}}))

    floor = partial(run_peer, "sqlite_floor", 1000)
    report("1,000 unsafe MCP calls", medians(5, {"sq": through_sq, "floor": floor, "server": server_alone}))


def round_trips(server: list[str], call: dict[str, object]) -> list[float]:
    with subprocess.Popen(server, cwd=repository(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(method: str, params: dict[str, object]) -> float:
            assert process.stdin and process.stdout
            start = time.perf_counter()
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            os.write(process.stdin.fileno(), json.dumps(message).encode() + b"\n")
            reply = process.stdout.readline()
            assert b'"result"' in reply and b"failed" not in reply and b"rejected" not in reply
            return time.perf_counter() - start

        client = {"name": "bench", "version": "1"}
        ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        return [ask("tools/call", call) for _ in range(1000)]


def warm_call() -> None:
    call: dict[str, object] = {"name": "monty_python_code", "arguments": {"code": "sum(range(10))"}}
    modes = {"one-shot": [], "repl": ["--repl"]}
    times = {name: statistics.median(round_trips([SQ, "mcp", "serve", *flags], call)) for name, flags in modes.items()}
    report("monty_python_code", times)


def kept_results() -> None:
    sizes: dict[int, float] = {}

    def keep(steps: int) -> float:
        # Each result is a string of its own, as different files would give.
        repo = repository(f"kept = [{READ} for _ in range({steps})]\nsum([len(text) for text in kept])")
        seconds = run_sq("", steps, repo)
        sizes[steps] = sum(file.stat().st_size for file in repo.glob(".superqode/work.sqlite3*")) / (steps * len(DATA))
        return seconds

    report("kept results", medians(3, {"1,000": partial(keep, 1000), "10,000": partial(keep, 10_000)}))
    print(f"store for 10,000 kept results: {sizes[10_000]:.2f} times their bytes")


def restart() -> None:
    def of_sq() -> float:
        # A release build cannot kill itself at a step, so a sleep holds it there.
        pause = "    if step == 700:\n        time.sleep(0.3)\n"
        repo = repository(f"import time\ntotal = 0\nfor step in range(1000):\n{pause}    total += len({READ})\ntotal")
        sq(repo, "work", "list")
        with subprocess.Popen(RUN, cwd=repo) as first:
            while not any(order["metadata"]["usage"]["tool_calls"] >= 700 for order in sq(repo, "work", "list")):
                time.sleep(0.02)
            time.sleep(0.02)
            first.kill()
        time.sleep(0.3)
        seconds = run_sq("", 1000, repo)
        assert len(sq(repo, "work", "list")) == 1
        return seconds

    def of_peer(script: str) -> float:
        repo = repository()
        timed(peer_command(script, 1000), repo, False, PEER_WAL="1", PEER_KILL_AT="700")
        return timed(peer_command(script, 1000), repo, PEER_WAL="1")[0]

    peers = {script: partial(of_peer, script) for script in ("langgraph_peer", "dbos_peer")}
    report("restart at step 700", medians(3, {"sq": of_sq, **peers}))


def with_45000_files(repo: Path) -> Path:
    for folder in range(450):
        (repo / f"src/m{folder}").mkdir(parents=True)
        for file in range(100):
            (repo / f"src/m{folder}/f{file}.py").write_text(f"x = {folder * 100 + file}\n")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    timed(["git", "add", "-A"], repo)
    timed(["git", *identity, "commit", "-qm", "files"], repo)
    os.sync()
    return repo


def large_repository() -> None:
    repo = with_45000_files(repository(reads(32)))
    contenders = {"git status": lambda: timed(["git", "status"], repo)[0], "sq": lambda: run_sq("", 32, repo)}
    medians(2, contenders)
    report("32 reads among 45,000 files", medians(7, contenders))


def memory() -> None:
    # The sleep leaves time to look at both processes. It needs Linux.
    with subprocess.Popen(RUN, cwd=repository(f"import time\n{reads(2)}time.sleep(1)")) as process:
        time.sleep(0.7)
        pids = [str(process.pid), *timed(["pgrep", "-P", str(process.pid)], Path())[1].split()]

        def total(file: str, field: str) -> float:
            texts = "".join(Path(f"/proc/{pid}/{file}").read_text() for pid in pids)
            return sum(int(kilobytes) for kilobytes in re.findall(rf"^{field}:\s+(\d+)", texts, re.MULTILINE)) / 1024

        report(
            "memory of the small job",
            {"peak RSS": total("status", "VmHWM"), "PSS": total("smaps_rollup", "Pss")},
            "MiB",
            1,
        )

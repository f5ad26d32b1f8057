#!/usr/bin/env python3
"""Kills sq at random, and checks against the servers' own logs that no effect is repeated and no result lost.

It uses SQLite, and Postgres too when it is run through scripts/with-postgres.
"""

import argparse
import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

APPEND = "def append(line):\n    return tool_call('mcp_call', {'server': 's', 'tool': 'append', 'arguments': {'line': line}})['output']\n"
PROMPTS: list[str] = []
POSTED: list[str] = []
ARRIVALS: list[float] = []
AGENT_GOAL = "Count in count.txt"
AGENT_STEPS = 20
JOB = """
import sq
for n in range(30):
    line = f"j{input['run']}-{n}"
    sq.run(["sh", "-c", "echo $0 >> ../effects", line])
    sq.http("POST", input["url"] + "/effects", json=line)
    with open("job.log", "a") as log:
        log.write(line + "\\n")
"""
SCRIPT = """
import subprocess, sys, urllib.request
from concurrent.futures import ThreadPoolExecutor
run, url = sys.argv[1:]
def post(line):
    urllib.request.urlopen(url + "/effects", f'"{line}"'.encode()).read()
    return line
with open("job.log", "a", buffering=1) as log, ThreadPoolExecutor(4) as pool:
    for first in range(0, 32, 4):
        for line in pool.map(post, [f"j{run}-{n}" for n in range(first, first + 4)]):
            subprocess.run(["sh", "-c", "echo $0 >> ../effects", line], check=True)
            print(line, file=log)
"""


def model_says(messages: list[Any]) -> Any:
    """Echoes a prompt, unless it is the agent's: then it counts, a command at a time."""
    PROMPTS.append(messages[-1]["content"])
    step = sum(message["role"] == "tool" for message in messages)
    if AGENT_GOAL not in json.dumps(messages) or step == AGENT_STEPS:
        return {"content": messages[-1]["content"] or "done"}
    arguments = json.dumps({"command": f"echo {step}a >> count.txt; sleep 0.01; echo {step}b >> count.txt"})
    return {"tool_calls": [{"id": f"c{step}", "function": {"name": "bash", "arguments": arguments}}]}


class ModelAndService(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/effects":
                POSTED.append(request)
                ARRIVALS.append(time.monotonic())
                body = b"{}"
            else:
                body = json.dumps({"choices": [{"message": model_says(request["messages"])}]}).encode()
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        except (OSError, ValueError):
            pass  # The client was killed.


class Service(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, host: str = "127.0.0.1") -> None:
        super().__init__((host, 0), ModelAndService)
        self.address = (host, self.server_port)
        self.url = f"http://{host}:{self.server_port}"
        self.under_way: set[Any] = set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self.under_way.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        super().close_request(request)
        self.under_way.discard(request)

    def settle(self) -> None:
        """Waits until all that a dead client sent is in the logs."""
        # Connections are accepted in order, so all earlier ones have begun once this empty one is closed.
        with socket.create_connection(self.address) as last:
            last.shutdown(socket.SHUT_WR)
            last.recv(1)
        earlier = self.under_way.copy()
        while earlier & self.under_way.copy():
            time.sleep(0.001)


class Soak:
    def __init__(self, build: Path, server: str | None, service: Service, dice: random.Random) -> None:
        self.binary, self.dice = str(build / "sq"), dice
        self.service = service
        self.folder = tempfile.TemporaryDirectory()
        self.home = Path(self.folder.name)
        self.repo = self.home / "repo"
        self.repo.mkdir()
        self.store = f"{server}/{self.home.name}" if server else str(self.home / "store.sqlite3")
        if server:
            subprocess.run(
                ["psql", "-q", f"{server}/postgres", "-c", f'CREATE DATABASE "{self.home.name}"'], check=True
            )
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home)}
        self.env |= {"SQ_STORE": self.store, "OPENAI_BASE_URL": service.url, "SUPERQODE_MODEL": "gpt-4o-mini"}
        self.log = self.home / "effects"
        self.log.touch()
        ledger = {"command": str(build / "examples/fixture-server"), "env": {"EFFECTS": str(self.log)}}
        monty = {"mcp_tools": [{"server": "s", "tool": "append", "read_only": False}]}
        spec = {"inherits": "program", "runtime": {"config": {"mcp_servers": {"s": ledger}, "monty": monty}}}
        (self.repo / "h.json").write_text(json.dumps(spec))
        self.tally: Counter[str] = Counter()

    def start(self, *arguments: str, under: tuple[str, ...] = ()) -> "subprocess.Popen[bytes]":
        command, quiet = [*under, self.binary, "--json", *arguments], subprocess.DEVNULL
        return subprocess.Popen(command, cwd=self.repo, env=self.env, stdout=subprocess.PIPE, stderr=quiet)

    def sq(self, *arguments: str) -> Any:
        process = self.start(*arguments)
        output = process.communicate()[0]
        assert process.returncode == 0, (arguments, output)
        return json.loads(output)

    def effects(self) -> list[str]:
        return self.log.read_text().splitlines()

    def reconcile_truthfully(self) -> None:
        self.sq("work", "recover")
        for order in self.sq("work", "list", "--status", "blocked"):
            order_id = order["work_order_id"]
            for call in self.sq("work", "invocations", order_id, "--open"):
                task = next(task for task in order["tasks"] if task["task_id"] == call["task_id"])
                if task["status"] != "blocked":
                    continue
                if call["tool"] == "append":
                    line = call["arguments"]["line"]
                    outcome = ["--output", f"recorded {line}"] if line in self.effects() else []
                elif call["tool"] == "sq.run":
                    outcome = ["--output", ""] if call["arguments"]["argv"][-1] in self.effects() else []
                elif call["tool"] == "sq.http":
                    self.service.settle()
                    line = re.findall(r"j\d+-\d+", json.dumps(call["arguments"]))[0]
                    outcome = ["--output", "{}"] if line in POSTED else []
                else:
                    assert task["goal"] != AGENT_GOAL, "an agent in a worktree needs no person"
                    self.service.settle()
                    workspace = self.sq("work", "fingerprint", order_id)["workspace"]
                    outcome = ["--output", task["goal"], "--workspace", workspace] if task["goal"] in PROMPTS else []
                who = [order_id, call["task_id"], call["invocation_id"], "--actor", "soak", "--reason", "the log"]
                self.sq("work", "reconcile", *who, *(outcome or ["--allow-retry"]))
                self.tally["happened" if outcome else "did not happen"] += 1
            for task in order["tasks"]:
                if task["status"] == "blocked":
                    self.sq("work", "resume", order_id, "--task", task["task_id"])

    def until_done(self, kills: int, *arguments: str, start_seconds: float = 0.03) -> Any:
        """Runs a command again and again, and kills it at random until `kills` is reached."""
        while True:
            progress, process = self.log.stat().st_size + len(PROMPTS), self.start(*arguments)
            if self.tally["kills"] < kills:
                # Half of the kills fall in the start and the recovery, and half after the next effect.
                waits_for_effect = self.dice.random() < 0.5
                while (
                    waits_for_effect and process.poll() is None and progress == self.log.stat().st_size + len(PROMPTS)
                ):
                    time.sleep(0.0005)
                time.sleep(self.dice.uniform(0, 0.003 if waits_for_effect else start_seconds))
                process.kill()
            output = process.communicate()[0]
            if process.returncode == 0:
                return json.loads(output)
            if process.returncode < 0:
                self.tally["kills"] += 1
            else:
                assert json.loads(output)["error_code"] in ("unknown_outcome", "already_running"), output
            self.reconcile_truthfully()

    def programs(self, kills: int) -> None:
        (self.repo / "p.py").write_text(APPEND + "[append(f'{input}-{n}') for n in range(200)]")
        while self.tally["kills"] < kills:
            before, run = len(self.effects()), str(self.tally["programs"])
            result = self.until_done(kills, "run", "p.py", "--harness", "h.json", "--input", run, "--id", run)
            lines = [f"{run}-{n}" for n in range(200)]
            assert self.effects()[before:] == lines and result["value"] == [f"recorded {line}" for line in lines]
            self.tally["programs"] += 1

    def overlapping(self, kills: int) -> None:
        (self.repo / "m.py").write_text(
            "import sq\nawait sq.map(lambda n: sq.aio.call('s/append', line=f'm{input}-{n}'), range(200))"
        )
        while self.tally["kills"] < kills:
            before, run = len(self.effects()), str(self.tally["maps"])
            result = self.until_done(kills, "run", "m.py", "--harness", "h.json", "--input", run, "--id", f"m{run}")
            assert sorted(self.effects()[before:]) == sorted(f"m{run}-{n}" for n in range(200))
            assert len(result["value"]) == 200
            self.tally["maps"] += 1

    def jobs(self, kills: int) -> None:
        """Commands, requests and writes to a file, in turns."""
        (self.repo / "j.py").write_text(JOB)
        grants = ["--allow-run=sh", "--allow-net=127.0.0.1", "--allow-write=job.log"]
        while self.tally["kills"] < kills:
            POSTED.clear()
            before = len(self.effects())
            run = self.tally["jobs"]
            given = json.dumps({"run": run, "url": self.env["OPENAI_BASE_URL"]})
            self.until_done(kills, "run", "j.py", *grants, "--input", given, "--id", f"j{run}")
            lines = [f"j{run}-{n}" for n in range(30)]
            assert self.effects()[before:] == POSTED == (self.repo / "job.log").read_text().splitlines() == lines
            (self.repo / "job.log").unlink()
            self.tally["jobs"] += 1

    def scripts(self, kills: int) -> None:
        """The same from an ordinary script on CPython, whose requests are made by threads."""
        (self.repo / "o.py").write_text(SCRIPT)
        while self.tally["kills"] < kills:
            POSTED.clear()
            before = len(self.effects())
            run = f"0{self.tally['scripts']}"
            command = ["run", "o.py", "-A", "--python", sys.executable, "--id", f"o{run}", "--", run, self.service.url]
            assert self.until_done(kills, *command, start_seconds=0.4)["engine"] == "cpython"
            lines = [f"j{run}-{n}" for n in range(32)]
            assert self.effects()[before:] == (self.repo / "job.log").read_text().splitlines() == lines
            assert sorted(POSTED) == sorted(lines)
            (self.repo / "job.log").unlink()
            self.tally["scripts"] += 1

    def agents(self, kills: int) -> None:
        """A model's shell in a worktree, where a command that was cut short is undone and run again."""
        git = "git init -q && git add -A && git -c user.name=soak -c user.email=soak@example.invalid commit -qm start"
        subprocess.run(git, shell=True, check=True, cwd=self.repo, env=self.env)
        while self.tally["kills"] < kills:
            flags = ["--model", "openai/scripted", "--max-attempts", "1000", "--queue"]
            order_id = self.sq("work", "create", AGENT_GOAL, *flags)["work_order_id"]
            self.until_done(kills, "work", "run", order_id)
            added = re.findall(r"\\n\+(\d+[ab])", json.dumps(self.sq("work", "diff", order_id)))
            assert added == [f"{step}{half}" for step in range(AGENT_STEPS) for half in "ab"], added
            self.tally["agents"] += 1

    def evaluations(self, kills: int) -> None:
        while self.tally["kills"] < kills:
            prompts = [f"{self.home.name} {self.tally['evaluations']} {n}" for n in range(40)]
            tasks = [{"id": prompt, "prompt": prompt, "expect_equals": prompt} for prompt in prompts]
            (self.repo / "tasks.json").write_text(json.dumps({"tasks": tasks}))
            before, files = len(PROMPTS), ["--spec", "h.json", "--tasks", "tasks.json", "--recovery-store", self.store]
            result = self.until_done(kills, "harness", "eval", "--live", *files)
            assert PROMPTS[before:] == prompts and result["variants"][0]["passed"] == len(prompts)
            self.tally["evaluations"] += 1

    def workers(self, kills: int, orders: int) -> None:
        (self.repo / "w.py").write_text(
            APPEND + "import time\ntime.sleep(0.03)\nappend(f'order-{input}')\n1 + sum(results.values())"
        )
        task, before = ["--code", "w.py", "--harness", "h.json", "--max-attempts", "1000"], len(self.effects())
        diamond = self.sq("work", "create", "diamond", *task, "--input=-1", "--max-workers", "2")["work_order_id"]
        for number, (name, needs) in enumerate(
            {"a": ["primary"], "b": ["primary"], "c": ["primary"], "end": ["a", "b", "c"]}.items(), 2
        ):
            self.sq(
                "work",
                "add-task",
                diamond,
                name,
                *task,
                f"--task-id={name}",
                f"--input=-{number}",
                *(f"--depends-on={need}" for need in needs),
            )
        self.sq("work", "queue", diamond)
        for number in range(orders):
            self.sq("work", "create", "one", *task, "--input", str(number), "--queue")
        running = [self.start("work", "worker", "--poll", "0.05") for _ in range(4)]
        while self.tally["kills"] < kills:
            time.sleep(self.dice.uniform(0, 0.06))
            victim = running.pop(self.dice.randrange(4))
            victim.kill()
            victim.communicate()
            running.append(self.start("work", "worker", "--poll", "0.05"))
            self.tally["kills"] += 1
        for worker in running:
            worker.terminate()
            worker.communicate()
        while any(self.sq("work", "list", "--status", status) for status in ("running", "blocked", "queued")):
            self.reconcile_truthfully()
            self.sq("work", "worker", "--once", "--concurrency", "4")
        assert sorted(self.effects()[before:]) == sorted(f"order-{number}" for number in range(-5, orders))
        assert not self.sq("work", "list", "--status", "failed")
        assert self.sq("work", "program-run", diamond, "--task", "end")["value"] == 7
        holders: set[str] = set()
        for event in self.sq("work", "events", diamond):
            if event["type"].startswith("task."):
                (holders.add if event["type"] == "task.claimed" else holders.discard)(event["task_id"])
                assert len(holders) <= 2
        self.tally["orders"] += orders + 1

    def power_losses(self, rounds: int) -> None:
        """Copies the store's disk just after a kill, and goes on from the copy, which lacks all that was not synced."""
        image, disk = self.home / "disk.img", self.home / "disk"
        disk.mkdir()
        subprocess.run(["mkfs.ext4", "-q", str(image), "128M"], check=True, stdout=subprocess.DEVNULL)
        subprocess.run(["mount", "-o", "loop", str(image), str(disk)], check=True)
        self.env["SQ_STORE"] = str(disk / "store.sqlite3")
        (self.repo / "l.py").write_text(APPEND + "len([append(f'power-{n}') for n in range(input)])")
        command = ["run", "l.py", "--harness", "h.json", "--input", str(rounds * 40), "--id", "power"]
        before = len(self.effects())
        try:
            for _ in range(rounds):
                goal = len(self.effects()) + self.dice.randint(1, 20)
                process = self.start(*command)
                while process.poll() is None and len(self.effects()) < goal:
                    time.sleep(0.0005)
                process.kill()
                process.communicate()
                shutil.copyfile(image, self.home / "copy.img")
                while subprocess.run(["umount", str(disk)], stderr=subprocess.DEVNULL).returncode != 0:
                    time.sleep(0.01)  # Its children take a moment to follow it.
                (self.home / "copy.img").replace(image)
                subprocess.run(["mount", "-o", "loop", str(image), str(disk)], check=True)
                self.reconcile_truthfully()
                self.tally["power losses"] += 1
            assert self.until_done(0, *command)["value"] == rounds * 40
            assert self.effects()[before:] == [f"power-{n}" for n in range(rounds * 40)]
            self.sq("work", "verify")
        finally:
            self.env["SQ_STORE"] = self.store
            subprocess.run(["umount", "--lazy", str(disk)], check=False)

    def check_syncs(self) -> None:
        """Confirms with strace that each unsafe call's intent is written and synced before the call is sent."""
        (self.repo / "s.py").write_text(APPEND + "[append(f'synced-{n}') for n in range(20)]")
        trace = self.home / "trace"
        strace = ("strace", "-f", "-y", "-s", "8192", "-e", "trace=write,pwrite64,fsync,fdatasync", "-o", str(trace))
        self.start("run", "s.py", "--harness", "h.json", under=strace).communicate()
        written: set[str] = set()
        synced: set[str] = set()
        for line in trace.read_text(errors="replace").splitlines():
            if "sqlite3-wal>" in line and "sync(" in line:
                synced |= written
            elif "sqlite3-wal>" in line:
                written.update(re.findall(r"synced-\d+", line))
            elif "tools/call" in line:
                assert re.findall(r"synced-\d+", line)[0] in synced, line
                self.tally["syncs seen"] += 1
        assert self.tally["syncs seen"] == 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder with sq and examples/fixture-server, such as target/release")
    parser.add_argument("--kills", type=int, default=1000, help="for each database")
    parser.add_argument("--orders", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--strace", action="store_true", help="also check the order of syncs and dispatches")
    parser.add_argument("--power-losses", type=int, default=0, help="on SQLite; mounting a disk image needs root")
    options = parser.parse_args()
    service = Service()
    threading.Thread(target=service.serve_forever, daemon=True).start()
    for server in dict.fromkeys([None, os.environ.get("SQ_TEST_POSTGRES")]):
        start = time.monotonic()
        soak = Soak(options.build.resolve(), server, service, random.Random(options.seed))
        soak.workers(options.kills * 20 // 100, options.orders)
        soak.programs(options.kills * 30 // 100)
        soak.overlapping(options.kills * 40 // 100)
        soak.jobs(options.kills * 55 // 100)
        soak.scripts(options.kills * 75 // 100)
        soak.evaluations(options.kills * 85 // 100)
        soak.agents(options.kills)
        if options.strace and not server:
            soak.check_syncs()
        if options.power_losses and not server:
            soak.power_losses(options.power_losses)
        soak.sq("work", "verify")
        print(
            f"{'Postgres' if server else 'SQLite'}: {dict(soak.tally)} in {time.monotonic() - start:.0f} s", flush=True
        )


if __name__ == "__main__":
    main()

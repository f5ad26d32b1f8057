"""Each script in `ordinary/` does under sq what it does under Python, also through random kills."""

import json
import os
import random
import shutil
import sqlite3
import sys
import time
import unittest
from collections import Counter
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from project import SQ, Project

KILLS = int(os.environ.get("KILLS", 20))
ARGUMENTS = {"release.py": ["minor"], "upload.py": ["data", "backups"]}
STDIN = {"digest.py": "data/tickets.jsonl"}
# Their effects have no order.
CONCURRENT = {"backfill.py", "check_links.py", "deploy.py", "remind.py"}


def with_data():
    project = Project()
    shutil.copytree(Path(__file__).parent / "ordinary", project.repo, dirs_exist_ok=True)
    project.write("package.toml", 'name = "package"\nversion = "1.4.2"\n')
    project.write("CHANGES.md", "## 1.4.2\n")
    project.write("labels.jsonl", '{"id": 2, "label": "bug"}\n')
    project.write("scratch/deep/left.tmp", "x")
    sales = [f"2026-{n % 3 + 1:02}-10,region{n % 8},{['EUR', 'USD'][n % 5 % 2]},{n * 1.37:.2f}\n" for n in range(200)]
    project.write("data/sales.csv", "day,region,currency,amount\n" + "".join(sales))
    project.write("data/tickets.jsonl", "".join(json.dumps({"id": n, "text": f"Café {n}"}) + "\n" for n in range(30)))
    project.write("data/team.yaml", "".join(f"- {{id: {n}, role: member}}\n" for n in range(10, 30)))
    for n in range(8):
        project.write(f"data/note{n}.txt", f"note {n}\n" * 100 * n)
    for n in range(40):
        written = time.time() - (n * 1.5 + 0.25) * 86400
        os.utime(project.write(f"logs/{n // 10}/day{n}.log", f"line {n}\n" * 50), (written, written))
    with closing(sqlite3.connect(project.repo / "shop.db")) as db, db:
        db.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, visits INTEGER DEFAULT 0)")
        db.executemany("INSERT INTO customers (name) VALUES (?)", [(f"Customer {n}",) for n in range(25)])
    return project


def outcome_of_request(project, arguments):
    url = urlsplit(arguments["url"])
    for exchange in project.service.log:
        if exchange.is_effect and (exchange.method, exchange.path) == (arguments["method"], url.path):
            is_it = True
            if "json" in arguments:
                is_it = json.loads(exchange.body) == arguments["json"]
            elif url.path == "/announcements":
                is_it = exchange.body.decode() == arguments["data"]
            if is_it:
                return {"output": exchange.reply.text(), "details": {"status": exchange.reply.status}}
    return None


def outcome_of_command(project, arguments):
    """One that only reads is run again."""
    match arguments["argv"]:
        case ["git", "tag", tag]:
            (project.repo / f".git/refs/tags/{tag}.lock").unlink(missing_ok=True)
            return {"output": ""} if tag in project.shell("git tag") else None
        case ["fleet", *words]:
            line = " ".join(words)
        case ["/bin/sh", "-c", script]:
            line = script.removeprefix("fleet ")
        case _:
            return None
    return {"output": f"done: {line}\n"} if any(done.startswith(line) for done in project.fleet_log()) else None


def reconcile_truthfully(project):
    project.await_recovery()
    for order in project.sq("work", "list", "--status", "blocked"):
        results = []
        for call in project.sq("work", "invocations", order["work_order_id"], "--open"):
            outcome_of = outcome_of_request if call["tool"] == "sq.http" else outcome_of_command
            outcome = outcome_of(project, call["arguments"])
            verdict = {"value": {"success": True, **outcome}} if outcome else {"allow_retry": True}
            results.append(json.dumps({"invocation_id": call["invocation_id"], **verdict}))
        if results:
            file = project.write("../results.jsonl", "\n".join(results))
            project.sq("work", "reconcile", order["work_order_id"], "--results", file, "--reason", "the log")


class Ordinary(unittest.TestCase):
    maxDiff = None

    def traces(self, script, project):
        effects = project.service.effects() + [(line,) for line in project.fleet_log()]
        return {
            "effects": sorted(effects) if script in CONCURRENT else effects,
            "files": project.files(),
            "tags": project.shell("git tag"),
        }

    def requests(self, project):
        return Counter((exchange.method, exchange.path, exchange.body) for exchange in project.service.log)

    def run_through_kills(self, script, project, dice, seconds, most):
        """It gives the report of the run, and how often it was killed."""
        command = [SQ, "run", script, "-A", "--id", "trial", "--json", "--", *ARGUMENTS.get(script, [])]
        kills = 0
        while True:
            progress = len(project.service.log), project.fleet_log()
            with project.start(*command, stdin=STDIN.get(script, os.devnull)) as process:
                if kills < most:
                    # Half of the kills fall anywhere, and half just after the next request or command.
                    if dice.random() < 0.5 or script == "clean_logs.py":
                        time.sleep(dice.uniform(0, seconds))
                    else:
                        while process.poll() is None and progress == (len(project.service.log), project.fleet_log()):
                            time.sleep(0.0005)
                        time.sleep(dice.uniform(0, 0.02))
                    process.kill()
                output, _ = process.communicate(timeout=120)
            if process.returncode >= 0:
                report = json.loads(output)
                if report.get("error_code") != "unknown_outcome":
                    return report, process.returncode, kills
            kills += process.returncode < 0
            reconcile_truthfully(project)

    def check(self, script):
        arguments = ARGUMENTS.get(script, [])
        stdin = STDIN.get(script, os.devnull)
        with with_data() as project:
            wanted = project.run(sys.executable, script, *arguments, stdin=stdin)
            self.assertIn(wanted.returncode, (0, 3), wanted.stderr)
            traces = self.traces(script, project)
            requests = self.requests(project)

        with with_data() as project:
            began = time.monotonic()
            got = project.run(SQ, "run", script, "-A", "--", *arguments, stdin=stdin)
            seconds = time.monotonic() - began
            self.assertEqual((got.returncode, got.stdout), (wanted.returncode, wanted.stdout), got.stderr)
            self.assertTrue(got.stderr.startswith(wanted.stderr), got.stderr)
            self.assertEqual(self.traces(script, project), traces)
            self.assertEqual(self.requests(project), requests)

        dice = random.Random(f"{script} {os.environ.get('SEED', 1)}")
        left = KILLS
        while left > 0:
            with with_data() as project:
                report, status, kills = self.run_through_kills(script, project, dice, seconds, left)
                if wanted.returncode != 0 and report.get("error_code") == "effects_committed":
                    # The last kill came after the script's own failure was recorded.
                    log = project.sq("work", "logs", "trial")
                    report["stdout"] = "".join(entry["text"] for entry in log if entry["stream"] == "stdout")
                    status = wanted.returncode
                self.assertEqual((status, report.get("stdout")), (wanted.returncode, wanted.stdout), report)
                self.assertEqual(self.traces(script, project), traces)
                project.sq("work", "verify")
                left -= kills


for path in sorted(Path(__file__).parent.glob("ordinary/*.py")):
    setattr(Ordinary, f"test_{path.stem}", lambda self, script=path.name: self.check(script))

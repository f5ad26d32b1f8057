"""Scripted agents run a project's own tests, fail a review, mend their work and deliver a branch, through kills."""

import json
import random
import shutil
import subprocess
import time

from support import CACHE, SQ, InRepository

KILLS = 50


class Projects(InRepository):
    def test_python_with_an_editable_install(self):
        self.write({
            "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
            "src/shop/__init__.py": "total = 1\n",
            "tests/test_shop.py": "import shop\n\ndef test_total():\n    assert shop.total > 0\n",
            ".gitignore": ".venv/\n*.egg-info/\n",
        })
        self.commit()
        self.shell(f"python3 -m venv .venv && .venv/bin/pip install -q --no-index -f {CACHE}/wheels pytest -e .")
        self.check("pytest -q", "src/shop/__init__.py", "total = {}")

    def test_node_with_vitest(self):
        self.write({
            "package.json": json.dumps({"type": "module", "scripts": {"test": "vitest run"}}),
            "vitest.config.js": "export default {test: {globals: true}}\n",
            "shop.js": "export const total = 1\n",
            "shop.test.js": "import {total} from './shop.js'\ntest('total', () => expect(total).toBeGreaterThan(0))\n",
            ".gitignore": "node_modules/\n",
        })
        self.commit()
        shutil.copytree(CACHE / "node/node_modules", self.repo / "node_modules", symlinks=True)
        self.check("npm test", "shop.js", "export const total = {}")

    def check(self, tests, file, line):
        printed = []

        def answer(body):
            prompt = body["messages"][1]["content"]
            said = [message["content"] for message in body["messages"] if message["role"] == "tool"]
            total = 0 if "Break" in prompt else 30 if "sent back" in prompt else 20
            steps = [f"echo '{line.format(total)}' > {file}", f"echo {total} >> rounds", tests]
            if "You are the reviewer" in prompt:
                verdict = "approved" if "+30" in prompt else "changes_requested"
                message = {"content": f"SUPERQODE_REVIEW: {json.dumps({'verdict': verdict})}"}
            elif len(said) < len(steps):
                call = {"name": "bash", "arguments": json.dumps({"command": steps[len(said)]})}
                message = {"tool_calls": [{"id": f"c{len(said)}", "function": call}]}
            else:
                printed.append(said[-1])
                message = {"content": "done"}
            return {"choices": [{"message": message}]}

        self.env.update(OPENAI_COMPATIBLE_BASE_URL=self.serve(answer), SUPERQODE_MODEL="openai-compatible/scripted")
        chance = random.Random(27)
        kills = 0
        while kills < KILLS:
            order = self.sq("work", "create", "Raise it", "--acceptance-test", tests, "--max-attempts", "99")["work_order_id"]
            self.sq("work", "add-task", order, "Review", "--task-id", "review", "--role", "reviewer", "--depends-on", "primary", "--max-attempts", "99")
            self.sq("work", "queue", order)
            while self.sq("work", "status", order)["status"] != "reviewing":
                worker = subprocess.Popen([SQ, "work", "run", order], cwd=self.repo, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                # Most kills come early, and some runs get the time that a whole test run takes.
                try:
                    self.assertEqual(worker.wait(chance.choice([0.3, 0.3, 1, 6]) * chance.random() if kills < KILLS else None), 0)
                except subprocess.TimeoutExpired:
                    worker.kill()
                    worker.wait()
                    kills += 1
                    time.sleep(0.05)
            self.sq("work", "check", order)
            self.sq("work", "approve", order)
            self.sq("work", "merge", order, "--branch", order, "--cleanup")
            self.assertEqual(self.shell(f"git diff --name-only HEAD {order}").split(), sorted([file, "rounds"]))
            self.assertEqual(self.shell(f"git show {order}:rounds"), "20\n30\n")
        self.assertTrue(printed and all("1 passed" in said for said in printed), printed)
        self.assertEqual(self.shell("git status --short"), "")

        broken = self.sq("work", "create", "Break it", "--acceptance-test", tests, "--max-rounds", "0", "--queue")["work_order_id"]
        self.sq("work", "run", broken)
        self.assertIn("1 failed", self.sq("work", "check", broken, code=2)["results"][0]["stdout"])

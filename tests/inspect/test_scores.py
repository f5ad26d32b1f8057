"""Score, standard error and pass@k, as Inspect has them for the same replies."""

import json
import os
import random
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match, pass_at
from inspect_ai.solver import solver

REPEATS = 4
chance = random.Random(28)
REPLIES = {}
for number in range(25):
    ease = chance.random()
    REPLIES[f"q{number}"] = ["yes" if chance.random() < ease else "no" for _ in range(REPEATS)]


@solver
def recorded():
    async def solve(state, _):
        state.output = ModelOutput.from_content("recorded", REPLIES[state.input_text][state.epoch - 1])
        return state

    return solve


def by_inspect(folder):
    reducers = ["mean", *(pass_at(k) for k in range(1, REPEATS + 1))]
    task = inspect_ai.Task(
        dataset=[Sample(input=question, target="yes") for question in REPLIES],
        solver=recorded(),
        scorer=match("exact"),
        epochs=inspect_ai.Epochs(REPEATS, reducers),
    )
    (log,) = inspect_ai.eval(task, model="none", log_dir=str(folder / "logs"), display="none")
    return {score.reducer: {name: metric.value for name, metric in score.metrics.items()} for score in log.results.scores}


def by_sq(folder):
    left = {question: list(replies) for question, replies in REPLIES.items()}

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": left[asked].pop()}}]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cases = [{"id": question, "prompt": question, "expect_equals": "yes"} for question in REPLIES]
        (folder / "cases.json").write_text(json.dumps({"tasks": cases}))
        env = {"HOME": str(folder), "OPENAI_COMPATIBLE_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        words = f"eval run cases.json --model openai-compatible/recorded --repeats {REPEATS} --concurrency 2 --json"
        printed = subprocess.check_output([os.environ["SQ"], *words.split()], cwd=folder, env=env)
        server.shutdown()
    return json.loads(printed)["variants"][0]


class Scores(unittest.TestCase):
    def test_they_are_inspects(self):
        with tempfile.TemporaryDirectory() as folder:
            theirs, ours = by_inspect(Path(folder)), by_sq(Path(folder))
        self.assertAlmostEqual(ours["score"], theirs["mean"]["accuracy"], places=4)
        self.assertAlmostEqual(ours["stderr"], theirs["mean"]["stderr"])
        for k in range(1, REPEATS + 1):
            self.assertAlmostEqual(ours["pass_at_k"][str(k)], theirs[f"pass_at_{k}"]["accuracy"])

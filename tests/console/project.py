"""A throwaway project with a service to act on, and `sq serve` beside it."""

import json
import os
import subprocess
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def until(holds):
    deadline = time.monotonic() + 60
    while not (found := holds()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)
    return found


def completion(messages):
    """A model that changes one file."""
    edit = {"command": "sed -i 's/RETRIES = 1/RETRIES = 3/' settings.py"}
    call = {"id": "c1", "function": {"name": "bash", "arguments": json.dumps(edit)}}
    said = {"content": "Raised it to three."} if messages[-1]["role"] == "tool" else {"tool_calls": [call]}
    return {
        "choices": [{"message": {"role": "assistant", **said}}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 4},
    }


class Project(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.repo = self.home / "repo"
        self.repo.mkdir()
        self.seen = seen = []

        class Service(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                seen.append((self.path, self.headers, body))
                # This one does the work, and hangs up with no reply.
                if self.path == "/refunds":
                    return
                reply = json.dumps(completion(json.loads(body)["messages"]) if "chat" in self.path else {}).encode()
                self.send_response(200)
                self.send_header("Content-Length", len(reply))
                self.end_headers()
                self.wfile.write(reply)

            def log_message(self, *_):
                pass

        service = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Service))
        threading.Thread(target=service.serve_forever).start()
        self.addCleanup(service.shutdown)
        self.service = f"http://127.0.0.1:{service.server_port}"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home), "USER": "lead"}
        self.env |= {"OPENAI_BASE_URL": self.service, "OPENAI_API_KEY": "dummy", "SUPERQODE_MODEL": "scripted"}
        self.write("settings.py", "TIMEOUT = 30\nRETRIES = 1\n")
        commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm start"
        subprocess.run(commit, shell=True, cwd=self.repo, env=self.env, check=True)

    def write(self, name, text):
        (self.repo / name).write_text(text.replace("SERVICE", self.service))

    def sq(self, *arguments, **env):
        command = [os.environ["SQ"], "--json", *arguments]
        ran = subprocess.run(command, cwd=self.repo, env=self.env | env, stdin=subprocess.DEVNULL, capture_output=True)
        return json.loads(ran.stdout or "null")

    def serve(self, *flags):
        command = [os.environ["SQ"], "serve", "--listen", "0", *flags]
        server = self.enterContext(
            subprocess.Popen(
                command, cwd=self.repo, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            )
        )
        self.addCleanup(server.kill)
        self.url = server.stdout.readline().split()[1]
        if "link" in server.stdout.readline():
            return server.stdout.readline().strip()

    def posts(self, path):
        return [body for seen, _, body in self.seen if seen == path]

"""A repository, and a scripted model on loopback."""

import json
import os
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SQ = os.environ["SQ"]
CACHE = Path(os.environ["CACHE"])


class InRepository(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name)
        self.repo = self.home / "repo"
        self.repo.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        self.shell("git init -q")

    def write(self, files):
        for name, content in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(content)

    def shell(self, line):
        return subprocess.run(line, shell=True, cwd=self.repo, env=self.env, check=True, text=True, stdout=subprocess.PIPE).stdout

    def commit(self):
        self.shell("git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm start")

    def sq(self, *words, code=0):
        ran = subprocess.run([SQ, *words, "--json"], cwd=self.repo, env=self.env, text=True, capture_output=True, check=False)
        self.assertEqual(ran.returncode, code, ran.stdout[:3000] + ran.stderr)
        return json.loads(ran.stdout)

    def serve(self, answer):
        """`answer` takes a request's body, and returns one document or a list of events."""

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                is_stream = isinstance(reply, list)
                body = "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in reply) if is_stream else json.dumps(reply)
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        # A client that is killed breaks its connection.
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

"""A throwaway repository, and sq run inside it."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

SQ = os.environ["SQ"]
HERE = Path(__file__).resolve().parent
HARNESS = ["--harness", "h.json"]


class Project:
    def __init__(self):
        # `run` removes TMPDIR.
        self.outside = Path(tempfile.mkdtemp())
        self.repo = self.outside / "repo"
        subprocess.run(["git", "init", "-q", self.repo], check=True)

    def declare(self, server, names, read_only=True):
        grants = [{"server": "s", "tool": n, "read_only": read_only} for n in names]
        config = {"mcp_servers": {"s": server}, "monty": {"mcp_tools": grants}}
        harness = {"inherits": "program", "runtime": {"config": config}}
        (self.repo / "h.json").write_text(json.dumps(harness))

    def sq(self, *args):
        return self.json_of(*args, *HARNESS)

    def open_calls(self):
        return self.json_of("work", "invocations", "last", "--open")

    def json_of(self, *args):
        command = [SQ, *args, "--json"]
        ran = subprocess.run(
            command, cwd=self.repo, stdout=subprocess.PIPE, timeout=60, check=False
        )
        return json.loads(ran.stdout)

    def run(self, source):
        (self.repo / "p.py").write_text(source)
        return self.sq("run", "p.py")


def call(name, arguments, kind="tool"):
    """The source of one call to the declared server."""
    request = {"server": "s", "tool": name, "arguments": arguments, "kind": kind}
    return f"tool_call('mcp_call', {request!r})"

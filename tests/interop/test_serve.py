"""The official Python client drives `sq mcp serve`."""

import asyncio
import os
import signal
import sys
import unittest

from project import HARNESS, HERE, SQ, Project, call

from mcp import Client, MCPError, StdioServerParameters


class Newest(unittest.IsolatedAsyncioTestCase):
    mode = "auto"

    def setUp(self):
        self.project = Project()
        self.outside = self.project.outside

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    def serve(self, *flags):
        # The client hides its child's id, so a shell notes it and then becomes sq.
        shell = ["-c", 'echo $$ >../pid; exec "$@"', "sh"]
        args = [*shell, SQ, "mcp", "serve", "--repl", *flags]
        server = StdioServerParameters(command="sh", args=args, cwd=self.project.repo)
        return Client(server, mode=self.mode, read_timeout_seconds=60)

    async def code(self, client, code, meta=None):
        result = await client.call_tool("monty_python_code", {"code": code}, meta=meta)
        return result.structured_content

    async def test_sessions(self):
        mine = {"sq/app": "a", "sq/user": "u", "sq/session": "s"}
        async with self.serve() as client:
            await self.code(client, "x = 41", mine)
            for other in [None, *({**mine, key: "other"} for key in mine)]:
                result = await self.code(client, "x", other)
                self.assertIn("NameError", result["stderr"])
            self.assertEqual((await self.code(client, "x + 1", mine))["output"], 42)

    async def test_mounts(self):
        secret = self.outside / "secret"
        secret.write_text("hidden")
        data = self.outside / "data"
        data.mkdir()
        docs = self.outside / "docs"
        docs.mkdir()
        (docs / "file").write_text("shown")
        (data / "absolute").symlink_to(secret)
        (data / "relative").symlink_to("../secret")
        (data / "up").symlink_to("..")
        mounts = ["--mount", f"/rw={data}:rw", "--mount", f"/ro={docs}"]
        ways = ["../secret", "absolute", "relative", "up/secret", "up/new"]
        async with self.serve(*mounts) as client:
            await self.code(client, "from pathlib import Path")
            await self.code(client, "Path('/rw/made').write_text('x')")
            shown = await self.code(client, "Path('/ro/file').read_text()")
            self.assertEqual(shown["output"], "shown", shown)
            refused = [
                "Path('/ro/file').write_text('x')",
                "list(Path('/rw/up').iterdir())",
            ]
            for path in [str(secret), *(f"/rw/{way}" for way in ways)]:
                refused += [
                    f"Path({path!r}).{do}" for do in ["read_text()", "write_text('x')"]
                ]
            for code in refused:
                result = await self.code(client, code)
                self.assertRegex(
                    result["stderr"], "PermissionError|FileNotFoundError", code
                )
        self.assertEqual(secret.read_text(), "hidden")
        self.assertTrue((data / "made").exists())
        self.assertFalse((self.outside / "new").exists())

    async def test_kill(self):
        effects = self.outside / "effects"
        effects.touch()
        server = {"command": sys.executable, "args": [str(HERE / "server.py")]}
        server["env"] = {"EFFECTS": str(effects)}
        self.project.declare(server, ["append"], read_only=False)
        a, b = (call("append", {"line": line}) + "['output']" for line in "ab")
        linger = "while not Path('go').exists():\n    time.sleep(0.2)"
        code = f"import time\nfrom pathlib import Path\na = {a}\n{linger}\n[a, {b}]"
        job = {"id": "job", "code": code}
        async with self.serve(*HARNESS) as client:
            running = asyncio.create_task(client.call_tool("python_program", job))
            # A kill before the reply is journalled would be an unknown outcome.
            while not effects.read_text() or self.project.open_calls():
                self.assertFalse(running.done(), running)
                await asyncio.sleep(0.02)
            os.kill(int((self.outside / "pid").read_text()), signal.SIGKILL)
            with self.assertRaises(MCPError):
                await running
        self.assertEqual(effects.read_text(), "a\n")
        (self.project.repo / "go").touch()
        async with self.serve(*HARNESS) as client:
            for recovery in ["continued", "reused"]:
                result = (
                    await client.call_tool("python_program", job)
                ).structured_content
                self.assertEqual(result.get("recovery"), recovery, result)
                self.assertEqual(result["value"], ["a", "b"])
        self.assertEqual(effects.read_text(), "a\nb\n")


class Handshake(Newest):
    """Most clients still begin with `initialize`."""

    mode = "legacy"

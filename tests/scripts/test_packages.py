"""Real clients against the journal: their retries, timeouts, TLS and usage, and the packages that need a step."""

import json
import os
import socket
import sys
import threading
import unittest
from contextlib import suppress

from project import SQ, Project

PRELUDE = "import os\nAPI, SECURE_API, CA = (os.environ[name] for name in ('API', 'SECURE_API', 'COMPANY_CA'))\n"
# Each defines `send(method, url)`, which gives the status and the body.
CLIENTS = {
    "requests": """
        import requests
        def send(method, url):
            reply = requests.request(method, url, verify=CA, timeout=1)
            return reply.status_code, reply.text
    """,
    "httpx": """
        import httpx, ssl
        def send(method, url):
            reply = httpx.request(method, url, verify=ssl.create_default_context(cafile=CA), timeout=1)
            return reply.status_code, reply.text
    """,
    "async httpx": """
        import asyncio, httpx, ssl
        async def ask(method, url):
            async with httpx.AsyncClient(verify=ssl.create_default_context(cafile=CA), timeout=1) as client:
                reply = await client.request(method, url)
                return reply.status_code, reply.text
        send = lambda *request: asyncio.run(ask(*request))
    """,
    "aiohttp": """
        import aiohttp, asyncio, ssl
        async def ask(method, url):
            async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(1)) as client:
                async with client.request(method, url, ssl=ssl.create_default_context(cafile=CA)) as reply:
                    return reply.status, await reply.text()
        send = lambda *request: asyncio.run(ask(*request))
    """,
    "urllib": """
        import ssl, urllib.request
        def send(method, url):
            request = urllib.request.Request(url, method=method)
            with urllib.request.urlopen(request, context=ssl.create_default_context(cafile=CA), timeout=1) as reply:
                return reply.status, reply.read().decode()
    """,
}


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.project = Project()
        self.addCleanup(self.project.__exit__)

    def script(self, *parts):
        self.project.write("s.py", PRELUDE + "".join(self.project.write("s.py", part).read_text() for part in parts))

    def report(self, *flags):
        ran = self.project.run(SQ, "run", "s.py", *(flags or ["-A"]), "--json")
        return json.loads(ran.stdout)

    def printed(self, *flags):
        report = self.report(*flags)
        self.assertEqual(report["status"], "succeeded", report)
        return report["stdout"]

    def paths(self):
        return [exchange.path for exchange in self.project.service.log]


class Clients(Case):
    def test_replies_and_failures_are_as_under_python_and_are_replayed(self):
        body = """
            wrong_name = SECURE_API.replace("localhost", "127.0.0.1")
            for url in [API + "/moved", SECURE_API + "/rates.csv", SECURE_API + "/slow/1500", API + "/hang-up",
                        "http://127.0.0.1:%s/" % os.environ["CLOSED_PORT"], wrong_name]:
                try:
                    print(send("GET", url))
                except Exception as error:
                    print(type(error).__name__)
        """
        for name, client in CLIENTS.items():
            with self.subTest(name), socket.socket() as closed:
                self.setUp()
                closed.bind(("127.0.0.1", 0))
                self.project.env["CLOSED_PORT"] = str(closed.getsockname()[1])
                self.script(client, body)
                wanted = self.project.run(sys.executable, "s.py").stdout
                self.script(client, body, "import sq\nsq.approve('Go on?')")
                waiting = self.report()
                self.assertEqual(waiting["stdout"], wanted, waiting)
                self.project.service.settle()
                sent = self.paths()
                self.project.sq("work", "allow", waiting["work_order_id"])
                self.assertEqual(self.printed(), wanted)
                self.assertEqual(self.paths(), sent)

    def test_an_effect_outlasts_the_clients_timeout_and_is_sent_once(self):
        body = """
            for attempt in range(3):
                try:
                    print(send("POST", API + "/slow/1500"))
                    break
                except Exception:
                    pass
        """
        for name, client in CLIENTS.items():
            with self.subTest(name):
                self.setUp()
                self.script(client, body)
                self.assertEqual(self.printed(), "(200, '{\"slept\": 1500}')\n")
                self.assertEqual(self.paths(), ["/slow/1500"])

    def test_a_lost_reply_waits_for_a_person_whatever_the_client_would_retry(self):
        retrying = {
            "urllib3": "import urllib3\nurllib3.request('PUT', API + '/hang-up', retries=3)",
            "boto3": "import boto3\nboto3.client('s3', endpoint_url=API).put_object(Bucket='hang-up', Key='k')",
            "openai": "import openai\nopenai.OpenAI(base_url=API + '/hang-up').files.delete('file')",
        }
        for name, source in retrying.items():
            with self.subTest(name):
                self.setUp()
                self.script(source)
                self.assertEqual([self.report()["error_code"] for _ in range(2)], ["unknown_outcome"] * 2)
                self.assertEqual(len(self.paths()), 1)

    def test_a_server_that_the_script_does_not_trust_is_sent_nothing(self):
        self.script("import requests\nrequests.post(SECURE_API + '/orders', json=1)")
        self.assertIn("SSLError", self.report()["error"])
        self.script("import requests\nprint(requests.post(SECURE_API + '/orders', json=2, verify=False).status_code)")
        self.assertEqual(self.printed(), "201\n")
        self.assertEqual([exchange.body for exchange in self.project.service.log], [b"2"])

    def test_a_packed_reply_reaches_the_script_packed(self):
        self.script("import requests\nreply = requests.get(API + '/packed')\nprint(reply.text, reply.raw.tell())")
        self.assertEqual(self.printed(), "unpacked 28\n")

    def test_no_credential_is_stored(self):
        self.script("""
            import boto3, openai, requests, subprocess
            token = os.environ["RELEASE_TOKEN"]
            requests.post(API + "/login?token=" + token, json={"note": token}, headers={"Authorization": token})
            assert subprocess.check_output(["echo", token], text=True) == token + "\\n"
            open("saved", "w").write(token)
            print(token)
            boto3.client("s3", endpoint_url=API).put_object(Bucket="backups", Key="k", Body=b"x")
            openai.OpenAI().chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": "a"}])
        """)
        self.printed()
        stored = b"".join(path.read_bytes() for path in (self.project.repo / ".superqode").rglob("*") if path.is_file())
        for secret in (b"dummy-release-token", b"dummy-openai-key", b"dummy-secret-key"):
            self.assertNotIn(secret, stored)


class Models(Case):
    def test_usage_is_counted_and_capped(self):
        self.script("""
            import anthropic, openai
            messages = [{"role": "user", "content": "Hello"}]
            with anthropic.Anthropic().messages.stream(model="claude-haiku-4-5", max_tokens=9, messages=messages) as s:
                s.until_done()
            for _ in range(5):
                openai.OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages, max_tokens=20)
        """)
        usage = self.report()["usage"]
        self.assertEqual((usage["tokens_in"], usage["tokens_out"]), (5050, 57))
        self.assertGreater(usage["cost_usd"], 0)
        self.project.service.log.clear()
        self.assertEqual(self.report("-A", "--max-tokens", "2000")["error_code"], "budget_exhausted")
        self.assertEqual(len(self.paths()), 3)


class Sizes(Case):
    def test_200_megabytes_pass_through_neither_memory_nor_the_store(self):
        self.script("""
            import requests, sq
            with requests.get(API + "/zeros/200", stream=True) as reply, open("copy", "wb") as copy:
                for piece in reply.iter_content(1 << 20):
                    copy.write(piece)
            with open("large", "rb") as large:
                print(sum(len(piece) for piece in iter(lambda: large.read(1 << 20), b"")), os.path.getsize("copy"))
            answer = sq.approve("Go on?")
        """)
        self.project.shell("head -c 200000000 /dev/zero > large")
        for _ in range(2):
            with self.project.start(SQ, "run", "s.py", "-A") as process:
                _, ended, usage = os.wait4(process.pid, 0)
                self.assertEqual(process.stdout.read(), "200000000 200000000\n", process.stderr.read())
            self.assertLess(usage.ru_maxrss, 120_000)
            if ended:
                self.project.sq("work", "allow", "last")
        self.assertEqual((ended, self.paths()), (0, ["/zeros/200"]))
        self.assertLess(sum(path.stat().st_size for path in self.project.repo.glob(".superqode/work.*")), 5_000_000)


def mail_server(received):
    listener = socket.create_server(("127.0.0.1", 0))

    def serve():
        while True:
            with suppress(ConnectionError), listener.accept()[0] as peer, peer.makefile("rb") as lines:
                peer.sendall(b"220 ready\r\n")
                for line in lines:
                    if line.lower() == b"data\r\n":
                        peer.sendall(b"354 go on\r\n")
                        received.append(b"".join(iter(lines.readline, b".\r\n")))
                    peer.sendall(b"221 bye\r\n" if line.lower() == b"quit\r\n" else b"250 ok\r\n")

    threading.Thread(target=serve, daemon=True).start()
    return listener.getsockname()[1]


class Steps(Case):
    def check(self, imports, body, value):
        """Outside a step the body's first line is refused. In one it runs once, and its value is replayed."""
        source = f"import sq, {imports}\n%s\ndef work():\n    {body}\n"
        main = "if __name__ == '__main__':\n    print(work())\n    sq.approve('Go on?')\n"
        self.script(source % "", main)
        refused = self.report()
        self.assertEqual(refused.get("error_code"), "policy_denied", refused)
        self.assertIn("s.py:6 would", refused["error"])
        self.assertIn("@sq.step", refused["hint"])
        self.script(source % "@sq.step", main)
        waiting = self.report("-A", "--fresh")
        self.assertEqual(waiting["stdout"], f"{value}\n", waiting)
        self.project.sq("work", "allow", waiting["work_order_id"])
        self.assertEqual(self.printed(), f"{value}\n")

    def test_smtplib(self):
        received = []
        connect = f"smtplib.SMTP('127.0.0.1', {mail_server(received)}, 'here')"
        self.check("smtplib", f"return {connect}.sendmail('a@example.invalid', 'b@example.invalid', 'Hi')", {})
        self.assertEqual(received, [b"Hi\r\n"])

    def test_gitpython(self):
        self.check("git", "return git.Repo().head.commit.summary", "Begin")

    def test_multiprocessing(self):
        self.check("multiprocessing", "with multiprocessing.Pool(2) as pool: return pool.map(abs, [-1, -2])", [1, 2])

    @unittest.skipUnless(os.environ.get("SQ_TEST_POSTGRES"), "it needs scripts/with-postgres")
    def test_psycopg(self):
        self.project.env["DATABASE"] = os.environ["SQ_TEST_POSTGRES"] + "/postgres"
        query = "execute('SELECT 6 * 7, make_date(2026, 1, 2)').fetchone()"
        body = f"return psycopg.connect(os.environ['DATABASE']).{query}"
        self.check("psycopg", body, "(42, datetime.date(2026, 1, 2))")

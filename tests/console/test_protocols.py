"""Metrics, traces, webhooks and the OpenAPI document, as their protocols' own software takes them."""

import fcntl
import json
import os
import pty
import socket
import struct
import subprocess
import termios
from datetime import UTC, datetime
from urllib.request import Request, urlopen

import openapi_spec_validator
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from project import Project, until
from prometheus_client import parser
from prometheus_client.openmetrics import parser as openmetrics
from standardwebhooks import Webhook

TWO_READS = """\
tool_call("read", {"path": "settings.py"})
tool_call("read", {"path": "settings.py"})
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Protocols(Project):
    def get(self, path):
        token = self.sq("token", "add", os.urandom(4).hex())["token"]
        with urlopen(Request(self.url + path, headers={"Authorization": f"Bearer {token}"})) as reply:
            return reply.read().decode()

    def test_prometheus_reads_the_metrics(self):
        name = 'say "hi" \\ é'
        self.write("job.py", "import sq\nsq.ask('hello')")
        self.sq("schedule", "add", name, "job.py", "-A", "--every", "1h")
        self.sq("schedule", "run", name)
        self.sq("work", "create", "later", "--code", "job.py", "--queue")
        self.serve("--no-worker")
        text = self.get("metrics")
        for reader in (parser, openmetrics):
            samples = [sample for family in reader.text_string_to_metric_families(text) for sample in family.samples]
            found = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
            self.assertEqual(
                [found["sq_orders", "queued"], found["sq_spend_tokens",], found["sq_open_calls",]], [1, 13, 0]
            )
            self.assertTrue(0 < found["sq_queue_delay_seconds",] < 60)
            self.assertAlmostEqual(
                found["sq_schedule_last_success_timestamp_seconds", name], datetime.now().timestamp(), delta=60
            )

    def test_the_openapi_document_is_valid(self):
        self.serve()
        openapi_spec_validator.validate(json.loads(self.get("api/openapi.json")))

    def test_a_standard_webhook_starts_a_run(self):
        self.env["SHARED"] = secret = "whsec_" + "c3Ex" * 8
        self.write("job.py", "input['name']")
        self.sq("webhook", "add", "greet", "job.py", "--secret", "SHARED")
        self.serve()
        body, now = '{"name": "é"}', datetime.now(UTC)
        headers = {"webhook-id": "msg_1", "webhook-timestamp": str(int(now.timestamp()))}
        headers["webhook-signature"] = Webhook(secret).sign("msg_1", now, body)
        with urlopen(Request(self.url + "hooks/greet", body.encode(), headers)) as reply:
            run = json.load(reply)["work_order_id"]
        until(lambda: self.sq("work", "status", run)["status"] == "reviewing")

    def test_one_trace_spans_a_crash_and_outlasts_a_collector_that_is_down(self):
        self.write("job.py", TWO_READS)
        self.sq("run", "job.py", SQ_CRASH_AT="after-commit:3")
        ran = self.sq("run", "job.py", OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{free_port()}")
        self.assertEqual(ran["status"], "succeeded")
        for _ in range(2):
            self.sq(
                "work",
                "worker",
                "--once",
                OTEL_EXPORTER_OTLP_ENDPOINT=self.service,
                OTEL_EXPORTER_OTLP_HEADERS="x-team=a%20b",
            )
        [(path, headers, body)] = self.seen
        self.assertEqual([path, headers["x-team"]], ["/v1/traces", "a b"])
        *parts, root = ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans
        self.assertEqual(
            [(span.name, span.status.message) for span in [root, *parts]],
            [
                ("Run job.py", ""),
                ("attempt at primary", "its process was lost"),
                ("attempt at primary", ""),
                ("read", ""),
                ("read", ""),
            ],
        )
        self.assertEqual({(span.trace_id, span.parent_span_id) for span in parts}, {(root.trace_id, root.span_id)})
        self.assertNotIn(b"settings.py", body)

    def test_the_collectors_receiver_takes_a_trace(self):
        """otel-tui is the OpenTelemetry Collector's receiver, with a screen."""
        port = free_port()
        screen, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 250, 0, 0))
        command = [
            os.environ["RECEIVER"],
            "--host",
            "127.0.0.1",
            "--http",
            str(port),
            "--grpc",
            str(free_port()),
            "--disable-internal-metrics",
        ]
        receiver = subprocess.Popen(
            ["setsid", "--ctty", *command], stdin=terminal, stdout=terminal, env=self.env | {"TERM": "xterm"}
        )
        self.addCleanup(receiver.wait)
        self.addCleanup(receiver.kill)
        self.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_SERVICE_NAME": "nightly-jobs"}
        self.write("job.py", TWO_READS)
        self.sq("run", "job.py")
        self.serve()
        os.set_blocking(screen, False)
        shown = bytearray()
        with open(screen, "rb") as reader:
            until(lambda: shown.extend(reader.read() or b"") or (b"nightly-jobs" in shown and b"Run job.py" in shown))

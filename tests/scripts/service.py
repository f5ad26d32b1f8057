"""One loopback service for all scripts: a REST API, S3, DynamoDB and two model providers. It logs what it is sent."""

import gzip
import hashlib
import json
import re
import socket
import ssl
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    events: list | None = None

    def text(self):
        return self.body if isinstance(self.body, str) else json.dumps(self.body)


@dataclass
class Exchange:
    method: str
    path: str
    body: bytes
    is_effect: bool
    reply: Reply


def short_hash(text):
    return hashlib.sha256(text if isinstance(text, bytes) else text.encode()).hexdigest()[:6]


def openai_reply(request):
    text = ["bug", "billing", "praise"][int(short_hash(request["messages"][-1]["content"]), 16) % 3]
    if not request.get("stream"):
        usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}
        return Reply({"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}], "usage": usage})
    chunks = [{"choices": [{"index": 0, "delta": {"content": word}}]} for word in ("mostly ", text, ".")]
    return Reply(events=[f"data: {json.dumps(chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"])


def anthropic_reply(request):
    words = ["In short, ", "it is about ", short_hash(request["messages"][-1]["content"])]
    message = {"id": "m", "role": "assistant", "content": [], "usage": {"input_tokens": 50, "output_tokens": 0}}
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": w}} for w in words),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]
    return Reply(events=[f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events])


class Service:
    def __init__(self, certificate=None):
        self.log = []
        self.asked = Counter()
        self.under_way = set()
        self.servers = [Server(self, None)]
        self.url = f"http://127.0.0.1:{self.servers[0].server_port}"
        if certificate:
            self.servers.append(Server(self, certificate))
            self.secure_url = f"https://localhost:{self.servers[1].server_port}"

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def settle(self):
        """Waits until all that a dead client sent is in the log."""
        for server in self.servers:
            # Connections are accepted in order, so all earlier ones have begun once this empty one is closed.
            with socket.create_connection(server.server_address) as last:
                last.shutdown(socket.SHUT_WR)
                while last.recv(1024):
                    pass
        while self.under_way:
            time.sleep(0.001)

    def effects(self):
        return [(exchange.method, exchange.path, exchange.body) for exchange in self.log if exchange.is_effect]

    def answer(self, method, path, headers, body):
        self.asked[path] += 1
        is_first = self.asked[path] == 1
        last_number = int(([0] + re.findall(r"\d+", path))[-1])
        operation = headers.get("X-Amz-Target", "").rpartition(".")[2]
        match method, operation or re.split(r"[/?]", path)[1]:
            case "GET", "users":
                users = [{"id": n} for n in range(last_number * 10 - 10, last_number * 10)]
                return Reply({"users": users, "next": last_number + 1 if last_number < 4 else None}), False
            case "GET", "flaky":
                return Reply({"id": last_number}, 503 if is_first and last_number % 7 == 0 else 200), False
            case "GET", "pages":
                return Reply("<html>", 404 if last_number % 3 == 0 else 200), False
            case "GET", "deliveries":
                return Reply({"delivered": not is_first}), False
            case "GET", "rates.csv":
                return Reply("currency,rate\nEUR,1\nUSD,0.91\n"), False
            case "GET", "backups":
                return Reply("<ListBucketResult><Contents><Key>note1.txt</Key></Contents></ListBucketResult>"), False
            case "GET", "zeros":
                return Reply(events=["0" * 1_000_000] * last_number, headers={"Content-Type": "text/plain"}), False
            case "GET", "packed":
                return Reply(gzip.compress(b"unpacked"), headers={"Content-Encoding": "gzip"}), False
            case "GET", "moved":
                return Reply("", 302, {"Location": "/rates.csv"}), False
            case _, "slow":
                time.sleep(last_number / 1000)
                return Reply({"slept": last_number}), method != "GET"
            case _, "hang-up":
                return None, method != "GET"
            case "PUT", "backups":
                return Reply(""), True
            case "PUT", "users" if last_number == 13:
                return Reply({"error": "reserved"}, 409), True
            case _, "GetItem" | "PutItem":
                return Reply({}), operation == "PutItem"
            case _, "graphql":
                return Reply({"data": {"issues": [{"number": n} for n in range(20)]}}), False
            case _, "v1":
                reply_to = anthropic_reply if "messages" in path else openai_reply
                return reply_to(json.loads(body)), False
        return Reply({"id": short_hash(body)}, 200 if method == "GET" else 201), method != "GET"


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, service, certificate):
        super().__init__(("127.0.0.1", 0), Handler)
        self.service = service
        self.context = None
        if certificate:
            self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.context.load_cert_chain(certificate)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def process_request(self, request, address):
        self.service.under_way.add(address)
        super().process_request(request, address)

    def finish_request(self, request, address):
        try:
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.context.wrap_socket(request, server_side=True) if self.context else request as stream:
                super().finish_request(stream, address)
        except (OSError, ValueError):
            pass  # The client was killed.
        finally:
            self.service.under_way.discard(address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def read_body(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ValueError("the request was cut short")
        boundary = self.headers.get_boundary()
        return body.replace(boundary.encode(), b"") if boundary else body

    def serve(self):
        service = self.server.service
        body = self.read_body()
        reply, is_effect = service.answer(self.command, self.path, self.headers, body)
        service.log.append(Exchange(self.command, self.path, body, is_effect, reply))
        if reply is None:
            raise ValueError("it hangs up")
        self.send_response(reply.status)
        content = reply.body if isinstance(reply.body, bytes) else reply.text().encode()
        usual = {"Content-Type": "application/json", "Content-Length": len(content)}
        if reply.events:
            usual = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for event in reply.events or []:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event.encode()))
        self.wfile.write(b"0\r\n\r\n" if reply.events else content)

    do_GET = do_POST = do_PUT = do_DELETE = serve

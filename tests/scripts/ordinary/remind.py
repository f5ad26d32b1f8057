"""Reminds the owner of each open issue, from a few workers, and waits for each to be delivered."""

import http.client
import json
import os
import queue
import random
import threading
import time
from string import Template
from urllib.parse import urlsplit

HOST = urlsplit(os.environ["API"]).netloc
TEXT = Template("Issue $number is still open")


def call(method, path, body=None):
    connection = http.client.HTTPConnection(HOST, timeout=5)
    try:
        connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
        return json.load(connection.getresponse())
    finally:
        connection.close()


def work():
    while True:
        issue = todo.get()
        sent = call("POST", "/messages", {"text": TEXT.substitute(issue)})
        while not call("GET", f"/deliveries/{sent['id']}")["delivered"]:
            time.sleep(random.uniform(0.005, 0.02))
        with lock:
            reminded.append(issue["number"])
        todo.task_done()


todo = queue.Queue()
lock = threading.Lock()
reminded = []
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
for issue in call("POST", "/graphql", {"query": "query { issues(open: true) { number } }"})["data"]["issues"]:
    todo.put(issue)
todo.join()
print("reminded:", sorted(reminded))

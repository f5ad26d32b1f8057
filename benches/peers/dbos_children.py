"""DBOS's fan-out: a workflow whose children each give a square.

Usage: python dbos_children.py URL COUNT start|enqueue
It prints the seconds that the parent took.
"""

import sys
import time

from dbos import DBOS

URL, COUNT, MODE = sys.argv[1:]


@DBOS.workflow()
def child(n: int) -> int:
    return n * n


@DBOS.workflow()
def parent(count: int) -> int:
    if MODE == "start":
        handles = [DBOS.start_workflow(child, n) for n in range(count)]
    else:
        handles = [DBOS.enqueue_workflow("children", child, n) for n in range(count)]
    return sum(handle.get_result(polling_interval_sec=0.02) for handle in handles)


DBOS(config={"name": "peer", "system_database_url": URL, "application_version": "1", "log_level": "ERROR"})
DBOS.launch()
DBOS.register_queue("children", worker_concurrency=32, polling_interval_sec=0.02)
began = time.perf_counter()
assert parent(int(COUNT)) == sum(n * n for n in range(int(COUNT)))
print(time.perf_counter() - began, flush=True)
DBOS.destroy()

"""Absurd's queue: tasks that each read one file in a step.

Usage: python absurd_queue.py URL COUNT FILE enqueue|work
`work` drains the queue, and prints when it ran its first task and its last.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from absurd_sdk import Absurd

URL, COUNT, FILE, MODE = sys.argv[1:]
started: list[float] = []
app = Absurd(URL, queue_name="jobs")


@app.register_task(name="job")
def job(_: Any, context: Any) -> int:
    started.append(time.time())
    return len(context.step("read", Path(FILE).read_text))


if MODE == "enqueue":
    app.create_queue("jobs")
    for _ in range(int(COUNT)):
        app.spawn("job", {})
else:
    done = -1
    while done < len(started):
        done = len(started)
        app.work_batch(batch_size=32)
    print(json.dumps({"first": min(started, default=time.time()), "last": time.time(), "count": done}), flush=True)

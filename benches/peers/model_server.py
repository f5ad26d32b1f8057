"""A scripted model.

Told `write N`, it has the shell write a file N times, and then says how many seconds passed between its turns.
To anything else it answers 42.
"""

import json
import statistics
import time
from itertools import pairwise
from typing import Any

from loopback import serve

turns: list[float] = []


def answer(messages: list[dict[str, Any]]) -> dict[str, Any]:
    prompt = str(next(message["content"] for message in messages if message["role"] == "user"))
    if not prompt.startswith("write "):
        return {"role": "assistant", "content": "The answer is 42"}
    turns.append(time.perf_counter())
    done = sum(message["role"] == "tool" for message in messages)
    if done == int(prompt.split()[1]):
        return {"role": "assistant", "content": str(statistics.median(b - a for a, b in pairwise(turns[-done:])))}
    call = {"name": "bash", "arguments": json.dumps({"command": f"echo {done} >> src/m7/f7.py"})}
    return {"role": "assistant", "tool_calls": [{"id": f"c{done}", "type": "function", "function": call}]}


def complete(request: bytes) -> bytes:
    choice = {"index": 0, "finish_reason": "stop", "message": answer(json.loads(request)["messages"])}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    reply = {"id": "r", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
    return json.dumps(reply).encode()


serve(complete)

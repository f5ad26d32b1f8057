"""A scripted model on loopback, which answers after the seconds that its path names, and prints its port first.

Told `write N`, it has the shell write a file N times, and then says how many seconds passed between its turns.
To anything else it answers 42.
"""

import asyncio
import json
import statistics
import time
from itertools import pairwise
from typing import Any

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


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            request = await reader.readexactly(int(head.lower().split(b"content-length: ")[1].split(b"\r\n")[0]))
            await asyncio.sleep(float(head.split()[1].split(b"/")[1]))
            choice = {"index": 0, "finish_reason": "stop", "message": answer(json.loads(request)["messages"])}
            usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
            reply = {"id": "r", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
            body = json.dumps(reply).encode()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())

"""DBOS Transact on SQLite in WAL mode: one workflow of asynchronous steps, each a POST.

Usage: python dbos_posts.py URL COUNT CONCURRENCY
DBOS needs steps to start in a fixed order, so they go in rounds.
"""

import asyncio
import sqlite3
import sys
from contextlib import closing

import aiohttp
from dbos import DBOS

URL, COUNT, CONCURRENCY = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
sessions: list[aiohttp.ClientSession] = []


@DBOS.step()
async def post(number: int) -> int:
    async with sessions[0].post(URL, json=number) as reply:
        return int(await reply.text())


@DBOS.workflow()
async def job() -> int:
    total = 0
    for start in range(0, COUNT, CONCURRENCY):
        total += sum(await asyncio.gather(*map(post, range(start, min(start + CONCURRENCY, COUNT)))))
    return total


async def main() -> None:
    async with aiohttp.ClientSession() as session:
        sessions.append(session)
        print(await job(), flush=True)


with closing(sqlite3.connect("dbos.sqlite")) as db:
    db.execute("PRAGMA journal_mode=WAL")
DBOS(config={"name": "peer", "system_database_url": "sqlite:///dbos.sqlite", "log_level": "ERROR"})
DBOS.launch()
asyncio.run(main())
DBOS.destroy()

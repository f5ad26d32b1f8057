"""Checks pages at once, and opens a ticket for each that is broken."""

import asyncio
import json
import os
import ssl

import aiohttp

API = os.environ["SECURE_API"]


async def check(session, limit, number):
    async with limit:
        async with session.get(f"{API}/pages/{number}") as reply:
            await reply.read()
        await asyncio.sleep(0.005)
        if reply.ok:
            return None
        async with session.post(f"{API}/tickets", json={"page": number, "status": reply.status}) as ticket:
            return number, (await ticket.json())["id"]


async def main():
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=os.environ["COMPANY_CA"]))
    limit = asyncio.Semaphore(6)
    async with aiohttp.ClientSession(connector=connector) as session:
        broken = dict(filter(None, await asyncio.gather(*(check(session, limit, n) for n in range(60)))))
    with open("broken.json", "w") as file:
        json.dump(broken, file, indent=2)
    print(len(broken), "broken:", *broken)


asyncio.run(main())

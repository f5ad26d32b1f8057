"""Gives every user a region, eight at a time."""

import csv
import os
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed

import requests
from requests.adapters import HTTPAdapter, Retry

API = os.environ["API"]
session = requests.Session()
session.mount("http://", HTTPAdapter(max_retries=Retry(total=3, backoff_factor=0.01, status_forcelist=[503])))


def users():
    page = 1
    while page:
        body = session.get(f"{API}/users", params={"page": page}, timeout=5).json()
        yield from body["users"]
        page = body["next"]


def backfill(user):
    profile = session.get(f"{API}/flaky/users/{user['id']}").json()
    region = "eu" if profile["id"] % 3 else "us"
    reply = session.post(
        f"{API}/users/{user['id']}/region", json={"region": region}, headers={"X-Request-Id": str(uuid.uuid4())}
    )
    return user["id"], region, reply.status_code


with ThreadPoolExecutor(8) as pool:
    futures = [pool.submit(backfill, user) for user in users()]
    rows = sorted(future.result() for future in as_completed(futures))

with open("backfill.csv", "w", newline="") as file:
    csv.writer(file).writerows([("id", "region", "status"), *rows])
print(f"{len(rows)} users, {sum(region == 'eu' for _, region, _ in rows)} in the EU")

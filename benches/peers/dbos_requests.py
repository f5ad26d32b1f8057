"""DBOS Transact on SQLite in WAL mode: one workflow of sequential steps, each a POST with `requests`.

Usage: python dbos_requests.py URL COUNT
"""

import sqlite3
import sys
from contextlib import closing

import requests
from dbos import DBOS

session = requests.Session()


@DBOS.step()
def post(url: str, number: int) -> int:
    return int(session.post(url, json=number).json())


@DBOS.workflow()
def job(url: str, count: int) -> int:
    return sum(post(url, number) for number in range(count))


with closing(sqlite3.connect("dbos.sqlite")) as db:
    db.execute("PRAGMA journal_mode=WAL")
DBOS(
    config={"name": "peer", "system_database_url": "sqlite:///dbos.sqlite", "enable_otlp": False, "log_level": "ERROR"}
)
DBOS.launch()
print(job(sys.argv[1], int(sys.argv[2])), flush=True)
DBOS.destroy()

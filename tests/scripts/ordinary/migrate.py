"""Splits the customers' names, and gives each an account at the billing service."""

import logging
import os
import shutil
import sqlite3
from contextlib import closing

import requests

logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
shutil.copy2("shop.db", "shop.backup.db")

with closing(sqlite3.connect("shop.db")) as db:
    db.row_factory = sqlite3.Row
    with db:
        for column in ("given TEXT", "family TEXT", "account TEXT"):
            db.execute(f"ALTER TABLE customers ADD COLUMN {column}")
    for row in db.execute("SELECT * FROM customers WHERE account IS NULL").fetchall():
        given, family = row["name"].split(" ", 1)
        account = requests.post(os.environ["API"] + "/accounts", json={"customer": row["id"]}).json()["id"]
        with db:
            db.execute(
                "UPDATE customers SET given = ?, family = ?, account = ?, visits = visits + 1 WHERE id = ?",
                (given, family, account, row["id"]),
            )
        logging.info("migrated %d", row["id"])
    db.execute("PRAGMA user_version = 2")
    print(tuple(db.execute("SELECT count(account), sum(visits) FROM customers").fetchone()))

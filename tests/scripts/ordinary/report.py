"""The monthly sales report."""

import json
import os
import urllib.request
from pathlib import Path

import pandas as pd

api = os.environ["API"]
sales = pd.read_csv("data/sales.csv", parse_dates=["day"])
rates = pd.read_csv(f"{api}/rates.csv")
sales = sales.merge(rates, on="currency")
sales["euros"] = (sales.amount * sales.rate).round(2)

out = Path("reports")
out.mkdir(exist_ok=True)
for region, part in sales.groupby("region"):
    totals = part.groupby(part.day.dt.to_period("M")).euros.sum().round(2)
    totals.to_csv(out / f"{region}.csv")
    message = json.dumps({"region": region, "total": round(totals.sum(), 2)}).encode()
    request = urllib.request.Request(f"{api}/hooks/sales", message, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as reply:
        print(region, reply.status)

sales.to_parquet(out / "sales.parquet")
print(pd.read_parquet(out / "sales.parquet").pivot_table("euros", "region", "currency", aggfunc="sum").round(2))

"""Builds a bundle in a temporary folder, and rolls it out."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

HOSTS = [f"web{n}" for n in range(6)]


async def warm(host):
    process = await asyncio.create_subprocess_exec("fleet", "warm", host, stdout=subprocess.PIPE)
    return (await process.communicate())[0].decode().strip()


async def warm_all():
    return await asyncio.gather(*map(warm, HOSTS))


with tempfile.TemporaryDirectory() as folder:
    staged = Path(shutil.copytree("data", Path(folder, "site"), ignore=shutil.ignore_patterns("*.csv", "*.jsonl")))
    with zipfile.ZipFile("site.zip", "w") as bundle:
        for path in sorted(staged.glob("*.txt")):
            bundle.writestr(zipfile.ZipInfo(path.name), path.read_bytes())
version = hashlib.sha256(Path("site.zip").read_bytes()).hexdigest()[:8]

listing = subprocess.Popen(["cut", "-d,", "-f2", "data/sales.csv"], stdout=subprocess.PIPE)
print(subprocess.check_output(["sort", "-u"], stdin=listing.stdout, text=True).split())
listing.wait()

for host in HOSTS:
    with subprocess.Popen(["fleet", "install", host, version], stdout=subprocess.PIPE, text=True) as install:
        for line in install.stdout:
            print(f"[{host}] {line}", end="")
print(*asyncio.run(warm_all()), sep="\n", flush=True)
subprocess.run(["fleet", "note"], input=f"deployed {version}", text=True, check=True)
print("status", os.system("fleet switch all"))

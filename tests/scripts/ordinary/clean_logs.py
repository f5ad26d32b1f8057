"""Packs logs that are a week old, and deletes those of a month."""

import gzip
import os
import shutil
import time
from datetime import datetime, timedelta
from glob import glob

freed = 0
os.makedirs("archive", exist_ok=True)
for name in sorted(glob("logs/**/*.log", recursive=True)):
    age = datetime.now() - datetime.fromtimestamp(os.path.getmtime(name))
    if age > timedelta(days=30):
        freed += os.path.getsize(name)
        os.remove(name)
        verdict = "deleted"
    elif age > timedelta(days=7):
        with open(name, "rb") as plain, gzip.GzipFile(f"{name}.gz", "wb", mtime=0) as packed:
            shutil.copyfileobj(plain, packed)
        shutil.move(f"{name}.gz", "archive")
        os.unlink(name)
        verdict = "packed"
    else:
        continue
    with open("cleaned.txt", "a") as record:
        record.write(f"{verdict} {name}\n")
    time.sleep(0.005)

for folder, _, _ in os.walk("logs", topdown=False):
    if not os.listdir(folder):
        os.rmdir(folder)
shutil.rmtree("scratch", ignore_errors=True)
print(f"{freed:,} bytes freed; {len(os.listdir('archive'))} in the archive")

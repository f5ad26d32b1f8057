"""Uploads what the bucket lacks, and notes each file in a table."""

import hashlib
import os
import sys
from pathlib import Path

import boto3

folder, bucket = sys.argv[1:]
s3 = boto3.client("s3", endpoint_url=os.environ["API"])
table = boto3.resource("dynamodb", endpoint_url=os.environ["API"]).Table("uploads")

pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
present = {item["Key"] for page in pages for item in page.get("Contents", [])}
for path in sorted(Path(folder).rglob("*.txt")):
    key = path.relative_to(folder).as_posix()
    if key in present:
        print("have", key)
        continue
    s3.upload_file(str(path), bucket, key)
    if "Item" not in table.get_item(Key={"name": key}):
        table.put_item(Item={"name": key, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()})
    print("sent", key, path.stat().st_size)

"""Labels tickets with a model. It skips those that have a label already."""

import json
from collections import Counter
from pathlib import Path

from openai import OpenAI

client = OpenAI()
out = Path("labels.jsonl")
done = {json.loads(line)["id"] for line in out.read_text().splitlines()} if out.exists() else set()

with open("data/tickets.jsonl") as tickets, out.open("a") as labels:
    for ticket in map(json.loads, tickets):
        if ticket["id"] in done:
            continue
        messages = [{"role": "user", "content": f"Label this: {ticket['text']}"}]
        label = client.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message.content
        print(json.dumps({"id": ticket["id"], "label": label}), file=labels, flush=True)

counts = Counter(json.loads(line)["label"] for line in out.open())
messages = [{"role": "user", "content": f"Describe {counts.most_common()}"}]
for chunk in client.chat.completions.create(model="gpt-4o-mini", messages=messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="")
print()

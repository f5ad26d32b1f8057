"""Summarizes the lines of its standard input, a few at a time."""

import os
import sys
import textwrap

import anthropic
import httpx
from textkit import batches

client = anthropic.Anthropic()
with open("digest.md", "w") as digest:
    for number, batch in enumerate(batches(sys.stdin, 4), 1):
        messages = [{"role": "user", "content": "".join(batch)}]
        with client.messages.stream(model="claude-haiku-4-5", max_tokens=200, messages=messages) as stream:
            summary = "".join(stream.text_stream)
        digest.write(f"## Part {number}\n{textwrap.fill(summary, 30)}\n")
        httpx.post(os.environ["API"] + "/hooks/digest", json={"part": number, "text": summary})
        print(number, summary)

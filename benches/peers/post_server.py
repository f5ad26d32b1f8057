"""Answers each request with the number 1."""

from loopback import serve

serve(lambda _: b"1")

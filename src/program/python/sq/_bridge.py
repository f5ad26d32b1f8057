"""What `_api` needs of its engine. Monty binds the same name itself."""

from __future__ import annotations

import os
import sys
from typing import Any


def _needs_sq(*_: Any, **__: Any) -> Any:
    raise RuntimeError("this function of `sq` works only under `sq run`; in a test, patch it")


_sq: dict[str, Any] = {
    "host": dict.fromkeys(["call", "start", "approve", "store", "load", "wait_for", "name"], _needs_sq),
    "sites": [None, None],
    "input": None,
    "results": {},
    "tick": None,
}
_sq["host"].update(secret=lambda name: os.environ[name], progress=lambda _: None)

if "sq._engine.main" in sys.modules:
    from ._engine import functions

    _sq = functions.for_library()

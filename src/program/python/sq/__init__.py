"""Durable calls for programs that `sq` runs. Under plain Python it can be imported and patched, and steps just run."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def step(function: Callable[..., Any] | None = None, /, *, replay_safe: bool = False, retries: int = 0) -> Any:
    """Makes a function one call in the journal, free to use sockets, processes and C libraries."""
    if function is None:
        return lambda function: step(function, replay_safe=replay_safe, retries=retries)
    if "sq._engine.main" not in sys.modules:
        return function
    from ._engine import steps

    return steps.journaled(function, replay_safe, retries)


def __getattr__(name: str) -> Any:
    # The rest needs asyncio and dataclasses, which take longer to import than most scripts need to start.
    if name.startswith("_"):
        raise AttributeError(name)
    from . import _api

    try:
        return getattr(_api, name)
    except AttributeError:
        raise AttributeError(f"module 'sq' has no attribute '{name}'") from None

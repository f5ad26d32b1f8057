"""Python values as JSON, by the table in the manual."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_LEVELS = 100


def _is(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _refuse(value: object, place: str) -> Any:
    raise ValueError(f"{place} is a {type(value).__name__}, which JSON cannot hold")


def _key(key: object, place: str) -> str:
    if isinstance(key, str):
        return key
    if key is None or isinstance(key, (bool, int, float)):
        import json

        return json.dumps(key)
    raise ValueError(f"{place} has a key that is a {type(key).__name__}, which JSON cannot hold")


def to_json(value: Any, place: str, otherwise: Callable[[Any, str], Any] = _refuse, depth: int = 0) -> Any:
    def inner(item: object, step: str) -> Any:
        return to_json(item, place + step, otherwise, depth + 1)

    if depth > MOST_LEVELS:
        raise ValueError(f"{place[:60]}… is nested more than {MOST_LEVELS} levels deep, or contains itself")
    if isinstance(value, str):
        value.encode()
        return str.__str__(value)
    if value is None or isinstance(value, (bool, int)):
        return value
    if isinstance(value, float):
        return float(value) if value - value == 0 else otherwise(value, place)
    if isinstance(value, dict):
        fields = {_key(key, place): inner(item, f"[{key!r}]") for key, item in value.items()}
        if len(fields) < len(value):
            raise ValueError(f"{place} has keys that are the same as text")
        return fields
    if isinstance(value, (list, tuple, set, frozenset)):
        return [inner(item, f"[{index}]") for index, item in enumerate(value)]
    if isinstance(value, bytes):
        import binascii

        return binascii.b2a_base64(value, newline=False).decode()
    if hasattr(value, "__dataclass_fields__") and not isinstance(value, type):
        return {name: inner(getattr(value, name), f".{name}") for name in value.__dataclass_fields__}
    if _is(value, "datetime", "date") or _is(value, "datetime", "time"):
        return value.isoformat()
    if _is(value, "datetime", "timedelta"):
        return value.total_seconds()
    if _is(value, "decimal", "Decimal") or _is(value, "pathlib", "PurePath") or _is(value, "uuid", "UUID"):
        return str(value)
    if _is(value, "numpy", "generic"):
        return inner(value.item(), "")
    return otherwise(value, place)

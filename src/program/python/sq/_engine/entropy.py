"""Chance. The script's own draws follow from the run's secret seed and the strand, so none needs recording."""

from __future__ import annotations

import os
from _blake2 import blake2b

from . import callers, link, strands
from .patching import method_of, replace, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_real_urandom = os.urandom
_is_seeded_by_script = False


def draw(kind: str, size: int) -> bytes:
    key = strands.current.get().next_key(kind)
    seed = link.settings["seed"].encode()[:64]
    blocks = [blake2b(f"{key} {block}".encode(), key=seed).digest() for block in range(-(-size // 64))]
    return b"".join(blocks)[:size]


def _is_scripts() -> bool:
    return not strands.is_free() and (callers.own_caller() is not None or callers.is_within(("s3transfer",)))


def _urandom(size: int, /) -> bytes:
    return draw("urandom", size) if size > 0 and _is_scripts() else _real_urandom(size)


def _patch_random(random: Any) -> None:
    shared = random._inst

    @method_of(random.Random)
    def seed(original: Any, generator: Any, a: Any = None, version: int = 2) -> None:
        original(generator, draw("seed", 32) if a is None and _is_scripts() else a, version)

    def generator() -> Any:
        if _is_seeded_by_script or not _is_scripts():
            return shared
        strand = strands.current.get()
        strand.generator = strand.generator or random.Random(draw("random", 32))
        return strand.generator

    def drawing(name: str) -> Callable[..., Any]:
        return lambda *args, **kwargs: getattr(generator(), name)(*args, **kwargs)

    def seeding(name: str) -> Callable[..., Any]:
        def set_state(*args: Any, **kwargs: Any) -> None:
            global _is_seeded_by_script
            _is_seeded_by_script = True
            getattr(shared, name)(*args, **kwargs)

        return set_state

    for name in random.__all__:
        if getattr(getattr(random, name), "__self__", None) is shared:
            replace(random, name, seeding(name) if name in ("seed", "setstate") else drawing(name))


def _patch_tempfile(tempfile: Any) -> None:
    # A library's temporary files too, since files are known by their names.
    @method_of(tempfile._RandomNameSequence)
    def __next__(original: Any, names: Any) -> Any:
        if strands.is_free():
            return original(names)
        return "".join([names.characters[byte % len(names.characters)] for byte in draw("name", 8)])


def _patch_numpy(module: Any) -> None:
    seed = blake2b(b"numpy", key=link.settings["seed"].encode()[:64], digest_size=4).digest()
    module.seed(int.from_bytes(seed, "big"))


def install() -> None:
    replace(os, "urandom", _urandom)
    when_imported("random", _patch_random)
    when_imported("tempfile", _patch_tempfile)
    when_imported("numpy.random", _patch_numpy)

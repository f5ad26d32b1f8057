"""Imports. The run's own files come from the store, and `sq` is told which version of anything else is loaded."""

from __future__ import annotations

import os
import sys
from _blake2 import blake2b
from importlib.machinery import PathFinder, SourceFileLoader

from . import callers, link, patching, strands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

_real_listdir = os.listdir
# The installed distributions' versions by their names, for each folder of packages.
_versions: dict[str, dict[str, str]] = {}


def remember_source(path: str, source: str) -> None:
    """Tracebacks then show the code that runs, whatever the file holds by now."""
    entry = (len(source), None, source.splitlines(keepends=True), path)
    patching.when_imported("linecache", lambda linecache: linecache.cache.update({path: entry}))


class StoredLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        source = link.settings["modules"][fullname]["source"]
        remember_source(self.path, source)
        return compile(source, self.path, "exec", dont_inherit=True)


class Patching:
    """A loader that patches its module once that has run."""

    def __init__(self, loader: Any, patches: list[patching.Patch]) -> None:
        self._loader = loader
        self._patches = patches

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        patching.on_import.pop(module.__name__, None)
        for patch in self._patches:
            patch(module)


def _digest(spec: Any) -> str:
    return blake2b(spec.loader.get_data(spec.origin), digest_size=6).hexdigest()


def _package_version(spec: Any) -> str:
    folder = spec.origin.rpartition("-packages/")[0] + "-packages"
    if folder not in _versions:
        names = [name.removesuffix(".dist-info") for name in _real_listdir(folder) if name.endswith(".dist-info")]
        _versions[folder] = dict(name.lower().rpartition("-")[::2] for name in names)
    return _versions[folder].get(spec.name.lower()) or _digest(spec)


def _report(spec: Any) -> None:
    if not spec.has_location or not hasattr(spec.loader, "get_data") or strands.is_free():
        return
    if not callers.is_installed(spec.origin):
        link.ask("loaded", {"name": link.as_text(spec.name), "version": _digest(spec)})
    elif "." not in spec.name and "-packages/" in spec.origin and not spec.origin.startswith(callers.ENGINE):
        link.ask("loaded", {"name": spec.name, "version": _package_version(spec)})


class Finder:
    """It stands just before Python's own search of `sys.path`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        stored = link.settings["modules"].get(name)
        if stored is not None:
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, stored["path"], loader=StoredLoader(name, stored["path"]))
        spec = PathFinder.find_spec(name, path, target)
        if spec is None:
            return None
        _report(spec)
        if name in patching.on_import:
            spec.loader = Patching(spec.loader, patching.on_import[name])  # type: ignore[assignment]
        return spec


def install() -> None:
    sys.meta_path.insert(sys.meta_path.index(PathFinder), Finder())

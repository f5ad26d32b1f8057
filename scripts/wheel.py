#!/usr/bin/env python3
"""Packs a built sq and its Python package into a wheel, and prints the wheel's path."""

import argparse
import base64
import hashlib
import platform
import re
import subprocess
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def platform_tag(binary: bytes) -> str:
    """The names of its symbols' versions say how new a glibc it needs."""
    versions = [(int(major), int(minor)) for major, minor in re.findall(rb"\0GLIBC_(\d+)\.(\d+)", binary)]
    if not versions:
        return sysconfig.get_platform().replace("-", "_").replace(".", "_")
    major, minor = max(versions)
    return f"manylinux_{major}_{minor}_{platform.machine()}"


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    binary = options.binary.resolve()
    version = subprocess.check_output([binary, "--version"], text=True).split()[1]
    name = f"sq_work-{version}"
    code = binary.read_bytes()
    tag = f"py3-none-{platform_tag(code)}"
    script = f"{name}.data/scripts/sq"
    metadata = f"Metadata-Version: 2.1\nName: sq-work\nVersion: {version}\nDescription-Content-Type: text/markdown\n\n"
    files = {
        script: code,
        # Without its engine, which a run takes from the binary.
        **{f"sq/{path.name}": path.read_bytes() for path in sorted((ROOT / "src/program/python/sq").glob("*.py*"))},
        "sq/py.typed": b"",
        f"{name}.dist-info/METADATA": metadata.encode() + (ROOT / "README.md").read_bytes(),
        f"{name}.dist-info/WHEEL": f"Wheel-Version: 1.0\nGenerator: sq\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
    record = f"{name}.dist-info/RECORD"
    files[record] = ("".join(record_line(*file) for file in files.items()) + f"{record},,\n").encode()
    wheel = options.folder / f"{name}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if path == script else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    print(wheel)


if __name__ == "__main__":
    main()

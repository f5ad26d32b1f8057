"""Bumps the version, tags it, and publishes an archive."""

import argparse
import os
import re
import subprocess
import tarfile
from pathlib import Path

import requests


def git(*args):
    return subprocess.run(["git", *args], check=True, capture_output=True, text=True).stdout.strip()


def bumped(version, part):
    numbers = [int(n) for n in version.split(".")]
    at = ["major", "minor", "patch"].index(part)
    return ".".join(map(str, numbers[:at] + [numbers[at] + 1] + [0] * (2 - at)))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=["major", "minor", "patch"])
    part = parser.parse_args().part

    project = Path("package.toml")
    old = re.search(r'version = "(.+)"', project.read_text())[1]
    new = bumped(old, part)
    project.write_text(re.sub(r'(version = )".+"', rf'\1"{new}"', project.read_text()))
    notes = "\n".join(f"- {subject}" for subject in git("log", "--format=%s").splitlines())
    changelog = Path("CHANGES.md")
    changelog.write_text(f"## {new}\n{notes}\n\n{changelog.read_text()}")
    git("tag", f"v{new}")

    os.makedirs("dist", exist_ok=True)
    archive = f"dist/package-{new}.tar"
    with tarfile.open(archive, "w") as tar:
        for path in sorted(Path("data").glob("*.txt")):
            info = tarfile.TarInfo(path.name)
            info.size = path.stat().st_size
            with path.open("rb") as content:
                tar.addfile(info, content)

    session = requests.Session()
    session.verify = os.environ["COMPANY_CA"]
    session.headers["Authorization"] = f"Bearer {os.environ['RELEASE_TOKEN']}"
    api = os.environ["SECURE_API"]
    created = session.post(f"{api}/releases", json={"tag": f"v{new}", "notes": notes}, timeout=10)
    created.raise_for_status()
    with open(archive, "rb") as content:
        session.post(f"{api}/releases/{created.json()['id']}/assets", files={"asset": content}).raise_for_status()
    for channel in ("developers", "support", "sales"):
        session.post(f"{api}/announcements", data={"channel": channel, "text": f"{new} is out"}).raise_for_status()
    print(f"{old} -> {new}")


if __name__ == "__main__":
    main()

"""A throwaway repository with a service of its own, and ways to run a script in it."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import closing
from functools import cache
from pathlib import Path

from service import Service

SQ = os.environ["SQ"]
# It logs what it is asked to do with one write, so that a kill leaves all of the line or none.
FLEET = """#!/bin/sh
[ "$1" = note ] && note=" $(cat)"
echo "$*$note" >> "$HOME/fleet.log"
echo "done: $*"
"""
_certificates = tempfile.TemporaryDirectory()


@cache
def certificates():
    """A private authority's file, and a server's for localhost."""
    script = """
        new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        $new -subj /CN=Company -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.pem
        $new -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE \
            -CA ca.pem -CAkey ca.key -keyout server.key -out server.pem
        cat server.key >> server.pem
    """
    subprocess.run(["sh", "-ec", script], cwd=_certificates.name, check=True, capture_output=True)
    return f"{_certificates.name}/ca.pem", f"{_certificates.name}/server.pem"


class Project:
    def __init__(self):
        self.home = Path(tempfile.mkdtemp()).resolve()
        self.repo = self.home / "repo"
        authority, certificate = certificates()
        self.service = Service(certificate)
        self.env = {
            "PATH": f"{self.home}/bin:{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "PYTHONDONTWRITEBYTECODE": "1",
            "API": self.service.url,
            "SECURE_API": self.service.secure_url,
            "COMPANY_CA": authority,
            "RELEASE_TOKEN": "dummy-release-token",
            "OPENAI_BASE_URL": f"{self.service.url}/v1",
            "OPENAI_API_KEY": "dummy-openai-key",
            "ANTHROPIC_BASE_URL": self.service.url,
            "ANTHROPIC_API_KEY": "dummy-anthropic-key",
            "AWS_ACCESS_KEY_ID": "dummy-access-key",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
            "AWS_DEFAULT_REGION": "eu-west-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.write("../bin/fleet", FLEET).chmod(0o755)
        self.write("../fleet.log", "")
        self.write("README.md", "A project\n")
        self.shell("git init -q; git add .; git -c user.name=test -c user.email=test@example.invalid commit -qm Begin")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.service.close()
        shutil.rmtree(self.home)

    def write(self, name, text):
        path = Path(os.path.normpath(self.repo / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def read(self, name):
        return (self.repo / name).read_text()

    def start(self, *command, stdin=os.devnull):
        with open(self.repo / stdin) as given:
            pipes = {"stdin": given, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            return subprocess.Popen(command, cwd=self.repo, env=self.env, text=True, **pipes)

    def run(self, *command, stdin=os.devnull):
        with self.start(*command, stdin=stdin) as process:
            try:
                output = process.communicate(timeout=120)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, *output)

    def shell(self, script):
        ran = self.run("sh", "-ec", script)
        assert ran.returncode == 0, ran
        return ran.stdout

    def sq(self, *arguments):
        ran = self.run(SQ, *arguments, "--json")
        assert ran.returncode == 0, ran
        return json.loads(ran.stdout)

    def fleet_log(self):
        return self.read("../fleet.log").splitlines()

    def files(self):
        """A database counts by its rows, since SQLite's header counts how often it was written."""
        found = {}
        for path in self.repo.rglob("*"):
            name = path.relative_to(self.repo)
            if name.parts[0] in (".git", ".superqode"):
                continue
            if path.suffix == ".db":
                with closing(sqlite3.connect(path)) as db:
                    found[name] = [*db.iterdump(), *db.execute("PRAGMA user_version")]
            else:
                found[name] = path.is_dir() or path.read_bytes()
        return found

    def await_recovery(self):
        """The children of a process that was killed take a moment to follow it."""
        self.sq("work", "recover")
        while self.sq("work", "list", "--status", "running"):
            time.sleep(0.01)
            self.sq("work", "recover")
        self.service.settle()

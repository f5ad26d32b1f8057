#!/usr/bin/env python3
"""Spreads children over four workers, and checks against a server's log that kills repeat no effect and that a limit holds.

It uses SQLite, and Postgres too when it is run through scripts/with-postgres.
"""

import argparse
import bisect
import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from soak import ARRIVALS, POSTED, Service, Soak

PARENT = """
import asyncio, sq
sum(await asyncio.gather(*[sq.aio.child("c.py", [input["url"], n]) for n in range(input["count"])]))
"""
CHILD = """
import sq
url, n = input
sq.http("POST", url + "/effects", json=f"j0-{n}")
n * n
"""
LEASE = 3
# These exist only in the soak's own network namespace.
SERVICE_HOST, DATABASE_HOST = "10.77.0.1", "10.77.0.2"


def shell(line: str, under: tuple[str, ...] = ()) -> None:
    subprocess.run([*under, "sh", "-ec", line], check=True)


class Machine:
    """A network namespace with a host name of its own, and a cable to ours."""

    def __init__(self, number: int, stack: contextlib.ExitStack) -> None:
        command = ["unshare", "--net", "--uts", "sh", "-c", f"hostname worker{number}; echo; exec cat"]
        holder = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout and holder.stdout.readline()
        self.enter = ("nsenter", "--target", str(holder.pid), "--net", "--uts")
        cable, net = f"cable{number}", f"10.77.{number + 1}"
        shell(f"ip link add {cable} type veth peer name eth0 netns {holder.pid}")
        shell(f"ip address add {net}.1/24 dev {cable}; ip link set {cable} up")
        shell(f"ip address add {net}.2/24 dev eth0; ip link set eth0 up; ip route add default via {net}.1", self.enter)

    def cut_off(self, seconds: float) -> threading.Timer:
        """From the database alone. It still reaches the service, and so could repeat an effect."""
        shell(f"ip route add blackhole {DATABASE_HOST}", self.enter)
        mending = threading.Timer(seconds, shell, [f"ip route delete blackhole {DATABASE_HOST}", self.enter])
        mending.start()
        return mending


def relay(listener: socket.socket, path: str) -> None:
    """Postgres is outside our namespace, where only its socket file leads."""

    def copy(source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    while True:
        client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.connect(path)
        for ends in (client, server), (server, client):
            threading.Thread(target=copy, args=ends, daemon=True).start()


def spread(soak: Soak, count: int, kills: int, machines: list[Machine]) -> None:
    """Runs one family to its end. The kills are spaced by its progress."""
    POSTED.clear()
    ARRIVALS.clear()
    (soak.repo / "p.py").write_text(PARENT)
    (soak.repo / "c.py").write_text(CHILD)
    given = json.dumps({"url": soak.service.url, "count": count})

    def start(number: int) -> "subprocess.Popen[bytes]":
        if number == 4:
            return soak.start("run", "p.py", "--allow-net", "--input", given, "--id", f"{count}-{kills}", f"--lease={LEASE}")
        under = machines[number].enter if machines else ()
        return soak.start("work", "worker", "--concurrency=2", f"--lease={LEASE}", under=under)

    running = [start(number) for number in range(5)]
    mending = None
    killed = 0
    try:
        while running[4].poll() != 0:
            time.sleep(soak.dice.uniform(0, 0.05))
            if machines and kills and not mending and len(POSTED) > count / 3:
                mending = machines[0].cut_off(4 * LEASE)
                soak.tally["cut off"] += 1
            # The first fall while the parent is still making its children.
            if killed < kills and len(POSTED) >= 0.9 * count * (killed - 5) / kills:
                victim = soak.dice.randrange(1 if mending else 0, 5)
                running[victim].kill()
                running[victim].communicate()
                running[victim] = start(victim)
                killed += 1
                soak.tally["parents killed" if victim == 4 else "workers killed"] += 1
            if running[4].poll():
                output = running[4].communicate()[0]
                assert json.loads(output)["error_code"] in ("unknown_outcome", "already_running"), output
                soak.reconcile_truthfully()
                running[4] = start(4)
        assert json.loads(running[4].communicate()[0])["value"] == sum(n * n for n in range(count))
        if mending:
            mending.join()
            time.sleep(LEASE)
    finally:
        for process in running:
            process.kill()
            process.wait()
    assert killed == kills
    assert sorted(POSTED) == sorted(f"j0-{n}" for n in range(count))
    soak.tally["children"] += count


def limit(soak: Soak, seconds: int, machines: list[Machine]) -> None:
    soak.sq("rate", "set", soak.service.address[0], "50/s")
    spread(soak, 50 * seconds, 0, machines)
    times = sorted(ARRIVALS)
    most = max(bisect.bisect_left(times, at + 1) - index for index, at in enumerate(times))
    average = (len(times) - 1) / (times[-1] - times[0])
    print(f"Under 50/s: at most {most} in a second, and {average:.1f} on average", flush=True)
    assert most <= 55 and average >= 45


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder with sq, such as target/release")
    parser.add_argument("--children", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=100, help="for each database")
    parser.add_argument("--limited-seconds", type=int, default=20, help="0 suits a machine that is busy")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--namespaces", action="store_true", help="for the workers on Postgres; it needs root")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.namespaces and not options.inside:
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv, "--inside"])
    postgres = os.environ.get("SQ_TEST_POSTGRES")
    with contextlib.ExitStack() as stack:
        machines = []
        if options.namespaces:
            assert postgres, "--namespaces needs scripts/with-postgres"
            shell(f"ip link set lo up; ip address add {SERVICE_HOST} dev lo; ip address add {DATABASE_HOST} dev lo")
            machines = [Machine(number, stack) for number in range(4)]
            path = f"{os.environ['SQ_TEST_POSTGRES_SOCKET']}/.s.PGSQL.{postgres.rpartition(':')[2]}"
            threading.Thread(target=relay, args=(socket.create_server((DATABASE_HOST, 5432)), path), daemon=True).start()
            postgres = f"postgres://sq@{DATABASE_HOST}:5432"
        service = Service(SERVICE_HOST) if machines else Service()
        threading.Thread(target=service.serve_forever, daemon=True).start()
        for server in dict.fromkeys([None, postgres]):
            start = time.monotonic()
            soak = Soak(options.build.resolve(), server, service, random.Random(options.seed))
            # A socket file has no TLS.
            soak.env["PGSSLMODE"] = "disable"
            spread(soak, options.children, options.kills, machines if server else [])
            print(f"{'Postgres' if server else 'SQLite'}: {dict(soak.tally)} in {time.monotonic() - start:.0f} s", flush=True)
            if options.limited_seconds:
                limit(soak, options.limited_seconds, machines if server else [])
            soak.sq("work", "verify")


if __name__ == "__main__":
    main()

"""Many calls at once, against a server on loopback."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from measure import PEERS, SCRATCH, SQ, medians, report, repository, timed
from programs import run_peer


@contextmanager
def server(delay: float, script: str = "post_server.py") -> Iterator[str]:
    with subprocess.Popen([sys.executable, str(PEERS / script)], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/{delay}"
        finally:
            process.terminate()


def through_sq(url: str, count: int, concurrency: int) -> float:
    post = f"async def post(n):\n    return (await sq.aio.http('POST', '{url}', json=n)).json()"
    program = f"import sq\n{post}\nsum(await sq.map(post, range({count}), concurrency={concurrency}))"
    seconds, printed = timed([SQ, "run", "job.py", "--allow-net=127.0.0.1"], repository(program))
    assert int(printed) == count
    return seconds


def through_dbos(url: str, count: int, concurrency: int) -> float:
    command = [str(SCRATCH / "peers/bin/python"), str(PEERS / "dbos_posts.py"), url, str(count), str(concurrency)]
    seconds, printed = timed(command, repository())
    assert int(printed) == count
    return seconds


def posts_in_turn() -> None:
    def in_turn(url: str) -> float:
        program = f"import sq\nsum([sq.http('POST', '{url}', json=n).json() for n in range(2000)])"
        seconds, printed = timed([SQ, "run", "job.py", "--allow-net=127.0.0.1"], repository(program))
        assert int(printed) == 2000
        return seconds

    with server(0) as url:
        contenders = {"floor": partial(run_peer, "sqlite_floor", 2000), "sq": partial(in_turn, url)}
        report("2,000 POSTs, one at a time", medians(5, dict(contenders)))


def slow_posts() -> None:
    with server(0.1) as url:
        contenders = {"sq": partial(through_sq, url, 1000, 50), "dbos": partial(through_dbos, url, 1000, 50)}
        report("1,000 POSTs of 100 ms, 50 at a time", medians(3, dict(contenders)))


def quick_posts() -> None:
    with server(0) as url:
        contenders = {"sq": partial(through_sq, url, 5000, 64), "dbos": partial(through_dbos, url, 5000, 64)}
        report(
            "5,000 POSTs, 64 at a time", medians(3, {**contenders, "floor": partial(run_peer, "sqlite_floor", 5000)})
        )


def long_map() -> None:
    with server(0) as url:
        report(
            "one sq.map", medians(1, {f"{count:,}": partial(through_sq, url, count, 64) for count in (10_000, 100_000)})
        )

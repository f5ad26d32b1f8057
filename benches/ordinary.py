"""Ordinary scripts on CPython, beside plain Python and DBOS."""

from functools import partial

from measure import PEERS, SCRATCH, SQ, medians, report, repository, sq, timed
from overlap import server

PYTHON = str(SCRATCH / "peers/bin/python")
RUN = [SQ, "run", "job.py", "-A", "--python", PYTHON]
POSTS = """
import requests
session = requests.Session()
print(sum(session.post({url!r}, json=n).json() for n in range({count})))
"""


def start() -> None:
    repo = repository("import argparse\nargparse.ArgumentParser().parse_args()\n")
    contenders = {"python3": lambda: timed([PYTHON, "job.py"], repo)[0], "sq": lambda: timed(RUN, repo)[0]}
    medians(1, contenders)
    report("a script's start", medians(21, contenders))


def counted(command: list[str], script: str = "") -> float:
    seconds, printed = timed(command, repository(script))
    assert int(printed) == 1000
    return seconds


def posts() -> None:
    with server(0) as url:
        script = POSTS.format(url=url, count=1000)
        contenders = {
            "sq": partial(counted, RUN, script),
            "dbos": partial(counted, [PYTHON, str(PEERS / "dbos_requests.py"), url, "1000"]),
            "python3": partial(counted, [PYTHON, "job.py"], script),
        }
        report("1,000 sequential POSTs with requests", medians(5, dict(contenders)))


def replay() -> None:
    def of(url: str, count: int) -> float:
        repo = repository(POSTS.format(url=url, count=count) + "import sq\nanswer = sq.approve('Go on?')\n")
        timed(RUN, repo, check=False)
        sq(repo, "work", "allow", "last")
        seconds, printed = timed(RUN, repo)
        assert int(printed) == count and len(sq(repo, "work", "list")) == 1
        return seconds

    with server(0) as url:
        times = medians(3, {"one": partial(of, url, 1), "many": partial(of, url, 5001)})
        report("a replayed POST with requests", {"sq": (times["many"] - times["one"]) / 5000})

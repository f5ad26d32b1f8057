"""What recording a worktree costs an agent."""

import json
import subprocess
import sys
import tempfile

from measure import SQ, WORK, medians, report, repository, sq, timed
from overlap import server
from programs import with_45000_files


def worktree() -> None:
    repo = with_45000_files(repository())
    (repo / "node_modules/left-pad").mkdir(parents=True)
    subprocess.run([sys.executable, "-m", "venv", repo / ".venv"], check=True)
    with server(0, "model_server.py") as url:

        def by_git() -> float:
            return timed(["git", "worktree", "add", "--detach", tempfile.mkdtemp(dir=WORK.name)], repo)[0]

        # The whole task is timed: its model answers at once.
        def by_sq() -> float:
            order = sq(repo, "work", "create", "write 2", "--queue")["work_order_id"]
            return timed(
                [SQ, "work", "run", order, "--json"],
                repo,
                OPENAI_BASE_URL=url,
                SUPERQODE_MODEL="scripted",
                SUPERQODE_HOME=WORK.name,
            )[0]

        report("a worktree of 45,000 files", medians(3, {"git worktree add": by_git, "sq": by_sq}))


def writing_call() -> None:
    repo = with_45000_files(repository())
    with server(0, "model_server.py") as url:

        def one_turn() -> float:
            order = sq(repo, "work", "create", "write 40", "--queue")["work_order_id"]
            _, printed = timed(
                [SQ, "work", "run", order, "--json"],
                repo,
                OPENAI_BASE_URL=url,
                SUPERQODE_MODEL="scripted",
                SUPERQODE_HOME=WORK.name,
            )
            return float(json.loads(printed)["executions"][0]["content"])

        def git_status() -> float:
            return min(timed(["git", "status"], repo)[0] for _ in range(5))

        report("a writing call among 45,000 files", medians(3, {"git status": git_status, "sq": one_turn}))

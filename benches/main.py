"""Usage: main.py RELEASE_DIR SCRATCH_DIR [BENCHMARK...], as `benches/run` calls it."""

import sys

import agents
import children
import console
import evaluations
import history
import ordinary
import overlap
import programs
import queues

BENCHMARKS = [
    programs.small_job,
    programs.sequential,
    programs.batches,
    programs.effects,
    programs.kept_results,
    programs.restart,
    programs.large_repository,
    programs.memory,
    programs.warm_call,
    ordinary.start,
    ordinary.posts,
    ordinary.replay,
    agents.worktree,
    agents.writing_call,
    evaluations.evaluation,
    evaluations.evaluation_cpu,
    overlap.posts_in_turn,
    overlap.slow_posts,
    overlap.quick_posts,
    overlap.long_map,
    history.long_wake,
    history.long_repair,
    queues.claim_cost,
    queues.throughput,
    queues.wake,
    children.fan_out,
    console.pages,
]

BY_NAME = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
for name in sys.argv[3:] or BY_NAME:
    if name not in BY_NAME:
        sys.exit(f"There is no benchmark {name}. Choose from: {', '.join(BY_NAME)}")
    BY_NAME[name]()

"""The same evaluation in Inspect. Usage: inspect_task.py DATASET REPEATS CONCURRENCY"""

import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample, json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate

dataset = json_dataset(
    sys.argv[1], lambda row: Sample(input=row["question"], target=row["answer"].split("####")[-1].strip())
)
task = Task(dataset=dataset, solver=generate(), scorer=match(numeric=True), epochs=int(sys.argv[2]))
[log] = eval(task, model="openai-api/mock/m", max_connections=int(sys.argv[3]), display="none")
assert log.results and log.results.scores[0].metrics["accuracy"].value == 1

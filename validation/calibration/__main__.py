"""Run with `python -m validation.calibration FIRST_SEED COUNT RESULTS.jsonl`.

Each model adds a line to the file. Seeds that it already holds are not run again, so a run can be
resumed, and a count of 0 summarises the file as it stands.
"""

import argparse
import json
from pathlib import Path

from .runner import run
from .summary import summary

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("first_seed", type=int)
parser.add_argument("count", type=int)
parser.add_argument("results", type=Path)
options = parser.parse_args()

options.results.touch()
models = [json.loads(line) for line in options.results.read_text("utf-8").splitlines()]
done = {model["seed"] for model in models}
with options.results.open("a", encoding="utf-8") as file:
    for seed in range(options.first_seed, options.first_seed + options.count):
        if seed not in done:
            models.append(run(seed))
            print(json.dumps(models[-1]), file=file, flush=True)
print(summary(models) if models else "No models have been run.")

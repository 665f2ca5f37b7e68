"""Discrete unknowns beside JAGS. Run with `python benchmarks/discrete.py [NAME]...`.

Our time includes building the model and warming up. JAGS's warm-up is left out of its time, since
its runs are kept short. Each row says how far apart the posterior means are, in standard errors.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from discrete_models import Case, cases
from measure import command

import evisyn
from evisyn.inference.diagnostics import by_chain, convergence, mcse_of_mean
from evisyn.inference.sampler import sample
from evisyn.inference.tasks import Settings

_JAGS_WARM_UP = 1000


def jags(case: Case) -> tuple[float, np.ndarray]:
    """CPU seconds of the kept iterations, and draws of the targets from four chains."""
    iterations = case.iterations
    with TemporaryDirectory() as folder:
        Path(folder, "model.bug").write_text(case.text)
        for name, values in (("data", case.data), ("inits", case.starts)):
            Path(folder, f"{name}.json").write_text(json.dumps(values, default=np.ndarray.tolist))
        script = Path(__file__).with_name("sampling_jags.R")
        words = ["Rscript", script, folder, "base", str(iterations), *case.targets]
        seconds = float(subprocess.check_output(words).split()[-1])
        seconds *= iterations / (iterations + _JAGS_WARM_UP)
        return seconds, np.fromfile(Path(folder, "draws.bin")).reshape(-1, 4 * iterations)


def _least_ess(values: np.ndarray) -> float:
    return float(convergence(by_chain(values, 4))[0].min())


def _beside_jags(name: str, case: Case) -> dict:
    start = time.process_time()
    model = evisyn.load(case.text, case.data).model
    posterior = sample(model, Settings(workers=1))
    seconds = time.process_time() - start
    assert posterior.diagnostics.reliable, posterior.diagnostics.problems
    ours = posterior.values(model.all_nodes(case.targets))
    peer_seconds, theirs = jags(case)
    error = np.hypot(mcse_of_mean(ours, 4), mcse_of_mean(theirs, 4))
    apart = np.abs(ours.mean(axis=1) - theirs.mean(axis=1)) / error
    return {
        "case": f"1,000 effective draws: {name}",
        "evisyn": 1000 * seconds / _least_ess(ours),
        "clock": "cpu",
        "peer": "JAGS, without its warm-up",
        "peer_seconds": 1000 * peer_seconds / _least_ess(theirs),
        "note": f"{len(apart)} means agree within {apart.max():.1f} standard errors",
    }


def _alone(name: str, model: str, *data: dict) -> dict:
    start = time.process_time()
    assert evisyn.fit(model, *data, workers=1).reliable
    return {"case": name, "evisyn": time.process_time() - start, "clock": "cpu"}


def run(quick: bool, only: tuple[str, ...] = ()) -> list[dict]:
    only = only or (("change", "epidemic") if quick else ("",))
    chosen = {name: case for name, case in cases().items() if any(word in name for word in only)}
    rows = [_beside_jags(name, case) for name, case in chosen.items()]
    conjugate = "model { for (i in 1:500) { p[i] ~ dbeta(1, 1); y[i] ~ dbin(p[i], 40) } }"
    return [
        *rows,
        _alone("Exact fit of 500 proportions", conjugate, {"y": np.arange(500) % 41}),
        {
            "case": "`evisyn fit example:influenza`",
            "evisyn": command("fit", "example:influenza")[1],
            "clock": "wall",
        },
    ]


if __name__ == "__main__":
    for found in run(False, tuple(sys.argv[1:])):
        print(found)

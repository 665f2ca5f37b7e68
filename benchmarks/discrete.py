"""Discrete unknowns beside JAGS. Run with `python benchmarks/discrete.py [NAME]...`.

Our time includes building the model and warming up. JAGS's warm-up is left out of its time, since
its runs are kept short. Each row says how far apart the posterior means are, in standard errors.
"""

import sys
import time

import numpy as np
from discrete_models import Case, cases
from measure import command, jags

import evisyn
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.numerics.convergence import by_chain, convergence, mcse_of_mean


def _least_ess(values: np.ndarray) -> float:
    return float(convergence(by_chain(values, 4))[0].min())


def _beside_jags(name: str, case: Case) -> dict:
    start = time.process_time()
    model = evisyn.load(case.text, case.data).model
    posterior = sample(model, Settings(workers=1))
    seconds = time.process_time() - start
    assert posterior.diagnostics.reliable, posterior.diagnostics.problems
    ours = posterior.values(model.all_nodes(case.targets))
    peer = jags(case.text, case.data, "base", case.iterations, case.targets, case.starts)
    peer_seconds, theirs = peer.sampling, peer.draws.reshape(len(peer.draws), -1)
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

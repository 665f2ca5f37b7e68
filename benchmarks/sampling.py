"""Sampling and omissions beside JAGS. Run with `python benchmarks/sampling.py [NAME]...`."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sampling_models import Case, cases, network

import evisyn
from evisyn.inference.diagnostics import convergence
from evisyn.inference.sampler import sample
from evisyn.inference.tasks import Settings

MODULES = ("base", "glm")
DRAWS, JAGS_ITERATIONS = 10_000, 5000
# JAGS cannot start this model by itself.
JAGS_STARTS = {"log_mu_pop": 14.5}


def jags(case: Case, module: str, iterations: int, monitored: list[str]) -> tuple[float, float]:
    """CPU seconds, and the smallest bulk effective size of the monitored variables."""
    text, data = case
    with TemporaryDirectory() as folder:
        lists = {k: np.where(np.isnan(v * 1.0), None, v).tolist() for k, v in data.items()}
        Path(folder, "model.bug").write_text(text)
        Path(folder, "data.json").write_text(json.dumps(lists))
        Path(folder, "inits.json").write_text(
            json.dumps({k: v for k, v in JAGS_STARTS.items() if k in text})
        )
        script = Path(__file__).with_name("sampling_jags.R")
        seconds = subprocess.check_output(
            ["Rscript", script, folder, module, str(iterations), *monitored]
        )
        draws = np.fromfile(Path(folder, "draws.bin")).reshape(-1, 4, iterations)
    return float(seconds.split()[-1]), float(
        np.nanmin(convergence(draws[np.isfinite(draws[:, 0, 0])])[0])
    )


def _efficiency(name: str, case: Case, iterations: int) -> dict:
    start = time.process_time()
    model = evisyn.load(*case).model
    posterior = sample(model, Settings(draws=DRAWS, workers=1))
    seconds = time.process_time() - start
    assert posterior.diagnostics.reliable, posterior.diagnostics.problems
    values = posterior.draws.only(model.parameters).values
    ess = convergence(values.reshape(len(values), 4, -1))[0].min()
    monitored = [name for name, v in model.variables.items() if model.parameters[v.nodes].any()]
    costs = {module: np.divide(*jags(case, module, iterations, monitored)) for module in MODULES}
    best = min(costs, key=costs.__getitem__)
    return {
        "case": f"1,000 effective draws: {name}",
        "evisyn": 1000 * seconds / ess,
        "clock": "cpu",
        "peer": f"JAGS ({best})",
        "peer_seconds": 1000 * costs[best],
    }


def _omissions(name: str, case: Case, target: str, iterations: int) -> dict:
    """JAGS's side is one measured refit, scaled to our precision and to the number of sources."""
    fitted = evisyn.fit(*case, targets=target, workers=1)
    start = time.process_time()
    findings = evisyn.explain(fitted, targets=target, workers=1).findings
    seconds = time.process_time() - start
    needed = ((findings["sd_without"] / findings["mcse"]) ** 2).groupby(findings["finding"]).min()
    costs = {}
    for module in MODULES:
        setup, (total, ess) = (
            jags(case, module, 4, [target])[0],
            jags(case, module, iterations, [target]),
        )
        costs[module] = (setup + (total - setup) * needed / ess).sum()
    best = min(costs, key=costs.__getitem__)
    return {
        "case": f"All {len(needed)} omissions: {name}",
        "evisyn": seconds,
        "clock": "cpu",
        "peer": f"JAGS ({best})",
        "peer_seconds": costs[best],
        "target": "10 times",
    }


def run(quick: bool, only: tuple[str, ...] = ()) -> list[dict]:
    iterations, every = 1000 if quick else JAGS_ITERATIONS, cases()
    chosen = {
        name: case for name, case in every.items() if not only or any(w in name for w in only)
    }
    rows = [_efficiency(name, case, iterations) for name, case in chosen.items()]
    mean = {
        key: np.exp(np.mean([np.log(row[key]) for row in rows]))
        for key in ("evisyn", "peer_seconds")
    }
    rows.append(
        {
            "case": f"Geometric mean of these {len(rows)}",
            "clock": "cpu",
            "peer": "JAGS",
            "target": "3 times",
            **mean,
        }
    )
    if not quick and not only:
        rows.append(_omissions("HIV in pregnancy", every["HIV in pregnancy"], "e", iterations))
        rows.append(_omissions("London HIV", every["London HIV"], "mu_U", iterations))
        rows.append(_omissions("50-trial network", network(50, 8), "d", iterations))
    return rows


if __name__ == "__main__":
    for found in run(False, tuple(sys.argv[1:])):
        print(found)

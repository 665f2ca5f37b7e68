"""Sampling and omissions beside JAGS. Run with `python benchmarks/sampling.py [NAME]...`."""

import sys
import time

import numpy as np
from measure import JAGS_MODULES, jags
from sampling_models import Case, cases

import evisyn
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.numerics.convergence import convergence

DRAWS, JAGS_ITERATIONS = 10_000, 5000
# As `audit` draws for a small model.
AUDIT_DRAWS = 16_000


def _efficiency(name: str, case: Case, iterations: int) -> dict:
    start = time.process_time()
    model = evisyn.load(*case).model
    posterior = sample(model, Settings(draws=DRAWS, workers=1))
    seconds = time.process_time() - start
    assert posterior.diagnostics.reliable, posterior.diagnostics.problems
    values = posterior.draws.only(model.parameters).values
    ess = convergence(values.reshape(len(values), 4, -1))[0].min()
    monitored = [name for name, v in model.variables.items() if model.parameters[v.nodes].any()]
    runs = {module: jags(*case, module, iterations, monitored) for module in JAGS_MODULES}
    costs = {module: (found.setup + found.sampling) / found.ess for module, found in runs.items()}
    best = min(costs, key=costs.__getitem__)
    return {
        "case": f"1,000 effective draws: {name}",
        "evisyn": 1000 * seconds / ess,
        "clock": "cpu",
        "peer": f"JAGS ({best})",
        "peer_seconds": 1000 * costs[best],
    }


def _without(case: Case, source: str) -> Case:
    """With a source such as `y[3]` missing."""
    name, index = source.rstrip("]").split("[")
    values = case[1][name] * 1.0
    values[int(index) - 1] = np.nan
    return case[0], case[1] | {name: values}


def _omissions(name: str, case: Case, targets: list[str], *, each: bool) -> dict:
    """JAGS is scaled to our precision. Unless `each` refit is run, one run stands for all."""
    small = evisyn.load(*case).model.parameters.sum() <= 30
    fitted = evisyn.fit(*case, targets=targets, workers=1, draws=AUDIT_DRAWS if small else None)
    start = time.process_time()
    findings = evisyn.explain(fitted, targets=targets, workers=1).findings
    seconds = time.process_time() - start
    needed = ((findings["sd_without"] / findings["mcse"]) ** 2).groupby(findings["finding"]).min()
    costs = {}
    for module in JAGS_MODULES:
        whole = None if each else jags(*case, module, JAGS_ITERATIONS, targets)
        costs[module] = sum(
            (whole or jags(*_without(case, source), module, JAGS_ITERATIONS, targets)).seconds_for(
                ess
            )
            for source, ess in needed.items()
        )
    best = min(costs, key=costs.__getitem__)
    return {
        "case": f"All {len(needed)} omissions: {name}",
        "evisyn": seconds,
        "clock": "cpu",
        "peer": f"JAGS ({best})",
        "peer_seconds": costs[best],
        "target": "10 times",
        "note": "" if each else "JAGS: one run of the whole model stands for each refit",
    }


def omissions(every: dict[str, Case]) -> list[dict]:
    def of(name: str, targets: list[str], *, each: bool) -> dict:
        return _omissions(name, every[name], targets, each=each)

    return [
        of("HIV in pregnancy", ["e", "h"], each=True),
        of("meta-analysis of 7 small trials", ["mu", "sd"], each=True),
        of("London HIV", ["mu_U"], each=False),
        of("network meta-analysis, 50 trials", ["d"], each=False),
    ]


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
        rows += omissions(every)
    return rows


if __name__ == "__main__":
    for found in run(False, tuple(sys.argv[1:])):
        print(found)

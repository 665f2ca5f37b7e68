"""Posteriors without a source, by each short cut, against a long and separate run of NUTS.

For every parameter it compares the mean, the variance and the two 2.5% tail areas, in units of
their Monte Carlo errors. Run with `python validation/omissions.py [SEED]`.
"""

import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import evisyn
from evisyn.errors import SamplingError
from evisyn.inference.alter.altered import altered_posterior, observed_sources
from evisyn.inference.discrete.ranges import discrete_parameters
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("tests", "benchmarks")]
from jags_models import MODELS
from sampling_models import cases

SOURCES_EACH, REFERENCE_DRAWS, MAX_SIZE = 3, 20_000, 40


def models():
    with TemporaryDirectory() as folder:
        for name, case in MODELS.items():
            (data := Path(folder, "data.txt")).write_text(case["data"])
            yield name, evisyn.load(case["model"], data, dialect=case.get("dialect")).model
    for name, case in cases().items():
        yield name, evisyn.load(*case).model


def omissions():
    """Each model's fit, with some of its omissions and their references."""
    rng = np.random.default_rng(0)
    for name, model in models():
        if not 0 < model.parameters.sum() <= MAX_SIZE or discrete_parameters(model).any():
            continue
        if name == "London HIV" or not model.observed.any():
            continue
        fitted, sources = sample(model, Settings(workers=1)), observed_sources(model)
        count = len(sources) if name == "HIV in pregnancy" else SOURCES_EACH
        for index in rng.permutation(len(sources))[:count]:
            without = model.drop(sources[index].name)
            own = Settings(seed=int(rng.integers(2**31)), draws=REFERENCE_DRAWS, workers=1)
            reference = sample(without, own)
            if without.parameters.any() and reference.diagnostics.reliable:
                yield f"{name}, without {sources[index].name}", fitted, reference


def scores(found, reference):
    nodes = np.flatnonzero(reference.model.parameters)
    own, other = found.values(nodes), reference.values(nodes)
    low, centre, high = np.quantile(other, [0.025, 0.5, 0.975], axis=1)[:, :, None]
    summaries = {
        "mean": lambda x: x,
        "variance": lambda x: (x - centre) ** 2,
        "tails": lambda x: np.vstack([x < low, x > high]) * 1.0,
    }
    for kind, summary in summaries.items():
        a, b = summary(own), summary(other)
        error = np.hypot(found.mcse(a), reference.mcse(b))
        yield kind, (found.mean(a) - reference.mean(b)) / error


def route(posterior):
    diagnostics = posterior.diagnostics
    if posterior.method == "reweighted":
        return "reweighted"
    return "NUTS" if diagnostics.min_ess else "exact"


def compare(chosen, seed):
    found, counts = defaultdict(list), defaultdict(int)
    for name, fitted, reference in chosen:
        settings = Settings(seed=seed, workers=1).for_task(name)
        try:
            without = altered_posterior(fitted, reference.model, settings)
        except SamplingError:
            counts["refused"] += 1
            continue
        counts[route(without)] += 1
        for kind, z in scores(without, reference):
            found[route(without), kind] += z.tolist()
            if np.abs(z).max() > 4:
                print(f"{name} ({route(without)}): {kind} is {np.abs(z).max():.1f} errors out")
    print(dict(counts))
    for (way, kind), z in sorted(found.items()):
        spread = f"mean {np.mean(z):.2f}, SD {np.std(z):.2f}, largest {np.abs(z).max():.1f}"
        print(f"{way}, {kind}: {len(z)} comparisons, {spread}")


if __name__ == "__main__":
    compare(omissions(), int(sys.argv[1]) if sys.argv[1:] else 1)

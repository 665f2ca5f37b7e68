"""Shared by the tests of discrete unknowns and of exact draws."""

import numpy as np
from helpers import assert_close

from evisyn.formats.bugs.compiler import compile_model
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings

GRID = (np.arange(400) + 0.5) / 400


def build(text, **data):
    return compile_model(f"model {{ {text} }}", {k: np.array(v, float) for k, v in data.items()})


def check(model, truths, **options):
    posterior = sample(model, Settings(workers=1), **options)
    assert posterior.diagnostics.reliable, posterior.diagnostics.problems
    assert posterior.model is model
    assert sorted(posterior.draws.nodes) == list(np.flatnonzero(model.parameters))
    for name, truth in truths.items():
        values = posterior.values(model.nodes(name))
        errors = np.maximum(posterior.mcse(values), 1 / values.shape[1])
        for mean, exact, error in zip(values.mean(axis=1), np.ravel(truth), errors, strict=True):
            assert_close(mean, exact, error)
    return posterior


def normalised(weights):
    return weights / weights.sum()

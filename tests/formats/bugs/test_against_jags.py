"""The same models through evisyn and JAGS: means and variances agree within Monte Carlo error."""

import json

import numpy as np
import pytest
from helpers import assert_close
from jags_models import ANSWERS, MODELS

import evisyn
from evisyn.report.result import answer_of

JAGS = json.loads(ANSWERS.read_text())["answers"]


def fitted(name, folder, **options):
    case, data = MODELS[name], folder / "data.txt"
    data.write_text(case["data"])
    return evisyn.fit(
        case["model"],
        data,
        targets=case["watch"],
        dialect=case.get("dialect"),
        workers=1,
        **options,
    )


def check_posterior(name, result):
    assert result.reliable
    posterior = answer_of(result).sample
    assert set(JAGS[name]) == set(
        posterior.model.names(posterior.model.all_nodes(MODELS[name]["watch"]))
    )
    for node, (mean, mean_error, variance, variance_error) in JAGS[name].items():
        values = posterior.values(posterior.model.nodes(node))
        squares = (values - posterior.mean(values)) ** 2
        for ours, theirs, error in (
            (values, mean, mean_error),
            (squares, variance, variance_error),
        ):
            assert_close(posterior.mean(ours)[0], theirs, posterior.mcse(ours)[0], error)


@pytest.mark.parametrize("name", MODELS)
def test_posterior(name, tmp_path):
    check_posterior(name, fitted(name, tmp_path, draws=2000))


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_posterior_in_a_long_run(name, tmp_path):
    check_posterior(name, fitted(name, tmp_path, draws=40_000, seed=2))


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_every_source_is_explained_and_checked(name, tmp_path):
    result = fitted(name, tmp_path, draws=2000)
    sources, target = set(answer_of(result).sample.model.sources), next(iter(JAGS[name]))
    findings = evisyn.explain(result, targets=target, workers=1).findings
    assert set(findings["finding"]) == sources
    assert np.isfinite(findings["mean_without"].astype(float)).any()
    conflicts = evisyn.conflict(result, method="source", workers=1).conflicts
    assert set(conflicts["name"]) == sources
    # A source that nothing else predicts has a reason in place of a p-value.
    assert (conflicts["p"].astype(float).between(0, 1) | (conflicts["note"] != "")).all()

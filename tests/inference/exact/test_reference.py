"""Values computed with pyAgrum 3.3.1."""

import json

import numpy as np
import pytest
from helpers import cli_json, public_file
from numpy.testing import assert_allclose

import evisyn


def close(found, expected):
    found, expected = (np.array(values, dtype=float) for values in (found, expected))
    assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_the_chest_clinic_example():
    tables = cli_json("explain", "example:chest-clinic", "--versus", "lung=yes")
    close([row["probability"] for row in tables["posterior"]], [0.29623844852271, 0.70376155147729])
    costs = {row["finding"]: row["cost_of_omission"] for row in tables["findings"]}
    close([costs["smoke"], costs["dysp"]], [0.02804074311004423, 0.1885329996480298])
    smoker = next(row for row in tables["subsets"] if row["findings"] == ["smoke"])
    close([smoker["normalised_likelihood"], smoker["bayes_factor"]], [4 / 3, 11 / 15])


def test_the_published_entropy_of_bronchitis():
    findings = ["Positive X-ray?=yes", "Dyspnoea?=yes"]
    result = evisyn.explain("example:chest-clinic", targets="Has bronchitis", findings=findings)
    assert result.hypotheses["entropy"][0] == pytest.approx(0.6255, abs=5e-5)


@pytest.mark.parametrize("number", range(7))
def test_reference_cases(number):
    path = public_file("../reference/networks.json")
    if not path.exists():
        pytest.skip("the reference values are not beside the public data")
    case = json.loads(path.read_text())["cases"][number]
    expected = case["results"]
    result = evisyn.explain(
        public_file(case["network"].removeprefix("public/")),
        targets=case["hypothesis"],
        findings=case["evidence"],
        subsets=expected["subsets"][-1]["findings"],
        versus="lung=yes" if "asia" in case["network"] else None,
    )
    tables = result.to_dict()

    def column(table, name, **keys):
        return [row[name] for row in tables[table] if all(row[k] == keys[k] for k in keys)]

    assert column("posterior", "state") == case["states"]
    close(column("posterior", "prior"), expected["prior"])
    close(column("posterior", "probability"), expected["posterior"])
    close(column("hypotheses", "entropy"), expected["entropy"])
    close(np.exp(column("hypotheses", "log_evidence")), expected["p_evidence"])
    for name, without in expected["leave_one_out"].items():
        close(column("findings", "probability_without", finding=name), without)
        close(
            column("findings", "cost_of_omission", finding=name), expected["cost_of_omission"][name]
        )
        for value, posterior in expected["what_if"][name].items():
            close(column("what_if", "probability", finding=name, value=value), posterior)
    assert set(column("min_max", "variable")) == set(expected["min_max"])
    for name, ends in expected["min_max"].items():
        for end in ("min", "max"):
            close(column("min_max", end, variable=name), ends[end])
    for subset in expected["subsets"]:
        rows = [row for row in tables["subsets"] if set(row["findings"]) == set(subset["findings"])]
        close([row["probability"] for row in rows], subset["posterior"])
        if "NL_yes" in subset:
            close(rows[0]["normalised_likelihood"], subset["NL_yes"])
            close(rows[0]["bayes_factor"], subset["bayes_factor_vs_lung_yes"])

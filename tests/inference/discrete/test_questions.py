"""The questions, put to models with discrete unknowns."""

from discrete_checks import GRID, normalised
from helpers import assert_close

import evisyn


def test_explain_frees_a_site_when_its_sighting_is_left_out():
    text = """model { psi ~ dbeta(1, 1)
        for (i in 1:3) { z[i] ~ dbern(psi); y[i] ~ dbin(0.5 * z[i], 2) } }"""
    findings = evisyn.explain(text, {"y": [1, 0, 2]}, targets="z[1]", workers=1).findings
    row = findings.set_index("finding").loc["y[1]"]
    mass = normalised((1 - 0.75 * GRID) * GRID)
    assert_close(row["mean_without"], mass @ GRID, row["mcse"])

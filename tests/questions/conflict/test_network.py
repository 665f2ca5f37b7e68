from pathlib import Path

import pytest

import evisyn

PUMP = Path(__file__).with_name("pump.net")
FINDINGS = {"Vibration": "high", "Temp": "cold", "Flow": "low"}


def test_findings_are_ranked_for_the_named_state():
    def order(target):
        result = evisyn.explain(PUMP, targets=target, findings=FINDINGS)
        return list(dict.fromkeys(result.findings["finding"])), result.summary()

    # By hand: P(severe) is 0.022, but 0.29 without Temp and 0.0017 without Vibration.
    ranked, said = order("Wear=severe")
    assert ranked == ["Temp", "Vibration", "Flow"]
    assert any(sentence.startswith("Important: Temp and Vibration") for sentence in said)
    assert order("Wear")[0] == ["Vibration", "Temp", "Flow"]


@pytest.mark.parametrize("more", [{}, {"Puddle": "no"}])
def test_an_explanation_bears_on_the_conflicting_findings(more):
    """Low flow makes a leak likely, but it is the vibration and the temperature that conflict."""
    result = evisyn.conflict(PUMP, findings=FINDINGS | more)
    assert result.measure > 0
    assert {row["variable"] for row in result.tables["explanations"].rows} <= {"Wear"}
    assert "Leak" not in " ".join(result.summary())


def test_a_state_that_reconciles_the_findings_is_still_offered():
    (row,) = evisyn.conflict(PUMP, findings=FINDINGS).tables["explanations"].rows
    joint = [0.8 * 0.05 * 0.7, 0.15 * 0.5 * 0.2, 0.05 * 0.95 * 0.02]
    assert (row["variable"], row["state"]) == ("Wear", "mild")
    assert row["probability"] == pytest.approx(joint[1] / sum(joint))

import pytest

from evisyn.questions.conflict.checks import Check, Interval, SourceCheck
from evisyn.questions.conflict.words import RankedCheck, sentences


def ranked(name, p, observed=12.0, **more):
    check = SourceCheck(
        name=name,
        sources=(name,),
        element="y[1]",
        p=p,
        mcse=0.001,
        direction=-1,
        observed=observed,
        predicted=Interval(12, 5, 20),
        **more,
    )
    return RankedCheck(check, p, p, 1)


@pytest.mark.parametrize(
    ("observed", "words"),
    [
        (4, "4, lower than the 12 (5 to 20)"),
        (5, "5, at the lower end of the 12"),
        (6, "6, within the 12"),
        (20, "20, at the upper end of the 12"),
        (21, "21, higher than the 12"),
    ],
)
@pytest.mark.parametrize("p", [0.04, 0.4])
def test_a_count_is_placed_truly_against_its_interval(observed, words, p):
    (sentence,) = sentences([ranked("Survey", p, observed)], [])
    assert words in sentence


def test_no_conflict_says_how_many_checks_failed_or_said_little():
    unchecked = [Check(name=name, method="source", failed=name != "G") for name in "DEFG"]
    findings = [ranked("A", 0.001, weak=True), ranked("B", 0.3), ranked("C", 0.6)]
    assert sentences(findings, unchecked) == [
        "No conflict was found in 2 checks. The smallest p is 0.30, for B. But 3 checks failed "
        "(D, E and F), 1 check could say little (A) and 1 check could not be made (G)."
    ]
    for others in ([ranked("B", 0.3)], [ranked("A", 0.01, priors=("q",)), ranked("B", 0.3)]):
        first = sentences(others, unchecked)[0]
        assert first.startswith("No conflict") and "3 checks failed" in first
    assert "But" not in sentences(findings[1:], [])[0]

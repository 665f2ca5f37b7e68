"""Competing columns, ratios in place of logarithms, and misspelt treatments."""

import pytest

from evisyn import InputError
from evisyn.designs.nma.subject import open_trials
from evisyn.formats.tables.reading import parse_table

CONTRASTS = "study,treatment,versus,se"


def opened(header, rows, **options):
    return open_trials(parse_table("\n".join([header, *rows.split(";")]), "trials.csv"), options)


def read(header, rows):
    subject = opened(header, rows)
    return subject.network, list(subject.notes)


def contrasts(header, first, second):
    return read(f"{CONTRASTS},{header}", f"s1,A,P,0.2,{first};s2,B,P,0.15,{second}")


def test_the_user_chooses_between_two_columns_for_one_role():
    table = ("Trial,treatment,r,n,total,age", "s,P,20,100,190,61;s,A,10,90,190,63")
    with pytest.raises(InputError, match=r"'n' and 'total' could each give the n.*n=n"):
        opened(*table)
    assert opened(*table, columns={"n": "n"}).inputs[0].detail == (
        "binary data on 2 treatments from 1 study of 190 patients; "
        "columns: Trial as study, treatment, r as events, n; not used: total and age"
    )


def test_every_role_can_be_named():
    columns = {"study": "a", "treatment": "b", "events": "n", "n": "c"}
    network = opened("a,b,n,c", "s,P,20,100;s,A,10,90", columns=columns).network
    assert sorted(zip(network.value, network.size, strict=True)) == [(10, 90), (20, 100)]


def test_the_outcome_chooses_a_layout():
    table = ("study,treatment,events,n,exposure", "s,P,2,10,7;s,A,1,9,8")
    assert sorted(opened(*table, outcome="rate").network.size) == [7, 8]


@pytest.mark.parametrize(
    ("header", "rows"),
    [("events,n", 's,P,130,"1,250";s,A,96,"1,000"'), ("mean,sd,n", 's,P,1,1,"1,250";s,A,2,1,1000')],
)
def test_thousands_in_counts(header, rows):
    found, clean = (
        opened(f"study,treatment,{header}", some).network
        for some in (rows, rows.replace('"1,', '"1'))
    )
    assert list(found.size) == list(clean.size)


def test_a_standard_error_is_checked_against_sd_and_n():
    def means(se):
        return read("study,treatment,mean,sd,n,se", f"s,P,10,5,100,{se};s,A,8,5,100,")

    with pytest.raises(InputError, match=r"study s, se is 5, but sd and n give 0\.5"):
        means(5)
    assert means(0.52)[1] == []
    adjusted, (note,) = means(0.35)
    assert (sorted(adjusted.size), "The se is used" in note) == ([0.35, 0.5], True)


@pytest.mark.parametrize(
    ("header", "first", "second", "sign"),
    [
        ("effect,lower,upper", "0.70,0.47,1.04", "0.65,0.48,0.87", "line 2.*limits"),
        ("TE,ci.lb,ci.ub", "-0.36,-0.75,0.03", "0.65,0.48,0.87", "line 3.*limits"),
        ("effect,measure", "0.7,HR", "1.2,Hazard ratio", "'measure' calls it one"),
        ("effect,measure", "-0.36,log HR", "0.65,HR", "line 3.*'measure' calls it one"),
        ("effect,sm,lower,upper", "0.7,or,0.31,1.09", "0.65,or,0.36,0.94", "'sm' calls it one"),
        ("effect,OR", "0.7,0.7", "0.65,0.65", "equals column 'OR'"),
    ],
)
def test_ratios_are_refused(header, first, second, sign):
    with pytest.raises(InputError, match=f"{sign}.*natural logarithm"):
        contrasts(header, first, second)


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("effect,measure", "0.36,HR", "-0.43,HR"),
        ("effect,measure", "0.36,log HR", "0.43,lnHR"),
        ("effect,measure", "0.36,MD", "0.43,Mean difference"),
        ("logHR,measure", "0.36,HR", "0.43,HR"),
        ("logHR,HR", "0.36,1.43 (1 to 2)", "0.43,NR"),
        ("effect,HR", "0.36,1.43", "0.43,1.54"),
        ("effect,measure,lower,upper", "0.36,OR,-0.03,0.75", "0.43,OR,0.14,0.72"),
        ("effect,measure,lower,upper", "0.36,OR,0.97,2.12", "0.43,OR,1.15,2.06"),
    ],
)
def test_logarithms_and_differences_pass_without_a_word(header, first, second):
    network, notes = contrasts(header, first, second)
    assert notes == []
    assert 2 * network.value[network.treatment == network.treatments.index("A")] == [0.36]


def test_a_column_of_ratios_is_not_taken_for_the_effects():
    with pytest.raises(InputError, match=r"its heading says so.*natural logarithm"):
        opened(f"{CONTRASTS},HR", "s,A,P,0.2,0.7", columns={"effect": "HR"})


def test_effects_that_might_be_ratios_get_a_warning():
    assert "Every effect is above 0" in contrasts("effect", 0.7, 0.65)[1][0]


@pytest.mark.parametrize(
    ("first", "second", "warned"),
    [
        *(("Placebo", slip, True) for slip in ("Placbo", "placeboo", "Palcebo", "Placebi")),
        ("Usual care", "Usul care", True),
        ("Drug A", "Drug B", False),
        ("TreatA", "TreatB", False),
        ("Aspirin 75", "Aspirin 750", False),
        ("SSRI", "SNRI", False),
        ("Citalopram", "Escitalopram", False),
    ],
)
def test_a_misspelt_treatment_is_pointed_out(first, second, warned):
    rows = f"a,{first},5,50;a,X,7,50;b,{second},6,50;b,X,9,50"
    network, notes = read("study,treatment,events,n", rows)
    assert len(network.treatments) == 3
    assert [first in note and second in note for note in notes] == [True] * warned


def test_treatments_that_one_trial_compares_are_not_misspellings():
    assert read("study,treatment,events,n", "a,FOLFOX,5,50;a,mFolfox,7,50;a,Folfax,6,50")[1] == []

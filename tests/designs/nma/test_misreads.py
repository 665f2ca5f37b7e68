"""Competing columns, ratios in place of logarithms, and misspelt treatments."""

import pytest

from evisyn import InputError
from evisyn.designs.nma.table import read_trials
from evisyn.formats.tables.reading import parse_table

CONTRASTS = "study,treatment,versus,se"


def read(header, rows):
    return read_trials(parse_table("\n".join([header, *rows.split(";")]), "trials.csv"))


def contrasts(header, first, second):
    return read(f"{CONTRASTS},{header}", f"s1,A,P,0.2,{first};s2,B,P,0.15,{second}")


def arms(column, cells):
    rows = ("s1,P,20,100", "s1,A,10,90", "s2,P,30,80", "s2,B,15,70")
    joined = ";".join(f"{row},{cell}" for row, cell in zip(rows, cells.split(","), strict=True))
    return read(f"study,treatment,responders,sampleSize,{column}", joined)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("total", "190,190,150,150"),
        ("n", "100,90,80,70"),
        ("n", ",,,"),
        ("study id", "7,7,8,8"),
        ("study id", "1,2,3,4"),
        ("t", "1,2,1,3"),
        ("t", "12,12,24,24"),
        ("event", "death,death,death,death"),
    ],
)
def test_a_second_column_that_leaves_one_reading_changes_nothing(column, cells):
    (found, notes), (clean, _) = arms(column, cells), arms("remark", "a,b,c,d")
    assert (found.studies, found.treatments, notes) == (clean.studies, clean.treatments, [])
    assert (list(found.value), list(found.size)) == (list(clean.value), list(clean.size))


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("trial", "Smith,Smith,Smith,Smith", "line 4: columns 'study' and 'trial'.*differently"),
        ("trt", "1,2,1,2", "line 5: columns 'treatment' and 'trt'"),
        ("total", "100,95,80,70", "line 3: columns 'total' and 'sampleSize'.*'95' and '90'"),
        ("r", "1,2,1,2", "columns 'r' and 'responders'.*Remove or rename"),
    ],
)
def test_columns_that_disagree_are_refused(column, cells, message):
    with pytest.raises(InputError, match=message):
        arms(column, cells)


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
        ("effect,HR", "0.36,1.43", "0.43,1.54"),
        ("effect,measure,lower,upper", "0.36,OR,-0.03,0.75", "0.43,OR,0.14,0.72"),
        ("effect,measure,lower,upper", "0.36,OR,0.97,2.12", "0.43,OR,1.15,2.06"),
    ],
)
def test_logarithms_and_differences_pass_without_a_word(header, first, second):
    network, notes = contrasts(header, first, second)
    assert notes == []
    assert 2 * network.value[network.treatment == network.treatments.index("A")] == [0.36]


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

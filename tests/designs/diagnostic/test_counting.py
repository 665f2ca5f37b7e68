"""Every patient is counted once, or the table is refused."""

import numpy as np
import pandas as pd
import pytest

from evisyn.designs.diagnostic.reading import Coding, read_study
from evisyn.errors import InputError
from evisyn.formats.tables.reading import parse_table, read_table

TESTS = ("T1", "T2")
COUNTS = [28, 12, 6, 4, 3, 7, 5, 85]
PATTERNS = pd.MultiIndex.from_product(
    [["yes", "no"], ["+", "-"], ["+", "-"]], names=["disease", *TESTS]
).to_frame(index=False)
TABLE = PATTERNS.assign(count=COUNTS)
PATIENTS = PATTERNS.loc[PATTERNS.index.repeat(COUNTS)].reset_index(drop=True)
SERIAL = np.arange(150)


def study(frame, tests=TESTS):
    return read_study(read_table(frame), Coding(tests=tests))


def counts(frame, tests=TESTS):
    return study(frame, tests).counts[:, :2, :2].ravel().tolist()


def margins(test):
    return TABLE.groupby(["disease", test], as_index=False)["count"].sum()


@pytest.mark.parametrize("tests", [(), TESTS])
@pytest.mark.parametrize("numbers", [SERIAL + 1, SERIAL + 101, SERIAL * 7 // 6, SERIAL * 7 % 150])
def test_patients_numbers_are_not_counts(numbers, tests):
    frame = PATIENTS.assign(Number=numbers)
    assert counts(frame, tests) == COUNTS
    assert "each row is one patient" in study(frame, tests).notes[0]


@pytest.mark.parametrize(
    "frame",
    [
        PATIENTS.assign(Number=SERIAL**2 + 40_000),
        PATIENTS.assign(n=SERIAL % 4),
        PATTERNS.assign(N=SERIAL[:8] + 1),
    ],
)
def test_numbers_that_may_not_be_counts_are_refused(frame):
    with pytest.raises(InputError, match="could number the patients or count them"):
        study(frame)


@pytest.mark.parametrize("tests", [(), TESTS])
@pytest.mark.parametrize("name", ["Number of patients", "No. of patients", "Total", "cases", "N"])
def test_other_names_for_the_count(name, tests):
    assert counts(PATTERNS.assign(**{name: COUNTS}), tests) == COUNTS


@pytest.mark.parametrize("tests", [(), TESTS])
@pytest.mark.parametrize("name", ["Anzahl", "Patient no"])
def test_unexplained_numbers_beside_patterns_are_refused(name, tests):
    with pytest.raises(InputError, match=f"'{name}' could hold.*Rename"):
        study(PATTERNS.assign(**{name: COUNTS}), tests)


def test_counts_by_site_are_added():
    sites = pd.concat([TABLE.assign(site=site) for site in "abcd"], ignore_index=True)
    for name in ("n", "Total"):
        assert counts(sites.rename(columns={"count": name})) == [4 * n for n in COUNTS]
    with pytest.raises(InputError, match="'Anzahl' could hold"):
        study(sites.rename(columns={"count": "Anzahl"}))


def test_two_columns_that_could_be_the_counts():
    assert counts(PATTERNS.assign(n=150, patients=COUNTS)) == COUNTS
    with pytest.raises(InputError, match="'n' and 'patients' could hold"):
        study(PATTERNS.assign(n=COUNTS[::-1], patients=COUNTS))


def test_measurements_of_patients_are_not_counts():
    assert counts(PATIENTS.assign(age=20 + SERIAL % 47, total=SERIAL % 9)) == COUNTS
    assert counts(PATTERNS.assign(age=COUNTS, count=1)) == [1] * 8


@pytest.mark.parametrize(
    "extra", [margins("T1"), pd.concat(map(margins, TESTS)), margins("T1").tail(1)]
)
def test_subtotals_are_refused(extra):
    with pytest.raises(InputError, match=r"no result for T\d.*subtotals"):
        study(pd.concat([TABLE, extra], ignore_index=True))


def test_subtotals_among_columns_of_patterns_are_refused():
    table = parse_table("disease,++,+-,-+,--,+?\nyes,28,12,6,4,40\nno,3,7,5,85,10\n", "t")
    with pytest.raises(InputError, match="subtotals"):
        read_study(table, Coding())


def test_patients_who_missed_a_test_are_kept():
    partly = margins("T1").assign(count=[10, 2, 3, 1])  # The first matches by chance.
    split = pd.concat([margins("T1").head(1).assign(count=5)] * 2)
    for extra in (partly, split):
        found = study(pd.concat([TABLE, extra], ignore_index=True))
        assert found.totals.sum() == 150 + extra["count"].sum()


@pytest.mark.parametrize("name", ["id", "Patient No", "record_id"])
def test_rows_pasted_twice_are_refused(name):
    frame = PATIENTS.assign(**{name: SERIAL})
    with pytest.raises(InputError, match=r"'0' has an identical row.*50 in all"):
        study(pd.concat([frame, frame.head(50)], ignore_index=True))


def test_an_id_shared_by_different_rows_is_pointed_out():
    eyes = PATIENTS.assign(id=SERIAL // 2, eye=["left", "right"] * 75)
    assert counts(eyes) == COUNTS
    assert "repeats an id" in study(eyes).notes[0]
    assert not study(PATIENTS.assign(sample="blood")).notes

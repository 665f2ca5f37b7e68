"""Every patient is counted once, or the table is refused."""

import numpy as np
import pandas as pd
import pytest

from evisyn.designs.diagnostic.subject import open_tests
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


def study(frame, tests=TESTS, pool=False, **columns):
    return open_tests(read_table(frame), {"tests": tests, "columns": columns, "pool": pool}).study


def counts(frame, tests=TESTS, **columns):
    return study(frame, tests, **columns).counts[:, :2, :2].ravel().tolist()


def margins(test):
    return TABLE.groupby(["disease", test], as_index=False)["count"].sum()


@pytest.mark.parametrize("tests", [(), TESTS])
@pytest.mark.parametrize("numbers", [SERIAL + 1, SERIAL * 7 % 150, SERIAL**2, SERIAL % 4])
@pytest.mark.parametrize("name", ["Number", "total"])
def test_numbers_beside_single_patients_are_not_taken_for_counts(name, numbers, tests):
    frame = PATIENTS.assign(**{name: numbers})
    with pytest.raises(InputError, match=f"count={name}.*count=none"):
        study(frame, tests)
    assert counts(frame, tests, count="none") == COUNTS


def test_row_numbers_are_not_taken_for_counts():
    with pytest.raises(InputError, match="count=none"):
        study(PATTERNS.assign(N=SERIAL[:8] + 1))


@pytest.mark.parametrize("tests", [(), TESTS])
@pytest.mark.parametrize("name", ["Number of patients", "No. of patients", "Total", "cases", "N"])
def test_other_names_for_the_count(name, tests):
    assert counts(PATTERNS.assign(**{name: COUNTS}), tests) == COUNTS


@pytest.mark.parametrize("tests", [(), TESTS])
@pytest.mark.parametrize("name", ["Anzahl", "Patient no"])
def test_unexplained_numbers_beside_patterns_are_refused(name, tests):
    with pytest.raises(InputError, match=f"count={name}"):
        study(PATTERNS.assign(**{name: COUNTS}), tests)
    assert counts(PATTERNS.assign(**{name: COUNTS}), tests, count=name) == COUNTS


def test_counts_by_site_are_added():
    sites = pd.concat([TABLE.assign(site=site) for site in "abcd"], ignore_index=True)
    for name in ("n", "Total"):
        assert counts(sites.rename(columns={"count": name}), pool=True) == [4 * n for n in COUNTS]
    with pytest.raises(InputError, match="count=Anzahl"):
        study(sites.rename(columns={"count": "Anzahl"}))


@pytest.mark.parametrize("labels", [("Lee, 2019", "Kim, 2020"), (1, 2)])
@pytest.mark.parametrize("name", ["study_no", "First author", "centre"])
def test_counts_that_repeat_across_a_column_are_added_only_when_asked(name, labels):
    both = pd.concat([TABLE.assign(**{name: label}) for label in labels], ignore_index=True)
    both["percent"] = np.arange(16) / 7
    for tests in (TESTS, ["T1"]):
        with pytest.raises(InputError, match=f"'{name}' names 2 studies.*pool=True"):
            study(both, tests)
    assert counts(both, pool=True) == counts(both, study="none") == [2 * n for n in COUNTS]
    [note] = study(both, pool=True).notes
    assert f"'{name}' are added up" in note


def test_adding_up_over_a_test_that_was_not_chosen_is_no_question():
    found = study(TABLE.assign(percent=np.arange(8) / 7, centre="A"), ["T1"])
    assert found.counts.tolist() == [[40, 10, 0], [10, 90, 0]]
    assert not found.notes


def test_two_columns_that_could_be_the_counts():
    assert counts(PATTERNS.assign(n=150, patients=COUNTS), count="patients") == COUNTS
    with pytest.raises(InputError, match="'n' and 'patients' could each"):
        study(PATTERNS.assign(n=COUNTS[::-1], patients=COUNTS))


def test_measurements_of_patients_are_not_counts():
    assert counts(PATIENTS.assign(age=20 + SERIAL % 47, score=SERIAL % 9)) == COUNTS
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
        open_tests(table, {})


def test_patients_who_missed_a_test_are_kept():
    partly = margins("T1").assign(count=[10, 2, 3, 1])  # The first matches by chance.
    split = pd.concat([margins("T1").head(1).assign(count=5)] * 2)
    for extra in (partly, split):
        found = study(pd.concat([TABLE, extra], ignore_index=True))
        assert found.totals.sum() == 150 + extra["count"].sum()


@pytest.mark.parametrize("name", ["id", "Patient No", "record_id"])
def test_rows_pasted_twice_are_refused(name):
    frame = PATIENTS.assign(**{name: SERIAL})
    with pytest.raises(InputError, match="row 151: '0' has a row already"):
        study(pd.concat([frame, frame.head(50)], ignore_index=True))


def test_the_user_says_that_rows_with_one_id_are_separate():
    eyes = PATIENTS.assign(id=SERIAL // 2)
    with pytest.raises(InputError, match="id=none"):
        study(eyes)
    assert counts(eyes, (), id="none") == COUNTS


@pytest.mark.parametrize("seed", range(10))
def test_a_list_of_patients_and_its_tabulation_by_strata_are_told_apart(seed):
    rng = np.random.default_rng(seed)
    rows = PATIENTS.assign(site=rng.integers(1, 4, 150), sex=rng.choice(["m", "f"], 150))
    assert counts(rows.assign(age=rng.integers(20, 90, 150), bmi=rng.normal(25, 3, 150))) == COUNTS
    tabulated = rows.value_counts().reset_index(name="n")
    assert counts(tabulated, pool=True) == COUNTS
    with pytest.raises(InputError, match="count=Anzahl"):
        study(tabulated.rename(columns={"n": "Anzahl"}))

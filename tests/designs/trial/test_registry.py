"""Drafts from ClinicalTrials.gov records."""

import json
import os
import subprocess
import sys
import tomllib

import pytest
from helpers import cli_json, public_file, run_cli

import evisyn
from evisyn import InputError
from evisyn.designs.trial.checks import parse_trial
from evisyn.designs.trial.drafts import UnansweredError, draft_trial
from evisyn.designs.trial.outcomes import counts_behind, outcomes_of
from evisyn.designs.trial.outputs import preview
from evisyn.formats.registry import parse_record


def record(id):
    return parse_record(public_file(f"registry/{id}.json").read_text(encoding="utf-8"))


def arms(trial):
    return [
        (arm.n, arm.events, arm.lost.n if arm.lost else 0)
        for arm in (trial.experimental, trial.control)
    ]


def numbered(record, words):
    return next(one.number for one in outcomes_of(record).usable if words in one.title)


@pytest.mark.parametrize(
    ("share", "n", "whole", "counts"),
    [
        ("83.7", 92, 100, [77]),
        ("0.15", 521, 1, [76, 77, 78, 79, 80]),
        ("53.7", 61, 100, []),
        ("13", 8, 100, [1]),
    ],
)
def test_shares_invert_to_every_count_that_rounds_to_them(share, n, whole, counts):
    assert list(counts_behind(share, n, whole)) == counts


@pytest.mark.parametrize(
    ("id", "words", "answers", "expected"),
    [
        (
            "NCT00716976",
            "Hearing Loss",
            {"experimental": 1, "control": 2},
            [(65, 14, 16), (66, 31, 11)],
        ),
        (
            "NCT00567567",
            "Surgical Response",
            {"experimental": 2, "control": 1},
            [(176, 148, 0), (210, 173, 4)],
        ),
        (
            "NCT02552212",
            "ASDAS-MI",
            {"experimental": 2, "control": 1, "experimental_flow": 2, "control_flow": "placebo"},
            [(159, 75, 0), (158, 11, 0)],
        ),
        (
            "NCT02856893",
            "death",
            {"experimental": 1, "control": 3, "control_flow": 3},
            [(53, 19, 0), (51, 18, 0)],
        ),
        (
            "NCT03694327",
            "Used NRT",
            {
                "experimental": 1,
                "control": 2,
                "experimental_flow": 1,
                "control_flow": 2,
                "unanalysed": "lost",
            },
            [(79, 10, 13), (79, 15, 23)],
        ),
        ("NCT04280705", "death from", {}, [(541, 59, 0), (521, 77, 0)]),
        ("NCT04280705", "New Oxygen", {"unanalysed": "excluded"}, [(75, 27, 0), (63, 28, 0)]),
    ],
)
def test_drafts_have_the_records_counts(id, words, answers, expected):
    trial = draft_trial(record(id), numbered(record(id), words), event="bad", **answers)
    assert arms(trial) == expected
    assert parse_trial(trial.to_toml()) == trial
    assert preview(trial).effects


@pytest.mark.parametrize(
    ("id", "why"), [("NCT01978912", "not randomised"), ("NCT01987596", "crossover")]
)
def test_other_designs_are_refused(id, why):
    result = run_cli("trial", public_file(f"registry/{id}.json"))
    assert result.exit_code == 2 and why in result.stderr


def test_estimates_and_ambiguous_shares_are_not_offered():
    for id, title in (
        ("NCT02856893", "PFS Rate"),
        ("NCT00716976", "Survival"),
        ("NCT04280705", "Mortality"),
    ):
        assert not any(title in one.title for one in outcomes_of(record(id)).usable)


def test_what_the_record_leaves_open_is_asked():
    def asked(id, words, **answers):
        with pytest.raises(UnansweredError) as caught:
            draft_trial(record(id), numbered(record(id), words), **answers)
        return {question.name: question.suggestion for question in caught.value.questions}

    assert list(asked("NCT00716976", "Hearing")) == ["event", "experimental", "control"]
    assert asked("NCT02552212", "ASDAS-MI", event="good", experimental=2, control=1) == {
        "experimental_flow": "CZP 200 mg Q2W",
        "control_flow": "Placebo",
    }
    assert list(asked("NCT04280705", "New Oxygen", event="bad")) == ["unanalysed"]


def test_extension_groups_and_assumed_outcomes():
    groups = {"experimental": 5, "control": 1, "experimental_flow": 3, "control_flow": 1}
    with pytest.raises(InputError, match="did not start together"):
        draft_trial(
            record("NCT02552212"), numbered(record("NCT02552212"), "TEAEs"), event="bad", **groups
        )
    groups = {"experimental": 1, "control": 2, "experimental_flow": 1, "control_flow": 2}
    trial = draft_trial(record("NCT03694327"), 1, event="bad", **groups)
    assert sum("may have been assumed" in note for note in trial.notes) == 2


def invented(id):
    def pair(key, control, treated):
        return [{"groupId": "0", key: control}, {"groupId": "1", key: treated}]

    groups = [{"id": "0", "title": "Placebo"}, {"id": "1", "title": "Drug"}]
    started = {"type": "STARTED", "achievements": pair("numSubjects", "50", "52")}
    measure = {
        "title": "Relapse \\[any\\]",
        "paramType": "NUMBER",
        "unitOfMeasure": "Percentage of participants",
        "groups": [{"id": "0", "title": "drug"}, {"id": "1", "title": "placebo"}],
        "denoms": [{"units": "Participants", "counts": pair("value", "52", "50")}],
        "classes": [
            {
                "denoms": [{"units": "Participants", "counts": pair("value", "48", "50")}],
                "categories": [{"measurements": pair("value", "25.0", "40.0")}],
            }
        ],
    }
    return {
        "protocolSection": {
            "identificationModule": {"nctId": id, "briefTitle": "An invented trial"},
            "designModule": {
                "designInfo": {"allocation": "RANDOMIZED", "interventionModel": "PARALLEL"}
            },
            "armsInterventionsModule": {
                "armGroups": [
                    {"label": "Drug", "type": "EXPERIMENTAL"},
                    {"label": "Placebo", "type": "PLACEBO_COMPARATOR"},
                ]
            },
        },
        "resultsSection": {
            "participantFlowModule": {"groups": groups, "periods": [{"milestones": [started]}]},
            "outcomeMeasuresModule": {"outcomeMeasures": [measure]},
        },
    }


def test_the_command_lists_asks_drafts_and_never_overwrites(tmp_path):
    file, draft = tmp_path / "record.json", tmp_path / "draft.toml"
    file.write_text(json.dumps({"studies": [invented("NCT1")]}))
    assert cli_json("trial", file)["outcomes"][0]["title"] == "Relapse [any]"
    assert "--event" in run_cli("trial", file, "--outcome", 1).stderr
    command = "trial", file, "--outcome", 1, "--event", "bad", "--save-draft", draft
    assert run_cli(*command).exit_code == 0
    assert arms(evisyn.read_trial(draft)) == [(52, 12, 4), (50, 20, 0)]
    assert run_cli(*command).exit_code == 2


def test_several_studies_and_other_json():
    both = json.dumps([invented("NCT1"), invented("NCT2")])
    assert parse_record(both, study="nct2").nct_id == "NCT2"
    for text, why in ((both, "which study"), ("[1]", "not a Clin"), ("{", "not valid JSON")):
        with pytest.raises(InputError, match=why):
            parse_record(text)


def counted_in(layout, **counts):
    """A record of 52 and 50 patients, whose answers are categories or rows."""
    study = invented("NCT1")
    [measure] = study["resultsSection"]["outcomeMeasuresModule"]["outcomeMeasures"]
    values = {
        title: [{"groupId": str(group), "value": n} for group, n in enumerate(pair)]
        for title, pair in counts.items()
    }
    rows = [{"title": t, "categories": [{"measurements": v}]} for t, v in values.items()]
    one_row = [{"categories": [{"title": t, "measurements": v} for t, v in values.items()]}]
    measure |= {"unitOfMeasure": "Participants", "classes": rows if layout == "rows" else one_row}
    return parse_record(json.dumps(study))


@pytest.mark.parametrize("layout", ["rows", "categories"])
def test_patients_counted_as_missing_are_lost(layout):
    study = counted_in(layout, Cured=(20, 15), Ill=(22, 30), Missing=(10, 5))
    assert arms(draft_trial(study, 1, event="good")) == [(52, 20, 10), (50, 15, 5)]


def test_rows_that_are_separate_outcomes_keep_their_denominators():
    study = counted_in("rows", Nausea=(20, 15), Rash=(40, 38), Unknown=(10, 5))
    first = outcomes_of(study).usable[0]
    assert [(tally.events, tally.n) for tally in first.tallies] == [(20, 52), (15, 50)]
    assert first.cautions == ('Those counted as "Unknown" may have no outcome: check.',)


def test_a_draft_printed_in_a_windows_code_page_is_still_toml(tmp_path):
    title, file = "Relief ≥50% (Ménière)", tmp_path / "record.json"
    file.write_text(json.dumps(invented("NCT1")).replace("Relapse", title), encoding="utf-8")

    def printed(*options):
        command = [sys.executable, "-m", "evisyn", "trial", file, *options]
        return subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})

    assert "50% (Ménière)" in printed().decode("cp1252")
    draft = tomllib.loads(printed("--outcome", "1", "--event", "good").decode())
    assert draft["outcome"] == f"{title} [any]"

"""Every kind of subject, put to every verb: an answer that drops nothing, or a clear refusal."""

import shlex
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import cli_json, numbers_of, run_cli

import evisyn
from evisyn import InputError
from evisyn.examples import copy_example, locate
from evisyn.report.result import answer_of

VERBS = ("fit", "explain", "conflict", "voi", "audit", "nma", "trial", "diagnose")
QUESTIONS = set(VERBS[:5])
TEXT = "model { p ~ dbeta(1, 1); for (i in 1:3) { y[i] ~ dbin(p, 20) } }"
# The unused name makes a warning that belongs to the model.
DATA = {"y": [3, 5, 4], "stray": 1}
TRIALS = pd.DataFrame({"study": [*"aabbcc"], "treatment": [*"XYXYXY"], "n": 80})
TRIALS["events"] = [9, 20, 0, 0, 11, 18]
TESTS = pd.DataFrame({"disease": [1, 1, 0, 0], "scan": [*"+-+-"], "count": [20, 5, 3, 30]})
DRAWS = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 2)), columns=["a", "p"])
# In the trial's model, its credibility is an alteration.
TRIAL = {"outcome": "death", "credibility": {"weight": 0.5}}
TRIAL |= {arm: {"name": arm, "n": 90, "events": 9} for arm in ("experimental", "control")}


def altered():
    return evisyn.load(TEXT, DATA).model.weight("y[1]", 0.25).observe("y[2]", 6)


def saved(frame, folder):
    frame.to_csv(folder / "table.csv", index=False)
    return (folder / "table.csv",)


@cache
def earlier(verb):
    given = {"fit": altered(), "nma": TRIALS, "trial": TRIAL, "diagnose": TESTS}[verb]
    options = {"effects": "fixed", "influence": False} if verb == "nma" else {}
    return (getattr(evisyn, verb)(given, seed=7, **options),)


def netcdf(folder):
    earlier("fit")[0].save_draws(folder / "fit.nc")
    return (folder / "fit.nc",)


def model_files(folder):
    (folder / "m.txt").write_text(TEXT.replace("model", "Model"))
    (folder / "d.R").write_text("y <- c(3, 5, 4); stray <- 1")
    return folder / "d.R", folder / "m.txt"


MODEL = (QUESTIONS, "p", "stray")
NETWORK = (QUESTIONS - {"fit"}, "lung=yes", "")
OF_TRIALS = (QUESTIONS | {"nma"}, "effect[2]", "Left out")
OF_TRIAL = (QUESTIONS | {"trial"}, "risk_difference", "")
# Each with the verbs that answer, a target, and words that a warning must carry.
SUBJECTS = {
    "text and data": (lambda _: (TEXT, DATA), *MODEL),
    "files in any order": (model_files, *MODEL),
    "loaded": (lambda _: (evisyn.load(TEXT, DATA),), *MODEL),
    "altered model": (lambda _: (altered(),), *MODEL),
    "result of fit": (lambda _: earlier("fit"), *MODEL),
    "network file": (lambda _: ("example:chest-clinic",), *NETWORK),
    "network": (lambda _: (evisyn.read_network("example:chest-clinic"),), *NETWORK),
    "draws frame": (lambda _: (DRAWS,), {"voi"}, "p", ""),
    "draws arrays": (lambda _: (dict(DRAWS.items()),), {"voi"}, "p", ""),
    "draws file": (lambda folder: saved(DRAWS, folder), {"voi"}, "p", ""),
    "netcdf": (netcdf, {"voi"}, "p", ""),
    "datatree": (lambda _: (earlier("fit")[0].to_datatree(),), {"voi"}, "p", ""),
    "trials frame": (lambda _: (TRIALS,), *OF_TRIALS),
    "trials file": (lambda folder: saved(TRIALS, folder), *OF_TRIALS),
    "result of nma": (lambda _: earlier("nma"), *OF_TRIALS),
    "trial keys": (lambda _: (TRIAL,), *OF_TRIAL),
    "trial": (lambda _: (earlier("trial")[0].trial,), *OF_TRIAL),
    "trial file": (lambda _: (locate("example:metoprolol"),), *OF_TRIAL),
    "result of trial": (lambda _: earlier("trial"), *OF_TRIAL),
    "tests frame": (lambda _: (TESTS,), {"diagnose"}, "scan", ""),
    "diagnosis file": (lambda _: ("example:strongyloides",), {"diagnose"}, "stool", ""),
    "result of diagnose": (lambda _: earlier("diagnose"), {"diagnose"}, "scan", ""),
    "data alone": (lambda folder: model_files(folder)[:1], set(), "p", ""),
    "a number": (lambda _: (3,), set(), "p", ""),
    "a list": (lambda _: ([TEXT],), set(), "p", ""),
    "nothing": (lambda _: (None,), set(), "p", ""),
}


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("name", SUBJECTS)
def test_every_subject_with_every_verb(name, verb, tmp_path):
    make, answering, target, warned = SUBJECTS[name]
    given = make(tmp_path)[: None if verb in QUESTIONS else 1]
    options = {"targets": target} if verb in QUESTIONS else {}
    if verb not in answering:
        with pytest.raises(InputError, match=r"is needed|An input is|column|layout|is missing"):
            getattr(evisyn, verb)(*given, **options)
        return
    inherits, exact = name.startswith("result"), "network" in name
    options |= {} if inherits else {"seed": 7}
    options |= {"method": "source"} if verb == "conflict" else {}
    if not (exact or answering == {"voi"} or (inherits and verb in QUESTIONS)):
        options["draws"] = 2000
    result = getattr(evisyn, verb)(*given, **options)
    run, page = result.provenance, repr(result)
    assert run.seed == (None if exact else 7) and (exact or "seed=7" in run.call)
    assert len(result.inputs) and all(str(read).split(":")[0] in page for read in run.inputs)
    assert not warned or any(warned in warning for warning in result.warnings)
    if name in ("altered model", "result of fit"):
        assert "y[1] has weight 0.25; y[2] is taken to be 6" in page
        assert [row["name"] for row in result.to_dict()["alterations"]] == ["y[1]", "y[2]"]
    else:
        weighted = name in ("trial keys", "trial", "result of trial") and verb != "trial"
        assert bool(run.alterations) == weighted


@pytest.mark.parametrize("verb", sorted(QUESTIONS))
def test_a_fits_verdict_reaches_every_question(verb):
    fit = evisyn.fit(TEXT, DATA)
    subject = fit._subject
    failed = replace(subject.posterior.diagnostics, problems=("It stuck.",), notes=("A tail.",))
    fit._subject = replace(subject, posterior=replace(subject.posterior, diagnostics=failed))
    with pytest.warns(evisyn.UnreliableWarning, match="It stuck."):
        result = getattr(evisyn, verb)(fit, targets="p")
    assert not result.reliable and result.warnings[:2] == ["It stuck.", "A tail."]


def test_an_earlier_fit_is_reused_unless_another_seed_is_asked_for():
    (fit,) = earlier("fit")
    assert (evisyn.fit(fit).draws("p") == fit.draws("p")).all()
    again = evisyn.fit(fit, seed=3)
    assert again.provenance.seed == 3 and (again.draws("p") != fit.draws("p")).any()


def test_the_model_of_a_meta_analysis_has_its_draws_and_its_reference():
    synthesis = evisyn.nma(TRIALS, reference="Y", effects="fixed", influence=False)
    names = answer_of(synthesis).synthesis.network.treatments
    effect = evisyn.fit(synthesis).draws(f"effect[{names.index('X') + 1}]")
    assert effect == pytest.approx(synthesis.draws("X"))
    assert set(evisyn.explain(synthesis).findings["finding"]) == {"a", "c"}


def test_the_report_records_the_dialect_and_every_alteration():
    text = "model { p ~ dbeta(1, 1); y ~ dbin(p, 20); z ~ dbin(p, 9); k <- trunc(-1.5) }"
    model = evisyn.load(text, {"y": 3, "z": 2}, dialect="jags").model.drop("z")
    page = evisyn.fit(model, seed=9).to_html()
    for words in ("(altered)</h1>", "<dd>z is left out", "<dd>JAGS", "<dd>9</dd>", "seed=9"):
        assert words in page


@pytest.mark.parametrize(
    ("example", "verb", "flags"),
    [
        ("exchangeable", "conflict", "--method source --without y[1,1] --seed 4 --draws 1,000"),
        ("antiviral", "voi", "--thresholds 0:40000:20000 --threshold 20,000 --draws 400"),
        (
            "smoking",
            "nma",
            "--no-splits --no-influence --effects Fixed --reference 'No intervention'",
        ),
        ("biliary", "diagnose", "--prevalence 5%-20% --positive + --draws 200"),
        ("chest-clinic", "explain", "--target lung=yes --finding 'xray=(0.8 0.2)'"),
    ],
)
def test_the_recorded_command_gives_the_same_tables(example, verb, flags, tmp_path, monkeypatch):
    main = copy_example(example, tmp_path / "my files")
    first = cli_json(verb, main, *shlex.split(flags), "--out", report := tmp_path / "r.html")
    command = report.read_text("utf-8").partition("<dt>Command</dt><dd><code>")[2].partition("<")[0]
    monkeypatch.chdir(main.parent)
    assert str(tmp_path) not in command
    assert cli_json(*shlex.split(command.replace("&#39;", "'"))[1:]) == first


def test_the_recorded_call_gives_the_same_tables():
    fit = evisyn.fit("example:exchangeable", seed=5, draws=800)
    result = evisyn.voi(fit, targets="theta[1]", parameters=[["theta[2]", "theta[3]"]])
    assert result.provenance.command is None
    assert eval(result.provenance.call).to_dict() == result.to_dict()


@pytest.mark.parametrize(
    ("verb", "subject", "options", "message"),
    [
        ("explain", "example:chest-clinic", {"draws": 500}, "`draws=` does not apply to a Bay"),
        ("audit", "example:chest-clinic", {"dialect": "jags"}, "`dialect=` does not apply"),
        ("explain", "example:hiv", {"variables": "a"}, "`variables=` does not apply to a BUGS"),
        ("explain", "example:hiv", {"level": 0.9}, "`level=` applies only with `what_if=`"),
        ("conflict", "example:hiv", {"nuisance": "shared", "method": "source"}, "applies only"),
        ("voi", DRAWS, {"targets": "p", "draws": 500}, "does not apply to a table of draws"),
        ("voi", DRAWS, {"targets": "p", "sheet": "A"}, "has no sheet"),
        ("fit", "example:smoking", {"dialect": "bugs"}, "does not apply to a table of trials"),
        ("fit", "example:hiv", {"target": "a"}, "no option called target. Did you mean targets"),
        ("fit", "example:hiv", {"targets": 3}, "`targets=` is 3, but must be a name"),
        ("nma", "example:smoking", {"splits": "no"}, "must be True or False"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(verb, subject, options, message):
    with pytest.raises(InputError, match=message):
        getattr(evisyn, verb)(subject, **options)


def test_it_is_too_late_to_say_how_to_read_a_result():
    with pytest.raises(InputError, match="`outcome=` is for reading a file"):
        evisyn.nma(*earlier("nma"), outcome="rate")


def test_one_parser_serves_python_and_the_command_line(tmp_path):
    table = TESTS.assign(scan=[">=5", "<5"] * 2)
    (file,) = saved(table, tmp_path)
    with warnings.catch_warnings(action="ignore"):
        expected = evisyn.diagnose(table, positive={"scan": ">=5"}, draws=200).to_dict()
    for typed in ("scan=>=5", ">=5"):
        found = cli_json("diagnose", file, "--positive", typed, "--draws", 200)
        assert found["post_test"] == expected["post_test"]
        same = evisyn.diagnose(table, positive=typed, draws=200).to_dict()
        assert numbers_of(same) == numbers_of(expected)
    assert "--positive is" in run_cli("diagnose", file, "--positive", "scan=").stderr


def test_a_result_passes_its_choices_to_its_own_verb():
    (fixed,) = earlier("nma")
    assert evisyn.nma(fixed).to_dict() == fixed.to_dict()
    assert "influence=False" in evisyn.nma(fixed, better="lower").provenance.call
    first = evisyn.diagnose(TESTS, prevalence=0.1, draws=200)
    assert evisyn.diagnose(first, threshold=0.2).post_test.equals(first.post_test)


@pytest.mark.parametrize("findings", [{}, {"xray": [0.8, 0.2]}, {"xray": np.str_("yes")}])
def test_no_command_is_recorded_that_would_give_other_numbers(findings):
    result = evisyn.explain("example:chest-clinic", findings=findings)
    run, tables = result.provenance, result.to_dict()
    assert eval(run.call).to_dict() == tables
    assert run.command is None or cli_json(*shlex.split(run.command)[1:]) == tables


def test_recorded_switches_and_amounts_can_be_typed():
    diagnosed = evisyn.diagnose("example:biliary", pool=False, draws=200)
    valued = evisyn.voi("example:antiviral", population=2.125, draws=400)
    for result in (diagnosed, valued):
        assert run_cli(*shlex.split(result.provenance.command)[1:]).exit_code == 0

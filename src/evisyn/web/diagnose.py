"""The Tests page: a typed table, a patient's results, and the answer under each model."""

import csv
import re
from dataclasses import replace
from io import StringIO
from pathlib import Path

from fastapi import APIRouter, Response
from pydantic import BaseModel

from evisyn.api.diagnose import diagnose
from evisyn.designs.beliefs import read_belief, read_probability
from evisyn.designs.diagnostic.reading import Coding, read_study
from evisyn.designs.diagnostic.result import DiagnosticResult
from evisyn.designs.diagnostic.study import NOT_DONE
from evisyn.errors import InputError
from evisyn.examples import PREFIX, example
from evisyn.formats.project.diagnosis_file import DiagnosisFile
from evisyn.formats.project.toml_files import parse_toml
from evisyn.formats.tables.reading import parse_table, read_table
from evisyn.formats.text import read_text
from evisyn.inference.settings import Progress
from evisyn.web.downloads import Format, download
from evisyn.web.render import Reply, findings_html, fragment, tabbed
from evisyn.web.uploads import Stored
from evisyn.web.work import Recent, WhileWanted, beside

router = APIRouter(prefix="/tests")
_RESULTS: Recent[DiagnosticResult] = Recent(6)


class Form(BaseModel, frozen=True):
    """The fields, as typed. Those from `positive` on have one entry a line."""

    title: str = ""
    table: str = ""
    prevalence: str = ""
    threshold: str = ""
    design: str = ""
    disease: str = ""
    tests: str = ""
    positive: str = ""
    levels: str = ""
    priors: str = ""
    dependent: str = ""


class View(BaseModel):
    """`results` are the patient's, by test."""

    form: Form
    results: dict[str, str] = {}
    tab: str = ""


class Opened(BaseModel):
    files: str


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _by_name(text: str, example: str, *, bare: bool = False) -> dict[str, str]:
    """If `bare`, a value without a name (such as >=5) serves all, and goes under the empty name."""
    named: dict[str, str] = {}
    for line in _lines(text):
        name, _, value = (part.strip() for part in line.partition("="))
        if bare and not re.match("[^<>=]+=", line):
            name, value = "", line
        if not (name or bare) or not value or name in named:
            raise InputError(f"Write one entry a line, each name once, like {example}.")
        named[name] = value
    return named


def _diagnosed(form: Form, progress: Progress) -> DiagnosticResult:
    """The fields are read one by one first, so that a message can go beside its own."""
    prevalence, threshold = form.prevalence.strip() or None, form.threshold.strip() or None
    disease, tests = form.disease.strip() or None, _lines(form.tests.replace(",", "\n"))
    if prevalence:
        with beside("prevalence"):
            read_belief(prevalence, "The pre-test probability")
    if threshold:
        with beside("threshold"):
            read_probability(threshold, "The threshold")
    with beside("positive"):
        positive = _by_name(form.positive, "scan = raised", bare=True)
    with beside("levels"):
        graded = _by_name(form.levels, "scan = low, middle, high")
        levels = {name: [part.strip() for part in text.split(",")] for name, text in graded.items()}
    with beside("priors"):
        priors = _by_name(form.priors, "stool.sensitivity = 0.05-0.45")
    with beside("table"):
        table = parse_table(form.table, "The table")
        coding = Coding(disease=disease, tests=tests, positive=positive, levels=levels)
        study = read_study(table, coding)
    about_priors = priors or form.dependent.strip() or not study.gold_standard
    with beside("priors" if about_priors else "prevalence"):
        result = diagnose(
            table,
            prevalence=prevalence,
            threshold=threshold,
            design=form.design or None,
            disease=disease,
            tests=tests,
            positive=positive,
            levels=levels,
            priors=priors,
            dependent=_lines(form.dependent),
            progress=progress,
        )
    return replace(result, title=form.title.strip() or result.title)


def _result(view: View, progress: Progress) -> DiagnosticResult:
    return _RESULTS.get(view.form, lambda: _diagnosed(view.form, progress))


def _as_text(path: Path) -> str:
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_text(path)
    table, text = read_table(path), StringIO()
    rows = zip(*map(table.text, table.columns), strict=True)
    csv.writer(text, lineterminator="\n").writerows([table.columns, *rows])
    return text.getvalue()


@router.post("/open")
def open_file(opened: Opened, uploads: Stored) -> Reply:
    path = uploads.get(opened.files).only
    if not opened.files.startswith(PREFIX):
        return {"form": Form(title=path.stem, table=_as_text(path))}
    title, priors = example(opened.files).description, {}
    if path.suffix == ".toml":
        file = parse_toml(read_text(path), DiagnosisFile, path.name)
        path, priors = path.with_name(file.table), file.flat_priors()
    rows = [line for line in _lines(_as_text(path)) if not line.startswith("#")]
    stated = [f"{name} = {prior}" for name, prior in priors.items()]
    return {"form": Form(title=title, table="\n".join(rows), priors="\n".join(stated))}


@router.post("/answer")
def answer(view: View, progress: WhileWanted) -> Reply:
    result = _result(view, progress)
    study = result.findings.study
    choices = {t: (*levels, NOT_DONE) for t, levels in zip(study.tests, study.levels, strict=True)}
    picked = {
        test: view.results[test] if view.results.get(test) in offered else offered[0]
        for test, offered in choices.items()
    }
    place = [choices[test].index(value) for test, value in picked.items()]
    pattern = study.patterns[study.results.tolist().index(place)]
    rows = [row for row in result.findings.post_test if row["results"] == pattern]
    return {
        "html": {
            "patient": fragment("tests_parts", "patient", choices=choices, picked=picked),
            "headline": fragment("tests_parts", "headline", rows=rows, result=result),
            "findings": findings_html(result),
        }
    }


@router.post("/section")
def section(view: View, progress: WhileWanted) -> Reply:
    return tabbed(_result(view, progress).sections(), view.tab)


@router.post("/download/{format}")
def download_result(format: Format, view: View, progress: WhileWanted) -> Response:
    return download(_result(view, progress), format)

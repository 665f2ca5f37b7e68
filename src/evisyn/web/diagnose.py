"""The Tests page: a typed table, a patient's results, and the answer under each model."""

import csv
import re
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from evisyn.designs.diagnostic.options import DiagnoseOptions
from evisyn.designs.diagnostic.study import NOT_DONE
from evisyn.designs.diagnostic.subject import DiagnosticSubject, read_diagnosis_file
from evisyn.designs.diagnostic.verb import DiagnosticResult, diagnose
from evisyn.errors import beside
from evisyn.examples import PREFIX, example
from evisyn.formats.kinds import kind_of_file
from evisyn.formats.tables.reading import parse_table, read_table
from evisyn.formats.text import read_text
from evisyn.inputs import open_input
from evisyn.options.declaration import declared, parsed
from evisyn.options.shared import Progress
from evisyn.report.result import answer_of
from evisyn.web.downloads import Format, download
from evisyn.web.render import Reply, findings_html, fragment, on_pages, tabbed
from evisyn.web.uploads import Stored, Upload
from evisyn.web.work import Recent, WhileWanted

router = APIRouter(prefix="/tests")
_RESULTS: Recent[DiagnosticResult] = Recent(6)
_ONE_VALUE = ("prevalence", "threshold", "design", "disease", "concentration")
_ONE_A_LINE = ("positive", "levels", "columns", "priors", "dependent")


class Form(BaseModel, frozen=True):
    """The fields, as typed. Those from `positive` on have one entry a line."""

    title: str = ""
    table: str = ""
    prevalence: str = ""
    threshold: str = ""
    design: str = ""
    disease: str = ""
    concentration: str = ""
    no_gold_standard: bool = False
    pool: bool = False
    tests: str = ""
    positive: str = ""
    levels: str = ""
    columns: str = ""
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


def _diagnosed(form: Form, progress: Progress) -> DiagnosticResult:
    with beside("table"):
        table = parse_table(form.table, "The table")
    typed: dict[str, Any] = {
        **{key: getattr(form, key).strip() or None for key in _ONE_VALUE},
        **{key: _lines(getattr(form, key)) for key in _ONE_A_LINE},
        "tests": _lines(form.tests.replace(",", "\n")),
        "gold_standard": False if form.no_gold_standard else None,
        "pool": form.pool or None,
    }
    options = parsed(DiagnoseOptions, typed)
    with beside("table"):
        subject = open_input([table], ("tests",), options)
    with beside("priors"):
        titled = replace(subject, title=form.title.strip() or subject.title)
        return diagnose(titled, progress=progress, **options)


def _result(view: View, progress: Progress) -> DiagnosticResult:
    return _RESULTS.get(view.form, lambda: _diagnosed(view.form, progress))


def _as_text(path: Path, sheet: str | None) -> str:
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_text(path)
    table, text = read_table(path, sheet=sheet), StringIO()
    rows = zip(*map(table.text, table.columns), strict=True)
    csv.writer(text, lineterminator="\n").writerows([table.columns, *rows])
    return text.getvalue()


@router.post("/open")
def open_file(opened: Opened, uploads: Stored) -> Reply:
    """A table, or a diagnosis file with its table, as the form's fields."""
    upload, title, options = uploads.get(opened.files), None, dict[str, Any]()
    files = [path for path in upload.paths if kind_of_file(path) == "tests"]
    path = Upload(tuple(files)).only if files else upload.only
    if files:
        path, title, options = read_diagnosis_file(path)
    table, known = _as_text(path, options.get("sheet")), declared(DiagnoseOptions)
    if opened.files.startswith(PREFIX):
        title, table = example(opened.files).description, re.sub(r"(?m)^#.*\n", "", table).strip()
    fields: dict[str, Any] = {
        key: "\n".join((known[key].arguments(key, options[key]) or [])[1::2])
        for key in (*_ONE_VALUE, *_ONE_A_LINE, "tests")
        if options.get(key)
    }
    if files and not options.get("gold_standard"):
        subject = open_input(files, ("tests",))
        assert isinstance(subject, DiagnosticSubject)
        fields["no_gold_standard"] = not subject.study.gold_standard
    pool = bool(options.get("pool"))
    return {"form": Form(title=title or path.stem, table=table, pool=pool, **fields)}


@router.post("/answer")
def answer(view: View, progress: WhileWanted) -> Reply:
    result = _result(view, progress)
    found = answer_of(result).assessment
    study = found.study
    choices = {t: (*levels, NOT_DONE) for t, levels in zip(study.tests, study.levels, strict=True)}
    picked = {
        test: view.results[test] if view.results.get(test) in offered else offered[0]
        for test, offered in choices.items()
    }
    place = [choices[test].index(value) for test, value in picked.items()]
    pattern = study.patterns[study.results.tolist().index(place)]
    rows = [row for row in found.post_test if row["results"] == pattern]
    return {
        "html": {
            "patient": fragment("tests_parts", "patient", choices=choices, picked=picked),
            "headline": fragment("tests_parts", "headline", rows=rows, found=found),
            "findings": findings_html(result),
        }
    }


@router.post("/section")
def section(view: View, progress: WhileWanted) -> Reply:
    return tabbed(on_pages(_result(view, progress)).sections(), view.tab)


@router.post("/download/{format}")
def download_result(format: Format, view: View, progress: WhileWanted) -> Response:
    return download(_result(view, progress), format)

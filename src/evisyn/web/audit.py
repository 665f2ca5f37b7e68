"""The Audit page: choose what to ask of some files, follow the job, and read its report."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from evisyn.asking import ask
from evisyn.designs.nma.subject import TrialsSubject
from evisyn.errors import FieldError, InputError
from evisyn.inputs import open_input
from evisyn.options.declaration import parsed
from evisyn.options.shared import ModelOptions, Progress
from evisyn.phrases import listed
from evisyn.provenance import KINDS, InputRead, Kind
from evisyn.questions.voi.problem import group_members
from evisyn.registry import verbs
from evisyn.report.answer import Answer
from evisyn.report.result import Result
from evisyn.subjects.draws import DrawsSubject
from evisyn.subjects.model import ModelSubject
from evisyn.web.downloads import Format, attachment
from evisyn.web.jobs import Finished, Job, Jobs
from evisyn.web.render import Reply, fragment, tabs
from evisyn.web.uploads import Stored, leaves_folder
from evisyn.web.work import Recent

router = APIRouter(prefix="/audit")
_KINDS: tuple[Kind, ...] = ("model", "draws", "trials", "network", "tests")
_PAGES = {"network": "Network", "tests": "Tests"}
# The fields of the form that are options of the same name.
_FIELDS = {
    "audit": ("seed", "draws", "dialect"),
    "nma": ("seed", "draws", "reference", "better", "effect_prior", "heterogeneity_prior"),
    "voi": ("seed", "threshold", "cohort"),
}


class Form(BaseModel):
    """The fields, as typed. `targets` are the ticked names, and `more` any typed ones."""

    targets: list[str] = []
    more: str = ""
    role: str = "targets"
    costs: str = ""
    effects: str = ""
    threshold: str = ""
    cohort: str = ""
    pooling: str = "random"
    reference: str = ""
    better: str = ""
    effect_prior: str = ""
    heterogeneity_prior: str = ""
    dialect: str = ""
    columns: str = ""
    seed: str = ""
    draws: str = ""


class View(BaseModel):
    files: str
    form: Form = Form()


class Watched(BaseModel):
    job: str
    tab: str = ""


@dataclass(frozen=True)
class _Opened:
    """`names` can be chosen (as targets, or as the reference treatment), and `chosen` are those
    that the file chooses itself. `unused` files were opened with an analysis file that does not
    name them."""

    verb: str
    title: str
    inputs: tuple[InputRead, ...]
    paths: tuple[Path, ...]
    unused: tuple[Path, ...]
    names: tuple[str, ...]
    chosen: tuple[str, ...] = ()


_OPENED: Recent[_Opened] = Recent(16)


def open_paths(given: tuple[Path, ...], **reading: object) -> _Opened:
    paths = tuple(path for path in given if path.suffix.lower() == ".toml") or given
    if paths != given and len(paths) > 1:
        raise InputError(
            f"Open one analysis file at a time, not {listed([p.name for p in paths])}."
        )
    subject = open_input(paths, _KINDS, parsed(ModelOptions, reading))
    read = {one.file for one in subject.inputs}
    unused = tuple(path for path in given if path.name not in read and path not in paths)
    opened = partial(
        _Opened, title=subject.title, inputs=subject.inputs, paths=paths, unused=unused
    )
    if isinstance(subject, TrialsSubject):
        return opened("nma", names=tuple(subject.network.treatments))
    if isinstance(subject, DrawsSubject):
        table, chosen = subject.table, tuple(subject.file.targets if subject.file else ())
        names = [c.partition("[")[0] or c for c in table.columns if c not in table.incidental]
        # The file's targets come first, so that the form sends them back whole and in their order.
        return opened("voi", names=tuple(dict.fromkeys([*chosen, *names])), chosen=chosen)
    if not isinstance(subject := subject.as_model() or subject, ModelSubject):
        raise InputError(
            f"This is {KINDS[subject.kind]}. Open it on the {_PAGES[subject.kind]} page."
        )
    model, chosen = subject.model, subject.analysis.targets
    names = [v.name for v in model.variables.values() if model.unknown[v.nodes].any()]
    names.sort(key=str.casefold)
    return opened("audit", names=tuple(dict.fromkeys([*chosen, *names])), chosen=chosen)


def _opened(view: View, uploads: Stored) -> _Opened:
    upload, dialect, roles = uploads.get(view.files), view.form.dialect or None, _roles(view.form)
    read = partial(open_paths, upload.paths, dialect=dialect, columns=roles)
    return _OPENED.get((upload, dialect, roles), read)


def _roles(form: Form) -> tuple[str, ...]:
    return tuple(filter(str.strip, form.columns.splitlines()))


def _analyse(opened: _Opened, keywords: dict[str, Any], progress: Progress) -> Result[Answer]:
    """Call this in a process of its own, because it changes the working directory."""
    # `voi` takes a column whose name looks like a file's for that file.
    os.chdir(opened.paths[0].parent)
    return ask(verbs()[opened.verb], opened.paths, {**keywords, "progress": progress})


def _names(form: Form, field: str) -> list[str]:
    text = getattr(form, field)
    return list(group_members(text)) if text.strip() else []


def _keywords(opened: _Opened, form: Form) -> dict[str, Any]:
    """The form in the library's words. A field that cannot be read is refused at once."""
    targets = [*form.targets, *_names(form, "more")]
    typed: dict[str, Any] = {key: getattr(form, key).strip() for key in _FIELDS[opened.verb]}
    if opened.verb == "voi":
        # A file's own targets come with its loss, which naming them again would reset.
        own = form.role == "targets" and targets == [*opened.chosen]
        role = "net_benefit" if form.role == "net_benefit" else "targets"
        named = {role: [] if own else targets} | {k: _names(form, k) for k in ("costs", "effects")}
        for field, names in named.items():
            if any(map(leaves_folder, names)):
                raise FieldError(
                    "Name columns here, not files.", "more" if field == role else field
                )
        typed |= named
    else:
        typed |= {"effects": form.pooling} if opened.verb == "nma" else {"targets": targets}
    typed["columns"] = _roles(form)
    keywords = {key: value for key, value in typed.items() if value}
    parsed(verbs()[opened.verb].options, keywords)
    return keywords


def _jobs(request: Request) -> Jobs:
    jobs: Jobs = request.app.state.jobs
    return jobs


def _finished(job: Job | None) -> Finished:
    if job is None or not isinstance(job.outcome, Finished):
        raise InputError("There is no finished report. Run the analysis, and let it end.")
    return job.outcome


@router.post("/open")
def open_files(view: View, uploads: Stored) -> Reply:
    subject = _opened(view, uploads)
    return {
        "chosen": subject.chosen,
        "html": {
            "title": fragment("widgets", "title", text=subject.title),
            "choices": fragment("audit_parts", "choices", subject=subject),
        },
    }


@router.post("/start")
def start(view: View, uploads: Stored, request: Request) -> Reply:
    subject = _opened(view, uploads)
    return {"job": _jobs(request).start(partial(_analyse, subject, _keywords(subject, view.form)))}


@router.post("/status")
def status(watched: Watched, uploads: Stored, request: Request) -> Reply:
    job = _jobs(request).get(watched.job)
    if job is None:
        return {"status": "forgotten"}
    reply: Reply = {"status": job.status, "stage": job.stage, "done": job.done}
    if reply["status"] == "failed":
        reply["message"] = uploads.shown(str(job.outcome))
    return {**reply, "findings": job.findings}


@router.post("/cancel")
def cancel(watched: Watched, request: Request) -> Reply:
    if job := _jobs(request).get(watched.job):
        job.cancelled.set()
    return {}


@router.post("/section")
def section(watched: Watched, request: Request) -> Reply:
    sections = _finished(_jobs(request).get(watched.job)).sections
    chosen, bar = tabs(list(sections), watched.tab)
    return {"html": {"tabs": bar, "section": sections[chosen]}}


@router.post("/download/{format}")
def download_result(format: Format, watched: Watched, request: Request) -> Response:
    finished = _finished(_jobs(request).get(watched.job))
    return attachment(finished.title, format, finished.files[format])

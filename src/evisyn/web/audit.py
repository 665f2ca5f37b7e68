"""The Audit page: choose what to ask of some files, follow the job, and read its report."""

import re
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from evisyn.designs.trial import FieldError
from evisyn.errors import InputError
from evisyn.inference.settings import Settings
from evisyn.questions.voi.problem import group_members
from evisyn.web.downloads import Format, attachment
from evisyn.web.jobs import Finished, Job, Jobs
from evisyn.web.render import Reply, fragment, tabs
from evisyn.web.subjects import Subject, subject_of
from evisyn.web.uploads import Stored, leaves_folder
from evisyn.web.work import Recent, beside

router = APIRouter(prefix="/audit")
_SUBJECTS: Recent[Subject] = Recent(16)


class Form(BaseModel):
    """The fields, as typed. `targets` are the ticked names, and `more` any typed ones."""

    targets: list[str] = []
    more: str = ""
    role: str = "targets"
    costs: str = ""
    effects: str = ""
    threshold: str = ""
    pooling: str = "random"
    reference: str = ""
    better: str = ""
    effect_prior: str = ""
    heterogeneity_prior: str = ""
    dialect: str = ""
    seed: str = ""
    draws: str = ""


class View(BaseModel):
    files: str
    form: Form = Form()


class Watched(BaseModel):
    job: str
    tab: str = ""


def _subject(view: View, uploads: Stored) -> Subject:
    upload, dialect = uploads.get(view.files), view.form.dialect or None
    try:
        return _SUBJECTS.get((upload, dialect), lambda: subject_of(upload.paths, dialect))
    except InputError as error:
        raise FieldError(str(error), "dialect") if "--dialect" in str(error) else error from None


def _whole(form: Form, field: str) -> dict[str, int]:
    text = getattr(form, field).strip()
    if not text:
        return {}
    if not re.fullmatch(r"[0-9]{1,18}|[0-9]{1,3}([, ][0-9]{3}){1,4}", text):
        raise FieldError(f"{text[:30]} is not a whole number.", field)
    return {field: int(re.sub(r"\D", "", text))}


def _amount(form: Form, field: str, example: str) -> dict[str, float]:
    text = getattr(form, field).strip()
    if not text:
        return {}
    # Only in a sum of money is 1,500 surely not one and a half.
    whole = "[0-9]*|[1-9][0-9]{0,2}([, ][0-9]{3})+" if field == "threshold" else "[0-9]*"
    if not re.fullmatch(rf"({whole})(\.[0-9]+)?", text):
        raise FieldError(f"{text[:30]} is not a number such as {example}.", field)
    return {field: float(re.sub("[, ]", "", text))}


def _names(form: Form, field: str) -> list[str]:
    text = getattr(form, field)
    return list(group_members(text)) if text.strip() else []


def _of_draws(form: Form, targets: list[str]) -> dict[str, Any]:
    role = "net_benefit" if form.role == "net_benefit" else "targets"
    named = {role: targets, "costs": _names(form, "costs"), "effects": _names(form, "effects")}
    for field, names in named.items():
        if any(map(leaves_folder, names)):
            raise FieldError("Name columns here, not files.", "more" if field == role else field)
    given = {key: names for key, names in named.items() if names}
    return {**given, **_amount(form, "threshold", "20000")}


def _keywords(subject: Subject, form: Form) -> dict[str, Any]:
    """The form in the library's words."""
    seed, draws = _whole(form, "seed"), _whole(form, "draws")
    with beside("draws"):
        Settings(draws=draws.get("draws"))
    targets = [*form.targets, *_names(form, "more")]
    if subject.verb == "voi":
        # A file's own targets come with its loss, which naming them again would reset.
        own = form.role == "targets" and targets == [*subject.chosen]
        return {**_of_draws(form, [] if own else targets), **seed}
    if subject.verb == "nma":
        choices = {"reference": form.reference or None, "better": form.better or None}
        priors = _amount(form, "effect_prior", "2.5") | _amount(form, "heterogeneity_prior", "0.5")
        return {"effects": form.pooling, **choices, **priors, **seed, **draws}
    return {"targets": targets, "dialect": form.dialect or None, **seed, **draws}


def _jobs(request: Request) -> Jobs:
    jobs: Jobs = request.app.state.jobs
    return jobs


def _finished(job: Job | None) -> Finished:
    if job is None or not isinstance(job.outcome, Finished):
        raise InputError("There is no finished report. Run the analysis, and let it end.")
    return job.outcome


@router.post("/open")
def open_files(view: View, uploads: Stored) -> Reply:
    subject = _subject(view, uploads)
    names = [path.name for path in uploads.get(view.files).paths if path not in subject.unused]
    return {
        "chosen": subject.chosen,
        "html": {
            "title": fragment("widgets", "title", text=subject.title),
            "choices": fragment("audit_parts", "choices", subject=subject, files=names),
        },
    }


@router.post("/start")
def start(view: View, uploads: Stored, request: Request) -> Reply:
    subject = _subject(view, uploads)
    return {"job": _jobs(request).start(partial(subject.analyse, _keywords(subject, view.form)))}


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

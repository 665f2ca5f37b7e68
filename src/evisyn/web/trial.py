"""The Trial page. Every request carries the whole trial, and every edit returns a new one."""

from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from evisyn.api.trial import trial as appraise
from evisyn.designs import trial as design
from evisyn.designs.trial import Estimates, FieldError, Option, Trial
from evisyn.designs.trial.export import title_of
from evisyn.designs.trial.flow import ARMS, TRIAL
from evisyn.designs.trial.priors import Scale
from evisyn.designs.trial.result import TrialResult
from evisyn.designs.trial.words import sentences
from evisyn.errors import InputError
from evisyn.formats import registry
from evisyn.formats.text import read_text
from evisyn.inference.settings import Progress
from evisyn.web import drawings
from evisyn.web.downloads import Format, attachment, download
from evisyn.web.render import Reply, findings_html, fragment, section_html, tabs
from evisyn.web.uploads import Stored
from evisyn.web.work import Recent, WhileWanted, beside

router = APIRouter(prefix="/trial")
_RESULTS: Recent[TrialResult] = Recent(24)
_DIAGRAM_TAB = "Influence diagram"
_ANSWERS = ("event", *ARMS, *(f"{key}_flow" for key in ARMS), "unanalysed")


class View(BaseModel):
    """A trial, the selected cohort, and the directive whose form is open."""

    trial: dict[str, Any]
    cohort: str = TRIAL
    directive: str = ""
    tab: str = ""
    estimand: str = "itt"


class Edit(View):
    values: dict[str, str | bool] = {}


class NewTrial(BaseModel):
    values: dict[str, str | bool]


class Opened(BaseModel):
    """`values` are the answers so far, if the file is a registry record."""

    files: str
    values: dict[str, str] = {}


class Belief(BaseModel):
    text: str
    scale: Scale


def _editor(trial: Trial, cohort: str, directive: str = "") -> Reply:
    tree = design.cohorts(trial)
    while cohort not in tree:
        cohort = cohort.rpartition("/")[0] or TRIAL
    options = design.options(trial, cohort)
    opened = next((o for o in options if o.directive == directive and not o.refusal), None)
    lineage = [one.label for id, one in tree.items() if f"{cohort}/".startswith(f"{id}/")]
    if opened:
        panel = fragment("trial_parts", "form", lineage=lineage, option=opened)
    else:
        permitted = [option for option in options if not option.refusal]
        refused = _by_reason(option for option in options if option.refusal)
        panel = fragment(
            "trial_parts", "menu", lineage=lineage, permitted=permitted, refused=refused
        )
    flow = fragment("trial_parts", "flow", trial=trial, tree=tree, selected=cohort)
    return {
        "trial": trial.to_dict(),
        "cohort": cohort,
        "directive": opened.directive if opened else "",
        "html": {"flow": flow, "panel": panel},
    }


def _by_reason(options: Iterable[Option]) -> dict[str | None, list[Option]]:
    groups: dict[str | None, list[Option]] = {}
    for option in options:
        groups.setdefault(option.refusal, []).append(option)
    return groups


def _headline(trial: Trial, found: Estimates, *, sampled: bool, reliable: bool) -> str:
    return fragment(
        "trial_parts", "headline", trial=trial, found=found, sampled=sampled, reliable=reliable
    )


def _previewed(trial: Trial, cohort: str = TRIAL, directive: str = "") -> Reply:
    reply, found = _editor(trial, cohort, directive), design.preview(trial)
    reliable = all(row["reliable"] for row in found.effects)
    lines = sentences(trial, found) if reliable else []
    reply["html"] |= {
        "title": fragment("trial_parts", "title", title=title_of(trial), trial=trial),
        "headline": _headline(trial, found, sampled=False, reliable=reliable),
        "findings": fragment("trial_parts", "previewed", lines=lines),
    }
    return reply


def _result(view: View, progress: Progress) -> TrialResult:
    trial = design.from_dict(view.trial)
    return _RESULTS.get(trial, lambda: appraise(trial, progress=progress))


@router.post("/select")
def select(view: View) -> Reply:
    return _editor(design.from_dict(view.trial), view.cohort, view.directive)


@router.post("/preview")
def preview(view: View) -> Reply:
    return _previewed(design.from_dict(view.trial), view.cohort, view.directive)


@router.post("/apply")
def apply(edit: Edit) -> Reply:
    trial = design.from_dict(edit.trial)
    return _previewed(design.apply(trial, edit.cohort, edit.directive, **edit.values), edit.cohort)


@router.post("/remove")
def remove(view: View) -> Reply:
    trial = design.from_dict(view.trial)
    return _previewed(design.undo(trial, view.cohort, view.directive), view.cohort)


@router.post("/new")
def new(form: NewTrial) -> Reply:
    """Each arm goes through the editor's own directive, so a fault is tied to its field."""
    values = form.values
    blank = {key: {"name": f"({key})", "n": 1, "events": 0} for key in ARMS}
    trial = design.from_dict({"outcome": "death", **blank})
    whole = {name: value for name, value in values.items() if "." not in name}
    with beside("outcome"):
        trial = design.apply(trial, TRIAL, "edit", **whole)
    if "outcome_is_good" not in whole:
        raise FieldError("Say whether the outcome is bad or good.", "outcome_is_good")
    for key in ARMS:
        arm = {name: values.get(f"{key}.{name}", "") for name in ("name", "n", "events")}
        try:
            trial = design.apply(trial, key, "edit", **arm)
        except InputError as error:
            raise FieldError(str(error), f"{key}.{getattr(error, 'field', 'events')}") from None
    return _previewed(trial)


@router.post("/open")
def open_file(opened: Opened, uploads: Stored) -> Reply:
    return _previewed(design.read_trial(uploads.get(opened.files).only))


@router.post("/import")
def import_record(opened: Opened, uploads: Stored) -> Reply:
    """A trial once every question is answered, and until then the next questions."""
    path = uploads.get(opened.files).only
    text = read_text(path, limit=registry.MAX_BYTES)
    record = design.parse_record(text, path.name)
    outcomes = design.outcomes_of(record)
    questions: tuple[design.OpenChoice, ...] = ()
    answers = {name: value for name, value in opened.values.items() if name in _ANSWERS and value}
    chosen = next(
        (o for o in outcomes.usable if str(o.number) == opened.values.get("outcome")), None
    )
    if chosen:
        try:
            return _previewed(design.draft_trial(record, chosen.number, **answers))
        except design.UnansweredError as error:
            questions = error.questions
    panel = fragment(
        "trial_parts",
        "importing",
        record=record,
        outcomes=outcomes,
        chosen=chosen,
        answers=answers,
        questions=questions,
    )
    return {"html": {"panel": panel}}


@router.post("/prior")
def prior(belief: Belief) -> Reply:
    read = design.read_prior(belief.text, belief.scale)
    curve = None if read.family == "fixed" else drawings.prior_curve(read)
    return {"curve": fragment("trial_parts", "prior", prior=read, curve=curve)}


@router.post("/sampled")
def sampled(view: View, progress: WhileWanted) -> Reply:
    result = _result(view, progress)
    found = result.appraisal.estimates
    return {
        "html": {
            "headline": _headline(result.trial, found, sampled=True, reliable=result.reliable),
            "findings": findings_html(result),
        }
    }


@router.post("/section")
def section(view: View, progress: WhileWanted) -> Reply:
    result = _result(view, progress)
    sections = {section.title: section for section in result.sections()}
    chosen, bar = tabs([*sections, _DIAGRAM_TAB], view.tab)
    if chosen in sections:
        return {"html": {"tabs": bar, "section": section_html(sections[chosen])}}
    offered = {name: design.ESTIMANDS[name] for name in design.estimands(result.trial)}
    estimand = view.estimand if view.estimand in offered else "itt"
    diagram = design.influence_diagram(result.trial, estimand)
    drawn = {"diagram": diagram, "drawing": drawings.by_level(diagram)}
    body = fragment("trial_parts", "diagram", **drawn, offered=offered, estimand=estimand)
    return {"html": {"tabs": bar, "section": body}}


@router.post("/save")
def save(view: View) -> Response:
    trial = design.from_dict(view.trial)
    return attachment(title_of(trial), "toml", trial.to_toml().encode())


@router.post("/download/{format}")
def download_result(format: Format, view: View, progress: WhileWanted) -> Response:
    return download(_result(view, progress), format)

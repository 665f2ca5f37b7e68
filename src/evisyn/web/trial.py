"""The Trial page. Every request carries the whole trial, and every edit returns a new one."""

from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from evisyn.designs.beliefs import Scale, read_prior
from evisyn.designs.trial import directives, outputs
from evisyn.designs.trial.checks import cost_question
from evisyn.designs.trial.construction import influence_diagram
from evisyn.designs.trial.directives import Option, from_dict
from evisyn.designs.trial.drafts import OpenChoice, UnansweredError, draft_trial
from evisyn.designs.trial.estimands import ESTIMANDS, estimands, nothing_to_compare
from evisyn.designs.trial.export import title_of
from evisyn.designs.trial.flow import ARMS, TRIAL, cohorts
from evisyn.designs.trial.outcomes import outcomes_of
from evisyn.designs.trial.outputs import Estimates
from evisyn.designs.trial.subject import TrialSubject, open_record
from evisyn.designs.trial.verb import TrialResult
from evisyn.designs.trial.verb import trial as appraise
from evisyn.designs.trial.words import basis, only_prior, sentences
from evisyn.errors import FieldError, InputError, beside
from evisyn.formats.project.trial_file import Trial
from evisyn.inputs import open_input
from evisyn.options.shared import Progress
from evisyn.report.result import answer_of
from evisyn.web import drawings
from evisyn.web.downloads import Format, attachment, download
from evisyn.web.render import Reply, findings_html, fragment, on_pages, section_html, tabs
from evisyn.web.uploads import Stored
from evisyn.web.work import Recent, WhileWanted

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
    tree = cohorts(trial)
    while cohort not in tree:
        cohort = cohort.rpartition("/")[0] or TRIAL
    options = directives.options(trial, cohort)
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
        "trial_parts",
        "headline",
        trial=trial,
        found=found,
        sampled=sampled,
        reliable=reliable,
        basis=basis(trial),
        only_prior=only_prior(trial),
        asked=cost_question(trial),
        no_comparison=nothing_to_compare(trial),
    )


def _previewed(trial: Trial, cohort: str = TRIAL, directive: str = "") -> Reply:
    reply, found = _editor(trial, cohort, directive), outputs.preview(trial)
    reliable = all(row["reliable"] for row in found.effects)
    lines = sentences(trial, found) if reliable else []
    reply["html"] |= {
        "title": fragment("trial_parts", "title", title=title_of(trial), trial=trial),
        "headline": _headline(trial, found, sampled=False, reliable=reliable),
        "findings": fragment("trial_parts", "previewed", lines=lines),
    }
    return reply


def _result(view: View, progress: Progress) -> TrialResult:
    trial = from_dict(view.trial)
    return _RESULTS.get(trial, lambda: appraise(trial, progress=progress))


@router.post("/select")
def select(view: View) -> Reply:
    return _editor(from_dict(view.trial), view.cohort, view.directive)


@router.post("/preview")
def preview(view: View) -> Reply:
    return _previewed(from_dict(view.trial), view.cohort, view.directive)


@router.post("/apply")
def apply(edit: Edit) -> Reply:
    trial = from_dict(edit.trial)
    return _previewed(
        directives.apply(trial, edit.cohort, edit.directive, **edit.values), edit.cohort
    )


@router.post("/remove")
def remove(view: View) -> Reply:
    trial = from_dict(view.trial)
    return _previewed(directives.undo(trial, view.cohort, view.directive), view.cohort)


@router.post("/new")
def new(form: NewTrial) -> Reply:
    """Each arm goes through the editor's own directive, so a fault is tied to its field."""
    values = form.values
    blank = {key: {"name": f"({key})", "n": 1, "events": 0} for key in ARMS}
    trial = from_dict({"outcome": "death", **blank})
    whole = {name: value for name, value in values.items() if "." not in name}
    with beside("outcome"):
        trial = directives.apply(trial, TRIAL, "edit", **whole)
    if "outcome_is_good" not in whole:
        raise FieldError("Say whether the outcome is bad or good.", "outcome_is_good")
    for key in ARMS:
        arm = {name: values.get(f"{key}.{name}", "") for name in ("name", "n", "events")}
        try:
            trial = directives.apply(trial, key, "edit", **arm)
        except InputError as error:
            raise FieldError(str(error), f"{key}.{getattr(error, 'field', 'events')}") from None
    return _previewed(trial)


@router.post("/open")
def open_file(opened: Opened, uploads: Stored) -> Reply:
    subject = open_input([uploads.get(opened.files).only], ("trial",))
    assert isinstance(subject, TrialSubject)
    return _previewed(subject.trial)


@router.post("/import")
def import_record(opened: Opened, uploads: Stored) -> Reply:
    """A trial once every question is answered, and until then the next questions."""
    record = open_record(uploads.get(opened.files).only, None).record
    outcomes = outcomes_of(record)
    questions: tuple[OpenChoice, ...] = ()
    answers = {name: value for name, value in opened.values.items() if name in _ANSWERS and value}
    chosen = next(
        (o for o in outcomes.usable if str(o.number) == opened.values.get("outcome")), None
    )
    if chosen:
        try:
            return _previewed(draft_trial(record, chosen.number, **answers))
        except UnansweredError as error:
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
    read = read_prior(belief.text, belief.scale)
    curve = None if read.family == "fixed" else drawings.prior_curve(read)
    return {"curve": fragment("trial_parts", "prior", prior=read, curve=curve)}


@router.post("/sampled")
def sampled(view: View, progress: WhileWanted) -> Reply:
    result = _result(view, progress)
    found = answer_of(result).appraisal.estimates
    return {
        "html": {
            "headline": _headline(result.trial, found, sampled=True, reliable=result.reliable),
            "findings": findings_html(result),
        }
    }


@router.post("/section")
def section(view: View, progress: WhileWanted) -> Reply:
    result = _result(view, progress)
    sections = {section.title: section for section in on_pages(result).sections()}
    chosen, bar = tabs([*sections, _DIAGRAM_TAB], view.tab)
    if chosen in sections:
        return {"html": {"tabs": bar, "section": section_html(sections[chosen])}}
    offered = {name: ESTIMANDS[name] for name in estimands(result.trial)}
    estimand = view.estimand if view.estimand in offered else "itt"
    diagram = influence_diagram(result.trial, estimand)
    drawn = {"diagram": diagram, "drawing": drawings.by_level(diagram)}
    body = fragment("trial_parts", "diagram", **drawn, offered=offered, estimand=estimand)
    return {"html": {"tabs": bar, "section": body}}


@router.post("/save")
def save(view: View) -> Response:
    trial = from_dict(view.trial)
    return attachment(title_of(trial), "toml", trial.to_toml().encode())


@router.post("/download/{format}")
def download_result(format: Format, view: View, progress: WhileWanted) -> Response:
    return download(_result(view, progress), format)

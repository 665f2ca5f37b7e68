"""The Network page: findings and a hypothesis, clicked on the graph."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from fastapi import APIRouter, Response
from pydantic import BaseModel

from evisyn.errors import InputError, beside
from evisyn.inference.exact.contradiction import possible_sweep
from evisyn.inference.exact.elimination import checkpoint
from evisyn.inputs import open_input
from evisyn.model.network.findings import Case, case_of, finding, findings_of, hypothesis_of
from evisyn.model.network.graph import Network
from evisyn.options.shared import Progress
from evisyn.questions.audit.verb import audit
from evisyn.questions.conflict.verb import conflict
from evisyn.questions.explain.verb import explain
from evisyn.questions.voi.verb import voi
from evisyn.report.answer import Answer
from evisyn.report.parts import Chart, Section
from evisyn.report.result import Result, answer_of
from evisyn.subjects.network import NetworkSubject
from evisyn.web import drawings
from evisyn.web.downloads import Format, download
from evisyn.web.render import Reply, findings_html, fragment, on_pages, section_html, tabs
from evisyn.web.uploads import Stored, Uploads
from evisyn.web.work import Recent, WhileWanted

router = APIRouter(prefix="/network")
# By the name of the figure that each begins with.
_TABS = {
    "findings": "Each finding",
    "subsets": "Impact and discrimination",
    "what_if": "What if",
    "min_max": "Min-max",
    "posterior": "Posterior",
}


@dataclass(frozen=True, eq=False)
class _Opened:
    """The page holds the findings, so `subject` is the network alone."""

    subject: NetworkSubject
    drawing: drawings.Drawing | None
    findings: dict[str, str]


_RESULTS: Recent[Result[Answer]] = Recent(8)


class View(BaseModel):
    """`target` and `versus` are `NODE=STATE`. While `paused`, nothing is calculated."""

    files: str
    findings: dict[str, str] = {}
    target: str = ""
    versus: str = ""
    tab: str = ""
    paused: bool = False


class Typed(BaseModel):
    files: str
    node: str
    value: str


@lru_cache(8)
def _opened(files: str, uploads: Uploads) -> _Opened:
    subject = open_input(uploads.get(files).paths, ("network",))
    assert isinstance(subject, NetworkSubject)
    case, name = subject.case(None), subject.inputs[0].file
    alone = replace(subject, findings=(), inputs=subject.inputs[:1], arguments=(name,))
    findings = {case.name(found): found.text for found in case.evidence}
    return _Opened(alone, drawings.network_graph(subject.network), findings)


def _explained(view: View, subject: NetworkSubject) -> Result[Answer]:
    key = view.files, tuple(view.findings.items()), view.target, view.versus
    return _RESULTS.get(
        key,
        lambda: explain(subject, targets=view.target, findings=view.findings, versus=view.versus),
    )


def _while_wanted(progress: Progress) -> AbstractContextManager[object]:
    return checkpoint.set(partial(progress, "Calculating", 0))


def _marginals(case: Case) -> dict[int, list[float]]:
    """Of the unobserved discrete nodes."""
    nodes = [node for node in case.unobserved(-1) if case.network.states[node]]
    if not nodes:
        return {}
    swept = possible_sweep(case, None, nodes)
    return {node: swept.predictive(node).tolist() for node in nodes}


def _hypotheses(network: Network) -> list[int]:
    ruled_out = network.decisions | network.undefined
    return [node for node, size in enumerate(network.sizes) if size and node not in ruled_out]


@router.post("/open")
def open_file(view: View, uploads: Stored) -> Reply:
    opened, target = _opened(view.files, uploads), ""
    network = opened.subject.network
    if network.targets:
        named = hypothesis_of(network, network.targets[0])
        target = f"{network.names[named.node]}={network.states[named.node][named.state or 0]}"
    return {"findings": opened.findings, "target": target}


@router.post("/finding")
def typed_finding(typed: Typed, uploads: Stored) -> Reply:
    network = _opened(typed.files, uploads).subject.network
    with beside("node"):
        name = network.names[network.node(typed.node)]
    with beside("value"):
        return {"node": name, "value": finding(network, name, typed.value).text}


@router.post("/answer")
def answer(view: View, uploads: Stored, progress: WhileWanted) -> Reply:
    """Findings that cannot be used still come back on the graph, where they can be taken off."""
    opened = _opened(view.files, uploads)
    network, marginals, problem = opened.subject.network, {}, ""
    html = {"headline": "", "findings": ""}
    try:
        case = case_of(network, findings_of(network, view.findings))
        with _while_wanted(progress):
            if view.target and not view.paused:
                result = _explained(view, opened.subject)
                html["headline"] = fragment("network_parts", "headline", answer=answer_of(result))
                # Here, findings are the evidence.
                html["findings"] = findings_html(result, "In words")
            if opened.drawing and not view.paused:
                marginals = _marginals(case)
    except InputError as error:
        problem = str(error)
    shown = {"network": network, "view": view, "hypotheses": _hypotheses(network)}
    html |= {
        "title": fragment("widgets", "title", text=network.title),
        "graph": fragment(
            "network_parts",
            "graph",
            drawing=opened.drawing,
            marginals=marginals,
            most=drawings.MAX_STATES,
            **shown,
        ),
        "case": fragment("network_parts", "case", problem=problem, **shown),
        "nodes": fragment("network_parts", "nodes", network=network),
    }
    return {"html": html, "answered": bool(html["headline"])}


@router.post("/section")
def section(view: View, uploads: Stored, progress: WhileWanted) -> Reply:
    """Conflict and the value of information are calculated only when their tabs are open."""
    subject = _opened(view.files, uploads).subject
    with _while_wanted(progress):
        parts = on_pages(_explained(view, subject)).sections()[0].parts
        starts = {part.name: at for at, part in enumerate(parts) if isinstance(part, Chart)}
        own = {title: parts[starts[name] :][:2] for name, title in _TABS.items() if name in starts}
        others = ["Conflict", "What next"] if "findings" in starts else ["What next"]
        chosen, bar = tabs([*own, *others], view.tab)
        if chosen in own:
            shown = Section(chosen, own[chosen])
        else:
            ask = conflict if chosen == "Conflict" else voi
            result = on_pages(ask(subject, targets=view.target, findings=view.findings))
            shown = Section(chosen, [*result.summary(), *result.sections()[0].parts])
    return {"html": {"tabs": bar, "section": section_html(shown)}}


@router.post("/download/{format}")
def download_result(format: Format, view: View, uploads: Stored, progress: WhileWanted) -> Response:
    if not view.target:
        raise InputError("Choose a hypothesis first.")
    subject = _opened(view.files, uploads).subject
    with _while_wanted(progress):
        result = audit(subject, targets=view.target, findings=view.findings, versus=view.versus)
    return download(result, format)

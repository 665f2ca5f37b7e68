"""A trial's model as ordinary BUGS, for the other analyses and for other programs."""

from dataclasses import replace
from typing import TYPE_CHECKING

from evisyn.designs.trial.construction import influence_diagram
from evisyn.designs.trial.diagram import Diagram, Node
from evisyn.designs.trial.estimands import ESTIMANDS, require_estimand
from evisyn.formats.project.trial_file import Trial
from evisyn.provenance import InputRead

if TYPE_CHECKING:
    from evisyn.formats.project.analysis import Analysis

TARGET = "risk_difference"
_ABOVE_ANY_BELIEF = 10_000


def title_of(trial: Trial) -> str:
    arms = f"{trial.experimental.name} against {trial.control.name}"
    return trial.title or f"A trial of {arms}: {trial.outcome}"


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _statement(node: Node, portable: bool) -> str:
    if node.term is None:
        assert node.prior is not None
        a, b = node.prior.a, node.prior.b
        name, b = ("dbeta", b) if node.prior.family == "beta" else ("dnorm", b**-2)
        return f"{node.id} ~ {name}({a:.12g}, {b:.12g})"
    p = node.term.text
    # BUGS has neither factors nor weights, but a Poisson zero has likelihood exp(-mean).
    if node.kind == "belief":
        return f"zero_{node.id} ~ dpois({_ABOVE_ANY_BELIEF} - ({p}))"
    if node.kind != "evidence":
        return f"{node.id} <- {p}"
    if node.weight == 1:
        return f"{node.id} ~ dbin({p}, n_{node.id})"
    if not portable:
        return f"{node.id} ~ dbin({p}, n_{node.id})  # raised to the power {node.weight:g}"
    likelihood = f"{node.id} * log({p}) + (n_{node.id} - {node.id}) * log(1 - {p})"
    return f"zero_{node.id} ~ dpois(-{node.weight:.12g} * ({likelihood}))"


def bugs_model(diagram: Diagram, *, portable: bool = True) -> tuple[str, dict[str, int]]:
    """The text and its data. Unless `portable`, weights are left for the caller to apply."""
    lines = ["model {"]
    data = {f"zero_{node.id}": 0 for node in diagram.of_kind("belief")}
    for level, nodes in diagram.by_level().items():
        kept = [node for node in nodes if node.kind != "identical"]
        lines += [f"  ## {level.capitalize()} level"] if kept else []
        for node in kept:
            prefix = "log " if node.is_log else ""
            lines += [f"  # {prefix}{_one_line(node.label)}", f"  {_statement(node, portable)}"]
    for node in diagram.of_kind("evidence"):
        data |= {node.id: node.count, f"n_{node.id}": node.n}
        if portable and node.weight != 1:
            data[f"zero_{node.id}"] = 0
    return "\n".join([*lines, "}", ""]), data


def _sources(diagram: Diagram, *, portable: bool) -> dict[str, list[str]]:
    return {
        node.label: [
            f"zero_{node.id}"
            if node.kind == "belief" or (portable and node.weight != 1)
            else node.id
        ]
        for node in diagram.of_kind("evidence") + diagram.of_kind("belief")
    }


def diagram_analysis(diagram: Diagram) -> Analysis:
    from evisyn.formats.project.analysis import read_analysis

    text, data = bugs_model(diagram, portable=False)
    analysis = read_analysis(text, [data]).with_sources(_sources(diagram, portable=False))
    model = analysis.model
    for node in diagram.of_kind("evidence"):
        if node.weight != 1:
            model = model.weight(node.label, node.weight)
    return replace(analysis, model=model, targets=(TARGET,))


def trial_analysis(
    trial: Trial, estimand: str = "itt", inputs: tuple[InputRead, ...] = ()
) -> Analysis:
    """One estimand's model, which `fit`, `explain`, `conflict` and `voi` accept."""
    from evisyn.formats.project.analysis_file import AnalysisFile

    require_estimand(trial, estimand)
    analysis = diagram_analysis(influence_diagram(trial, estimand))
    return replace(
        analysis,
        model=replace(analysis.model, inputs=inputs),
        title=f"{title_of(trial)} ({ESTIMANDS[estimand]})",
        file=AnalysisFile(model=f"{estimand}.bug", targets=[TARGET]),
    )


def bugs_files(trial: Trial, estimand: str = "itt") -> dict[str, str]:
    """The text of a model, its data and an analysis file, by file name."""
    import tomli_w

    require_estimand(trial, estimand)
    diagram = influence_diagram(trial, estimand)
    text, data = bugs_model(diagram)
    names = f"{estimand}.bug", f"{estimand}-data.R", f"{estimand}-analysis.toml"
    analysis = {
        "version": 1,
        "title": f"{title_of(trial)} ({ESTIMANDS[estimand]})",
        "model": names[0],
        "data": [names[1]],
        "targets": [TARGET],
        "sources": _sources(diagram, portable=True),
    }
    dump = "".join(f"{name} <- {value}\n" for name, value in data.items())
    return dict(zip(names, (text, dump, tomli_w.dumps(analysis)), strict=True))

"""The tables of conflict checks: all of them for scripts, and one for each method for people."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from math import isfinite

from evisyn.phrases import listed
from evisyn.questions.conflict.checks import (
    LEVEL,
    METHODS,
    Check,
    Interval,
    RandomisedCheck,
    ScoreCheck,
    SourceCheck,
    SplitCheck,
)
from evisyn.questions.conflict.deviance import Deviance
from evisyn.questions.conflict.words import CHECK_NAMES, RankedCheck, is_rough, pull, spread, value
from evisyn.report.parts import Row, Table
from evisyn.report.words import number

_COLUMNS = ("name", "method", "p", "p_adjusted", "mcse", "verdict", "sources", "direction", "note")
_P = ("p", "mcse", "p_adjusted", "verdict")
_DIFFERENCE = ("difference", "difference_sd", "p", "mcse", "p_density", "density_mcse", "nuisance")
_MAX_NOTES = 5
_RAW = ("p_order_bound", "p_half_cauchy")
_HOW_TO_READ = (
    "p is two-sided, with its Monte Carlo error (MCSE), and is adjusted by Holm's method within "
    f"one kind of check. A conflict has an adjusted p below {LEVEL}; a possible one, only an "
    "unadjusted p."
)
_ROUGH = "A p marked ~ is less than its error, and so is only an order of magnitude."
_PRIOR = "The verdict is prior where the surprise comes from priors, not from other sources."
_WEAK = "The p of a weak check, small or large, says little about whether the sources agree."
_LEGENDS = {
    "source": "Each source is predicted from the others, as a median and 95% interval.",
    "split": "Each node is estimated from its direct evidence and from the rest, as medians and "
    "95% intervals.",
    "score": "Whether a node's data pull it away from what its parents expect.",
    "score-randomised": "Each draw of a node's parents gives a p-value, for whether its data pull "
    "it away from them. p combines these, and is calibrated.",
}


def _table(title: str, rows: Sequence[Row], note: str = "") -> Table:
    return Table(title, tuple(rows[0]) if rows else (), rows, note)


def _ends(name: str, interval: Interval | None) -> dict[str, float | None]:
    keys = (name, f"{name}_lower", f"{name}_upper")
    return dict(zip(keys, interval or (None,) * 3, strict=True))


def _row(check: Check, adjusted: float | None, verdict: str, reliable: bool) -> Row:
    priors = f" The surprise comes from the flat prior of {listed(check.priors)}." * bool(
        check.priors
    )
    return {
        **{key: getattr(check, key) for key in ("name", "method", "p", "mcse")},
        "p_adjusted": adjusted,
        "verdict": verdict,
        "sources": list(check.sources),
        "direction": {1: "higher", -1: "lower"}.get(check.direction),
        "note": (check.note + priors).strip(),
        "reliable": reliable,
    }


def tables(
    findings: Sequence[RankedCheck], unchecked: Sequence[Check], fit: Deviance, reliable: bool
) -> dict[str, Table]:
    """By their keys in the JSON."""
    rows = [_row(f.check, f.adjusted, f.verdict, reliable) for f in findings]
    rows += (_row(c, None, "failed" if c.failed else "not checkable", reliable) for c in unchecked)
    checks = [finding.check for finding in findings]
    predictions = [
        {"name": c.name, "element": c.element, "observed": c.observed}
        | _ends("predicted", c.predicted)
        | {"opposed": list(c.opposed)}
        for c in checks
        if isinstance(c, SourceCheck)
    ]
    splits = [
        {"name": c.name, "element": c.element, **_ends("direct", c.direct)}
        | _ends("indirect", c.indirect)
        | {key: getattr(c, key) for key in _DIFFERENCE}
        for c in checks
        if isinstance(c, SplitCheck)
    ]
    scores = [
        {key: getattr(c, key, None) for key in ("name", "method", "expansion", "p", "mcse", *_RAW)}
        for c in checks
        if isinstance(c, ScoreCheck)
    ]
    details = {
        "predictions": _table("Each source, predicted from the others", predictions),
        "node_splits": _table("Node splits", splits),
        "scores": _table("Score checks", scores),
    }
    sources = [asdict(source) for source in fit.sources]
    totals = {key: x for key, x in vars(fit).items() if isinstance(x, int | float)}
    notes = [fit.convention] * isfinite(fit.dic) + [*fit.notes]
    return {
        "conflicts": Table("Conflict checks", (*_COLUMNS, "reliable"), rows, _HOW_TO_READ),
        **{name: table for name, table in details.items() if table.rows},
        "deviance": Table(
            "Deviance of each source",
            tuple(sources[0]) if sources else (),
            sources,
            "A source that fits has a residual deviance near its number of points.",
            ("name", "points", "residual_deviance", "mcse", "leverage", "leverage_mcse"),
        ),
        "dic": Table("Overall fit", tuple(totals), [totals], " ".join(notes)),
    }


def _sides(check: Check, brief: bool) -> Row:
    """What the two sides say. A report has room for more than the terminal has."""
    element = {"element": check.element if check.element != check.name else ""}
    if isinstance(check, SourceCheck):
        if check.predicted is None or check.observed is None:
            return {"element": "", "observed": "", "predicted": ""}
        return element | {"observed": value(check.observed), "predicted": spread(check.predicted)}
    if isinstance(check, SplitCheck):
        nuisance = {"nuisance": "" if check.nuisance == "none" else check.nuisance}
        sides = {"direct": spread(check.direct), "indirect": spread(check.indirect)}
        return element | sides | nuisance
    assert isinstance(check, ScoreCheck)
    raw = {}
    if isinstance(check, RandomisedCheck) and not brief:
        raw = {"order_bound": check.p_order_bound, "half-Cauchy": check.p_half_cauchy}
    return element | {"pulled": pull(check), "expansion": check.expansion} | raw


def _p(finding: RankedCheck) -> Row:
    mark, digits = ("~", 1) if is_rough(finding.check) else ("", 2)
    both = {"p": finding.p, "p_adjusted": finding.adjusted}
    return {name: mark + number(p, digits) for name, p in both.items()}


def by_method(
    findings: Sequence[RankedCheck], reliable: bool, most: int | None = None
) -> dict[str, Table]:
    """With `most`, the brief form for the terminal: that many rows, and one note for all."""
    found: dict[str, Table] = {}
    methods = [method for method in METHODS if any(f.check.method == method for f in findings)]
    for method in methods:
        own = [finding for finding in findings if finding.check.method == method]
        sides = [_sides(finding.check, most is not None) for finding in own[:most]]
        rows = [
            {
                **_row(finding.check, finding.adjusted, finding.verdict, reliable),
                **side,
                **_p(finding),
            }
            for finding, side in zip(own, sides, strict=False)
        ]
        title = f"{CHECK_NAMES[method].capitalize()}s"
        if len(rows) < len(own):
            title += f": the {len(rows)} smallest p of {len(own):,}"
        notes = [] if most else _notes(method, rows)
        if method == methods[-1 if most else 0]:
            notes += [_HOW_TO_READ]
            notes += [_ROUGH] * any(is_rough(finding.check) for finding in findings)
            notes += [_WEAK] * any(finding.verdict == "weak" for finding in findings)
            notes += [_PRIOR] * any(finding.verdict == "prior" for finding in findings)
        notes += [] if most else _footnotes(rows)
        found[method] = Table(title, ("name", *sides[0], *_P), rows, " ".join(notes))
    return found


def _notes(method: str, rows: Sequence[Row]) -> list[str]:
    needed = {
        "element": "Of several numbers, p is for all, and the element shown differs most.",
        "nuisance": "A nuisance parameter, which both sides need, is cut (estimated from the "
        "indirect side) or shared in a joint fit.",
        "order_bound": "The order bound and the half-Cauchy rule are not, and can be far too "
        "small.",
    }
    return [_LEGENDS[method], *(needed[key] for key in needed if any(r.get(key) for r in rows))]


def _footnotes(rows: Sequence[Row]) -> list[str]:
    """The rows' own notes, which as a column would squeeze the numbers."""
    names: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        if row["note"]:
            names[row["note"]].append(row["name"])
    notes = [f"{listed(names[note], 3)}: {note}" for note in names]
    return notes[:_MAX_NOTES] + ["The JSON output has more notes."] * (len(notes) > _MAX_NOTES)


def not_checkable(unchecked: Sequence[Check]) -> Table:
    """One row for each reason."""
    by_reason: dict[str, list[Check]] = defaultdict(list)
    for check in unchecked:
        reason = "The refit failed; see the warnings." if check.failed else check.note
        by_reason[reason].append(check)
    rows = [
        {
            "name": listed(list(dict.fromkeys(check.name for check in checks)), 3),
            "method": list(dict.fromkeys(check.method for check in checks)),
            "note": reason,
        }
        for reason, checks in by_reason.items()
    ]
    return _table("Not checkable", rows)

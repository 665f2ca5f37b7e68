"""The findings of conflict checks, in sentences."""

from collections import defaultdict
from collections.abc import Sequence
from math import floor, log10
from typing import NamedTuple

from evisyn.phrases import counted, listed, option
from evisyn.questions.conflict.checks import LEVEL, Check, Interval, SourceCheck, SplitCheck
from evisyn.report.words import number

CHECK_NAMES = {
    "source": "source check",
    "split": "node split",
    "score": "score check",
    "score-randomised": "randomised score check",
}
_MAX_FINDINGS = 4
_FURTHER = {
    "conflict": "There is also conflict at",
    "possible": "There is also possible conflict at",
    "prior": "Also at odds with a flat prior:",
}
_ORDER = ("conflict", "possible", "prior", "", "weak")


class RankedCheck(NamedTuple):
    """A check that gave a p, with Holm's adjustment `among` so many checks of its method."""

    check: Check
    p: float
    adjusted: float
    among: int

    @property
    def verdict(self) -> str:
        if self.check.priors or self.check.bounds:
            return "prior"
        if self.check.weak:
            return "weak"
        if _at_most(self.check) >= LEVEL:
            return ""
        return "conflict" if self.adjusted < LEVEL else "possible"


def is_rough(check: Check) -> bool:
    """Whether the draws cannot resolve its p, which is then only an order of magnitude."""
    return (check.mcse or 0) > (check.p or 0)


def _at_most(check: Check) -> float:
    """The p; or, if it is rough, a bound."""
    return (check.p or 0) + 2 * (check.mcse or 0) * is_rough(check)


def clearest(findings: Sequence[RankedCheck]) -> RankedCheck:
    """A split says most about who pulls which way, and a score check least."""
    return min(findings, key=lambda f: (f.check.method != "split", f.check.method != "source"))


def value(x: float, digits: int = 3) -> str:
    return f"{x:,.0f}" if float(x).is_integer() and abs(x) < 1e15 else number(x, digits)


def spread(interval: Interval) -> str:
    """With as many digits as it takes to tell the three apart."""
    width = interval.upper - interval.lower
    if interval.lower < 0 and 1e-4 < width < 1e6 and not float(width).is_integer():
        # On a scale that crosses 0, a number near 0 is known no better than the others.
        decimals = max(2 - floor(log10(2 * width)), 0)
        return "{:z,.{d}f} ({:z,.{d}f} to {:z,.{d}f})".format(*interval, d=decimals)
    for digits in range(3, 9):
        median, lower, upper = (value(x, digits) for x in interval)
        if len({median, lower, upper}) == len(set(interval)):
            break
    return f"{median} ({lower} to {upper})"


def comparison(check: Check) -> str:
    """What the two sides say, in a few words."""
    part = f"{check.element}: " if check.element != check.name else ""
    if isinstance(check, SourceCheck) and check.predicted and check.observed is not None:
        return f"{part}observed {value(check.observed)}, predicted {spread(check.predicted)}"
    if isinstance(check, SplitCheck):
        return f"{part}direct {spread(check.direct)}, indirect {spread(check.indirect)}"
    return f"{part}pulled {pull(check)}" if check.direction else ""


def pull(check: Check) -> str:
    """Such as `up by y[3]`."""
    way = "up" if check.direction > 0 else "down"
    return f"{way} by {listed(check.sources, 2)}" if check.direction else ""


def stated_p(check: Check) -> str:
    p = _at_most(check)
    return f"p < {number(min(p, 1), 2)}" if is_rough(check) else f"p = {number(p, 2)}"


def _p(finding: RankedCheck) -> str:
    p = stated_p(finding.check)
    if finding.adjusted == finding.p or is_rough(finding.check):
        return p
    return f"{p}, adjusted {number(finding.adjusted, 2)}"


def _placed(observed: float, predicted: Interval) -> str:
    if observed < predicted.lower:
        return "lower than"
    if observed > predicted.upper:
        return "higher than"
    if predicted.lower == predicted.upper or observed not in predicted[1:]:
        return "within"
    return f"at the {'lower' if observed == predicted.lower else 'upper'} end of"


def _pulls(check: Check) -> str:
    if isinstance(check, SourceCheck) and check.predicted and check.observed is not None:
        side = _placed(check.observed, check.predicted)
        if side == "within" and check.several and (check.p or 1) < LEVEL:
            return "its numbers, taken together, do not follow the pattern that the others predict"
        return (
            f"{check.element} is {value(check.observed)}, {side} the "
            f"{spread(check.predicted)} that the other sources predict"
        )
    direct = listed(check.sources, 3)
    ending = "s" if len(check.sources) == 1 else ""
    if isinstance(check, SplitCheck):
        return (
            f"{direct} put{ending} {check.element} at {spread(check.direct)}, and the rest of the "
            f"evidence at {spread(check.indirect)}"
        )
    if check.direction:
        way = "up" if check.direction > 0 else "down"
        return f"{direct} pull{ending} {check.element} {way}, away from the rest of the model"
    return check.note.rstrip(".")


def _sentence(same_evidence: Sequence[RankedCheck]) -> str:
    """The checks come most telling first."""
    lead = same_evidence[0]
    agreeing = [finding for finding in same_evidence if finding.verdict == lead.verdict]
    told = clearest(agreeing)
    check = told.check
    if lead.verdict == "prior":
        priors = f"prior{'s' * (len(check.priors) > 1)} of {listed(check.priors)}"
        node = f"{check.name}: " * (check.method == "split" and check.name == check.element)
        return (
            f"{listed(check.sources, 3)} is at odds with the flat {priors}, more than with any "
            f"other source ({node}{comparison(check)}; {stated_p(check)})."
        )
    if lead.verdict == "weak":
        return f"The check of {check.name} says little ({stated_p(check)}). {check.note}"
    opening = {"conflict": "Conflict", "possible": "Possible conflict", "": "No conflict"}
    where = "" if check.name == check.element else f" at {check.name}"
    agree, made = (len({f.check.method for f in some}) for some in (agreeing, same_evidence))
    method = f"{CHECK_NAMES[check.method]} " * (made > 1)
    said = [f"{opening[lead.verdict]}{where}: {_pulls(check)}; {method}{_p(told)}."]
    if made > 1:
        share = f"{agree} of {made}" if agree < made else "Both" if made == 2 else f"All {made}"
        said.append(f"{share} kinds of check {'says' if agree == 1 else 'say'} so.")
    sources = [f.check for f in agreeing if isinstance(f.check, SourceCheck)]
    if sources and sources[0].opposed:
        said.append(f"Most against it: {listed(sources[0].opposed)}.")
    return " ".join(said)


def _no_conflict(findings: Sequence[RankedCheck]) -> str:
    telling = [finding for finding in findings if finding.verdict != "weak"]
    if not telling:
        return "No check could tell whether the sources agree."
    return (
        f"No conflict was found in {counted(len(telling), 'check')}. The smallest p is "
        f"{number(telling[0].p, 2)}, for {telling[0].check.name}."
    )


def _gaps(weak: Sequence[RankedCheck], unchecked: Sequence[Check]) -> str:
    """What an absence of conflict does not cover, with its leading space."""
    kinds = {
        "failed": [check for check in unchecked if check.failed],
        "could say little": [finding.check for finding in weak if finding.verdict == "weak"],
        "could not be made": [check for check in unchecked if not check.failed],
    }
    parts = [
        f"{counted(len(checks), 'check')} {fate} "
        f"({listed(list(dict.fromkeys(check.name for check in checks)), 3)})"
        for fate, checks in kinds.items()
        if checks
    ]
    return f" But {listed(parts)}." if parts else ""


def sentences(
    findings: Sequence[RankedCheck], unchecked: Sequence[Check], bounds: str = ""
) -> list[str]:
    """`findings` come in order of p. `bounds` tells of any that the posterior is piled against."""
    if not bounds:
        return _between_sources(findings, unchecked)
    blamed = [name for f in findings if f.check.bounds for name in f.check.sources]
    names, others = list(dict.fromkeys(blamed)), [f for f in findings if not f.check.bounds]
    also = f", and may be all that makes {listed(names, 3)} surprising" * bool(names)
    said = f"{bounds} That can distort the checks{also}. Widen the range, and run again."
    notable = any(finding.verdict in _FURTHER for finding in others)
    return [said, *(_between_sources(others, unchecked) if notable else [])]


def _between_sources(findings: Sequence[RankedCheck], unchecked: Sequence[Check]) -> list[str]:
    if not findings:
        reasons = [f"{check.name} could not be checked. {check.note}" for check in unchecked]
        return reasons if 0 < len(reasons) <= 2 else ["Nothing could be checked for conflict."]
    groups: dict[tuple[str, ...], list[RankedCheck]] = defaultdict(list)
    for finding in sorted(findings, key=lambda f: (_ORDER.index(f.verdict), f.p)):
        groups[finding.check.sources].append(finding)
    if len(groups) == 1:
        (group,) = groups.values()
        return [_sentence(group) + ("" if group[0].verdict == "conflict" else _gaps([], unchecked))]
    notable = [group for group in groups.values() if group[0].verdict in _FURTHER]
    if not notable:
        return [_no_conflict(findings) + _gaps(findings, unchecked)]
    said = [_sentence(group) for group in notable[:_MAX_FINDINGS]]
    for verdict, opening in _FURTHER.items():
        rest = (group[0] for group in notable[_MAX_FINDINGS:])
        if more := [finding.check.name for finding in rest if finding.verdict == verdict]:
            said.append(f"{opening} {listed(more)}.")
    if sum(group[0].verdict == "conflict" for group in notable) > 1:
        said.append(
            "One faulty source can make others seem to conflict. To check without it, use "
            f"conflict with {option('without')}."
        )
    if notable[0][0].verdict == "prior":
        said.insert(0, "No conflict between sources was found." + _gaps(findings, unchecked))
    elif notable[0][0].verdict == "possible":
        count = clearest([f for f in notable[0] if f.verdict == "possible"]).among
        said.append(f"No p stays below {LEVEL} after adjusting for making {count} such checks.")
        said[-1] += _gaps(findings, unchecked)
    return said

"""Which columns of another tool's draws are results, and so no parameters."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.evidence.draws import OtherDraws
from evisyn.formats.draws.headings import is_result
from evisyn.phrases import listed, option

_MOST_COMPARED = 12
_ROWS_COMPARED = 500


def gaps(outputs: Floats) -> list[Floats]:
    """Between each two of the first few options. A lone column is a gap already."""
    return [a - b for a, b in combinations(outputs[:_MOST_COMPARED], 2)] or [*outputs]


def set_aside(
    evidence: OtherDraws,
    asked_about: Sequence[str],
    benefits: Sequence[Floats],
    *outcomes: Sequence[str],
) -> list[str]:
    """Fill in `evidence.derived`, and give the warnings. `outcomes` are the costs and the effects.

    A true parameter can equal a gap in costs or effects, or be named like one, so it takes both
    the name and the numbers to leave a column out.
    """
    some = slice(None, None, max(evidence.count // _ROWS_COMPARED, 1))
    costs = effects = np.empty((0, 0))
    with suppress(InputError):
        if all(outcomes):
            costs, effects = (evidence.finite(names)[:, some] for names in outcomes)
    repeated = [values[some] for values in benefits]
    differences = [*gaps(costs), *gaps(effects)]
    notes, left_out, doubted = [], [], []
    for name in evidence.candidates(asked_about):
        try:
            values = evidence.table.columns[name]()[some]
        except InputError:
            evidence.derived += [name] * is_result(name)  # An ICER may read "Dominated".
            continue
        if not np.ptp(values):
            continue
        if _is_among(values, repeated):
            evidence.derived.append(name)
            notes += [f"{name} repeats a net benefit, so it is no parameter."] * (
                not is_result(name)
            )
        elif is_result(name) and (not costs.size or _follows_from(values, costs, effects)):
            left_out.append(name)
        elif is_result(name):
            notes.append(
                f"{name} is named like a result, but does not follow from the costs and effects, "
                "so it is ranked as a parameter."
            )
        elif _is_among(values, differences):
            doubted.append(name)
    evidence.derived += left_out
    choose = f"choose the parameters with {option('parameters')}."
    if left_out:
        why = "names and numbers" if costs.size else "names alone"
        said = f"Taken for results by their {why}, and not ranked: {listed(left_out, 12)}."
        notes.append(f"{said} If one is an input of the model, {choose}")
    if doubted:
        said = (
            f"Ranked, but equal to a gap in the options' costs or effects: {listed(doubted, 12)}."
        )
        notes.append(f"{said} If one is a result, and not an input of the model, {choose}")
    return notes


def _is_among(values: Floats, outputs: Sequence[Floats]) -> bool:
    """But for its sign or rounding."""
    sizes = np.abs(outputs).reshape(-1, len(values))
    return bool((np.abs(sizes - np.abs(values)).mean(axis=1) < sizes.std(axis=1) / 100).any())


def _follows_from(values: Floats, costs: Floats, effects: Floats) -> bool:
    """Whether it is a weighted sum of them, or a ratio of their gaps, but for rounding."""
    terms = np.vstack([costs, effects]).T
    terms = (terms - terms.mean(axis=0)) / (np.abs(terms).max(axis=0) + 1e-300)
    fits = [values.mean() + terms @ np.linalg.lstsq(terms, values - values.mean())[0]]
    fits += [c / np.where(e, e, np.inf) for c, e in zip(gaps(costs), gaps(effects), strict=False)]
    # Medians, because a ratio has heavy tails.
    errors = np.median(np.abs(np.abs(fits) - np.abs(values)), axis=1)
    return bool(errors.min() <= np.median(np.abs(values - np.median(values))) / 100)

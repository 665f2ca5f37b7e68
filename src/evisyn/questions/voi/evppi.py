"""The expected value of learning parameters exactly, alone or in groups."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.questions.voi.basis import basis_of
from evisyn.questions.voi.losses import Loss, Values, centre
from evisyn.questions.voi.regression import Regression

type Group = tuple[str, ...]
_CHECK_BINS = 30


def partial_values(
    losses: Sequence[Loss], groups: Sequence[Group], draws_of: Callable[[str], Floats]
) -> Iterator[list[Values]]:
    """For each group of parameters in turn, its EVPPI under each loss."""
    alone: dict[str, list[Values]] = {}
    for group in groups:
        bases = {name: basis_of(draws_of(name)) for name in group}
        for name, basis in bases.items():
            if name not in alone:
                alone[name] = [loss.learning(Regression([basis])) for loss in losses]
        if len(group) == 1:
            yield alone[group[0]]
            continue
        regression = Regression(bases.values())
        yield [
            _at_least(loss.learning(regression), [alone[name][i] for name in group])
            for i, loss in enumerate(losses)
        ]


def _at_least(group: Values, members: Sequence[Values]) -> Values:
    """A group is worth at least its best member. But a member that may be worthless only widens
    the error, or the luckiest of many worthless members would set the value."""
    value, se = group.value, group.se
    for member in members:
        value = np.where(member.value > 2 * member.se, np.maximum(value, member.value), value)
    for member in members:
        se = np.maximum(se, member.value - value)
    return Values(value, se)


@dataclass(frozen=True, eq=False)
class RegressionCheck:
    """An output's mean and its fitted mean, in bins of one input or of a group's fitted values."""

    parameters: Group
    output: str
    position: Floats
    observed: Floats
    error: Floats
    fitted: Floats


def check(group: Group, inputs: Floats, name: str, output: Floats) -> RegressionCheck:
    fitted = Regression(inputs).fit(centre(output[None])[0]).fitted + output.mean()
    along = inputs[0] if len(group) == 1 else fitted
    cuts = np.unique(np.quantile(along, np.linspace(0, 1, _CHECK_BINS + 1)[1:-1], method="lower"))
    bins = cuts.searchsorted(along)
    counts = np.bincount(bins)
    filled = counts > 0

    def means(values: Floats) -> Floats:
        return np.asarray(np.bincount(bins, values)[filled] / counts[filled])

    errors = np.sqrt(means((output - fitted) ** 2) / counts[filled])
    return RegressionCheck(group, name, means(along), means(output), errors, means(fitted))

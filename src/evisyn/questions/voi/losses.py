"""Losses: what perfect information is worth, and what a regression's inputs are worth.

Outputs have shape (outputs, draws), with the chains one after another.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError
from evisyn.numerics.convergence import by_chain, mcse_of_mean
from evisyn.questions.voi.basis import is_constant
from evisyn.questions.voi.regression import Regression

# Influence terms are averaged in about this many runs, which keeps their mean's error cheaply.
_RUNS = 1024
_NORMAL = NormalDist()
# In SDs. A rival this far behind is worth under a ten-millionth of one.
_HOPELESS_GAP = 5


def choice_value(net_benefits: Floats, probabilities: Floats | None = None) -> Floats:
    """The value of learning which scenario holds before choosing among options.

    `net_benefits`, of shape (..., options, scenarios), are expected net benefits in each scenario.
    `probabilities`, of shape (..., scenarios), are equal by default. Leading axes broadcast.
    """
    return np.asarray(_mean(regrets(net_benefits, probabilities), probabilities))


def regrets(net_benefits: Floats, probabilities: Floats | None = None) -> Floats:
    """What the option that is best on average loses in each scenario, of shape (..., scenarios)."""
    weights = None if probabilities is None else probabilities[..., None, :]
    means = _mean(net_benefits, weights)
    benefits = np.broadcast_to(net_benefits, (*means.shape, net_benefits.shape[-1]))
    best = np.take_along_axis(benefits, means.argmax(axis=-1)[..., None, None], axis=-2)
    return np.asarray(benefits.max(axis=-2) - best[..., 0, :])


def _mean(values: Floats, weights: Floats | None) -> Floats:
    return np.asarray(values.mean(axis=-1) if weights is None else (values * weights).sum(axis=-1))


@dataclass(frozen=True, eq=False)
class Values:
    """A value and its standard error for each of a loss's targets."""

    value: Floats
    se: Floats


def centre(outputs: Floats) -> Floats:
    centred: Floats = outputs - outputs.mean(axis=1, keepdims=True)
    for row, output in zip(centred, outputs, strict=True):
        if is_constant(output[0], output[-1]) and is_constant(output.min(), output.max()):
            row[:] = 0
    return centred


class Loss(ABC):
    """A loss on draws of some outputs. `perfect` is the EVPI of each target."""

    outputs: Floats

    def __init__(self, outputs: Floats, chains: int = 1) -> None:
        self.outputs, self.chains = outputs, chains

    @abstractmethod
    def perfect(self) -> Values: ...

    @abstractmethod
    def learning(self, regression: Regression) -> Values:
        """The expected fall in loss from learning the regression's inputs."""

    @abstractmethod
    def at(self, draws: np.ndarray) -> Loss:
        """The same loss on some of the draws, which may be repeated."""

    def _runs(self, *factors: Floats) -> Floats:
        """The mean of the factors' product in each run. A chain's last few draws may be in none."""
        length = max(len(factors[0]) // _RUNS, 1)
        runs = len(factors[0]) // self.chains // length
        chained = (by_chain(factor, self.chains)[0, :, : runs * length] for factor in factors)
        shaped = [factor.reshape(self.chains, runs, length) for factor in chained]
        return np.asarray(
            np.einsum(",".join(["crd"] * len(shaped)) + "->cr", *shaped).ravel() / length
        )

    def _errors(self, runs: Sequence[Floats], floors: Sequence[float] | float = 0.0) -> Floats:
        """`floors` are the errors that remain where a value's first-order error vanishes."""
        scale = np.abs(runs).max(axis=1) + 1e-300
        errors = mcse_of_mean(np.array(runs) / scale[:, None], self.chains) * scale
        return np.asarray(np.hypot(errors, floors))


class Variance(Loss):
    """Squared error in estimating each output, or with `summed`, the total over the outputs."""

    def __init__(self, outputs: Floats, chains: int = 1, *, summed: bool = False) -> None:
        super().__init__(centre(outputs), chains)
        self.summed = summed
        self.variances = np.einsum("sk,sk->s", self.outputs, self.outputs) / outputs.shape[1]

    def at(self, draws: np.ndarray) -> Variance:
        return Variance(self.outputs[:, draws], self.chains, summed=self.summed)

    def perfect(self) -> Values:
        runs = [self._runs(output, output) for output in self.outputs]
        return self._values(self.variances, runs, [0.0] * len(runs))

    def learning(self, regression: Regression) -> Values:
        explained, runs, floors = [], [], []
        for output in self.outputs:
            fit = regression.fit(output)
            explained.append(fit.explained)
            floors.append(fit.doubt)
            runs.append(2 * self._runs(fit.fitted, output) - self._runs(fit.fitted, fit.fitted))
        return self._values(np.minimum(explained, self.variances), runs, floors)

    def _values(self, values: Floats, runs: Sequence[Floats], floors: list[float]) -> Values:
        if self.summed:
            return Values(
                values.sum(keepdims=True), self._errors([np.sum(runs, axis=0)], sum(floors))
            )
        return Values(values, self._errors(runs, floors))


def quadratic(outputs: Floats, matrix: Floats, chains: int = 1) -> Variance:
    """The loss e'He of an error e, which is the summed variance of H^(1/2) times the outputs."""
    scale = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    unit = matrix / np.outer(scale, scale)
    sizes, vectors = np.linalg.eigh(unit)
    if not np.allclose(unit, unit.T) or sizes[0] < -1e-9 or sizes[-1] <= 0:
        raise InputError(
            "The loss matrix must be symmetric, not all zero, and give no error a negative loss."
        )
    kept = sizes > 1e-12
    root = (vectors[:, kept] * np.sqrt(sizes[kept])).T * scale
    return Variance(root @ centre(outputs), chains, summed=True)


class Determinant(Loss):
    """The determinant of the outputs' covariance, to the given power."""

    def __init__(self, outputs: Floats, chains: int = 1, *, power: float = 1.0) -> None:
        super().__init__(centre(outputs), chains)
        self.power = power
        spreads = self.outputs.std(axis=1)
        unit = self.outputs / np.where(spreads > 0, spreads, 1)[:, None]
        sizes, vectors = np.linalg.eigh(unit @ unit.T / unit.shape[1])
        if sizes[0] < 1e-12:
            raise InputError(
                "The determinant is 0 whatever is learned, because one target is constant or a "
                "weighted sum of the others. Leave it out."
            )
        # Uncorrelated outputs keep one fit's error from swamping a narrow direction.
        self.white = (vectors / np.sqrt(sizes)).T @ unit
        with np.errstate(over="ignore"):
            self.now = float(np.exp(power * (np.log(sizes).sum() + 2 * np.log(spreads).sum())))
        if not 0 < self.now < np.inf:
            raise InputError("The determinant is too large or small to hold. Use its root.")

    def at(self, draws: np.ndarray) -> Determinant:
        return Determinant(self.outputs[:, draws], self.chains, power=self.power)

    def perfect(self) -> Values:
        runs = self._runs(self.power * (self.white**2).sum(axis=0))
        return Values(np.array([self.now]), self.now * self._errors([runs]))

    def learning(self, regression: Regression) -> Values:
        fits = [regression.fit(output) for output in self.white]
        residuals = self.white - np.array([fit.fitted for fit in fits])
        left = residuals @ residuals.T / residuals.shape[1]
        unbiased = np.maximum([1 - fit.explained for fit in fits], 0)
        scale = np.sqrt(unbiased / np.maximum(left.diagonal(), 1e-300))
        sizes, vectors = np.linalg.eigh(left * np.outer(scale, scale))
        sizes = np.maximum(sizes, 1e-12)
        share = min(float(np.exp(self.power * np.log(sizes).sum())), 1.0)
        after = (((vectors / np.sqrt(sizes)).T @ residuals) ** 2).sum(axis=0)
        runs = self._runs(self.power * ((self.white**2).sum(axis=0) - share * after))
        floor = self.power * share * float(np.linalg.norm([fit.doubt for fit in fits]))
        return Values(np.array([self.now * (1 - share)]), self.now * self._errors([runs], floor))


class Halvings(Variance):
    """The expected number of times that each output's variance is halved, E log2(v0 / v).

    That needs the variance at each draw, not only its mean: log2(v0 / E v) is too small.
    """

    def at(self, draws: np.ndarray) -> Halvings:
        return Halvings(self.outputs[:, draws], self.chains)

    def perfect(self) -> Values:
        return Values(np.where(self.variances > 0, np.inf, 0), np.zeros(len(self.outputs)))

    def learning(self, regression: Regression) -> Values:
        def mean_of(values: Floats) -> Floats:
            return regression.fit(values - values.mean()).fitted + float(values.mean())

        halvings, runs, floors = [], [], []
        for output, variance in zip(self.outputs, self.variances, strict=True):
            if variance == 0:
                halvings.append(0.0)
                runs.append(self._runs(output))
                floors.append(0.0)
                continue
            fit = regression.fit(output)
            squares = (output - fit.fitted) ** 2 / variance + 1e-12
            squares *= max(1 - fit.explained / variance, 1e-12) / squares.mean()
            # Logs find the variance's shape across many scales; the ratio then sets its level.
            shape = np.exp(mean_of(np.log(squares)))
            ratios = squares / shape
            left = shape * np.maximum(mean_of(ratios), ratios.mean() / 4)
            terms = (output**2 / variance - np.log(left) - squares / left) / np.log(2)
            halvings.append(max(float(terms.mean()), 0.0))
            runs.append(self._runs(terms))
            floors.append(fit.doubt / variance / np.log(2))
        return Values(np.array(halvings), self._errors(runs, floors))


class Choice(Loss):
    """Choosing the option with the greatest expected net benefit; `outputs` has a row for each.

    With `effects`, there is a target for each of `shifts`: the net benefits are then
    `outputs + shift * effects`, as at a threshold that is higher by `shift`.
    """

    def __init__(
        self,
        outputs: Floats,
        chains: int = 1,
        *,
        effects: Floats | None = None,
        shifts: Sequence[float] = (0.0,),
    ) -> None:
        # Differences from the best option shed the uncertainty that all options share.
        best = int(outputs.mean(axis=1).argmax())
        super().__init__(outputs - outputs[best], chains)
        self.effects = None if effects is None else effects - effects[best]
        self.shifts = shifts

    def at(self, draws: np.ndarray) -> Choice:
        effects = None if self.effects is None else self.effects[:, draws]
        return Choice(self.outputs[:, draws], self.chains, effects=effects, shifts=self.shifts)

    def net_benefits(self, shift: float) -> Floats:
        return self.outputs if self.effects is None else self.outputs + shift * self.effects

    def perfect(self) -> Values:
        losses = (regrets(self.net_benefits(shift)) for shift in self.shifts)
        values, runs = zip(*((loss.mean(), self._runs(loss)) for loss in losses), strict=True)
        return Values(np.array(values), self._errors(runs))

    def learning(self, regression: Regression) -> Values:
        def expected(outputs: Floats) -> tuple[Floats, Floats]:
            fits = [regression.fit(output) for output in centre(outputs)]
            means = np.array([fit.fitted for fit in fits]) + outputs.mean(axis=1, keepdims=True)
            return means, np.array([fit.doubt for fit in fits])

        base, base_doubt = expected(self.outputs)
        slope, slope_doubt = (0.0, 0.0) if self.effects is None else expected(self.effects)
        values, runs, floors = [], [], []
        for shift in self.shifts:
            actual, given = self.net_benefits(shift), base + shift * slope
            means = actual.mean(axis=1)
            # What choosing by the fit really gains, draw by draw, carries both kinds of error.
            chosen = np.take_along_axis(actual, given.argmax(axis=0)[None], axis=0)[0]
            runs.append(self._runs(chosen - actual[means.argmax()]))
            value = float(choice_value(given))
            values.append(min(value + self._luck(actual, value), float(choice_value(actual))))
            floors.append(_unseen(means, base_doubt + shift**2 * slope_doubt))
        return Values(np.array(values), self._errors(runs, floors))

    def _luck(self, actual: Floats, value: float) -> float:
        """In a near tie the leader's mean is flattered by chance, which understates any value."""
        second, first = np.argsort(actual.mean(axis=1))[-2:]
        lead = actual[first] - actual[second]
        gap = float(lead.mean())
        if value == 0 or gap > lead.std() * min(30 / np.sqrt(len(lead)), 1):
            return 0.0
        error = float(self._errors([self._runs(lead)])[0]) + 1e-300
        flattery = error * _NORMAL.pdf(min(gap / error, 30))
        # A value no larger than the error has less to lose. This is the share for a normal signal.
        return float(flattery * value / (value + error / 4))


def _unseen(means: Floats, variances: Floats) -> float:
    """The value of a signal just too faint to fit: a normal shift in the closest rival."""
    rivals = np.arange(len(means)) != means.argmax()
    spreads = np.sqrt(variances[rivals] + variances[~rivals]) + 1e-300
    gaps = np.minimum(means.max() - means[rivals], 30 * spreads) / spreads
    # The gap is itself uncertain, by about half the spread.
    gaps = np.maximum(gaps - 0.5, 0)
    normal_loss = [_NORMAL.pdf(gap) - gap * _NORMAL.cdf(-gap) for gap in gaps.tolist()]
    return float((spreads * normal_loss).max(initial=0.0, where=gaps < _HOPELESS_GAP))

"""What if an observation of a sampled model had been different, and where would an event tip?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import ceil, floor, isfinite, isnan, log10, nan
from statistics import NormalDist

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import InputError, SamplingError
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.inference.tasks import run_tasks
from evisyn.model.evaluator import replicate
from evisyn.model.model import Model
from evisyn.questions.explain.measures import CLEAR_ERRORS, SPAN_IN_SDS
from evisyn.questions.explain.subsets import Moments, altered_moments, moments

_MAX_DOUBLINGS, _MAX_REFINEMENTS, _EXTREME = 5, 8, 1e-4
_NORMAL = NormalDist()


@dataclass(frozen=True)
class Observation:
    """One observed number to vary: over `span`, if the user gave one."""

    name: str
    node: int
    observed: float
    whole: bool
    span: tuple[float, float] | None


@dataclass(frozen=True)
class Tip:
    """Where the probability of the target at `position` crosses the level. NaN if nowhere."""

    position: int
    value: float
    mcse: float


@dataclass(frozen=True, eq=False)
class Reobserved:
    """`points` holds the targets at every value tried, in rising order."""

    observation: Observation
    points: Mapping[float, Moments]
    tips: Sequence[Tip]


def observation_of(model: Model, text: str) -> Observation:
    """From `NAME` or `NAME=LOW:HIGH`."""
    name, _, limits = (part.strip() for part in text.partition("="))
    nodes = source.nodes if (source := model.find_source(name)) else model.nodes(name)
    nodes = nodes[model.observed[nodes]]
    if not len(nodes):
        raise InputError(f"What-if varies data to the left of a ~, and {name} is not such data.")
    if len(nodes) > 1:
        raise InputError(
            f"What-if varies one observed number, but {name} has {len(nodes)}. "
            f"Choose one of {', '.join(model.names(nodes[:6]))}."
        )
    model.check_changeable(nodes)
    (relation,) = model.stochastic_rows(model.mask(nodes))
    node, whole = int(nodes[0]), relation.family.discrete
    if whole and relation.target.ndim > 1:
        raise InputError(f"{name} is one of several counts with a fixed total, so it cannot vary.")
    span = None
    if limits:
        try:
            low, high = sorted(map(float, limits.split(":")))
        except ValueError:
            raise InputError(f"Write the range as {name}=LOW:HIGH, not {limits}.") from None
        for end in (low, high):
            model.observe(model.name(node), end)
        span = low, high
    return Observation(model.name(node), node, float(model.data[node]), whole, span)


def reobserve(
    fitted: Posterior,
    observation: Observation,
    nodes: Ints,
    events: Sequence[int],
    level: float,
    values_each_side: int,
    settings: Settings,
) -> Reobserved:
    """The targets over a grid of values, and the nearest tipping value on each side of the data.

    `events` are positions in `nodes`. Unless the user gave a range, the grid spans two predictive
    standard deviations each way, and the search goes on beyond it while an event nears `level`.
    """
    search = _Search(fitted, observation, nodes, level, settings)
    if observation.span is None:
        rng, node = settings.rng(observation.name), np.array([observation.node])
        replicates = replicate(fitted.model, fitted.draws, node, rng)
        # From quantiles, since a predictive distribution need not have a variance.
        sd = float(np.ptp(np.nanquantile(replicates, [0.16, 0.84]))) / 2
        reach = max(SPAN_IN_SDS * sd, values_each_side if observation.whole else 0)
        grid = np.linspace(-reach, reach, 2 * values_each_side + 1) + observation.observed
    else:
        grid = np.linspace(*observation.span, 2 * values_each_side + 1)
    search.resolution = float(grid[1] - grid[0]) / 200
    search.visit(grid.tolist())
    tips = []
    for position in events:
        found = [tip for side in (-1, 1) if (tip := search.tip(position, side))]
        found.sort(key=lambda tip: abs(tip.value - observation.observed))
        tips += found or [Tip(position, nan, nan)]
    return Reobserved(observation, dict(sorted(search.points.items())), tips)


def _probit(probability: float) -> float:
    return _NORMAL.inv_cdf(min(max(probability, _EXTREME), 1 - _EXTREME))


class _Search:
    def __init__(
        self,
        fitted: Posterior,
        observation: Observation,
        nodes: Ints,
        level: float,
        settings: Settings,
    ) -> None:
        self.fitted, self.observation, self.nodes = fitted, observation, nodes
        self.level, self.settings, self.resolution = level, settings, 0.0
        self.points = {observation.observed: moments(nodes, fitted, settings)}

    def _rounded(self, value: float) -> float:
        if self.observation.whole:
            return float(round(value))
        if abs(value - self.observation.observed) <= self.resolution:
            return self.observation.observed
        return round(value, -floor(log10(self.resolution))) if self.resolution else value

    def _model(self, value: float) -> Model | None:
        try:
            return self.fitted.model.observe(self.observation.name, value)
        except InputError:
            return None

    def _allowed(self, value: float) -> float:
        """The value or, if it is out of range, the last one in range on the way to it."""
        good, bad = self.observation.observed, self._rounded(value)
        if self._model(bad):
            return bad
        while (middle := self._rounded((good + bad) / 2)) not in (good, bad):
            good, bad = (middle, bad) if self._model(middle) else (good, middle)
        return good

    def visit(self, values: Iterable[float]) -> bool:
        """Whether any of the values was new."""
        new = sorted({self._allowed(value) for value in values} - self.points.keys())
        name = self.observation.name
        tasks = {
            repr(value): partial(
                altered_moments, self.fitted, self.fitted.model.observe(name, value), self.nodes
            )
            for value in new
        }
        results = run_tasks(
            f"what-if/{name}", tasks, self.settings, stage=f"Varying {name}"
        ).values()
        for value, found in zip(new, results, strict=True):
            failed = isinstance(found, SamplingError)
            self.points[value] = Moments.failed(len(self.nodes)) if failed else found  # type: ignore[assignment]
        return bool(new)

    def _chance(self, value: float, position: int) -> float:
        return float(self.points[value].mean[position])

    def _outwards(self, position: int, side: int) -> list[float]:
        start = self.observation.observed
        ahead = (x for x in self.points if (x - start) * side >= 0)
        usable = (x for x in ahead if not isnan(self._chance(x, position)))
        return sorted(usable, key=lambda x: x * side)

    def _bracket(self, position: int, side: int) -> tuple[float, float] | None:
        for inner, outer in pairwise(self._outwards(position, side)):
            if (self._chance(inner, position) > self.level) != (
                self._chance(outer, position) > self.level
            ):
                return inner, outer
        return None

    def _worth_widening(self, position: int, values: Sequence[float]) -> bool:
        """Yes, unless the probability is clearly moving away from the level."""
        if self.observation.span is not None or len(values) < 2:
            return False
        near, far = (self.points[value] for value in (values[0], values[-1]))
        gain = abs(near.mean[position] - self.level) - abs(far.mean[position] - self.level)
        return bool(gain >= -CLEAR_ERRORS * np.hypot(near.mcse[position], far.mcse[position]))

    def tip(self, position: int, side: int) -> Tip | None:
        for _ in range(_MAX_DOUBLINGS):
            values = self._outwards(position, side)
            if self._bracket(position, side) or not self._worth_widening(position, values):
                break
            if not self.visit([2 * values[-1] - values[0]]):
                break
        return self._refined(position, side) if self._bracket(position, side) else None

    def _refined(self, position: int, side: int) -> Tip:
        """False position on the probit scale, where such curves are nearly straight."""
        goal, slope = _probit(self.level), nan
        for step in range(_MAX_REFINEMENTS + 1):
            bracket = self._bracket(position, side)
            assert bracket is not None
            inner, outer = bracket
            start, end = (_probit(self._chance(value, position)) for value in bracket)
            errors = [
                float(self.points[value].mcse[position]) / _NORMAL.pdf(score)
                for value, score in ((inner, start), (outer, end))
            ]
            # Once the two ends differ by little more than noise, their slope means nothing.
            if isnan(slope) or abs(end - start) > 3 * CLEAR_ERRORS * max(errors):
                slope = abs((end - start) / (outer - inner))
            share = min(max((goal - start) / (end - start), 0), 1) if end != start else 0.5
            value, nearer = inner + share * (outer - inner), int(share > 0.5)
            close = abs((start, end)[nearer] - goal) <= CLEAR_ERRORS * errors[nearer]
            adjacent = self.observation.whole and abs(outer - inner) == 1
            if close or adjacent or step == _MAX_REFINEMENTS:
                break
            # A step kept off the ends cannot stall, as plain false position can.
            guess = inner + min(max(share, 0.1), 0.9) * (outer - inner)
            if self.observation.whole:
                guess = min(max(round(guess), min(bracket) + 1), max(bracket) - 1)
            if not self.visit([guess]):
                break
        settled = (close or adjacent) and slope > 0 and isfinite(slope)
        error = errors[nearer] / slope if settled else abs(outer - inner) / 2
        if self.observation.whole:
            value = outer if adjacent else (ceil if side > 0 else floor)(value)
        return Tip(position, float(value), error)

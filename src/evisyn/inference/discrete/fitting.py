"""Choosing a method for a model's discrete unknowns. Exact rewrites come first."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.errors import InputError, SamplingError
from evisyn.inference.discrete.correction import Correction, correct
from evisyn.inference.discrete.ranges import Ranges, find_ranges
from evisyn.inference.discrete.relaxation import NotSmoothError, Relaxation, relax
from evisyn.inference.discrete.rounding import with_steps
from evisyn.inference.discrete.strata import stratified
from evisyn.inference.discrete.summation import MAX_OPERATIONS, ImpossibleError, Summation, sum_out
from evisyn.inference.discrete.switches import imbalance, standardised, switches
from evisyn.inference.discrete.tables import TooLargeError
from evisyn.inference.discrete.thinning import COUNTS, collapse, split_multinomials
from evisyn.inference.discrete.windows import Windows
from evisyn.inference.nuts.chains import MIN_ESS
from evisyn.inference.posterior import Posterior
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import Draws, evaluate, simulating
from evisyn.model.model import Model
from evisyn.phrases import listed

type Fit = Callable[[Model, Settings, Draws | None], Posterior]

# Counts with more values than this are first tried as real numbers, unless the sums are cheap.
_FEW_VALUES, _CHEAP_VALUES, _CHEAP_OPERATIONS = 12, 3_000, 10_000
_MODERATE_OPERATIONS = 100_000
# Each small count costs the weights some efficiency, so many of them are summed at once.
_MANY_COUNTS, _SMALL_COUNT = 20, 30
# Windows and weights are judged on at least this many draws, however few were asked for.
_MIN_JUDGED = 4_000
# Chances of an imbalance below which a fit is tried again, and below which it fails.
_DOUBTFUL, _UNBALANCED = 0.05, 1e-4


def sample_discrete(model: Model, settings: Settings, start: Draws | None, fit: Fit) -> Posterior:
    """`fit` samples the rewritten models, which have fewer discrete unknowns."""
    start = None if start is None else start.only(model.parameters)
    rng = settings.rng(f"discrete/{model.size}/{model.parameters.sum()}")
    found = _Fitter(model, settings, start, fit, rng).checked()
    draws, diagnostics = found.draws.only(model.parameters), found.diagnostics
    if settings.draws not in (None, draws.count):
        draws = draws.thinned(settings.draws or draws.count)
    if not diagnostics.reliable:
        # The discrete unknowns tie together parameters that the graph shows as unrelated.
        diagnostics = replace(diagnostics, suspects=np.flatnonzero(model.parameters))
    method = "sampled" if start is None else "refit"
    return replace(found, model=model, draws=draws, method=method, diagnostics=diagnostics)


@dataclass(frozen=True, eq=False)
class _Fitter:
    model: Model
    settings: Settings
    start: Draws | None
    fit: Fit
    rng: np.random.Generator

    def checked(self) -> Posterior:
        """A switch's states are fitted apart if they are few. Otherwise the sampler must cross
        between them, and gets other coordinates if it does so badly."""
        nodes = switches(self.model)
        if not len(nodes):
            return self._posterior()
        fitter = replace(self, settings=self._judged)
        apart = stratified(self.model, fitter.settings, self.fit)
        if apart is not None:
            return apart
        found = replace(fitter._posterior(), model=self.model)
        worst = imbalance(found, nodes, self.rng)
        if not found.diagnostics.reliable or worst.p < _DOUBTFUL:
            with suppress(InputError, SamplingError):
                form = standardised(self.model, nodes, found.draws)
                if form and (again := fitter._through(form)).diagnostics.reliable:
                    found, worst = again, imbalance(again, nodes, self.rng)
        if not found.diagnostics.reliable or worst.p >= _UNBALANCED:
            return found
        problem = (
            "The sampler does not cross freely between the values of "
            f"{self.model.name(worst.node)}, so their probabilities are wrong. Narrow any very "
            "vague prior that it switches on. If it chooses between priors that lie far apart, "
            "give each its own parameter, and let it pick among those."
        )
        return replace(found, diagnostics=replace(found.diagnostics, problems=(problem,)))

    def _through(self, rewritten: Model) -> Posterior:
        """By way of a model with the same posterior, in which some parameters are computed."""
        found = self.fit(rewritten, self.settings, self.start)
        nodes = np.flatnonzero(self.model.parameters)
        return replace(found, model=self.model, draws=Draws(nodes, found.values(nodes)))

    def _posterior(self) -> Posterior:
        model = self.model
        if (split := with_steps(model) or split_multinomials(model)) is not None:
            return self._through(split)
        if (thinning := collapse(model)) is not None:
            found = self.fit(thinning.model, self.settings, self.start)
            return replace(found, draws=thinning.restore(found.draws, self.rng))
        ranges, counts = find_ranges(model), np.zeros(model.size, dtype=bool)
        for relation in model.stochastic_rows(model.parameters):
            counts[relation.target] = relation.distribution in COUNTS
        wide = counts & (ranges.sizes > _FEW_VALUES)
        if ranges.sizes[wide].sum() <= _CHEAP_VALUES:
            try:
                summation = sum_out(model, ranges)
            except TooLargeError as error:
                if not counts[error.nodes].any() and not wide.any():
                    raise self._refusal(error.nodes) from None
            else:
                cheap = summation.operations <= _CHEAP_OPERATIONS
                if cheap or not wide.any():
                    return self._summed(summation, self.settings)
        return self._with_counts(wide if wide.any() else counts, ranges)

    @property
    def _judged(self) -> Settings:
        wanted = self.settings.draws
        return replace(self.settings, draws=wanted and max(wanted, _MIN_JUDGED))

    def _summed(self, summation: Summation, settings: Settings) -> Posterior:
        found = self.fit(summation.model, settings, self.start)
        return replace(found, draws=summation.restore(found.draws, self.rng))

    def _with_counts(self, counts: Bools, ranges: Ranges) -> Posterior:
        nodes, correction, limit = np.flatnonzero(counts), None, MAX_OPERATIONS
        least = ranges.lower[nodes]
        if len(nodes) >= _MANY_COUNTS and 0 < least.max() <= _SMALL_COUNT:
            with suppress(TooLargeError):
                first = Windows.around(ranges, nodes, least, least + _FEW_VALUES)
                return self._windowed(first, _MODERATE_OPERATIONS)
        try:
            correction = self._relaxed(relax(self.model, counts, ranges))
        except NotSmoothError:
            reason = (
                "they are used as whole numbers, as in an index, or switched by another unknown"
            )
            low, high = self._prior_ranges(nodes, ranges)
        else:
            reliable = correction.posterior.diagnostics.reliable
            if correction.failure is None and reliable:
                return correction.posterior
            # The trouble may lie elsewhere in the model, so an unreliable fit earns a small try.
            reason, limit = correction.failure or "", limit if reliable else _MODERATE_OPERATIONS
            values = evaluate(self.model, correction.rounded, nodes)
            low, high = values.min(axis=1), values.max(axis=1)
            # The small counts spoil the weights, and the large ones the sums, so part them.
            parted = self._parted(self.model.mask(nodes[low > _SMALL_COUNT]), counts, ranges)
            if parted is not None:
                return parted
        try:
            return self._windowed(Windows.around(ranges, nodes, low, high), limit)
        except TooLargeError as error:
            if correction is not None and not correction.posterior.diagnostics.reliable:
                return correction.posterior
            cause = f" Treating the counts as real numbers fails too, because {reason}."
            raise self._refusal(error.nodes, cause) from None

    def _parted(self, large: Bools, counts: Bools, ranges: Ranges) -> Posterior | None:
        if not large.any():
            return None
        try:
            relaxation = relax(self.model, large, ranges)
            if not relaxation.model.parameters[np.flatnonzero(counts)].any():
                return None
            correction = self._relaxed(relaxation)
        except NotSmoothError, InputError:
            return None
        return None if correction.failure else correction.posterior

    def _relaxed(self, relaxation: Relaxation) -> Correction:
        start = self.start
        if start is not None:
            covered = len(start.nodes) == self.model.parameters.sum()
            start = relaxation.relaxed(start, self.rng) if covered else None
        found = self.fit(relaxation.model, self._judged, start)
        correction = correct(relaxation, found, self.rng)
        if correction.failure is None and correction.short and found.diagnostics.reliable:
            shortfall = MIN_ESS / (correction.posterior.diagnostics.min_ess or MIN_ESS)
            count = 4 * int(max(found.diagnostics.iterations, found.draws.count) * shortfall / 2)
            longer = replace(self.settings.for_task("longer"), draws=min(count, 64_000))
            correction = correct(
                relaxation, self.fit(relaxation.model, longer, found.draws), self.rng
            )
            if correction.failure is None and correction.short:
                failure = "too few effective draws are left after correcting for this"
                return replace(correction, failure=failure)
        return correction

    def _prior_ranges(self, nodes: Ints, ranges: Ranges) -> tuple[Floats, Floats]:
        """All that the prior makes likely if that is affordable, and otherwise the least values."""
        values = evaluate(self.model, Draws.of_nothing(400), nodes, simulating(self.rng))
        values = np.clip(values, ranges.lower[nodes, None], ranges.upper[nodes, None])
        low, high = values.min(axis=1), values.max(axis=1)
        if (high - low).sum() <= 10 * _CHEAP_VALUES:
            return low, high
        return ranges.lower[nodes], ranges.lower[nodes] + 24

    def _windowed(self, windows: Windows, limit: int) -> Posterior:
        fitter = self
        while True:
            try:
                found = fitter._summed(sum_out(self.model, windows.ranges(), limit), self._judged)
            except ImpossibleError:
                if (wider := windows.widened(None)) is None:
                    raise
            else:
                if (wider := windows.widened(found.values(windows.nodes))) is None:
                    return found
                fitter = replace(self, start=found.draws)
            windows = wider

    def _refusal(self, nodes: Ints, cause: str = "") -> InputError:
        names = listed(self.model.names(nodes), 4)
        what = "has too many likely values" if len(nodes) == 1 else "have too many joint values"
        return InputError(
            f"the discrete unknown{'s' * (len(nodes) > 1)} {names} {what} to sum over.{cause} Try "
            "continuous nodes in their place, tighter priors, or fewer of them in any one term.",
            self.model.relations[self.model.owner[nodes[0]]].place,
        )

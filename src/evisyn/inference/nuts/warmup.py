"""Warm-up in short stages, with what is learned pooled across chains.

Between stages the state is a set of recent draws of the model's own nodes. The coordinates and
the metric are chosen afresh from those, so a refit can start from another fit's draws.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from evisyn.arrays import Floats
from evisyn.errors import SamplingError
from evisyn.inference.checks.verdict import CHAINS
from evisyn.inference.nuts import metric
from evisyn.inference.nuts.starts import starting_points
from evisyn.inference.reparam.centring import choose_centring
from evisyn.inference.reparam.coordinates import SamplingForm, sampling_form
from evisyn.inference.reparam.low_rank import find_stretch, stretched
from evisyn.inference.reparam.ridge import find_ridge
from evisyn.inference.reparam.shear import sheared
from evisyn.inference.reparam.widening import widened
from evisyn.inference.settings import Settings
from evisyn.inference.stan.engine import Chains, Engine
from evisyn.inference.stan.program import lower
from evisyn.model.evaluator import Draws
from evisyn.model.model import Model

_PILOT_PER_CHAIN = 100
_MAX_BURN_IN_STAGES = 20
_RIDGE_STAGES, _RIDGE_ACCEPTANCE = (60, 100), 0.88
# Leapfrog steps an iteration above which a ridge is worth looking for.
_LABOURED = 50
_MIN_CALIBRATED_SIZE, _CALIBRATION = 30, 12


@dataclass(frozen=True, eq=False)
class Tuning:
    """A sampler ready to run. `positions` is unconstrained, of shape (size, chains)."""

    form: SamplingForm
    engine: Engine
    positions: Floats
    inverse_metric: Floats
    step_size: float = 0.25
    leapfrogs: float = 15.0

    @property
    def step_microseconds(self) -> float:
        dense = self.inverse_metric.ndim == 2
        extra = metric.dense_microseconds(len(self.positions), self.leapfrogs) if dense else 0
        return self.engine.program.microseconds + extra


class Runner:
    """Runs the chains of one fit, and counts the work in nominal seconds, up to a `limit`."""

    def __init__(self, model: Model, settings: Settings, limit: float = np.inf) -> None:
        self.model, self.settings, self.limit = model, settings, limit
        self.rng = settings.rng("sampler")
        self.spent = 0.0
        self.may_flatten = True
        self.laboured = False
        self._centred = sampling_form(model)
        self._compiled: tuple[SamplingForm, Engine] | None = None

    def run(
        self, tuning: Tuning, iterations: int, *, acceptance: float | None = None, depth: int = 11
    ) -> tuple[Tuning, Chains]:
        if self.spent > self.limit:
            raise SamplingError("The fit takes too long.")
        chains = tuning.engine.run(
            tuning.positions,
            iterations,
            inverse_metric=tuning.inverse_metric,
            step_size=tuning.step_size,
            rng=self.rng,
            cores=self.settings.cores,
            max_depth=depth,
            acceptance=acceptance,
        )
        self.spent += chains.leapfrogs.sum() * tuning.step_microseconds / 1e6
        moved = replace(
            tuning,
            positions=tuning.form.to_free(chains.values[:, :, -1]),
            step_size=float(np.clip(np.median(chains.step_sizes), 1e-10, 1e3)),
            leapfrogs=float(chains.leapfrogs[:, iterations // 3 :].mean()),
        )
        return moved, chains

    def burn_in(self, start: Draws | None) -> Draws:
        """Move to where the posterior's mass lies, in the centred form. Returns recent draws."""
        form, engine = self._centred, self._engine_for(self._centred)
        tuning = None if start is None else self._prepared(form, _spaced(start)).tuning(dense=False)
        if tuning is None or not _all_possible(engine, tuning.positions):
            positions = starting_points(form, engine, CHAINS, self.rng)
            slopes = engine.gradients(positions)[:, :, None]
            tuning = Tuning(
                form, engine, positions, metric.while_far(positions[:, :, None], slopes)
            )
        tolerance = 2 * np.sqrt(len(tuning.positions)) + 3
        for stage in range(_MAX_BURN_IN_STAGES):
            self.settings.progress("Warming up", 0.4 * stage / (stage + 3))
            depth = min(5 + stage, 9)
            tuning, chains = self.run(tuning, 16, acceptance=0.7, depth=depth)
            early, late = chains.log_density[:, :4].mean(1), chains.log_density[:, -4:].mean(1)
            if (late - early).max() < tolerance and np.ptp(late) < 3 * tolerance:
                break
            points = tuning.form.to_free(_flat(chains.values[:, :, 6:]))
            slopes = tuning.engine.gradients(points)
            tuning = replace(
                tuning, inverse_metric=metric.while_far(_chained(points), _chained(slopes))
            )
            if stage >= 6:
                # A chain left far below the others is stuck where there is next to no mass.
                stuck = late < np.median(late) - 10 * tolerance
                middle = tuning.positions[:, [np.argsort(late)[CHAINS // 2]]]
                tuning = replace(tuning, positions=np.where(stuck, middle, tuning.positions))
        self.laboured = tuning.leapfrogs > min(_LABOURED, 0.8 * 2**depth)
        return tuning.form.original_draws(_flat(chains.values[:, :, 4:]))

    def _centred_for(self, recent: Draws) -> SamplingForm:
        centring = choose_centring(self.model, recent)
        unchanged = centring is None and self._centred.original is self.model
        return widened(self._centred if unchanged else sampling_form(self.model, centring), recent)

    def _engine_for(self, form: SamplingForm) -> Engine:
        if self._compiled is None or self._compiled[0] is not form:
            self._compiled = form, Engine(lower(form))
        return self._compiled[1]

    def _prepared(self, form: SamplingForm, recent: Draws) -> _Pilot:
        engine, points = self._engine_for(form), form.unconstrain(recent)
        return _Pilot(form, engine, points, engine.gradients(points))

    def tune(
        self, recent: Draws, stages: tuple[int, ...], acceptance: float, *, dense: bool
    ) -> Tuning:
        """Choose the coordinates and metric before each stage. The last one sets the step size."""
        pending, done, lengthened = list(stages), 0, False
        while pending:
            self.settings.progress("Warming up", 0.4 + 0.6 * done / (done + len(pending)))
            iterations, recent = pending.pop(0), _spaced(recent)
            form = self._centred_for(recent)
            searching = self.may_flatten and self.laboured
            ridge = find_ridge(form, form.unconstrain(recent)) if searching else None
            if ridge is not None:
                form, acceptance = sheared(form, ridge), max(acceptance, _RIDGE_ACCEPTANCE)
                if not lengthened:
                    # The first draws crept along the ridge, and say little about its far ends.
                    pending, lengthened = list(_RIDGE_STAGES), True
            pilot = self._prepared(form, recent)
            tuning = pilot.tuning(dense=dense or ridge is not None)
            if dense and tuning.inverse_metric.ndim == 1:
                centre, variances = pilot.points.mean(axis=1), tuning.inverse_metric
                stretch = find_stretch(form, pilot.engine, centre, variances, self.rng)
                if stretch is not None:
                    tuning = self._prepared(stretched(form, stretch), recent).tuning(dense=False)
            depth = min(8 + done, 11) if pending else 11
            tuning, chains = self.run(tuning, iterations, acceptance=acceptance, depth=depth)
            recent = tuning.form.original_draws(_flat(chains.values[:, :, iterations // 8 :]))
            done += 1
            self.laboured = ridge is not None or tuning.leapfrogs > _LABOURED
            if ridge is not None and done > 1 and tuning.leapfrogs > 4 * _LABOURED:
                self.may_flatten = False
        if len(tuning.positions) >= _MIN_CALIBRATED_SIZE and ridge is None:
            tuning = self._calibrated(tuning, acceptance)
        self.settings.progress("Warming up", 1)
        return tuning

    def _calibrated(self, tuning: Tuning, acceptance: float) -> Tuning:
        """A short adaptation leaves the step too small, which can double each trajectory."""
        tuning, chains = self.run(tuning, _CALIBRATION)
        # In many dimensions the acceptance rate is 2 Phi(-c step^2).
        growth = np.sqrt(ndtri(acceptance / 2) / ndtri(min(chains.acceptance.mean(), 0.99) / 2))
        if chains.divergent.any() or not growth > 1.03:
            return tuning
        longer = replace(tuning, step_size=tuning.step_size * min(float(growth), 1.25))
        longer, chains = self.run(longer, _CALIBRATION)
        return tuning if chains.divergent.any() or longer.leapfrogs > tuning.leapfrogs else longer


@dataclass(frozen=True, eq=False)
class _Pilot:
    """Recent draws in a form's unconstrained coordinates, with their gradients."""

    form: SamplingForm
    engine: Engine
    points: Floats
    gradients: Floats

    def tuning(self, *, dense: bool) -> Tuning:
        """With a dense metric, if that is allowed and should repay its cost."""
        points, slopes = _chained(self.points), _chained(self.gradients)
        plain = Tuning(self.form, self.engine, points[:, :, -1], metric.diagonal(points, slopes))
        if not dense or len(points) > metric.MAX_DENSE_SIZE:
            return plain
        matrix, gain = metric.dense(points, slopes)
        full = replace(plain, inverse_metric=matrix)
        return full if gain > 2 * full.step_microseconds / plain.step_microseconds else plain


def _all_possible(engine: Engine, points: Floats) -> bool:
    return bool((engine.log_densities(points)[0] > -np.inf).all())


def _spaced(recent: Draws) -> Draws:
    """Enough draws to tune with, spread over each chain and ending with its last."""
    length = recent.count // CHAINS
    spaced = np.arange(length)[:: -max(length // _PILOT_PER_CHAIN, 1)][::-1]
    return recent.take((np.arange(CHAINS)[:, None] * length + spaced).ravel())


def _flat(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _chained(values: Floats) -> Floats:
    return values.reshape(len(values), CHAINS, -1)

"""Warm-up in short stages, with what is learned pooled across chains.

Between stages the state is a set of recent draws of the model's own nodes. The coordinates and
the metric are chosen afresh from those, so a refit can start from another fit's draws.
"""

from dataclasses import dataclass, replace

import numpy as np

from evisyn.arrays import Floats
from evisyn.inference import metric
from evisyn.inference.centring import choose_centring
from evisyn.inference.coordinates import SamplingForm, sampling_form
from evisyn.inference.stan.engine import Chains, Engine
from evisyn.inference.stan.program import lower
from evisyn.inference.starts import starting_points
from evisyn.inference.tasks import Settings
from evisyn.model.evaluator import Draws
from evisyn.model.graph import Model

CHAINS = 4
_PILOT_PER_CHAIN = 100
_MAX_BURN_IN_STAGES = 20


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
    """Runs the chains of one fit, and counts the work done in nominal seconds."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.rng = settings.rng("sampler")
        self.spent = 0.0

    def run(
        self, tuning: Tuning, iterations: int, *, acceptance: float | None = None, depth: int = 11
    ) -> tuple[Tuning, Chains]:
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
        tuning = None if start is None else self._prepared(start, centred=True)[0]
        if tuning is None or not all(
            tuning.engine.log_density(p)[0] > -np.inf for p in tuning.positions.T
        ):
            form = sampling_form(self.model)
            engine = Engine(lower(form))
            positions = starting_points(form, engine, CHAINS, self.rng)
            slopes = engine.gradients(positions)[:, :, None]
            tuning = Tuning(form, engine, positions, metric.diagonal(positions[:, :, None], slopes))
        tolerance = 2 * np.sqrt(len(tuning.positions)) + 3
        for stage in range(_MAX_BURN_IN_STAGES):
            self.settings.progress("Warming up", 0.4 * stage / (stage + 3))
            tuning, chains = self.run(tuning, 16, acceptance=0.7, depth=min(5 + stage, 9))
            early, late = chains.log_density[:, :4].mean(1), chains.log_density[:, -4:].mean(1)
            if (late - early).max() < tolerance and np.ptp(late) < 3 * tolerance:
                break
            points = tuning.form.to_free(_flat(chains.values[:, :, 6:]))
            slopes = tuning.engine.gradients(points)
            tuning = replace(
                tuning, inverse_metric=metric.diagonal(_chained(points), _chained(slopes))
            )
            if stage >= 6:
                # A chain left far below the others is stuck where there is next to no mass.
                stuck = late < np.median(late) - 10 * tolerance
                middle = tuning.positions[:, [np.argsort(late)[CHAINS // 2]]]
                tuning = replace(tuning, positions=np.where(stuck, middle, tuning.positions))
        return tuning.form.original_draws(_flat(chains.values[:, :, 4:]))

    def _prepared(self, recent: Draws, *, centred: bool = False) -> tuple[Tuning, Floats, Floats]:
        """A tuning with a diagonal metric, and the points and gradients that it rests on."""
        length = recent.count // CHAINS
        spaced = np.arange(length)[:: -max(length // _PILOT_PER_CHAIN, 1)][::-1]
        recent = recent.take((np.arange(CHAINS)[:, None] * length + spaced).ravel())
        form = sampling_form(self.model, None if centred else choose_centring(self.model, recent))
        engine = Engine(lower(form))
        flat = form.unconstrain(recent)
        points, slopes = _chained(flat), _chained(engine.gradients(flat))
        return (
            Tuning(form, engine, points[:, :, -1], metric.diagonal(points, slopes)),
            points,
            slopes,
        )

    def tune(
        self, recent: Draws, stages: tuple[int, ...], acceptance: float, *, dense: bool
    ) -> Tuning:
        """Choose the coordinates and metric before each stage. The last one sets the step size."""
        for number, iterations in enumerate(stages):
            self.settings.progress("Warming up", 0.4 + 0.6 * number / len(stages))
            depth = 11 if number == len(stages) - 1 else 9 + number
            tuning, points, slopes = self._prepared(recent)
            if dense and len(points) <= metric.MAX_DENSE_SIZE:
                tuning = self._cheaper_metric(tuning, points, slopes, acceptance)
            tuning, chains = self.run(tuning, iterations, acceptance=acceptance, depth=depth)
            recent = tuning.form.original_draws(_flat(chains.values[:, :, iterations // 8 :]))
        self.settings.progress("Warming up", 1)
        return tuning

    def _cheaper_metric(
        self, tuning: Tuning, points: Floats, slopes: Floats, acceptance: float
    ) -> Tuning:
        matrix, gain = metric.dense(points, slopes)
        full = replace(tuning, inverse_metric=matrix)
        worthwhile = gain > 2 * full.step_microseconds / tuning.step_microseconds
        return full if worthwhile else tuning


def _flat(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _chained(values: Floats) -> Floats:
    return values.reshape(len(values), CHAINS, -1)

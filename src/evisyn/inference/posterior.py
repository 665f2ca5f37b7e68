"""Draws from a model's posterior, with how they were made and whether they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.inference.checks.prior_bounds import bound_warnings
from evisyn.inference.checks.underflow import storable_values
from evisyn.inference.checks.verdict import Diagnostics
from evisyn.inference.stan.program import StanProgram
from evisyn.model.evaluator import Draws
from evisyn.model.model import Model
from evisyn.numerics.convergence import mcse_of_mean
from evisyn.provenance import Basis

ONE_SD = (0.158655, 0.841345)
_QUICK_SECONDS = 1e-4


@dataclass(frozen=True, eq=False)
class Posterior:
    """The draws are laid out chain after chain, and hold at least the model's parameters.

    `weights`, which sum to 1, are set when the draws come from a neighbouring model. `method` is
    "sampled", "simulated" (nothing is observed), "reweighted" or "refit". `fit_seed` is the seed
    that the fit was asked for with, and `seed` that of its predictions.
    """

    model: Model
    draws: Draws
    chains: int
    seed: int
    method: str
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    weights: Floats | None = None
    program: StanProgram | None = None
    fit_seed: int | None = None

    @property
    def basis(self) -> Basis:
        model, diagnostics = self.model, self.diagnostics
        return Basis(
            problems=diagnostics.problems,
            notes=(
                *diagnostics.notes,
                *model.notes,
                *bound_warnings(model, self.draws, self.weights),
            ),
            seed=self.fit_seed,
            draws=self.draws.count,
            dialect=model.dialect,
            alterations=model.alterations,
        )

    @property
    def iteration_seconds(self) -> float:
        """The nominal time of one iteration of the sampler. 0 if there was no one program."""
        steps = self.diagnostics.leapfrogs or 0
        return steps * self.program.microseconds / 1e6 if self.program else 0.0

    @property
    def quick(self) -> bool:
        """Whether most of a fit like this is warm-up, so that more draws cost little."""
        return self.iteration_seconds < _QUICK_SECONDS

    def values(self, nodes: Ints) -> Floats:
        """Draws of any nodes, of shape (nodes, draws).

        Unless the posterior is `completed`, predictions agree only within one call.
        """
        return storable_values(self.model, self.draws, nodes, self.seed)

    def completed(self) -> Posterior:
        """With draws of every unknown stochastic node, so that all later values are joint draws."""
        model = self.model
        missing = np.flatnonzero(model.unknown & model.stochastic & ~model.mask(self.draws.nodes))
        if not len(missing):
            return self
        return replace(self, draws=self.draws.joined(Draws(missing, self.values(missing))))

    def mean(self, values: Floats | Bools) -> Floats:
        """The posterior mean of each row of `values`."""
        with np.errstate(all="ignore"):
            return np.asarray(
                values.mean(axis=-1) if self.weights is None else values @ self.weights
            )

    def variance(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.mean((values - self.mean(values)[..., None]) ** 2)

    def quantiles(self, values: Floats, levels: Sequence[float]) -> Floats:
        """Of each row of `values`, of shape (levels, rows)."""
        with np.errstate(all="ignore"):
            return np.quantile(values, levels, axis=-1, weights=self.weights, method="inverted_cdf")

    def influence(self, values: Floats) -> Floats:
        """Each draw's share in the error of `mean(values)`, which is the mean of these terms."""
        with np.errstate(all="ignore"):
            centred = values - self.mean(values)[..., None]
            return centred if self.weights is None else centred * (self.weights * self.draws.count)

    def mcse(self, values: Floats) -> Floats:
        """The Monte Carlo error of `mean(values)`, allowing for autocorrelation and weights."""
        return mcse_of_mean(self.influence(values), self.chains)

    def sd_mcse(self, values: Floats) -> Floats:
        """The Monte Carlo error of the square root of `variance(values)`."""
        with np.errstate(all="ignore"):
            squares = (values - self.mean(values)[..., None]) ** 2
            sd = np.sqrt(self.mean(squares))
            return np.where(sd == 0, 0, sd * self.mcse(squares / sd[..., None] ** 2) / 2)

    def quantile_influence(self, values: Floats, level: float) -> Floats:
        """As `influence`, for a quantile: that of the share beyond it, over the density there."""
        step = min(level, 1 - level, 0.15) / 3
        low, at, high = self.quantiles(values, (level - step, level, level + step))[..., None]
        with np.errstate(all="ignore"):
            beyond = (values > at) + (values == at) / 2
            return np.asarray(self.influence(beyond) * (high - low) / (2 * step))

    def quantile_mcse(self, values: Floats, level: float) -> Floats:
        return mcse_of_mean(self.quantile_influence(values, level), self.chains)

    def robust_sd(self, values: Floats) -> Floats:
        """Half the central 68% range: the SD of a normal, but finite for any distribution."""
        with np.errstate(all="ignore"):
            return np.asarray(np.diff(self.quantiles(values, ONE_SD), axis=0)[0] / 2)

    def robust_sd_influence(self, values: Floats) -> Floats:
        low, high = (self.quantile_influence(values, level) for level in ONE_SD)
        return (high - low) / 2

    def mcse_of_targets(self, nodes: Ints, values: Floats) -> Floats:
        """As `mcse`, but an event met in every draw or in none is known only to one draw."""
        fixed = values.min(axis=1) == values.max(axis=1)
        unresolved = np.isin(values[:, 0], (0, 1)) & ~self.model.constant[nodes]
        return np.where(fixed, unresolved / self.draws.count, self.mcse(values))

    def suspect(self) -> Bools:
        """The nodes whose draws rest on parameters that failed their diagnostics."""
        failed = self.model.mask(self.diagnostics.suspects)
        below = self.model.descendants(failed, stop=self.model.parameters & ~failed)
        return failed | (below & ~self.model.parameters & ~self.model.constant)

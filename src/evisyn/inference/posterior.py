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

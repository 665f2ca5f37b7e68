"""A fitted network, the draws of a changed one, and their summary."""

from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.nma.bugs import Priors
from evisyn.designs.nma.network import TrialNetwork
from evisyn.inference.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Fitted:
    network: TrialNetwork
    priors: Priors
    posterior: Posterior


@dataclass(frozen=True, eq=False)
class Effects:
    """Draws of the effects against treatment 0, of shape (treatments, draws), and of tau.

    `posterior` weighs and averages them. After a split, the last row of `d` is the direct effect.
    """

    d: Floats
    tau: Floats
    posterior: Posterior

    @classmethod
    def of(cls, posterior: Posterior) -> Effects:
        model = posterior.model
        tau = np.zeros(posterior.draws.count)
        if "tau" in model.variables:
            tau = posterior.values(model.nodes("tau"))[0]
        return cls(posterior.values(model.nodes("d")), tau, posterior)


@dataclass(frozen=True)
class Estimate:
    mean: float
    sd: float
    lower: float
    upper: float
    mcse: float

    @classmethod
    def of(cls, values: Floats, posterior: Posterior) -> Estimate:
        rows = values[None]
        lower, upper = posterior.quantiles(rows, (0.025, 0.975))
        numbers = posterior.mean(rows), posterior.variance(rows) ** 0.5, lower, upper
        return cls(*(float(x[0]) for x in (*numbers, posterior.mcse(rows))))

    def __neg__(self) -> Estimate:
        return Estimate(-self.mean, self.sd, -self.upper, -self.lower, self.mcse)

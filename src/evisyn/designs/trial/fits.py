"""Draws from one estimand's model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit

from evisyn.arrays import Floats
from evisyn.designs.beliefs import LOGITS
from evisyn.designs.trial.construction import influence_diagram
from evisyn.designs.trial.diagram import Diagram
from evisyn.designs.trial.export import diagram_analysis
from evisyn.designs.trial.independence import sample_near_mode
from evisyn.designs.trial.mode import find_mode, linearised
from evisyn.designs.trial.outputs import Row, Sampled, quantiles
from evisyn.formats.project.trial_file import Trial
from evisyn.inference.checks.verdict import Diagnostics
from evisyn.inference.settings import Settings

DEFAULT_DRAWS = 20_000
ASSUMPTION = "assumption, not learned from this trial"


@dataclass(frozen=True, eq=False)
class Fit:
    """`free` holds the draws of the roots' logits and logs, chain after chain."""

    trial: Trial
    diagram: Diagram
    free: Floats
    method: str
    diagnostics: Diagnostics

    @cached_property
    def values(self) -> dict[str, Any]:
        return self.diagram.values(self.free)

    @cached_property
    def sampled(self) -> Sampled:
        return Sampled(self.trial, self.values)

    @cached_property
    def measured(self) -> Floats:
        """A basis of the directions in which the roots change the evidence's probabilities."""
        # Off the centre, where two cohorts with equal risks could hide a direction by chance.
        point = self.free.mean(axis=1) + 0.3 * np.sin(np.arange(len(self.free)) + 1.0)
        slopes = linearised(self.diagram.binomial_model().chances, point[:, None])[1][:, :, 0]
        _, sizes, basis = np.linalg.svd(
            slopes / np.abs(slopes).max(axis=1, keepdims=True).clip(1e-300)
        )
        return np.asarray(basis[: int((sizes > 1e-9).sum())])

    @cached_property
    def parameters(self) -> list[Row]:
        """Each root and fixed value, and whether the trial can inform it."""
        rows = []
        identified = (self.measured**2).sum(axis=0) > 1 - 1e-9
        for node, free, alone in zip(
            self.diagram.of_kind("root"), self.free, identified, strict=True
        ):
            assert node.prior is not None
            draws = np.exp(free) if node.is_log else self.values[node.id]
            status = ASSUMPTION if node.assumption else "learned, given the assumptions"
            rows.append(
                {
                    "name": node.label,
                    "node": node.id,
                    "level": node.level,
                    "prior": str(node.prior),
                    **quantiles(draws),
                    "sd_ratio": float(free.std() / node.prior.free_sd),
                    "status": "learned" if alone else status,
                }
            )
        for node in self.diagram.of_kind("fixed"):
            assert node.prior is not None
            names = {"name": node.label, "node": node.id, "level": node.level}
            rows.append(
                names | {"prior": str(node.prior), "median": node.prior.a, "status": ASSUMPTION}
            )
        return rows


def fit(trial: Trial, estimand: str, settings: Settings) -> Fit:
    """Exactly where possible, then by proposals around the mode, or by NUTS if those fail."""
    diagram = influence_diagram(trial, estimand)
    exact, rest = diagram.split()
    count, rng = settings.draws or DEFAULT_DRAWS, settings.rng("trial")
    free = {id: posterior.free_draws(count, rng) for id, posterior in exact.items()}
    method, diagnostics = "exact", Diagnostics(count, 1.0)
    if others := [root.id for root in rest.of_kind("root")]:
        model = rest.binomial_model()
        quick = sample_near_mode(model, find_mode(model), count, rng)
        if quick is None:
            return _by_nuts(trial, diagram, settings)
        free |= zip(others, quick[0], strict=True)
        method, diagnostics = "independence Metropolis", quick[1]
    draws = np.array([free[root.id] for root in diagram.of_kind("root")])
    return Fit(trial, diagram, draws, method, diagnostics)


def _by_nuts(trial: Trial, diagram: Diagram, settings: Settings) -> Fit:
    from evisyn.inference.sampler import sample

    compiled, roots = diagram_analysis(diagram).model, diagram.of_kind("root")
    posterior = sample(compiled, settings).completed()
    draws = posterior.values(compiled.all_nodes(root.id for root in roots))
    free = [
        x if root.is_log else logit(x).clip(*LOGITS) for root, x in zip(roots, draws, strict=True)
    ]
    return Fit(trial, diagram, np.array(free), "NUTS", posterior.diagnostics)

"""Discrete unknowns that choose a continuous one's prior, or whether the data see it at all.

Summing such a switch out leaves a mixture, whose parts can be narrow or far apart. The sampler may
then seldom cross between them, or never, and R-hat need not show it. So Metropolis jumps are
proposed from the draws: a new state, with new values for what it governs. Under the true
posterior, as much mass jumps into each state as out of it.
"""

from dataclasses import dataclass
from math import erfc

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.inference.density import log_joint
from evisyn.inference.discrete.ranges import discrete_parameters
from evisyn.inference.posterior import Posterior
from evisyn.inference.reparam.centring import choose_centring
from evisyn.inference.reparam.coordinates import sampling_form
from evisyn.model.evaluator import Draws, evaluate, simulating
from evisyn.model.model import Model

_MAX_TRIED, _MAX_CUTS = 30, 12
# Any run can miss a state with about this much probability.
_UNRESOLVED = 0.001
# Nothing returns from a state that was never drawn, so a jump there may count for more than 1.
_MOST_UNSEEN = 20.0


@dataclass(frozen=True)
class Imbalance:
    """The switch that is worst sampled, and the chance that good draws would look as bad."""

    node: int
    p: float


def switches(model: Model) -> Ints:
    discrete = discrete_parameters(model)
    read = model.mask(model.parents(np.flatnonzero(model.parameters & ~discrete)))
    found = model.ancestors(read, stop=model.stochastic) & discrete
    for relation in model.stochastic_rows(discrete & ~found):
        # Where there are many, as with a class for each patient, they share their parameters.
        for node in relation.target.ravel() if relation.target.size <= _MAX_TRIED else ():
            found[node] = _seen_only_through(model, model.mask(np.array([node]))).any()
    return np.flatnonzero(found)


def _seen_only_through(model: Model, switch: Bools) -> Bools:
    """The continuous parameters that no term reads without also reading the switch."""
    terms = model.observed | model.parameters
    shared = model.descendants(switch, stop=model.stochastic) & terms

    def read_by(chosen: Bools) -> Bools:
        read = model.mask(model.parents(np.flatnonzero(chosen)))
        return model.ancestors(read, stop=model.stochastic)

    continuous = model.parameters & ~discrete_parameters(model)
    return read_by(shared) & ~read_by(terms & ~shared) & continuous


def imbalance(posterior: Posterior, nodes: Ints, rng: np.random.Generator) -> Imbalance:
    """Among many switches, those that change least often are tried."""
    model, draws = posterior.model, posterior.draws
    changes = np.count_nonzero(np.diff(evaluate(model, draws, nodes)), axis=1)
    tried, scores = nodes[np.argsort(changes, kind="stable")[:_MAX_TRIED]], {}
    for node in tried.tolist():
        flows = np.vstack([_flows(model, draws, node, b, rng) for b in _blocks(model, node)])
        scores[node] = np.abs(flows.mean(axis=1)) / np.hypot(posterior.mcse(flows), _UNRESOLVED)
    worst = max(scores, key=lambda node: scores[node].max())
    comparisons = sum(map(len, scores.values())) * len(nodes) / len(tried)
    return Imbalance(worst, comparisons * erfc(scores[worst].max() / np.sqrt(2)))


def _blocks(model: Model, node: int) -> list[Bools]:
    """What jumps with the switch: its children, all below it, or what only it lets the data see."""
    own, continuous = model.mask(np.array([node])), model.parameters & ~discrete_parameters(model)
    children = model.descendants(own, stop=model.stochastic) & continuous
    choices = [children, model.descendants(own) & continuous, _seen_only_through(model, own)]
    return [block for block in np.unique(choices, axis=0) if block.any()]


def _flows(model: Model, draws: Draws, node: int, block: Bools, rng: np.random.Generator) -> Floats:
    """For each of some cuts through the switch's values: what each draw's jump carries above it."""
    jump = _Jump(model, draws, node, block)
    with np.errstate(all="ignore"):
        jumped = jump.proposed(rng)
        ratios = np.nan_to_num(np.exp(jump.log_weight(jumped) - jump.log_weight(draws)))
    old, new = (evaluate(model, side, np.array([node]))[0] for side in (draws, jumped))
    accepted = np.minimum(ratios, np.where(np.isin(new, old), 1, _MOST_UNSEEN))
    cuts = np.unique(np.append(old, new[accepted > _UNRESOLVED]))
    cuts = cuts[:-1][:: len(cuts) // _MAX_CUTS + 1] if len(cuts) > 1 else cuts
    return np.asarray(accepted * (1.0 * (new > cuts[:, None]) - (old > cuts[:, None])))


class _Jump:
    """Proposes the switch from its prior, and the block from its prior or a normal like its draws.

    Without that normal, no jump could leave a state in which the data narrow a vague prior.
    """

    def __init__(self, model: Model, draws: Draws, node: int, block: Bools) -> None:
        self.model, self.nodes = model, np.append(node, np.flatnonzero(block))
        moved = model.mask(self.nodes)
        self.others = draws.only(~moved)
        self.terms = np.flatnonzero(model.descendants(moved, stop=model.stochastic) & ~moved)
        values = evaluate(model, draws, self.nodes[1:])
        self.mean, self.sd = values.mean(axis=1, keepdims=True), values.std(axis=1, keepdims=True)
        relations = list(model.stochastic_rows(block))
        if any(relation.distribution == "dflat" for relation in relations):
            self.normal_share = 1.0
        else:
            scalars = all(relation.target.ndim == 1 for relation in relations)
            self.normal_share = 0.5 if scalars and self.sd.all() else 0.0

    def proposed(self, rng: np.random.Generator) -> Draws:
        values = evaluate(self.model, self.others, self.nodes, simulating(rng))
        normal = self.mean + self.sd * rng.standard_normal(values[1:].shape)
        values[1:] = np.where(rng.random(self.others.count) < self.normal_share, normal, values[1:])
        return self.others.joined(Draws(self.nodes, values))

    def log_weight(self, draws: Draws) -> Floats:
        """Of the posterior's density over the proposal's, up to a constant."""
        model, block, share = self.model, self.nodes[1:], self.normal_share
        likelihood = log_joint(model, draws, self.terms, model.factors)
        if not share:
            return likelihood
        scores = (evaluate(model, draws, block) - self.mean) / self.sd
        normal = -(scores**2 / 2 + np.log(np.sqrt(2 * np.pi) * self.sd)).sum(axis=0)
        excess = normal - log_joint(model, draws, block)
        return np.asarray(likelihood - np.logaddexp(np.log(1 - share), np.log(share) + excess))


def standardised(model: Model, nodes: Ints, pilot: Draws) -> Model | None:
    """The same posterior, with the switches' children measured from where each state puts them.

    A child is then near a standard normal in every state, so there is nothing to cross. None if
    no child has a location and a scale.
    """
    children = model.descendants(model.mask(nodes), stop=model.stochastic) & model.parameters
    # The pilot may have seen only a state whose prior is vague.
    centring = choose_centring(model, pilot, children, even_if_vague=True)
    if centring is None:
        return None
    return sampling_form(model, centring, ~np.isnan(centring.information)).model

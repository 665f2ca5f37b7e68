"""Tests with no gold standard: fitting the latent class model, and what the data can identify."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import betainc, betaincinv

from evisyn.arrays import Floats, Ints
from evisyn.designs.beliefs import UNIFORM, Belief, Prior, read_belief
from evisyn.designs.diagnostic.latent_bugs import LatentModel
from evisyn.designs.diagnostic.post_test import Accuracy
from evisyn.designs.diagnostic.reading import find_test
from evisyn.designs.diagnostic.study import BINARY, PatternCounts
from evisyn.errors import InputError
from evisyn.formats.bugs.compiler import compile_model
from evisyn.inference.posterior import Posterior
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import Draws, evaluate
from evisyn.model.model import Model

_MEASURES = {"sensitivity": "se", "sens": "se", "se": "se"}
_MEASURES |= {"specificity": "sp", "spec": "sp", "sp": "sp", "prevalence": "prev"}
_MAX_MIRRORED = 0.01
_STEP = 1e-5


@dataclass(frozen=True)
class Identification:
    """`rank` is how many combinations of the unknowns the data could fix, however many patients
    there were. `unidentified` names the nodes that are left to their priors."""

    unknowns: int
    rank: int
    unidentified: frozenset[str]


@dataclass(frozen=True, eq=False)
class LatentFit:
    """`needs_contrast` is set if identification rests on prevalences that may all be equal."""

    design: LatentModel
    text: str
    data: Mapping[str, Floats]
    posterior: Posterior
    constrained: bool
    identification: Identification
    needs_contrast: bool

    def draws(self, name: str) -> Floats:
        return self.posterior.values(self.posterior.model.nodes(name))

    @cached_property
    def accuracy(self) -> Accuracy:
        nodes = self.posterior.model.variables["cell"].nodes
        values = self.posterior.values(nodes.ravel()).reshape(*nodes.shape, -1)
        return Accuracy(values, chains=self.posterior.chains)

    def misfit(self) -> list[str]:
        """The pairs of tests whose agreement lies far outside what the model predicts.

        Only populations in which everyone had both are used, since who else was tested may
        depend on the results.
        """
        study, rng = self.design.study, np.random.default_rng(self.posterior.seed)
        pairs, found = list(combinations(range(len(study.tests)), 2)), []
        cells, prevalences = study.results[study.done.all(axis=1)], self.draws("prev")
        for a, b in pairs:
            whole = study.together[:, a, b] == study.totals
            diseased, healthy = self.accuracy.cells[:, cells[:, a] == cells[:, b]].sum(axis=1)
            chances = np.clip(healthy + prevalences[whole] * (diseased - healthy), 0, 1)
            replicated = rng.binomial(study.totals[whole, None], chances).sum(axis=0)
            agree = study.results[:, a] == study.results[:, b]
            seen = study.counts.reshape(len(whole), -1)[whole][:, agree].sum()
            if min((replicated <= seen).mean(), (replicated >= seen).mean()) < 0.01 / len(pairs):
                found.append(f"{study.tests[a]} and {study.tests[b]}")
        return found


def latent_model(
    study: PatternCounts, priors: Mapping[str, object], dependent: Sequence[Sequence[str]]
) -> LatentModel:
    for test, levels in zip(study.tests, study.levels, strict=True):
        if levels != BINARY:
            raise InputError(
                f"Without a gold standard each test must be positive or negative, but {test} has "
                f"the levels {', '.join(levels)}."
            )
    design = LatentModel(study, _read_priors(study, priors), _read_pairs(study, dependent))
    for t, test in enumerate(study.tests):
        se, sp = design.prior(f"se[{t + 1}]"), design.prior(f"sp[{t + 1}]")
        if design.links(t) > 1 and 1.0 in (se, sp):
            raise InputError(f"{test} is fixed as perfect, so it can be in one pair at most.")
        if UNIFORM not in (se, sp) and _chance_useful(se, sp) < 0.05:
            raise InputError(
                f"The priors make {test} worse than chance: its sensitivity and specificity sum "
                "to less than 1. Swap its positive and negative results, or correct the priors."
            )
    return design


def _read_priors(study: PatternCounts, priors: Mapping[str, object]) -> dict[str, Belief]:
    read: dict[str, Belief] = {}
    for name, given in priors.items():
        parts = re.fullmatch(r"(?:(.*?)[.:\s]+)?([a-z]+)", name.strip(), re.IGNORECASE)
        owner, node = (parts[1], _MEASURES.get(parts[2].lower())) if parts else (None, None)
        if node is None or (owner is None and node != "prev"):
            raise InputError(
                f"A prior cannot be set on {name!r}. Name TEST.sensitivity, TEST.specificity, "
                "prevalence or POPULATION.prevalence."
            )
        belief = read_belief(given, f"The prior on {name}", may_be_certain=True)
        if owner is None:
            read = {**{f"prev[{j + 1}]": belief for j in range(len(study.groups))}, **read}
        elif node == "prev":
            read[f"prev[{find_test(owner, study.groups, 'population') + 1}]"] = belief
        else:
            read[f"{node}[{find_test(owner, study.tests) + 1}]"] = belief
    return read


def _read_pairs(study: PatternCounts, dependent: Sequence[Sequence[str]]) -> list[tuple[int, int]]:
    pairs: list[tuple[int, int]] = []
    tree = list(range(len(study.tests)))
    for names in dependent:
        tests = sorted({find_test(name, study.tests) for name in names})
        if len(tests) != 2:
            raise InputError(f"A dependent pair is two different tests, not {', '.join(names)}.")
        a, b = tests
        if (a, b) in pairs:
            continue
        if tree[a] == tree[b]:
            raise InputError(
                f"Making {' and '.join(names)} dependent closes a loop of pairs, which the model "
                "cannot hold. They already depend on each other through the other pairs."
            )
        tree = [tree[a] if root == tree[b] else root for root in tree]
        pairs.append((a, b))
    return pairs


def _chance_useful(se: Belief, sp: Belief) -> float:
    """The prior probability that sensitivity and specificity sum to more than 1."""
    grid = np.linspace(0.0025, 0.9975, 200)
    values = betaincinv(se.a, se.b, grid) if isinstance(se, Prior) else np.array([se])
    return float(np.mean(betainc(sp.b, sp.a, values) if isinstance(sp, Prior) else values + sp > 1))


def fit_latent(design: LatentModel, settings: Settings) -> LatentFit:
    """Swapping the two classes fits the data equally well, so something must tell them apart.

    Priors that do so are left exactly as given. Otherwise every test is held better than chance.
    """
    tests = range(1, len(design.study.tests) + 1)
    told_apart = all(
        _chance_useful(design.prior(f"se[{t}]"), design.prior(f"sp[{t}]")) > 0.9 for t in tests
    )
    for constrained in (False, True) if told_apart else (True,):
        text, data = design.program(constrained=constrained)
        model = compile_model(text, data, file="the latent class model")
        _refuse_impossible(model, design.study)
        posterior = sample(model, settings)
        youden = posterior.values(model.nodes("se")) + posterior.values(model.nodes("sp")) - 1
        if (youden.sum(axis=0) < 0).mean() <= _MAX_MIRRORED and posterior.diagnostics.reliable:
            break
    identification = _identification(model, design, alike=False)
    needs_contrast = _identification(model, design, alike=True).rank < identification.rank and all(
        0.025 < (first > second).mean() < 0.975
        for first, second in combinations(posterior.values(model.nodes("prev")), 2)
    )
    return LatentFit(design, text, data, posterior, constrained, identification, needs_contrast)


def _refuse_impossible(model: Model, study: PatternCounts) -> None:
    nodes = np.flatnonzero(model.parameters)
    point = Draws(nodes, np.full((len(nodes), 1), 0.75))
    for j, counts in enumerate(study.counts.reshape(len(study.groups), -1)):
        chances = study.members @ evaluate(model, point, model.variables["p"].nodes[j])
        for pattern in np.flatnonzero((counts > 0) & (chances[:, 0] <= 0))[:1].tolist():
            raise InputError(
                f"{counts[pattern]:,} patients had the results {study.patterns[pattern]}, which "
                "the values fixed at 1 make impossible. Give a range, such as 0.98-0.999."
            )


def _identification(model: Model, design: LatentModel, *, alike: bool) -> Identification:
    """From the Jacobian of the observable probabilities, at a point with no coincidences."""
    nodes: Ints = np.flatnonzero(model.parameters)
    names, study = model.names(nodes), design.study
    if not names:
        return Identification(0, 0, frozenset())
    point = 0.62 + 0.3 * (np.sqrt(np.arange(len(nodes)) + 0.37) * 7.1 % 1)
    if alike:
        point[[name.startswith("prev") for name in names]] = 0.4
    steps = _STEP * np.eye(len(nodes))
    moved = Draws(nodes, point[:, None] + np.hstack([steps, -steps]))
    rows = []
    for j, counts in enumerate(study.counts.reshape(len(study.groups), -1)):
        up, down = np.hsplit(evaluate(model, moved, model.variables["p"].nodes[j]), 2)
        seen = {tuple(done) for done in study.done[counts > 0]}
        observable = [tuple(done) in seen for done in study.done]
        rows.append(study.members[observable] @ (up - down) / (2 * _STEP))
    jacobian = np.vstack([*rows, np.zeros((len(nodes), len(nodes)))])
    _, sizes, directions = np.linalg.svd(jacobian, full_matrices=False)
    rank = int((sizes > 1e-7).sum())
    free = np.abs(directions[rank:]).sum(axis=0) > 1e-5
    return Identification(len(nodes), rank, frozenset(np.array(names)[free].tolist()))

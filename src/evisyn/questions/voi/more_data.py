"""More data from an existing source: the same design, scaled to another size."""

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import InputError
from evisyn.evidence.base import Evidence
from evisyn.evidence.fitted import FittedModel
from evisyn.formats.project.voi_entries import StudyEntry
from evisyn.model.evaluator import Draws, evaluate, evaluate_expression
from evisyn.model.expressions import refs
from evisyn.model.relations import Stochastic
from evisyn.questions.voi.statistics import Observations, statistics
from evisyn.questions.voi.studies import Design, check_defined


class MoreData(Design):
    """Each count's size, Poisson mean and normal precision grows by n over the present size."""

    def __init__(self, entry: StudyEntry, evidence: Evidence) -> None:
        if not isinstance(evidence, FittedModel):
            raise InputError("a table of draws has no sources. Give a model or a design instead.")
        assert entry.source is not None
        model, posterior = evidence.model, evidence.posterior
        self.model, own = model, model.mask(model.source(entry.source).nodes)
        self.relations = list(model.stochastic_rows(own))
        for relation in self.relations:
            family = relation.family
            if not family.more_data or relation.truncated:
                kind = "truncated " * relation.truncated + relation.distribution
                raise InputError(f"a {kind} source has no size to scale. Write it as a model.")
            sizes = refs(family.trials(*relation.args)) if family.trials else ()
            if not all(model.constant[size.nodes].all() for size in sizes):
                raise InputError("its size is unknown, so it cannot be scaled. Write a model.")
        parents = np.unique(model.parents(np.flatnonzero(own)))
        parents = parents[~model.constant[parents]]
        if not len(parents):
            raise InputError(f"{entry.source} depends on nothing uncertain.")
        self.learned = model.names(parents)
        self.parents = Draws(parents, evaluate(model, posterior.draws, parents))
        self.rows = int(own.sum())
        self.present = entry.current_size or self._present_size(own)
        self.note = f"n adds to the {self.present:,.10g} participants of {entry.source}"

    def _arguments(self, relation: Stochastic, draws: Draws) -> list[Floats]:
        rows = len(relation.target)
        return [evaluate_expression(self.model, draws, arg, rows) for arg in relation.args]

    def _present_size(self, own: np.ndarray) -> float:
        """Counts out of one stated total, or out of each other, share their participants."""
        totals: dict[object, float] = {}
        for relation in self.relations:
            if not relation.family.trials:
                raise InputError(
                    "the model does not say how large this source is. Give its number of "
                    "participants as current_size."
                )
            trials = relation.family.trials(*relation.args)
            read = [ref.nodes for ref in refs(trials)]
            sizes = self.model.known(trials, len(relation.target))
            for row, size in enumerate(sizes):
                nodes = [node for each in read for node in each[row % len(each)].ravel()]
                if not own[nodes].any():
                    totals[(*nodes, size) if nodes else (relation, row)] = size
        if not sum(totals.values()):
            raise InputError("it has no participants to scale. Write it as a model.")
        return sum(totals.values())

    def width(self, n: int) -> int:
        return 3 * self.rows

    def simulate(self, n: int, draws: Ints, rng: np.random.Generator) -> Floats:
        scale, given, blocks = n / self.present, self.parents.take(draws), []
        for relation in self.relations:
            args = self._arguments(relation, given)
            for arg in args:
                check_defined(arg, n, "its parameters")
            assert relation.family.more_data
            values = relation.family.more_data(rng, scale, *args) * 1.0
            if relation.family.tally:
                # The last category's count follows from the others.
                values = np.moveaxis(values[..., :-1], -1, 1).reshape(-1, given.count)
                kinds = np.arange(len(values))
            else:
                marks = np.hstack([arg[:, :: max(given.count // 8, 1)] for arg in args])
                kinds = np.unique(marks, axis=0, return_inverse=True)[1].ravel()
            if relation.distribution == "dnorm":
                # A normal sample's variance is a chi-squared, independent of its mean.
                freedom = round(scale * len(values)) - len(set(kinds))
                if freedom > 0 and np.ptp(args[1], axis=1).any():
                    scatter = np.log(rng.chisquare(freedom, given.count)) - np.log(args[1]).mean(0)
                    blocks.append(Observations(scatter[None], np.zeros(1, dtype=int)))
            blocks.append(Observations(values, kinds))
        return statistics(blocks)

"""Drawing the nodes above some observations, separately for each draw of the nodes above those.

This is the second stage of a cut: the given draws are not updated by the observations.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.errors import SamplingError
from evisyn.inference.sampler import BUDGET_SECONDS, sample
from evisyn.inference.settings import Settings
from evisyn.model import values
from evisyn.model.copies import copies
from evisyn.model.distributions.base import VECTOR
from evisyn.model.evaluator import Draws, readers
from evisyn.model.expressions import Const
from evisyn.model.model import Model
from evisyn.model.relations import Factor, first_nodes
from evisyn.numerics.student import log_t, standard_t
from evisyn.numerics.transforms import from_free, to_free
from evisyn.questions.conflict.vague import above

_MAX_DIRECT_SIZE, _NEWTON_STEPS = 6, 50
_FREEDOM, _PROPOSALS, _ROUNDS = 4, 12, 4
# The chance that a chain has not yet forgotten its first proposal.
_UNMIXED_SHARE = 0.001


@dataclass(frozen=True, eq=False)
class Conditional:
    """The posterior of `free`, given `observations` and one draw of `given` at a time."""

    model: Model
    observations: Ints
    given: Draws
    factors: tuple[Factor, ...] = ()

    @cached_property
    def free(self) -> Ints:
        fixed = self.model.mask(self.given.nodes)
        between = above(self.model, self.observations, stop=fixed) & ~fixed
        return np.flatnonzero(between & self.model.stochastic)

    def draw_directly(self, start: Floats, rng: np.random.Generator) -> Draws | None:
        """One draw for each given draw; None unless the posterior is small and nearly normal.

        Each has its own Metropolis chain, with proposals from a t around its own mode.
        """
        bounds = self._bounds
        if bounds is None or len(self.free) > _MAX_DIRECT_SIZE:
            return None
        count, size = self.given.count, len(self.free)
        distinct = np.arange(count if len(self.given.nodes) else 1)
        with np.errstate(all="ignore"):
            first = np.nan_to_num(to_free(start, *bounds), nan=0, posinf=0, neginf=0)
            found = self._modes(np.tile(first, (len(distinct), 1)), distinct)
            if found is None:
                return None
            mode, root = found
            current, weight, unmixed = np.empty((count, size)), np.full(count, -np.inf), 1.0
            for _ in range(_ROUNDS):
                steps = standard_t(rng, _FREEDOM, (_PROPOSALS, count, size))
                points = mode + np.einsum("...ij,...j->...i", root, steps)
                weights = self._log_density(points, np.arange(count)) - log_t(steps, _FREEDOM)
                for point, proposed in zip(points, weights, strict=True):
                    accepted = proposed + rng.standard_exponential(count) > weight
                    current[accepted], weight[accepted] = point[accepted], proposed[accepted]
                    unmixed *= 1 - 0.75 * accepted.mean()
                if unmixed < _UNMIXED_SHARE and np.isfinite(weight).all():
                    return Draws(self.free, from_free(current, *bounds)[0].T)
        return None

    def draw_by_copies(self, each: int, settings: Settings) -> Draws:
        """`each` consecutive draws for every given draw, from one fit of that many copies."""
        alike = not len(self.given.nodes)
        given = self.given.take(slice(1)) if alike else self.given
        many, number = copies(self.model, self.observations, self.factors, given)
        fitted = sample(many, settings, budget=BUDGET_SECONDS / 3)
        if not fitted.diagnostics.reliable:
            raise SamplingError(
                "The direct evidence alone could not be fitted; it may not identify the node."
            )
        wanted = each * self.given.count // given.count
        kept = np.linspace(0, fitted.draws.count - 1, wanted).round().astype(int)
        drawn = fitted.values(number[:, self.free].T.ravel())[:, kept]
        return Draws(self.free, drawn.reshape(len(self.free), -1))

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats] | None:
        """Of each free node, if all are continuous with constant bounds."""
        ends = np.tile([[-np.inf], [np.inf]], self.model.size)
        for relation in self.model.stochastic_rows(self.model.mask(self.free)):
            family = relation.family
            if family.discrete or (relation.target.ndim > 1 and family.support is not VECTOR):
                return None
            for side, end in zip(ends, relation.bounds(), strict=True):
                if end is not None:
                    if not isinstance(folded := self.model.fold(end), Const):
                        return None
                    side[relation.target] = folded.value
        return ends[0, self.free], ends[1, self.free]

    def _log_density(self, points: Floats, columns: Ints) -> Floats:
        """At unconstrained points of shape (points, columns, free)."""
        assert self._bounds is not None
        model, nodes = self.model, np.union1d(self.free, self.observations)
        natural, log_slope = from_free(points.reshape(-1, len(self.free)), *self._bounds)
        draws = self.given.take(np.tile(columns, len(points))).joined(Draws(self.free, natural.T))
        relations = list(model.stochastic_rows(model.mask(nodes)))
        wanted = np.append(nodes, model.parents(nodes, self.factors))
        total = log_slope.sum(axis=1)
        for chunk, read in readers(model, draws, wanted):
            for relation in relations:
                weights = model.weights[first_nodes(relation)]
                total[chunk] += weights @ values.log_density(relation, read)
            for factor in self.factors:
                terms = values.value_of(factor.log_value, read)
                total[chunk] += terms.sum(axis=0) * (factor.rows // len(terms))
        return np.where(np.isnan(total), -np.inf, total).reshape(points.shape[:2])

    def _modes(self, point: Floats, active: Ints) -> tuple[Floats, Floats] | None:
        """Each column's mode, and a root of its covariance, by damped Newton steps."""
        count, size = point.shape
        unit, (row, column) = np.eye(size), np.triu_indices(size, 1)
        stencil = np.vstack([np.zeros(size), unit, -unit, unit[row] + unit[column]])
        root = unit * 0.01 * (1e-3 + np.abs(point))[:, None]
        root = np.where(point[:, None] == 0, 0.01 * unit, root)
        best, step, reach = np.full(count, -np.inf), np.zeros((count, size)), np.full(count, 1e3)
        for _ in range(_NEWTON_STEPS):
            trial, frame = point[active] + step[active], 0.1 * root[active]
            f = self._log_density(trial + np.einsum("cij,sj->sci", frame, stencil), active)
            better = (f[0] >= best[active] - 1e-9) & np.isfinite(f).all(axis=0)
            if not (better | np.isfinite(best[active])).all():
                return None
            step[active[~better]] /= 4
            moved, f, frame = active[better], f[:, better], frame[better]
            point[moved], best[moved] = trial[better], f[0]
            forward, backward = (
                f[1 : size + 1].T - f[0, :, None],
                f[size + 1 :][:size].T - f[0, :, None],
            )
            curvature = -(forward + backward)[:, None] * unit
            mixed = forward[:, row] + forward[:, column] - (f[2 * size + 1 :] - f[0]).T
            curvature[:, row, column] = curvature[:, column, row] = mixed
            eigenvalues, axes = np.linalg.eigh(curvature)
            whitening = axes / np.sqrt(np.maximum(np.abs(eigenvalues), 1e-8))[:, None]
            slope = np.einsum("cji,cj->ci", whitening, (forward - backward) / 2)
            length = np.linalg.norm(slope, axis=1)
            root[moved] = frame @ whitening
            shrink = np.minimum(reach[moved] / np.maximum(length, 1e-12), 1)[:, None]
            step[moved] = np.einsum("cij,cj->ci", root[moved], slope * shrink)
            # The differences are accurate once they are taken over about a tenth of an SD.
            settled = (length < 0.1) & (eigenvalues > 1e-3).all(1) & (eigenvalues < 0.1).all(1)
            active = np.setdiff1d(active, moved[settled], assume_unique=True)
            if not len(active):
                return point + step, root
        return None

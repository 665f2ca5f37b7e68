"""Flattening a ridge by a change of variables.

The sampler's w is split into its projection y along the ridge's directions V, and its height z.
A few Newton steps from y reach a point r on the ridge, where the pinned functions have slopes S
along V. The model's coordinates are then u = r + V inverse(S) z, so z is nearly the pinned
functions themselves. Since r and S depend on y alone, the Jacobian is exactly 1 / |det S| however
well Newton's method does: the posterior is unchanged, and only the speed is at stake.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add, mul

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.reparam.coordinates import REWRITTEN, SamplingForm, Substituted
from evisyn.inference.reparam.ridge import NEWTON_DIFFERENCE, NEWTON_LIMIT, Ridge
from evisyn.model.evaluator import Draws, evaluate
from evisyn.model.expressions import Const, Expr, Ref, map_leaves, number, parents, refs, take
from evisyn.model.functions import call
from evisyn.model.relations import Factor, Logical, Relation


@dataclass(frozen=True, eq=False)
class ShearedForm(Substituted):
    ridge: Ridge
    on_ridge: Ints
    slopes: Ints

    def unconstrain(self, draws: Draws) -> Floats:
        points, moved = self.inner_points(draws), self.moved
        own, across = points[-len(moved) :].copy(), self.ridge.across
        # Neither depends on the height above the ridge, so u may stand in for w.
        wanted = np.concatenate([self.on_ridge, self.slopes.ravel()])
        found = evaluate(self.model, Draws(self.nodes, self.from_free(points)), wanted)
        slopes = found[len(moved) :].reshape(*self.slopes.shape, -1) / NEWTON_DIFFERENCE
        heights = np.einsum("ijd,jd->id", slopes, across @ (own - found[: len(moved)]))
        points[-len(moved) :] += self.ridge.directions @ (
            heights - across @ (own - self.ridge.centre[:, None])
        )
        return points


def sheared(form: SamplingForm, ridge: Ridge) -> ShearedForm:
    return _Shear(form, ridge).form()


def _element(nodes: Ints, position: int) -> Ref:
    return Ref(nodes[position : position + 1])


class _Shear:
    def __init__(self, inner: SamplingForm, ridge: Ridge) -> None:
        self.inner, self.ridge, self.model = inner, ridge, inner.model
        self.relations: list[Relation] = []
        self.moved = inner.nodes[ridge.coordinates]
        self.lower, self.upper = (end[ridge.coordinates, 0] for end in inner.bounds)
        model = inner.model
        above = model.ancestors(model.mask(parents(ridge.pinned, 1)), stop=model.stochastic)
        below = model.descendants(model.mask(self.moved), stop=model.stochastic)
        self.between = np.flatnonzero(above & below & ~model.stochastic)

    def form(self) -> ShearedForm:
        ridge, size = self.ridge, len(self.moved)
        raw = self._variable("flattened", size)
        centred = Ref(raw[None]) - number(ridge.centre)
        heights = [
            self._define("height", call("inprod", number(row), centred)) for row in ridge.across
        ]
        at = self._define("start", Ref(raw) - self._along(heights), size)
        for _ in range(ridge.iterations):
            slopes, gaps = self._linearised(at)
            lu = self._eliminate(slopes)
            at = self._define("nearer", at + self._along(self._newton_step(lu, gaps)), size)
        scaled = [NEWTON_DIFFERENCE * height for height in heights]
        free = self._define("free", at + self._along(self._solve(lu, scaled)), size)
        factors = self._constrain(self.moved, free.nodes, np.arange(size))
        determinant = reduce(mul, (row[k] for k, row in enumerate(lu)))
        factors.append(Factor(-call("log", call("abs", determinant)), 1, REWRITTEN))
        fields = self.inner.substitute(ridge.coordinates, self.model, raw, self.relations, factors)
        slope_nodes = np.array([[slope.nodes[0] for slope in row] for row in slopes])
        return ShearedForm(*fields, ridge, at.nodes, slope_nodes)

    def _variable(self, name: str, size: int) -> Ints:
        self.model, variable = self.model.with_variable(name, (size,))
        return variable.nodes

    def _define(self, name: str, value: Expr, rows: int = 1) -> Ref:
        nodes = self._variable(name, rows)
        self.relations.append(Logical(nodes, value, REWRITTEN))
        return Ref(nodes)

    def _along(self, amounts: list[Ref]) -> Expr:
        pairs = zip(self.ridge.directions.T, amounts, strict=True)
        return reduce(add, (Const(direction, "direction") * amount for direction, amount in pairs))

    def _constrain(self, targets: Ints, free: Ints, coordinates: Ints) -> list[Factor]:
        """Define nodes from unconstrained values, as Stan would. Returns the log Jacobians."""
        lower, upper = self.lower[coordinates], self.upper[coordinates]
        kinds, factors = np.isfinite(lower) + 2 * np.isfinite(upper), []
        variables = np.array([self.model.variable_of(node).offset for node in targets])
        for variable, kind in np.unique([variables, kinds], axis=1).T:
            rows = (variables == variable) & (kinds == kind)
            u, low, high = Ref(free[rows]), Const(lower[rows], "lower"), Const(upper[rows], "upper")
            value: Expr = u
            log_slope: Expr | None = None
            if kind == 1:
                value, log_slope = low + call("exp", u), u
            elif kind == 2:
                value, log_slope = high - call("exp", u), u
            elif kind == 3:
                value, log_slope = call("ilogit", u), u - 2 * call("log_add_exp", 0, u)
                if (lower[rows] != 0).any() or (upper[rows] != 1).any():
                    value = low + (high - low) * value
            self.relations.append(Logical(targets[rows], value, REWRITTEN))
            if log_slope is not None:
                factors.append(Factor(log_slope, int(rows.sum()), REWRITTEN))
        return factors

    def _linearised(self, at: Ref) -> tuple[list[list[Ref]], list[Expr]]:
        """The pinned functions' differences along each direction, and their gaps to the ridge."""
        ridge, count = self.ridge, len(self.ridge.pinned)
        coordinates = np.repeat(np.arange(len(self.moved)), count + 1)
        probes = np.pad(NEWTON_DIFFERENCE * ridge.directions, ((0, 0), (1, 0))).ravel()
        probe = Ref(at.nodes[coordinates]) + Const(probes, "difference")
        free = self._define("probe", probe, len(probes))
        values = self._variable("probed", len(probes))
        self._constrain(values, free.nodes, coordinates)
        found = self._copies(values.reshape(-1, count + 1))
        slopes = [
            [self._define("slope", _element(row, j + 1) - _element(row, 0)) for j in range(count)]
            for row in found
        ]
        levels = zip(found, ridge.level.tolist(), strict=True)
        return slopes, [level - _element(row, 0) for row, level in levels]

    def _newton_step(self, lu: list[list[Ref]], gaps: list[Expr]) -> list[Ref]:
        # limit * tanh(step / limit), written with the logistic function.
        scale = 2 * NEWTON_DIFFERENCE / NEWTON_LIMIT
        shares = (call("ilogit", scale * step) for step in self._solve(lu, gaps))
        return [self._define("move", 2 * NEWTON_LIMIT * (x - 0.5)) for x in shares]

    def _eliminate(self, matrix: list[list[Ref]]) -> list[list[Ref]]:
        """The LU factors, in one array. The matrix is near diagonal, so no rows are swapped."""
        lu = [list(row) for row in matrix]
        for k, pivot_row in enumerate(lu):
            for row in lu[k + 1 :]:
                row[k] = self._define("ratio", row[k] / pivot_row[k])
                for j in range(k + 1, len(lu)):
                    row[j] = self._define("slope", row[j] - row[k] * pivot_row[j])
        return lu

    def _solve(self, lu: list[list[Ref]], right: list[Expr]) -> list[Ref]:
        def less(value: Expr, row: list[Ref], known: list[Ref]) -> Expr:
            for entry, x in zip(row, known, strict=True):
                value = value - entry * x
            return value

        forward: list[Ref] = []
        for k, row in enumerate(lu):
            forward.append(self._define("reduced", less(right[k], row[:k], forward)))
        solved: list[Ref] = []
        for k, row in reversed(list(enumerate(lu))):
            solved.insert(
                0, self._define("solved", less(forward[k], row[k + 1 :], solved) / row[k])
            )
        return solved

    def _copies(self, probed: Ints) -> list[Ints]:
        """Repeat the graph from the moved nodes to the pinned functions, once for each probe."""
        model, width = self.inner.model, probed.shape[1]
        relations = [r for r in model.relations_of(self.between) if isinstance(r, Logical)]
        copy = np.full((model.size, width), -1)
        copy[self.moved] = probed
        changed = model.mask(np.concatenate([self.moved, self.between]))
        read = [
            ref.nodes
            for expr in (*self.ridge.pinned, *(r.value for r in relations))
            for ref in refs(expr)
        ]
        # A reference reads one variable, so unchanged nodes beside changed ones are copied too.
        mixed = [nodes.ravel() for nodes in read if nodes.size > 1 and changed[nodes].any()]
        copied = np.unique(np.concatenate([self.between, *mixed]))
        for variable in dict.fromkeys(map(model.variable_of, copied)):
            own = np.union1d(copied, self.moved)
            own = own[np.isin(own, variable.nodes)]
            fresh = self._variable(f"{variable.name}_probed", len(own) * width).reshape(-1, width)
            for chosen, source in (
                (np.isin(own, self.moved), copy[own]),
                (~changed[own], own.repeat(width).reshape(-1, width)),
            ):
                if chosen.any():
                    self.relations.append(
                        Logical(fresh[chosen].ravel(), Ref(source[chosen].ravel()), REWRITTEN)
                    )
            copy[own] = fresh

        def spread(nodes: Ints) -> Ints:
            return np.asarray(np.moveaxis(copy[nodes], -1, 1).reshape(-1, *nodes.shape[1:]))

        def repeated(expr: Expr, rows: int) -> Expr:
            def leaf(old: Const | Ref) -> Expr:
                if isinstance(old, Ref) and changed[old.nodes].any():
                    return Ref(spread(np.broadcast_to(old.nodes, (rows, *old.shape))))
                return take(old, np.arange(rows).repeat(width))

            return map_leaves(expr, leaf)

        for relation in relations:
            value = repeated(relation.value, len(relation.target))
            self.relations.append(Logical(spread(relation.target), value, REWRITTEN))
        return [
            self._define("pinned", repeated(expr, 1), width).nodes for expr in self.ridge.pinned
        ]

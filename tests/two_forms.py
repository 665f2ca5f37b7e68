"""Running one expression through both of its forms."""

from dataclasses import replace

import numpy as np

from evisyn.errors import Place
from evisyn.inference.reparam.coordinates import sampling_form
from evisyn.inference.stan.engine import Engine
from evisyn.inference.stan.program import lower
from evisyn.model.evaluator import Draws, evaluate_expression
from evisyn.model.expressions import Const, Ref
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Factor, Stochastic

PLACE = Place("test")
RENDERINGS = ("vector", "looped", "single")


class Bench:
    """A model whose parameters are the arguments of the expression under test."""

    def __init__(self, rendering):
        self.rendering = rendering
        self.rows = 1 if rendering == "single" else 3
        self.model = Model({}, (), np.empty(0), np.empty(0))
        self.point = np.empty(0)

    def known(self, values):
        return Const(np.asarray(values, dtype=float)[: self.rows])

    def unknown(self, values):
        values = self.known(values).value
        self.model, variable = self.model.with_variable("x", values.shape)
        self.model = self.model.redefine(Stochastic(variable.nodes.ravel(), "dflat", (), PLACE))
        self.point = np.append(self.point, values)
        return Ref(variable.nodes)

    def numpy(self, expr, point=None):
        point = self.point if point is None else point
        draws = Draws(np.arange(len(point)), point[:, None])
        return evaluate_expression(self.model, draws, expr, self.rows)[:, 0]

    def check_stan(self, expr, *, gradient=True):
        """Stan must give NumPy's value for a weighted sum of all elements, and its slope."""
        weights = np.random.default_rng(0).uniform(1, 2, (self.rows, *expr.shape))
        total = call("*", Const(weights), expr)
        if expr.shape:
            total = call("sum", total)
        if self.rendering == "looped":
            total = call("sum", call("c", total))
        density, slope = self.stan(total)
        np.testing.assert_allclose(density, self.numpy(total).sum(), rtol=1e-9, atol=1e-10)
        if gradient:
            np.testing.assert_allclose(slope, self.slope(total), rtol=1e-5, atol=1e-6)

    def stan(self, term):
        form = sampling_form(replace(self.model, factors=(Factor(term, self.rows, PLACE),)))
        density, slope = Engine(lower(form)).log_density(self.point[form.nodes])
        full = np.zeros(len(self.point))
        full[form.nodes] = slope
        return density, full

    def slope(self, term, step=1e-6):
        return [
            (self.numpy(term, self.point + move) - self.numpy(term, self.point - move)).sum()
            / (2 * step)
            for move in step * np.eye(len(self.point))
        ]

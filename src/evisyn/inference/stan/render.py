"""Expressions as Stan code: on whole vectors where Stan allows it, and otherwise row by row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from evisyn.arrays import Ints, Shape
from evisyn.errors import InputError
from evisyn.inference.stan.names import Names, literal
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.expressions import Call, Const, Density, Expr, Ref, leaves
from evisyn.model.functions import FUNCTIONS, call
from evisyn.model.functions.arrays import SELECT_ROW
from evisyn.model.model import Model

ROW = "row"
_REDUCTIONS = ("sum", "prod", "mean", "sd", "min", "max")


@dataclass(frozen=True)
class Code:
    text: str
    container: bool = False
    precedence: int = 0


@dataclass(frozen=True, eq=False)
class Storage:
    """The Stan variable that holds `nodes`, in that order: a real for one, or else a vector."""

    name: str
    nodes: Ints

    def slots(self, nodes: Ints) -> Ints:
        return np.searchsorted(self.nodes, nodes) + 1


def _leaf_values(leaf: Const | Ref) -> np.ndarray:
    """A leaf's rows, or just one if they are all the same."""
    values = leaf.value if isinstance(leaf, Const) else leaf.nodes
    return values[:1] if (values == values[:1]).all() else values


def varies(expr: Expr) -> bool:
    return any(len(_leaf_values(leaf)) > 1 for leaf in leaves(expr))


def vectorises(expr: Expr) -> bool:
    """Whether all rows can be written as one vector expression."""
    if expr.shape or isinstance(expr, Density):
        return not expr.shape and not varies(expr)
    if isinstance(expr, Const | Ref) or not varies(expr):
        return True
    if expr.function in ("sum", "inprod"):
        return all(
            len(x.shape) == 1 and (isinstance(x, Const | Ref) or not varies(x)) for x in expr.args
        )
    return FUNCTIONS[expr.function].stan_vector is not None and all(map(vectorises, expr.args))


class Renderer:
    def __init__(self, model: Model, names: Names, storage: Mapping[str, Storage]) -> None:
        self.model, self.names, self.storage = model, names, storage
        self.helpers: dict[str, None] = {}

    def code(self, expr: Expr, *, looped: bool) -> Code:
        """With `looped`, the value in row `ROW`; otherwise a vector over all rows, or a scalar."""
        if len(expr.shape) > 2:
            raise InputError("Arrays with more than two dimensions must be used a slice at a time.")
        if isinstance(expr, Const):
            return self._constant(expr, looped)
        if isinstance(expr, Ref):
            return self.reference(expr.nodes, looped=looped)
        if isinstance(expr, Density):
            name, value, args = self.density(expr, looped=looped)
            suffix = "lpmf" if DISTRIBUTIONS[expr.distribution].discrete else "lpdf"
            return Code(f"{name}_{suffix}({value} | {args})")
        if expr.function == "select" and expr.shape:
            return self._select(expr, looped)
        if expr.function in ("sum", "inprod") and not looped and varies(expr):
            return self._row_sums(expr)
        if expr.function in _REDUCTIONS and len(expr.args[0].shape) > 2:
            expr = replace(expr, args=(_reshaped(expr.args[0], (-1,)),))
        return self._call(expr, [self.code(arg, looped=looped) for arg in expr.args])

    def _row_sums(self, expr: Call) -> Code:
        """A sum or an inner product in every row, as one product of a matrix."""
        first, *others = sorted(expr.args, key=varies, reverse=True)
        if not others:
            right = f"rep_vector(1, {first.shape[0]})"
        elif varies(others[0]):
            return Code(f"rows_dot_product({self._rows(first)}, {self._rows(others[0])})", True)
        else:
            right = self.code(others[0], looped=True).text
        return Code(f"({self._rows(first)} * ({right}))", container=True)

    def _rows(self, leaf: Expr) -> str:
        if isinstance(leaf, Const):
            return self.names.reals(leaf.name or "known", leaf.value)
        assert isinstance(leaf, Ref)
        return self.reference(leaf.nodes[None], looped=False).text

    def _select(self, expr: Call, looped: bool) -> Code:
        options, index = expr.args
        if len(expr.shape) == 2:
            # Stan has no third axis, so each matrix travels as one row, by columns.
            options = _reshaped(options, (options.shape[0], -1), transposed=True)
        self.helpers[SELECT_ROW] = None
        rows, position = (self.code(arg, looped=looped).text for arg in (options, index))
        text = f"select_row({rows}, {position})"
        if len(expr.shape) == 2:
            text = f"to_matrix({text}, {expr.shape[0]}, {expr.shape[1]})"
        return Code(text, container=True)

    def density(self, expr: Density, *, looped: bool) -> tuple[str, str, str]:
        """Stan's name for a distribution, its variate and its arguments."""
        family = DISTRIBUTIONS[expr.distribution]
        value, *parameters = expr.args
        name, operands = family.stan, [value, *family.stan_args(*parameters)]
        first = parameters[0]
        if isinstance(first, Call) and first.function in family.fused:
            name, operands[-1] = family.fused[first.function], first.args[0]
        operands = [self.model.fold(operand) for operand in operands]
        variate, *args = (
            self._integer(operand, looped)
            if position in family.stan_integers
            else self.code(operand, looped=looped).text
            for position, operand in enumerate(operands)
        )
        return name, variate, ", ".join(args)

    def _integer(self, expr: Expr, looped: bool) -> str:
        assert isinstance(expr, Const)
        values, name = _leaf_values(expr), expr.name or "count"
        if len(values) == 1:
            return self.names.integers(name, values[0])
        return self.names.integers(name, expr.value) + (f"[{ROW}]" if looped else "")

    def _constant(self, expr: Const, looped: bool) -> Code:
        values, name = _leaf_values(expr), expr.name or "known"
        if len(values) == 1 and not expr.shape:
            return Code(literal(values[0]), precedence=3 if values[0] < 0 else 0)
        if len(values) == 1:
            return Code(self.names.reals(name, values[0]), container=True)
        table = self.names.reals(name, values, by_row=bool(expr.shape))
        return Code(f"{table}[{ROW}]", bool(expr.shape)) if looped else Code(table, container=True)

    def reference(self, nodes: Ints, *, looped: bool) -> Code:
        shape, nodes = nodes.shape[1:], _leaf_values(Ref(nodes))
        store = self.storage[self.model.variable_of(nodes.flat[0]).name]
        if len(store.nodes) == 1:
            filled = ("{}", "rep_vector({}, {})", "rep_matrix({}, {}, {})")[len(shape)]
            return Code(filled.format(store.name, *shape), bool(shape))
        # Stan fills a matrix by columns.
        slots = store.slots(
            np.swapaxes(nodes, 1, 2).reshape(len(nodes), -1) if len(shape) == 2 else nodes
        )
        if len(slots) == 1:
            text = store.name + self._index(store, slots[0])
        elif not looped:
            return Code(store.name + self._index(store, slots), container=True)
        elif not shape and (slots == np.arange(len(slots)) + 1).all():
            text = f"{store.name}[{ROW}]"
        else:
            text = f"{store.name}[{self.names.integers(f'{store.name}_at', slots)}[{ROW}]]"
        return Code(
            f"to_matrix({text}, {shape[0]}, {shape[1]})" if len(shape) == 2 else text, bool(shape)
        )

    def _index(self, store: Storage, slots: Ints) -> str:
        if slots.shape and (np.diff(slots) == 1).all():
            return "" if len(slots) == len(store.nodes) else f"[{slots[0]}:{slots[-1]}]"
        return f"[{self.names.integers(f'{store.name}_at', slots)}]"

    def _call(self, expr: Call, args: list[Code]) -> Code:
        function = FUNCTIONS[expr.function]
        if function.definition:
            self.helpers[function.definition] = None
        if expr.function == "c":
            return Code(_concatenation(expr, args), container=True)
        if function.ranks is not None:
            size = expr.shape[0] if expr.shape else 1
            return Code(
                function.stan.format(*(arg.text for arg in args), size=size), bool(expr.shape)
            )
        containers = [arg.container for arg in args]
        if any(containers) and function.stan_vector is None:
            return Code(self._element_by_element(expr, args), container=True)
        template = function.stan
        if function.stan_vector and (all(containers) if expr.function == "*" else containers[-1]):
            template = function.stan_vector
        # The right operand of an infix form needs brackets at equal precedence too.
        texts = [
            f"({arg.text})"
            if 0 < arg.precedence < function.precedence + (position == len(args) - 1)
            and function.precedence
            else arg.text
            for position, arg in enumerate(args)
        ]
        return Code(template.format(*texts), any(containers), function.precedence)

    def _element_by_element(self, expr: Call, args: list[Code]) -> str:
        def element(position: int) -> str:
            parts = [Code(f"to_vector({a.text})[{position}]") if a.container else a for a in args]
            return self._call(Call(expr.function, expr.args), parts).text

        listed = f"[{', '.join(map(element, range(1, prod(expr.shape) + 1)))}]'"
        return (
            listed
            if len(expr.shape) == 1
            else f"to_matrix({listed}, {expr.shape[0]}, {expr.shape[1]})"
        )


def _reshaped(expr: Expr, shape: Shape, *, transposed: bool = False) -> Expr:
    """An array of three or more dimensions in a shape that Stan has."""

    def change(leaf: Const | Ref) -> Expr:
        if not leaf.shape:
            return leaf
        array = leaf.value if isinstance(leaf, Const) else leaf.nodes
        array = (np.swapaxes(array, -1, -2) if transposed else array).reshape(len(array), *shape)
        return Const(array, leaf.name) if isinstance(leaf, Const) else Ref(array)

    if isinstance(expr, Const | Ref):
        return change(expr)
    if not expr.shape:
        return expr
    assert isinstance(expr, Call)
    return call(expr.function, *(_reshaped(x, shape, transposed=transposed) for x in expr.args))


def _concatenation(expr: Call, args: list[Code]) -> str:
    if not any(arg.container for arg in args):
        return f"[{', '.join(arg.text for arg in args)}]'"
    forms = ("[{}]'", "{}", "to_vector(({})')")
    text, *rest = (forms[len(x.shape)].format(a.text) for x, a in zip(expr.args, args, strict=True))
    for part in rest:
        text = f"append_row({text}, {part})"
    return text

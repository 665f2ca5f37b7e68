"""A model's sampling form as a readable Stan program."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from math import prod
from textwrap import indent
from typing import Any

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.inference.reparam.coordinates import Block, SamplingForm
from evisyn.inference.stan.forms import for_stan
from evisyn.inference.stan.names import Names, literal
from evisyn.inference.stan.render import ROW, Renderer, Storage, varies, vectorises
from evisyn.model.distributions import DISTRIBUTIONS
from evisyn.model.expressions import Call, Const, Density, Expr, Ref, leaves, refs, take
from evisyn.model.model import Model
from evisyn.model.relations import Logical, first_nodes
from evisyn.model.schedule import Step, schedule

# A recursion with more steps than this becomes a loop over a schedule.
_MAX_UNROLLED_STEPS = 24


@dataclass(frozen=True)
class StanProgram:
    """`microseconds` is a rough cost of one gradient. Unlike a clock, it is reproducible."""

    code: str
    data: dict[str, Any]
    microseconds: float


@dataclass(frozen=True, eq=False)
class _Term:
    log_value: Expr
    rows: int
    weight: float = 1.0


def lower(form: SamplingForm) -> StanProgram:
    return _Writer(form).program()


def _terms(form: SamplingForm) -> Iterator[_Term]:
    model = form.model
    for chosen in (model.mask(form.nodes), model.observed):
        for whole in model.stochastic_rows(chosen):
            weights = model.weights[first_nodes(whole)]
            for weight in np.unique(weights):
                relation = whole.take(np.flatnonzero(weights == weight))
                for term in relation.log_terms():
                    yield _Term(term, len(relation.target), weight)
                if chosen is model.observed:
                    yield from (_Term(x, len(relation.target)) for x in relation.log_within())
    for factor in model.factors:
        yield _Term(factor.log_value, factor.rows)


def _fused(model: Model, term: _Term) -> Iterator[_Term]:
    """Bring an inverse link into its density, which Stan then computes in one stable step."""
    density = term.log_value
    links = DISTRIBUTIONS[density.distribution].fused if isinstance(density, Density) else {}
    if not isinstance(density, Density) or not links or not isinstance(density.args[1], Ref):
        yield term
        return
    plain = np.ones(term.rows, dtype=bool)
    for rows, parent in model.definitions(np.broadcast_to(density.args[1].nodes, term.rows)):
        link = parent.value if isinstance(parent, Logical) else None
        if isinstance(link, Call) and link.function in links and not link.shape:
            value, _, *others = (take(arg, rows) for arg in density.args)
            yield _Term(replace(density, args=(value, link, *others)), len(rows), term.weight)
            plain[rows] = False
    if plain.any():
        yield _Term(take(density, np.flatnonzero(plain)), int(plain.sum()), term.weight)


def _microseconds(expr: Expr, rows: int) -> float:
    if isinstance(expr, Const):
        return 0.0
    size = (rows if varies(expr) else 1) * prod(expr.shape)
    if isinstance(expr, Ref):
        return 0.002 * size
    own = 0.02 + size * (0.03 if isinstance(expr, Density) else 0.004)
    return own + sum(_microseconds(arg, rows) for arg in expr.args)


class _Writer:
    def __init__(self, form: SamplingForm) -> None:
        self.form, self.model, self.names = form, form.model, Names()
        model = form.model
        self._gather(fuse=True)
        # Stan's fused densities cannot take an infinite predictor, as with an offset of log(0).
        values = [relation.value for relation in self.definitions]
        values += (term.log_value for term in self.terms if isinstance(term.log_value, Density))
        known = (leaf.value for x in values for leaf in leaves(x) if isinstance(leaf, Const))
        if any(np.isinf(value).any() for value in known):
            self._gather(fuse=False)
        self.storage = {
            name: Storage(self.names.fresh(name), variable.nodes[self.held[variable.nodes]])
            for name, variable in model.variables.items()
            if self.held[variable.nodes].any()
        }
        self.renderer = Renderer(model, self.names, self.storage)
        self.declared: set[str] = set()
        self.body: list[str] = []

    def _gather(self, *, fuse: bool) -> None:
        """The terms of the density, the definitions that they need, and the nodes of both."""
        form, model, terms = self.form, self.model, _terms(self.form)
        if fuse:
            terms = (part for term in terms for part in _fused(model, term))
        folded = (replace(term, log_value=for_stan(model, term.log_value)) for term in terms)
        self.terms = [term for term in folded if not _is_constant(term.log_value)]
        read = [ref.nodes.ravel() for term in self.terms for ref in refs(term.log_value)]
        held = model.ancestors(model.mask(np.concatenate([form.nodes, *read])))
        self.definitions = [
            replace(relation, value=for_stan(model, relation.value))
            for relation in model.relations_of(np.flatnonzero(held))
            if isinstance(relation, Logical)
        ]
        read += (relation.parents.ravel() for relation in self.definitions)
        for nodes in read:
            held[nodes] = True
        self.held = held

    def program(self) -> StanProgram:
        parameters = [self._parameter(block) for block in self.form.blocks]
        for _, group in groupby(schedule(self.definitions, self.model.constant), lambda s: s.group):
            steps = list(group)
            if len(steps) > _MAX_UNROLLED_STEPS:
                self._recursion(steps)
            else:
                for step in steps:
                    part = self.definitions[step.index].take(step.rows)
                    self._assign(replace(part, value=self.model.fold(part.value)))
        for term in self.terms:
            self._add(term)
        sections = {
            "functions": list(self.renderer.helpers),
            "data": self.names.declarations,
            "parameters": parameters,
            "model": self.body,
        }
        code = "".join(
            f"{title} {{\n{indent(chr(10).join(lines), '  ')}\n}}\n"
            for title, lines in sections.items()
            if lines
        )
        cost = sum(_microseconds(term.log_value, term.rows) for term in self.terms)
        cost += sum(_microseconds(r.value, len(r.target)) for r in self.definitions)
        return StanProgram(code, self.names.data, 1.5 + 0.02 * len(self.form.nodes) + cost)

    def _store(self, nodes: Ints) -> Storage:
        return self.storage[self.model.variable_of(nodes.flat[0]).name]

    def _parameter(self, block: Block) -> str:
        nodes, store = block.nodes.ravel(), self._store(block.nodes)
        whole = np.array_equal(nodes, store.nodes)
        name = store.name if whole else self.names.fresh(f"{store.name}_free")
        ends = (("lower", block.lower), ("upper", block.upper))
        bounds = ", ".join(f"{w}={self._bound(f'{name}_{w}', x)}" for w, x in ends if x is not None)
        if whole:
            self.declared.add(name)
        else:
            self._declare(store)
            self.body.append(f"{self.renderer.reference(nodes, looped=False).text} = {name};")
        kind, size = ("real", "") if len(nodes) == 1 else ("vector", f"[{len(nodes)}]")
        return f"{kind}{f'<{bounds}>' if bounds else ''}{size} {name};"

    def _bound(self, name: str, values: Floats) -> str:
        return literal(values[0]) if (values == values[0]).all() else self.names.reals(name, values)

    def _declare(self, store: Storage) -> None:
        if store.name in self.declared:
            return
        self.declared.add(store.name)
        known = self.model.constant[store.nodes]
        start = ""
        if known.any():
            values = np.where(known, self.model.constant_values[store.nodes], 0)
            start = f" = {self.names.reals(f'{store.name}_known', values)}"
        self.body.append(f"{_kind(store)} {store.name}{start};")

    def _assignment(self, relation: Logical, *, looped: bool) -> str:
        target, rows = relation.target, len(relation.target)
        value = self.renderer.code(relation.value, looped=looped)
        text = value.text
        if target.ndim > 1 and target[0].size == 1:
            target, text = target.reshape(rows), f"sum({text})"
        elif target.ndim == 3:
            target, text = np.swapaxes(target, 1, 2).reshape(rows, -1), f"to_vector({text})"
        elif rows > 1 and not looped and not value.container:
            text = f"rep_vector({text}, {rows})"
        return f"{self.renderer.reference(target, looped=looped).text} = {text};"

    def _assign(self, relation: Logical) -> None:
        store, rows = self._store(relation.target), len(relation.target)
        looped = rows > 1 and not vectorises(relation.value)
        line = self._assignment(relation, looped=looped)
        if store.name not in self.declared and line.startswith(f"{store.name} = "):
            self.declared.add(store.name)
            line = f"{_kind(store)} {line}"
        self._declare(store)
        self.body.append(f"for ({ROW} in 1:{rows}) {line}" if looped else line)

    def _recursion(self, steps: list[Step]) -> None:
        cases = {index: case for case, index in enumerate(dict.fromkeys(s.index for s in steps), 1)}
        for index in cases:
            self._declare(self._store(self.definitions[index].target))
        which = np.concatenate([np.full(len(step.rows), cases[step.index]) for step in steps])
        rows = np.concatenate([step.rows + 1 for step in steps])
        equation = self.names.integers("equation", which)
        self.body.append(f"for (at in 1:{len(rows)}) {{")
        self.body.append(f"  int {ROW} = {self.names.integers('equation_row', rows)}[at];")
        for index, case in cases.items():
            line = self._assignment(self.definitions[index], looped=True)
            self.body.append(f"  if ({equation}[at] == {case}) {line}")
        self.body.append("}")

    def _add(self, term: _Term) -> None:
        expr, weight = term.log_value, term.weight
        is_density = isinstance(expr, Density) and expr.kind == "density"
        operands = expr.args if isinstance(expr, Density) else (expr,)
        if not varies(expr):
            weight, looped = weight * term.rows, False
        else:
            looped = not all(map(vectorises, operands))
        if isinstance(expr, Density) and is_density and weight == 1:
            name, value, args = self.renderer.density(expr, looped=looped)
            line = f"{value} ~ {name}({args});"
        else:
            code = self.renderer.code(expr, looped=looped or not varies(expr))
            text = f"sum({code.text})" if code.container else code.text
            line = (
                f"target += {text};" if weight == 1 else f"target += {literal(weight)} * ({text});"
            )
        self.body.append(f"for ({ROW} in 1:{term.rows}) {line}" if looped else line)


def _is_constant(expr: Expr) -> bool:
    """Whether a term is the same wherever its variate's declared bounds allow it to be."""
    if not isinstance(expr, Density) or expr.kind != "density":
        return isinstance(expr, Const)
    fixed = all(isinstance(arg, Const) for arg in expr.args[1:])
    return fixed and expr.distribution == "dunif" and isinstance(expr.args[0], Ref)


def _kind(store: Storage) -> str:
    return "real" if len(store.nodes) == 1 else f"vector[{len(store.nodes)}]"

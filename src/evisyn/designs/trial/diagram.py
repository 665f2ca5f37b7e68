"""THOMAS's restricted influence diagram: independent roots, arithmetic, and binomial evidence.

Each formula is held once, as a `Term` that is both BUGS text and a NumPy function.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from math import log
from typing import Any

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.beliefs import Prior
from evisyn.designs.trial.mode import BinomialModel, Smooth, linearised

LEVELS = ("population", "study", "effective", "patient")
_SUM, _PRODUCT, _ATOM = range(3)
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
# These also take complex numbers, which is how derivatives are found.
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "logit": lambda p: np.log(p / (1 - p)),
    "ilogit": lambda x: 1 / (1 + np.exp(-x)),
}


@dataclass(frozen=True, eq=False)
class Term:
    """`compute` takes the values of the nodes by name. `parents` are the nodes that it mentions."""

    text: str
    compute: Callable[[Mapping[str, Any]], Any]
    parents: tuple[str, ...] = ()
    precedence: int = _ATOM

    def __add__(self, other: Term | float) -> Term:
        return _binary(self, "+", other)

    def __sub__(self, other: Term | float) -> Term:
        return _binary(self, "-", other)

    def __rsub__(self, other: float) -> Term:
        return _binary(constant(other), "-", self)

    def __mul__(self, other: Term | float) -> Term:
        return _binary(self, "*", other)

    def __rmul__(self, other: float) -> Term:
        return _binary(constant(other), "*", self)

    def __truediv__(self, other: Term | float) -> Term:
        return _binary(self, "/", other)


def constant(value: float) -> Term:
    return Term(f"({value:.12g})" if value < 0 else f"{value:.12g}", lambda _: value)


def _binary(left: Term, sign: str, other: Term | float) -> Term:
    right = other if isinstance(other, Term) else constant(other)
    precedence, operation = _SUM if sign in "+-" else _PRODUCT, _OPERATORS[sign]
    first = left.text if left.precedence >= precedence else f"({left.text})"
    second = right.text if right.precedence > precedence else f"({right.text})"
    return Term(
        f"{first} {sign} {second}",
        lambda values: operation(left.compute(values), right.compute(values)),
        tuple(dict.fromkeys(left.parents + right.parents)),
        precedence,
    )


def call(name: str, term: Term) -> Term:
    function = _FUNCTIONS[name]
    return Term(f"{name}({term.text})", lambda values: function(term.compute(values)), term.parents)


def mixture(share: Term, yes: Term, no: Term) -> Term:
    return share * yes + (1 - share) * no


def weighted(shares: Sequence[Term], risks: Sequence[Term]) -> Term:
    pairs = zip(shares, risks, strict=True)
    return reduce(operator.add, (r if share.text == "1" else share * r for share, r in pairs))


def shifted(risk: Term, log_odds_ratio: Term) -> Term:
    return call("ilogit", call("logit", risk) + log_odds_ratio)


@dataclass(frozen=True, eq=False)
class _BelievedModel(BinomialModel):
    """The prior is the roots' own, times a factor that joins them."""

    log_factor: Smooth

    def log_density(self, points: Floats) -> Floats:
        factor: Floats = self.log_factor(points)[0]
        return np.where(np.isfinite(factor), super().log_density(points) + factor, -np.inf)

    def score(self, points: Floats) -> tuple[Floats, Floats, float]:
        gradient, outer, height = super().score(points)
        factor, slopes = linearised(self.log_factor, points)
        return gradient + slopes[0], outer, height + float(factor[0, 0])


@dataclass(frozen=True, eq=False)
class Node:
    """`kind` is root, fixed, derived, evidence, identical (to its parent, and so eliminated), or
    belief (the log of a factor of the prior).

    A ratio's node holds its log. An `assumption` is one that a trial's outcomes do not measure.
    """

    id: str
    label: str
    level: str
    kind: str
    term: Term | None = None
    prior: Prior | None = None
    assumption: bool = False
    count: int = 0
    n: int = 0
    weight: float = 1.0

    @property
    def is_log(self) -> bool:
        return self.id.startswith("log_")

    @property
    def parents(self) -> tuple[str, ...]:
        return self.term.parents if self.term else ()


@dataclass(eq=False)
class Diagram:
    """Nodes in the order in which they can be computed. Adding a node twice adds it once."""

    nodes: dict[str, Node] = field(default_factory=dict)

    def of_kind(self, kind: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.kind == kind]

    def by_level(self) -> dict[str, list[Node]]:
        return {level: [n for n in self.nodes.values() if n.level == level] for level in LEVELS}

    def _add(self, node: Node) -> Term:
        node = self.nodes.setdefault(node.id, node)
        if node.term and node.kind == "identical":
            return replace(node.term, parents=(node.id,))
        return Term(node.id, operator.itemgetter(node.id), (node.id,))

    def parameter(
        self, id: str, label: str, level: str, prior: Prior, *, assumption: bool = False
    ) -> Term:
        """A proportion, or the log of a ratio if `id` starts with `log_`."""
        if prior.family != "fixed":
            return self._add(Node(id, label, level, "root", None, prior, assumption))
        value = constant(log(prior.a) if id.startswith("log_") else prior.a)
        return self._add(Node(id, label, level, "fixed", value, prior, assumption=True))

    def define(self, id: str, label: str, level: str, term: Term) -> Term:
        kind = "identical" if term.text in self.nodes else "derived"
        return self._add(Node(id, label, level, kind, term))

    def believe(self, id: str, label: str, log_factor: Term) -> None:
        self._add(Node(id, label, "population", "belief", log_factor))

    def observe(
        self,
        id: str,
        label: str,
        level: str,
        count: int,
        n: int,
        chance: Term,
        weight: float = 1.0,
    ) -> None:
        """Evidence of `count` out of `n`."""
        if n:
            self._add(Node(id, label, level, "evidence", chance, count=count, n=n, weight=weight))

    def values(self, free: Any, **overrides: Any) -> dict[str, Any]:
        """Every node's value, from the roots' logits and logs. Evidence has its probability."""
        values: dict[str, Any] = {}
        with np.errstate(all="ignore"):
            for root, z in zip(self.of_kind("root"), free, strict=True):
                values[root.id] = z if root.is_log else _FUNCTIONS["ilogit"](z)
            values |= overrides
            for node in self.nodes.values():
                if node.term:
                    values[node.id] = node.term.compute(values)
        return values

    def split(self) -> tuple[dict[str, Prior], Diagram]:
        """The posteriors that have a closed form, by root, and the diagram of the other roots.

        A root has one if nothing weighs on it, but for counts that it is the probability of.
        """
        roots: dict[str, set[str]] = {}
        for id, node in self.nodes.items():
            own = {id} if node.kind == "root" else set()
            roots[id] = own.union(*(roots[parent] for parent in node.parents))
        exact = {root.id: root.prior for root in self.of_kind("root") if root.prior}
        for node in self.of_kind("evidence") + self.of_kind("belief"):
            if node.term and (prior := exact.get(node.term.text)):
                a, b = node.weight * node.count, node.weight * (node.n - node.count)
                exact[node.term.text] = Prior("beta", prior.a + a, prior.b + b)
            else:
                exact = {id: prior for id, prior in exact.items() if id not in roots[node.id]}
        rest = {id: node for id, node in self.nodes.items() if roots[id].isdisjoint(exact)}
        return exact, Diagram(rest)

    def binomial_model(self) -> BinomialModel:
        priors = [root.prior for root in self.of_kind("root") if root.prior]
        evidence = self.of_kind("evidence")

        def stacked(nodes: list[Node], free: Any) -> Any:
            values = self.values(free)
            return np.stack(np.broadcast_arrays(*(values[node.id] for node in nodes)))

        model = BinomialModel(
            partial(stacked, evidence),
            successes=np.array([node.weight * node.count for node in evidence]),
            failures=np.array([node.weight * (node.n - node.count) for node in evidence]),
            is_beta=np.array([prior.family == "beta" for prior in priors]),
            a=np.array([prior.a for prior in priors], dtype=float),
            b=np.array([prior.b for prior in priors], dtype=float),
        )
        if beliefs := self.of_kind("belief"):
            return _BelievedModel(**vars(model), log_factor=partial(stacked, beliefs))
        return model

"""A study written in BUGS, compiled by itself with the existing draws as its inputs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.errors import InputError
from evisyn.evidence.base import Evidence
from evisyn.evidence.fitted import FittedModel
from evisyn.formats.bugs import syntax
from evisyn.formats.bugs.compiler import compile_model
from evisyn.formats.bugs.parser import parse
from evisyn.formats.draws.table import indices_of
from evisyn.formats.project.voi_entries import StudyEntry
from evisyn.model.evaluator import Draws, evaluate, evaluate_expression, log_densities, simulating
from evisyn.model.expressions import refs
from evisyn.model.model import Model
from evisyn.model.relations import Stochastic, by_row
from evisyn.questions.voi.statistics import MOST, Observations, statistics
from evisyn.questions.voi.studies import Design, check_defined

_SIZE = "n"
# In posterior standard deviations.
_NUDGE = 0.01
_FILE = "its model"


@dataclass(frozen=True, eq=False)
class _Compiled:
    """`inputs` are the nodes that stand for existing evidence, and `seen` what is observed."""

    n: int
    model: Model
    inputs: Ints
    seen: Ints
    has_latent: bool


class Fragment(Design):
    def __init__(self, entry: StudyEntry, evidence: Evidence) -> None:
        assert entry.model is not None
        self.entry, self.evidence, self.learned = entry, evidence, []
        self.body = re.sub(r"(?s)\A(\s*)model\s*\{(.*)\}\s*\Z", r"\1\2", entry.model)
        own = set(_defined(parse(f"model {{ {self.body}\n}}", _FILE).statements))
        if _SIZE in own:
            raise InputError("n is the study's size, so the study cannot define it.")
        words = re.findall(r"(?<![\w.])[A-Za-z][\w.]*(?![\w.]|\s*\()", re.sub("#.*", "", self.body))
        if _SIZE not in words and len(set(entry.sizes)) > 1:
            raise InputError("its model does not use n, so every size would be the same study.")
        self.sized = _SIZE in words
        self.data: dict[str, Floats] = {}
        self.sources: dict[str, str] = {}
        outside = (word for word in dict.fromkeys(words) if word not in {*own, _SIZE, "for", "in"})
        self.stand_ins = {name: self._stand_in(name) for name in outside if evidence.has(name)}
        self.last: _Compiled | None = None
        self.known: dict[str, Floats] = {}

    def _stand_in(self, name: str) -> str:
        """BUGS text that declares an existing array. Its distribution is never used."""
        elements = self.evidence.names([name])
        indices = [indices_of(element) for element in elements]
        if any(at is None or 0 in at for at in indices):
            raise InputError(f"{name} is not indexed 1, 2, ..., so BUGS cannot refer to it.")
        for element, at in zip(elements, indices, strict=True):
            self.sources[f"{name}[{','.join(map(str, at))}]" if at else name] = element
        shape = tuple(np.max(np.array(indices, dtype=int), axis=0))
        source = self.evidence
        if isinstance(source, FittedModel) and elements[0] not in source.computed.columns:
            variable = source.model.variables[name]
            shape, constant = variable.shape, source.model.constant[variable.nodes]
            if constant.any():
                known = source.model.constant_values[variable.nodes]
                self.data[name] = np.where(constant, known, np.nan)
            if constant.all():
                return ""
        counters = [f"{name}.axis{axis}" for axis in range(len(shape))]
        text = f"{name}[{','.join(counters)}]" if shape else name
        text += " ~ dnorm(0, 1);"
        for counter, length in zip(counters, shape, strict=True):
            text = f"for ({counter} in 1:{length}) {{ {text} }}"
        return text

    def _compiled(self, n: int) -> _Compiled:
        if self.last is None or self.last.n != n:
            text = f"model {{ {' '.join(self.stand_ins.values())} {self.body}\n}}"
            model = compile_model(text, {**self.data, _SIZE: np.array(float(n))}, file=_FILE)
            existing = np.zeros(model.size, dtype=bool)
            for name in self.stand_ins.keys() & model.variables.keys():
                existing[model.variables[name].nodes] = True
            seen = self._seen(model, existing)
            inputs = np.flatnonzero(model.ancestors(model.mask(seen), stop=existing) & existing)
            if not len(inputs):
                raise InputError("its data depend on nothing uncertain, so they teach nothing.")
            for name in model.names(inputs):
                if name not in self.sources:
                    raise InputError(f"there are no draws of {name}.")
            unseen = model.ancestors(model.mask(seen), stop=existing) & model.stochastic
            unseen &= ~existing & ~model.mask(seen)
            self.last = _Compiled(n, model, inputs, seen, bool(unseen.any()))
            if unseen.any() and not (self.entry.statistic or self.entry.observed):
                names = {model.variable_of(node).name for node in np.flatnonzero(unseen).tolist()}
                self.note = f"{', '.join(sorted(names))} would not be observed"
        return self.last

    def _seen(self, model: Model, existing: Bools) -> Ints:
        new = model.stochastic & model.unknown & ~existing
        if named := self.entry.statistic or self.entry.observed:
            nodes = model.all_nodes(named)
            direct = model.ancestors(model.mask(nodes), stop=new) & existing
            for node in np.flatnonzero(direct)[:1].tolist():
                raise InputError(
                    f"what is observed must come from the new data alone, but it uses "
                    f"{model.name(node)}, which is unknown."
                )
            return nodes
        if not new.any():
            raise InputError("its model has no data. Write them with ~, as in y ~ dbin(p, n).")
        relations = list(model.stochastic_rows(new))
        parents = model.parents(np.flatnonzero(new))
        trials = (r.family.trials(*r.args) for r in relations if r.family.trials)
        sizes = [ref.nodes.ravel() for size in trials for ref in refs(size)]
        hidden = model.ancestors(model.mask(parents))
        for node in np.flatnonzero(model.descendants(new) & ~model.stochastic & ~hidden)[
            :1
        ].tolist():
            raise InputError(
                f"it computes {model.name(node)} from the new data. List what the study reports, "
                "as observed or as statistic."
            )
        # A count that others are counted out of is seen, unlike a new study's random effect.
        counted = model.ancestors(model.mask(np.concatenate([parents[:0], *sizes])), stop=new)
        seen = new & (~hidden | counted)
        for variable in model.variables.values():
            seen[variable.nodes] = seen[variable.nodes].any() & new[variable.nodes]
        return np.flatnonzero(seen)

    def width(self, n: int) -> int:
        return len(self._compiled(n).seen)

    def simulate(self, n: int, draws: Ints, rng: np.random.Generator) -> Floats:
        compiled = self._compiled(n)
        model, seen = compiled.model, compiled.seen
        names = [self.sources[name] for name in model.names(compiled.inputs)]
        if missing := [name for name in names if name not in self.known]:
            self.known |= dict(zip(missing, self.evidence.finite(missing), strict=True))
        self.learned = list(self.known)
        given = Draws(compiled.inputs, np.array([self.known[name][draws] for name in names]))
        values = evaluate(model, given, seen, simulating(rng))
        for row in np.flatnonzero(~np.isfinite(values).all(axis=1))[:1].tolist():
            check_defined(values[row], n, model.name(seen[row]))
        if self.entry.statistic:
            return values
        linked = model.descendants(model.mask(seen))[seen].any()
        if linked and len(seen) > MOST and not compiled.has_latent:
            steps = _newton_steps(model, given, Draws(seen, values))
            if np.isfinite(steps).all():
                return steps
        few = given.take(np.linspace(0, given.count - 1, 8).astype(int))
        blocks = []
        for positions, relation in model.definitions(seen):
            block = values if len(positions) == len(values) else values[positions]
            if isinstance(relation, Stochastic):
                blocks.append(_observations(model, relation, seen[positions], block, few))
            else:
                blocks.append(Observations(block, np.arange(len(block))))
        return statistics(blocks)


def _newton_steps(model: Model, given: Draws, data: Draws) -> Floats:
    """One step towards each input's posterior mode, from its mean. Where observations depend on
    each other, as on covariates, it is their products that inform, and these steps hold them."""
    random = data.nodes[model.stochastic[data.nodes]]
    middle, spreads = given.values.mean(axis=1), given.values.std(axis=1)

    def log_likelihood(point: Floats) -> Floats:
        fixed = Draws(given.nodes, np.repeat(point[:, None], data.count, axis=1))
        return np.asarray(log_densities(model, fixed.joined(data), random).sum(axis=0))

    steps, curvatures, centre = [], [], log_likelihood(middle)
    with np.errstate(all="ignore"):
        for change in np.diag(_NUDGE * spreads):
            up, down = log_likelihood(middle + change), log_likelihood(middle - change)
            curvatures.append(1 + np.abs(up + down - 2 * centre) / _NUDGE**2)
            steps.append((up - down) / (2 * _NUDGE) / curvatures[-1])
    return np.array(steps)


def _observations(
    model: Model, relation: Stochastic, nodes: Ints, values: Floats, few: Draws
) -> Observations:
    """Nodes are exchangeable if their distributions agree in a few draws."""
    component = (by_row(relation.target) == nodes[:, None]).argmax(axis=1)
    limits = [limit for limit in (relation.lower, relation.upper) if limit is not None]
    marks = [
        evaluate_expression(
            model, few, arg, len(nodes), simulating(np.random.default_rng(0))
        ).reshape(len(nodes), -1)
        for arg in (*relation.args, *limits)
    ]
    kinds = np.unique(np.column_stack([component, *marks]), axis=0, return_inverse=True)[1].ravel()
    family, beyond = relation.family, relation.family.beyond_mean
    mean_suffices = beyond is not None and not any(np.ptp(marks[at], axis=1).any() for at in beyond)
    if family.tally and not family.support.rank:
        levels = np.unique(values)[1:]
        if 0 < len(levels) * (kinds.max() + 1) <= 24:
            shares = [(values[kinds == k] == x).mean(axis=0) for k in set(kinds) for x in levels]
            return Observations(np.array(shares), np.arange(len(shares)))
    values = family.statistic(values) if family.statistic else values
    alike = kinds.max() + 1 < len(kinds)
    return Observations(values, kinds, spread=not (mean_suffices and alike))


def _defined(statements: Sequence[syntax.Statement]) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, syntax.Loop):
            yield statement.counter
            yield from _defined(statement.body)
        else:
            yield statement.target.name

"""The latent class model in BUGS, with each patient's class summed out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.designs.beliefs import UNIFORM, Belief, Prior
from evisyn.designs.diagnostic.study import PatternCounts


@dataclass(frozen=True, eq=False)
class LatentModel:
    """`priors` are by node, such as se[1]; the rest are uniform. `pairs` form no loop."""

    study: PatternCounts
    priors: Mapping[str, Belief]
    pairs: Sequence[tuple[int, int]]

    def prior(self, node: str) -> Belief:
        return self.priors.get(node, UNIFORM)

    def links(self, test: int) -> int:
        return sum(test in pair for pair in self.pairs)

    def program(self, *, constrained: bool) -> tuple[str, dict[str, Floats]]:
        """The text and its data. `constrained` keeps every test better than chance.

        Users' names stay out of the text: tests and populations go by their numbers.
        """
        study = self.study
        cells = 2 ** len(study.tests)
        lines = ["# Priors. Tests and populations are numbered in the order of the table."]
        lines += (self._stated(f"prev[{j + 1}]") for j in range(len(study.groups)))
        for test in range(1, len(study.tests) + 1):
            lines += self._accuracy(test, constrained)
        for i, pair in enumerate(self.pairs, 1):
            lines += _pair(i, pair[0] + 1, pair[1] + 1)
        lines += ["", "# Each result's probability, with (1) and without (2) the disease."]
        for t in range(1, len(study.tests) + 1):
            lines += [f"r[1, {t}, 1] <- se[{t}]", f"r[1, {t}, 2] <- 1 - se[{t}]"]
            lines += [f"r[2, {t}, 1] <- 1 - sp[{t}]", f"r[2, {t}, 2] <- sp[{t}]"]
        lines += [
            f"for (c in 1:{cells}) {{",
            "  for (s in 1:2) {",
            f"    cell[s, c] <- {self._cell()}",
            "  }",
            f"  for (j in 1:{len(study.groups)}) {{",
            "    p[j, c] <- prev[j] * cell[1, c] + (1 - prev[j]) * cell[2, c]",
            "  }",
            "}",
        ]
        data: dict[str, Floats] = {"x": study.results[study.done.all(axis=1)] + 1.0}
        lines += ["", "# One multinomial for each population and each set of tests done."]
        lines += self._likelihood(data)
        used = [any(f"zero[{t + 1}]" in line for line in lines) for t in range(len(study.tests))]
        if any(used):
            data["zero"] = np.where(used, 0.0, np.nan)
        return "model {\n" + "".join(f"  {line}".rstrip() + "\n" for line in lines) + "}\n", data

    def _stated(self, node: str, other: Belief | None = None) -> str:
        """If `other` is fixed, the node's prior is truncated so that they sum to more than 1."""
        prior = self.prior(node)
        if isinstance(prior, Prior):
            limit = "" if other is None or isinstance(other, Prior) else f" T({1 - other:.10g}, )"
            return f"{node} ~ dbeta({prior.a:.10g}, {prior.b:.10g}){limit}"
        return f"{node} <- {prior:.10g}"

    def _accuracy(self, test: int, constrained: bool) -> list[str]:
        se, sp = f"se[{test}]", f"sp[{test}]"
        on_se, on_sp = self.prior(se), self.prior(sp)
        if not constrained:
            return [self._stated(se), self._stated(sp)]
        if not (isinstance(on_se, Prior) and isinstance(on_sp, Prior)):
            return [self._stated(se, on_sp), self._stated(sp, on_se)]
        lines = [
            f"# {se} is {on_se} and {sp} is {on_sp},",
            "# given that se + sp > 1.",
            "# The 1 added to sp's prior cancels the uniform's density, 1 / sp.",
            f"{sp} ~ dbeta({on_sp.a:.10g} + 1, {on_sp.b:.10g})",
            f"{se} ~ dunif(1 - {sp}, 1)",
        ]
        if on_se != UNIFORM:
            kernel = f"({on_se.a - 1:.10g}) * log({se}) - ({on_se.b - 1:.10g}) * log(1 - {se})"
            lines += [f"cost[{test}] <- 1000 - {kernel}", f"zero[{test}] ~ dpois(cost[{test}])"]
        return lines

    def _cell(self) -> str:
        """A tree's probability: its pairs' product, less what a shared test repeats."""
        terms = [
            f"pair[s, {i}, x[c, {a + 1}], x[c, {b + 1}]]" for i, (a, b) in enumerate(self.pairs, 1)
        ]
        repeats = []
        for test in range(len(self.study.tests)):
            single = f"r[s, {test + 1}, x[c, {test + 1}]]"
            terms += [single] * (self.links(test) == 0)
            repeats += [single] * (self.links(test) - 1)
        return " / ".join([" * ".join(terms), *repeats])

    def _likelihood(self, data: dict[str, Floats]) -> list[str]:
        study, lines, n = self.study, [], 0
        for done in np.unique(study.done, axis=0)[:0:-1]:
            patterns = np.flatnonzero((study.done == done).all(axis=1))
            size = len(patterns)
            for j, counts in enumerate(study.counts.reshape(len(study.groups), -1), 1):
                if not counts[patterns].any():
                    continue
                n += 1
                data[f"y{n}"] = counts[patterns] * 1.0
                data[f"n{n}"] = np.array(data[f"y{n}"].sum())
                probabilities = f"p[{j}, 1:{size}]"
                if not done.all():
                    data[f"agrees{n}"], probabilities = study.members[patterns], f"q{n}[1:{size}]"
                    summed = f"q{n}[c] <- inprod(agrees{n}[c, ], p[{j}, ])"
                    lines.append(f"for (c in 1:{size}) {{ {summed} }}")
                lines.append(f"y{n}[1:{size}] ~ dmulti({probabilities}, n{n})")
        return lines


def _pair(i: int, a: int, b: int) -> list[str]:
    lines = ["", f"# Tests {a} and {b}: covariances are uniform from 0 to their upper bounds."]
    for state, node in enumerate(["se", "sp"], 1):
        u, v, at = f"{node}[{a}]", f"{node}[{b}]", f"{state}, {i}"
        lines.append(f"share[{at}] ~ dunif(0, 1)")
        lines.append(f"cov[{at}] <- share[{at}] * (min({u}, {v}) - {u} * {v})")
        for x, y in np.ndindex(2, 2):
            product = f"r[{state}, {a}, {x + 1}] * r[{state}, {b}, {y + 1}]"
            lines.append(f"pair[{at}, {x + 1}, {y + 1}] <- {product} {'+-'[x != y]} cov[{at}]")
    return lines

"""The mean of an output given several inputs, as a sum of products of their functions.

Terms join in rounds, each new one a product of an earlier term and one more input's function.
"""

from collections.abc import Sequence
from itertools import combinations, pairwise
from math import comb, prod

import numpy as np

from evisyn.arrays import Floats, Ints
from evisyn.questions.voi.basis import BLOCKS, Basis, basis_of, block_edges
from evisyn.questions.voi.smoother import (
    Fit,
    Projection,
    calibration,
    negligible,
    shrinkage,
    with_steps,
)

type Term = tuple[tuple[int, int], ...]
"""A product, as (input, function) pairs in order of input. The empty product is the intercept."""

_MAX_TERMS, _MAX_PARENTS, _MAX_ROUNDS = 300, 40, 9
# Terms are chosen on at most this many draws, then fitted to them all.
_CHOOSING_DRAWS = 100_000
_CHUNK = 4096
_RIDGE = 1e-9
_PICKED = 12.0


def fit_group(bases: Sequence[Basis], centred: Floats) -> Fit:
    count = len(centred)
    search = _Search(bases, centred, slice(0, count, -(-count // _CHOOSING_DRAWS)))
    search.run()
    terms = search.terms
    blocks = [slice(*ends) for ends in pairwise(block_edges(count))]

    def design(draws: slice) -> Floats:
        if count <= _CHOOSING_DRAWS:
            return search.design[: len(terms), draws]
        return _products(search.bases, terms, draws)

    gram, moments = search.gram, search.moments
    if count > _CHOOSING_DRAWS:
        gram, moments = np.zeros_like(gram), np.zeros_like(moments)
        for block in blocks:
            rows = design(block)
            gram += rows @ rows.T
            moments += rows @ centred[block]
    inverse = _inverse(gram)
    weights, fitted, scores = inverse @ moments, np.empty(count), np.empty((BLOCKS, len(terms)))
    for number, block in enumerate(blocks):
        rows = design(block)
        fitted[block] = weights @ rows
        scores[number] = rows @ (centred[block] - fitted[block])
    scores -= np.outer(scores[:, 0], gram[0] / count)
    chance = float(((scores @ inverse) * scores).sum()) / (count - len(terms))
    chance *= BLOCKS / (BLOCKS - 1)
    freedom, spread = len(terms) - 1, float(fitted @ fitted) / count
    noise, explained = chance / freedom, spread - chance
    doubt = float(np.sqrt(2 * freedom)) * noise
    # Terms that were picked for looking good must earn more than the lines that are always there.
    picked = min(freedom - len(bases), 6)
    if explained < (3.5 * np.sqrt(2 * len(bases)) + _PICKED * np.sqrt(picked)) * noise:
        # What was set aside may have been real, so the flat fit's error must reach it.
        return Fit(np.zeros(count), 0.0, max(doubt, np.sqrt(10) * noise, explained))
    return Fit(fitted * calibration(explained, spread), explained, doubt)


def _products(bases: Sequence[Basis], terms: Sequence[Term], draws: slice) -> Floats:
    factors = {
        (j, order): bases[j].columns[:, order].take(bases[j].bins[draws])
        for j, order in {factor for term in terms for factor in term}
    }
    rows = np.ones((len(terms), len(bases[0].bins[draws])))
    for row, term in zip(rows, terms, strict=True):
        for factor in term:
            row *= factors[factor]
    return rows


def _inverse(gram: Floats) -> Floats:
    """A little ridge keeps repeated or exactly related inputs harmless."""
    return np.asarray(np.linalg.inv(gram + np.diag(_RIDGE * (gram.diagonal() + gram[0, 0]))))


def _complexity(term: Term) -> int:
    return prod(order + 2 for _, order in term)


class _Search:
    def __init__(self, bases: Sequence[Basis], centred: Floats, draws: slice) -> None:
        self.bases = [with_steps(basis, centred).basis for basis in bases]
        self.draws = draws
        self.centred, self.output = centred, np.ascontiguousarray(centred[draws])
        self.count = len(self.output)
        self.limit = max(min(_MAX_TERMS, self.count // 12), len(bases) + 1)
        self.terms: list[Term] = []
        # Memory is taken only as rows are filled.
        self.design = np.empty((self.limit, self.count))
        self.gram: Floats = np.empty((0, 0))
        self.moments: Floats = np.empty(0)
        self.orders = 8 if len(bases) <= 4 else 5 if len(bases) <= 12 else 3
        self.add([(), *(((j, 0),) for j in range(len(bases)))])

    def add(self, terms: Sequence[Term]) -> None:
        old = len(self.terms)
        self.terms += terms[: self.limit - old]
        size = len(self.terms)
        self.design[old:size] = _products(self.bases, self.terms[old:], self.draws)
        design, gram = self.design[:size], np.empty((size, size))
        gram[:old, :old], gram[old:] = self.gram, design[old:] @ design.T
        gram[:old, old:] = gram[old:, :old].T
        self.gram, self.moments = gram, np.append(self.moments, design[old:] @ self.output)
        self.weights = _inverse(gram) @ self.moments
        self.residuals = self.output - self.weights @ design

    def run(self) -> None:
        inputs = len(self.bases)
        self._add_directions()
        self._add_curves(range(inputs), self.limit // 2)
        self._add_curves(range(inputs, len(self.bases)), self.limit // 6)
        for number in range(_MAX_ROUNDS):
            before = self.residuals @ self.residuals
            total = self.output @ self.output
            if len(self.terms) >= self.limit or before < 1e-6 * total:
                break
            chosen = self._best_products(self._parents(inputs if number == 0 else 0))
            if not chosen:
                break
            self.add(chosen)
            after = self.residuals @ self.residuals
            if negligible(float(before - after), float(total - after), len(self.centred)):
                break

    def _add_directions(self) -> None:
        """Weighted sums of the inputs serve as inputs too.

        Models often bend one such sum, through a logit or an exponential. And with strongly
        correlated inputs, the output may depend on small differences between them.
        """
        size = len(self.bases)
        correlation = self.gram[1:, 1:] / self.count
        variances, vectors = np.linalg.eigh(correlation)
        directions = list(vectors.T[(variances > 1e-3) & (variances < 0.15)][:3])
        slopes = self.weights[1:]
        noise = (self.residuals @ self.residuals) / self.count**2
        if (slopes**2 > 25 * noise).sum() > 1:
            directions.append(slopes)
        if size > 2:
            directions += self._bends(
                vectors[:, variances > 1e-3] / np.sqrt(variances[variances > 1e-3])
            )
        for direction in directions:
            lines = zip(direction, self.bases[:size], strict=True)
            index = sum((weight * basis.columns[:, 0]).take(basis.bins) for weight, basis in lines)
            if (basis := basis_of(np.asarray(index))).size:
                self.bases.append(with_steps(basis, self.centred).basis)

    def _bends(self, whitening: Floats) -> list[Floats]:
        """The direction of greatest curvature (the principal Hessian direction), if clear."""
        white = whitening.T @ self.design[1 : len(whitening) + 1]
        bends, vectors = np.linalg.eigh((white * self.residuals) @ white.T / self.count)
        top = np.abs(bends).argmax()
        chance = np.sqrt(len(white) * self._inflation() * self.residuals.var() / self.count)
        return [whitening @ vectors[:, top]] if abs(bends[top]) > 6 * chance else []

    def _add_curves(self, inputs: range, most: int) -> None:
        """Each input's own curve comes first, so a group knows whatever its members know."""
        found = []
        for j in inputs:
            basis = self.bases[j].at(self.draws)
            kept, chance = shrinkage(Projection(basis, basis.totals(self.residuals)))
            found += [(-kept[order], j, order) for order in range(1, len(kept)) if chance]
        terms: list[Term] = [((j, k),) for share, j, k in sorted(found)[:most] if share < -0.4]
        if terms:
            self.add(terms)

    def _inflation(self) -> float:
        """How much autocorrelation adds to the variance of a coefficient."""
        products = self.design[1 : min(len(self.terms), 9)] * self.residuals
        sums = np.add.reduceat(products, block_edges(self.count)[:-1], axis=1)
        ratios = (sums**2).sum(axis=1) / ((products**2).sum(axis=1) + 1e-300)
        return max(float(ratios.mean()), 1.0)

    def _parents(self, crossed: int) -> list[Term]:
        """The terms that matter most. For interactions that show no sign in their parts, also
        each input's line and arch, and products of the lines of the first `crossed` inputs."""
        firsts = [(j, k) for k in (0, 1) for j, basis in enumerate(self.bases) if k < basis.size]
        simple: list[Term] = [(factor,) for factor in firsts[:60]]
        for size in range(2, min(crossed, 5)):
            if comb(crossed - 1, size) <= 60:
                simple += (
                    tuple((j, 0) for j in js) for js in combinations(range(crossed - 1), size)
                )
        strongest = np.argsort(-(self.weights**2) * self.gram.diagonal())[:_MAX_PARENTS]
        return list(dict.fromkeys([(), *simple, *(self.terms[i] for i in strongest)]))

    def _best_products(self, parents: Sequence[Term]) -> list[Term]:
        factors = [
            (j, k) for j, b in enumerate(self.bases) for k in range(min(b.size, self.orders))
        ]
        scores, spreads, sizes = self._scores(parents)
        scale = self._inflation()
        robust = scores**2 / (spreads * scale + 1e-300)
        # With heavy tails a few draws hold a real term's evidence, and the robust test is blind.
        gains = scores**2 / (sizes + 1e-300)
        robust[gains > max(0.05, 200 * scale / self.count)] = np.inf
        known, candidates = set(self.terms), {}
        for row, column in np.argwhere(robust > 4).tolist():
            parent, factor = parents[row], factors[column]
            if all(j != factor[0] for j, _ in parent):
                term = tuple(sorted((*parent, factor)))
                if term not in known:
                    candidates[term] = robust[row, column], gains[row, column]
        # A term must beat the luckiest of those as simple as it is: a false discovery rate rule.
        rivals = np.sort(
            np.outer([_complexity(p) for p in parents], [k + 2 for _, k in factors]), axis=None
        )
        found = sum(len(term) > 1 for term in self.terms)
        passed = [
            term
            for term, (evidence, _) in candidates.items()
            if evidence
            > 3 + 2 * np.log(max(rivals.searchsorted(_complexity(term), "right") / (1 + found), 2))
        ]
        passed.sort(key=lambda term: -candidates[term][1])
        # Weaker candidates are often echoes of stronger ones, so they wait for the next round.
        floor = candidates[passed[0]][1] / 100 if passed else 0
        return [term for term in passed[: max(len(self.terms), 20)] if candidates[term][1] > floor]

    def _scores(self, parents: Sequence[Term]) -> tuple[Floats, Floats, Floats]:
        """Of each parent times each factor, with the residuals scaled to length 1: its product
        with them, that product's variance, and its own squared length."""
        place = {term: row for row, term in enumerate(self.terms)}
        rows: Ints = np.array([place[term] for term in parents if term in place])
        others = [term for term in parents if term not in place]
        order = np.argsort([term not in place for term in parents], kind="stable").argsort()
        extra = _products(self.bases, others, self.draws).astype(np.float32)
        tables = [basis.columns[:, : self.orders].astype(np.float32) for basis in self.bases]
        bins = [basis.bins[self.draws] for basis in self.bases]
        residuals = (self.residuals / np.linalg.norm(self.residuals)).astype(np.float32)
        sums = np.zeros((3, len(parents), sum(table.shape[1] for table in tables)))
        for start in range(0, self.count, _CHUNK):
            chunk = slice(start, start + _CHUNK)
            left = np.vstack([self.design[rows, chunk], extra[:, chunk]], dtype=np.float32)
            right = np.hstack([t.take(b[chunk], axis=0) for t, b in zip(tables, bins, strict=True)])
            weighted = left * residuals[chunk]
            sums[0] += weighted @ right
            right *= right
            sums[1] += (weighted * weighted) @ right
            sums[2] += (left * left) @ right
        return sums[0, order], sums[1, order], sums[2, order]

"""The posterior after some arms are given free offsets, from the draws of the main fit.

A split and an omission both add parameters g with flat priors: the arms' means become
`mean + design @ g`, and the main model is the case g = 0. In a normal approximation, every other
parameter then follows g along a straight line. So each draw is given a g, moved along that line
(which preserves volume), and weighted by the exact ratio of the densities. The approximation
decides only how even the weights are; when they are uneven, the caller refits.

The baselines' priors, with a standard deviation of 100 on the outcome's scale, count as flat here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from evisyn.arrays import Bools, Floats, Ints
from evisyn.designs.nma.fitted import Effects, Fitted
from evisyn.designs.nma.network import Pair
from evisyn.designs.nma.proposal import Proposal
from evisyn.numerics.tails import MIN_FREEDOM
from evisyn.numerics.weights import Weights

_BANDS, _MAX_OFFSETS, _BLOCK = 6, 16, 32_000
_MAX_NUMBERS, _MIN_DRAWS = 20_000_000, 4000
# About the variance that is added to the log weights by leaving effects where they are.
_NEGLIGIBLE_LEVERAGE = 0.05


@dataclass(frozen=True, eq=False)
class _Band:
    """Draws with similar heterogeneity, which share a line. Arrays are (arms, draws) unless noted.

    `spread` is the variance of an arm's random effect, by draw, and `share` is for counts only.
    `pull` is the slope of the log density in an arm's mean, and `information` its curvature.
    `weight` is a typical `information` by arm, `design` holds the treatments' indicators less
    their weighted means in each trial, and `precision` is that of the effects.
    """

    draws: Ints | slice
    spread: Floats
    fitted: Floats
    share: Floats
    residual: Floats
    information: Floats
    pull: Floats
    weight: Floats
    design: Floats
    precision: Floats


class Freeing:
    def __init__(self, fit: Fitted) -> None:
        self.network = network = fit.network
        self.prior_precision = fit.priors.effect_sd**-2
        self.latent = network.counted and fit.priors.tau_scale is not None
        draws = fit.posterior.draws
        stride = max(draws.count // max(_MAX_NUMBERS // len(network.study), _MIN_DRAWS), 1)
        posterior = replace(fit.posterior, draws=draws.take(slice(None, None, stride)))
        self.main = Effects.of(posterior)
        eta = posterior.values(posterior.model.nodes("eta"))
        value, size = network.value[:, None], network.size[:, None]
        if network.counted:
            fitted = expit(eta) if network.outcome == "binary" else np.exp(eta)
            variance = size * fitted * (1 - fitted if network.outcome == "binary" else 1)
            self.noise = 1 / np.maximum(variance.mean(axis=1, keepdims=True), 1e-12)
            surprise = (value - size * fitted) * self.noise
            self.bend, share = self._curvature(eta)
        else:
            fitted, self.noise, surprise, share = eta, size**2, value - eta, eta
        residual: Floats = np.zeros((len(eta), 1))
        if self.latent:
            residual = self._within(eta - self.main.d[network.treatment], np.ones(len(eta)))
        residual = np.broadcast_to(residual, eta.shape)
        indicators = np.eye(len(network.treatments))[network.treatment, 1:]
        self.bands = []
        random = self.main.tau.any()
        order = np.argsort(self.main.tau)
        for chosen in np.array_split(order, _BANDS) if random else [slice(None)]:
            spread = self.main.tau[chosen] ** 2 / 2
            information = 1 / (self.noise + spread)
            weight = 1 / (self.noise[:, 0] + np.median(spread))
            design = self._within(indicators, weight)
            precision = design.T * weight @ design + self.prior_precision * np.eye(design.shape[1])
            pull = information * (surprise[:, chosen] + residual[:, chosen])
            by_draw = (fitted[:, chosen], share[:, chosen], residual[:, chosen], information, pull)
            arrays = (*map(np.ascontiguousarray, by_draw), weight, design, precision)
            self.bands.append(_Band(chosen, spread, *arrays))

    def _curvature(self, eta: Floats) -> tuple[Floats, Floats]:
        """An arm's expected events grow about as exp(bend * eta). Also its share in its trial."""
        network, centre = self.network, eta.mean(axis=1, keepdims=True)
        bend = np.ones((len(eta), 1))
        if network.outcome == "binary":
            events, people = (np.bincount(network.study, x) for x in (network.value, network.size))
            bend = (1 - 2 * events / people)[network.study, None]
            bend[np.abs(bend) < 0.01] = 0.01
        share = np.exp(bend * (eta - centre)) / self.noise
        return bend, share / np.add.reduceat(share, network.starts)[network.study]

    def _within(self, values: Floats, weight: Floats) -> Floats:
        """Each arm's values less the weighted mean of its trial."""
        study = self.network.study
        means = np.add.reduceat(values * weight[:, None], self.network.starts)
        centred: Floats = values - (means / np.bincount(study, weight)[:, None])[study]
        return centred

    def freed(
        self, groups: list[Ints], rng: np.random.Generator, split: Pair | None = None
    ) -> Effects | None:
        """Give each group of arms an offset. None if reweighting cannot be trusted.

        With `split`, the first offset is the direct effect of that pair less the indirect one.
        """
        if len(groups) > _MAX_OFFSETS or self._leaves_tau_loose(len(groups)):
            return None
        design = np.zeros((len(self.network.study), len(groups)))
        for column, arms in enumerate(groups):
            design[arms, column] = 1
        proposal = Proposal(np.zeros(len(groups)), np.eye(len(groups)), split is not None)
        try:
            with np.errstate(all="ignore"):
                d, ratios, standard = self._attempt(design, split, proposal, rng)
                weights = Weights.of(ratios)
                if not weights.nearly_even:
                    # Few events skew the offsets, so the first weights show where to propose.
                    proposal = proposal.matched(standard, weights.values)
                    d, ratios, _ = self._attempt(design, split, proposal, rng)
                    weights = Weights.of(ratios)
        except np.linalg.LinAlgError:
            return None
        if weights.fault("moved"):
            return None
        reweighted = replace(self.main.posterior, weights=weights.values, method="reweighted")
        return Effects(d, self.main.tau, reweighted)

    def _leaves_tau_loose(self, offsets: int) -> bool:
        """With few contrasts to spare, the effects' tails grow heavier than weights can show."""
        network = self.network
        spare = len(network.study) - len(network.trials) - (len(network.treatments) - 1) - offsets
        return bool(self.main.tau.any()) and spare < MIN_FREEDOM

    def _attempt(
        self, design: Floats, split: Pair | None, proposal: Proposal, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """`_moved`, for the draws of all bands."""
        count = len(self.main.tau)
        d, ratios = np.empty((len(self.main.d) + (split is not None), count)), np.empty(count)
        standard = np.empty((count, design.shape[1]))
        for band in self.bands:
            moved = self._moved(band, design, split, proposal, rng)
            d[:, band.draws], ratios[band.draws], standard[band.draws] = moved
        return d, ratios, standard

    def _line(self, band: _Band, design: Floats) -> tuple[Floats, Floats]:
        """How the arms' means and the effects change with each offset.

        Only trials that move cost time. So no effect follows the offsets, or only those of the
        freed trials' treatments, if that leaves out little of the pull between them.
        """
        own = self._within(design, band.weight)
        weighted = own * band.weight[:, None]
        push, information = band.design.T @ weighted, own.T @ weighted
        best = -np.linalg.solve(band.precision, push)
        # Moving treatment 0 moves every effect against it the other way.
        directions = np.column_stack([-np.ones(len(push)), np.eye(len(push))])
        near = directions[:, np.unique(self.network.treatment[own.any(axis=1)])]
        nearby = -near @ np.linalg.lstsq(near.T @ band.precision @ near, near.T @ push)[0]
        for effects in (np.zeros_like(best), nearby, best):
            missed = (best - effects).T @ band.precision @ (best - effects)
            if np.trace(np.linalg.solve(information, missed)) < _NEGLIGIBLE_LEVERAGE:
                break
        slopes = own + band.design @ effects
        slopes[np.abs(slopes) < 1e-12] = 0
        return slopes, np.pad(effects, ((1, 0), (0, 0)))

    def _moved(
        self,
        band: _Band,
        design: Floats,
        split: Pair | None,
        proposal: Proposal,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats, Floats]:
        """The effects after the move, the log importance ratios, and the standardised offsets."""
        slopes, effect_slopes = self._line(band, design)
        before = self.main.d[:, band.draws]
        d, count = before, design.shape[1]
        if split is not None:
            direct = effect_slopes[split[1]] - effect_slopes[split[0]] + np.eye(count)[0]
            effect_slopes = np.vstack([effect_slopes, direct])
            d = np.vstack([d, d[split[1]] - d[split[0]]])
        moving = np.logical_or.reduceat(slopes.any(axis=1), self.network.starts)
        arms = slice(None) if moving.all() else np.flatnonzero(moving[self.network.study])
        own = slopes[arms]
        gradient = own.T @ band.pull[arms] - self.prior_precision * effect_slopes.T @ d
        products = (own[:, :, None] * own[:, None]).reshape(len(own), -1)
        precision = (band.information[arms].T @ products).reshape(-1, count, count)
        precision += self.prior_precision * effect_slopes.T @ effect_slopes
        offsets, density, standard = proposal.draw(gradient.T, precision, rng)
        d = d + effect_slopes @ offsets.T
        prior = self.prior_precision * ((before**2).sum(axis=0) - (d**2).sum(axis=0)) / 2
        ratios = prior - density
        for block in self._blocks(moving, len(offsets)):
            shift = np.dot(slopes[block.ravel()], offsets.T).reshape(*block.shape, -1)
            ratios += self._change(band, block, shift)
        return d, ratios, standard

    def _blocks(self, moving: Bools, draws: int) -> Iterator[Ints]:
        """The arms of trials of one size, as (trials, arms), few enough to stay in the cache."""
        sizes = np.bincount(self.network.study)
        for size in np.unique(sizes[moving]):
            arms = self.network.starts[moving & (sizes == size), None] + np.arange(size)
            step = max(_BLOCK // int(size * draws), 1)
            yield from (arms[first : first + step] for first in range(0, len(arms), step))

    def _change(self, band: _Band, arms: Ints, shift: Floats) -> Floats:
        """The change in log density when the arms' means shift by (trials, arms, draws)."""
        value, size = self.network.value[arms.ravel()], self.network.size[arms.ravel()]
        total = np.zeros(shift.shape[2])
        if not self.network.counted:
            slope = band.pull[arms] - shift / 2 * band.information[arms]
            return np.asarray(np.einsum("tad,tad->d", shift, slope))
        if self.latent:
            # The random effects absorb their share of the shift, and the baselines its mean.
            absorbed = shift * band.information[arms] * band.spread
            shift = shift - absorbed
            absorbed -= absorbed.mean(axis=1, keepdims=True)
            squares = np.einsum("tad,tad->d", absorbed, absorbed - 2 * band.residual[arms])
            total -= squares / (2 * band.spread)
        # With few events, a straight line would change a trial's expected total. Its baseline moves
        # to prevent that, by an amount that does not depend on the baseline, so volume is kept.
        bend = self.bend[arms[:, :1]]
        grown = np.einsum("tad,tad->td", band.share[arms], np.exp(bend * shift))
        shift -= np.log(grown)[:, None] / bend
        expected = band.fitted[arms] * (np.exp(shift) - 1)
        if self.network.outcome == "binary":
            expected = np.log(1 + expected)
        total += value @ shift.reshape(len(value), -1) - size @ expected.reshape(len(size), -1)
        return total

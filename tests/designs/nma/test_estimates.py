"""Against closed forms, quadrature, stored JAGS results, and the product's own refits."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, public_file
from scipy.special import digamma, ndtr, polygamma

import evisyn
from evisyn.designs.nma.splits import partitions, refitted
from evisyn.inference.settings import Settings
from evisyn.report.result import answer_of

# JAGS 4.3.1: treatment, versus, mean, SD, Monte Carlo error; and for a split, p.
NONE, SELF, ONE, GROUP = (
    "No intervention",
    "Self-help",
    "Individual counselling",
    "Group counselling",
)
SMOKING_EFFECTS = [
    (SELF, NONE, 0.4889, 0.4035, 0.002337),
    (ONE, NONE, 0.8466, 0.2392, 0.00191),
    (GROUP, NONE, 1.104, 0.4393, 0.003189),
]
SMOKING_SPLITS = [
    (SELF, NONE, -0.3709, 0.8398, 0.004526, 0.6519),
    (ONE, NONE, -0.2287, 0.79, 0.005601, 0.7744),
    (GROUP, NONE, 0.3602, 1.01, 0.008842, 0.7257),
    (ONE, SELF, -0.7069, 0.9089, 0.004314, 0.4174),
    (GROUP, SELF, 0.06646, 1.045, 0.0058, 0.9394),
    (GROUP, ONE, -1.844, 1.099, 0.01173, 0.08153),
]
THROMBOLYTICS_EFFECTS = [
    ("t-PA", "SK", 0.002463, 0.02997, 0.0002627),
    ("Acc t-PA", "SK", -0.1781, 0.043, 0.0004492),
    ("SK + t-PA", "SK", -0.04961, 0.04633, 0.0004613),
    ("r-PA", "SK", -0.1242, 0.06034, 0.0005824),
    ("TNK", "SK", -0.1724, 0.07663, 0.000816),
    ("PTCA", "SK", -0.475, 0.1013, 0.001175),
    ("UK", "SK", -0.2027, 0.222, 0.002911),
    ("ASPAC", "SK", 0.01572, 0.03651, 0.0003092),
]
THROMBOLYTICS_SPLITS = [
    ("t-PA", "SK", -0.3472, 0.2564, 0.003327, 0.177),
    ("Acc t-PA", "SK", 0.09301, 0.1048, 0.00109, 0.3751),
    ("r-PA", "SK", 0.1161, 0.1209, 0.001226, 0.3373),
    ("PTCA", "SK", -0.2728, 0.2202, 0.002518, 0.2142),
    ("UK", "SK", -0.2025, 0.5626, 0.007727, 0.7216),
    ("ASPAC", "SK", -0.449, 0.2546, 0.003055, 0.07438),
    ("PTCA", "t-PA", -0.07805, 0.436, 0.006667, 0.8695),
    ("UK", "t-PA", -0.1502, 0.452, 0.005918, 0.7433),
    ("ASPAC", "t-PA", -0.4234, 0.247, 0.003257, 0.08535),
    ("SK + t-PA", "Acc t-PA", -0.5773, 0.7061, 0.01076, 0.4051),
    ("r-PA", "Acc t-PA", -0.1146, 0.1217, 0.001165, 0.3427),
    ("PTCA", "Acc t-PA", 0.2583, 0.2106, 0.00248, 0.2178),
    ("UK", "Acc t-PA", 0.2729, 0.4523, 0.005901, 0.5485),
    ("ASPAC", "Acc t-PA", 1.244, 0.412, 0.007194, 0.0007),
]

ARMS = [
    ("a", "A", 0.2, 0.3), ("a", "B", 1.1, 0.4),
    ("b", "A", -1.0, 0.5), ("b", "B", -0.6, 0.3), ("b", "C", 0.9, 0.4),
    ("c", "B", 2.0, 0.2), ("c", "C", 2.3, 0.3),
    ("d", "A", 0.0, 0.4), ("d", "C", 1.9, 0.4), ("d", "D", 0.4, 0.3), ("d", "B", 0.3, 0.5),
    ("e", "C", 1.0, 0.3), ("e", "D", 0.8, 0.3),
    ("f", "A", 0.5, 0.2), ("f", "B", 0.4, 0.3),
    ("g", "A", 0.5, 0.3), ("g", "D", 1.6, 0.3),
]  # fmt: skip
MEANS = pd.DataFrame(ARMS, columns=["study", "treatment", "mean", "se"])


@cache
def smoking():
    return evisyn.nma("example:smoking", influence=False)


def find(frame, treatment, versus):
    """The row for a pair, and the sign that turns it into treatment minus versus."""
    for sign, pair in ((1, (treatment, versus)), (-1, (versus, treatment))):
        rows = frame[(frame.treatment == pair[0]) & (frame.versus == pair[1])]
        if len(rows):
            return rows.iloc[0], sign
    raise AssertionError(f"no row for {treatment} and {versus}")


def check_against_jags(result, effects, splits):
    for treatment, versus, mean, sd, mcse in effects:
        row, _ = find(result.effects, treatment, versus)
        assert_close(row["mean"], mean, row.mcse, mcse)
        assert_close(row.sd, sd, row.mcse, mcse)
    assert len(result.splits) == len(splits)
    assert result.splits.ess.min() >= 1000
    for treatment, versus, mean, sd, mcse, p in splits:
        row, sign = find(result.splits, treatment, versus)
        assert_close(sign * row.difference, mean, row.difference_mcse, mcse)
        assert_close(row.difference_sd, sd, row.difference_mcse, mcse)
        assert_close(row.p, p, row.mcse, np.sqrt(p * (2 - p)) * mcse / sd)


def test_smoking_matches_jags():
    check_against_jags(smoking(), SMOKING_EFFECTS, SMOKING_SPLITS)
    tau = smoking().heterogeneity.iloc[0]
    assert_close(tau["mean"], 0.8405, tau.mcse, 0.002393)


def test_thrombolytics_matches_jags_and_finds_the_known_conflict():
    result = evisyn.nma(public_file("nma/thrombolytics.csv"), effects="fixed", influence=False)
    check_against_jags(result, THROMBOLYTICS_EFFECTS, THROMBOLYTICS_SPLITS)
    flagged = result.splits[result.splits.p_adjusted < 0.05]
    assert [{row.treatment, row.versus} for row in flagged.itertuples()] == [{"ASPAC", "Acc t-PA"}]


def exact(arms, contrast, result):
    """The mean, SD, tail area and mean tau of a contrast of treatments, by quadrature over tau."""
    priors = answer_of(result).synthesis.fit.priors
    names = sorted(set(arms.treatment) - {result.reference})
    design = pd.get_dummies(arms.treatment)[names].to_numpy(float)
    baselines = pd.get_dummies(arms.study).to_numpy(float)
    wanted = np.array([contrast.get(name, 0) for name in names])
    y = arms["mean"].to_numpy() - priors.baseline_mean
    rows = []
    for tau in np.linspace(0, 5, 501)[1:] - 0.005 if priors.tau_scale else [0]:
        total = np.diag(arms.se**2 + tau**2 / 2) + priors.baseline_sd**2 * baselines @ baselines.T
        total += priors.effect_sd**2 * design @ design.T
        gain = priors.effect_sd**2 * design @ wanted
        mean = gain @ np.linalg.solve(total, y)
        variance = priors.effect_sd**2 * wanted @ wanted - gain @ np.linalg.solve(total, gain)
        log_mass = np.linalg.slogdet(total)[1] + y @ np.linalg.solve(total, y)
        log_mass += (tau / (priors.tau_scale or 1)) ** 2
        rows.append((-log_mass / 2, mean, variance + mean**2, ndtr(mean / variance**0.5), tau))
    rows = np.array(rows)
    mean, square, above, tau = np.average(rows[:, 1:], 0, np.exp(rows[:, 0] - rows[:, 0].max()))
    return mean, np.sqrt(square - mean**2), 2 * min(above, 1 - above), tau


@pytest.mark.parametrize("effects", ["fixed", "random"])
def test_multi_arm_normal_network_matches_the_exact_posterior(effects):
    result = evisyn.nma(MEANS, effects=effects)
    for row in result.effects.itertuples():
        mean, sd, _, tau = exact(MEANS, {row.treatment: 1, row.versus: -1}, result)
        assert_close(row.mean, mean, row.mcse)
        assert_close(row.sd, sd, 1.5 * row.mcse)
    for row in result.heterogeneity.itertuples():
        assert_close(row.mean, tau, row.mcse)
    assert len(result.splits) == 6
    for row in result.splits.itertuples():
        parted, own = MEANS.copy(), MEANS.treatment.isin([row.treatment, row.versus])
        direct = own & (own.groupby(MEANS.study).transform("sum") == 2)
        parted.loc[direct, "study"] += " direct"
        parted.loc[direct, "treatment"] = np.where(
            MEANS.treatment[direct] == row.treatment, "direct", result.reference
        )
        mean, _, p, _ = exact(parted, {"direct": 1, row.treatment: -1, row.versus: 1}, result)
        assert_close(row.difference, mean, row.difference_mcse)
        assert_close(row.p, max(p, 1e-6), row.mcse)
    for row in result.influence.itertuples():
        rest = MEANS[MEANS.study != row.study]
        mean, sd, _, _ = exact(rest, {row.treatment: 1, row.versus: -1}, result)
        assert_close(row.mean_without, mean, row.mean_without_mcse)
        if effects == "fixed":
            full, spread, _, _ = exact(MEANS, {row.treatment: 1, row.versus: -1}, result)
            cost = np.log(sd / spread) + (spread**2 + (full - mean) ** 2) / (2 * sd**2) - 0.5
            assert_close(row.cost_of_omission, cost, row.mcse, 0.002)


def test_rate_ratio_of_one_trial_is_a_log_ratio_of_gammas():
    table = pd.DataFrame(
        {"study": "s", "treatment": ["A", "B"], "events": [4, 11], "exposure": [3e5, 2e5]}
    )
    result = evisyn.nma(table, effects="fixed", effect_prior=1000)
    row, _ = find(result.effects, "B", "A")
    assert_close(row["mean"], digamma(11) - digamma(4) + np.log(1.5), row.mcse)
    assert_close(row.sd, np.sqrt(polygamma(1, 11) + polygamma(1, 4)), row.mcse)


@pytest.mark.parametrize(("outcome", "effects"), [("n", "random"), ("exposure", "fixed")])
def test_reweighted_splits_of_counts_equal_refits(outcome, effects):
    table = pd.read_csv(evisyn.examples.locate("example:smoking")).rename(columns={"n": outcome})
    found = answer_of(evisyn.nma(table, effects=effects, influence=False)).synthesis
    cheap = [p for p in partitions(found.network) if found.splits[p.pair].method == "reweighted"]
    assert len(cheap) >= 3
    for partition in cheap[-3:]:
        split = found.splits[partition.pair]
        refit = refitted(found.network, found.fit.priors, partition, Settings(workers=1))
        for side in ("direct", "indirect"):
            ours, theirs = getattr(split, side), getattr(refit, side)
            assert_close(ours.mean, theirs.mean, ours.mcse, theirs.mcse)
            assert_close(ours.sd, theirs.sd, ours.mcse, theirs.mcse)


def test_ranks_and_predictions_follow_the_draws():
    result = smoking()
    draws = pd.DataFrame({name: result.draws(name) for name in (NONE, SELF, ONE, GROUP)})
    ranks = result.ranks.set_index("treatment")
    assert ranks.probability_first[GROUP] == (draws.idxmax(axis=1) == GROUP).mean()
    assert ranks.sucra[SELF] == pytest.approx((draws.rank(axis=1)[SELF].mean() - 1) / 3)
    row, _ = find(result.effects, GROUP, NONE)
    for end, level in ((row.predictive_lower, 0.025), (row.predictive_upper, 0.975)):
        below = ndtr((end - draws[GROUP]) / answer_of(result).synthesis.main.tau).mean()
        assert_close(below, level, np.sqrt(0.025 / len(draws)))
    lower = evisyn.nma("example:smoking", better="lower", splits=False, influence=False)
    assert list(lower.ranks.treatment) == list(result.ranks.treatment)[::-1]


def test_priors_scale_with_the_outcome():
    options = {"splits": False, "influence": False}
    plain = evisyn.nma(MEANS, **options).effects
    scaled = MEANS.assign(mean=MEANS["mean"] * 1e4 + 3e6, se=MEANS.se * 1e4)
    for ours, theirs in zip(
        evisyn.nma(scaled, **options).effects.itertuples(), plain.itertuples(), strict=True
    ):
        assert_close(ours.mean / 1e4, theirs.mean, ours.mcse / 1e4, theirs.mcse)


def test_deviance_of_a_normal_network_is_its_least_squares_fit():
    design = (
        pd.get_dummies(MEANS[["study", "treatment"]]).to_numpy(float) / MEANS[["se"]].to_numpy()
    )
    scaled = (MEANS["mean"] / MEANS.se).to_numpy()
    squares = ((design @ np.linalg.lstsq(design, scaled)[0] - scaled) ** 2).sum()
    options = {"splits": False, "influence": False}
    fixed = evisyn.nma(MEANS, effects="fixed", effect_prior=1000, **options)
    assert_close(fixed.fit.residual_deviance[0], squares + 10, fixed.fit.mcse[0])
    assert_close(fixed.fit.dic[0], squares + 20, fixed.fit.dic_mcse[0])
    precise = evisyn.nma(MEANS.assign(se=MEANS.se / 3), effects="fixed", **options)
    assert any("fits poorly" in sentence for sentence in precise.summary())
    assert not any("fits poorly" in sentence for sentence in smoking().summary())
    # With huge heterogeneity every arm is fitted on its own, and adds 1.
    wild = evisyn.nma(MEANS.assign(se=MEANS.se / 1000), **options).fit
    assert_close(wild.residual_deviance[0], len(MEANS), wild.mcse[0])

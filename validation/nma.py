"""Network meta-analysis on simulated consistent networks. Run `python validation/nma.py [COUNT]`.

Reports failed fits, the coverage of the intervals, the splits' false alarms, and whether reweighted
splits and omissions agree with full refits within their Monte Carlo errors.
"""

import sys
import warnings
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from scipy.special import expit

import evisyn
from evisyn.designs.nma.splits import partitions, refitted
from evisyn.inference.settings import Settings
from evisyn.report.result import answer_of

KINDS = ("binary", "rare binary", "rate", "continuous")


def simulated(kind, tau, rng):
    """A connected network of 3 to 6 treatments and up to 20 trials, with its true effects."""
    count = rng.integers(3, 7)
    effects, rows = rng.normal(0, 0.5, count), []
    for trial in range(rng.integers(count + 2, 21)):
        arms = rng.choice(count, 2 + (rng.random() < 0.2), replace=False)
        if trial < count - 1:
            arms = np.array([rng.integers(trial + 1), trial + 1])
        n = rng.integers(20, 300)
        level = rng.normal(-1 if kind == "binary" else -3.2, 0.6)
        for arm in arms:
            eta = level + effects[arm] + rng.normal(0, tau / 2**0.5)
            if kind == "continuous":
                result = {"mean": rng.normal(eta, 3 / n**0.5), "sd": 3, "n": n}
            elif kind == "rate":
                result = {"events": rng.poisson(3 * n * np.exp(eta)), "exposure": 3 * n}
            else:
                result = {"events": rng.binomial(n, expit(eta)), "n": n}
            rows.append({"study": trial, "treatment": arm, **result})
    return pd.DataFrame(rows), effects


def split_errors(result):
    """One reweighted split, the least precise, less its refit, in standard errors."""
    found = answer_of(result).synthesis
    splits = {p: found.splits[p.pair] for p in partitions(found.network)}
    cheap = [p for p, split in splits.items() if getattr(split, "method", "") == "reweighted"]
    for partition in sorted(cheap, key=lambda p: splits[p].ess)[:1]:
        ours = splits[partition].difference
        refit = refitted(found.network, found.fit.priors, partition, Settings(workers=1)).difference
        yield (ours.mean - refit.mean) / np.hypot(ours.mcse, refit.mcse)


def omission_errors(result, table, effects):
    """The costliest reweighted omission less a fit without that trial, in standard errors."""
    rows, priors = result.influence, answer_of(result).synthesis.fit.priors
    for row in rows[rows.method == "reweighted"].head(1).itertuples():
        refit = evisyn.nma(
            table[table.study != int(row.study)],
            effects=effects,
            effect_prior=priors.effect_sd,
            heterogeneity_prior=priors.tau_scale,
            reference=row.versus,
            splits=False,
            influence=False,
            workers=1,
        ).effects
        refit = refit[refit.treatment == row.treatment].iloc[0]
        yield (row.mean_without - refit["mean"]) / np.hypot(row.mean_without_mcse, refit.mcse)


def main(networks):
    warnings.simplefilter("ignore", evisyn.UnreliableWarning)
    counts, values = Counter(), defaultdict(list)
    for number in range(networks):
        kind, effects = KINDS[number % 4], ("random", "fixed")[number // 4 % 2]
        table, truth = simulated(kind, 0.3 * (effects == "random"), np.random.default_rng(number))
        try:
            result = evisyn.nma(table, effects=effects, workers=1)
            counts["fit reliable" if result.reliable else "fit unreliable"] += 1
            for name in ("splits", "influence"):
                for row in result.tables[name].rows:
                    failed = row["note"].startswith("the refit")
                    counts[
                        f"{name} {row.get('method', 'failed' if failed else 'not defined')}"
                    ] += 1
            if not result.reliable:
                continue
            rows = result.effects[result.effects.reliable]
            true = truth[rows.treatment.astype(int)] - truth[rows.versus.astype(int)]
            values[f"{effects}: coverage"] += [((rows.lower < true) & (true < rows.upper)).mean()]
            if len(p := result.splits.p.dropna()):
                values[f"{effects}: share of p < 0.05"] += [(p < 0.05).mean()]
            values["split less refit, in SEs"] += split_errors(result)
            values["omission less refit, in SEs"] += omission_errors(result, table, effects)
        except (evisyn.InputError, evisyn.SamplingError) as error:
            print(f"Network {number} ({kind}, {effects}): {error}")
    print(dict(sorted(counts.items())))
    for name, found in sorted(values.items()):
        mean, sd = np.nanmean(found), np.nanstd(found, ddof=1)
        print(
            f"{name}: mean {mean:.3f} (SE {sd / len(found) ** 0.5:.3f}), SD {sd:.2f}, "
            f"largest {np.nanmax(np.abs(found)):.2f}, from {len(found)} networks"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 64)

"""The influenza example against a method that shares no code with the sampler.

Each age band is simulated from its prior, whole counts included, and resampled by its own
likelihood. The bands are then weighted by the two counts from intensive care.
Run with `python validation/discrete.py`.
"""

import numpy as np
from scipy import stats

import evisyn
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings

SIMULATED, KEPT, REPEATS = 250_000, 10_000, 20
LEVELS = ("inf", "sym", "gp", "hos", "icu", "dea")


def count_likelihood(y, mean, psi):
    size = np.maximum(mean * psi / (1 - psi), 1e-200)
    return stats.nbinom.pmf(y, size, psi)


def one_age(data, age, rng):
    def beta(a, b):
        return rng.beta(a, b, SIMULATED)

    def shapes(name):
        return data(f"{name}_a")[age], data(f"{name}_b")[age]

    (a, b), y, n = shapes("p_icu"), data("y_p")[age], data("n_p")[age]
    x = {f"p_{level}": beta(*shapes(f"p_{level}")) for level in ("inf", "hos", "dea")}
    x |= {"p_sym": beta(40, 60), "p_gp": beta(15, 85), "p_icu": beta(a + y, b + n - y)}
    x |= {"d_gp": beta(45, 5), "d_hos": beta(30, 70), "d_icu": beta(24, 16), "d_dea": beta(45, 5)}
    above = int(data("population")[age])
    for level in LEVELS:
        x[f"N_{level}"] = rng.binomial(above, x[f"p_{level}"])
        above = x["N_hos" if level == "icu" else f"N_{level}"]
    weights = np.ones(SIMULATED)
    for level, psi in (("gp", beta(20, 3980)), ("hos", beta(18, 2)), ("dea", beta(18, 2))):
        mean = x[f"d_{level}"] * x[f"N_{level}"]
        weights *= count_likelihood(data(f"y_{level}")[age], mean, psi)
    kept = rng.choice(SIMULATED, KEPT, p=weights / weights.sum())
    return {name: values[kept] for name, values in x.items()}


def moments(data, rng):
    """By variable: each age's posterior mean, and then each age's mean square."""
    ages = [one_age(data, age, rng) for age in range(7)]
    x = {name: np.array([age[name] for age in ages], dtype=float) for name in ages[0]}
    weights = np.empty((7, KEPT))
    for band, rows in enumerate((slice(0, 3), slice(3, 7))):
        psi = rng.beta(data("psi_icu_a")[band], data("psi_icu_b")[band], KEPT)
        mean = (x["d_icu"] * x["N_icu"])[rows].sum(axis=0)
        weights[rows] = count_likelihood(data("y_icu")[band], mean, psi)
    return {
        name: np.concatenate([np.average(v**power, axis=1, weights=weights) for power in (1, 2)])
        for name, v in x.items()
    }


def main():
    model, rng = evisyn.load("example:influenza-null").model, np.random.default_rng(2009)
    posterior = sample(model, Settings(draws=16_000, workers=1))
    assert posterior.diagnostics.reliable
    runs = [moments(lambda name: model.data[model.nodes(name)], rng) for _ in range(REPEATS)]
    scores = []
    for name in runs[0]:
        truth, values = np.array([run[name] for run in runs]), posterior.values(model.nodes(name))
        values = np.vstack([values, values**2])
        error = np.hypot(posterior.mcse(values), stats.sem(truth))
        scores.append((values.mean(axis=1) - truth.mean(axis=0)) / error)
        print(f"{name:6} largest difference {np.abs(scores[-1]).max():.1f} standard errors")
    scores = np.concatenate(scores)
    print(f"{len(scores)} moments: root mean square {np.sqrt(np.mean(scores**2)):.2f}")
    assert np.abs(scores).max() < 4.5


if __name__ == "__main__":
    main()

"""Which model a seed stands for."""

import numpy as np

from . import count_families, normal_families

HEAVY_TAILED = (
    normal_families.random_vague,
    normal_families.random_slope,
    normal_families.cost_effectiveness_ratio,
    count_families.rate_ratio,
)
FAMILIES = (
    normal_families.common_effect,
    normal_families.fixed_slope,
    normal_families.random_half_normal,
    normal_families.mixture_prior,
    normal_families.outlier_mixture,
    count_families.pooled_risk,
    count_families.pooled_log_odds,
    count_families.log_odds_ratio,
    *HEAVY_TAILED,
)


def family_of(seed):
    return FAMILIES[seed % len(FAMILIES)]


def case_of(seed):
    """The number of studies is log-uniform from 2 to 20, since most meta-analyses are small."""
    rng = np.random.default_rng(seed)
    return family_of(seed)(rng, int(np.exp(rng.uniform(np.log(2), np.log(21)))))

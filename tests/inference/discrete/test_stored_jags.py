"""A chain binomial epidemic, which is too large to enumerate, against stored answers.

They are from JAGS 4.3.1 with four chains of 50,000, run by `jags` in benchmarks/discrete.py.
"""

from discrete_checks import build, check
from helpers import assert_close

TEXT = """R ~ dunif(0.5, 3); rho ~ dbeta(20, 30); S[1] <- 5000; before[1] <- 20
    for (t in 1:14) {
      new[t] ~ dbin(1 - exp(-R * before[t] / 5000), S[t])
      before[t + 1] <- new[t]; S[t + 1] <- S[t] - new[t]
      y[t] ~ dbin(rho, new[t])
    }"""
REPORTED = [10, 17, 24, 51, 78, 79, 111, 116, 132, 145, 122, 95, 59, 40]
MEANS_AND_ERRORS = {
    "R": (1.5466, 0.0006),
    "rho": (0.3739, 0.0003),
    "new[1]": (30.5026, 0.0146),
    "new[7]": (290.3856, 0.2337),
    "new[14]": (109.6588, 0.0405),
}


def test_epidemic():
    model = build(TEXT, y=REPORTED)
    posterior = check(model, {})
    for name, (mean, error) in MEANS_AND_ERRORS.items():
        values = posterior.values(model.nodes(name))
        assert_close(values.mean(), mean, error, posterior.mcse(values)[0])

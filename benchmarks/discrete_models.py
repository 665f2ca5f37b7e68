"""Simulated models with discrete unknowns, with the starting values that JAGS needs."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Case:
    """`targets` are the variables whose posteriors and effective sizes are compared.

    JAGS keeps `iterations` draws a chain.
    """

    text: str
    data: dict
    targets: tuple[str, ...]
    starts: dict = field(default_factory=dict)
    iterations: int = 500


def _mixture(rng):
    text = """model {
      w ~ dbeta(1, 1); low ~ dnorm(0, 0.01); gap ~ dunif(0, 20); tau ~ dgamma(1, 1)
      mu[1] <- low; mu[2] <- low + gap
      for (i in 1:1000) { z[i] ~ dbern(w); y[i] ~ dnorm(mu[z[i] + 1], tau) }
    }"""
    data = {"y": rng.normal(2.5 * (rng.random(1000) < 0.35), 1)}
    return Case(text, data, ("gap", "low", "tau", "w"), {"gap": 2})


def _latent_class(rng):
    text = """model {
      prevalence ~ dbeta(1, 1)
      for (j in 1:4) { se[j] ~ dunif(0.5, 1); sp[j] ~ dunif(0.5, 1) }
      for (i in 1:200) {
        d[i] ~ dbern(prevalence)
        for (j in 1:4) { y[i, j] ~ dbern(d[i] * se[j] + (1 - d[i]) * (1 - sp[j])) }
      }
    }"""
    positive = np.where(rng.random((200, 1)) < 0.3, 0.85, 0.1)
    return Case(text, {"y": rng.binomial(1, positive, (200, 4))}, ("prevalence", "se", "sp"))


def _change_point(rng):
    text = """model {
      k ~ dcat(u[]); b[1] ~ dnorm(0, 0.01); b[2] ~ dnorm(0, 0.1)
      for (i in 1:112) { log(m[i]) <- b[1] + step(i - k) * b[2]; y[i] ~ dpois(m[i]) }
    }"""
    data = {"u": np.ones(112), "y": rng.poisson(np.where(np.arange(112) < 40, 3, 1))}
    return Case(text, data, ("b", "k"), {"k": 50})


def _hidden_markov(rng):
    text = """model {
      for (j in 1:2) { P[j, 1:2] ~ ddirch(u[]) }
      low ~ dgamma(1, 0.2); gap ~ dgamma(1, 0.2); r[1] <- low; r[2] <- low + gap
      s[1] ~ dcat(u[])
      for (t in 2:500) { s[t] ~ dcat(P[s[t - 1], 1:2]) }
      for (t in 1:500) { y[t] ~ dpois(r[s[t]]) }
    }"""
    state = np.cumsum(rng.random(500) < 0.08) % 2
    return Case(text, {"u": np.ones(2), "y": rng.poisson(2 + 4 * state)}, ("gap", "low"))


def _recapture(rng):
    text = """model {
      survival ~ dunif(0, 1); p ~ dunif(0, 1)
      for (i in 1:300) {
        z[i, 1] ~ dbern(survival)
        for (t in 2:7) { z[i, t] ~ dbern(survival * z[i, t - 1]) }
        for (t in 1:7) { y[i, t] ~ dbern(p * z[i, t]) }
      }
    }"""
    alive = np.cumprod(rng.random((300, 7)) < 0.75, axis=1)
    return Case(text, {"y": rng.binomial(alive, 0.6)}, ("p", "survival"), {"z": np.ones((300, 7))})


def _repeated_counts(rng):
    text = """model {
      a ~ dnorm(0, 0.1); b ~ dnorm(0, 0.1); p ~ dbeta(2, 2)
      for (i in 1:100) {
        N[i] ~ dpois(exp(a + b * x[i]))
        for (j in 1:3) { y[i, j] ~ dbin(p, N[i]) }
      }
    }"""
    x = rng.normal(size=100)
    y = rng.binomial(rng.poisson(np.exp(1 + 0.5 * x))[:, None], 0.5, (100, 3))
    return Case(text, {"x": x, "y": y}, ("a", "b", "p"), {"N": y.max(axis=1) + 1}, 2_000)


def _epidemic(rng):
    text = """model {
      R ~ dunif(0.5, 3); rho ~ dbeta(20, 30); S[1] <- 5000; before[1] <- 20
      for (t in 1:14) {
        new[t] ~ dbin(1 - exp(-R * before[t] / 5000), S[t])
        before[t + 1] <- new[t]; S[t + 1] <- S[t] - new[t]
        y[t] ~ dbin(rho, new[t])
      }
    }"""
    new = [20]
    for _ in range(14):
        new.append(rng.binomial(5020 - sum(new), 1 - np.exp(-1.5 * new[-1] / 5000)))
    y = rng.binomial(new[1:], 0.4)
    return Case(text, {"y": y}, ("R", "new", "rho"), {"new": np.ceil(y / 0.4) + 1}, 10_000)


def cases() -> dict[str, Case]:
    makers = {
        "normal mixture, 1,000 units": _mixture,
        "latent class, 200 patients": _latent_class,
        "change point, 112 times": _change_point,
        "hidden Markov chain, 500 times": _hidden_markov,
        "capture and recapture, 300 animals": _recapture,
        "repeated counts, 100 sites": _repeated_counts,
        "chain binomial epidemic, 14 generations": _epidemic,
    }
    return {name: make(np.random.default_rng(7)) for name, make in makers.items()}

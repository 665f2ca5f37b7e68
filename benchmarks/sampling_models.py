"""Varied BUGS models, with simulated data unless they are bundled examples."""

import numpy as np
from scipy.special import expit

from evisyn.examples import locate
from evisyn.formats.data.reading import read_data

Case = tuple[str, dict]


def _example(name: str) -> Case:
    folder = locate(f"example:{name}").parent
    return (folder / "model.bug").read_text(), read_data([folder / "data.R"]).values


def network(trials: int, treatments: int, seed: int = 0) -> Case:
    """The usual random-effects network meta-analysis, with its multi-arm correction."""
    rng = np.random.default_rng(seed)
    arms = rng.choice([2, 2, 2, 2, 3], trials)
    t = np.sort([rng.choice(treatments, 3, replace=False) for _ in range(trials)])
    n = rng.integers(30, 400, (trials, 3))
    eta = rng.normal(-1, 0.5, (trials, 1)) + rng.normal(0, 0.5, treatments)[t]
    r = rng.binomial(n, expit(eta + rng.normal(0, 0.2, (trials, 3))))
    t, n, r = (np.where(np.arange(3) < arms[:, None], x, np.nan) for x in (t, n, r))
    model = """model {
      for (i in 1:ns) {
        mu[i] ~ dnorm(0, 0.0001)
        w[i, 1] <- 0
        delta[i, 1] <- 0
        for (k in 1:na[i]) {
          r[i, k] ~ dbin(p[i, k], n[i, k])
          logit(p[i, k]) <- mu[i] + delta[i, k]
        }
        for (k in 2:na[i]) {
          gap[i, k] <- d[t[i, k]] - d[t[i, 1]]
          delta[i, k] ~ dnorm(gap[i, k] + sum(w[i, 1:(k - 1)]) / (k - 1), tau * 2 * (k - 1) / k)
          w[i, k] <- delta[i, k] - gap[i, k]
        }
      }
      d[1] <- 0
      for (k in 2:nt) { d[k] ~ dnorm(0, 0.0001) }
      sd ~ dunif(0, 5)
      tau <- pow(sd, -2)
    }"""
    return model, {"ns": trials, "nt": treatments, "na": arms, "t": t + 1, "n": n, "r": r}


def _sparse_meta_analysis(rng: np.random.Generator) -> Case:
    se = rng.uniform(0.3, 0.7, 7)
    model = """model {
      for (i in 1:7) { y[i] ~ dnorm(theta[i], pow(se[i], -2)); theta[i] ~ dnorm(mu, pow(sd, -2)) }
      mu ~ dnorm(0, 0.001)
      sd ~ dunif(0, 5)
    }"""
    return model, {"y": rng.normal(-0.3, np.hypot(se, 0.15)), "se": se}


def _test_accuracy(rng: np.random.Generator) -> Case:
    n = rng.integers(20, 200, (25, 2))
    logits = rng.multivariate_normal([1.5, 2], [[0.5, -0.2], [-0.2, 0.4]], 25)
    model = """model {
      for (i in 1:25) {
        eta[i, 1:2] ~ dmnorm(mu[], precision[,])
        for (j in 1:2) { r[i, j] ~ dbin(ilogit(eta[i, j]), n[i, j]) }
      }
      for (j in 1:2) { mu[j] ~ dnorm(0, 0.01) }
      precision[1:2, 1:2] ~ dwish(R[,], 3)
    }"""
    return model, {"r": rng.binomial(n, expit(logits)), "n": n, "R": np.eye(2)}


def _logistic(rng: np.random.Generator) -> Case:
    x = np.column_stack(
        [np.ones(400), rng.normal(60, 10, 400), rng.normal(27, 4, 400), rng.random(400) < 0.4]
    )
    model = """model {
      for (i in 1:400) { y[i] ~ dbern(p[i]); logit(p[i]) <- inprod(x[i,], beta[]) }
      for (j in 1:4) { beta[j] ~ dnorm(0, 0.001) }
    }"""
    return model, {"x": x, "y": rng.binomial(1, expit(x @ [-5, 0.05, 0.06, 0.5]))}


def _growth(rng: np.random.Generator) -> Case:
    age = np.arange(6.0)
    y = rng.normal(50, 4, (40, 1)) + rng.normal(3, 0.5, (40, 1)) * age + rng.normal(0, 2, (40, 6))
    model = """model {
      for (i in 1:40) {
        a[i] ~ dnorm(mean[1], tau[1])
        b[i] ~ dnorm(mean[2], tau[2])
        for (j in 1:6) { y[i, j] ~ dnorm(a[i] + b[i] * age[j], tau[3]) }
      }
      for (k in 1:2) { mean[k] ~ dnorm(0, 1.0E-6) }
      for (k in 1:3) { tau[k] ~ dgamma(0.001, 0.001) }
    }"""
    return model, {"y": y, "age": age}


def _rates(rng: np.random.Generator) -> Case:
    exposure = rng.lognormal(2, 1, 30)
    model = """model {
      for (i in 1:30) { y[i] ~ dpois(rate[i] * exposure[i]); rate[i] ~ dgamma(shape, scale) }
      shape ~ dexp(0.2)
      scale ~ dgamma(0.1, 0.1)
    }"""
    return model, {"y": rng.poisson(rng.gamma(3, 0.3, 30) * exposure), "exposure": exposure}


def _survival(rng: np.random.Generator) -> Case:
    arm, age = np.arange(300) % 2, rng.normal(0, 1, 300)
    time = rng.weibull(1.4, 300) * np.exp((3 + 0.4 * arm - 0.3 * age) / 1.4)
    model = """model {
      for (i in 1:300) { time[i] ~ dweib(shape, exp(b[1] + b[2] * arm[i] + b[3] * age[i])) }
      for (j in 1:3) { b[j] ~ dnorm(0, 0.01) }
      shape ~ dexp(0.1)
    }"""
    return model, {"time": time, "arm": arm, "age": age}


def _incidence(rng: np.random.Generator) -> Case:
    model = """model {
      level[1] ~ dnorm(0, 0.01)
      for (t in 2:60) { level[t] ~ dnorm(level[t - 1], pow(sd, -2)) }
      for (t in 1:60) { y[t] ~ dpois(exp(level[t])) }
      sd ~ dunif(0, 2)
    }"""
    return model, {"y": rng.poisson(np.exp(3 + np.cumsum(rng.normal(0, 0.1, 60))))}


def _prevalence(rng: np.random.Generator) -> Case:
    n, prevalence = rng.integers(500, 3000, 6), rng.uniform(0.03, 0.3, 6)
    model = """model {
      for (i in 1:6) {
        p[i] ~ dbeta(1, 1)
        y[i] ~ dbin(p[i] * se + (1 - p[i]) * (1 - sp), n[i])
      }
      se ~ dbeta(45, 8)
      sp ~ dbeta(95, 5)
    }"""
    return model, {"y": rng.binomial(n, prevalence * 0.85 + (1 - prevalence) * 0.05), "n": n}


def _dose_response(rng: np.random.Generator) -> Case:
    dose = np.repeat([0, 5, 10, 25, 50, 100], 15)
    model = """model {
      for (i in 1:90) { y[i] ~ dt(e0 + emax * dose[i] / (ed50 + dose[i]), pow(sd, -2), 5) }
      e0 ~ dnorm(0, 0.01)
      emax ~ dnorm(0, 0.01)
      ed50 ~ dlnorm(3, 1)
      sd ~ dunif(0, 10)
    }"""
    return model, {"y": 1 + 4 * dose / (20 + dose) + rng.standard_t(5, 90), "dose": dose}


def cases(seed: int = 0) -> dict[str, Case]:
    rng = np.random.default_rng(seed)
    return {
        "London HIV": _example("hiv"),
        "HIV in pregnancy": _example("hiv-pregnancy"),
        "network meta-analysis, 50 trials": network(50, 8, seed),
        "meta-analysis of 7 small trials": _sparse_meta_analysis(rng),
        "bivariate test accuracy": _test_accuracy(rng),
        "logistic regression": _logistic(rng),
        "linear growth curves": _growth(rng),
        "Poisson-gamma rates": _rates(rng),
        "Weibull survival": _survival(rng),
        "random-walk incidence": _incidence(rng),
        "prevalence with an imperfect test": _prevalence(rng),
        "robust dose-response": _dose_response(rng),
    }

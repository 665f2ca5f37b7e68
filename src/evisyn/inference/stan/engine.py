"""Every call to stanli.

An `Engine` serves one task: a shared `stanli.Model` silently corrupts draws.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Bools, Floats
from evisyn.errors import SamplingError
from evisyn.inference.stan.program import StanProgram
from evisyn.inference.stan.runtime import on_stan_thread, stanli


@dataclass(frozen=True, eq=False)
class Chains:
    """`values` is (size, chains, iterations), on the parameters' own scale; the rest lack size."""

    values: Floats
    log_density: Floats
    leapfrogs: Floats
    divergent: Bools
    acceptance: Floats
    step_sizes: Floats


class Engine:
    @on_stan_thread
    def __init__(self, program: StanProgram) -> None:
        self.program, self._columns = program, stanli().SAMPLER_COLUMNS
        # The filter is process-wide. stanli warns only that a large program skips optimisation.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            try:
                self._model = stanli().Model(stan_code=program.code, data=program.data)
            except RuntimeError as error:
                raise SamplingError(f"Stan could not build the model: {error}") from None

    @on_stan_thread
    def log_density(self, point: Floats) -> tuple[float, Floats]:
        """With its gradient, at an unconstrained point; minus infinity if either is undefined."""
        try:
            value, gradient = self._model.log_prob_grad(point)
        except RuntimeError:
            return -np.inf, np.zeros(len(point))
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return -np.inf, np.zeros(len(point))
        return value, gradient

    @on_stan_thread
    def gradients(self, points: Floats) -> Floats:
        """At points of shape (size, count)."""
        return np.column_stack([self.log_density(point)[1] for point in points.T])

    @on_stan_thread
    def climb(self, start: Floats) -> Floats | None:
        """The unconstrained point at which a short search uphill ends, unless it breaks down."""
        try:
            return np.asarray(self._model.optimize(init=start, iter=200).unconstrained)
        except RuntimeError:
            return None

    def run(
        self,
        starts: Floats,
        iterations: int,
        *,
        inverse_metric: Floats,
        step_size: float,
        rng: np.random.Generator,
        cores: int,
        max_depth: int = 10,
        acceptance: float | None = None,
    ) -> Chains:
        """Run NUTS from unconstrained `starts`, of shape (size, chains).

        With `acceptance`, the step size adapts to it throughout. The metric stays fixed, because
        Stan adapts it only in warm-ups of 150 iterations or more.
        """
        adapting = acceptance is not None
        assert not adapting or iterations < 150
        threads = min(cores, starts.shape[1])
        sample = self._model.sample if threads > 1 else on_stan_thread(self._model.sample)
        try:
            fit = sample(
                chains=starts.shape[1],
                seed=int(rng.integers(1, 2**31)),
                warmup=iterations if adapting else 0,
                samples=0 if adapting else iterations,
                save_warmup=adapting,
                adapt_engaged=adapting,
                delta=acceptance or 0.8,
                max_depth=max_depth,
                inits=starts.T,
                metric="diag_e" if inverse_metric.ndim == 1 else "dense_e",
                inv_metric=inverse_metric,
                step_size=step_size,
                parallel_chains=threads,
                refresh=0,
            )
        except RuntimeError as error:
            raise SamplingError(f"The sampler stopped: {error}") from None
        stats = dict(zip(self._columns, np.moveaxis(fit.sampler_stats, 2, 0), strict=True))
        return Chains(
            np.moveaxis(fit.draws(), 2, 0),
            stats["lp__"],
            stats["n_leapfrog__"],
            stats["divergent__"] > 0,
            stats["accept_stat__"],
            fit.step_size,
        )

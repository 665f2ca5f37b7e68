"""Every call to stanli.

An `Engine` serves one task: a shared `stanli.Model` silently corrupts draws.
"""

import warnings
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from threading import current_thread, main_thread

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


class Surface(ABC):
    """A log density on unconstrained points, of shape (size, count)."""

    @abstractmethod
    def log_densities(self, points: Floats) -> tuple[Floats, Floats]:
        """With gradients."""

    def log_density(self, point: Floats) -> tuple[float, Floats]:
        values, slopes = self.log_densities(point[:, None])
        return float(values[0]), slopes[:, 0]

    def gradients(self, points: Floats) -> Floats:
        return self.log_densities(points)[1]

    def normal_root_at(self, summit: Floats, scales: Floats) -> Floats | None:
        """A triangular root of the covariance that the curvature implies, if it is a summit."""
        steps = 1e-4 * scales
        slopes = self.gradients(np.column_stack([summit, summit[:, None] + np.diag(steps)]))
        with np.errstate(all="ignore"):
            curvature = (slopes[:, :1] - slopes[:, 1:]) / steps
        try:
            root = np.linalg.inv(np.linalg.cholesky((curvature + curvature.T) / 2))
        except np.linalg.LinAlgError:
            return None
        return root.T if np.isfinite(root).all() else None


class Engine(Surface):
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
    def log_densities(self, points: Floats) -> tuple[Floats, Floats]:
        """With gradients, at unconstrained points (size, count). Where undefined, -inf and 0."""
        values, slopes = np.full(points.shape[1], -np.inf), np.zeros(points.shape[::-1])
        for index, point in enumerate(np.ascontiguousarray(points.T)):
            with suppress(RuntimeError):
                values[index], slopes[index] = self._model.log_prob_grad(point)
        undefined = ~(np.isfinite(values) & np.isfinite(slopes).all(axis=1))
        values[undefined], slopes[undefined] = -np.inf, 0
        return values, slopes.T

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
        # On the main thread stanli takes over Ctrl-C, and drops one that comes as a run ends.
        here = threads > 1 and current_thread() is not main_thread()
        sample = self._model.sample if here else on_stan_thread(self._model.sample)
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

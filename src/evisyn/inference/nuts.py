"""NUTS without an expert: it retries or runs longer within a budget, or says why it failed."""

from dataclasses import replace
from math import ceil

import numpy as np

from evisyn.errors import SamplingError
from evisyn.inference import other_modes
from evisyn.inference.conditionals import with_scalar_normals
from evisyn.inference.posterior import Posterior
from evisyn.inference.run import Run
from evisyn.inference.tasks import Settings
from evisyn.inference.underflow import cut_off
from evisyn.inference.warmup import CHAINS, Runner
from evisyn.model.evaluator import Draws
from evisyn.model.graph import Model

DEFAULT_DRAWS = 4000
_ACCEPTANCES = (0.8, 0.93, 0.98, 0.995)
_MIN_JUDGED = 2000


def sample_continuous(
    model: Model, settings: Settings, start: Draws | None, budget: float
) -> Posterior:
    """The posterior of a model that has parameters, all of them continuous."""
    wanted = settings.draws or DEFAULT_DRAWS
    seed = settings.for_task("predictions").seed
    runner = Runner(model, settings)
    if start is not None:
        covered = model.mask(start.nodes[start.nodes < model.size])[model.parameters].all()
        start = start.only(model.parameters) if covered else None
    recent = runner.burn_in(start)
    # Only now, so that a bad precision matrix is refused as the user wrote it.
    runner.model = with_scalar_normals(model)
    length = ceil(max(wanted, _MIN_JUDGED) / CHAINS)
    run = _with_retries(runner, recent, length, budget)
    mode = run.missed_mode()
    if mode is not None and mode.log_ratio > other_modes.DOMINATES:
        run = _with_retries(runner, run.original_draws(mode.points), length, budget + runner.spent)
        mode = run.missed_mode()
    diagnostics = run.diagnostics() if mode is None else run.with_second(mode)
    draws = run.draws
    if lost := cut_off(model, draws):
        diagnostics = replace(diagnostics, problems=(*lost, *diagnostics.problems))
        diagnostics = replace(diagnostics, notes=(), suspects=draws.nodes)
    if settings.draws is not None:
        draws = draws.take(np.linspace(0, draws.count - 1, wanted).round().astype(int))
    method = "sampled" if start is None else "refit"
    return Posterior(
        model, draws, CHAINS, seed, method, diagnostics, None, run.tuning.engine.program
    )


def _with_retries(runner: Runner, recent: Draws, length: int, budget: float) -> Run:
    run = _attempt(runner, recent, 1, length, budget)
    for number in range(2, len(_ACCEPTANCES) + 1):
        # Smaller steps cure divergences only; for chains that do not mix, one retuning is enough.
        exhausted = runner.spent > budget or (number > 2 and not run.diverging())
        if run.complete and (run.diagnostics().reliable or exhausted):
            break
        try:
            run = _attempt(runner, run.without_stragglers(), number, length, budget)
        except SamplingError:
            if not run.complete:
                raise
            break
    return run


def _attempt(runner: Runner, recent: Draws, number: int, length: int, budget: float) -> Run:
    last = number == len(_ACCEPTANCES)
    # The plainest sampler is the most forgiving of awkward geometry, so it is the last resort.
    runner.may_flatten &= not last
    stages = (24, 40, 60) if number == 1 else (40, 80)
    tuning = runner.tune(recent, stages, _ACCEPTANCES[number - 1], dense=number < 3)
    run = Run(runner, tuning, length, number)
    run.sample(budget, may_give_up=not last)
    return run

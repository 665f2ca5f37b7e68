"""NUTS without an expert: it retries or runs longer within a budget, or says why it failed."""

from dataclasses import replace
from math import ceil, inf

from evisyn.errors import SamplingError
from evisyn.inference.checks.underflow import cut_off
from evisyn.inference.checks.verdict import CHAINS
from evisyn.inference.nuts.chains import ACCEPTANCES, Chains
from evisyn.inference.nuts.warmup import Runner
from evisyn.inference.posterior import Posterior
from evisyn.inference.reparam.conditionals import with_scalar_normals
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import Draws
from evisyn.model.model import Model

DEFAULT_DRAWS = 4000
_MIN_JUDGED = 2000


def sample_continuous(
    model: Model, settings: Settings, start: Draws | None, budget: float, limit: float = inf
) -> Posterior:
    """The posterior of a model that has parameters, all of them continuous."""
    runner, wanted = Runner(model, settings, limit), settings.draws
    recent = runner.burn_in(start)
    # Only now, so that a bad precision matrix is refused as the user wrote it.
    runner.model = with_scalar_normals(runner.model)
    length = ceil(max(wanted or DEFAULT_DRAWS, _MIN_JUDGED) / CHAINS)
    run = _with_retries(runner, recent, length, budget)
    modes = run.other_modes()
    if modes and modes[0].dominates:
        run = _with_retries(runner, modes[0].draws, length, budget + runner.spent)
        modes = run.other_modes()
    draws, diagnostics = run.draws.thinned(wanted) if wanted else run.draws, run.verdict(modes)
    if lost := cut_off(model, draws):
        problems = (*lost, *diagnostics.problems)
        diagnostics = replace(diagnostics, problems=problems, notes=(), suspects=draws.nodes)
    seed, program = settings.for_task("predictions").seed, run.tuning.engine.program
    method = "sampled" if start is None else "refit"
    return Posterior(model, draws, CHAINS, seed, method, diagnostics, None, program)


def _with_retries(runner: Runner, recent: Draws, length: int, budget: float) -> Chains:
    run = _attempt(runner, recent, None, length, budget)
    for number in range(2, len(ACCEPTANCES) + 1):
        # Smaller steps do not help chains to mix, so for that one retuning is enough.
        settled = not run.needs_smaller_steps() and (number > 2 or run.diagnostics().reliable)
        if run.complete and (settled or runner.spent > budget):
            break
        try:
            run = _attempt(runner, run.without_stragglers(), run, length, budget)
        except SamplingError:
            if not run.complete:
                raise
            break
    return run


def _attempt(
    runner: Runner, recent: Draws, earlier: Chains | None, length: int, budget: float
) -> Chains:
    number = 1 if earlier is None else earlier.attempt + 1
    last = number == len(ACCEPTANCES)
    # The plainest sampler is the most forgiving of awkward geometry, so it is the last resort.
    runner.may_flatten &= not last
    stages = (24, 40, 60) if number == 1 else (40, 80)
    tuning = runner.tune(recent, stages, ACCEPTANCES[number - 1], dense=number < 3)
    run = Chains(runner, tuning, length, number, earlier.tail_to_watch() if earlier else None)
    run.sample(budget, may_give_up=not last)
    return run

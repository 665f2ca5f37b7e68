"""NUTS without an expert: it retries or runs longer within a budget, or says why it failed."""

from contextlib import suppress
from dataclasses import replace
from math import ceil

from evisyn.errors import SamplingError
from evisyn.inference.checks import other_modes
from evisyn.inference.checks.underflow import cut_off
from evisyn.inference.checks.verdict import CHAINS, Diagnostics
from evisyn.inference.nuts.chains import Chains
from evisyn.inference.nuts.topping_up import topped_up
from evisyn.inference.nuts.warmup import Runner
from evisyn.inference.posterior import Posterior
from evisyn.inference.reparam.conditionals import with_scalar_normals
from evisyn.inference.settings import Settings
from evisyn.model.evaluator import Draws
from evisyn.model.model import Model

DEFAULT_DRAWS = 4000
_ACCEPTANCES = (0.8, 0.93, 0.98, 0.995)
_MIN_JUDGED = 2000
_MAX_RESAMPLED_SIZE, _RESAMPLED_DRAWS = 24, 8000
_SHORT_LENGTH, _SHORT_MIN_ESS, _DRAWS_PER_ITERATION = 250, 600, 16
# In the tails, a near-normal posterior accepts 0.85 of moves, and a narrowing one under 0.75.
_EASY_TAIL = 0.78


def sample_continuous(
    model: Model,
    settings: Settings,
    start: Draws | None,
    budget: float,
    *,
    may_resample: bool = False,
) -> Posterior:
    """The posterior of a model that has parameters, all of them continuous."""
    runner, found = Runner(model, settings), None
    if may_resample and start is not None and len(start.nodes) <= _MAX_RESAMPLED_SIZE:
        with suppress(SamplingError):
            found = _resampled(runner, start)
    run, draws, diagnostics = found or _in_full(runner, start, budget)
    if lost := cut_off(model, draws):
        problems = (*lost, *diagnostics.problems)
        diagnostics = replace(diagnostics, problems=problems, notes=(), suspects=draws.nodes)
    seed, program = settings.for_task("predictions").seed, run.tuning.engine.program
    method = "sampled" if start is None else "refit"
    return Posterior(model, draws, CHAINS, seed, method, diagnostics, None, program)


def _resampled(runner: Runner, start: Draws) -> tuple[Chains, Draws, Diagnostics] | None:
    """A short run, topped up with proposals; or None at the first sign of trouble."""
    tuning = runner.tuned_at_mode(start)
    if tuning is None:
        return None
    wanted = runner.settings.draws or max(start.count, _RESAMPLED_DRAWS)
    run = Chains(runner, tuning, max(_SHORT_LENGTH, wanted // (_DRAWS_PER_ITERATION * CHAINS)), 1)
    run.sample(budget=0, may_give_up=False)
    if run.ess.min() < _SHORT_MIN_ESS and _is_easy(run):
        run.length = max(run.length, DEFAULT_DRAWS // CHAINS)
        run.sample(budget=0, may_give_up=False)
    if run.ess.min() < _SHORT_MIN_ESS or not _is_easy(run):
        return None
    points = run.points()
    modes = other_modes.search(tuning.form, tuning.engine, points, runner.rng)
    draws = topped_up(tuning.form, points, max(wanted, DEFAULT_DRAWS), runner.rng)
    if draws is None or any(mode.matters for mode in modes):
        return None
    found = Diagnostics(wanted / 2, iterations=points.shape[1], attempts=1, minor_modes=modes)
    return run, draws.thinned(wanted), found


def _is_easy(run: Chains) -> bool:
    """The run alone covers what the proposals miss, so it must move freely in every tail."""
    return not run.divergences and run.tail.acceptance >= _EASY_TAIL


def _in_full(
    runner: Runner, start: Draws | None, budget: float
) -> tuple[Chains, Draws, Diagnostics]:
    recent = runner.burn_in(start)
    # Only now, so that a bad precision matrix is refused as the user wrote it.
    runner.model = with_scalar_normals(runner.model)
    wanted = runner.settings.draws
    length = ceil(max(wanted or DEFAULT_DRAWS, _MIN_JUDGED) / CHAINS)
    run = _with_retries(runner, recent, length, budget)
    modes = run.other_modes()
    if modes and modes[0].dominates:
        run = _with_retries(runner, modes[0].draws, length, budget + runner.spent)
        modes = run.other_modes()
    return run, run.draws.thinned(wanted) if wanted else run.draws, run.verdict(modes)


def _with_retries(runner: Runner, recent: Draws, length: int, budget: float) -> Chains:
    run = _attempt(runner, recent, None, length, budget)
    for number in range(2, len(_ACCEPTANCES) + 1):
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
    last = number == len(_ACCEPTANCES)
    # The plainest sampler is the most forgiving of awkward geometry, so it is the last resort.
    runner.may_flatten &= not last
    stages = (24, 40, 60) if number == 1 else (40, 80)
    tuning = runner.tune(recent, stages, _ACCEPTANCES[number - 1], dense=number < 3)
    run = Chains(runner, tuning, length, number, earlier.tail_to_watch() if earlier else None)
    run.sample(budget, may_give_up=not last)
    return run

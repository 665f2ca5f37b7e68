"""One run of the chains with fixed tuning, and the verdict on it."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.special import expit

from evisyn.arrays import Bools, Floats
from evisyn.inference.checks import other_modes
from evisyn.inference.checks.boundaries import beside_boundary, find_boundary
from evisyn.inference.checks.verdict import CHAINS, Diagnostics, OtherMode
from evisyn.inference.nuts.warmup import Runner, Tuning
from evisyn.model.evaluator import Draws
from evisyn.numerics.convergence import by_chain, convergence
from evisyn.numerics.tails import Grip, Tail, stickiest, tail_acceptance
from evisyn.phrases import listed

MIN_ESS, MAX_RHAT, MAX_DIVERGENT_SHARE = 400, 1.01, 0.001
ACCEPTANCES = (0.8, 0.93, 0.98, 0.995)
"""What the steps are tuned for in each attempt."""
_MAX_GROWTH, _NARROW_TAIL_LENGTH, _SPARE_SHARE = 32, 4000, 0.05


@dataclass
class Chains:
    """One attempt with fixed tuning. It keeps up to 4 times `length` draws a chain, then thins."""

    runner: Runner
    tuning: Tuning
    length: int
    attempt: int
    # A tail in which an earlier attempt stuck.
    hard_tail: Tail | None = None

    def __post_init__(self) -> None:
        self.kept: list[Floats] = []
        self.acceptance = np.empty((CHAINS, 0))
        self.before_divergences: list[Floats] = []
        self.iterations = self.divergences = 0
        self.thin, self.leapfrogs = 1, 0.0
        self.log_density = np.zeros(CHAINS)
        self.boundary: list[int] | None = None

    @property
    def complete(self) -> bool:
        return self.iterations >= self.length

    def sample(self, budget: float, *, may_give_up: bool) -> None:
        spent = self.runner.spent
        self._extend(self.length, may_give_up and spent < budget / 2)
        self._measure()
        while self.complete and not self.diverging() and self._too_short(budget):
            more = self.iterations
            cost = self.runner.spent - spent
            hopeless = self.ess.min() * _MAX_GROWTH * self.length < MIN_ESS * self.iterations
            hopeless |= (
                self.attempt == 1 and self.iterations >= 4 * self.length and self.ess.min() < 100
            )
            if (
                hopeless
                or more >= _MAX_GROWTH * self.length
                or self.runner.spent + cost / 2 > budget
            ):
                break
            if self.iterations >= 4 * self.length * self.thin:
                self.kept, self.acceptance = [self.kept[0][:, :, 1::2]], self.acceptance[:, 1::2]
                self.thin *= 2
            self._extend(self.iterations + more, give_up=False)
            self._measure()

    def _too_short(self, budget: float) -> bool:
        # Trips into a narrowing tail are rare and long, and a run with none looks precise.
        narrow = self.attempt > 1 and self.tail.grip == Grip.NARROWING
        cheap = self.iterations < _NARROW_TAIL_LENGTH and self.runner.spent < _SPARE_SHARE * budget
        return (narrow and cheap) or bool(self._unmixed().any())

    def _extend(self, total: int, give_up: bool) -> None:
        """Run in short pieces, so that progress shows and a stop is heard."""
        # Starting a piece takes time in proportion to the model's size.
        seconds = np.clip(len(self.tuning.positions) / 2000, 0.5, 2.5)
        while self.iterations < total:
            self.runner.settings.progress("Sampling", self.iterations / total)
            each = CHAINS * self.tuning.leapfrogs * self.tuning.step_microseconds / 1e6
            count = min(
                total - self.iterations, max(int(seconds / each), 8), max(ceil(total / 3), 8)
            )
            count = ceil(count / self.thin) * self.thin
            self.tuning, chains = self.runner.run(self.tuning, count)
            kept = slice(self.thin - 1, None, self.thin)
            self.kept.append(chains.values[:, :, kept])
            onwards = np.hstack([chains.acceptance[:, 1:], chains.acceptance[:, -1:]])
            in_and_out = (chains.acceptance + onwards) / 2
            self.acceptance = np.hstack([self.acceptance, in_and_out[:, kept]])
            self.iterations += count
            self.log_density += chains.log_density.sum(axis=1)
            self.leapfrogs += chains.leapfrogs.sum()
            self.divergences += int(chains.divergent.sum())
            if len(self.before_divergences) < 50:
                self.before_divergences.append(chains.values[:, chains.divergent][:, :50])
            if (
                give_up
                and self.divergences > MAX_DIVERGENT_SHARE * CHAINS * total
                and self.diverging()
            ):
                return
        self.runner.settings.progress("Sampling", 1)

    def _measure(self) -> None:
        values = np.concatenate(self.kept, axis=2)
        self.kept = [values]
        self.draws = self.tuning.form.original_draws(values.reshape(len(values), -1))
        self.tail_rates = tail_acceptance(self.draws.values, self.acceptance.ravel())
        ess, rhat = convergence(by_chain(self.draws.values, CHAINS))
        # A parameter that never moved has no diagnostics, and is as bad as can be.
        self.ess, self.rhat = (
            np.nan_to_num(ess, nan=0),
            np.nan_to_num(rhat, nan=np.inf, posinf=np.inf),
        )

    def _unmixed(self) -> Bools:
        # Among many parameters, some R-hats pass 1.01 by chance at any affordable length.
        limit = 1 + (MAX_RHAT - 1) * max(np.log10(len(self.rhat)) / 2, 1)
        return (self.ess < MIN_ESS) | (self.rhat > limit)

    def diverging(self) -> bool:
        if self.divergences <= MAX_DIVERGENT_SHARE * CHAINS * self.iterations:
            return False
        if self.boundary is None:
            points = self.tuning.form.to_free(np.hstack(self.before_divergences))
            self.boundary = find_boundary(self.tuning, points, self.runner.rng)
        return self.boundary is None

    def needs_smaller_steps(self) -> bool:
        return self.diverging() or self.tail.grip >= Grip.STICKY

    def tail_to_watch(self) -> Tail | None:
        sticks = self.complete and self.tail.grip >= Grip.STICKY
        return self.hard_tail or (self.tail if sticks else None)

    @property
    def tail(self) -> Tail:
        # Moves beside a boundary are refused too, but nothing lies beyond it.
        model, nodes = self.tuning.form.original, self.draws.nodes
        exempt = (
            np.zeros(model.size, bool)
            if self.boundary is None
            else beside_boundary(model, self.boundary)
        )
        # Once a tail has stuck, it must keep up with the smaller steps to count as cured.
        aim = ACCEPTANCES[self.attempt - 1 if self.hard_tail else 0]
        return stickiest(self.tail_rates, exempt[nodes], aim)

    def points(self) -> Floats:
        return self.tuning.form.to_free(self.kept[0].reshape(len(self.kept[0]), -1))

    def without_stragglers(self) -> Draws:
        """The draws, with the best chain in place of any that is stuck where there is no mass."""
        points = by_chain(self.points(), CHAINS)
        with np.errstate(all="ignore"):
            mass = self.log_density / self.iterations + np.log(points.std(axis=2)).sum(axis=0)
        # Ignoring correlations makes this rough, so only a huge gap counts.
        chains = np.where(mass < mass.max() - 20 - len(points) / 2, mass.argmax(), range(CHAINS))
        length = points.shape[2]
        return self.draws.take((chains[:, None] * length + np.arange(length)).ravel())

    def other_modes(self) -> tuple[OtherMode, ...]:
        if len(self.tuning.positions) > other_modes.MAX_SIZE or not self.diagnostics().reliable:
            return ()
        form, engine = self.tuning.form, self.tuning.engine
        return other_modes.search(form, engine, self.points(), self.runner.rng)

    def verdict(self, modes: tuple[OtherMode, ...]) -> Diagnostics:
        if not modes or not modes[0].matters:
            return replace(self.diagnostics(), minor_modes=modes)
        own, other = self.draws.values, modes[0].draws.values
        here, there = np.median(own, axis=1), np.median(other, axis=1)
        most = int((np.abs(there - here) / own.std(axis=1)).argmax())
        problem = (
            f"The posterior has several modes. The draws lie around "
            f"{self.runner.model.name(self.draws.nodes[most])} = {here[most]:.3g}, but roughly "
            f"{expit(modes[0].log_ratio):.0%} of the probability lies around {there[most]:.3g}. "
            "Sources may conflict, or a constraint or prior is needed to tell the modes apart."
        )
        return replace(self.diagnostics(), problems=(problem,), suspects=self.draws.nodes)

    def _where(self) -> str:
        """The parameter that is most unusual where the divergences happened, if one stands out."""
        there = self.tuning.form.original_draws(np.hstack(self.before_divergences))
        levels = (self.draws.values < np.median(there.values, axis=1)[:, None]).mean(axis=1)
        worst = int(np.abs(levels - 0.5).argmax())
        if abs(levels[worst] - 0.5) < 0.35:
            return ""
        side = "high" if levels[worst] > 0.5 else "low"
        return f", mostly where {self.runner.model.name(there.nodes[worst])} is {side}"

    def diagnostics(self) -> Diagnostics:
        model, nodes, unmixed = self.runner.model, self.draws.nodes, self._unmixed()
        total = CHAINS * self.iterations
        found = Diagnostics(
            float(self.ess.min()),
            float(self.rhat.max()),
            self.divergences,
            total,
            self.attempt,
            self.leapfrogs / total,
        )
        problems, notes = [], []
        diverging = self.diverging()
        if diverging:
            problems.append(
                f"{self.divergences} of {total:,} iterations diverged{self._where()}, so part of "
                "the posterior was not explored. The usual causes are a very vague prior on a "
                "scale that the data say little about, and parameters that the data cannot tell "
                "apart."
            )
        elif self.boundary is not None:
            cause = f"the valid range of {listed(model.names(self.boundary), 4)}"
            cause = cause if self.boundary else "a zero or full count, or by a step in the model"
            notes.append(
                f"The posterior reaches a hard limit, set by {cause}. "
                f"{self.divergences:,} of {total:,} iterations stopped there, which leaves the "
                "draws valid."
            )
        elif self.divergences:
            notes.append(f"{self.divergences} of {total:,} iterations diverged, too few to matter.")
        stuck = self.tail.grip == Grip.STUCK and not diverging
        if stuck:
            problems.append(
                f"The sampler sticks in the {self.tail.side} tail of "
                f"{model.name(nodes[self.tail.row])}, which probably runs further than the draws "
                "show. The data say little there, so a weakly informative prior should help."
            )
        elif (tail := self.tail_to_watch() or self.tail).grip > Grip.EASY:
            cured = self.attempt == 2 and self.tail.grip < Grip.STICKY
            grip = Grip.NARROWING if cured else tail.grip
            found = replace(found, hard_tail=Tail(int(nodes[tail.row]), tail.side, grip))
            if self.tail.grip == Grip.STICKY and not diverging:
                notes.append(
                    f"The {self.tail.side} tail of {model.name(nodes[self.tail.row])} is hard to "
                    "sample, so that end of its interval is rough."
                )
        if unmixed.any():
            worst = np.flatnonzero(unmixed)[np.argsort(self.ess[unmixed], kind="stable")]
            names = listed(model.names(nodes[worst]), 4)
            cause = (
                "The chains disagree: the posterior may have several modes, or be improper"
                if self.rhat.max() > 1.1
                else "The chains move too slowly: the data may not identify these parameters"
            )
            problems.append(
                f"The sampler did not converge for {names} "
                f"(R-hat up to {self.rhat.max():.3f}, effective size down to {self.ess.min():.0f}, "
                f"after {total:,} iterations). {cause}."
            )
        suspects = nodes if diverging or stuck or self.rhat.max() > 1.1 else nodes[unmixed]
        return replace(found, problems=tuple(problems), notes=tuple(notes), suspects=suspects)

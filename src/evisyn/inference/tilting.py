"""An honest variance for a heavy-tailed quantity, by sampling where the variance is.

With a few studies and a vague spread, most of the mean's variance comes from a thousandth of its
mass. The draws seldom go there, and no statistic of theirs can tell. So where there is doubt, the
posterior times t = 1 + ((g - centre) / scale)² is sampled too, and pooled with the plain draws.
Every weight is then bounded, and so is every weighted square.
"""

from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
from scipy.special import expit

from evisyn.arrays import Bools, Floats, Ints
from evisyn.errors import InputError, Place, SamplingError
from evisyn.inference.alter.reweighting import changed_nodes, reweighted
from evisyn.inference.checks.other_modes import Tilted
from evisyn.inference.checks.verdict import CHAINS
from evisyn.inference.density import log_joint
from evisyn.inference.discrete.ranges import discrete_parameters
from evisyn.inference.nuts.attempts import DEFAULT_DRAWS
from evisyn.inference.nuts.lbfgs import climb
from evisyn.inference.posterior import Posterior
from evisyn.inference.reparam.coordinates import sampling_form
from evisyn.inference.reparam.widening import funnels
from evisyn.inference.sampler import sample
from evisyn.inference.settings import Settings
from evisyn.inference.spreads import loose_spreads
from evisyn.inference.stan.engine import Engine
from evisyn.inference.stan.program import lower
from evisyn.model.evaluator import Draws, evaluate, simulating
from evisyn.model.expressions import Const, Expr, Ref, take
from evisyn.model.functions import call
from evisyn.model.model import Model
from evisyn.model.relations import Factor
from evisyn.numerics.resampling import resampled
from evisyn.numerics.tails import Grip, is_heavy, kurtosis

NO_VARIANCE = "the variance is infinite, or too far out to estimate"
UNREACHED = "the variance lies in a tail that the sampler cannot reach"
_TILT = Place("tilt")
# With no other sign of trouble, the kurtosis that casts doubt; and that which is worth a slow fit
# for each alteration. At the second, the variance of 4,000 draws rests on 20 of them.
_DOUBTFUL_KURTOSIS, _GRAVE_KURTOSIS = 20, 200
# A far mode casts doubt with this share of the variance, and a hard tail with this multiple of it.
_FAR_SHARE, _HARD_SQUARES = 0.02, 2
# In widths of the 95% interval: where a climb has run away, and the most that scales a tilt.
_RUNAWAY, _MAX_SCALE = 1e6, 30
# A failed fit is put down to the nodes that it took within this factor of the furthest.
_CULPRITS = 10
_DISTANCE_POWER, _MAX_SD_ERROR = 0.55, 0.12
_START_DRAWS, _MAX_CLIMBS, _FUNNEL_ATTEMPTS = 400, 32, 3
# The tilted fit may take this many nominal seconds, and this many times the plain one's.
_BUDGET, _BUDGET_FITS = 1.0, 2


@dataclass(frozen=True, eq=False)
class Pooled(Posterior):
    """Plain draws, and then from `split` on tilted ones, weighted as from an even mixture.

    `own` has each draw's weight within its part, and `plain` the chance that a draw like it comes
    from the first.
    """

    split: int = field(kw_only=True)
    own: Floats = field(kw_only=True)
    plain: Floats = field(kw_only=True)

    def influence(self, values: Floats) -> Floats:
        """With the error in the tilted posterior's mass, which the same draws estimate."""
        own, plain = self.own, self.plain
        terms = (values - self.mean(values)[..., None]) * plain
        slope = terms @ (own * (1 - plain)) / (own @ (plain * (1 - plain)))
        terms = terms - slope[..., None] * plain
        for part in (slice(self.split), slice(self.split, None)):
            terms[..., part] -= (terms[..., part] @ own[part])[..., None]
        return np.asarray(terms * own * len(own))


@dataclass(frozen=True, eq=False)
class Tails:
    """Under `posterior`, which may be weighted, the means and variances of some nodes are honest.

    `faults` has, for each node, an empty string or the reason why those cannot be estimated.
    `served` marks the nodes that needed the `tilted` fit.
    """

    posterior: Posterior
    faults: tuple[str, ...]
    served: Bools
    tilted: Posterior | None = None

    @property
    def estimable(self) -> Bools:
        return np.array([not fault for fault in self.faults], dtype=bool)


def doubtful(posterior: Posterior, nodes: Ints, values: Floats, *, sparing: bool = False) -> Bools:
    """The nodes whose variance may lie where these draws of them seldom go."""
    low, high = posterior.quantiles(values, (0.025, 0.975))
    heavy = is_heavy(values, posterior.weights)
    # A mild tail is a sign only where the model or the sampler is known to hide heavier ones.
    if heavy.any() and not any(loose_spreads(posterior.model)):
        limit, grip = (
            (_GRAVE_KURTOSIS, Grip.STUCK) if sparing else (_DOUBTFUL_KURTOSIS, Grip.NARROWING)
        )
        heavy &= (kurtosis(values, posterior.weights) > limit) | _hard(posterior, values, grip)
    # An event's indicator has a great kurtosis, but it has no interval or nothing beyond one.
    tailed = (low < high) & ((values.min(axis=1) < low) | (values.max(axis=1) > high))
    return np.asarray((heavy | _far_off(posterior, nodes, values)) & tailed)


def _hard(posterior: Posterior, values: Floats, least: Grip) -> Bools:
    """The rows that are far from their mean in a tail that the sampler found hard."""
    tail = posterior.diagnostics.hard_tail
    if tail is None or tail.grip < least or tail.row not in posterior.draws.nodes:
        return np.zeros(len(values), dtype=bool)
    along = posterior.values(np.array([tail.row]))[0] * (1 if tail.side == "high" else -1)
    with np.errstate(all="ignore"):
        squares = (values - posterior.mean(values)[:, None]) ** 2
        there = squares[:, along >= np.quantile(along, 0.99)].mean(axis=1)
        return np.asarray(there > _HARD_SQUARES * posterior.mean(squares))


def _far_off(posterior: Posterior, nodes: Ints, values: Floats) -> Bools:
    """Whether the far plateaus and minor modes that the fit found add much to the variance."""
    added, rng = np.zeros(len(nodes)), np.random.default_rng(posterior.seed)
    with np.errstate(all="ignore"):
        for mode in posterior.diagnostics.minor_modes:
            here = posterior.draws.thinned(mode.draws.count)
            there = mode.draws.only(posterior.model.parameters)
            rest = posterior.model.parameters & ~posterior.model.mask(there.nodes)
            far = evaluate(posterior.model, there.joined(here.only(rest)), nodes, simulating(rng))
            squares = (far - posterior.mean(values)[:, None]) ** 2
            added += np.exp(mode.log_ratio) * (squares @ mode.weights)
        return np.asarray(added > _FAR_SHARE * posterior.variance(values))


def with_tails(
    posterior: Posterior, nodes: Ints, settings: Settings, main: Tails | None = None
) -> Tails:
    """Ask the model about any of the nodes whose variance is in doubt. Most need nothing more.

    If the posterior is that of altered evidence, `main` is what was found before the alteration.
    """
    faults = np.array(main.faults if main else [""] * len(nodes), dtype=object)
    if not len(nodes) or not posterior.diagnostics.reliable:
        return Tails(posterior, ("",) * len(nodes), np.zeros(len(nodes), dtype=bool))
    values = posterior.values(nodes)
    if main and posterior.method == "reweighted":
        # Weights are trusted only if they leave the tails much as they were.
        served = main.served | (_far_off(posterior, nodes, values) & (faults == ""))
    else:
        sparing = main is not None and not main.posterior.quick
        served = doubtful(posterior, nodes, values, sparing=sparing) & (faults == "")
    tilted, settings = None, settings.for_task("tilt")
    if main and np.array_equal(served, main.served) and posterior.method == "reweighted":
        tilted = _carried(main.tilted, posterior.model, settings)
    while tilted is None and served.any():
        asked = np.flatnonzero(served)
        try:
            tilted, faults[asked] = _ask(posterior, nodes[asked], values[asked], settings)
        except InputError, SamplingError:
            # A derived quantity, such as a precision, is the likelier to have no variance.
            derived = asked[~posterior.model.stochastic[nodes[asked]]]
            faults[derived if len(derived) else asked] = UNREACHED
        served &= faults == ""
    pool = posterior if tilted is None else _pooled(posterior, tilted)
    return Tails(pool, tuple(faults), served, tilted)


def _ask(
    posterior: Posterior, nodes: Ints, values: Floats, settings: Settings
) -> tuple[Posterior | None, list[str]]:
    """The tilted fit; or else a fault for each node that defeats it, so that others can go on."""
    model, start = _tilted(posterior, nodes, values, settings)
    low, centre, high = posterior.quantiles(values, (0.025, 0.5, 0.975))[:, :, None]

    def distances(draws: Draws) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(np.abs(evaluate(model, draws, nodes) - centre) / (high - low))

    # Climbs are carried off by a variance that is infinite, as to the pole of a ratio.
    runaway = (distances(_climbed(model, start, nodes)) > _RUNAWAY).any(axis=1)
    if runaway.any():
        return None, [NO_VARIANCE if lost else "" for lost in runaway]
    budget = _BUDGET + _BUDGET_FITS * posterior.iteration_seconds * DEFAULT_DRAWS
    count = max(settings.draws or 0, DEFAULT_DRAWS if posterior.quick else DEFAULT_DRAWS // 2)
    # A warm-up that lingers far up a funnel misjudges its neck, and another one seldom does.
    for attempt in range(_FUNNEL_ATTEMPTS if any(loose_spreads(model)) else 1):
        own = replace(settings.for_task(f"attempt {attempt}"), draws=count)
        found = sample(model, own, start=start, budget=budget, limit=2 * budget)
        stuck = _hard(found, found.values(nodes), Grip.STICKY).any()
        mixed = found.diagnostics.reliable and not stuck
        if mixed and not _is_rough(_pooled(posterior, found), nodes):
            return found, [""] * len(nodes)
    reach = np.nan_to_num(distances(found.draws).mean(axis=1), nan=np.inf)
    return None, [UNREACHED if far >= reach.max() / _CULPRITS else "" for far in reach]


def _is_rough(pool: Posterior, nodes: Ints) -> bool:
    """Whether some variance still rests on a few trips into the tail."""
    values = pool.values(nodes)
    return bool((pool.sd_mcse(values) > _MAX_SD_ERROR * np.sqrt(pool.variance(values))).any())


def _carried(tilted: Posterior | None, model: Model, settings: Settings) -> Posterior | None:
    """The main fit's tilted draws, weighted for the altered model, if that is safe."""
    if tilted is None:
        return None
    model = replace(model, factors=tilted.model.factors)
    if (changed := changed_nodes(tilted.model, model)) is None:
        return None
    found = reweighted(tilted, model, np.flatnonzero(changed), settings)
    return found if isinstance(found, Posterior) else None


def _tilted(
    posterior: Posterior, nodes: Ints, values: Floats, settings: Settings
) -> tuple[Model, Draws]:
    """The model with the tilt as its last factor, and plain draws resampled towards it."""
    model = posterior.model
    low, centre, high = posterior.quantiles(values, (0.025, 0.5, 0.975))
    # With the SD as its scale, the tilted posterior is about half body and half tail.
    scale = np.fmin(np.sqrt(posterior.variance(values)), _MAX_SCALE * (high - low))
    offsets = np.array([model.variable_of(node).offset for node in nodes.tolist()])
    squares: list[Expr] = []
    for own in (offsets == offset for offset in np.unique(offsets)):
        gaps = call("-", Ref(nodes[own][None]), Const(centre[own][None], "centre"))
        scores = call("/", gaps, Const(scale[own][None], "scale"))
        squares.append(call("inprod", scores, scores))
    # Far up a funnel the square alone would cut a deep groove at the centre. The variance fills it.
    read = np.flatnonzero(model.ancestors(model.mask(nodes), stop=model.parameters))
    for funnel in funnels(model, posterior.draws, read):
        variances = posterior.variance(posterior.values(funnel.nodes))
        share = call("/", call("*", funnel.scale, funnel.scale), Const(variances, "variance"))
        squares.append(take(share, np.zeros(1, int)))
    tilt = call("log1p", reduce(lambda a, b: call("+", a, b), squares))
    model = replace(model, factors=(*model.factors, Factor(tilt, 1, _TILT)))
    draws = _draws_for(posterior, model)
    logs = _log_tilt(model, draws)
    if not np.isfinite(logs).all():
        raise SamplingError("Some draws are beyond the range of a float.")
    # Tempered, so that no one draw takes over.
    weights = np.exp((logs - logs.max()) / 2) * _weights(posterior)
    rng = settings.rng("start")
    return model, draws.take(rng.permutation(resampled(weights, _START_DRAWS, rng)))


def _draws_for(posterior: Posterior, model: Model) -> Draws:
    """The tilt makes parameters of any predictions that it reads."""
    nodes = np.flatnonzero(model.parameters)
    return Draws(nodes, posterior.values(nodes))


def _log_tilt(model: Model, draws: Draws) -> Floats:
    return log_joint(model, draws, np.empty(0, dtype=int), model.factors[-1:])


def _weights(posterior: Posterior) -> Floats:
    count = posterior.draws.count
    return np.full(count, 1 / count) if posterior.weights is None else posterior.weights


def _climbed(model: Model, start: Draws, nodes: Ints) -> Draws:
    """Where climbs on the tilted density end, from each node's extreme draws."""
    if discrete_parameters(model).any():
        return start
    form, own = sampling_form(model), evaluate(model, start, nodes)
    points = form.unconstrain(start)
    extremes = np.unique(np.append(own.argmin(axis=1), own.argmax(axis=1)))[:_MAX_CLIMBS]
    centre, spread = points.mean(axis=1, keepdims=True), points.std(axis=1, keepdims=True)
    # A density that falls as 1 / distance has no total, so the distance is a factor too.
    surface = Tilted(Engine(lower(form)), centre, spread, _DISTANCE_POWER)
    ends = climb(surface, points[:, extremes], np.atleast_2d(np.cov(points)))
    return form.draws_at(ends)


def _pooled(posterior: Posterior, tilted: Posterior) -> Pooled:
    model = tilted.model
    first, second = _draws_for(posterior, model), _draws_for(tilted, model)
    draws = Draws(first.nodes, np.hstack([first.values, second.values]))
    own, logs = np.append(_weights(posterior), _weights(tilted)), _log_tilt(model, draws)
    # The tilted posterior's mass is that at which half of the pool is put down to each part.
    low, high = 0.0, float(logs.max())
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if own @ expit(middle - logs) < 1 else (low, middle)
    plain = expit(low - logs)
    weights = own * plain / (own @ plain)
    pool = replace(posterior, draws=draws, chains=2 * CHAINS, weights=weights)
    return Pooled(**vars(pool), split=first.count, own=own, plain=plain)

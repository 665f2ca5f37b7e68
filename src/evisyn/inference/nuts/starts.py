"""Starting points, found without the user's help."""

from collections.abc import Mapping

import numpy as np

from evisyn.arrays import Bools, Floats, Ints
from evisyn.errors import InputError, SamplingError
from evisyn.inference.reparam.coordinates import SamplingForm
from evisyn.inference.stan.engine import Engine
from evisyn.model.checks import row_name, show
from evisyn.model.evaluator import Draws, evaluate, evaluate_expression, log_densities
from evisyn.model.model import Model
from evisyn.model.relations import Stochastic
from evisyn.model.values import Reader, limits, truncated_quantile, value_of

_SPREADS = (1.0, 0.3, 0.03, 3.0, 0.001, 10.0)
_REPAIRS = 400
_MAX_GROUPS = 60


def _typical(relation: Stochastic, read: Reader, draws: int) -> Floats:
    family, args = relation.family, (value_of(arg, read) for arg in relation.args)
    if family.typical and not relation.truncated:
        return np.asarray(family.typical(*args))
    if family.quantile and not relation.truncated:
        return np.asarray(family.quantile(0.5, *args))
    if family.has_tails:
        return truncated_quantile(relation, read, np.full((1, draws), 0.5))
    lower, upper = limits(relation, read)
    margin = np.minimum((upper - lower) / 2, 0.5)
    return np.asarray(np.clip(0.0, lower + margin, upper - margin))


def _centre(form: SamplingForm, inits: Mapping[str, Floats]) -> Floats:
    """The user's values where there are any, and elsewhere typical ones given their parents."""
    model = form.original
    given = np.full(model.size, np.nan)
    for name in inits.keys() & model.variables.keys():
        given[model.variables[name].nodes.ravel()] = inits[name].ravel()

    def fill(relation: Stochastic, read: Reader, draws: int) -> Floats:
        own = given[relation.target][:, None]
        whole = ~np.isnan(own).any(axis=tuple(range(2, own.ndim)), keepdims=True)
        return np.where(whole, own, _typical(relation, read, draws))

    nodes = np.flatnonzero(model.parameters)
    nothing = Draws.of_nothing(1)
    with np.errstate(all="ignore"):
        centre = form.unconstrain(Draws(nodes, evaluate(model, nothing, nodes, fill)))[:, 0]
    # A value on the very edge of its range, such as a probability of 0, is moved just inside.
    on_edge = np.isclose(np.abs(centre), -np.log(1e-300), rtol=0, atol=1e-9)
    return np.where(np.isfinite(centre), np.where(on_edge, 5 * np.sign(centre), centre), 0)


def _groups(form: SamplingForm) -> list[Ints]:
    """The coordinates of each statement, or of several together in a model with very many."""
    sizes = [block.nodes.size for block in form.blocks]
    group = np.repeat(np.arange(len(sizes)) % _MAX_GROUPS, sizes)
    return [np.flatnonzero(group == number) for number in range(group.max() + 1)]


def _moderated(engine: Engine, centre: Floats, groups: list[Ints]) -> Floats:
    """A vague prior's typical value can be absurd, such as a Weibull shape of 1,000.

    So 0 is tried in its place, for all coordinates and then for each group of them.
    """
    best = engine.log_density(centre)[0]
    for group in [np.arange(len(centre)), *groups]:
        if centre[group].any():
            trial = centre.copy()
            trial[group] = 0
            if (density := engine.log_density(trial)[0]) > best + len(group):
                centre, best = trial, density
    return centre


def _is_near(engine: Engine, point: Floats, centre: Floats, allowances: int = 1) -> bool:
    level = engine.log_density(centre)[0]
    return engine.log_density(point)[0] > level - allowances * max(abs(level), 10 * len(point), 300)


def _spread(engine: Engine, centre: Floats, groups: list[Ints], rng: np.random.Generator) -> Floats:
    """How far each coordinate may be scattered. A slope on a large covariate must move little."""
    spread = np.ones(len(centre))
    for group in groups:
        move = np.zeros(len(centre))
        move[group] = rng.choice([-1, 1], len(group))
        for scale in 0.3 ** np.arange(9):
            if all(_is_near(engine, centre + sign * scale * move, centre) for sign in (-1, 1)):
                spread[group] = scale
                break
    return spread


def starting_points(
    form: SamplingForm, engine: Engine, chains: int, rng: np.random.Generator
) -> Floats:
    """Dispersed unconstrained points of positive density, of shape (size, chains)."""
    own = _moderated(engine, _centre(form, {}), _groups(form))
    spread = _spread(engine, own, _groups(form), rng)
    given = [_centre(form, inits) for inits in form.original.inits]
    points: list[Floats] = []
    for chain in range(chains):
        centre, scale = (given[chain % len(given)], 0.01 * spread) if given else (own, spread)
        point = centre + scale * rng.uniform(-1, 1, len(centre))
        for _ in range(4):
            if _is_near(engine, point, centre, _MAX_GROUPS):
                break
            point = centre + 0.3 * (point - centre)
        if engine.log_density(point)[0] > -np.inf:
            points.append(point)
            continue
        # Where valid points are hard to find, the later chains start around the first.
        points.append(_one_point(form, engine, [*given, own, *points[:1]], rng))
    return np.column_stack(points)


def _one_point(
    form: SamplingForm, engine: Engine, centres: list[Floats], rng: np.random.Generator
) -> Floats:
    size = len(centres[0])
    for centre in centres:
        for spread in _SPREADS:
            point = centre + spread * rng.uniform(-1, 1, size)
            if engine.log_density(point)[0] > -np.inf:
                return point
    # Redraw only what lies above the impossible nodes, and keep any change that is no worse.
    point = centres[0] + 0.1 * rng.uniform(-1, 1, size)
    impossible = impossible_nodes(form, point)
    for _ in range(_REPAIRS):
        suspects = _coordinates_above(form, impossible) if len(impossible) else np.ones(size, bool)
        suspects &= rng.random(size) < rng.choice([1.0, 0.3])
        spread = 10 ** rng.uniform(-1, 2)
        trial = np.where(suspects, point + spread * rng.uniform(-1, 1, size), point)
        if engine.log_density(trial)[0] > -np.inf:
            return trial
        now = impossible_nodes(form, trial)
        if 0 < len(now) < len(impossible):
            point, impossible = trial, now
    if not len(impossible):
        raise SamplingError("No starting point has a finite log density and gradient.")
    raise _explained(form, point, impossible[0])


def impossible_nodes(form: SamplingForm, point: Floats) -> Ints:
    """The stochastic nodes whose density is 0, or undefined, at an unconstrained point."""
    model = form.original
    nodes = np.flatnonzero(model.parameters | model.observed)
    densities = log_densities(model, form.draws_at(point[:, None]), nodes)[:, 0]
    return nodes[np.isneginf(densities)]


def _coordinates_above(form: SamplingForm, nodes: Ints) -> Bools:
    above = form.model.ancestors(form.model.mask(np.append(nodes, form.original.parents(nodes))))
    return np.asarray(above[form.nodes])


def _explained(form: SamplingForm, point: Floats, node: int) -> InputError:
    model: Model = form.original
    (relation,) = model.stochastic_rows(model.mask(np.array([node])))
    draws = form.draws_at(point[:, None])
    args = ", ".join(
        f"{word} {show(evaluate_expression(model, draws, arg, 1)[0, 0])}"
        for word, arg in zip(relation.family.parameters, relation.args, strict=True)
    )
    value = show(evaluate(model, draws, relation.target.ravel()).reshape(relation.target.shape[1:]))
    return InputError(
        f"no parameter values were found under which {row_name(model, relation, 0)} = {value} is "
        f"possible. In the best attempt it follows {relation.distribution} with {args}. Check this "
        "value, and that the priors allow the distribution's parameters to be valid.",
        relation.place,
    )

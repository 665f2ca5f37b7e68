"""One grammar for beliefs. "About" is the median, and "surely" is 97.5% sure."""

import re
from dataclasses import dataclass
from functools import lru_cache
from math import exp, log
from typing import Literal

import numpy as np
from scipy import special

from evisyn.arrays import Floats
from evisyn.errors import InputError

type Scale = Literal["proportion", "ratio"]
SURE = 0.975
MAX_RATIO = 1e6
LOGITS = (-700, 36)  # Beyond these a proportion rounds to 0 or 1.

_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:e-?\d{1,2})?"
_NUMBER = rf"((?:\d+,\d+|{_DECIMAL})(?: ?%| ?/ ?{_DECIMAL})?)"
_BOUND = re.compile(
    rf"(?:about|around) {_NUMBER}[,;]?(?: and| but)? surely "
    rf"(under|below|less than|over|above|more than) {_NUMBER}"
)
_RANGE = re.compile(rf"(?:surely )?(?:between )?{_NUMBER} ?(?:-|\u2013|to|and) ?{_NUMBER}")
_FAMILY = re.compile(rf"d?(beta|lognormal) ?\( ?(-?{_DECIMAL}) ?[,;] ?({_DECIMAL}) ?\)")
_EXAMPLES = {
    "proportion": '0.1, "10%", "5%-20%", "about 10%, surely under 25%" or "beta(2, 18)"',
    "ratio": '2, "0.5-2", "about 1, surely under 4" or "lognormal(0, 1)"',
}


@dataclass(frozen=True)
class Prior:
    """Beta(a, b); a ratio whose log is normal with mean a and SD b; or the fixed value a."""

    family: Literal["beta", "lognormal", "fixed"]
    a: float
    b: float = 0.0

    def quantile(self, level: float) -> float:
        if self.family == "beta":
            return float(special.betaincinv(self.a, self.b, level))
        return self.a if self.family == "fixed" else exp(self.a + self.b * special.ndtri(level))

    def curve(self, points: int = 200) -> tuple[Floats, Floats]:
        """Values and their densities; for a ratio, on a log axis. A fixed value is one point."""
        if self.family == "fixed":
            return np.array([self.a]), np.ones(1)
        if self.family == "lognormal":
            z = np.linspace(-3.5, 3.5, points)
            return np.exp(self.a + self.b * z), np.exp(-(z**2) / 2) / (self.b * np.sqrt(2 * np.pi))
        x = np.linspace(self.quantile(0.0005), self.quantile(0.9995), points).clip(1e-12, 1 - 1e-12)
        logs = (self.a - 1) * np.log(x) + (self.b - 1) * np.log1p(-x)
        return x, np.exp(logs - special.betaln(self.a, self.b))

    @property
    def free_sd(self) -> float:
        """The SD of the logit or the log."""
        if self.family == "beta":
            return float(np.sqrt(special.zeta(2, self.a) + special.zeta(2, self.b)))
        return self.b

    def free_draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Draws of the logit or the log."""
        if self.family != "beta":
            return rng.normal(self.a, self.b, count)
        logs = np.log(rng.standard_gamma([[self.a], [self.b]], (2, count)).clip(1e-300))
        return np.asarray(logs[0] - logs[1]).clip(*LOGITS)

    def __str__(self) -> str:
        if self.family == "fixed":
            return f"fixed at {self.a:.4g}"
        if self == UNIFORM:
            return "uniform"
        values = [self.quantile(level) for level in (0.5, 1 - SURE, SURE)]
        words = [f"{100 * v:.3g}%" if self.family == "beta" else f"{v:.3g}" for v in values]
        return "about {} (95% between {} and {})".format(*words)


UNIFORM = Prior("beta", 1, 1)
type Belief = float | Prior
"""About a probability: a number if it is certain, and otherwise a beta."""


def read_belief(given: object, what: str, *, may_be_certain: bool = False) -> Belief:
    """A probability of 0 is refused, and so is 1 unless it `may_be_certain`."""
    try:
        prior = read_prior(str(given), "proportion")
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    if prior.family == "fixed" and not (0 < prior.a < 1 or (may_be_certain and prior.a == 1)):
        raise InputError(f"{what} is {given}, but must lie strictly between 0 and 1.")
    return prior.a if prior.family == "fixed" else prior


def read_probability(given: object, what: str) -> float:
    if isinstance(belief := read_belief(given, what), Prior):
        raise InputError(f"{what} is {given}, but must be one number, such as 0.2 or 20%.")
    return belief


def draw(belief: Belief, count: int, rng: np.random.Generator) -> Floats:
    if isinstance(belief, Prior):
        return np.clip(rng.beta(belief.a, belief.b, count), 1e-15, 1 - 1e-15)
    return np.full(count, belief)


def mean_of(belief: Belief) -> float:
    return belief.a / (belief.a + belief.b) if isinstance(belief, Prior) else belief


@lru_cache(maxsize=1024)
def read_prior(belief: float | str, scale: Scale) -> Prior:
    """The prior that a number or some words describe."""
    words = " ".join(str(belief)[:200].lower().split()).removesuffix(".")
    if re.fullmatch(f"(?:exactly )?{_NUMBER}", words):
        return Prior("fixed", _number(words.removeprefix("exactly "), scale))
    if words in ("unknown", "uniform") and scale == "proportion":
        return UNIFORM
    if (match := _FAMILY.fullmatch(words)) and (match[1] == "beta") == (scale == "proportion"):
        a, b = float(match[2]), float(match[3])
        return _in_range(Prior("beta" if scale == "proportion" else "lognormal", a, b), belief)
    if match := _BOUND.fullmatch(words):
        about, bound = _number(match[1], scale), _number(match[3], scale)
        if match[2] in ("under", "below", "less than"):
            return _through((about, bound), (0.5, SURE), scale, belief)
        return _through((bound, about), (1 - SURE, 0.5), scale, belief)
    if match := _RANGE.fullmatch(words):
        first, second = match.groups()
        # In 5-20% the sign serves both ends, but 0.05-20% could begin at 5% or at 0.05%.
        if second.endswith("%") and not first.endswith("%") and re.match("[1-9]", first):
            first += "%"
        if first.endswith("%") != second.endswith("%"):
            raise InputError(f'Write both ends of "{belief}" as percentages, or neither.')
        ends = _number(first, scale), _number(second, scale)
        return _through(ends, (1 - SURE, SURE), scale, belief)
    raise InputError(
        f'"{str(belief)[:60]}" cannot be read as a {scale}. Write it like {_EXAMPLES[scale]}.'
    )


def read_number(belief: float | str, scale: Scale) -> float:
    prior = read_prior(belief, scale)
    if prior.family != "fixed":
        raise InputError(f'This must be one number, not "{belief}".')
    return prior.a


def _number(words: str, scale: Scale) -> float:
    if scale == "ratio" and re.fullmatch(r"[1-9]\d*,\d{3}", words):
        raise InputError(
            f"{words} could have a decimal comma or a comma for thousands. Use a point."
        )
    top, _, bottom = words.replace(",", ".").removesuffix("%").partition("/")
    divisor = 100 if words.endswith("%") else float(bottom or 1)
    value = float(top) / divisor if divisor else np.inf
    if scale == "proportion" and value > 1:
        raise InputError(f'{words} is more than 1. Write a proportion as 0.1 or as "10%".')
    if scale == "ratio" and (words.endswith("%") or not 1 / MAX_RATIO <= value <= MAX_RATIO):
        raise InputError(f"{words} is not a usable ratio, such as 0.5 or 2; 1 means no difference.")
    return value


def _in_range(prior: Prior, belief: float | str) -> Prior:
    if prior.family == "beta":
        usable = 0.01 <= min(prior.a, prior.b) <= max(prior.a, prior.b) <= 1e9
    else:
        usable = abs(prior.a) <= log(MAX_RATIO) and 1e-6 <= prior.b <= 5
    if not usable:
        raise InputError(f'"{belief}" is too wide or too narrow to use as a prior.')
    return prior


def _through(
    values: tuple[float, float], levels: tuple[float, float], scale: Scale, belief: float | str
) -> Prior:
    """The prior with two given quantiles."""
    if not values[0] < values[1]:
        raise InputError(f'"{belief}" contradicts itself: check which number is the larger.')
    if scale == "proportion" and (values[0] == 0 or values[1] == 1):
        raise InputError(f'The numbers in "{belief}" must be above 0% and below 100%.')
    ends = special.logit(np.array(values)) if scale == "proportion" else np.log(values)
    z = special.ndtri(np.array(levels))
    sd = float((ends[1] - ends[0]) / (z[1] - z[0]))
    centre = float(ends[0] - sd * z[0])
    if scale == "ratio":
        return _in_range(Prior("lognormal", centre, sd), belief)
    from scipy.optimize import root

    def misfit(log_shapes: Floats) -> Floats:
        a, b = np.exp(log_shapes).tolist()
        return np.asarray(special.logit(special.betaincinv(a, b, np.array(levels))) - ends) / sd

    with np.errstate(all="ignore"):
        # The search starts from the beta that resembles this logit-normal.
        found = root(misfit, np.log((1 + np.exp([centre, -centre])) / sd**2 + 0.3), method="lm")
    a, b = np.exp(found.x).tolist() if np.abs(found.fun).max() < 1e-6 else (0, 0)
    return _in_range(Prior("beta", a, b), belief)

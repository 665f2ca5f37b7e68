"""Each distribution, declared once with its BUGS parameters, NumPy form and Stan form."""

from evisyn.model.distributions.base import Distribution
from evisyn.model.distributions.continuous import CONTINUOUS
from evisyn.model.distributions.discrete import DISCRETE, FRACTIONAL
from evisyn.model.distributions.multivariate import MULTIVARIATE

DISTRIBUTIONS: dict[str, Distribution] = CONTINUOUS | DISCRETE | MULTIVARIATE | FRACTIONAL

ALIASES = {alias: name for name, family in DISTRIBUTIONS.items() for alias in family.aliases}

"""Bayesian evidence synthesis: what drives the answer, what conflicts, what to collect next."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from evisyn.errors import InputError as InputError
from evisyn.errors import SamplingError as SamplingError
from evisyn.errors import UnreliableWarning as UnreliableWarning

if TYPE_CHECKING:
    from evisyn.api.fit import fit as fit
    from evisyn.formats.analysis import load as load
    from evisyn.model.graph import Model as Model
    from evisyn.report.fit import FitResult as FitResult

# Imported on first use, so that `import evisyn` and `evisyn --help` stay instant.
_EXPORTS = {
    "FitResult": "report.fit",
    "Model": "model.graph",
    "fit": "api.fit",
    "load": "formats.analysis",
}


def _verbs() -> list[str]:
    return [module.name for module in iter_modules(import_module("evisyn.api").__path__)]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        for verb in sorted(_verbs(), key=lambda verb: verb != name) if name[0] != "_" and not find_spec(f"evisyn.{name}") else ():
            module = import_module(f"evisyn.api.{verb}")
            if name == verb or name in getattr(module, "__all__", ()):
                return getattr(module, name)
        raise AttributeError(f"module 'evisyn' has no attribute {name!r}")
    return getattr(import_module(f"evisyn.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_EXPORTS, "InputError", "SamplingError", "UnreliableWarning"])

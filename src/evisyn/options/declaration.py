"""What an option declares. A verb's options are a `TypedDict` whose types are annotated so."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from evisyn.errors import FieldError, InputError
from evisyn.options.parsers import as_given
from evisyn.phrases import did_you_mean, option
from evisyn.provenance import Kind


@dataclass(frozen=True)
class Option:
    """The command line has the option if it has a `metavar` or is a switch.

    `many` options are repeated there, as `flag` if that is not the key itself. `only` lists the
    kinds of subject that it applies to, and `needs` another option without which it does nothing.
    An option that `reads` says how to read the input, so it is too late for an earlier result.
    """

    help: str
    metavar: str = ""
    parse: Callable[[Any], object] = as_given
    default: object = None
    _: KW_ONLY
    flag: str = ""
    many: bool = False
    only: tuple[Kind, ...] = ()
    needs: str = ""
    reads: bool = False
    changes_numbers: bool = True

    @property
    def on_command_line(self) -> bool:
        return bool(self.metavar) or isinstance(self.default, bool)

    def spelled(self, key: str) -> str:
        return "--" + (self.flag or key.replace("_", "-"))

    def arguments(self, key: str, value: object) -> list[str] | None:
        """The words that give a parsed value on the command line; None if none can."""
        flag = self.spelled(key)
        if isinstance(value, bool):
            return [flag if value else flag.replace("--", "--no-")]
        entries = list(value.items()) if isinstance(value, Mapping) else None
        several = self.many and isinstance(value, tuple | list)
        entries = entries or [("", one) for one in (value if several else [value])]  # type: ignore[attr-defined]
        typed = [(name, _typed(one)) for name, one in entries]
        if not self.on_command_line or any(text is None for _, text in typed):
            return None
        texts = (f"{name}={text}" if name else str(text) for name, text in typed)
        return [part for text in texts for part in (flag, text)]


def _typed(value: object) -> str | None:
    if isinstance(value, Path):
        return value.name
    if isinstance(value, tuple | list):
        parts = list(map(_typed, value))
        return None if None in parts else ",".join(map(str, parts))
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return str(value) if isinstance(value, str | int) else None


@cache
def declared(options: type) -> dict[str, Option]:
    hints = get_type_hints(options, include_extras=True)
    found: dict[str, Option] = {key: hint.__metadata__[0] for key, hint in hints.items()}
    # What says how to run comes after what says what to ask.
    return dict(sorted(found.items(), key=lambda item: not item[1].changes_numbers))


def parsed(options: type, given: Mapping[str, object]) -> dict[str, Any]:
    """The options that were given, each in its plain form. None is as if not given."""
    known, found = declared(options), {}
    for key, value in given.items():
        if key not in known:
            raise InputError(f"There is no option called {key}.{did_you_mean(key, known)}")
        try:
            if value is not None:
                found[key] = known[key].parse(value)
        except ValueError as error:
            lone = isinstance(value, list) and len(value) == 1
            shown = " ".join(str(value[0] if lone else value).split())[:60]  # type: ignore[index]
            message = f"{option(key)} is {shown or 'empty'}, but must be {error}"
            message += "." * (not message.endswith("?"))
            raise FieldError(
                str(error) if isinstance(error, InputError) else message, key
            ) from None
    return found


def overlaid(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """A call's options take the place of a file's, name by name where they are mappings."""
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = merged[key] | value
        elif key not in merged or not is_empty(value):
            merged[key] = value
    return merged


def is_empty(value: object) -> bool:
    return isinstance(value, str | tuple | list | dict) and not value

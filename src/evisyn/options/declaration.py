"""What an option declares. A verb's options are a `TypedDict` whose types are annotated so."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from evisyn.errors import FieldError, InputError
from evisyn.options import parsers
from evisyn.phrases import did_you_mean, option
from evisyn.provenance import Kind

type Names = Sequence[str]
"""One name, or several."""
type Groups = Sequence[str | Sequence[str]]
_PARSERS: dict[object, Callable[[object], object]] = {
    Names: parsers.names,
    Groups: parsers.groups,
    str: parsers.text,
    int: parsers.whole,
    float: parsers.number,
    bool: parsers.switch,
}


@dataclass(frozen=True)
class Option:
    """The command line has the option if it has a `metavar`, choices or is a switch.

    Its type gives its parser, unless `parse` does. `many` options, such as `Names`, are repeated
    on the command line, as `flag`. `only` lists the kinds of subject that it applies to, and
    `needs` another option without which it does nothing.
    An option that `reads` says how to read the input, so it is too late for an earlier result.
    """

    help: str
    metavar: str = ""
    parse: Callable[[Any], object] = parsers.as_given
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

    def typed_as(self, key: str, hint: object) -> Option:
        kinds = get_args(hint) if get_origin(hint) is Union else (hint,)
        kind, one = kinds[0], self
        if choices := get_args(kind) * (get_origin(kind) is Literal):
            return replace(one, parse=parsers.word(*choices), metavar="|".join(choices))
        if kind in (Names, Groups) or (get_origin(kind) is Mapping and one.metavar):
            one = replace(one, many=True, flag=one.flag or key.removesuffix("s").replace("_", "-"))
            one = replace(one, default=()) if kind in (Names, Groups) else one
        plain = one.parse is parsers.as_given and set(kinds[1:]) <= {type(None)}
        return replace(one, parse=_PARSERS.get(kind, one.parse)) if plain else one

    def spelled(self, key: str) -> str:
        return "--" + (self.flag or key.replace("_", "-"))

    def arguments(self, key: str, value: object) -> list[str] | None:
        """The words that give a parsed value on the command line; None if none can."""
        flag = self.spelled(key)
        if isinstance(value, bool):
            return [] if value == self.default else [flag if value else f"--no-{flag[2:]}"]
        if isinstance(value, Mapping):
            # Only a parser of lists by name reads `a,b` as a list. Findings have no such parser.
            lists = not isinstance(self.parse(["a=b"]), tuple)
            typed = [(name, _typed(one, lists=lists)) for name, one in value.items()]
        else:
            several = value if self.many and isinstance(value, tuple | list) else [value]
            typed = [("", _typed(one)) for one in several]
        if not (self.on_command_line and typed) or any(text is None for _, text in typed):
            return None
        texts = (f"{name}={text}" if name else str(text) for name, text in typed)
        return [part for text in texts for part in (flag, text)]


def _typed(value: object, *, lists: bool = True) -> str | None:
    value = value.name if isinstance(value, Path) else parsers.plain(value)
    if isinstance(value, tuple | list) and lists:
        parts = list(map(_typed, value))
        return None if None in parts else ",".join(map(str, parts))
    if isinstance(value, float):
        # 2.125 could be an amount with a point for thousands.
        return re.sub(r"^[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", repr(value).removesuffix(".0"))
    return str(value) if isinstance(value, str | int) else None


@cache
def declared(options: type) -> dict[str, Option]:
    hints = get_type_hints(options, include_extras=True)
    found = {key: x.__metadata__[0].typed_as(key, x.__origin__) for key, x in hints.items()}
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
            shown = " ".join(", ".join(map(str, parsers.items(value))).split())[:60] or "empty"
            message = f"{option(key)} is {shown}, but must be {error}"
            raise FieldError(message + "." * (not message.endswith("?")), key) from None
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

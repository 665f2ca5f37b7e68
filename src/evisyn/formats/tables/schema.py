"""Which column of a table takes which role. Only headings and the user's word decide it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import InputError, Place
from evisyn.formats.tables.user_table import UserTable, name_key
from evisyn.phrases import did_you_mean, listed, option

NO_COLUMN = "none"

type Chosen = Mapping[str, str]
"""The user's column for a role, or `NO_COLUMN` to leave the role empty."""


@dataclass(frozen=True)
class Layout:
    name: str
    needs: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def roles(self) -> tuple[str, ...]:
        return (*self.needs, *self.optional)


@dataclass(frozen=True)
class Roles:
    """A table in one layout. `columns` has each role that was filled."""

    table: UserTable
    layout: Layout
    columns: Mapping[str, str]
    chosen: Chosen

    def __getitem__(self, role: str) -> str:
        return self.columns[role]

    def get(self, role: str) -> str | None:
        return self.columns.get(role)

    def numbers(self, role: str, *, usually_whole: bool = False) -> Floats:
        """NaN where a number is missing, and throughout if the role is empty."""
        if role not in self.columns:
            return np.full(len(self.table), np.nan)
        if usually_whole:  # As a count, 1,200 is not ambiguous.
            with suppress(InputError):
                return self.table.counts(self[role], allow_missing=True)
        return self.table.numbers(self[role], allow_missing=True)

    @property
    def others(self) -> list[str]:
        taken = set(self.columns.values())
        return [column for column in self.table.columns if column not in taken]

    def described(self, also_used: Iterable[str] = ()) -> str:
        """For a subject's `inputs`. `also_used` are columns that were read with no role."""
        taken = (c if c == role else f"{c} as {role}" for role, c in self.columns.items())
        used = set(also_used)
        unused = listed([column for column in self.others if column not in used], 12)
        parts = {"columns": ", ".join(taken), "not used": unused}
        return "; ".join(f"{heading}: {names}" for heading, names in parts.items() if names)


@dataclass(frozen=True)
class Schema:
    """The layouts of one kind of table. A role goes by its own name and by its `aliases`."""

    layouts: tuple[Layout, ...]
    aliases: Mapping[str, tuple[str, ...]]

    def names(self, *roles: str) -> set[str]:
        """The `name_key` of every heading that these roles go by."""
        return {name_key(name) for role in roles for name in (role, *self.aliases.get(role, ()))}

    def fitting(self, table: UserTable, chosen: Chosen | None = None) -> list[Layout]:
        """A layout gives way to one that needs all that it does, and more."""
        chosen = chosen or {}
        possible = self._possible(chosen)
        found = self._candidates(table, chosen) if possible else {}
        fits = [layout for layout in possible if all(found[role] for role in layout.needs)]
        return [one for one in fits if not any({*one.needs} < {*other.needs} for other in fits)]

    def read(self, table: UserTable, chosen: Chosen | None = None, by: str = "") -> Roles:
        """The one reading, or a question. `by` is an option that chooses a layout by name."""
        chosen, place = chosen or {}, Place(table.file)
        found = self._candidates(table, chosen)
        for role in sorted(chosen.keys() - found.keys()):
            hint = did_you_mean(role, found) or f" The roles are: {', '.join(found)}."
            raise InputError(f"{option('columns')} names {role!r}, which is no role here.{hint}")
        fits = self.fitting(table, chosen)
        if not fits:
            raise InputError(self._lacking(table, found, chosen), place)
        if len(fits) > 1:
            spare = next(role for role in fits[1].needs if role not in fits[0].needs)
            how = option(by) if by else option("columns", f"{spare}={NO_COLUMN}")
            problem = f"the columns fit {listed([layout.name for layout in fits])} data"
            raise InputError(f"{problem}. Choose with {how}, or remove a column.", place)
        columns = {role: found[role][0] for role in fits[0].roles if found[role]}
        for role, column in columns.items():
            if len(found[role]) > 1:
                raise InputError(
                    f"columns {listed([*map(repr, found[role])])} could each give the {role}. "
                    f"Say which, as in {option('columns', f'{role}={column}')}, or keep one.",
                    place,
                )
            if len(both := [other for other in columns if columns[other] == column]) > 1:
                raise InputError(f"column {column!r} cannot give both {listed(both)}.", place)
        return Roles(table, fits[0], columns, chosen)

    def _candidates(self, table: UserTable, chosen: Chosen) -> dict[str, list[str]]:
        said = {role: table.require(name) for role, name in chosen.items() if name != NO_COLUMN}
        keys = {column: name_key(column) for column in table.columns if column not in said.values()}
        found: dict[str, list[str]] = {}
        for role in dict.fromkeys(role for layout in self.layouts for role in layout.roles):
            names = () if role in chosen else self.names(role)
            found[role] = [said[role]] if role in said else [c for c in keys if keys[c] in names]
        return found

    def _possible(self, chosen: Chosen) -> list[Layout]:
        said = {role for role, name in chosen.items() if name != NO_COLUMN}
        return [layout for layout in self.layouts if said <= set(layout.roles)]

    def _lacking(self, table: UserTable, found: Mapping[str, list[str]], chosen: Chosen) -> str:
        problem = f"the columns ({listed(table.columns, 12)}) fit no layout."
        if not (possible := self._possible(chosen)):
            return f"{problem} None of them has all the roles given in {option('columns')}."
        nearest = max(possible, key=lambda one: sum(bool(found[role]) for role in one.needs))
        lacks = next(role for role in nearest.needs if not found[role])
        choices = "; or ".join(", ".join(layout.needs) for layout in possible)
        is_narrowed = len(possible) < len(self.layouts)
        problem += f" With the roles in {option('columns')}, it needs" if is_narrowed else " Give"
        example = option("columns", f"{lacks}=COLUMN")
        return f"{problem} {choices}. If a column has another name, say so, as in {example}."

"""The parts that every result is shown with: tables, charts, listings and sections."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

type Row = Mapping[str, Any]


@dataclass(frozen=True)
class Table:
    """`columns` go to JSON and pandas. People see `shown`, if it is given.

    A row whose `reliable` is False is marked. A value that does not exist is None or NaN.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    note: str = ""
    shown: Sequence[str] = ()

    def __post_init__(self) -> None:
        # Scripts must see the mark too.
        if "reliable" not in self.columns and any(r.get("reliable") is False for r in self.rows):
            object.__setattr__(self, "columns", (*self.columns, "reliable"))

    def frame(self) -> DataFrame:
        import pandas

        records = [[row.get(column) for column in self.columns] for row in self.rows]
        return pandas.DataFrame(records, columns=list(self.columns))

    def first(self, count: int = 8) -> Table:
        if len(self.rows) <= count:
            return self
        return replace(self, title=f"{self.title} (the first {count})", rows=self.rows[:count])

    @property
    def visible(self) -> list[str]:
        """The columns to show people, less any that are empty throughout."""
        chosen = [column for column in self.shown or self.columns if column != "reliable"]
        return [c for c in chosen if not all(_empty(row.get(c)) for row in self.rows)]


def _empty(value: object) -> bool:
    return value is None or (isinstance(value, str | list | tuple) and not value)


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn when needed. `name` is what `Result.plot` takes."""

    name: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Listing:
    title: str
    text: str


@dataclass(frozen=True)
class Section:
    """A string among the parts is a paragraph."""

    title: str
    parts: Sequence[str | Table | Chart | Listing]

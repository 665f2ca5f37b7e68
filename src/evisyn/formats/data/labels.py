"""The column of a model's data that names its sources, or that the user divides them by."""

from collections.abc import Iterator, Sequence
from unicodedata import normalize

import numpy as np

from evisyn.arrays import Ints
from evisyn.errors import FieldError, InputError
from evisyn.formats.data.reading import Column, GivenData
from evisyn.formats.tables.cells import is_missing, number_text
from evisyn.formats.tables.user_table import name_key
from evisyn.model.grouping import by_graph, subjects
from evisyn.model.model import Model
from evisyn.model.relations import by_row
from evisyn.model.sources import Labels, is_node_name
from evisyn.phrases import did_you_mean, listed, option

_HEADINGS = (
    *("study", "studies", "studyname", "studyid", "studlab", "trial", "trials", "survey"),
    *("source", "sources", "label", "labels", "author"),
)


def label_columns(model: Model, data: GivenData) -> tuple[Labels, ...]:
    """The columns of text that name the default sources, at most one for any observation.

    Such a column has a usual heading, or else leads its table and tells the sources apart.
    """
    usual = [column for column in data.columns if name_key(column.name) in _HEADINGS]
    leading = [column for column in data.columns if column.leads and column not in usual]
    texts = [column for column in (*usual, *leading) if column.is_text]
    if not texts:
        return ()
    found, group, taken = [], by_graph(model).group, np.zeros(model.size, dtype=bool)
    for column in texts:
        labels = _along(model, column, data.values.keys() - column.beside)
        pairs = {(group[node], cell) for node, cell in labels.by_node().items()}
        sources, cells = (len({pair[side] for pair in pairs}) for side in (0, 1))
        apart = cells > 1 if column in usual else cells == sources
        if pairs and len(pairs) == sources and apart and not taken[labels.nodes].any():
            found.append(labels)
            taken[labels.nodes] = True
    return tuple(found)


def named_columns(data: GivenData, name: str) -> list[Column]:
    """Each table may have one."""
    for same in (str.strip, name_key):
        if found := [column for column in data.columns if same(column.name) == same(name)]:
            return found
    known = list(dict.fromkeys(column.name for column in data.columns))
    hint = did_you_mean(name, known) or f" They have: {listed(known, 12) or 'none'}."
    raise FieldError(f"{option('sources_by')}: the data have no column {name}.{hint}", "sources_by")


def dividing_columns(model: Model, data: GivenData, name: str) -> tuple[Labels, ...]:
    """A column divides the observations beside it or, if there are none, any that are as many."""
    columns = named_columns(data, name)
    beside = [_along(model, c, data.values.keys() - c.beside, divides=True) for c in columns]
    if not any(len(labels.nodes) for labels in beside):
        beside = [_along(model, column, set(), divides=True) for column in columns]
    for column, labels in zip(columns, beside, strict=True):
        for row in np.unique(labels.row).tolist():
            if not labels.cells[row]:
                problem = f"row {row + 1} of {column.name} has no label, so its source is unknown."
                raise InputError(problem, column.place)
    found = tuple(labels for labels in beside if len(labels.nodes))
    if not found:
        raise FieldError(
            f"{option('sources_by')}: {columns[0].name} has {len(columns[0].cells):,} values, but "
            "no observed variable has a separate observation, or row of them, for each.",
            "sources_by",
        )
    return found


def _along(model: Model, column: Column, elsewhere: set[str], *, divides: bool = False) -> Labels:
    """With the observations that have an axis as long as the column, unless given `elsewhere`."""
    parts = list(_rows(model, len(column.cells), {name.casefold() for name in elsewhere}))
    nodes, row = np.concatenate([np.empty((2, 0), dtype=int), *parts], axis=1)
    return Labels(column.name, _cells(model, column), nodes, row, divides)


def _rows(model: Model, length: int, elsewhere: set[str]) -> Iterator[Ints]:
    subject = subjects(model)
    for relation in model.stochastic_rows(model.constant):
        nodes = by_row(relation.target)
        variable = model.variable_of(subject[nodes[0, 0]])
        if length in variable.shape and variable.name.casefold() not in elsewhere:
            index = np.unravel_index(subject[nodes] - variable.offset, variable.shape)
            row = index[variable.shape.index(length)]
            # A vector is one observation, which cannot be shared out among rows.
            whole = (row == row[:, :1]).all(axis=1)
            yield np.array([nodes[whole].ravel(), row[whole].ravel()])


def _cells(model: Model, column: Column) -> Sequence[str]:
    """A number, or a name that the model uses, is preceded by the heading: `study 3`."""
    if isinstance(column.cells, np.ndarray):
        numbers = column.cells.tolist()
        return ["" if np.isnan(x) else f"{column.name} {number_text(x)}" for x in numbers]
    # `East`, `EAST` and `East.` are one label, spelled as it first was.
    spelled: dict[str, str] = {}
    labels = {}
    for cell in dict.fromkeys(column.cells):
        text = "".join(filter(str.isprintable, cell))
        text = spelled.setdefault(normalize("NFKC", text).casefold().rstrip("."), text)
        prefix = f"{column.name} " * is_node_name(model, text)
        labels[cell] = "" if is_missing(text) else prefix + text
    return [labels[cell] for cell in column.cells]

"""A result as text."""

import re
import shutil
from textwrap import fill

from evisyn.phrases import JSON
from evisyn.report.document import Document
from evisyn.report.parts import Table
from evisyn.report.words import cell, heading

MAX_ROWS = 40
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' names must not reach the terminal as escape sequences."""
    return _CONTROL.sub(" ", text)


def paragraph(text: str, bullet: str = "") -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    indents = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return fill(printable(text), width, break_long_words=False, break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def as_text(result: Document, *, warnings: bool = True) -> str:
    opening = [*map(result.spelled, map(str, result.provenance.inputs)), result.altered()]
    blocks = ["\n".join([result.title, *map(paragraph, filter(None, opening))])]
    if not result.reliable:
        blocks.append(
            "NOT RELIABLE: the fit failed its diagnostics. Do not use the numbers marked !."
        )
    blocks.append("\n".join(paragraph(sentence, "- ") for sentence in result.summary()))
    blocks += (
        _table(table, result.spelled(JSON)) for table in result.terminal_tables() if table.rows
    )
    if warnings:
        blocks += (paragraph(warning, "Warning: ") for warning in result.warnings)
    return printable("\n\n".join(filter(None, blocks)))


def _table(table: Table, as_json: str) -> str:
    """Columns are never squeezed to fit, since a number cut short is a wrong number."""
    rows, columns = table.rows[:MAX_ROWS], []
    marks = ["!" if row.get("reliable") is False else " " for row in rows]
    for name in table.visible:
        cells = [heading(name)]
        cells += (cell(name, row.get(name), row).replace("\n", " ") for row in rows)
        is_text = any(isinstance(row.get(name), str | list | tuple) for row in rows)
        width = max(map(len, cells))
        cells.insert(1, "-" * (len(cells[0]) if name == "note" else width))
        columns.append([text.ljust(width) if is_text else text.rjust(width) for text in cells])
    lines = [table.title]
    lines += (
        f"{mark} {'  '.join(cells)}".rstrip()
        for mark, *cells in zip([" ", " ", *marks], *columns, strict=True)
    )
    if len(table.rows) > MAX_ROWS:
        lines.append(
            f"  ... and {len(table.rows) - MAX_ROWS:,} more rows; {as_json} gives them all."
        )
    if "!" in marks:
        lines.append("  ! not reliable")
    if table.note:
        lines.append(paragraph(table.note, "  "))
    return "\n".join(lines)

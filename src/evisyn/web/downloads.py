"""A result as a file to keep: its report, or its tables as JSON or a workbook."""

import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any, Literal
from urllib.parse import quote

from starlette.responses import Response

from evisyn.report.answer import Answer
from evisyn.report.result import Result, spelled_for
from evisyn.web.wording import as_fields

type Format = Literal["html", "json", "xlsx"]


def content_of(result: Result[Answer], format: Format) -> bytes:
    result = spelled_for(result, as_fields)
    if format == "xlsx":
        return workbook(result.to_dict())
    return (result.to_html() if format == "html" else result.to_json()).encode()


def attachment(title: str, suffix: str, content: bytes) -> Response:
    name = quote("-".join(re.findall(r"\w+", title.lower()))[:60] or "evisyn")
    disposition = f"attachment; filename*=UTF-8''{name}.{suffix}"
    return Response(
        content, media_type="application/octet-stream", headers={"content-disposition": disposition}
    )


def download(result: Result[Answer], format: Format) -> Response:
    return attachment(result.title, format, content_of(result, format))


def workbook(tables: Mapping[str, Any]) -> bytes:
    """A sheet for each table of a result's JSON. Text is never taken for a formula."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)

    def cell(sheet: Any, value: Any) -> Any:
        if not isinstance(value, str | list):
            return value
        text = value if isinstance(value, str) else ", ".join(map(str, value))
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
        made.data_type = "s"
        return made

    warnings = [{"warning": warning} for warning in tables["warnings"]]
    for name, rows in {**tables, "warnings": warnings}.items():
        if rows:
            sheet = book.create_sheet(name)
            for values in (rows[0].keys(), *(row.values() for row in rows)):
                sheet.append([cell(sheet, value) for value in values])
    content = BytesIO()
    book.save(content)
    return content.getvalue()

"""A result as HTML. Jinja escapes all text, and figures are images, so users' text stays text."""

import platform
from base64 import b64encode
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from evisyn.report.document import Document
from evisyn.report.parts import Chart
from evisyn.report.words import cell, heading

MAX_ROWS, FOLDED_ABOVE = 1000, 25


def _image(chart: Chart) -> str:
    from evisyn.report import style

    return "data:image/svg+xml;base64," + b64encode(style.svg(chart)).decode()


@cache
def environment() -> Environment:
    loaded = Environment(
        loader=PackageLoader("evisyn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    loaded.globals.update(cell=cell, image=_image, max_rows=MAX_ROWS, folded_above=FOLDED_ABOVE)
    loaded.filters.update(heading=heading, kind=lambda part: type(part).__name__)
    return loaded


def page(result: Document) -> str:
    versions = {name: version(name) for name in ("evisyn", "stanli", "numpy", "scipy")}
    versions["Python"] = platform.python_version()
    return environment().get_template("report.html").render(result=result, versions=versions)


def brief(result: Document) -> str:
    """The findings and tables, for a notebook."""
    return environment().get_template("brief.html").render(result=result)

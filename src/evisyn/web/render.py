"""The app's HTML. Jinja escapes all text, and a result's parts look as they do in its report."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader

from evisyn.designs.trial.words import percent_chance
from evisyn.report import html
from evisyn.report.answer import Answer
from evisyn.report.document import Document
from evisyn.report.parts import Chart, Section
from evisyn.report.result import Result, document_of, spelled_for
from evisyn.report.words import number
from evisyn.web.wording import as_fields

type Reply = dict[str, Any]
"""JSON for a page. Its `html` holds new contents for elements, by their ids."""


@cache
def environment() -> Environment:
    loaders = [PackageLoader("evisyn.web"), PackageLoader("evisyn.report")]
    loaded = html.environment().overlay(loader=ChoiceLoader(loaders))
    loaded.filters = {**loaded.filters, "number": number, "chance": percent_chance}
    return loaded


def draw_each_chart_once() -> None:
    """For a process that renders one result twice: as the page's tabs, and as a report."""
    shared: dict[str, Any] = html.environment().globals
    draw, images = shared["image"], {}

    def image(chart: Chart) -> Any:
        if (key := (chart.name, chart.caption)) not in images:
            images[key] = draw(chart)
        return images[key]

    shared["image"] = image


def fragment(template: str, macro: str, /, **values: object) -> str:
    return str(getattr(environment().get_template(f"{template}.html").module, macro)(**values))


def tabs(titles: Sequence[str], wanted: str) -> tuple[str, str]:
    """The tab to show, which is the first unless `wanted` is there, and the bar of all tabs."""
    chosen = wanted if wanted in titles else titles[0]
    return chosen, fragment("widgets", "tabs", titles=titles, chosen=chosen)


def on_pages(result: Result[Answer]) -> Document:
    return document_of(spelled_for(result, as_fields))


def findings_html(result: Result[Answer], heading: str = "Findings") -> str:
    return fragment("widgets", "findings", result=on_pages(result), heading=heading)


def section_html(section: Section) -> str:
    return fragment("widgets", "section", parts=section.parts)


def tabbed(sections: Sequence[Section], wanted: str) -> Reply:
    """Only the open tab is rendered, because its figures take longer than the analysis."""
    by_title = {section.title: section for section in sections}
    chosen, bar = tabs(list(by_title), wanted)
    return {"html": {"tabs": bar, "section": section_html(by_title[chosen])}}

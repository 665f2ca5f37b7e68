"""The examples in the README and the docs run. The blocks of a page share their state."""

import re
from pathlib import Path

import pytest
from helpers import BLOCK, run_examples

import evisyn
from evisyn.options.declaration import declared
from evisyn.registry import verbs

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.docs
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name_of
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page.read_text("utf-8"))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_checks_that_a_page_cites_exist(page):
    cited = re.findall(
        r"(?<![\w/])(?:tests|validation|benchmarks)/[a-z][\w/.]*\w", page.read_text("utf-8")
    )
    assert [path for path in cited if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [name_of(page) for page in PAGES[1:] if name_of(page) not in readme] == []


def test_the_reference_has_every_option():
    written = set(re.findall(r"--[\w-]+", (ROOT / "docs/reference/commands.md").read_text("utf-8")))
    written |= {flag.replace("--no-", "--") for flag in written}
    flags = {
        option.spelled(key)
        for verb in verbs().values()
        for key, option in declared(verb.options).items()
        if option.on_command_line
    }
    assert flags - written == set()


def test_the_reference_has_every_public_name():
    written = re.findall(r"\w+", (ROOT / "docs/reference/python.md").read_text("utf-8"))
    assert set(evisyn.__all__) - set(written) == set()

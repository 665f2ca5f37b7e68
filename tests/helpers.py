"""Shared by the tests."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evisyn.cli import app

# A correct estimate strays beyond this many standard errors about once in 150,000 comparisons.
SIGMAS = 4.5


def assert_close(estimate, truth, *errors):
    """`errors` are the independent standard errors of the two sides."""
    error = sum(e**2 for e in errors) ** 0.5
    assert abs(estimate - truth) <= SIGMAS * error, f"{estimate} is not {truth} (SE {error})"


def public_file(relative):
    """A file of other people's data, which is never part of the project."""
    folder = os.environ.get("EVISYN_PUBLIC_DATA")
    if not folder:
        pytest.skip("EVISYN_PUBLIC_DATA is not set")
    return Path(folder) / relative


def run_cli(*arguments):
    return CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)


def cli_json(*arguments):
    result = run_cli(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def numbers_of(tables):
    """A result's JSON without the statement of what was read, which names the files."""
    return {name: rows for name, rows in tables.items() if name != "inputs"}


BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_examples(page):
    """The blocks of a page share their state."""
    names = {}
    for language, code in BLOCK.findall(page):
        if language == "python":
            exec(compile(code, "example", "exec"), names)
            continue
        for command in re.findall(r"^\$ evisyn (.*)", code.replace("\\\n", " "), re.MULTILINE):
            result = run_cli(*shlex.split(command, comments=True))
            assert result.exit_code == 0, f"evisyn {command}\n{result.stderr}"

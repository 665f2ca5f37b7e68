"""A new question is one folder and one registration, as docs/contributing.md says."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import evisyn

VERB = """
from typing import Annotated, Unpack

from evisyn.asking import ask
from evisyn.inputs import Input
from evisyn.options.declaration import Option
from evisyn.options.shared import QuestionOptions
from evisyn.registry import Question
from evisyn.report.result import Result, TableFrame


class TallyOptions(QuestionOptions, total=False):
    times: Annotated[int, Option("A multiplier.", "N", default=1)]


class TallyResult(Result):
    tally = TableFrame()


QUESTION = Question(
    name="tally", package=__package__, help="Count the sources.", takes="A model",
    options=TallyOptions, results={"model": TallyResult}, audit_order=40,
)


@QUESTION.documents
def tally(model: Input, *data: Input, **options: Unpack[TallyOptions]) -> TallyResult:
    return ask(QUESTION, (model, *data), options)
"""
ON_MODEL = """
from dataclasses import dataclass

from evisyn.questions.sampled import AuditPart, SampledAnswer
from evisyn.report.parts import Section, Table


@dataclass(frozen=True, eq=False, kw_only=True)
class TallyAnswer(SampledAnswer):
    times: int = 1

    def _tables(self):
        count = self.times * len(self.sample.model.sources)
        return {"tally": Table("Tally", ["sources"], [{"sources": count}])}

    def summary(self):
        return []

    def sections(self):
        return [Section("Tally", [self.tables["tally"]])]


def answer(subject, options, settings):
    return TallyAnswer(sample=subject.fitted(settings), times=options["times"])


def audited(subject, fit, settings):
    return AuditPart(lambda _: TallyAnswer(sample=fit.sample))
"""
USE = """
import json, evisyn
from typer.testing import CliRunner
from evisyn.cli import app

text = "model { p ~ dbeta(1, 1); a ~ dbin(p, 9); b ~ dbin(p, 9) }", {"a": 2, "b": 3}
command = ["tally", "example:exchangeable", "--times", "2", "--draws", "400", "--json"]
found = [evisyn.tally(*text).to_dict(), evisyn.audit(*text, draws=400).to_dict()]
print(json.dumps([*found, json.loads(CliRunner().invoke(app, command).stdout)]))
"""


def test_it_reaches_python_the_audit_and_the_command_line(tmp_path):
    package = Path(shutil.copytree(Path(evisyn.__file__).parent, tmp_path / "evisyn"))
    folder = package / "questions" / "tally"
    folder.mkdir()
    for name, code in {"__init__": "", "verb": VERB, "on_model": ON_MODEL}.items():
        (folder / f"{name}.py").write_text(code)
    with (package / "__init__.pyi").open("a") as names:
        names.write("from .questions.tally.verb import tally as tally\n")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", USE], env=environment, text=True)
    sources = len(evisyn.load("example:exchangeable").model.sources)
    assert [one["tally"][0]["sources"] for one in json.loads(printed)] == [2, 2, 2 * sources]

"""The options of `audit`."""

from typing import Annotated

from evisyn.options.declaration import Option
from evisyn.options.shared import QuestionOptions


class AuditOptions(QuestionOptions, total=False):
    versus: Annotated[str | None, Option("A rival hypothesis.", "NODE=STATE", only=("network",))]

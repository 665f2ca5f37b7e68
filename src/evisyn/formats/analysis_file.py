"""The analysis file: a model, its data, and the questions to ask of it."""

from typing import Literal

from pydantic import Field, PositiveInt, field_validator

from evisyn.formats.toml_files import Schema


class StudyEntry(Schema):
    """A study that could be run, in BUGS; `n` is its size."""

    name: str
    model: str
    sizes: list[PositiveInt]


class AnalysisFile(Schema):
    version: Literal[1] = 1
    title: str | None = None
    model: str
    data: list[str] = Field(default_factory=list)
    dialect: str | None = None
    inits: list[str] = Field(default_factory=list)
    targets: list[str] = Field(default_factory=list)
    parameters: list[str | list[str]] = Field(default_factory=list)
    sources: dict[str, list[str]] = Field(default_factory=dict)
    study: list[StudyEntry] = Field(default_factory=list)

    @field_validator("data", "inits", "targets", "parameters", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

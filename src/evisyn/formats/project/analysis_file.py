"""The analysis file: a model with its data, or files of draws, and the questions to ask."""

from typing import Literal

from pydantic import Field

from evisyn.formats.project.voi_entries import NameList, VoiEntries


class AnalysisFile(VoiEntries):
    version: Literal[1] = 1
    title: str | None = None
    model: str
    data: NameList = Field(default_factory=list)
    dialect: str | None = None
    inits: NameList = Field(default_factory=list)
    sources_by: str | None = None
    sources: dict[str, list[str]] = Field(default_factory=dict)


class DrawsFile(VoiEntries):
    """An analysis of draws that another tool made. Only `voi` can use it."""

    version: Literal[1] = 1
    title: str | None = None
    draws: NameList = Field(min_length=1)
    sheet: str | None = None
    columns: dict[str, str] = Field(default_factory=dict)

"""A diagnosis file: a table's name, with the choices that belong to it."""

from typing import Literal

from evisyn.formats.project.toml_files import Schema


class DiagnosisFile(Schema):
    version: Literal[1] = 1
    title: str | None = None
    table: str
    sheet: str | None = None
    disease: str | None = None
    gold_standard: bool | None = None
    pool: bool | None = None
    columns: dict[str, str] | None = None
    tests: tuple[str, ...] = ()
    positive: dict[str, str] | str | None = None
    levels: dict[str, tuple[str, ...]] | None = None
    design: str | None = None
    prevalence: float | str | None = None
    threshold: float | str | None = None
    concentration: float | None = None
    priors: dict[str, float | str | dict[str, float | str]] | None = None
    dependent: tuple[tuple[str, str], ...] = ()

    def flat_priors(self) -> dict[str, float | str]:
        """TOML reads `stool.sensitivity` as a table inside a table."""
        flat: dict[str, float | str] = {}
        for name, prior in (self.priors or {}).items():
            inner = prior if isinstance(prior, dict) else {"": prior}
            flat |= {f"{name}.{key}".rstrip("."): value for key, value in inner.items()}
        return flat

"""The trial file: its shape, and reading and writing it. `designs.trial` checks its arithmetic."""

import re
import tomllib
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from evisyn.errors import InputError, Place
from evisyn.formats.project.toml_files import Schema, parse_toml, problems_in

MAX_PATIENTS, MAX_BYTES = 1_000_000_000, 1_000_000
NO_EVIDENCE_ABOUT_LOST = (
    "These patients were lost to follow-up, so their outcomes are unknown and cannot be entered. "
    "If their outcomes are known, enter them as having withdrawn."
)
_POINT_OR_THOUSANDS = re.compile(r"\+?[1-9]\d{0,2}\.\d{3}")


def _count(value: object) -> object:
    if isinstance(value, str) and _POINT_OR_THOUSANDS.fullmatch(value.strip()):
        raise ValueError(
            f"{value} could mean {value.replace('.', '')} or {float(value):g}. Write a number of "
            "patients without a point."
        )
    if isinstance(value, str) and re.fullmatch(r"\s*(\d+|[1-9]\d{0,2}([, ]\d{3})+)\s*", value):
        value = int(re.sub(r"\D", "", value)[:20])
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 0 or value % 1:
        raise ValueError(
            f"{str(value)[:30]} is not a number of patients (a whole number, from 0, no point)."
        )
    if value > MAX_PATIENTS:
        raise ValueError(f"the limit is {MAX_PATIENTS:,} patients.")
    return value


def _belief(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError('give a number, or words such as "about 10%, surely under 25%".')
    return value


def _years_or_all(value: object) -> object:
    words = str(value).strip().lower()
    if words != "all" and not re.fullmatch(r"\d{1,2}(\.\d*)?|\.\d+", words):
        raise ValueError('give a number of years under 100, such as 2.5, or "all" for death.')
    return words


def _stripped(value: object) -> object:
    if isinstance(value, str) and not value.strip():
        raise ValueError("this cannot be empty.")
    return " ".join(value.split()) if isinstance(value, str) else value


Count = Annotated[int, BeforeValidator(_count)]
Belief = Annotated[float | str, BeforeValidator(_belief)]
"""A fixed number, or a prior in plain terms."""
Name = Annotated[str, Field(max_length=300), BeforeValidator(_stripped)]
Years = Annotated[float, Field(ge=0, le=150)]


def _plain_key(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip().lower()).replace("randomized", "randomised")


class _Part(Schema):
    @model_validator(mode="before")
    @classmethod
    def _any_spelling(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            if isinstance(given, int | float | str) and "n" in cls.model_fields:
                return {"n": given}
            return given
        plain = {_plain_key(key): value for key, value in given.items()}
        if len(plain) < len(given):
            raise ValueError("a key is given twice, in different spellings.")
        return plain


class Lost(_Part):
    n: Count

    @model_validator(mode="before")
    @classmethod
    def _no_evidence(cls, given: Any) -> Any:
        if isinstance(given, dict) and "events" in map(_plain_key, given):
            raise ValueError(NO_EVIDENCE_ABOUT_LOST)
        return given


class Deviation(_Part):
    """Patients who left their assigned treatment. `rate` stands in for an unreported `n`."""

    n: Count | None = None
    events: Count | None = None
    lost: Lost | None = None
    rate: Belief | None = None
    retained_effect: Belief | None = None


class Continued(_Part):
    events: Count


class Validation(_Part):
    n: Count
    correct: Count


class Misclassification(_Part):
    sensitivity: Belief | None = None
    specificity: Belief | None = None
    sensitivity_study: Validation | None = None
    specificity_study: Validation | None = None


class Arm(_Part):
    """`events` are among all who were followed up, and `lost` among those who did not deviate."""

    name: Name
    n: Count
    events: Count | None = None
    analysed: Count | None = None
    imputed_events: Count | None = None
    odds_ratio_if_lost: Belief | None = None
    continued: Continued | None = None
    withdrew: Deviation | None = None
    crossed_over: Deviation | None = None
    lost: Lost | None = None
    misclassification: Misclassification | None = None


class Selection(_Part):
    risk_odds_ratio: Belief | None = None
    effect_ratio: Belief | None = None


class Imbalance(_Part):
    factor: Name
    experimental: Belief
    control: Belief
    odds_ratio: Belief
    target: Belief | None = None


class Credibility(_Part):
    bias: Belief | None = None
    weight: Belief | None = None


class Priors(_Part):
    control_risk: Belief | None = None
    experimental_risk: Belief | None = None
    baseline_care_risk: Belief | None = None
    odds_ratio: Belief | None = None
    hoped_odds_ratio: Belief | None = None


class Patient(_Part):
    baseline_risk: Belief | None = None
    important_difference: Belief | None = None


class LifeExpectancy(_Part):
    """`years_lost` is the cost of the bad outcome, or of missing the good one: "all" for death."""

    follow_up_days: Annotated[float, Field(gt=0, le=50_000)]
    years_if_alive: Years
    years_lost: Annotated[float | Literal["all"], BeforeValidator(_years_or_all)] | None = None
    burden_years: Years = 0
    threshold_years: Years = 0


class Trial(_Part):
    """Everything that a reader has said about a two-arm trial. It is immutable and hashable."""

    version: Annotated[Literal[1], BeforeValidator(lambda v: 1 if v == "1" else v)] = 1
    title: str | None = None
    source: str | None = None
    notes: tuple[str, ...] = ()
    design: str = "parallel"
    randomised: bool = True
    outcome: Name
    outcome_is_good: bool = False
    control_is_baseline_care: bool = True
    experimental: Arm
    control: Arm
    misclassification: Misclassification | None = None
    selection: Selection | None = None
    imbalance: Imbalance | None = None
    credibility: Credibility | None = None
    priors: Priors | None = None
    patient: Patient | None = None
    life_expectancy: LifeExpectancy | None = None

    def arm(self, key: str) -> Arm:
        return {"experimental": self.experimental, "control": self.control}[key]

    def changed(self, **parts: object) -> Self:
        return self.model_copy(update=parts)

    def to_dict(self) -> dict[str, object]:
        """The keys of the file. The direction of the outcome is always spelt out."""
        given = self.model_dump(mode="json", exclude_defaults=True)
        always = ("version", "outcome_is_good", "control_is_baseline_care")
        given |= {key: getattr(self, key) for key in always}
        return {key: given[key] for key in type(self).model_fields if key in given}

    def to_toml(self) -> str:
        import tomli_w

        return tomli_w.dumps(self.to_dict())


def parse_trial_file(text: str, file: str) -> Trial:
    trial = parse_toml(text, Trial, file)
    # TOML reads 1.000 as 1.0, so only a second look at the text shows a point for thousands.
    as_typed = tomllib.loads(
        text,
        parse_float=lambda typed: typed if _POINT_OR_THOUSANDS.fullmatch(typed) else float(typed),
    )
    try:
        Trial.model_validate(as_typed)
    except ValidationError as error:
        raise InputError(problems_in(error), Place(file)) from None
    return trial

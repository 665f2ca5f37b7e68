"""What to ask about the value of information: the keys that files and Python calls share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    model_validator,
)

from evisyn.errors import InputError, Place
from evisyn.formats.project.toml_files import Schema, problems_in
from evisyn.phrases import option

# The keys of a decision, and what the columns of a whole table in that role are called.
COSTS, EFFECTS, NET_BENEFITS = "cost", "effect", "net_benefit"
ROLES = {"net_benefit": NET_BENEFITS, "costs": COSTS, "effects": EFFECTS}
_NAME = f"Name them with {option('net_benefit')}, or {option('costs')} and {option('effects')}."


def _several(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return [value] if isinstance(value, str | int | float) else value


def _plain_word(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


_SEVERAL, _WORD = BeforeValidator(_several), BeforeValidator(_plain_word)
type NameList = Annotated[list[str], _SEVERAL]
type Size = Annotated[int, Field(gt=0, le=10**9)]
type LossName = Literal["variance", "sum", "trace", "quadratic", "determinant", "determinant-root"]


class StudyEntry(Schema):
    """A study that could be run, described by one of `model`, `source`, `design` and `simulate`."""

    name: str
    sizes: Annotated[list[Size], _SEVERAL, Field(min_length=1, max_length=10_000)]
    model: str | None = None
    observed: NameList = Field(default_factory=list)
    statistic: NameList = Field(default_factory=list)
    source: str | None = None
    current_size: PositiveFloat | None = None
    design: Annotated[Literal["binary", "normal", "count"] | None, _WORD] = None
    parameters: NameList = Field(default_factory=list)
    sd: PositiveFloat | str | None = None
    exposure: PositiveFloat | None = None
    simulate: Callable[..., object] | None = None
    fixed_cost: NonNegativeFloat | None = None
    cost_per_participant: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [self.model, self.source, self.design, self.simulate]
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError("a study needs exactly one of model, source and design.")
        belongs = {
            "observed": ("model", self.model),
            "statistic": ("model", self.model),
            "current_size": ("source", self.source),
            "parameters": ("design", self.design),
            "sd": ('design = "normal"', self.design == "normal"),
            "exposure": ('design = "count"', self.design == "count"),
        }
        for key, (needs, present) in belongs.items():
            if getattr(self, key) and not present:
                raise ValueError(f"{key} belongs to a study with {needs}.")
        if self.observed and self.statistic:
            raise ValueError("give observed or statistic, not both.")
        if self.design and not self.parameters:
            raise ValueError("a design needs parameters: one for each arm.")
        if self.design == "normal" and self.sd is None:
            raise ValueError("a normal design needs sd, the spread between participants.")
        return self

    @property
    def has_costs(self) -> bool:
        return self.fixed_cost is not None or self.cost_per_participant is not None


class Study(StudyEntry):
    """A study that could be run. It takes the keys of an analysis file's ``[[study]]``, or
    `simulate`: a function of ``(draws, n, rng)`` that returns a row of results for each draw.

    Examples
    --------
    >>> Study(name="Survey", model="y ~ dbin(p, n)", sizes=[10, 100]).sizes
    [10, 100]
    """

    def __init__(self, **keys: object) -> None:
        try:
            super().__init__(**cast(dict[str, Any], keys))
        except ValidationError as error:
            raise InputError(problems_in(error), Place("The study")) from None


class Decision(Schema):
    """A choice among options. `population` is the number affected in each year of `horizon`."""

    net_benefit: NameList = Field(default_factory=list)
    costs: NameList = Field(default_factory=list)
    effects: NameList = Field(default_factory=list)
    options: NameList = Field(default_factory=list)
    threshold: NonNegativeFloat | None = None
    thresholds: Annotated[list[NonNegativeFloat], _SEVERAL] = Field(
        default_factory=list, max_length=500
    )
    cohort: PositiveFloat | None = None
    population: PositiveFloat | None = None
    horizon: PositiveFloat | None = None
    discount: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.net_benefit) == bool(self.costs or self.effects):
            raise ValueError(f"a decision needs either net benefits, or costs and effects. {_NAME}")
        if bool(self.costs) != bool(self.effects):
            raise ValueError("costs and effects go together. Give both.")
        if self.costs and self.threshold is None:
            raise ValueError(
                "costs and effects need a threshold, the most to pay for one unit of effect, "
                f"such as {option('threshold', 20000)}."
            )
        if self.net_benefit and (self.threshold is not None or self.thresholds):
            raise ValueError("a threshold applies to costs and effects, not to net benefits.")
        if self.discount is not None and self.discount >= 1:
            raise ValueError("discount is a yearly rate below 1. Write 3.5% as 0.035.")
        if self.population is None and (self.horizon or self.discount):
            raise ValueError("horizon and discount need a population.")
        if self.discount and self.horizon is None:
            raise ValueError("discount needs a horizon, in years.")
        return self


class Payment(Schema):
    """What a more precise estimate of `target` is worth. Several amounts are compared."""

    target: str | None = None
    per_variance: Annotated[list[PositiveFloat], _SEVERAL] = Field(default_factory=list)
    per_halving: Annotated[list[PositiveFloat], _SEVERAL] = Field(default_factory=list)

    @model_validator(mode="after")
    def _one_rate(self) -> Self:
        if bool(self.per_variance) == bool(self.per_halving):
            raise ValueError("a payment needs exactly one of per_variance and per_halving.")
        return self


class VoiEntries(Schema):
    targets: NameList = Field(default_factory=list)
    parameters: Annotated[list[str | list[str]], _SEVERAL] = Field(default_factory=list)
    loss: Annotated[LossName, _WORD] = "variance"
    weights: Annotated[list[float] | list[list[float]] | None, _SEVERAL] = None
    decision: Decision | None = None
    payment: Payment | None = None
    study: list[StudyEntry] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _tables_by_default(cls, keys: Any) -> Any:
        """Files of draws can say by their layout which columns are the costs and effects."""
        decision = keys.get("decision") if isinstance(keys, dict) and "draws" in keys else None
        if isinstance(decision, dict) and not decision.keys() & ROLES.keys():
            return {**keys, "decision": {"costs": COSTS, "effects": EFFECTS, **decision}}
        return keys

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [study.name for study in self.study]
        if len(set(names)) < len(names):
            raise ValueError("Two studies have the same name. Give each its own.")
        if self.weights is not None and self.loss not in ("sum", "trace", "quadratic"):
            raise ValueError("Weights belong to the losses sum, trace and quadratic.")
        if self.loss == "quadratic" and self.weights is None:
            raise ValueError("The quadratic loss needs weights: its matrix, row by row.")
        return self


@dataclass(frozen=True)
class Asked:
    """A call's own choices, by section of the analysis file. They take the place of the file's."""

    main: dict[str, Any] = field(default_factory=dict)
    decision: dict[str, Any] = field(default_factory=dict)
    payment: dict[str, Any] = field(default_factory=dict)

    def over(self, file: VoiEntries | None) -> VoiEntries:
        keys = {name: getattr(file or VoiEntries(), name) for name in VoiEntries.model_fields}
        decision = keys["decision"].model_dump() if keys["decision"] else {}
        if self.decision.keys() & ROLES.keys():
            stale = ["options", *ROLES]
            stale += ["threshold", "thresholds"] * ("net_benefit" in self.decision)
            decision = {key: value for key, value in decision.items() if key not in stale}
            keys["targets"] = []
        elif "targets" in self.main and not self.decision:
            decision = {}
        if self.main.keys() & {"targets", "loss"}:
            keys["weights"] = None
        if "targets" in self.main:
            keys["loss"] = "variance"
        if self.payment:
            keys["payment"] = self.payment
        keys |= {**self.main, "decision": {**decision, **self.decision} or None}
        try:
            return VoiEntries.model_validate(keys)
        except ValidationError as error:
            raise InputError(problems_in(error)) from None

    def required(self, file: VoiEntries | None) -> VoiEntries:
        """As `over`, but there must be something for the information to be about."""
        questions = self.over(file)
        if not questions.targets and questions.decision is None:
            raise InputError(
                f"Say what the information is for: a quantity to estimate ({option('targets')}), "
                f"or a choice among options ({option('net_benefit')}, or {option('costs')} and "
                f"{option('effects')})."
            )
        return questions

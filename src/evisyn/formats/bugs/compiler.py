"""BUGS or JAGS text and its data to a checked model."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from evisyn.arrays import Floats
from evisyn.errors import FieldError, InputError, Place
from evisyn.formats.bugs import dialects
from evisyn.formats.bugs.builder import Builder
from evisyn.formats.bugs.built_in import built_in_uses
from evisyn.formats.bugs.censoring import with_censoring, without_idle_limits
from evisyn.formats.bugs.data_names import recased, unused_data, unused_observations
from evisyn.formats.bugs.definitions import check_order, check_parents, with_transformed_data
from evisyn.formats.bugs.dialects import BUGS, JAGS, Reading
from evisyn.formats.bugs.observations import (
    with_fractional_counts,
    with_observed_sums,
    with_partly_observed_normals,
    with_structural_zeros,
)
from evisyn.formats.bugs.parser import parse
from evisyn.formats.bugs.syntax import Program, Sampling
from evisyn.model.checks import check_values
from evisyn.model.model import Model
from evisyn.phrases import option


def compile_model(
    text: str,
    data: Mapping[str, Floats],
    *,
    file: str = "model",
    data_places: Mapping[str, Place] | None = None,
    dialect: str | None = None,
    winbugs_data: bool = False,
    headings: Collection[str] = (),
) -> Model:
    """The graph of a BUGS model. `data` holds float arrays, with NaN for missing values.

    Without `dialect`, it is inferred from the text, then from `winbugs_data` (the data were in a
    format that JAGS does not read), and then from which reading gives a valid model. `headings`
    are the names that came from tables, whose capital letters need not match the model's.
    """
    program = parse(text, file)
    renamed = recased(program, data, headings)
    data = {renamed.get(name, name): np.asarray(x, dtype=float) for name, x in data.items()}
    places = {renamed.get(name, name): place for name, place in (data_places or {}).items()}

    def read(reading: Reading) -> Model | InputError:
        try:
            model = _compiled(program, data, places, reading)
        except InputError as error:
            return error
        return replace(model, dialect=reading.dialect) if reading.differences else model

    signs = (
        {dialect} if dialect else dialects.implied(program) or ({BUGS} if winbugs_data else set())
    )
    first = Reading(JAGS if signs == {JAGS} else BUGS, file, certain=len(signs) == 1)
    found = read(first)
    if first.differences and not dialect and signs != {BUGS}:
        how, place = next(iter(first.differences.items()))
        if not first.certain or isinstance(found, InputError):
            other = read(Reading(BUGS if first.dialect == JAGS else JAGS, file, certain=False))
            if isinstance(found, Model) and isinstance(other, Model):
                raise FieldError(
                    f"the answer depends on whether this is a BUGS or a JAGS model: {how}. "
                    f"Say which, with {option('dialect', BUGS)} or {option('dialect', JAGS)}.",
                    "dialect",
                    place,
                )
            found = other if isinstance(other, Model) else found
        if isinstance(found, Model) and (found.dialect == JAGS or first.dialect == JAGS):
            note = f"{place} was read as {str(found.dialect).upper()} reads it: {how}."
            found = replace(found, notes=(*found.notes, note))
    if isinstance(found, InputError):
        raise found
    return replace(found, built_in=built_in_uses(program, found), text=text)


def _compiled(
    program: Program, data: Mapping[str, Floats], places: Mapping[str, Place], reading: Reading
) -> Model:
    builder = Builder(
        program.statements,
        program.declared,
        {**data, **_data_block(program, data, reading)},
        reading,
    )
    model = builder.model()
    if not model.relations:
        raise InputError("the model defines no nodes.", Place(program.file))
    censored = model.mask(np.concatenate([np.empty(0, dtype=int), *builder.censored]))
    model = replace(model, data_places=places, notes=unused_data(program, data, places))
    model = without_idle_limits(with_transformed_data(model), censored)
    check_parents(model)
    check_order(model)
    idle = unused_observations(model)
    model = with_censoring(with_fractional_counts(model, reading), censored)
    check_order(model)
    model = with_structural_zeros(with_partly_observed_normals(with_observed_sums(model)))
    check_values(model)
    return replace(model, notes=(*model.notes, *idle))


def _data_block(
    program: Program, data: Mapping[str, Floats], reading: Reading
) -> dict[str, Floats]:
    if not program.data:
        return {}
    builder = Builder(program.data, program.declared, data, reading)
    for leaf in builder.leaves:
        if isinstance(leaf.statement, Sampling):
            raise InputError(
                f"the data block draws {leaf.statement.target.name} at random, so the data would "
                "change from run to run. Simulate it first, and give it as data.",
                Place(program.file, leaf.statement.target.line),
            )
    block = with_transformed_data(builder.model())
    check_parents(block)
    check_order(block)
    for node in np.flatnonzero((block.owner >= 0) & np.isnan(block.constant_values))[:1].tolist():
        message = f"{block.name(node)} is undefined: a function gets an argument outside its range."
        raise InputError(message, block.relations[block.owner[node]].place)
    defined = (block.variables[name] for name in builder.defining if name in block.variables)
    return {v.name: np.asarray(block.constant_values[v.nodes]) for v in defined}

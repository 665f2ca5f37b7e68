"""TOML files that users write, checked against a schema."""

import tomllib

from pydantic import BaseModel, ConfigDict, ValidationError

from evisyn.errors import InputError, Place


class Schema(BaseModel):
    """Refuses unknown keys, since a misspelt one would otherwise be silently ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def parse_toml[S: Schema](text: str, schema: type[S], file: str) -> S:
    try:
        return schema.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}.", Place(file)) from None
    except ValidationError as error:
        raise InputError(problems_in(error), Place(file)) from None


def problems_in(error: ValidationError) -> str:
    sentences = []
    for problem in error.errors()[:3]:
        key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            sentences.append(f"{key} is not a known key.")
        elif problem["type"] == "missing":
            sentences.append(f"{key} is missing.")
        elif problem["type"] == "value_error":
            sentences.append(f"{key}: {problem['ctx']['error']}".removeprefix(": "))
        else:
            sentences.append(f"{key} is {str(problem['input'])[:60]}: {problem['msg'].lower()}.")
    return " ".join(sentences)

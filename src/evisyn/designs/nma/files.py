"""The generated model as files that `evisyn audit` and JAGS can run."""

from pathlib import Path

import numpy as np
import tomli_w

from evisyn.arrays import Floats
from evisyn.designs.nma.bugs import Priors, model_data, model_text, observations
from evisyn.designs.nma.network import TrialNetwork
from evisyn.errors import InputError, Place
from evisyn.formats.text import write_text

_NAMES = _MODEL, _DATA, _ANALYSIS = "model.bug", "data.R", "analysis.toml"


def check_folder(folder: Path) -> None:
    """Users edit these files, so they are never overwritten."""
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, but a folder is needed.", Place(str(folder)))
    for name in _NAMES:
        if (folder / name).exists():
            raise InputError("already exists. Choose another folder.", Place(str(folder / name)))


def save_model(
    network: TrialNetwork, priors: Priors, reference: int, title: str, folder: Path
) -> Path:
    """Returns the path of the analysis file."""
    check_folder(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror}).", Place(str(folder))) from None
    targets = [f"effect[{j + 1}]" for j in range(len(network.treatments)) if j != reference]
    targets += ["tau"] * (priors.tau_scale is not None)
    analysis = {
        "version": 1,
        "title": title,
        "model": _MODEL,
        "data": [_DATA],
        "targets": targets,
        # Not d, since learning a copy of a target says nothing.
        "parameters": targets,
        "sources": {study: [observations(network, i)] for i, study in enumerate(network.studies)},
    }
    data = model_data(network, reference)
    write_text(folder / _MODEL, model_text(network, priors))
    write_text(folder / _DATA, "".join(f"{name} <- {_dumped(data[name])}\n" for name in data))
    write_text(folder / _ANALYSIS, tomli_w.dumps(analysis))
    return folder / _ANALYSIS


def _dumped(values: Floats) -> str:
    """As R writes it: a column at a time."""

    def cell(value: float) -> str:
        return "NA" if np.isnan(value) else repr(value).removesuffix(".0")

    if not values.ndim:
        return cell(float(values))
    columns = ",\n".join("  " + ", ".join(map(cell, column)) for column in values.T.tolist())
    return f"structure(c(\n{columns}\n), .Dim = c({values.shape[0]}, {values.shape[1]}))"

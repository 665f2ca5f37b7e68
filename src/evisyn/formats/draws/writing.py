"""Draws out, as an ArviZ-style DataTree, NetCDF or CSV."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evisyn.arrays import Ints
from evisyn.formats.text import written_whole
from evisyn.inference.posterior import Posterior
from evisyn.numerics.convergence import by_chain

if TYPE_CHECKING:
    from xarray import DataTree

FORMAT_VERSION = 1


def to_datatree(posterior: Posterior, nodes: Ints) -> DataTree:
    """Whole variables, indexed from 1, with NaN for elements that the model leaves undefined."""
    import xarray

    model = posterior.model
    wanted, arrays, observed = model.mask(nodes), {}, {}
    for name, variable in model.variables.items():
        own = variable.nodes.ravel()
        axes = {f"{name}_dim_{i}": np.arange(1, n + 1) for i, n in enumerate(variable.shape)}
        if wanted[own].any():
            defined = (model.owner[own] >= 0) | model.constant[own]
            values = np.full((len(own), posterior.draws.count), np.nan)
            values[defined] = posterior.values(own[defined])
            chained = np.moveaxis(by_chain(values, posterior.chains), 0, -1)
            coords = {"chain": np.arange(len(chained)), "draw": np.arange(chained.shape[1]), **axes}
            arrays[name] = xarray.DataArray(
                chained.reshape(chained.shape[:2] + variable.shape), coords, list(coords)
            )
        if model.observed[own].any():
            observed[name] = xarray.DataArray(model.data[variable.nodes], axes, list(axes))
    attributes = {
        "inference_library": "evisyn",
        "evisyn_format": FORMAT_VERSION,
        "problems": " ".join(posterior.diagnostics.problems),
    }
    groups = {
        "posterior": xarray.Dataset(arrays, attrs=attributes),
        "observed_data": xarray.Dataset(observed),
    }
    return xarray.DataTree.from_dict(groups)


def save_draws(posterior: Posterior, nodes: Ints, path: Path) -> None:
    with written_whole(path) as draft:
        if path.suffix.lower() == ".nc":
            to_datatree(posterior, nodes).to_netcdf(draft, engine="h5netcdf")
            return
        chains = by_chain(posterior.values(nodes), posterior.chains).transpose(1, 2, 0)
        with draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([".chain", ".iteration", *posterior.model.names(nodes)])
            for chain, draws in enumerate(chains, 1):
                writer.writerows([chain, n, *draw.tolist()] for n, draw in enumerate(draws, 1))

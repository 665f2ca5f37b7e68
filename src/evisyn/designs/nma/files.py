"""The generated model as files that `evisyn audit` and JAGS can run."""

from pathlib import Path

import tomli_w

from evisyn.arrays import Floats
from evisyn.designs.nma.bugs import Priors, model_data, model_text, observations
from evisyn.designs.nma.network import TrialNetwork
from evisyn.formats.project.analysis_file import AnalysisFile
from evisyn.formats.tables.cells import number_text
from evisyn.formats.text import make_folder, write_text

_MODEL, _DATA, _ANALYSIS = "model.bug", "data.R", "analysis.toml"


def analysis_file(
    network: TrialNetwork, priors: Priors, reference: int, title: str
) -> AnalysisFile:
    targets = [f"effect[{j + 1}]" for j in range(len(network.treatments)) if j != reference]
    targets += ["tau"] * (priors.tau_scale is not None)
    return AnalysisFile(
        version=1,
        title=title,
        model=_MODEL,
        data=[_DATA],
        targets=targets,
        # Not d, since learning a copy of a target says nothing.
        parameters=[*targets],
        sources={study: [observations(network, i)] for i, study in enumerate(network.studies)},
    )


def save_model(
    network: TrialNetwork, priors: Priors, reference: int, title: str, folder: Path
) -> Path:
    """Returns the path of the analysis file."""
    make_folder(folder)
    analysis = analysis_file(network, priors, reference, title).model_dump(exclude_unset=True)
    data = model_data(network, reference)
    write_text(folder / _MODEL, model_text(network, priors))
    write_text(folder / _DATA, "".join(f"{name} <- {_dumped(data[name])}\n" for name in data))
    write_text(folder / _ANALYSIS, tomli_w.dumps(analysis))
    return folder / _ANALYSIS


def _dumped(values: Floats) -> str:
    """As R writes it: a column at a time."""
    if not values.ndim:
        return number_text(float(values)) or "NA"
    cells = ([number_text(x) or "NA" for x in column] for column in values.T.tolist())
    columns = ",\n".join("  " + ", ".join(column) for column in cells)
    return f"structure(c(\n{columns}\n), .Dim = c({values.shape[0]}, {values.shape[1]}))"

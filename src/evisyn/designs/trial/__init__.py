"""Appraising a two-arm randomised trial from its patient flow (Lehmann and Shachter's THOMAS).

The three structures are apart: the patient flow (`flow`), the cohort states that permit or refuse
a directive (`states`), and the steps that build the model (`construction`).
"""

from evisyn.designs.trial.checks import parse_trial, read_trial, write_trial
from evisyn.designs.trial.construction import influence_diagram
from evisyn.designs.trial.diagram import LEVELS, Diagram, Node
from evisyn.designs.trial.directives import (
    Field,
    FieldError,
    Option,
    apply,
    from_dict,
    new_trial,
    options,
    undo,
)
from evisyn.designs.trial.drafts import OpenChoice, UnansweredError, draft_trial
from evisyn.designs.trial.estimands import ESTIMANDS, estimands
from evisyn.designs.trial.export import bugs_files, trial_analysis
from evisyn.designs.trial.flow import Cohort, cohorts
from evisyn.designs.trial.outcomes import outcomes_of
from evisyn.designs.trial.outputs import Estimates, preview
from evisyn.designs.trial.priors import Prior, read_prior
from evisyn.formats.project.trial_file import Trial, is_trial_file
from evisyn.formats.registry import parse_record

__all__ = [
    "ESTIMANDS",
    "LEVELS",
    "Cohort",
    "Diagram",
    "Estimates",
    "Field",
    "FieldError",
    "Node",
    "OpenChoice",
    "Option",
    "Prior",
    "Trial",
    "UnansweredError",
    "apply",
    "bugs_files",
    "cohorts",
    "draft_trial",
    "estimands",
    "from_dict",
    "influence_diagram",
    "is_trial_file",
    "new_trial",
    "options",
    "outcomes_of",
    "parse_record",
    "parse_trial",
    "preview",
    "read_prior",
    "read_trial",
    "trial_analysis",
    "undo",
    "write_trial",
]

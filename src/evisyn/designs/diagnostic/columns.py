"""The layouts of a table of test results, and what only the user can say about one."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from evisyn.errors import InputError, Place
from evisyn.formats.tables.schema import NO_COLUMN, Layout, Roles, Schema
from evisyn.formats.tables.user_table import UserTable, name_key
from evisyn.phrases import listed, option

# In a list of patients, these could number or measure them.
LOOSE_COUNTS = ("n", "number", "total", "patients", "cases", "subjects", "participants", "animals")
_HEAD_COUNTS = ("number of patients", "no of patients", "n patients")
_WHO = ("patient", "subject", "participant", "sample", "animal", "record")
_OPTIONAL = ("count", "id", "population", "study")

OWN_TABLES = Layout("each test's own table", ("tp", "fn", "fp", "tn"), ("test", "study"))
LONG = Layout("one test to a row", ("disease", "test", "result"), _OPTIONAL)
TESTS = Schema(
    (OWN_TABLES, LONG, Layout("wide", ("disease",), _OPTIONAL), Layout("latent", (), _OPTIONAL)),
    {
        "disease": ("diseased", "disease status", "gold standard", "reference standard", "truth"),
        "count": ("counts", "freq", "frequency", *_HEAD_COUNTS, *LOOSE_COUNTS),
        "id": ("mrn", *map(" ".join, product(_WHO, ("", "id", "no", "number")))),
        "study": ("study id", "study name", "studlab", "trial", "author"),
    },
)


def holds_tests(table: UserTable) -> bool:
    """A parameter among draws may be called disease too, but it has more than a few values."""
    names = TESTS.names("disease")
    states = (len(set(table.text(c))) for c in table.columns if name_key(c) in names)
    return OWN_TABLES in TESTS.fitting(table) or any(count <= 3 for count in states)


def roles_of(table: UserTable, options: Mapping[str, Any], *, in_file: bool = False) -> Roles:
    """A diagnosis file, like priors or dependent pairs, implies that no gold standard is meant."""
    disease = {"disease": options["disease"]} if options.get("disease") else {}
    roles = TESTS.read(table, options.get("columns", {}) | disease)
    verified, place = roles.layout.needs, Place(table.file)
    implied = options.get("priors") or options.get("dependent") or in_file
    if verified and options.get("gold_standard") is False:
        raise InputError(
            f"column {roles[verified[0]]!r} rests on a gold standard, but there is said to be "
            f"none. To set a disease column aside, say {option('disease', NO_COLUMN)}.",
            place,
        )
    if not verified and options.get("gold_standard", not implied):
        raise InputError(
            f"no column is called disease. If one of {listed(roles.others, 12)} is the gold "
            f"standard, name it with {option('disease')}. If none is, say "
            f"{option('gold_standard', False)}.",
            place,
        )
    return roles

"""The columns by which a table of test results is known."""

from evisyn.formats.tables.user_table import UserTable

DISEASE = ("disease", "diseased", "disease status", "gold standard", "reference standard", "truth")
OWN_TABLE = ("tp", "fn", "fp", "tn")


def holds_tests(table: UserTable) -> bool:
    if all(map(table.find, OWN_TABLE)):
        return True
    disease = table.find(*DISEASE)
    return disease is not None and len(set(table.text(disease))) <= 3

"""The rules on imports that the layers in pyproject.toml cannot state."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import evisyn

SOURCE = Path(evisyn.__file__).parent
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def imports_of(path):
    """Imports inside functions and for type checking count too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module in MODULES:
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in MODULES else node.module


IMPORTS = {module: set(imports_of(path)) for module, path in MODULES.items()}


def test_no_imports_go_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(MODULES)


def test_a_features_computation_never_imports_its_answer_or_figures():
    def shows(module):
        return re.search(r"(answer|figures?|words|tables|cells)$", module.rpartition(".")[2])

    def joins(module):
        return re.match(r"on_|verb$|request$|importing$", module.rpartition(".")[2])

    features = [m for m in MODULES if re.match(r"evisyn\.(questions|designs)\.\w+\.", m)]
    wrong = [
        (module, other)
        for module in features
        if not (shows(module) or joins(module))
        for other in IMPORTS[module]
        if other in features and shows(other)
    ]
    assert wrong == []


def test_only_the_command_line_spells_a_flag():
    library = (path for module, path in MODULES.items() if not module.startswith("evisyn.cli"))
    flags = [path.name for path in library if re.search(r" --[a-z]{3}", path.read_text("utf-8"))]
    assert flags == ["server.py"]  # Which only the command line starts.

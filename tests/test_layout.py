"""The rules on imports that the layers in pyproject.toml cannot state."""

import ast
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

"""Imports point one way, so the kernel library never needs the text systems."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "temporal_fast"
KERNEL_LIBRARY = ["_kernel_support", "reference", "kernels", "ops", "nn"]
TEXT_SYSTEMS = [
    "text",
    "times",
    "formats",
    "_models",
    "_jobs",
    "training",
    "annotator",
    "dating",
    "status",
    "timeline",
    "report",
    "cli",
]
# Each may import only those before it.
ORDER = ["_errors", "_io", *KERNEL_LIBRARY, *TEXT_SYSTEMS]
# What `from temporal_fast import NAME` loads.
HOMES = {
    "use_backend": "ops",
    "Document": "text",
    "Annotator": "annotator",
    "AD3": "dating",
    "EventStatus": "status",
    "Timeline": "timeline",
}


def imported_names(source, package):
    """The dotted names below `temporal_fast` that a module imports, inside functions too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant) and names_a_module(node.value):
            names.append(node.value)
    found = [name.split(".")[1:] for name in names if name.startswith("temporal_fast.")]
    return [[HOMES.get(first, first), *rest] for first, *rest in found]


def names_a_module(value):
    """Whether a string is one that `importlib` could be given."""
    if not isinstance(value, str) or not value.startswith("temporal_fast."):
        return False
    return value.split(".")[1] in ORDER


def modules(name):
    """The path and the package of each module of a subpackage."""
    for path in [*SOURCE.glob(f"{name}.py"), *SOURCE.glob(f"{name}/**/*.py")]:
        yield path, ".".join(path.relative_to(ROOT).parent.parts)
    if name == "kernels":
        for path in ROOT.glob("kernels/**/*.py"):
            yield path, ".".join(["temporal_fast", *path.relative_to(ROOT).parent.parts])


def imports_of(name):
    for path, package in modules(name):
        for parts in imported_names(path.read_text("utf-8"), package):
            if parts[0] != name and parts[0] in ORDER:
                yield str(path.relative_to(ROOT)), parts


@pytest.mark.parametrize("name", ORDER)
def test_imports_point_one_way(name):
    later = ORDER[ORDER.index(name) + 1 :]
    assert [(path, parts) for path, parts in imports_of(name) if parts[0] in later] == []


def test_every_subpackage_has_a_place():
    packages = {path.parent.name for path in SOURCE.glob("*/__init__.py")}
    single_modules = {path.stem for path in SOURCE.glob("*.py")} - {"__init__", "__main__"}
    assert packages | single_modules <= set(ORDER)


def test_every_form_of_import_is_seen():
    source = (
        "import temporal_fast.cli\nfrom .. import AD3, nn\n"
        "def f():\n from ..report._a import b\n load('temporal_fast.kernels')"
    )
    found = imported_names(source, "temporal_fast.text")
    assert {parts[0] for parts in found} == {"cli", "dating", "nn", "report", "kernels"}

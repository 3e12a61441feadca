import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# A package may import only those before it.
ORDER = [
    "reference",
    "ops",
    "kernels",
    "nn",
    "text",
    "formats",
    "training",
    "annotator",
    "dating",
    "status",
    "report",
    "cli",
]
# What `from temporal_fast import NAME` loads.
HOMES = {
    "use_backend": "ops",
    "Document": "text",
    "Annotator": "annotator",
    "AD3": "dating",
    "EventStatus": "status",
}


def imported_packages(source, package):
    """The subpackages that a module of `package` imports, inside functions too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    found = {name.split(".")[1] for name in names if name.startswith("temporal_fast.")}
    return {HOMES.get(name, name) for name in found} & set(ORDER)


def modules(name):
    for path in (ROOT / "temporal_fast" / name).rglob("*.py"):
        yield path, ".".join(path.relative_to(ROOT).parent.parts)
    if name == "kernels":
        yield from ((path, "temporal_fast.kernels") for path in (ROOT / "kernels").glob("*.py"))


@pytest.mark.parametrize("name", ORDER)
def test_imports_point_one_way(name):
    later = set(ORDER[ORDER.index(name) + 1 :])
    found = list(modules(name))
    assert found
    for path, package in found:
        assert not imported_packages(path.read_text("utf-8"), package) & later, path


def test_every_subpackage_has_a_place():
    packages = {path.parent.name for path in ROOT.glob("temporal_fast/*/__init__.py")}
    assert packages - {"pretrained"} == set(ORDER)


def test_every_form_of_import_is_seen():
    source = (
        "import temporal_fast.cli\nfrom .. import AD3, nn\ndef f():\n from ..report._a import b"
    )
    assert imported_packages(source, "temporal_fast.text") == {"cli", "dating", "nn", "report"}

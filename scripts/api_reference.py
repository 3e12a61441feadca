"""Prints the API reference from the public names and their docstrings.

Usage: python scripts/api_reference.py > docs/reference/api.md
"""

import ast
import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import temporal_fast

INTRODUCTION = """# API reference

Most programs need only the [core](#core) names; the rest are [advanced](#advanced).
`help(NAME)` gives every argument and member. `scripts/api_reference.py` writes this page."""
CORE = {
    "": "AD3 Annotator EventStatus Timeline Document InputError TemporalFastWarning use_backend",
    "dating": "Prediction Check Clue Explanation Results",
    "status": "EventPrediction StatusConfig",
    "timeline": "DocumentTimeline TimelineEvent Chronology ChronologyEntry",
    "times": "find_times resolve TimeExpression",
    "text": "Event Time Link StatedDate",
    "formats": "read_documents load_documents split_documents write_corpus",
    "report": "explain",
    "nn": "accelerate quantize LSTM BiLSTM GATConv RGCNConv ATGCNConv SGCNConv AttentionPool",
    "ops": "EdgeGraph edge_softmax edge_aggregate edge_softmax_aggregate graph_conv attention_pool "
    "position_attention_logits lstm softmax backend_report",
}
MAIN_METHODS = (
    *("from_pretrained", "predict", "predict_stream", "check", "explain", "chronology"),
    *("train_on", "fine_tune", "evaluate", "save_pretrained", "to_frame", "to_arrow"),
)
MOST_ARGUMENTS, LONGEST_ARGUMENT = 8, 28


def summary(docstring: str | None) -> str:
    """The first sentence, on one line."""
    paragraph = " ".join((docstring or "").strip().partition("\n\n")[0].split())
    return re.split(r"(?<=[^ ]\.) ", paragraph)[0]


def constant_docstring(package: ModuleType, name: str) -> str | None:
    """The string that follows the constant's assignment."""
    for path in sorted(Path(str(package.__file__)).parent.rglob("*.py")):
        for first, second in pairwise(ast.parse(path.read_text("utf-8")).body):
            target = getattr(first, "target", None) or getattr(first, "targets", [None])[0]
            if getattr(target, "id", None) == name and isinstance(second, ast.Expr):
                return ast.literal_eval(second.value)
    return None


def arguments(function: Callable[..., object]) -> str:
    """The leading arguments, with their short defaults."""
    shown: list[str] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in shown:
            shown.append("*")
        text = str(parameter.replace(annotation=parameter.empty))
        if text != "self":
            shown.append(text if len(text) <= LONGEST_ARGUMENT else f"{parameter.name}=...")
    return f"({', '.join(shown[:MOST_ARGUMENTS])}{', ...' * (len(shown) > MOST_ARGUMENTS)})"


def entry(name: str, docstring: str | None) -> str:
    if not summary(docstring):
        raise ValueError(f"the public name {name} has no docstring")
    return f"- `{name}`: {summary(docstring)}"


def core_entries(package: ModuleType, name: str) -> Iterator[str]:
    value = getattr(package, name)
    is_called = inspect.isfunction(value) or package.__name__.endswith((".nn", ".ops"))
    yield entry(name + arguments(value) if is_called else name, value.__doc__)
    for verb in MAIN_METHODS:
        if inspect.isroutine(method := getattr(value, verb, None)):
            yield "  " + entry(f".{verb}{arguments(method)}", method.__doc__)


def advanced_entry(package: ModuleType, name: str) -> str:
    value = getattr(package, name)
    is_documented = callable(value) or inspect.ismodule(value)
    return entry(name, value.__doc__ if is_documented else constant_docstring(package, name))


def package_named(name: str) -> ModuleType:
    return importlib.import_module(f"temporal_fast.{name}".rstrip("."))


def page() -> str:
    lines = [INTRODUCTION, "\n## Core"]
    for package_name, names in CORE.items():
        package = package_named(package_name)
        lines.append(f"\n### {package.__name__}\n")
        lines += [line for name in names.split() for line in core_entries(package, name)]
    lines.append("\n## Advanced")
    packages = {module.name for module in pkgutil.iter_modules(temporal_fast.__path__)}
    for package_name in sorted(name for name in packages - {"kernels"} if name[0] != "_"):
        package = package_named(package_name)
        core = f"{CORE['']} {CORE.get(package_name, '')}".split()
        if names_left := [name for name in package.__all__ if name not in core]:
            lines.append(f"\n### {package.__name__}\n")
            lines += [advanced_entry(package, name) for name in names_left]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(page(), end="")

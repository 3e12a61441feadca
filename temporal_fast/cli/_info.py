"""Show versions, the instruction set, the backend of each op and the reason for any fallback."""

import argparse
import importlib.metadata
import json
import platform
from typing import Any

from .. import __version__
from .._io.terminal import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json"), default="table")


def _installed(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _report() -> dict[str, Any]:
    import torch

    from .._io.model_location import shipped_names
    from ..ops import backend_report

    versions = {
        "temporal_fast": __version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        **{name: _installed(name) for name in ("triton", "numpy", "spacy", "stanza")},
    }
    return {
        "versions": versions,
        "platform": platform.platform(),
        "threads": torch.get_num_threads(),
        "gpus": [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())],
        "models": shipped_names(),
        **backend_report(),
    }


def run(args: argparse.Namespace) -> None:
    report = _report()
    if args.format == "json":
        print(json.dumps(report, indent=2))
        return
    usable = ", ".join(report["usable_instruction_sets"]) or "none"
    facts = {
        **{name: version or "not installed" for name, version in report["versions"].items()},
        "platform": report["platform"],
        "instruction set": f"{report['instruction_set'] or 'none'} (usable: {usable})",
        "threads": report["threads"],
        "GPUs": ", ".join(report["gpus"]) or "none",
        "shipped models": ", ".join(report["models"]) or "none",
        **{f"build {name}": value for name, value in report["build"].items()},
        **{
            f"{backend} kernels": f"unavailable: {reason}" if reason else "loaded"
            for backend, reason in report["unavailable"].items()
        },
    }
    width = max(map(len, facts))
    print(*(f"{name:{width}}  {value}" for name, value in facts.items()), "", sep="\n")
    rows = [
        [op, device, entry["backend"], entry["reason"] or ""]
        for op, devices in report["ops"].items()
        for device, entry in devices.items()
    ]
    print(format_table(rows, ["op", "device", "backend", "reason for fallback"]))

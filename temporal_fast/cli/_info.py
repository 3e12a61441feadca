"""Show versions, the instruction set, the backend of each op and the reason for any fallback."""

import argparse
import dataclasses
import importlib.metadata
import json
import platform
from typing import Any

from .. import __version__
from .._errors import InputError
from .._io.terminal import terminal_safe

_CHECK_ROW = "{:7}  {:7}  {:8}  {:>7}  {:>8}  {:>10}  {:>6}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json"), default="table")
    parser.add_argument(
        "--check",
        action="store_true",
        help="run every op forward and backward on each device and backend, show its error and "
        "its speed beside PyTorch's, and fail on a mismatch",
    )


def _installed(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _report() -> dict[str, Any]:
    import torch

    from .._models.location import shipped_names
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
    report, is_table = _report(), args.format == "table"
    if is_table:
        _print_facts(report)
    checks = _run_checks(_op_width(report), is_table) if args.check else []
    if not is_table:
        print(json.dumps({**report, "checks": checks} if args.check else report, indent=2))
    elif not args.check:
        _print_backends(report)
    if failed := [check for check in checks if check["fault"]]:
        names = ", ".join(dict.fromkeys(check["op"] for check in failed))
        raise InputError(f"{len(failed)} of {len(checks)} checks failed, in {names}")


def _print_facts(report: dict[str, Any]) -> None:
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


# These tables are laid out by hand, since the command must work with torch alone.
def _op_width(report: dict[str, Any]) -> int:
    return max(map(len, report["ops"]))


def _print_backends(report: dict[str, Any]) -> None:
    width = _op_width(report)
    print(f"{'op':{width}}  device  backend    reason for fallback")
    for op, devices in report["ops"].items():
        for device, entry in devices.items():
            line = f"{op:{width}}  {device:6}  {entry['backend']:9}  {entry['reason'] or ''}"
            print(line.rstrip())


def _run_checks(op_width: int, show: bool) -> list[dict[str, Any]]:
    from ._self_check import results

    def print_row(op: str, *cells: str) -> None:
        if show:
            print(f"{op:{op_width}}  {_CHECK_ROW.format(*cells)}", flush=True)

    print_row("op", "device", "backend", "dtype", "error", "ms", "PyTorch ms", "ratio", "result")
    checks = []
    for result in results():
        ours, plain = result.milliseconds, result.pytorch_milliseconds
        print_row(
            result.op,
            result.device,
            result.backend,
            result.dtype,
            "" if result.error is None else f"{result.error:.1e}",
            *(f"{time:.2f}" if time else "" for time in (ours, plain)),
            f"{plain / ours:.1f}x" if ours and plain else "",
            f"FAILED: {terminal_safe(result.fault)}" if result.fault else "ok",
        )
        checks.append(dataclasses.asdict(result))
    return checks

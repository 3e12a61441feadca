"""Finds and loads the compiled libraries."""

import importlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

ISA_VARIABLE = "TEMPORAL_FAST_MAX_ISA"
ISAS = ("portable", "avx2", "avx512")


@dataclass(frozen=True)
class Libraries:
    """What was loaded. An error is the reason why that library is missing."""

    isa: str | None = None
    usable_isas: tuple[str, ...] = ()
    build: dict[str, Any] = field(default_factory=dict)
    cpu_error: str | None = None
    cuda_error: str | None = None
    fast_precisions: tuple[str, ...] = ()


def load_libraries() -> Libraries:
    """Load the widest CPU build that the machine and the cap allow, and the CUDA build."""
    try:
        info = importlib.import_module("temporal_fast._native.build_info")
    except ImportError as error:
        reason = f"the compiled kernels are not installed ({error}); run `pip install .`"
        return Libraries(cpu_error=reason, cuda_error=reason)

    folder = Path(str(info.__file__)).parent
    usable = tuple(info.usable_isas())
    cap = os.environ.get(ISA_VARIABLE, "").strip().lower() or ISAS[-1]
    isa = None
    if cap in ISAS:
        isa = [name for name in usable if ISAS.index(name) <= ISAS.index(cap)][-1]
        cpu_error = _load(folder / f"temporal_fast_cpu_{isa}.so")
    else:
        cpu_error = f"{ISA_VARIABLE} is {cap!r}, not one of {', '.join(ISAS)}"
    build = info.build()
    cuda_error = _load(folder / "temporal_fast_cuda.so") if build["cuda"] else "built without nvcc"
    if cpu_error:
        return Libraries(None, usable, build, cpu_error, cuda_error)
    return Libraries(isa, usable, build, None, cuda_error, tuple(info.fast_precisions(isa)))


def _load(path: Path) -> str | None:
    try:
        torch.ops.load_library(str(path))
    except OSError as error:
        return f"cannot load {path.name}: {error.__cause__ or error}"
    return None

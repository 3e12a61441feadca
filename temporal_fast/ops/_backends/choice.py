"""Chooses which implementation of an op runs."""

import contextlib
import importlib.util
import os
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from ..._errors import TemporalFastWarning
from ..._kernel_support.torch_compat import in_forward_mode, in_transform
from .history import Choice
from .libraries import load_libraries
from .registry import CUDA_OPS, OPS, TRANSFORMABLE

BACKENDS = ("auto", "reference", "native", "triton", "cuda")
LIBRARIES = load_libraries()
_CPU_ERROR = LIBRARIES.cpu_error
_CUDA_ERROR = LIBRARIES.cuda_error
_TRITON_ERROR = None if importlib.util.find_spec("triton") else "triton is not installed"
_INTERPRETING = os.environ.get("TRITON_INTERPRET") == "1"

if _CPU_ERROR:
    warnings.warn(
        f"temporal_fast runs its slow reference ops on the CPU: {_CPU_ERROR}",
        TemporalFastWarning,
        stacklevel=2,
    )


class _Plain(threading.local):
    wanted = False


_choice, _plain = Choice(), _Plain()


@contextlib.contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Choose the backend of the ops that this thread calls inside the block.

    A backward pass runs on the backend of its forward pass.

    Args:
        name: "auto" takes C++ on a CPU, Triton on a GPU, and plain PyTorch where neither can
            run, or where a Triton kernel fails the check of its first use.
            "native" raises instead of falling back. "reference" is plain PyTorch. "triton"
            also takes CPU tensors under `TRITON_INTERPRET=1`. "cuda" takes the CUDA C++ kernel of
            the ops that have one, and Triton for the rest.
    """
    if name not in BACKENDS:
        raise ValueError(f"name must be one of {', '.join(BACKENDS)}; got {name!r}")
    previous = _choice.backend, _choice.made_in_pass
    _choice.change(name)
    try:
        yield
    finally:
        _choice.change(*previous)


@contextlib.contextmanager
def plain_pytorch() -> Iterator[None]:
    """Run the ops as "auto" does where there are no kernels, which is PyTorch at its fastest."""
    _plain.wanted = True
    try:
        with use_backend("auto"):
            yield
    finally:
        _plain.wanted = False


def current_backend() -> str:
    """The name that `use_backend` has set for this thread, or for the pass that it recomputes."""
    return _choice.current()


def _gpu_obstacle(device: torch.device) -> str | None:
    if torch.version.hip is not None or torch.cuda.get_device_properties(device).major < 8:
        return "the kernels need an NVIDIA GPU of compute capability 8.0 or later"
    return None


def _resolve(op: str, device: torch.device) -> tuple[str, str | None]:
    """The implementation that the current choice asks for, and why it cannot run, if so."""
    if device.type == "meta":
        return "cpp", None  # only the outputs' shapes are computed, which needs no library
    backend = _choice.current()
    if backend == "reference" or _plain.wanted:
        return "reference", None
    if in_forward_mode():
        return backend, "only the reference has forward-mode derivatives"
    if device.type == "cuda":
        if backend == "cuda" and op in CUDA_OPS:
            return "cuda", _gpu_obstacle(device) or _CUDA_ERROR
        return "triton", _gpu_obstacle(device) or _TRITON_ERROR
    if device.type != "cpu" or backend == "cuda":
        return backend, f"it has no kernels for {device.type} tensors"
    if backend == "triton":
        return "triton", _TRITON_ERROR if _INTERPRETING else "CPU tensors need TRITON_INTERPRET=1"
    return "cpp", _CPU_ERROR


def choose(op: str, device: torch.device) -> str:
    """One of "cpp", "triton", "cuda" and "reference"."""
    implementation, obstacle = _resolve(op, device)
    if obstacle is None:
        return implementation
    backend = _choice.current()
    if backend != "auto":
        raise RuntimeError(f"the {backend} backend cannot run {op}: {obstacle}")
    return "reference"


def chooses_cpp() -> bool:
    """Whether `choose` gives "cpp" on a CPU, for callers who count microseconds."""
    return _choice.current() in ("auto", "native") and not (
        _CPU_ERROR or _plain.wanted or in_forward_mode()
    )


def fallback_reason(device: torch.device, op: str = OPS[0]) -> str | None:
    """Why the chosen backend's kernels cannot run on `device`, if they cannot."""
    return _resolve(op, device)[1]


class _UnderTransforms:
    """Stands for a `torch.ops` namespace inside `torch.func`."""

    def __init__(self, namespace: Any) -> None:
        self._namespace = namespace

    def __getattr__(self, name: str) -> Any:
        return TRANSFORMABLE.get((self._namespace.name, name)) or getattr(self._namespace, name)


def kernels(implementation: str) -> Any:
    """The `torch.ops` namespace of an implementation other than the reference."""
    if implementation == "cpp":
        namespace = torch.ops.temporal_fast
    elif implementation == "triton":
        namespace = torch.ops.temporal_fast_triton
    else:
        namespace = torch.ops.temporal_fast_cuda
    return _UnderTransforms(namespace) if in_transform() else namespace


def backend_report() -> dict[str, Any]:
    """Describe the build, and the backend of each op on each device with any fallback's reason."""
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]

    def describe(op: str, device_type: str) -> dict[str, str | None]:
        implementation, obstacle = _resolve(op, torch.device(device_type))
        return {"backend": "reference" if obstacle else implementation, "reason": obstacle}

    return {
        "instruction_set": LIBRARIES.isa,
        "usable_instruction_sets": list(LIBRARIES.usable_isas),
        "build": dict(LIBRARIES.build),
        "unavailable": {"cpp": _CPU_ERROR, "triton": _TRITON_ERROR, "cuda": _CUDA_ERROR},
        "ops": {op: {device: describe(op, device) for device in devices} for op in OPS},
    }

"""Checks each variant of the Triton kernels against the reference before "auto" relies on it."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from operator import index
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._errors import TemporalFastWarning
from ..._kernel_support import verdicts
from ..._kernel_support.checks import needs_gradient
from ..._kernel_support.gpu import is_capturing
from ..._kernel_support.torch_compat import assume_constant_result
from .choice import current_backend
from .trials import TOLERANCES, TRIALS, Draw, Trial, error_of, tolerance, uses_tf32


class _Variant(NamedTuple):
    op: str
    device: torch.device
    dtype: torch.dtype
    tf32: bool
    gradients: bool
    sizes: tuple[tuple[str, Any], ...]


_faults: dict[_Variant, str | None] = {}
_warned: set[tuple[str, str]] = set()
_lock = threading.Lock()


def verified(
    implementation: str, trial: Trial, like: Tensor, *others: Tensor | None, **sizes: Any
) -> str:
    """`implementation`, or "reference" if "auto" chose Triton and this variant fails its check.

    Args:
        implementation: What `choose` gave.
        trial: The op's trial.
        like: The op's data, which gives the device and the dtype.
        *others: Any other data that may need a gradient.
        **sizes: The trial's keywords: numbers, flags, and parameters, which stand for their shapes.
    """
    if implementation != "triton" or current_backend() != "auto" or like.dtype not in TOLERANCES:
        return implementation
    tensors = [size for size in sizes.values() if isinstance(size, Tensor)]
    gradients = needs_gradient(like, *others, *tensors)
    named = tuple([(name, _constant(size)) for name, size in sizes.items()])
    passes = _passes(trial.__name__, like.device, like.dtype, gradients, named)
    return implementation if passes else "reference"


vetted = verified


def any_failed() -> bool:
    """Whether some op has fallen back in this process."""
    return bool(_warned)


def _constant(size: Any) -> Any:
    """`index`, unlike `int`, fixes a size that torch.compile has left symbolic."""
    if isinstance(size, Tensor):
        return tuple([index(length) for length in size.shape])
    return size if size is None or isinstance(size, bool) else index(size)


@assume_constant_result
def _passes(
    op: str, device: torch.device, dtype: torch.dtype, gradients: bool, sizes: tuple[Any, ...]
) -> bool:
    variant = _Variant(op, device, dtype, uses_tf32(device, dtype), gradients, sizes)
    if variant not in _faults:
        if device.type == "meta" or is_capturing(device):
            return True
        with _lock:
            if variant not in _faults:
                _faults[variant] = _find_fault(variant)
                _warn(variant)
    return _faults[variant] is None


def _find_fault(variant: _Variant) -> str | None:
    """An error is not kept on disk, since its cause, such as a missing compiler, may be mended."""
    try:
        question = repr(variant._replace(device=torch.device(variant.device.type)))
        error = verdicts.recall(variant.device, question)
        if not isinstance(error, float):
            # A new thread has none of the caller's modes: autocast, no_grad, fake tensors, hooks.
            with ThreadPoolExecutor(1) as thread:
                error = thread.submit(_measure, variant).result()
            verdicts.remember(variant.device, question, error)
    except torch.OutOfMemoryError:
        raise
    except Exception as failure:
        return describe_failure(failure)
    if error <= tolerance(variant.device, variant.dtype):
        return None
    return f"it disagrees with the reference, by {error:.2g} of the result"


def _measure(variant: _Variant) -> float:
    draw = Draw(variant.device, variant.dtype, 1, variant.gradients)
    # The caller may be autograd's own thread for the device, as under checkpointing.
    with torch.autograd.set_multithreading_enabled(False):
        return error_of(TRIALS[variant.op], "triton", draw, **dict(variant.sizes))


def describe_failure(failure: Exception) -> str:
    """One line. Triton's errors quote the kernel's source first, and end with the cause."""
    lines = str(failure).strip().splitlines() or [""]
    return f"{type(failure).__name__}: {lines[-1].strip()}"


def _warn(variant: _Variant) -> None:
    fault = _faults[variant]
    if fault is None or (variant.op, fault) in _warned:
        return
    _warned.add((variant.op, fault))
    dtype = str(variant.dtype).removeprefix("torch.")
    warnings.warn(
        f"{variant.op} in {dtype} falls back to slower code: its kernel failed a check on "
        f"{variant.device} ({fault}). Please report this, with the output of "
        "`temporal-fast info --check`",
        TemporalFastWarning,
        stacklevel=5,
    )

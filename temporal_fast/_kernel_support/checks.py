"""Argument checks that the ops share."""

import contextlib
from typing import Any

import torch
from torch import Tensor

from .torch_compat import assert_async, in_transform

_HALF = (torch.float16, torch.bfloat16)


def check_shape(name: str, tensor: Tensor, *shape: int | str) -> None:
    """A string in `shape` names a size that may be anything."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor; got {type(tensor).__name__}")
    matches = tensor.dim() == len(shape)
    for wanted, size in zip(shape, tensor.shape, strict=False):
        matches = matches and (isinstance(wanted, str) or wanted == size)
    if not matches:
        expected = ", ".join(str(size) for size in shape)
        raise ValueError(f"{name} must have shape [{expected}]; got {list(tensor.shape)}")


def check_device(name: str, tensor: Tensor, device: torch.device) -> None:
    if tensor.device != device:
        raise ValueError(f"{name} must be on device {device}; got {tensor.device}")


def check_index(name: str, index: Tensor, device: torch.device | None, *shape: int | str) -> None:
    check_shape(name, index, *shape)
    if index.dtype != torch.int64:
        raise TypeError(f"{name} must have dtype torch.int64 or torch.int32; got {index.dtype}")
    if device is not None:
        check_device(name, index, device)


def widened(index: Any) -> Any:
    """int32 indices as int64. Anything else is left for `check_index` to judge."""
    if isinstance(index, Tensor) and index.dtype == torch.int32:
        return index.long()
    return index


def check_offsets(offsets: Tensor, device: torch.device) -> None:
    check_index("offsets", offsets, device, "B + 1")
    if offsets.shape[0] == 0:
        raise ValueError("offsets must hold at least one entry, the 0 that starts the batch")


def check_graph(graph: Any, kind: type[Any], like: Tensor | None) -> None:
    if not isinstance(graph, kind):
        raise TypeError(f"graph must be an ops.{kind.__name__}; got {type(graph).__name__}")
    if isinstance(like, Tensor) and graph.device != like.device:
        raise ValueError(f"graph is on device {graph.device}; move it with .to('{like.device}')")


def check_range(name: str, index: Tensor, stop: int, start: int = 0) -> None:
    """Reads values, so it belongs inside an opaque op or on the reference path."""
    if index.numel():
        low, high = (int(bound) for bound in index.aminmax())
        if low < start or high >= stop:
            found = low if low < start else high
            raise ValueError(f"{name} holds {found}, out of range [{start}, {stop})")


def check_offset_values(
    offsets: Tensor, total: int, name: str = "offsets", unit: str = "tokens"
) -> None:
    """Reads values, like `check_range`."""
    if len(offsets) == 0 or not _rises(offsets, total):
        raise ValueError(f"{name} must rise from 0 to {total}, the number of {unit}")


def _rises(offsets: Tensor, total: int) -> Tensor:
    return (offsets[0] == 0) & (offsets[-1] == total) & (offsets[1:] >= offsets[:-1]).all()


def _can_read(tensor: Tensor) -> bool:
    """Whether reading values waits for no device, and breaks no compiled graph."""
    return tensor.is_cpu and not torch.compiler.is_compiling()


def assert_range(name: str, index: Tensor, stop: int) -> None:
    """`check_range` on a CPU. A GPU asserts on the device, as torch's own indexing does."""
    if _can_read(index):
        check_range(name, index, stop)
    else:
        assert_async(((index >= 0) & (index < stop)).all(), f"{name} is out of range")


def assert_offset_values(
    offsets: Tensor, total: int, name: str = "offsets", unit: str = "tokens"
) -> None:
    """`check_offset_values`, in the manner of `assert_range`."""
    if _can_read(offsets) or offsets.shape[0] == 0:
        check_offset_values(offsets, total, name, unit)
    else:
        assert_async(_rises(offsets, total), f"{name} must rise from 0 to the number of {unit}")


def check_probability(name: str, probability: float) -> None:
    if not 0 <= probability <= 1:
        raise ValueError(f"{name} must be in [0, 1]; got {probability}")


def floats(implementation: str, tensors: dict[str, Tensor | None]) -> list[Tensor]:
    """Check that the tensors share the first one's device and dtype, after autocast's casts.

    Absent tensors stay `None`. The C++ kernels take their data in float32, so that is what
    autocast on a CPU gives.
    """
    first_name = next(iter(tensors))
    first = tensors[first_name]
    assert first is not None
    device, dtype = first.device, first.dtype
    casting = dtype != torch.float64 and autocasting(device)
    if casting:
        dtype = torch.float32 if device.type == "cpu" else torch.get_autocast_dtype(device.type)
    results: list = []
    for name, tensor in tensors.items():
        if tensor is not None:
            check_device(name, tensor, device)
            if not tensor.is_floating_point():
                raise TypeError(f"{name} must have a floating-point dtype; got {tensor.dtype}")
            if casting:
                tensor = tensor.to(dtype)
            elif tensor.dtype != dtype:
                raise TypeError(
                    f"{name} must have the dtype of {first_name}, {dtype}; got {tensor.dtype}"
                )
        results.append(tensor)
    if implementation != "reference" and device.type != "meta":
        extra = (torch.float64,) if implementation == "cpp" else _HALF
        if dtype != torch.float32 and dtype not in extra:
            raise TypeError(
                f"{first_name} has dtype {dtype}, which the {implementation} kernels lack; "
                'convert it to float32 or run under use_backend("reference")'
            )
    return results


def autocasting(device: torch.device) -> bool:
    return device.type in ("cpu", "cuda", "mps") and torch.is_autocast_enabled(device.type)


def without_autocast(device: torch.device) -> contextlib.AbstractContextManager:
    """For the reference, whose arguments `floats` has already cast."""
    if autocasting(device):
        return torch.autocast(device.type, enabled=False)
    return contextlib.nullcontext()


def exporting_to_onnx() -> bool:
    """The cheap questions come first, since the last one imports the exporter."""
    tracing = torch.compiler.is_exporting() or torch.jit.is_tracing()
    return tracing and torch.onnx.is_in_onnx_export()


def needs_gradient(*tensors: Tensor | None) -> bool:
    """Whether a backward pass may follow. `vmap` hides that a tensor requires a gradient."""
    if not torch.is_grad_enabled():
        return False
    return in_transform() or any(t is not None and t.requires_grad for t in tensors)

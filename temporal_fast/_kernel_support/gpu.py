"""What the Triton and CUDA C++ backends share on the host. It does not import Triton."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .checks import without_autocast

LSTM_SEQUENCES = 8  # in one program of the recurrence


class Chip(NamedTuple):
    multiprocessors: int
    capability: int


@functools.cache
def chip(device: torch.device) -> Chip:
    if device.type != "cuda":
        return Chip(2, 90)  # so that small inputs make the interpreter's programs take turns
    found = torch.cuda.get_device_properties(device)
    return Chip(found.multi_processor_count, 10 * found.major + found.minor)


def multiprocessors(device: torch.device) -> int:
    return chip(device).multiprocessors


def most_sequences_at_once(device: torch.device) -> int:
    """How many sequences leave a multiprocessor for each program of both directions."""
    return multiprocessors(device) // 2 * LSTM_SEQUENCES


def few_sequences(batch: int, device: torch.device) -> bool:
    """Whether the LSTM takes its variant for small batches."""
    return batch <= most_sequences_at_once(device)


def is_capturing(device: torch.device) -> bool:
    """Whether a CUDA graph is being recorded, during which the host must not wait for the GPU."""
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run an op on contiguous tensors, on the device of its first one, outside autocast."""

    @functools.wraps(function)
    def guarded(*arguments: Any) -> Any:
        device = arguments[0].device
        dense = [a.contiguous() if isinstance(a, Tensor) else a for a in arguments]
        with without_autocast(device):
            if device.type != "cuda" or device.index == torch.cuda.current_device():
                return function(*dense)
            with torch.cuda.device(device):
                return function(*dense)

    return guarded


def wide_empty(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.float32)


def wide_product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` in float32. For a half-precision result cuBLAS may add partial sums in half."""
    if a.is_cuda and a.dtype != torch.float32 and a.numel() and b.numel():
        return torch.mm(a, b, out_dtype=torch.float32)
    return a.float() @ b.float()


def classifier_input(
    pooled: Tensor, positions: Tensor | None, mask: Tensor | None, width: int
) -> Tensor:
    """The head's `[u, p]` after dropout, `[B, width]`. A position out of range sets nothing."""
    u = pooled.flatten(1)
    features = torch.nn.functional.pad(u, (0, width - u.shape[1]))
    if positions is not None:
        bins = torch.arange(width - u.shape[1], device=u.device)
        features[:, u.shape[1] :] = positions[:, None] == bins
    return features if mask is None else features * mask


def pooled_gradient(
    grad_logits: Tensor, mask: Tensor | None, out_weight: Tensor, width: int
) -> Tensor:
    """The gradient of the head's `u`, `[B, width]`."""
    grad = grad_logits @ out_weight[:, :width]
    return grad if mask is None else grad.mul_(mask[:, :width])


def classifier_gradients(
    grad_logits: Tensor,
    pooled: Tensor,
    positions: Tensor | None,
    mask: Tensor | None,
    out_weight: Tensor,
) -> tuple[Tensor, Tensor]:
    """The gradients of the head's out_weight and out_bias."""
    features = classifier_input(pooled, positions, mask, out_weight.shape[1])
    return wide_product(grad_logits.T, features).to(out_weight.dtype), grad_logits.sum(0)


def requested_keys(h: Tensor, weight: Tensor, bias: Tensor | None, requested: bool) -> Tensor:
    """The pooling ops' keys, `[T, K]`, or none of their rows if they are not requested."""
    if not requested:
        return h.new_empty(0, len(weight))
    return torch.nn.functional.linear(h, weight, bias).tanh_()

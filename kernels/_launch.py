"""Starts kernels and sizes their tiles."""

import functools
from typing import Any

import torch
import triton
from torch import Tensor

from .._kernel_support import gpu
from .._kernel_support.checks import assert_offset_values
from .._kernel_support.gpu import multiprocessors as multiprocessors

INTERPRETING = triton.knobs.runtime.interpret
FORWARD_TOKENS = 64
# For the on-chip kernels. Without a stated limit, ptxas spills to stay well below it.
ALL_REGISTERS = 255
# The compute capabilities on which a program may use more than 99 KiB of shared memory.
LARGE_SHARED_MEMORY = (80, 87, 90, 100, 103)


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    """Raises `triton.OutOfResources`, before anything runs, if the chip is too small."""
    if 0 in grid:
        return
    if INTERPRETING:
        import numpy as np  # the interpreter's own dependency, which a GPU does without

        # Masked lanes overflow and divide by zero, which a GPU does silently.
        with np.errstate(all="ignore"):
            kernel[grid](*arguments, **constants)
    else:
        # Fused multiply-adds are Triton's default only up to 3.9.
        kernel[grid](*arguments, enable_fp_fusion=True, **constants)


def cdiv(size: int, block: int) -> int:
    # Triton's own costs microseconds on the host.
    return -(-size // block)


@functools.cache
def padded(size: int, least: int = 16) -> int:
    """The power of two that holds `size`. A matrix product needs at least 16."""
    return max(least, 1 << max(size - 1, 0).bit_length())


def is_half(tensor: Tensor) -> bool:
    return tensor.element_size() == 2


def product_tile(like: Tensor, columns: int, depth: int) -> tuple[int, int]:
    """The columns and depth of a product's tile. float32 needs more registers an element."""
    most_columns, most_depth = (128, 64) if is_half(like) else (64, 16)
    return min(padded(columns), most_columns), min(padded(depth), most_depth)


def fits_on_chip(like: Tensor, *widths: int) -> bool:
    """Whether a program can hold whole weight matrices of these widths."""
    return min(widths) > 0 and max(widths) <= (128 if is_half(like) else 32)


def uses_tf32(like: Tensor) -> bool:
    if like.dtype != torch.float32 or INTERPRETING:
        return False
    return torch.backends.cuda.matmul.fp32_precision == "tf32"


def backward_tokens(device: torch.device) -> int:
    """The tokens in a tile of on-chip pooling's backward pass. Only Hopper multiplies straight
    from shared memory; elsewhere the operands of a larger tile would not fit in registers."""
    return 64 if gpu.chip(device).capability == 90 else 32


def backward_stages(device: torch.device) -> int:
    """The tiles in flight in on-chip pooling's backward pass. Three need over 99 KiB."""
    return 3 if gpu.chip(device).capability in LARGE_SHARED_MEMORY else 2


def check_sequences(offsets: Tensor, num_tokens: int) -> None:
    """The kernels clamp the offsets too, so memory is safe whatever they hold."""
    if num_tokens and len(offsets) == 1:
        raise ValueError(f"offsets must rise from 0 to {num_tokens}, the number of tokens")
    assert_offset_values(offsets, num_tokens)


def sum_partials(partials: Tensor, dtype: torch.dtype, *shapes: tuple[int, ...]) -> list[Tensor]:
    """Add up one float32 row a program, and cut the total into tensors of these shapes."""
    parts = partials.sum(0).split([torch.Size(shape).numel() for shape in shapes])
    return [
        part.view(shape).to(dtype, copy=True) for part, shape in zip(parts, shapes, strict=True)
    ]

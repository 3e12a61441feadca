"""Self-attention pooling, over ragged sequences and over windows with a classifier."""

from typing import Literal, overload

import torch
from torch import Tensor

from .. import reference
from .._kernel_support.checks import (
    check_device,
    check_index,
    check_offset_values,
    check_offsets,
    check_range,
    check_shape,
    exporting_to_onnx,
    floats,
    needs_gradient,
    widened,
    without_autocast,
)
from . import _trials
from ._backends.choice import choose, kernels
from ._backends.first_use import verified


def _checked_keys(
    h: Tensor, key_weight: Tensor, key_bias: Tensor | None, queries: Tensor
) -> dict[str, Tensor | None]:
    check_shape("key_weight", key_weight, "K", h.shape[-1])
    if key_bias is not None:
        check_shape("key_bias", key_bias, key_weight.shape[0])
    check_shape("queries", queries, "R", key_weight.shape[0])
    return {"h": h, "key_weight": key_weight, "key_bias": key_bias, "queries": queries}


def _implementation(op: str, h: Tensor) -> str:
    """ONNX knows only standard operators."""
    return "reference" if exporting_to_onnx() else choose(op, h.device)


def _saves_keys(implementation: str, *tensors: Tensor | None) -> bool:
    # A GPU computes the keys again faster than it reads them back; a CPU does not.
    return implementation == "cpp" and needs_gradient(*tensors)


@overload
def attention_pool(
    h: Tensor,
    offsets: Tensor,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    *,
    return_weights: Literal[False] = False,
) -> Tensor: ...
@overload
def attention_pool(
    h: Tensor,
    offsets: Tensor,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    *,
    return_weights: Literal[True],
) -> tuple[Tensor, Tensor]: ...
@overload
def attention_pool(
    h: Tensor,
    offsets: Tensor,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    *,
    return_weights: bool,
) -> Tensor | tuple[Tensor, Tensor]: ...
def attention_pool(
    h: Tensor,
    offsets: Tensor,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    *,
    return_weights: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Pool each sequence with `softmax(queries . tanh(key_weight h + key_bias))`.

    Args:
        h: `[T, D]`, the tokens of all sequences.
        offsets: `[B + 1]` integers; sequence b is `h[offsets[b]:offsets[b + 1]]`.
        key_weight: `[K, D]`.
        key_bias: `[K]` or `None`.
        queries: `[R, K]`, one a hop.
        return_weights: Also return the attention, `[T, R]`.

    Returns:
        `[B, R, D]`; an empty sequence gives zeros.
    """
    check_shape("h", h, "T", "D")
    offsets = widened(offsets)
    check_offsets(offsets, h.device)
    implementation = _implementation("attention_pool", h)
    h, *keys = floats(implementation, _checked_keys(h, key_weight, key_bias, queries))
    implementation = verified(
        implementation,
        _trials.attention_pool,
        h,
        key_weight=key_weight,
        key_bias=key_bias,
        queries=queries,
        return_weights=return_weights,
    )
    if implementation == "reference":
        if not exporting_to_onnx():
            check_offset_values(offsets, h.shape[0])
        with without_autocast(h.device):
            pooled, weights = reference.attention_pool(h, offsets, *keys)
    else:
        save = _saves_keys(implementation, h, *keys)
        pooled, weights, _ = kernels(implementation).attention_pool(h, offsets, *keys, save)
    return (pooled, weights.to(h.dtype)) if return_weights else pooled


@overload
def position_attention_logits(
    h: Tensor,
    positions: Tensor | None,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    out_weight: Tensor,
    out_bias: Tensor | None,
    *,
    dropout_mask: Tensor | None = None,
    return_weights: Literal[False] = False,
) -> Tensor: ...
@overload
def position_attention_logits(
    h: Tensor,
    positions: Tensor | None,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    out_weight: Tensor,
    out_bias: Tensor | None,
    *,
    dropout_mask: Tensor | None = None,
    return_weights: Literal[True],
) -> tuple[Tensor, Tensor]: ...
@overload
def position_attention_logits(
    h: Tensor,
    positions: Tensor | None,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    out_weight: Tensor,
    out_bias: Tensor | None,
    *,
    dropout_mask: Tensor | None = None,
    return_weights: bool,
) -> Tensor | tuple[Tensor, Tensor]: ...
def position_attention_logits(
    h: Tensor,
    positions: Tensor | None,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    out_weight: Tensor,
    out_bias: Tensor | None,
    *,
    dropout_mask: Tensor | None = None,
    return_weights: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Pool each window into `u`, append its one-hot position `p`, and classify `[u, p]`.

    Args:
        h: `[B, l, D]`.
        positions: `[B]` indices of the one-hot, or `None` for a `p` of zeros.
        key_weight: `[K, D]`.
        key_bias: `[K]` or `None`.
        queries: `[R, K]`, one a hop.
        out_weight: `[C, R * D + P]`.
        out_bias: `[C]` or `None`.
        dropout_mask: `[B, R * D + P]`, a constant that multiplies `[u, p]`; scale it yourself.
        return_weights: Also return the attention, `[B, l, R]`.

    Returns:
        The logits, `[B, C]`.
    """
    check_shape("h", h, "B", "l", "D")
    tensors = _checked_keys(h, key_weight, key_bias, queries)
    check_shape("out_weight", out_weight, "C", "R * D + P")
    num_positions = out_weight.shape[1] - queries.shape[0] * h.shape[2]
    if num_positions < 0:
        raise ValueError(
            f"out_weight must have at least R * D = {queries.shape[0] * h.shape[2]} columns; "
            f"got {out_weight.shape[1]}"
        )
    if out_bias is not None:
        check_shape("out_bias", out_bias, out_weight.shape[0])
    positions = widened(positions)
    if positions is not None:
        check_index("positions", positions, h.device, h.shape[0])
    implementation = _implementation("position_attention_logits", h)
    h, *rest = floats(implementation, {**tensors, "out_weight": out_weight, "out_bias": out_bias})
    if dropout_mask is not None:
        check_shape("dropout_mask", dropout_mask, h.shape[0], out_weight.shape[1])
        check_device("dropout_mask", dropout_mask, h.device)
        if dropout_mask.requires_grad and torch.is_grad_enabled():
            raise ValueError("dropout_mask is a constant and must not require a gradient")
        dropout_mask = dropout_mask.to(h.dtype)

    key_weight, key_bias, queries, out_weight, out_bias = rest
    implementation = verified(
        implementation,
        _trials.position_attention_logits,
        h,
        length=h.shape[1],
        key_weight=key_weight,
        key_bias=key_bias,
        queries=queries,
        out_weight=out_weight,
        out_bias=out_bias,
        placed=positions is not None,
        dropout=dropout_mask is not None,
        return_weights=return_weights,
    )
    arguments = (h, positions, key_weight, key_bias, queries, out_weight, out_bias, dropout_mask)
    if implementation == "reference":
        if positions is not None and not exporting_to_onnx():
            check_range("positions", positions, num_positions)
        with without_autocast(h.device):
            logits, weights = reference.position_attention_logits(*arguments)
    else:
        save = _saves_keys(implementation, h, *rest)
        logits, weights, _ = kernels(implementation).position_attention_logits(*arguments, save)
    return (logits, weights.to(h.dtype)) if return_weights else logits

"""The position head: one kernel of `_windows` where it fits, else pooling and a cuBLAS product."""

import contextlib
from typing import NamedTuple

import torch
import triton
from torch import Tensor

from ..._kernel_support.checks import check_range
from ..._kernel_support.gpu import (
    classifier_gradients,
    classifier_input,
    entry_point,
    pooled_gradient,
    requested_keys,
    wide_empty,
    wide_product,
)
from .._launch import (
    ALL_REGISTERS,
    FORWARD_TOKENS,
    backward_tokens,
    cdiv,
    fits_on_chip,
    launch,
    multiprocessors,
    padded,
    sum_partials,
    uses_tf32,
)
from .attention_pool import pool, pool_backward
from .on_chip import backward_warps, key_sizes
from .position_head_fused import windows_backward_kernel, windows_kernel


class Sizes(NamedTuple):
    """The head's sizes, and the powers of two that a tile pads them to."""

    hops: int
    keys: int
    width: int
    units: int  # keys, padded
    columns: int  # width, padded
    length: int
    span: int  # length, padded
    windows: int  # in a tile
    classes: int
    features: int  # the classifier's inputs
    bins: int  # positions and one more, padded
    slot_hops: int
    output_hops: int
    output_classes: int
    tf32: bool


def _sizes(
    h: Tensor, key_weight: Tensor, queries: Tensor, out_weight: Tensor, tokens: int
) -> Sizes | None:
    """None if the head does not fit in a tile."""
    (_, length, width), hops, (classes, features) = h.shape, len(queries), out_weight.shape
    if not fits_on_chip(h, width, *queries.shape, classes) or not 0 < length <= tokens:
        return None
    windows, bins = tokens // padded(length), padded(features - hops * width + 1)
    slot_hops, output_hops = padded(hops, 16 // windows), padded(hops, 1)
    output_classes = padded(classes, max(16 // output_hops, 1))
    if max(windows * slot_hops, output_hops * output_classes) > 32 or bins > 128:
        return None
    return Sizes(
        *key_sizes(key_weight, queries),
        *(length, padded(length), windows, classes, features, bins),
        *(slot_hops, output_hops, output_classes, uses_tf32(h)),
    )


def _window_offsets(h: Tensor) -> Tensor:
    return torch.arange(len(h) + 1, device=h.device) * h.shape[1]


@entry_point
def position_attention_logits(
    h: Tensor,
    positions: Tensor | None,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    out_weight: Tensor,
    out_bias: Tensor | None,
    mask: Tensor | None,
    save_keys: bool,
) -> tuple[Tensor, ...]:
    (batch, length, width), hops, (classes, features) = h.shape, len(queries), out_weight.shape
    if positions is not None and h.device.type == "cpu":
        check_range("positions", positions, features - hops * width)
    keys = requested_keys(h.flatten(0, 1), key_weight, key_bias, save_keys)

    if sizes := _sizes(h, key_weight, queries, out_weight, FORWARD_TOKENS):
        with contextlib.suppress(triton.OutOfResources):
            logits, weights = h.new_empty(batch, classes), wide_empty(h, batch, length, hops)
            launch(
                windows_kernel,
                (min(cdiv(batch, sizes.windows), 2 * multiprocessors(h.device)),),
                *(h, positions, key_weight, key_bias, queries, out_weight, out_bias, mask),
                *(logits, weights, batch, sizes),
                num_stages=3,
            )
            return logits, weights, keys

    pooled, weights = pool(h.flatten(0, 1), _window_offsets(h), key_weight, key_bias, queries)
    logits = wide_product(classifier_input(pooled, positions, mask, features), out_weight.T)
    if out_bias is not None:
        logits += out_bias
    return logits.to(h.dtype), weights.view(batch, length, hops), keys


@entry_point
def position_attention_logits_backward(
    grad_logits: Tensor,
    grad_weights: Tensor | None,
    weights: Tensor,
    keys: Tensor,
    h: Tensor,
    positions: Tensor | None,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    out_weight: Tensor,
    out_bias: Tensor | None,
    mask: Tensor | None,
) -> tuple[Tensor, ...]:
    (batch, _, width), hops = h.shape, len(queries)
    if sizes := _sizes(h, key_weight, queries, out_weight, backward_tokens(h.device)):
        with contextlib.suppress(triton.OutOfResources):
            warps = backward_warps(key_weight)
            programs = min(cdiv(batch, sizes.windows), 8 // warps * multiprocessors(h.device))
            shapes = (key_weight.shape, (sizes.keys,), queries.shape)
            shapes += (out_weight.shape, (sizes.classes,))
            grad_h = h.new_empty(h.shape)
            partials = wide_empty(h, programs, sum(torch.Size(s).numel() for s in shapes))
            launch(
                windows_backward_kernel,
                (programs,),
                *(grad_logits, grad_weights, weights, h, positions, key_weight, key_bias, queries),
                *(out_weight, mask, grad_h, partials, batch, sizes),
                num_warps=warps,
                maxnreg=ALL_REGISTERS,
                num_stages=3,
            )
            return grad_h, *sum_partials(partials, h.dtype, *shapes)

    grad_pooled = pooled_gradient(grad_logits, mask, out_weight, hops * width)
    grad_h, *grad_keys = pool_backward(
        *(grad_pooled, grad_weights, weights, h.flatten(0, 1), _window_offsets(h)),
        *(key_weight, key_bias, queries),
    )
    pooled = weights.mT.to(h.dtype) @ h
    grad_classifier = classifier_gradients(grad_logits, pooled, positions, mask, out_weight)
    return grad_h.view(h.shape), *grad_keys, *grad_classifier

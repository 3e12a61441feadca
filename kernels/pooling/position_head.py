"""The position head: one fused kernel where it fits, else pooling and a cuBLAS product."""

import contextlib
from typing import NamedTuple

import torch
import triton
from torch import Tensor

from ..._kernel_support.checks import assert_range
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
    backward_stages,
    backward_tokens,
    cdiv,
    fits_on_chip,
    launch,
    multiprocessors,
    padded,
    sum_partials,
    uses_tf32,
)
from .._tuning import launch_tuned
from .attention_pool import pool, pool_backward
from .on_chip import FORWARD_TILINGS, backward_warps
from .position_head_fused import position_head_backward_kernel, position_head_kernel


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
    keys = key_weight.shape[0]
    return Sizes(
        hops=hops,
        keys=keys,
        width=width,
        units=padded(keys),
        columns=padded(width),
        length=length,
        span=padded(length),
        windows=windows,
        classes=classes,
        features=features,
        bins=bins,
        slot_hops=slot_hops,
        output_hops=output_hops,
        output_classes=output_classes,
        tf32=uses_tf32(h),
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
    if positions is not None:
        assert_range("positions", positions, features - hops * width)
    keys = requested_keys(h.flatten(0, 1), key_weight, key_bias, save_keys)

    if sizes := _sizes(h, key_weight, queries, out_weight, FORWARD_TOKENS):
        with contextlib.suppress(triton.OutOfResources):
            logits, weights = h.new_empty(batch, classes), wide_empty(h, batch, length, hops)
            launch_tuned(
                position_head_kernel,
                lambda tiling: (min(cdiv(batch, sizes.windows), 2 * multiprocessors(h.device)),),
                FORWARD_TILINGS,
                [logits, weights],
                h=h,
                positions=positions,
                key_weight=key_weight,
                key_bias=key_bias,
                queries=queries,
                out_weight=out_weight,
                out_bias=out_bias,
                mask=mask,
                logits=logits,
                weights=weights,
                batch=batch,
                S=sizes,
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
                position_head_backward_kernel,
                (programs,),
                grad_logits=grad_logits,
                grad_weights=grad_weights,
                weights=weights,
                h=h,
                positions=positions,
                key_weight=key_weight,
                key_bias=key_bias,
                queries=queries,
                out_weight=out_weight,
                mask=mask,
                grad_h=grad_h,
                partials=partials,
                batch=batch,
                S=sizes,
                num_warps=warps,
                maxnreg=ALL_REGISTERS,
                num_stages=backward_stages(h.device),
            )
            return grad_h, *sum_partials(partials, h.dtype, *shapes)

    grad_pooled = pooled_gradient(grad_logits, mask, out_weight, hops * width)
    grad_h, *grad_keys = pool_backward(
        grad_pooled,
        grad_weights,
        weights,
        h.flatten(0, 1),
        _window_offsets(h),
        key_weight,
        key_bias,
        queries,
    )
    pooled = weights.mT.to(h.dtype) @ h
    grad_classifier = classifier_gradients(grad_logits, pooled, positions, mask, out_weight)
    return grad_h.view(h.shape), *grad_keys, *grad_classifier

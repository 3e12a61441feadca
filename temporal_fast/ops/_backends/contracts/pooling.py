"""The attention pooling ops."""

from typing import Any

from torch import Tensor

from .family import Family, Gradients, Rule, like, where_needed, wide

FAMILY = Family()
_KEYS = "Tensor key_weight, Tensor? key_bias, Tensor queries"


@FAMILY.kernel(f"Tensor h, Tensor offsets, {_KEYS}, bool save_keys", 3)
def attention_pool(
    h: Tensor,
    offsets: Tensor,
    key_weight: Tensor,
    key_bias: Tensor | None,
    queries: Tensor,
    save_keys: bool,
) -> tuple[Tensor, ...]:
    """h [T, D] -> pooled [B, R, D], wide weights [T, R], keys [T, K] (or [0, K] if not saved)."""
    (tokens, width), (hops, key_width) = h.shape, queries.shape
    keys = h.new_empty(tokens if save_keys else 0, key_width)
    return h.new_empty(offsets.shape[0] - 1, hops, width), wide(h, tokens, hops), keys


_SAVED_ATTENTION = "Tensor? grad_weights, Tensor weights, Tensor keys"


@FAMILY.kernel(f"Tensor grad_pooled, {_SAVED_ATTENTION}, Tensor h, Tensor offsets, {_KEYS}", 4)
def attention_pool_backward(*arguments: Any) -> tuple[Tensor, ...]:
    """-> the gradients of h, key_weight, key_bias (even if absent) and queries.

    `grad_weights` is wide. Keys that were not saved are computed again.
    """
    h, _, key_weight, _, queries = arguments[4:]
    return *like(h, key_weight), h.new_empty(key_weight.shape[0]), *like(queries)


_HEAD = f"Tensor h, Tensor? positions, {_KEYS}, Tensor out_weight, Tensor? out_bias, Tensor? mask"


@FAMILY.kernel(f"{_HEAD}, bool save_keys", 3)
def position_attention_logits(*arguments: Any) -> tuple[Tensor, ...]:
    """h [B, l, D] -> logits [B, C], wide weights [B, l, R], keys [B * l, K] (or [0, K]).

    `mask`, [B, R * D + P], multiplies the classifier's input. No `positions` means no one-hot.
    """
    h, _, _, _, queries, out_weight, _, _, save_keys = arguments
    (batch, length, _), (hops, key_width) = h.shape, queries.shape
    keys = h.new_empty(batch * length if save_keys else 0, key_width)
    return h.new_empty(batch, out_weight.shape[0]), wide(h, batch, length, hops), keys


@FAMILY.kernel(f"Tensor grad_logits, {_SAVED_ATTENTION}, {_HEAD}", 6)
def position_attention_logits_backward(*arguments: Any) -> tuple[Tensor, ...]:
    """-> the gradients of h, key_weight, key_bias, queries, out_weight and out_bias."""
    h, _, key_weight, _, queries, out_weight, _, _ = arguments[4:]
    key_bias, out_bias = h.new_empty(key_weight.shape[0]), h.new_empty(out_weight.shape[0])
    return *like(h, key_weight), key_bias, *like(queries, out_weight), out_bias


def _save_pooling(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    result, weights, keys = output
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(keys)
    ctx.result_shape = result.shape
    ctx.save_for_backward(weights, keys, *inputs[:-1])


def _pooling(kernel: Any, ctx: Any, grad: Tensor | None, grad_weights: Any, _: None) -> Gradients:
    weights, keys, *inputs = ctx.saved_tensors
    if grad is None:
        grad = keys.new_zeros(ctx.result_shape)
    grad_h, *grad_parameters = kernel(grad, grad_weights, weights, keys, *inputs)
    gradients = (grad_h, None, *grad_parameters)
    return where_needed(ctx, gradients + (None,) * (len(inputs) + 1 - len(gradients)))


FAMILY.rules.update(
    attention_pool=Rule(_save_pooling, _pooling),
    position_attention_logits=Rule(_save_pooling, _pooling),
)

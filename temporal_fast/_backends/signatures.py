"""The contract of every kernel: its schema, and the shapes and dtypes that it returns.

Floating-point arguments share one dtype, except those marked "wide", which are in the
accumulation dtype: float32, or float64 for float64 inputs. Indices are int64. Inputs may be
strided; outputs are new and contiguous. `_edge_sort` describes the four graph tensors. Values
per edge are in the caller's edge order, and are zero for padding edges.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from .._kernel_support.dtypes import accumulation_dtype

SIGNATURES: dict[str, tuple[str, Callable[..., Any]]] = {}
"""Each kernel's schema, and a function that allocates its outputs."""

_GRAPH = "Tensor edges, Tensor target_offsets, Tensor source_offsets, Tensor type_offsets"
_KEYS = "Tensor key_weight, Tensor? key_bias, Tensor queries"


def _schema(arguments: str, num_outputs: int) -> Callable[[Callable[..., Any]], Any]:
    def record(allocate: Callable[..., Any]) -> Callable[..., Any]:
        outputs = ", ".join(["Tensor"] * num_outputs)
        SIGNATURES[allocate.__name__] = (f"({arguments}) -> ({outputs})", allocate)
        return allocate

    return record


def _wide(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=accumulation_dtype(like.dtype))


def _like(*tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in tensors)


@_schema(f"Tensor scores, {_GRAPH}", 1)
def edge_softmax(scores: Tensor, *graph: Tensor) -> Tensor:
    """scores [E, H] -> weights [E, H]."""
    return scores.new_empty(scores.shape)


@_schema(f"Tensor grad_weights, Tensor weights, {_GRAPH}", 1)
def edge_softmax_backward(grad_weights: Tensor, weights: Tensor, *graph: Tensor) -> Tensor:
    """-> the gradient of scores."""
    return weights.new_empty(weights.shape)


@_schema(f"Tensor scores, Tensor values, {_GRAPH}", 2)
def edge_softmax_aggregate(
    scores: Tensor, values: Tensor, edges: Tensor, target_offsets: Tensor, *rest: Tensor
) -> tuple[Tensor, ...]:
    """scores [E, H], wide or not; values [N, L, H, D] -> [targets, H, D], wide weights [E, H]."""
    out = values.new_empty(target_offsets.shape[0] - 1, *values.shape[2:])
    return out, _wide(values, *scores.shape)


@_schema(f"Tensor grad_out, Tensor values, Tensor weights, {_GRAPH}", 2)
def edge_softmax_aggregate_backward(
    grad_out: Tensor, values: Tensor, weights: Tensor, *graph: Tensor
) -> tuple[Tensor, ...]:
    """-> the gradients of scores (wide) and values."""
    return _like(weights, values)


@_schema(f"Tensor x, Tensor attn_weight, Tensor attn_vector, {_GRAPH}", 1)
def source_attention(
    x: Tensor, attn_weight: Tensor, attn_vector: Tensor, edges: Tensor, *rest: Tensor
) -> Tensor:
    """x [N, I], attn_weight [2, I, F], attn_vector [2, F] -> wide weights [E].

    The graph has 2L + 1 types. Those below L take direction 0, and the rest direction 1.
    """
    return _wide(x, edges.shape[1])


@_schema(
    "Tensor grad_weights, Tensor weights, Tensor x, Tensor attn_weight, Tensor attn_vector, "
    + _GRAPH,
    3,
)
def source_attention_backward(
    grad_weights: Tensor,
    weights: Tensor,
    x: Tensor,
    attn_weight: Tensor,
    attn_vector: Tensor,
    *graph: Tensor,
) -> tuple[Tensor, ...]:
    """grad_weights and weights are wide -> the gradients of x, attn_weight and attn_vector."""
    return _like(x, attn_weight, attn_vector)


_CONV = f"Tensor x, Tensor weight, Tensor bias, Tensor? edge_weights, {_GRAPH}"


@_schema(f"{_CONV}, bool relu", 1)
def graph_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    edge_weights: Tensor | None,
    edges: Tensor,
    target_offsets: Tensor,
    *rest: Any,
) -> Tensor:
    """x [N, I], weight [L, I, O], bias [L, O], wide edge_weights [E] -> [targets, O]."""
    return x.new_empty(target_offsets.shape[0] - 1, weight.shape[2])


@_schema(f"Tensor grad_out, Tensor? relu_out, {_CONV}", 4)
def graph_conv_backward(
    grad_out: Tensor,
    relu_out: Tensor | None,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    edge_weights: Tensor | None,
    *graph: Tensor,
) -> tuple[Tensor, ...]:
    """-> the gradients of x, weight, bias and edge_weights (wide; [0] if there are none).

    `relu_out` is the forward result, given only if ReLU was applied.
    """
    return *_like(x, weight, bias), _wide(x, 0 if edge_weights is None else edge_weights.shape[0])


@_schema(f"Tensor h, Tensor offsets, {_KEYS}, bool save_keys", 3)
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
    return h.new_empty(offsets.shape[0] - 1, hops, width), _wide(h, tokens, hops), keys


_SAVED_ATTENTION = "Tensor? grad_weights, Tensor weights, Tensor keys"


@_schema(f"Tensor grad_pooled, {_SAVED_ATTENTION}, Tensor h, Tensor offsets, {_KEYS}", 4)
def attention_pool_backward(*arguments: Any) -> tuple[Tensor, ...]:
    """-> the gradients of h, key_weight, key_bias (even if absent) and queries.

    `grad_weights` is wide. Keys that were not saved are computed again.
    """
    h, _, key_weight, _, queries = arguments[4:]
    return *_like(h, key_weight), h.new_empty(key_weight.shape[0]), *_like(queries)


_HEAD = f"Tensor h, Tensor? positions, {_KEYS}, Tensor out_weight, Tensor? out_bias, Tensor? mask"


@_schema(f"{_HEAD}, bool save_keys", 3)
def position_attention_logits(*arguments: Any) -> tuple[Tensor, ...]:
    """h [B, l, D] -> logits [B, C], wide weights [B, l, R], keys [B * l, K] (or [0, K]).

    `mask`, [B, R * D + P], multiplies the classifier's input. No `positions` means no one-hot.
    """
    h, _, _, _, queries, out_weight, _, _, save_keys = arguments
    (batch, length, _), (hops, key_width) = h.shape, queries.shape
    keys = h.new_empty(batch * length if save_keys else 0, key_width)
    return h.new_empty(batch, out_weight.shape[0]), _wide(h, batch, length, hops), keys


@_schema(f"Tensor grad_logits, {_SAVED_ATTENTION}, {_HEAD}", 6)
def position_attention_logits_backward(*arguments: Any) -> tuple[Tensor, ...]:
    """-> the gradients of h, key_weight, key_bias, queries, out_weight and out_bias."""
    h, _, key_weight, _, queries, out_weight, _, _ = arguments[4:]
    key_bias, out_bias = h.new_empty(key_weight.shape[0]), h.new_empty(out_weight.shape[0])
    return *_like(h, key_weight), key_bias, *_like(queries, out_weight), out_bias


@_schema("Tensor table, Tensor? rows, Tensor offsets, Tensor weight_hh, bool save_state", 3)
def bilstm(
    table: Tensor, rows: Tensor | None, offsets: Tensor, weight_hh: Tensor, save_state: bool
) -> tuple[Tensor, ...]:
    """table [U, 8H], rows [T], weight_hh [2, 4H, H] -> [T, 2H], gates [T, 8H], wide cells [T, 2H].

    A row of the table or of the activated gates is i, f, g, o forwards, then the same backwards.
    Without `save_state`, gates and cells have no rows.
    """
    tokens, hidden = (table if rows is None else rows).shape[0], weight_hh.shape[2]
    saved = tokens if save_state else 0
    gates, cells = table.new_empty(saved, 8 * hidden), _wide(table, saved, 2 * hidden)
    return table.new_empty(tokens, 2 * hidden), gates, cells


@_schema(
    "Tensor grad_out, Tensor out, Tensor gates, Tensor cells, Tensor? rows, Tensor offsets, "
    "Tensor weight_hh, SymInt table_rows",
    2,
)
def bilstm_backward(*arguments: Any) -> tuple[Tensor, ...]:
    """-> the gradients of table and weight_hh."""
    weight_hh, table_rows = arguments[-2:]
    return weight_hh.new_empty(table_rows, 2 * weight_hh.shape[1]), *_like(weight_hh)

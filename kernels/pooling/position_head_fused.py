"""The whole position head in one kernel, for short windows and narrow layers.

A tile holds whole windows, each padded to `span` tokens. Two more axes make every step a
plain matrix product. *Slots* are the tile's (window, hop) pairs, so attention is a block-diagonal
`[tokens, slots]` matrix. *Outputs* are (hop, class) pairs: each hop's share of each logit.
Pointers move to a tile's first window, so that indices within it are 32-bit.
"""

import triton
import triton.language as tl

from .._tiles import NEG_INF, dot, load_columns, load_rows, load_vector, narrow, store_columns
from .on_chip import (
    store_key_gradients,
    tile_backward,
    tile_scores,
    weight_gradients,
    zero_key_gradients,
)


@triton.jit
def _tokens(count, S: tl.constexpr):
    """Each row's token in a tile of `count` windows, and whether it exists."""
    row = tl.arange(0, S.windows * S.span)
    window, place = row // S.span, row % S.span
    return window * S.length + place, (window < count) & (place < S.length)


@triton.jit
def _slots(count, S: tl.constexpr):
    """Each slot's window and hop, whether it exists, and which rows belong to it."""
    slot = tl.arange(0, S.windows * S.slot_hops)
    window, hop = slot // S.slot_hops, slot % S.slot_hops
    own = (tl.arange(0, S.windows * S.span) // S.span)[:, None] == window[None, :]
    return window, hop, (window < count) & (hop < S.hops), own


@triton.jit
def _outputs(S: tl.constexpr):
    """Each output's hop and class, whether it exists, and its start in the classifier."""
    output = tl.arange(0, S.output_hops * S.output_classes)
    hop, label = output // S.output_classes, output % S.output_classes
    return hop, label, (hop < S.hops) & (label < S.classes), label * S.features + hop * S.width


@triton.jit
def _queries(queries, hop, S: tl.constexpr):
    return load_columns(queries, hop * S.keys, hop < S.hops, tl.arange(0, S.units), S.keys)


@triton.jit
def _mask_of_slots(mask, window, hop, exists, S: tl.constexpr):
    starts = window * S.features + hop * S.width
    return load_columns(mask, starts, exists, tl.arange(0, S.columns), S.width).to(tl.float32)


@triton.jit
def _one_hot(position, mask, first, window, S: tl.constexpr):
    """Whether a position is in range, and its one-hot's value after dropout, or else 0."""
    valid = (position >= 0) & (position < S.features - S.hops * S.width)
    if mask is None:
        return valid, valid.to(tl.float32)
    else:
        entries = (first + window.to(tl.int64)) * S.features + S.hops * S.width + position
        return valid, tl.load(mask + entries, valid, 0.0).to(tl.float32)


@triton.jit
def _classify_then_pool(states, score, classifier, weights, token, live, S: tl.constexpr):
    """Without dropout the classifier commutes with pooling. Scores come one an output."""
    hop, label, exists, _ = _outputs(S)
    real = tl.arange(0, S.windows * S.span) % S.span < S.length
    score = tl.where(real[:, None], score, NEG_INF)
    score = tl.reshape(score, [S.windows, S.span, hop.shape[0]])
    power = tl.exp(score - tl.max(score, 1)[:, None, :])
    weight = power * (1 / tl.sum(power, 1))[:, None, :]
    shares = tl.reshape(dot(states, classifier, None, S.tf32), score.shape)
    shares = tl.reshape(tl.sum(weight * shares, 1), [S.windows, S.output_hops, S.output_classes])
    written = live[:, None] & (exists & (label == 0))[None, :]
    weight = tl.reshape(weight, written.shape)
    tl.store(weights + token[:, None] * S.hops + hop[None, :], weight, written)
    return tl.sum(shares, 1)


@triton.jit
def _pool_then_classify(
    states, score, classifier, mask, weights, token, live, count, S: tl.constexpr
):
    """Scores come one a slot."""
    window, hop, exists, own = _slots(count, S)
    attended = own & live[:, None] & exists[None, :]
    # A zero weight must hide another window's inf or NaN; its own window gets NaN by the scores.
    finite = tl.abs(states.to(tl.float32)) < -NEG_INF
    score += tl.sum(tl.where(finite, 0.0, float("nan")), 1)[:, None]
    states = narrow(tl.where(finite, states.to(tl.float32), 0.0), states.dtype)

    score = tl.where(attended, score, NEG_INF)
    power = tl.where(attended, tl.exp(score - tl.max(score, 0)[None, :]), 0.0)
    weight = tl.where(attended, power / tl.sum(power, 0)[None, :], 0.0)
    tl.store(weights + token[:, None] * S.hops + hop[None, :], weight, attended)
    pooled = dot(tl.trans(states), narrow(weight, states.dtype), None, S.tf32)
    pooled = narrow(pooled * _mask_of_slots(mask, window, hop, exists, S), states.dtype)
    shares = dot(tl.trans(pooled), classifier, None, S.tf32)
    output_hop, _, _, _ = _outputs(S)
    shares = tl.where(hop[:, None] == output_hop[None, :], shares, 0.0)
    pairs: tl.constexpr = S.slot_hops * S.output_hops
    return tl.sum(tl.reshape(shares, [S.windows, pairs, S.output_classes]), 1)


@triton.jit(do_not_specialize=["batch"])
def position_head_kernel(
    h,
    positions,
    key_weight,
    key_bias,
    queries,
    out_weight,
    out_bias,
    mask,
    logits,
    weights,
    batch,
    S: tl.constexpr,
):
    units, columns = tl.arange(0, S.units), tl.arange(0, S.columns)
    labels = tl.arange(0, S.output_classes)
    matrix = load_columns(key_weight, units * S.width, units < S.keys, columns, S.width)
    bias = load_vector(key_bias, units, S.keys)
    output_hop, _, output_exists, output_start = _outputs(S)
    classifier = load_columns(out_weight, output_start, output_exists, columns, S.width)
    class_bias = load_vector(out_bias, labels, S.classes)
    if mask is None:
        query = _queries(queries, output_hop, S)
    else:
        query = _queries(queries, tl.arange(0, S.windows * S.slot_hops) % S.slot_hops, S)

    stride = tl.num_programs(0) * S.windows
    for first in range(tl.program_id(0).to(tl.int64) * S.windows, batch, stride):
        count = tl.minimum(batch - first, S.windows).to(tl.int32)
        window = tl.arange(0, S.windows)
        written = (window < count)[:, None] & (labels < S.classes)[None, :]
        token, live = _tokens(count, S)
        states = load_rows(h + first * S.length * S.width, token * S.width, live, columns, S.width)

        # The lookup's two dependent loads each have a product to hide behind.
        if positions is not None:
            position = tl.load(positions + first + window, window < count, -1)
        score = tile_scores(states, matrix, bias, query, S.tf32)
        if positions is not None:
            valid, kept = _one_hot(position, mask, first, window, S)
            column = labels[None, :] * S.features + S.hops * S.width + position[:, None]
            looked_up = tl.load(out_weight + column, written & valid[:, None], 0.0)

        own_weights = weights + first * S.length * S.hops
        if mask is None:
            result = _classify_then_pool(states, score, classifier, own_weights, token, live, S)
        else:
            own_mask = mask + first * S.features
            result = _pool_then_classify(
                states, score, classifier, own_mask, own_weights, token, live, count, S
            )
        if positions is not None:
            result += kept[:, None] * looked_up.to(tl.float32)
        result = narrow(result + class_bias[None, :], h.dtype.element_ty)
        per_class = window[:, None] * S.classes + labels[None, :]
        tl.store(logits + first * S.classes + per_class, result, written)


@triton.jit(do_not_specialize=["batch"])
def position_head_backward_kernel(
    grad_logits,
    grad_weights,
    weights,
    h,
    positions,
    key_weight,
    key_bias,
    queries,
    out_weight,
    mask,
    grad_h,
    partials,
    batch,
    S: tl.constexpr,
):
    dtype: tl.constexpr = h.dtype.element_ty
    SLOTS: tl.constexpr = S.windows * S.slot_hops
    BINS: tl.constexpr = S.features - S.hops * S.width
    units, columns, bins = tl.arange(0, S.units), tl.arange(0, S.columns), tl.arange(0, S.bins)
    matrix = load_rows(key_weight, units * S.width, units < S.keys, columns, S.width)
    bias = load_vector(key_bias, units, S.keys)
    query = _queries(queries, tl.arange(0, SLOTS) % S.slot_hops, S)
    output_hop, label, output_exists, output_start = _outputs(S)
    classifier = load_columns(out_weight, output_start, output_exists, columns, S.width)
    grad_matrix, grad_bias, grad_query = zero_key_gradients(S.units, S.columns, SLOTS)
    grad_classifier = tl.full(classifier.shape, 0, tl.float32)
    # The bin after the last is always 1, and so collects the gradient of the class bias.
    grad_bins = tl.full([S.bins, label.shape[0]], 0, tl.float32)

    program = tl.program_id(0).to(tl.int64)
    for first in range(program * S.windows, batch, tl.num_programs(0) * S.windows):
        count = tl.minimum(batch - first, S.windows).to(tl.int32)
        token, live = _tokens(count, S)
        window, hop, exists, own = _slots(count, S)
        attended = own & live[:, None] & exists[None, :]
        feeds = exists[:, None] & output_exists[None, :] & (hop[:, None] == output_hop[None, :])
        per_hop = token[:, None] * S.hops + hop[None, :]
        per_class = window[:, None] * S.classes + label[None, :]
        states = load_rows(h + first * S.length * S.width, token * S.width, live, columns, S.width)
        weight = tl.load(weights + first * S.length * S.hops + per_hop, attended, 0.0)
        grad_shares = tl.load(grad_logits + first * S.classes + per_class, feeds, 0.0)

        one_hot = tl.broadcast_to((bins == BINS).to(tl.float32)[:, None], [S.bins, SLOTS])
        if positions is not None:
            position = tl.load(positions + first + window, exists, -1)
            kept = _one_hot(position, mask, first, window, S)[1]
            one_hot += tl.where(bins[:, None] == position.to(tl.int32)[None, :], kept[None, :], 0.0)
        pooled = dot(tl.trans(states), narrow(weight, dtype), None, S.tf32)
        pulled = dot(classifier, tl.trans(grad_shares), None, S.tf32)
        if mask is not None:
            dropout = _mask_of_slots(mask + first * S.features, window, hop, exists, S)
            pooled *= dropout
            pulled *= dropout
        pulled = narrow(pulled, dtype)
        grad_classifier = dot(narrow(pooled, dtype), grad_shares, grad_classifier, S.tf32)
        grad_bins = dot(narrow(one_hot, dtype), grad_shares, grad_bins, S.tf32)

        grad = weight_gradients(states, pulled, S.tf32)
        if grad_weights is not None:
            grad += tl.load(grad_weights + first * S.length * S.hops + per_hop, attended, 0.0)
        grad_states, grad_matrix, grad_bias, grad_query = tile_backward(
            states,
            weight,
            weight * (grad - tl.sum(weight * grad, 0)[None, :]),
            pulled,
            matrix,
            bias,
            query,
            grad_matrix,
            grad_bias,
            grad_query,
            S.tf32,
        )
        own_grad = grad_h + first * S.length * S.width
        store_columns(own_grad, token * S.width, live, columns, S.width, grad_states)

    grad_query = tl.sum(tl.reshape(grad_query, [S.units, S.windows, S.slot_hops]), 1)
    row = partials + program * (S.keys * (S.width + 1 + S.hops) + S.classes * (S.features + 1))
    row = store_key_gradients(row, grad_matrix, grad_bias, grad_query, S.hops, S.keys, S.width)
    store_columns(row, output_start, output_exists, columns, S.width, grad_classifier)
    first_hop = output_exists & (output_hop == 0)
    store_columns(row, label * S.features + S.hops * S.width, first_hop, bins, BINS, grad_bins)
    grad_class_bias = tl.sum(tl.where((bins == BINS)[:, None], grad_bins, 0.0), 0)
    tl.store(row + S.classes * S.features + label, grad_class_bias, first_hop)

"""The ops in PyTorch written with care.

Like ours, each peer gets its indices ready made: the outer function prepares them, and only the
function that it returns is timed.
"""

import importlib.util

import torch
from torch.nn.functional import embedding_bag, linear
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from .shapes import offsets_of

HAS_PYG = importlib.util.find_spec("torch_geometric") is not None


def compiled(function):
    return torch.compile(function, fullgraph=True, dynamic=False)


def segment_softmax(scores, segment, num_segments):
    wide = scores.float()
    top = wide.new_full((num_segments,), -torch.inf)
    top = top.scatter_reduce(0, segment, wide.detach(), "amax")
    powers = (wide - top.index_select(0, segment)).exp()
    totals = powers.new_zeros(num_segments).index_add(0, segment, powers)
    return (powers / totals.index_select(0, segment)).to(scores.dtype)


def _segments(keys):
    """Number the keys that occur, so that empty segments cost nothing."""
    distinct, segment = keys.unique(return_inverse=True)
    return segment, len(distinct)


def _bag_starts(index, size):
    return offsets_of(index.bincount(minlength=size))[:-1]


def aggregate_by_scatter(edge_index, edge_type, num_nodes, num_types):
    source, target = edge_index
    segments = _segments(target * num_types + edge_type)
    rows = source * num_types + edge_type

    def run(scores, values):
        weights = segment_softmax(scores, *segments)
        messages = weights[:, None] * values.flatten(0, 1).index_select(0, rows)
        return values.new_zeros(num_nodes, values.shape[2]).index_add_(0, target, messages)

    return run


def aggregate_by_bags(edge_index, edge_type, num_nodes, num_types):
    """`embedding_bag` gathers, weighs and sums without a tensor of messages."""
    source, target = edge_index
    segments = _segments(target * num_types + edge_type)
    order = target.argsort(stable=True)
    rows, starts = (source * num_types + edge_type)[order], _bag_starts(target, num_nodes)

    def run(scores, values):
        weights = segment_softmax(scores, *segments).index_select(0, order)
        table = values.flatten(0, 1)
        return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)

    return run


def aggregate_in_pyg(edge_index, edge_type, num_nodes, num_types):
    from torch_geometric.utils import scatter, softmax

    source, target = edge_index
    segment, num_segments = _segments(target * num_types + edge_type)
    rows = source * num_types + edge_type

    def run(scores, values):
        weights = softmax(scores, segment, num_nodes=num_segments)
        messages = weights[:, None] * values.flatten(0, 1).index_select(0, rows)
        return scatter(messages, target, dim_size=num_nodes)

    return run


def _source_scores(layer, x):
    """One score a (node, direction), flattened."""
    keys = (x @ layer.attn_weight.transpose(0, 1).flatten(1)).tanh()
    return (keys @ torch.block_diag(*layer.attn_vector.unbind()).T).flatten()


def _edges_into(rows, edge_index, edge_type, num_nodes):
    """The edges that end in `rows`, with each target as its place there. `None` is every node."""
    if rows is None:
        return edge_index, edge_type
    places = rows.new_full((num_nodes,), -1)
    places[rows] = torch.arange(len(rows), device=rows.device)
    edge_index = torch.stack([edge_index[0], places[edge_index[1]]])
    kept = edge_index[1] >= 0
    return edge_index[:, kept], edge_type[kept]


def _own_terms(layer, x, rows):
    chosen = x if rows is None else x.index_select(0, rows)
    return torch.addmm(layer.self_bias, chosen, layer.self_weight)


def atgcn_by_source(layer, edge_index, edge_type, num_nodes, chosen=None):
    """Scores per source node, and no per-edge projections. The edges include their inverses.

    With `chosen`, only those nodes' outputs are computed.
    """
    edge_index, edge_type = _edges_into(chosen, edge_index, edge_type, num_nodes)
    source, target = edge_index
    num_types = len(layer.weight)
    segments = _segments(target * num_types + edge_type)
    score_rows = source * 2 + edge_type // layer.num_labels
    rows = source * num_types + edge_type

    def run(x):
        weights = segment_softmax(_source_scores(layer, x).index_select(0, score_rows), *segments)
        values = linear(x, layer.weight.mT.flatten(0, 1), layer.bias.flatten())
        messages = weights[:, None] * values.view(-1, layer.out_channels).index_select(0, rows)
        return _own_terms(layer, x, chosen).index_add_(0, target, messages).relu_()

    return run


def atgcn_aggregating_first(layer, edge_index, edge_type, num_nodes, chosen=None, bags=False):
    """The same, but each label transforms the sums of its non-empty segments."""
    edge_index, edge_type = _edges_into(chosen, edge_index, edge_type, num_nodes)
    keys, order = (edge_type * num_nodes + edge_index[1]).sort(stable=True)
    source, edge_type = edge_index[0][order], edge_type[order]
    keys, segment = keys.unique(return_inverse=True)
    sizes = (keys // num_nodes).bincount(minlength=len(layer.weight)).tolist()
    targets, starts = keys % num_nodes, _bag_starts(segment, len(keys))
    score_rows = source * 2 + edge_type // layer.num_labels

    def run(x):
        scores = _source_scores(layer, x).index_select(0, score_rows)
        weights = segment_softmax(scores, segment, len(keys))
        if bags:
            sums = embedding_bag(source, x, starts, mode="sum", per_sample_weights=weights)
        else:
            messages = weights[:, None] * x.index_select(0, source)
            sums = x.new_zeros(len(keys), x.shape[1]).index_add_(0, segment, messages)
        by_label = zip(layer.bias.unbind(), sums.split(sizes), layer.weight.unbind(), strict=True)
        terms = torch.cat([torch.addmm(*operands) for operands in by_label])
        return _own_terms(layer, x, chosen).index_add_(0, targets, terms).relu_()

    return run


def sgcn(layer, heads):
    dependents = (heads >= 0).nonzero()[:, 0]
    governors = heads[dependents]
    # A token's own term, its term as a head and its term as a dependent are rows 3t to 3t + 2.
    tokens = torch.arange(len(heads), device=heads.device)
    targets, order = torch.cat([tokens, dependents, governors]).sort(stable=True)
    rows = torch.cat([3 * tokens, 3 * governors + 1, 3 * dependents + 2])[order]
    starts = _bag_starts(targets, len(heads))

    def terms(x):
        weight = torch.cat([layer.self_weight, *layer.weight.unbind()], dim=1)
        return torch.addmm(torch.cat([layer.self_bias, layer.bias.flatten()]), x, weight)

    def by_scatter(x):
        messages = terms(x).view(-1, layer.out_channels).index_select(0, rows)
        return x.new_zeros(len(x), layer.out_channels).index_add_(0, targets, messages).relu_()

    def by_bags(x):
        table = terms(x).view(-1, layer.out_channels)
        return embedding_bag(rows, table, starts, mode="sum").relu()

    return by_scatter, by_bags


def sgcn_of_rows(layer, heads, chosen):
    """Only the `chosen` tokens: each sums its head and its dependents, and transforms the sums."""
    dependents = (heads >= 0).nonzero()[:, 0]
    down = torch.stack([heads[dependents], dependents])
    directions = torch.arange(2, device=heads.device).repeat_interleave(len(dependents))
    edges = torch.cat([down, down.flip(0)], dim=1)
    (source, target), directions = _edges_into(chosen, edges, directions, len(heads))
    bags, order = (2 * target + directions).sort(stable=True)
    source, starts = source[order], _bag_starts(bags, 2 * len(chosen))
    counts = bags.bincount(minlength=2 * len(chosen)).view(-1, 2).to(layer.bias)

    def run(x):
        sums = embedding_bag(source, x, starts, mode="sum").view(len(chosen), -1)
        terms = torch.addmm(_own_terms(layer, x, chosen), counts, layer.bias)
        return torch.addmm(terms, sums, layer.weight.flatten(0, 1)).relu_()

    return run


def pooling(layer, offsets):
    """Ways to pool with one hop, by name."""
    batch = len(offsets) - 1
    sequence = torch.repeat_interleave(offsets.diff())
    tokens = torch.arange(len(sequence), device=offsets.device)

    def scores(h):
        return linear(h, layer.key_weight, layer.key_bias).tanh_() @ layer.queries[0]

    def by_scatter(h):
        weights = segment_softmax(scores(h), sequence, batch)
        return h.new_zeros(batch, h.shape[1]).index_add_(0, sequence, weights[:, None] * h)[:, None]

    def by_bags(h):
        weights = segment_softmax(scores(h), sequence, batch)
        pooled = embedding_bag(tokens, h, offsets[:-1], mode="sum", per_sample_weights=weights)
        return pooled[:, None]

    def by_product(h):
        weights = segment_softmax(scores(h), sequence, batch)
        return (h.new_zeros(batch, len(h)).index_put_((sequence, tokens), weights) @ h)[:, None]

    def in_pyg(h):
        from torch_geometric.utils import scatter, softmax

        weights = softmax(scores(h), sequence, num_nodes=batch)
        return scatter(weights[:, None] * h, sequence, dim_size=batch)[:, None]

    return by_scatter, by_bags, by_product, in_pyg


def position_head(layer):
    """Pooling first, and classifying each token first; neither builds the one-hot."""
    hops, classes = len(layer.queries), len(layer.out_bias)
    pooled_width = hops * layer.key_weight.shape[1]

    def weights(h):
        keys = linear(h.flatten(0, 1), layer.key_weight, layer.key_bias).tanh_()
        return linear(keys, layer.queries).view(len(h), -1, hops).softmax(1)

    def position_terms(positions):
        return (layer.out_weight[:, pooled_width:].T + layer.out_bias).index_select(0, positions)

    def pooling_first(h, positions):
        pooled = (weights(h).mT @ h).flatten(1)
        return torch.addmm(position_terms(positions), pooled, layer.out_weight[:, :pooled_width].T)

    def classifying_first(h, positions):
        votes = linear(h, layer.out_weight[:, :pooled_width].reshape(classes * hops, -1))
        votes = votes.unflatten(2, (classes, hops)) * weights(h)[:, :, None]
        return votes.sum(1).sum(2) + position_terms(positions)

    return pooling_first, classifying_first


def torch_lstm(layer):
    """A `torch.nn.LSTM` with the weights of our `BiLSTM`."""
    lstm = torch.nn.LSTM(layer.input_size, layer.hidden_size, bidirectional=True)
    lstm.load_state_dict(layer.state_dict())
    return lstm.to(layer.weight_ih_l0)


def _documents(lengths):
    return torch.arange(int(lengths.sum())).split(lengths.tolist())


class PackedLSTM(torch.nn.Module):
    """Like the other LSTM peers, maps `words[rows]` to flat states, `[T, 2H]`."""

    def __init__(self, layer, lengths, rows):
        super().__init__()
        self.lstm = torch_lstm(layer)
        tokens, self.batch_sizes, *_ = pack_sequence(_documents(lengths), enforce_sorted=False)
        self.rows, self.unpack = rows[tokens], tokens.argsort().to(rows.device)

    def forward(self, words):
        packed = PackedSequence(words.index_select(0, self.rows), self.batch_sizes)
        return self.lstm(packed)[0].data.index_select(0, self.unpack)


class SharedProjectionLSTM(torch.nn.Module):
    """Projects each distinct word once, as ours does, and so must write out the recurrence.

    Both directions take a step together. Without gradients it keeps its projections between calls.
    """

    def __init__(self, layer, lengths, rows):
        super().__init__()
        self.lstm, self.kept = torch_lstm(layer), None
        self.words, rows = rows.unique(return_inverse=True)
        documents = _documents(lengths)
        ahead, back = (
            pack_sequence(ordered, enforce_sorted=False)
            for ordered in (documents, [tokens.flip(0) for tokens in documents])
        )
        self.batch_sizes = ahead.batch_sizes.tolist()
        self.rows = torch.cat([2 * rows[ahead.data], 2 * rows[back.data] + 1])
        places = [ahead.data.argsort(), back.data.argsort() + len(rows)]
        self.unpack = torch.stack(places, dim=1).flatten().to(rows.device)

    def _both(self, name):
        return torch.stack([getattr(self.lstm, name + end) for end in ("_l0", "_l0_reverse")])

    def _table(self, words):
        weight, bias = self._both("weight_ih"), self._both("bias_ih") + self._both("bias_hh")
        table = linear(words.index_select(0, self.words), weight.flatten(0, 1), bias.flatten())
        return table.view(2 * len(table), -1)

    def forward(self, words):
        if not torch.is_grad_enabled() and self.kept is None:
            self.kept = self._table(words)
        table = self._table(words) if torch.is_grad_enabled() else self.kept
        steps = table.index_select(0, self.rows).unflatten(0, (2, -1)).split(self.batch_sizes, 1)
        weight, size = self._both("weight_hh").mT.contiguous(), self.lstm.hidden_size
        hidden = cell = table.new_zeros(2, self.batch_sizes[0], size)
        states = []
        for running, inputs in zip(self.batch_sizes, steps, strict=True):
            i, f, g, o = torch.baddbmm(inputs, hidden[:, :running], weight).chunk(4, dim=2)
            cell = torch.addcmul(f.sigmoid() * cell[:, :running], i.sigmoid(), g.tanh())
            hidden = o.sigmoid() * cell.tanh()
            states.append(hidden)
        return torch.cat(states, 1).flatten(0, 1).index_select(0, self.unpack).view(-1, 2 * size)


class LSTMPerDocument(torch.nn.Module):
    def __init__(self, layer, lengths, rows):
        super().__init__()
        self.lstm, self.lengths, self.rows = torch_lstm(layer), lengths.tolist(), rows

    def forward(self, words):
        documents = words.index_select(0, self.rows).split(self.lengths)
        return torch.cat([self.lstm(document)[0] for document in documents])


class PaddedLSTM(torch.nn.Module):
    """Pads each of `buckets` groups of similar length.

    A bidirectional call would feed padding to the reverse pass. So each direction is its own LSTM,
    unless `exact` is false; on a CPU that costs the same.
    """

    def __init__(self, layer, lengths, rows, buckets=1, exact=True):
        super().__init__()
        self.lstms = torch.nn.ModuleList(_directions(layer) if exact else [torch_lstm(layer)])
        documents = _documents(lengths)
        groups = [group.tolist() for group in lengths.argsort().chunk(buckets)]
        self.shapes = [(int(lengths[group].max()), len(group)) for group in groups]
        self.layouts = []
        for reverse in range(len(self.lstms)):
            ordered = [tokens.flip(0) if reverse else tokens for tokens in documents]
            padded = [
                torch.nn.utils.rnn.pad_sequence([ordered[i] for i in group], padding_value=-1)
                for group in groups
            ]
            tokens = torch.cat([block.flatten() for block in padded])
            self.layouts.append((rows[tokens], tokens.argsort()[-len(rows) :].to(rows.device)))

    def forward(self, words):
        halves = []
        for lstm, (rows, unpad) in zip(self.lstms, self.layouts, strict=True):
            blocks = words.index_select(0, rows).split([a * b for a, b in self.shapes])
            states = [
                lstm(block.unflatten(0, shape))[0].flatten(0, 1)
                for block, shape in zip(blocks, self.shapes, strict=True)
            ]
            halves.append(_joined(states, 0).index_select(0, unpad))
        return _joined(halves, 1)


def _joined(tensors, dim):
    return torch.cat(tensors, dim) if len(tensors) > 1 else tensors[0]


def _directions(layer):
    state = layer.state_dict()
    for suffix in ("", "_reverse"):
        lstm = torch.nn.LSTM(layer.input_size, layer.hidden_size)
        lstm.load_state_dict({name: state[name + suffix] for name in lstm.state_dict()})
        yield lstm.to(layer.weight_ih_l0)

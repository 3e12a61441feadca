"""Seeded inputs for each op and layer, with our way and the reference's way to compute it.

The plain side starts from the raw edges, so that it shares no graph preparation with ours.
"""

import dataclasses
from collections.abc import Callable

import torch
from torch.func import functional_call
from torch.nn.functional import linear, pad

from temporal_fast import nn, ops, reference


@dataclasses.dataclass(frozen=True)
class Case:
    """`ours` and `plain` take `arguments` as keywords; `ours` calls exactly `kernels`."""

    arguments: dict
    ours: Callable
    plain: Callable
    kernels: tuple
    under_relu: tuple = ()  # negating these arguments negates what ReLU is applied to

    @property
    def differentiable(self):
        tensors = {name: value for name, value in self.arguments.items() if value is not None}
        return [n for n, t in tensors.items() if t.is_floating_point() and n != "dropout_mask"]

    @property
    def kernels_with_backward(self):
        return (*self.kernels, *(f"{kernel}_backward" for kernel in self.kernels))

    def replace(self, **arguments):
        return dataclasses.replace(self, arguments=self.arguments | arguments)

    def map(self, function):
        return self.replace(**{n: function(t) for n, t in self.arguments.items() if t is not None})

    def converted(self, dtype, device="cpu"):
        return self.map(lambda t: t.to(device, dtype if t.is_floating_point() else t.dtype))


def offsets_of(lengths):
    return pad(torch.tensor(lengths, dtype=torch.int64).cumsum(0), (1, 0))


def _weight(*shape, inputs):
    return torch.randn(shape) / max(inputs, 1) ** 0.5


def random_edges(count, sources, targets, types, hub=0.3):
    """A share `hub` of the edges joins one segment. Small graphs get duplicates and self edges."""
    if not sources or not targets:
        return torch.zeros(2, 0, dtype=torch.int64), torch.zeros(0, dtype=torch.int64)
    source, target, kind = (torch.randint(size, (count,)) for size in (sources, targets, types))
    in_hub = torch.rand(count) < hub
    target = target.masked_fill(in_hub, targets // 2)
    return torch.stack([source, target]), kind.masked_fill(in_hub, types - 1)


def edge_softmax(nodes=6, edges=17, types=3, heads=None, hub=0.3):
    edge_index, edge_type = random_edges(edges, nodes, nodes, types, hub)
    scores = 2 * torch.randn(len(edge_type), *([heads] if heads else []))
    return Case(
        {"scores": scores, "edge_index": edge_index, "edge_type": edge_type},
        lambda scores, **edges: ops.edge_softmax(
            scores, ops.EdgeGraph(**edges, num_nodes=nodes, num_types=types)
        ),
        lambda **a: reference.edge_softmax(**a, num_targets=nodes, num_types=types),
        ("edge_softmax",),
    )


def edge_softmax_aggregate(nodes=6, edges=17, types=3, heads=None, width=5, targets=None, hub=0.3):
    counts = (nodes, nodes if targets is None else targets)
    edge_index, edge_type = random_edges(edges, *counts, types, hub)
    heads = [heads] if heads else []
    return Case(
        {
            "scores": 2 * torch.randn(len(edge_type), *heads),
            "values": torch.randn(nodes, types, *heads, width),
            "edge_index": edge_index,
            "edge_type": edge_type,
        },
        lambda scores, values, **edges: ops.edge_softmax_aggregate(
            scores, values, ops.EdgeGraph(**edges, num_nodes=counts, num_types=types)
        ),
        lambda **a: reference.edge_softmax_aggregate(**a, num_targets=counts[1]),
        ("edge_softmax_aggregate",),
    )


def edge_aggregate(
    nodes=6, edges=17, types=3, heads=None, width=5, targets=None, hub=0.3, valued_edges=True
):
    counts = (nodes, nodes if targets is None else targets)
    edge_index, edge_type = random_edges(edges, *counts, types, hub)
    per_edge = [len(edge_type), heads] if heads else [len(edge_type)]
    return Case(
        {
            "weights": torch.randn(per_edge),
            "values": torch.randn(nodes, types, *per_edge[1:], width),
            "edge_values": torch.randn(*per_edge, width) if valued_edges else None,
            "edge_index": edge_index,
            "edge_type": edge_type,
        },
        lambda weights, values, edge_values, **edges: ops.edge_aggregate(
            weights,
            values,
            ops.EdgeGraph(**edges, num_nodes=counts, num_types=types),
            edge_values=edge_values,
        ),
        lambda **a: reference.edge_aggregate(**a, num_targets=counts[1]),
        ("edge_aggregate",),
    )


def edge_dropout(edges=17, heads=None):
    return Case(
        {
            "weights": torch.randn([edges, heads] if heads else [edges]),
            "seed": torch.randint(2**31, (1,)),
        },
        lambda **a: ops.edge_dropout(**a, p=0.4),
        lambda **a: reference.edge_dropout(**a, p=0.4),
        ("edge_dropout",),
    )


def softmax(nodes=6, edges=17, heads=None, hub=0.3):
    (_, index), _ = random_edges(edges, nodes, nodes, 1, hub)
    return Case(
        {"src": 2 * torch.randn([len(index), heads] if heads else [len(index)]), "index": index},
        lambda **a: ops.softmax(**a, num_nodes=nodes),
        lambda **a: reference.softmax(**a, num_nodes=nodes),
        ("softmax",),
    )


def additive_attention(
    nodes=6, edges=17, types=2, heads=None, targets=None, hub=0.3, scored_edges=True
):
    counts = (nodes, nodes if targets is None else targets)
    edge_index, edge_type = random_edges(edges, *counts, types, hub)

    def scores(count, shift):
        # Sums of these are exact in every dtype, and never at the leaky ReLU's corner.
        return torch.randint(-16, 17, [count, heads] if heads else [count]) / 8 + shift

    def ours(source_scores, target_scores, edge_scores, **edges):
        graph = ops.EdgeGraph(**edges, num_nodes=counts, num_types=types)
        return ops.additive_attention(
            source_scores, target_scores, graph, edge_scores=edge_scores, negative_slope=0.3
        )

    return Case(
        {
            "source_scores": scores(counts[0], 1 / 16),
            "target_scores": scores(counts[1], 0),
            "edge_scores": scores(len(edge_type), 0) if scored_edges else None,
            "edge_index": edge_index,
            "edge_type": edge_type,
        },
        ours,
        lambda **a: reference.additive_attention(**a, num_types=types, negative_slope=0.3),
        ("additive_attention",),
    )


def edge_scores(
    nodes=6, edges=17, heads=None, width=5, targets=None, hub=0.3, additive=True, valued_edges=True
):
    counts = (nodes, nodes if targets is None else targets)
    edge_index, edge_type = random_edges(edges, *counts, 2, hub)
    row = [heads, width] if heads else [width]

    def rows(count, shift):
        # Sums of these are exact in every dtype, and never at the leaky ReLU's corner.
        return torch.randint(-16, 17, [count, *row]) / 8 + shift

    def ours(sources, targets, edge_index, edge_type, **optional):
        graph = ops.EdgeGraph(edge_index, edge_type, counts, 2)
        return ops.edge_scores(sources, targets, graph, **optional, negative_slope=0.3)

    def plain(edge_type, **a):
        return reference.edge_scores(**a, negative_slope=0.3).to(a["sources"].dtype)

    arguments = {
        "sources": rows(counts[0], 1 / 16),
        "targets": rows(counts[1], 0),
        "edge_values": rows(len(edge_type), 0) if valued_edges else None,
        "vector": _weight(*row, inputs=width) if additive else None,
        "edge_index": edge_index,
        "edge_type": edge_type,
    }
    return Case(arguments, ours, plain, ("edge_scores",))


def _conv_arguments(nodes, edges, labels, width, rows, padding, hub):
    edge_index, edge_type = random_edges(edges, nodes, nodes, labels, hub)
    if padding:
        edge_index[:, ::4] = -1
    chosen = torch.randperm(nodes)[: (nodes + 1) // 2] if rows else None
    x = torch.randn(nodes, width)
    return {"x": x, "edge_index": edge_index, "edge_type": edge_type, "rows": chosen}


def _expanded(x, edge_index, edge_type, rows, labels):
    """Which of a `ConvGraph`'s edges count, their ends and types, and the nodes that are output."""
    outputs = torch.arange(len(x)) if rows is None else rows
    ends = torch.cat([edge_index, edge_index.flip(0), outputs.expand(2, -1)], dim=1)
    types = torch.cat([edge_type, edge_type + labels, torch.full_like(outputs, 2 * labels)])
    counted = torch.isin(ends[1], outputs)
    return counted, ends[:, counted], types[counted], outputs


def source_attention(
    nodes=6, edges=11, labels=2, width=5, keys=4, rows=False, padding=False, hub=0.3
):
    def ours(x, attn_weight, attn_vector, **edges):
        graph = ops.ConvGraph.from_edges(**edges, num_nodes=nodes, num_labels=labels)
        return ops.source_attention(x, graph, attn_weight, attn_vector)

    def plain(x, attn_weight, attn_vector, **edges):
        counted, ends, types, _ = _expanded(x, **edges, labels=labels)
        alpha = reference.source_attention(x, attn_weight, attn_vector, ends, types, nodes, labels)
        return alpha.new_zeros(len(counted)).index_put((counted,), alpha)

    arguments = _conv_arguments(nodes, edges, labels, width, rows, padding, hub) | {
        "attn_weight": _weight(2, width, keys, inputs=width),
        "attn_vector": 2 * _weight(2, keys, inputs=keys),
    }
    return Case(arguments, ours, plain, ("source_attention",))


def graph_conv(
    nodes=6,
    edges=11,
    labels=2,
    width=5,
    out=3,
    rows=False,
    padding=False,
    weighted=True,
    relu=True,
    hub=0.3,
):
    def ours(x, weight, bias, edge_weights, **edges):
        graph = ops.ConvGraph.from_edges(**edges, num_nodes=nodes, num_labels=labels)
        return ops.graph_conv(x, graph, weight, bias, edge_weights, relu=relu)

    def plain(x, weight, bias, edge_weights, **edges):
        counted, ends, types, outputs = _expanded(x, **edges, labels=labels)
        edge_weights = edge_weights[counted] if weighted else None
        result = reference.graph_conv(x, weight, bias, edge_weights, ends, types, nodes)[outputs]
        return result.relu() if relu else result

    arguments = _conv_arguments(nodes, edges, labels, width, rows, padding, hub)
    num_edges = len(_expanded(**arguments, labels=labels)[0])
    arguments |= {
        "weight": _weight(2 * labels + 1, width, out, inputs=width),
        "bias": torch.randn(2 * labels + 1, out),
        "edge_weights": torch.randn(num_edges) if weighted else None,
    }
    return Case(arguments, ours, plain, ("graph_conv",), ("weight", "bias") if relu else ())


def _keys(width, keys, hops, bias):
    return {
        "key_weight": _weight(keys, width, inputs=width),
        "key_bias": torch.randn(keys) / 2 if bias else None,
        "queries": 2 * _weight(hops, keys, inputs=keys),
    }


def _pooling(name, arguments, weights):
    op, plain = getattr(ops, name), getattr(reference, name)
    return Case(
        arguments,
        lambda **a: op(**a, return_weights=weights),
        lambda **a: plain(**a) if weights else plain(**a)[0],
        (name,),
    )


def attention_pool(lengths=(3, 0, 7, 1), width=5, keys=4, hops=2, bias=True, weights=True):
    arguments = {"h": torch.randn(sum(lengths), width), "offsets": offsets_of(lengths)}
    return _pooling("attention_pool", arguments | _keys(width, keys, hops, bias), weights)


def position_attention_logits(
    batch=3,
    length=6,
    width=5,
    keys=4,
    hops=2,
    positions=7,
    classes=3,
    bias=True,
    placed=True,
    dropout=True,
    weights=True,
):
    features = hops * width + positions
    arguments = {
        "h": torch.randn(batch, length, width),
        "positions": torch.randint(positions, (batch,)) if positions and placed else None,
        **_keys(width, keys, hops, bias),
        "out_weight": _weight(classes, features, inputs=hops * width),
        "out_bias": torch.randn(classes) if bias else None,
        "dropout_mask": 2.0 * (torch.rand(batch, features) < 0.5) if dropout else None,
    }
    return _pooling("position_attention_logits", arguments, weights)


def bilstm(lengths=(3, 0, 5, 1), hidden=3, words=4):
    tokens = sum(lengths)
    arguments = {
        "table": torch.randn(words or tokens, 8 * hidden),
        "offsets": offsets_of(lengths),
        "weight_hh": _weight(2, 4 * hidden, hidden, inputs=hidden),
        "rows": torch.randint(words, (tokens,)) if words else None,
    }
    return Case(arguments, ops.bilstm, reference.bilstm, ("bilstm",))


def lstm(lengths=(3, 0, 5, 1), width=5, hidden=3, directions=2, bias=True, state=True):
    def initial():
        return torch.randn(directions, len(lengths), hidden) if state else None

    def ours(**arguments):
        return ops.lstm(**arguments, return_state=True)

    arguments = {
        "x": torch.randn(sum(lengths), width),
        "offsets": offsets_of(lengths),
        "weight_ih": _weight(directions, 4 * hidden, width, inputs=width),
        "weight_hh": _weight(directions, 4 * hidden, hidden, inputs=hidden),
        "bias": torch.randn(directions, 4 * hidden) if bias else None,
        "h_0": initial(),
        "c_0": initial(),
    }
    return Case(arguments, ours, reference.lstm, ("lstm",))


_AFFINE = ("weight", "bias", "self_weight", "self_bias")


def _layer_case(layer, inputs, plain, kernels, under_relu=()):
    """Biases start at zero, which would hide their misuse, so every parameter is perturbed."""
    parameters = {n: p.detach() + torch.randn_like(p) / 16 for n, p in layer.named_parameters()}

    def ours(**arguments):
        keywords = {name: arguments.pop(name) for name in inputs}
        return functional_call(layer, arguments, kwargs=keywords)

    return Case(inputs | parameters, ours, plain, kernels, under_relu)


def atgcn_layer(nodes=6, edges=11, labels=2, width=5, out=3, keys=4, rows=False, hub=0.3):
    def plain(rows, **arguments):
        result = reference.atgcn_conv(**arguments)
        return result if rows is None else result[rows]

    inputs = _conv_arguments(nodes, edges, labels, width, rows, False, hub)
    if rows:
        inputs["rows"] = torch.cat([inputs["rows"], inputs["rows"][:1]])
    layer = nn.ATGCNConv(width, out, labels, attn_channels=keys)
    return _layer_case(layer, inputs, plain, ("source_attention", "graph_conv"), _AFFINE)


def label_gcn_layer(nodes=6, edges=11, labels=2, width=5, out=3, rows=False, hub=0.3):
    def plain(x, weight, bias, self_weight, self_bias, **edges):
        _, ends, types, outputs = _expanded(x, **edges, labels=labels)
        weight, bias = torch.cat([weight, self_weight[None]]), torch.cat([bias, self_bias[None]])
        return reference.graph_conv(x, weight, bias, None, ends, types, nodes)[outputs].relu()

    inputs = _conv_arguments(nodes, edges, labels, width, rows, False, hub)
    return _layer_case(nn.LabelGCNConv(width, out, labels), inputs, plain, ("graph_conv",), _AFFINE)


def sgcn_layer(nodes=9, width=5, out=3, rows=False, gated=False):
    def plain(x, heads, rows, weight, bias, self_weight, self_bias, **gate):
        down, up, own = (
            x @ weight[0] + bias[0],
            x @ weight[1] + bias[1],
            x @ self_weight + self_bias,
        )
        if gated:
            gates = linear(x, gate["gate.weight"], gate["gate.bias"]).sigmoid()
            down, up, own = down * gates[:, :1], up * gates[:, 1:2], own * gates[:, 2:]
        dependents = (heads >= 0).nonzero()[:, 0]
        result = own.index_add(0, dependents, down[heads[dependents]])
        result = result.index_add(0, heads[dependents], up[dependents]).relu()
        return result if rows is None else result[rows]

    inputs = {
        "x": torch.randn(nodes, width),
        "heads": (torch.arange(nodes) - torch.randint(1, 5, (nodes,))).clamp(min=-1),
        "rows": torch.randperm(nodes)[: nodes // 2] if rows else None,
    }
    return _layer_case(nn.SGCNConv(width, out, gated), inputs, plain, ("graph_conv",), _AFFINE)


def bilstm_layer(lengths=(3, 0, 5, 1), width=5, hidden=3, words=4):
    def plain(x, offsets, rows, **parameters):
        def both(name):
            return [parameters[f"{name}_l0"], parameters[f"{name}_l0_reverse"]]

        table = linear(x, torch.cat(both("weight_ih")), torch.cat(both("bias_ih")))
        table = table + torch.cat(both("bias_hh"))
        return reference.bilstm(table, offsets, torch.stack(both("weight_hh")), rows)

    inputs = {
        "x": torch.randn(words or sum(lengths), width),
        "offsets": offsets_of(lengths),
        "rows": torch.randint(words, (sum(lengths),)) if words else None,
    }
    return _layer_case(nn.BiLSTM(width, hidden), inputs, plain, ("bilstm" if words else "lstm",))


def _by_name(*builders):
    return {builder.__name__: builder for builder in builders}


OPS = _by_name(
    edge_softmax,
    edge_softmax_aggregate,
    edge_aggregate,
    edge_dropout,
    softmax,
    additive_attention,
    edge_scores,
    source_attention,
    graph_conv,
    attention_pool,
    position_attention_logits,
    bilstm,
    lstm,
)
ALL = OPS | _by_name(atgcn_layer, label_gcn_layer, sgcn_layer, bilstm_layer)

_LONG = (130, 0, 1, 61, 300, 17, 2, 95, 44, 8, 77, 23, 150)
_MANY = (30, 0, 1, 21, 70, 17, 2, 45, 44, 8, 27, 23, 50, 9, 5, 33, 12, 3)
_LARGE = {
    "edge_softmax": {"nodes": 900, "edges": 40_000, "types": 10, "heads": 2},
    "edge_softmax_aggregate": {"nodes": 900, "edges": 5000, "types": 4, "width": 72},
    "edge_aggregate": {"nodes": 900, "edges": 5000, "types": 1, "heads": 4, "width": 8},
    "edge_dropout": {"edges": 7001, "heads": 3},
    "softmax": {"nodes": 900, "edges": 9000, "heads": 8},
    "additive_attention": {"nodes": 900, "edges": 8000, "heads": 3},
    "edge_scores": {"nodes": 900, "edges": 5000, "heads": 2, "width": 19},
    "source_attention": {"nodes": 1100, "edges": 3000, "labels": 5, "width": 64, "keys": 40},
    "graph_conv": {"nodes": 1100, "edges": 3000, "labels": 5, "width": 64, "out": 40},
    "attention_pool": {"lengths": _LONG * 3, "width": 72, "keys": 40, "hops": 1},
    "position_attention_logits": {"batch": 301, "length": 15, "width": 100, "keys": 100, "hops": 4},
    "lstm": {"lengths": _MANY, "width": 21, "hidden": 50},
    "bilstm": {"lengths": _MANY, "hidden": 50, "words": 200},
}


def large(name, **sizes):
    """A case with enough work to be shared among threads, and to fill several tiles."""
    return OPS[name](**(_LARGE[name] | sizes))

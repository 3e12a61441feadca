"""A wrong index, shape, dtype or device raises an error that names the argument."""

import pytest
import torch

from temporal_fast import nn, ops, use_backend
from temporal_fast._kernel_support import checks

from . import cases
from .checking import BACKENDS, CPP

ERRORS = (ValueError, TypeError, IndexError, RuntimeError)
HUGE = 2**62


def assert_refused(case, backend, name, value, naming=None):
    arguments = case.converted(torch.float32, backend.device).arguments | {name: value}
    with use_backend(backend.choice), pytest.raises(ERRORS, match=naming or name):
        case.ours(**arguments)


def given_arguments(case, backend):
    arguments = case.converted(torch.float32, backend.device).arguments
    return [(name, tensor) for name, tensor in arguments.items() if tensor is not None]


@pytest.mark.parametrize("op", cases.OPS)
def test_wrong_ranks_and_things_that_are_no_tensors(any_backend, op):
    case = cases.OPS[op]()
    for name, tensor in given_arguments(case, any_backend):
        if name != "src":  # which may have any rank but 0
            assert_refused(case, any_backend, name, tensor[None, None])
        assert_refused(case, any_backend, name, tensor.flatten()[0])
        assert_refused(case, any_backend, name, tensor.tolist())


@pytest.mark.parametrize("op", cases.OPS)
def test_wrong_dtypes(any_backend, op):
    case = cases.OPS[op]()
    for name, tensor in given_arguments(case, any_backend):
        if tensor.is_floating_point():
            # Masks and edge weights may have any real dtype.
            wrong = [] if name in ("dropout_mask", "edge_weights") else [torch.int64, torch.cfloat]
        else:
            wrong = [torch.int16, torch.float32, torch.bool]
        for dtype in wrong:
            assert_refused(case, any_backend, name, tensor.to(dtype))


@pytest.mark.parametrize("op", cases.OPS)
def test_one_argument_on_another_device(any_backend, op):
    case = cases.OPS[op]()
    for name, tensor in given_arguments(case, any_backend)[1:]:
        naming = "edge_type must be on" if name == "edge_index" else f"{name} must be on"
        assert_refused(case, any_backend, name, tensor.to("meta"), naming)


MISMATCHES = {
    "edge_softmax": {"scores": [0], "edge_index": [0], "edge_type": [0]},
    "edge_softmax_aggregate": {"scores": [0], "values": [0, 1]},
    "edge_aggregate": {"weights": [0], "values": [0, 1], "edge_values": [0, 1]},
    "softmax": {"index": [0]},
    "additive_attention": {"source_scores": [0], "target_scores": [0], "edge_scores": [0]},
    "edge_scores": {"sources": [0], "targets": [0, 1], "edge_values": [0, 1], "vector": [0]},
    "source_attention": {"x": [0], "attn_weight": [0, 1], "attn_vector": [0, 1]},
    "graph_conv": {"x": [0], "weight": [0, 1], "bias": [0, 1], "edge_weights": [0]},
    "attention_pool": {"key_weight": [1], "key_bias": [0], "queries": [1]},
    "position_attention_logits": {"positions": [0], "out_bias": [0], "dropout_mask": [0, 1]},
    "bilstm": {"table": [1], "weight_hh": [0, 1, 2]},
    "atgcn_layer": {"x": [1]},
    "sgcn_layer": {"x": [1], "heads": [0]},
    "bilstm_layer": {"x": [1]},
}


@pytest.mark.parametrize("op", MISMATCHES)
def test_sizes_that_disagree(any_backend, op):
    case = cases.ALL[op]()
    for name, dimensions in MISMATCHES[op].items():
        tensor = case.arguments[name].to(any_backend.device)
        for dim in dimensions:
            shorter = tensor.narrow(dim, 0, tensor.shape[dim] - 1)
            assert_refused(case, any_backend, name, shorter, f"{name} must have shape")


INDICES = [
    ("edge_softmax", {}, "edge_index", [-1, 6, HUGE, -HUGE]),
    ("edge_softmax", {}, "edge_type", [-1, 3, HUGE]),
    ("edge_softmax_aggregate", {"targets": 2}, "edge_index", [2]),
    ("graph_conv", {}, "edge_index", [-1, -2, 6, HUGE]),
    ("graph_conv", {}, "edge_type", [-1, 2, HUGE]),
    ("graph_conv", {"rows": True}, "rows", [-1, 6, HUGE]),
    ("atgcn_layer", {}, "edge_index", [-1, 6, HUGE]),
    ("atgcn_layer", {}, "edge_type", [-1, 2]),
    ("atgcn_layer", {"rows": True}, "rows", [-1, 6]),
    ("sgcn_layer", {}, "heads", [-2, 9, HUGE]),
]
READ_BY_KERNELS = [
    ("softmax", "index", [-1, 6, 2**32, HUGE, -HUGE]),
    ("position_attention_logits", "positions", [-1, 7, 2**32, HUGE, -HUGE]),
    ("bilstm", "rows", [-1, 4, 2**32, HUGE, -HUGE]),
    ("bilstm", "offsets", [-1, 10, 2**32 + 5, HUGE, -HUGE]),
    ("attention_pool", "offsets", [-1, 12, 2**32 + 5, HUGE, -HUGE]),
]


def with_value(tensor, place, value):
    changed = tensor.clone()
    changed.view(-1)[place] = value
    return changed


@pytest.mark.parametrize(("op", "sizes", "name", "values"), INDICES, ids=str)
def test_indices_out_of_range_in_a_graph(any_backend, op, sizes, name, values):
    case = cases.ALL[op](**sizes)
    for value in values:
        index = with_value(case.arguments[name], -1, value).to(any_backend.device)
        assert_refused(case, any_backend, name, index)


@pytest.mark.parametrize(("op", "name", "values"), READ_BY_KERNELS, ids=str)
def test_indices_out_of_range_in_a_batch(any_backend, op, name, values):
    if any_backend.name in ("triton", "cuda"):
        pytest.skip("the GPU kernels assert on the device")
    case = cases.OPS[op]()
    for value in values:
        for place in (0, 1, -1):
            assert_refused(case, any_backend, name, with_value(case.arguments[name], place, value))


@pytest.mark.parametrize(("op", "name", "values"), READ_BY_KERNELS, ids=str)
def test_gpu_kernels_assert_without_reading_indices(op, name, values, monkeypatch):
    """Torch's assertion raises at once on a CPU, where the interpreter stands in for a GPU."""
    triton = BACKENDS["triton"]
    if triton.obstacle or not triton.interpreted:
        pytest.skip("needs Triton's interpreter: a failed assertion would stop a GPU")
    monkeypatch.setattr(checks, "_can_read", lambda tensor: False)
    case = cases.OPS[op]()
    for value in values:
        for place in (0, 1, -1):
            arguments = case.arguments | {name: with_value(case.arguments[name], place, value)}
            with use_backend("triton"), pytest.raises(RuntimeError, match=name):
                case.ours(**arguments)


@pytest.mark.cpp
@pytest.mark.parametrize("op", ["attention_pool", "bilstm"])
def test_offsets_must_rise_from_zero_to_the_last_token(op):
    case = cases.OPS[op](lengths=(4, 5))
    for offsets in ([], [0], [1, 4, 9], [0, 4, 8], [0, 6, 4, 9], [9, 0]):
        assert_refused(case, CPP, "offsets", torch.tensor(offsets, dtype=torch.int64))


@pytest.mark.cpp
@pytest.mark.parametrize("op", cases.OPS)
def test_half_precision_on_a_cpu_says_what_to_do(op):
    case = cases.OPS[op]().converted(torch.float16)
    with pytest.raises(TypeError, match="convert it to float32"):
        case.ours(**case.arguments)


EDGES, TYPES, X = torch.tensor([[0, 1], [2, 2]]), torch.tensor([0, 1]), torch.ones(3, 4)


def conv(*arguments, **keywords):
    return nn.ATGCNConv(4, 4, 2)(X, *arguments, **keywords)


def head(**changes):
    case = cases.position_attention_logits()
    return case.ours(**(case.arguments | changes))


MISUSES = {
    "num_nodes must be at least 0": lambda: ops.EdgeGraph(EDGES, None, -1),
    "num_nodes must be an integer": lambda: ops.EdgeGraph(EDGES, None, 3.0),
    "num_nodes must be a count or": lambda: ops.EdgeGraph(EDGES, None, (3, 3, 3)),
    "num_types must be at least 1": lambda: ops.EdgeGraph(EDGES, None, 3, 0),
    "graphs must be one or more": lambda: ops.EdgeGraph.concat([]),
    "the same num_types": lambda: ops.EdgeGraph.concat(
        [ops.EdgeGraph(EDGES, None, 3), ops.EdgeGraph(EDGES, TYPES, 3, 2)]
    ),
    "graph must be an ops.EdgeGraph": lambda: ops.edge_softmax(torch.ones(2), EDGES),
    "graph is on device meta": lambda: conv(ops.EdgeGraph(EDGES, TYPES, 3, 2).to("meta")),
    "graph must have the 3 nodes": lambda: conv(ops.EdgeGraph(EDGES, TYPES, 4, 2)),
    "graph must have 2 types": lambda: conv(ops.EdgeGraph(EDGES, TYPES, 3, 3)),
    "graph has 3 labels": lambda: conv(ops.ConvGraph.from_edges(EDGES, TYPES, 3, 3)),
    "edge_type is needed": lambda: conv(EDGES),
    "rows cannot go with": lambda: conv(ops.ConvGraph.from_edges(EDGES, TYPES, 3, 2), rows=TYPES),
    "rows must not repeat": lambda: ops.ConvGraph.from_edges(EDGES, TYPES, 3, 2, EDGES[1]),
    "out_weight must have at least": lambda: head(out_weight=torch.ones(3, 9)),
    "dropout_mask is a constant": lambda: head(dropout_mask=torch.ones(3, 17, requires_grad=True)),
    "queries must have the dtype of h": lambda: head(queries=torch.ones(2, 4).double()),
    "values may be None only": lambda: ops.edge_aggregate(
        None, None, ops.EdgeGraph(EDGES, None, 3)
    ),
    "p must be in": lambda: ops.edge_dropout(X, 1.5),
    "needs `index=` or `ptr=`": lambda: ops.softmax(X),
    "ptr must rise from 0 to 3": lambda: ops.softmax(X, ptr=TYPES),
    "dim must be a dimension of src": lambda: ops.softmax(X, TYPES, dim=2),
    "activation must be": lambda: nn.ATGCNConv(4, 4, 2, activation="gelu"),
    "num_labels must be at least 1": lambda: nn.ATGCNConv(4, 4, 0),
    "hidden_size must be at least 1": lambda: nn.BiLSTM(4, 0),
    "dropout must be in": lambda: nn.PositionAttentionHead(4, 4, 1, 1, 1, dropout=1),
    "h must be a tensor": lambda: nn.PositionAttentionHead(4, 4, 1, 1, 1, dropout=0.5)([[1.0]]),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_is_explained(message):
    with pytest.raises((ValueError, TypeError), match=message):
        MISUSES[message]()

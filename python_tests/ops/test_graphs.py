"""Sorting, joining and moving graphs."""

import pickle

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from temporal_fast import ops, use_backend
from temporal_fast.ops._edge_sort import sort_edges_in_torch

from ..optional import import_or_skip
from .cases import random_edges

pytestmark = pytest.mark.cpp
counts = st.tuples(st.integers(0, 60), st.integers(0, 12), st.integers(0, 12))


def assert_same_sort(first, second):
    assert_close(tuple(first), tuple(second), rtol=0, atol=0)


@settings(max_examples=100)
@given(counts, st.integers(1, 11), st.booleans(), st.integers(0, 99))
def test_the_cpp_sort_equals_the_torch_one(sizes, types, padding, seed):
    torch.manual_seed(seed)
    edge_index, edge_type = random_edges(*sizes, types)
    if padding:
        edge_index[1, ::3] = -1
        edge_index[0, ::6] = -1
    arguments = (edge_index, edge_type, *sizes[1:], types)
    assert_same_sort(
        torch.ops.temporal_fast.sort_edges(*arguments), sort_edges_in_torch(*arguments)
    )


def test_the_sorts_agree_on_a_large_graph_with_many_types():
    arguments = (*random_edges(50_000, 3000, 2000, 700), 3000, 2000, 700)
    assert_same_sort(
        torch.ops.temporal_fast.sort_edges(*arguments), sort_edges_in_torch(*arguments)
    )


@settings(max_examples=60)
@given(st.lists(counts, min_size=1, max_size=5), st.integers(1, 4), st.integers(0, 99))
def test_concat_equals_a_fresh_sort(sizes, types, seed):
    torch.manual_seed(seed)
    graphs, edge_indices, edge_types, shift = [], [], [], torch.zeros(2, 1, dtype=torch.int64)
    for edges, *nodes in sizes:
        edge_index, edge_type = random_edges(edges, *nodes, types)
        graphs.append(ops.EdgeGraph(edge_index, edge_type, nodes, types))
        edge_indices.append(edge_index + shift)
        edge_types.append(edge_type)
        shift = shift + torch.tensor(nodes)[:, None]
    fresh = ops.EdgeGraph(
        torch.cat(edge_indices, 1), torch.cat(edge_types), shift[:, 0].tolist(), types
    )
    assert_same_sort(ops.EdgeGraph.concat(graphs)._sorted, fresh._sorted)


@pytest.mark.parametrize("add_inverses", [True, False])
def test_conv_graphs_concat_into_the_graph_of_their_joined_edges(add_inverses):
    graphs, parts, shift = [], [], 0
    for edges, nodes, rows in ((9, 5, [4, 1]), (0, 2, None), (14, 6, None), (3, 3, [])):
        edge_index, edge_type = random_edges(edges, nodes, nodes, 2)
        edge_index[:, ::4] = -1
        rows = None if rows is None else torch.tensor(rows, dtype=torch.int64)
        graphs.append(ops.ConvGraph.from_edges(edge_index, edge_type, nodes, 2, rows, add_inverses))
        outputs = torch.arange(nodes) if rows is None else rows
        parts.append(
            (edge_index.where(edge_index < 0, edge_index + shift), edge_type, outputs + shift)
        )
        shift += nodes
    edge_index, edge_type, rows = (torch.cat(part, dim=-1) for part in zip(*parts, strict=True))
    fresh = ops.ConvGraph.from_edges(edge_index, edge_type, shift, 2, rows, add_inverses)
    nested = ops.ConvGraph.concat([ops.ConvGraph.concat(graphs[:2]).to("cpu"), *graphs[2:]])
    assert_same_sort(ops.ConvGraph.concat(graphs)._sorted, fresh._sorted)
    assert_same_sort(nested._sorted, fresh._sorted)
    other = ops.ConvGraph.from_edges(edge_index, edge_type, shift, 2, None, not add_inverses)
    with pytest.raises(ValueError, match="add_inverses"):
        ops.ConvGraph.concat([fresh, other])


def test_a_graph_keeps_the_callers_edges_and_not_their_storage():
    edge_index, edge_type = random_edges(30, 7, 5, 3)
    expected = edge_index.clone(), edge_type.clone()
    graph = ops.EdgeGraph(edge_index, edge_type, (7, 5), 3)
    edge_index.fill_(99)
    edge_type.fill_(99)
    for same in (graph, graph.to("cpu"), pickle.loads(pickle.dumps(graph))):
        assert_close((same.edge_index, same.edge_type), expected)
        assert (same.num_edges, same.num_sources, same.num_targets, same.num_types) == (30, 7, 5, 3)
    assert graph.to("meta").device.type == "meta"


def test_shapes_depend_only_on_counts():
    def shapes(edge_index, edge_type):
        graph = ops.ConvGraph.from_edges(edge_index, edge_type, 9, 3, rows=torch.tensor([4, 1]))
        return [tensor.shape for tensor in graph._sorted]

    edge_index, edge_type = random_edges(20, 9, 9, 3)
    assert shapes(edge_index, edge_type) == shapes(torch.full((2, 20), -1), edge_type)


@pytest.mark.parametrize("heads", [(), (3,)])
def test_without_types_the_ops_equal_pygs(heads):
    utils = import_or_skip("torch_geometric.utils")
    (source, target), _ = random_edges(40, 7, 5, 1)
    scores, x = torch.randn(40, *heads), torch.randn(7, *heads, 6)
    graph = ops.EdgeGraph(torch.stack([source, target]), None, (7, 5))
    weights = utils.softmax(scores, target, num_nodes=5)
    expected = utils.scatter(weights[..., None] * x[source], target, dim_size=5)
    with use_backend("native"):
        ours = ops.edge_softmax_aggregate(scores, x, graph, return_weights=True)
        assert_close(ours, (expected, weights))
        assert_close(ops.edge_softmax_aggregate(scores, x[:, None], graph), expected)

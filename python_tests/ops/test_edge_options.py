"""Dropout, values per edge and plain sums in the aggregation."""

import pytest
import torch
from torch.testing import assert_close

from temporal_fast import ops, reference, use_backend

from . import cases
from .checking import CPP, assert_accurate


@pytest.mark.parametrize("p", [0, 0.6, 1])
def test_every_backend_draws_the_same_mask(backend, p):
    ones = torch.ones(700, 3, device=backend.device)
    for number in (0, 2**32 - 5, 2**63 - 1, -7):
        seed = torch.tensor([number], device=backend.device)
        with backend.running(["edge_dropout"]):
            assert_close(
                ops.edge_dropout(ones, p, seed=seed), reference.edge_dropout(ones, p, seed)
            )


@pytest.mark.cpp
def test_dropout_is_fair_independent_and_seeded_by_torch():
    ones = torch.ones(50_000, 8)
    first, second = ops.edge_dropout(ones, 0.6), ops.edge_dropout(ones, 0.6)
    assert first.unique().tolist() == [0, 2.5]
    # Each bound is five standard errors.
    assert_close(first.mean(0), ones[0], rtol=0, atol=0.028)
    columns = torch.cat([first, second, first.roll(1, 0)], dim=1)
    assert_close(columns.T.corrcoef(), torch.eye(24), rtol=0, atol=0.023)
    torch.manual_seed(0)
    assert torch.equal(ops.edge_dropout(ones, 0.6), first)


@pytest.mark.parametrize("heads", [None, 3])
def test_aggregation_uses_the_dropped_weights_that_it_returns(backend, heads):
    case = cases.edge_aggregate(edges=40, heads=heads).converted(torch.float32, backend.device)
    scores, values, edge_values, *edges = case.arguments.values()
    leaves = [tensor.requires_grad_() for tensor in (scores, values, edge_values)]
    with backend.running(["edge_softmax", "edge_dropout", "edge_aggregate"]):
        out, weights = ops.edge_softmax_aggregate(
            scores,
            values,
            ops.EdgeGraph(*edges, 6, 3),
            edge_values=edge_values,
            dropout=0.5,
            return_weights=True,
        )
    assert 0.2 < (weights == 0).float().mean() < 0.8
    dropped = 2 * (weights != 0) * reference.edge_softmax(scores, *edges, 6, 3)
    expected = reference.edge_aggregate(dropped, values, *edges, 6, edge_values)
    assert_close((out, weights), (expected, dropped))
    assert_close(*(torch.autograd.grad(total.sin().sum(), leaves) for total in (out, expected)))


def test_plain_sums_by_hand(any_backend):
    with torch.device(any_backend.device), use_backend(any_backend.choice):
        graph = ops.EdgeGraph(torch.tensor([[0, 1, 0], [2, 2, 1]]), None, 3)
        x, own = torch.tensor([[3.0], [9], [0]]), torch.tensor([[100.0], [200], [400]])
        weights = torch.tensor([2.0, -1, 0.5])
        totals = [
            ops.edge_aggregate(None, x, graph),
            ops.edge_aggregate(weights, x, graph),
            ops.edge_aggregate(weights, x, graph, edge_values=own),
            ops.edge_softmax_aggregate(torch.zeros(3), None, graph, edge_values=own),
        ]
    assert torch.cat(totals, 1).T.tolist() == [
        [0, 3, 12],
        [0, 1.5, -3],
        [0, 201.5, -3],
        [0, 400, 150],
    ]


@pytest.mark.cpp
def test_a_mostly_empty_gradient_that_is_too_large_for_the_cache():
    case = cases.edge_aggregate(3000, 4000, types=12, width=64, valued_edges=False)
    assert_accurate(case, CPP)


@pytest.mark.cpp
@pytest.mark.parametrize(("types", "heads"), [(1, None), (3, None), (1, 2)])
@pytest.mark.parametrize("width", [8, 16, 32, 64, 128, 256])
def test_the_widths_that_are_summed_in_registers(width, types, heads):
    assert_accurate(cases.edge_aggregate(40, 2200, types, heads, width, hub=0.6), CPP)


@pytest.mark.cpp
def test_a_result_that_is_too_large_for_the_cache():
    case = cases.edge_aggregate(50, 4000, 1, width=64, targets=33_000, hub=0.6, valued_edges=False)
    assert_accurate(case, CPP)


def test_a_convolution_with_constant_edge_weights(backend):
    sizes = {} if backend.interpreted else {"nodes": 400, "edges": 3000}
    case = cases.graph_conv(**sizes).converted(torch.float32, backend.device)
    leaves = [case.arguments[name].requires_grad_() for name in ("x", "weight", "bias")]
    with backend.running(case.kernels_with_backward):
        found = torch.autograd.grad(case.ours(**case.arguments).square().sum(), leaves)
    with use_backend("reference"):
        expected = torch.autograd.grad(case.ours(**case.arguments).square().sum(), leaves)
    for ours, plain in zip(found, expected, strict=True):
        assert (ours - plain).norm() < 1e-5 * plain.norm()

"""Nodes with so many edges that the C++ kernels share them among threads."""

import pytest
import torch
from torch.testing import assert_close

from . import cases
from .checking import CPP, assert_accurate, assert_same_bits, output_gradients, run

pytestmark = pytest.mark.cpp
SHARING = ["edge_softmax", "edge_softmax_aggregate", "edge_aggregate", "additive_attention"]


def with_hubs(name, heads):
    """Hubs among sources and targets, and segments on either side of a piece's 1,024 edges."""
    sizes = torch.tensor([3, 1024, 1025, 0, 5000, 2048, 1, 1023, 2])
    target = torch.repeat_interleave(sizes)[torch.randperm(int(sizes.sum()))]
    case = cases.OPS[name](nodes=len(sizes), edges=len(target), heads=heads)
    if name == "softmax":
        return case.replace(index=target)
    edge_type = (target == 4) * case.arguments["edge_type"]
    return case.replace(edge_index=torch.stack([target.roll(1), target]), edge_type=edge_type)


@pytest.mark.parametrize("heads", [None, 8, 19])
@pytest.mark.parametrize("name", [*SHARING, "softmax"])
def test_results_do_not_depend_on_the_number_of_threads(name, heads, threads):
    case = with_hubs(name, heads)
    gradients = output_gradients(case, torch.float32)
    threads(1)
    alone = assert_accurate(case, CPP, gradients=gradients)
    for count in (2, 7):
        threads(count)
        assert_same_bits(alone, run(case, CPP, gradients=gradients))


@pytest.mark.parametrize("additive", [False, True])
def test_edge_scores_on_hubs(additive, threads):
    """Only the gradient of the vector, a sum over all edges, depends on the threads."""
    case = with_hubs("edge_scores", 3)
    case = case if additive else case.replace(vector=None)
    results = []
    for count in (1, 7):
        threads(count)
        results.append(assert_accurate(case, CPP))
        results[-1].pop("gradient of vector", None)
    assert_same_bits(*results)


@pytest.mark.parametrize("name", ["edge_aggregate", "edge_softmax_aggregate"])
def test_heads_of_whole_vectors_with_one_type(name, threads):
    """They have a backward pass of their own."""
    threads(3)
    assert_accurate(cases.OPS[name](nodes=3, edges=5000, types=1, heads=2, width=32), CPP)


@pytest.mark.parametrize("count", [1, 3, 8])
def test_threads_share_the_fused_atgcn_layer(count, threads):
    threads(count)
    assert_accurate(cases.atgcn_layer(700, 1500, labels=3, width=40, out=33, keys=20), CPP)


def test_masks_extremes_and_nan_in_some_pieces_of_a_hub():
    case = cases.edge_softmax(edges=3000, types=1, heads=5, hub=1)
    scores = case.arguments["scores"]
    scores[:, 0] = -torch.inf
    scores[:2048, 1] = -torch.inf
    scores[1024:2048, 2] += 60_000
    scores[2500, 3] = torch.nan
    scores[:1024, 4] = torch.nan
    with CPP.running(case.kernels):
        found = case.ours(**case.arguments)
    assert_close(found, case.plain(**case.arguments), equal_nan=True, rtol=1e-5, atol=1e-12)

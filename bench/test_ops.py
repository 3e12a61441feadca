"""The attention ops and the graph convolutions against their peers.

Compiling takes longer than all the timing, and on a CPU it has not made any peer the fastest. So
there only one form of each op is compiled.
"""

import pytest
import torch

from temporal_fast import ops, reference, use_backend

from . import peers, shapes, workloads
from .harness import BRIEF, DEVICE, GPU, Contender, captured, forward_backward
from .peers import HAS_PYG, compiled

# A GPU needs far more work before its time measures anything but launches.
DOCUMENTS = [2] if BRIEF else [4096, 64] if GPU else [64]
WINDOWS = [32] if BRIEF else [262_144, 4096] if GPU else [4096]


def on_reference(function):
    return use_backend("reference")(function)


def our_forms(run, has_cuda_kernel=False):
    """On a GPU, also as a CUDA graph, and by the op's CUDA C++ kernel if that was built."""
    forms = {"temporal_fast": run}
    if GPU:
        forms["temporal_fast, CUDA graph"] = captured(run)
    if GPU and has_cuda_kernel and not ops.backend_report()["unavailable"]["cuda"]:
        forms["temporal_fast, CUDA C++"] = Contender(run, backend="cuda")
    return forms


@pytest.mark.parametrize("documents", DOCUMENTS)
def test_edge_softmax_aggregate(compare, documents):
    work = workloads.edge_softmax_aggregate(
        shapes.temporal_graph(shapes.document_lengths(documents))
    )
    by_scatter = peers.aggregate_by_scatter(*work.indices)
    functions = {
        "reference": on_reference(work.ours),
        "PyTorch, index_add": by_scatter,
        "PyTorch, index_add, compiled": compiled(by_scatter),
        "PyTorch, embedding_bag": peers.aggregate_by_bags(*work.indices),
    }
    # A sparse CSR product is a peer only forwards, in test_graphs.py: its gradient takes a second.
    if HAS_PYG:
        functions["PyG softmax and scatter"] = peers.aggregate_in_pyg(*work.indices)

    # Of the values, only rows that an edge names are read, but every row gets a gradient.
    edge_index, edge_type, _, num_types = work.indices
    scores, values = work.inputs
    rows_read = len((edge_index[0] * num_types + edge_type).unique()) * values[0, 0].nbytes
    compare(
        f"Edge softmax with aggregation, {documents:,} documents, forward and backward",
        our_forms(work.both(work.ours), has_cuda_kernel=True),
        {name: work.both(function) for name, function in functions.items()},
        bytes_moved=2 * (rows_read + scores.nbytes + work.gradient.nbytes) + values.nbytes,
    )


def rgat_conv(work):
    """PyG's nearest layer projects per edge, and is slow in half precision."""
    from torch_geometric.nn import RGATConv

    edge_index, edge_type, _ = work.indices
    layer = RGATConv(
        workloads.WIDTH,
        workloads.WIDTH,
        2 * shapes.NUM_LABELS,
        attention_mechanism="within-relation",
    ).to(DEVICE)
    x = work.inputs[0].detach().float().requires_grad_()
    leaves = [x, layer.weight, layer.q, layer.k, layer.bias]
    run = forward_backward(lambda: layer(x, edge_index, edge_type), leaves, work.gradient.float())
    return Contender(run, same=False)


@pytest.mark.parametrize("documents", DOCUMENTS)
def test_atgcn(compare, documents):
    graph = shapes.temporal_graph(shapes.document_lengths(documents))
    work = workloads.atgcn(graph)
    edges = [tensor.to(DEVICE) for tensor in graph[:2]]
    parameters = dict(work.layer.named_parameters())
    by_source = peers.atgcn_by_source(work.layer, *work.indices)
    careful = {
        "reference": lambda x: reference.atgcn_conv(x, *edges, **parameters),
        "PyTorch, scores per source": by_source,
    }
    if GPU:
        careful["PyTorch, scores per source, compiled"] = compiled(by_source)
    by_scatter = peers.atgcn_aggregating_first(work.layer, *work.indices)
    aggregating = {
        "PyTorch, aggregating first": by_scatter,
        "PyTorch, aggregating first, compiled": compiled(by_scatter),
        "PyTorch, aggregating first, embedding_bag": peers.atgcn_aggregating_first(
            work.layer, *work.indices, bags=True
        ),
    }
    contenders = {name: work.both(function) for name, function in (careful | aggregating).items()}
    # Its weight matrix per edge would need over 50 GB at 4,096 documents.
    if HAS_PYG and documents <= 64:
        contenders["PyG RGATConv"] = rgat_conv(work)
    compare(
        f"AT-GCN layer, width 128, {documents:,} documents, forward and backward",
        our_forms(work.both(work.ours)),
        contenders,
        flops=3 * work.flops,
    )


@pytest.mark.parametrize("documents", DOCUMENTS)
def test_attention_pool(compare, documents):
    work = workloads.attention_pool(shapes.document_lengths(documents))
    by_scatter, by_bags, by_product, in_pyg = peers.pooling(work.layer, *work.indices)
    functions = {
        "reference": on_reference(work.ours),
        "PyTorch, index_add": by_scatter,
        "PyTorch, index_add, compiled": compiled(by_scatter),
        "PyTorch, embedding_bag": by_bags,
    }
    # Its matrix of documents by tokens is quadratic in the batch.
    if documents <= 64:
        functions["PyTorch, one dense product"] = by_product
    if HAS_PYG:
        functions["PyG softmax and scatter"] = in_pyg
    compare(
        f"Ragged pooling, width 128, 1 hop, {documents:,} documents, forward and backward",
        our_forms(work.both(work.ours)),
        {name: work.both(function) for name, function in functions.items()},
        flops=3 * work.flops,
        bytes_moved=work.backward_bytes,
    )


@pytest.mark.parametrize("backward", [True, False], ids=["both", "forward"])
@pytest.mark.parametrize("windows", WINDOWS)
def test_position_head(compare, windows, backward):
    torch.compiler.reset()
    work = workloads.position_head(windows)
    pooling_first, classifying_first = peers.position_head(work.layer)
    functions = {
        "reference": on_reference(work.ours),
        "PyTorch, pooling first": pooling_first,
        "PyTorch, classifying first": classifying_first,
    }
    if GPU or backward:
        functions["PyTorch, pooling first, compiled"] = compiled(pooling_first)
    if GPU:
        functions["PyTorch, classifying first, compiled"] = compiled(classifying_first)
    timed = work.both if backward else work.forward
    compare(
        f"Position head, 15 x 100, 4 hops, {windows:,} windows, "
        + ("forward and backward" if backward else "forward"),
        our_forms(timed(work.ours), has_cuda_kernel=True),
        {name: timed(function) for name, function in functions.items()},
        flops=work.flops * (3 if backward else 1),
        bytes_moved=work.backward_bytes if backward else work.forward_bytes,
    )


@pytest.mark.parametrize("documents", [1024, 64] if GPU else DOCUMENTS)
def test_sgcn(compare, documents):
    work = workloads.sgcn(shapes.document_lengths(documents))
    by_scatter, by_bags = peers.sgcn(work.layer, *work.indices)
    functions = {
        "reference": on_reference(work.ours),
        "PyTorch, index_add": by_scatter,
        "PyTorch, index_add, compiled": compiled(by_scatter),
        "PyTorch, embedding_bag": by_bags,
    }
    compare(
        f"S-GCN, 256 to 128, {documents:,} documents, forward and backward",
        our_forms(work.both(work.ours)),
        {name: work.both(function) for name, function in functions.items()},
        flops=3 * work.flops,
        # Rounding flips ReLU on a few of these millions of outputs, and so their gradients.
        tolerance=5e-2 if GPU else 5e-3,
    )

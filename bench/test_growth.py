"""How time and memory grow with ten times the batch, the length or a hub's degree."""

import pytest
import torch

from . import shapes, workloads
from .harness import GPU, Contender

# A GPU needs far more work before its time measures anything but launches.
SCALE = 16 if GPU else 1


def batch(documents):
    return lambda times: shapes.document_lengths(documents * SCALE).repeat(times)


def length(documents, tokens):
    return lambda times: torch.full((documents * SCALE,), tokens * times)


def graphs(lengths):
    return lambda times: shapes.temporal_graph(lengths(times))


def hub(degree):
    return lambda times: shapes.hub_graph(degree * SCALE * times)


CASES = {
    "Edge softmax with aggregation, batch": (workloads.edge_softmax_aggregate, graphs(batch(128))),
    "Edge softmax with aggregation, hub degree": (workloads.edge_softmax_aggregate, hub(7000)),
    "AT-GCN layer, batch": (workloads.atgcn, graphs(batch(64))),
    "AT-GCN layer, length": (workloads.atgcn, graphs(length(64, 400))),
    "AT-GCN layer, hub degree": (workloads.atgcn, hub(7000)),
    "S-GCN, batch": (workloads.sgcn, batch(16)),
    "Ragged pooling, batch": (workloads.attention_pool, batch(32)),
    "Ragged pooling, length": (workloads.attention_pool, length(32, 400)),
    "Position head, batch": (workloads.position_head, lambda times: 1024 * SCALE * times),
    "BiLSTM, batch": (workloads.bilstm, batch(8)),
    "BiLSTM, length": (workloads.bilstm, length(32, 100)),
}


@pytest.mark.parametrize("case", CASES)
def test_growth(compare, case):
    make, size = CASES[case]
    works = {f"{times} x": make(size(times)) for times in (1, 10)}
    summary = compare(
        f"Growth: {case}, forward and backward",
        {name: Contender(work.both(work.ours), same=False) for name, work in works.items()},
        seconds=0.5,
    )
    small, large = summary["rows"]
    summary["figures"]["growth of time"] = large["seconds"] / small["seconds"]
    if small["peak_bytes"]:
        summary["figures"]["growth of memory"] = large["peak_bytes"] / small["peak_bytes"]

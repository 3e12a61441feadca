"""How time and memory grow with ten times the batch, the length or a hub's degree: linearly."""

import pytest
import torch

from temporal_fast import AD3

from . import shapes, workloads
from .harness import GPU, Contender
from .test_text import news_texts

# A GPU needs far more work before its time measures anything but launches.
SCALE = 16 if GPU else 1
# Linear growth is 10, and more where the larger case leaves the cache. Quadratic growth is 100.
MOST_TIME, MOST_MEMORY = 30, 15
# Below this, a peak shows the allocator's pages and not the work.
LEAST_BYTES = 8 << 20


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
    assert_linear(summary)


@pytest.mark.skipif(GPU, reason="most of the dater's work is on the CPU")
@pytest.mark.parametrize("case", ["batch", "length"])
def test_growth_of_dating(compare, case):
    dater, articles = AD3.from_pretrained(device="cpu"), news_texts(64)

    def dating(times):
        texts = articles * times if case == "batch" else ["\n\n".join(articles[:16] * times)]
        return Contender(lambda: sum(p.year for p in dater.predict_stream(texts)), same=False)

    works = {f"{times} x": dating(times) for times in (1, 10)}
    summary = compare(f"Growth: AD3.predict_stream, {case}", works, seconds=0)
    assert_linear(summary, most_memory=2 if case == "batch" else MOST_MEMORY)


def assert_linear(summary, most_memory=MOST_MEMORY):
    small, large = summary["rows"]
    summary["figures"]["growth of time"] = large["seconds"] / small["seconds"]
    assert summary["figures"]["growth of time"] < MOST_TIME
    if small["peak_bytes"]:
        summary["figures"]["growth of memory"] = large["peak_bytes"] / small["peak_bytes"]
        assert large["peak_bytes"] < most_memory * max(small["peak_bytes"], LEAST_BYTES)

"""Each path through the Triton launchers is reached, and is right."""

import pytest
import torch

triton = pytest.importorskip("triton")

from temporal_fast._kernel_support import gpu  # noqa: E402

from ..ops import cases  # noqa: E402
from ..ops.checking import BACKENDS, assert_accurate  # noqa: E402
from .launches import intercepted, name_of, recorded  # noqa: E402

TRITON = BACKENDS["triton"]
F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16


def both(*names):
    return {*names, *(f"{name}_backward" for name in names)}


SOFTMAX = both("edge_softmax")
AGGREGATE = SOFTMAX | both("gather")
SOURCES = SOFTMAX | both("key_scores") | {"source_attention_sums"}
CONV = both("gather", "conv_transform") | {
    "conv_combine",
    "conv_weight_partials",
    "conv_weight_sum",
}
ATGCN = both("attention_messages") | {
    "attention_sources_backward",
    "conv_combine",
    "conv_weight_sum",
    "key_scores",
}
POOL_ON_CHIP = both("pool_on_chip")
POOL_STREAMING = both("key_scores") | {"pool_streaming", "pool_grad_scores", "pool_grad_states"}
WINDOWS = both("position_head")
PERSISTENT = both("lstm_persistent") | {"lstm_earlier_states"}
STREAMING = both("lstm_streaming") | {"lstm_earlier_states"}
LOOKUP = {"lstm_block_sums", "lstm_row_sums"}

POOL, HEAD = "attention_pool", "position_attention_logits"
THESIS = {"batch": 19, "length": 15, "width": 100, "keys": 100, "hops": 4, "positions": 45}
MANY = (3, 0, 5, 1, 2, 4) * 4 + (9,)
PATHS = {
    "softmax, hub": ("edge_softmax", {"nodes": 40, "edges": 450, "heads": 2}, F32, SOFTMAX),
    "aggregate, wide": ("edge_softmax_aggregate", {"edges": 80, "width": 130}, F32, AGGREGATE),
    "aggregate, one type": ("edge_softmax_aggregate", {"types": 1, "heads": 3}, BF16, AGGREGATE),
    "sources, wide": ("source_attention", {"nodes": 70, "width": 40, "keys": 70}, F32, SOURCES),
    "conv, in place": (
        "graph_conv",
        {"nodes": 130, "labels": 1, "width": 16, "out": 16},
        F16,
        CONV,
    ),
    "conv, wide": ("graph_conv", {"width": 130, "out": 70, "padding": True}, F32, CONV),
    "conv, many types": ("graph_conv", {"edges": 30, "labels": 17, "rows": True}, F32, CONV),
    "atgcn, hub": ("atgcn_layer", {"nodes": 40, "edges": 60, "out": 70, "keys": 33}, F32, ATGCN),
    "atgcn, half": ("atgcn_layer", {"width": 70, "rows": True}, BF16, ATGCN),
    "atgcn, wide": ("atgcn_layer", {"keys": 129}, F16, SOURCES | CONV),
    "gat": ("additive_attention", {"heads": 2}, F16, AGGREGATE | {"additive_scores"}),
    "edge values": ("edge_aggregate", {"heads": 2}, F16, both("gather") | {"edge_values_backward"}),
    "edge dropout": ("edge_dropout", {"edges": 1100}, BF16, {"edge_dropout"}),
    "pool, on chip": (POOL, {"lengths": (150, 0, 1, 64), "width": 32}, F32, POOL_ON_CHIP),
    "pool, 128": (POOL, {"lengths": (70, 9), "width": 128, "keys": 128}, BF16, POOL_ON_CHIP),
    "pool, many sequences": (POOL, {"lengths": MANY}, F32, POOL_ON_CHIP),
    "pool, wide": (POOL, {"lengths": (70, 0, 9), "width": 70, "keys": 70}, F32, POOL_STREAMING),
    "pool, many hops": (POOL, {"hops": 17}, F16, POOL_STREAMING),
    "head": (HEAD, THESIS | {"dropout": False}, F16, WINDOWS),
    "head, dropout": (HEAD, THESIS, BF16, WINDOWS),
    "head, length 17": (HEAD, {"length": 17, "hops": 3, "classes": 5}, F32, WINDOWS),
    "head, length 64": (HEAD, {"length": 64, "hops": 1, "dropout": False}, F32, WINDOWS),
    "head, long": (HEAD, {"length": 65}, F32, POOL_ON_CHIP),
    "head, many classes": (HEAD, {"classes": 17}, F32, POOL_ON_CHIP),
    "head, wide": (HEAD, {"width": 129}, F16, POOL_STREAMING),
    "lstm, 128": ("bilstm", {"hidden": 128, "words": 0}, F16, PERSISTENT),
    "lstm, 50": ("bilstm", {"hidden": 50, "words": 0}, BF16, PERSISTENT),
    "lstm, sorted": (
        "bilstm",
        {"lengths": (1, 2, 0, 2, 3) * 9, "words": 1},
        F32,
        PERSISTENT | LOOKUP,
    ),
    "lstm, 129": ("bilstm", {"lengths": (2, 1), "hidden": 129, "words": 0}, F16, STREAMING),
    "lstm, float32": (
        "bilstm",
        {"lengths": (2, 0, 3) * 3, "hidden": 33},
        F32,
        STREAMING | {"lstm_row_sums"},
    ),
}


def kernels_that_ran(case, dtype, too_large=()):
    ran = set()

    def handle(kernel, grid, arguments, constants):
        if name_of(kernel) in too_large:
            raise triton.OutOfResources(2**18, 2**16, "shared memory")
        kernel.run(*arguments, grid=grid, warmup=False, **constants)
        ran.add(name_of(kernel))

    with intercepted(handle):
        assert_accurate(case, TRITON, dtype)
    return ran


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.slow
def test_path_is_reached_and_right(path):
    op, sizes, dtype, expected = PATHS[path]
    ran = kernels_that_ran(cases.ALL[op](**sizes), dtype)
    # Other chips may be too small for a path.
    if TRITON.interpreted or torch.cuda.get_device_capability() == (9, 0):
        assert ran == expected


def test_atgcn_takes_six_launches():
    with recorded() as launched:
        assert_accurate(cases.atgcn_layer(), TRITON)
    assert len(launched) == 6, launched


@pytest.mark.parametrize("path", ["pool, on chip", "head", "head, dropout", "head, length 17"])
@pytest.mark.slow
def test_smaller_tiles_of_ampere(path, monkeypatch):
    monkeypatch.setattr(gpu, "chip", lambda device: gpu.Chip(2, 80))
    op, sizes, dtype, expected = PATHS[path]
    assert kernels_that_ran(cases.OPS[op](**sizes), dtype) == expected


@pytest.mark.parametrize(
    ("op", "too_large", "expected"),
    [
        ("bilstm", both("lstm_persistent"), STREAMING | {"lstm_row_sums"}),
        (POOL, POOL_ON_CHIP, POOL_STREAMING),
        (HEAD, WINDOWS, POOL_ON_CHIP),
        (
            HEAD,
            {"position_head_backward", *POOL_ON_CHIP},
            POOL_STREAMING - {"key_scores", "pool_streaming"} | {"position_head"},
        ),
    ],
)
@pytest.mark.slow
def test_small_chip_falls_back(op, too_large, expected):
    assert kernels_that_ran(cases.OPS[op](), F32, too_large) == expected

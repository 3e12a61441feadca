"""The CUDA C++ backend, compiled for the host with an emulated warp: all of it but the launch."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from temporal_fast.ops._backends import choice as _backend
from temporal_fast.ops._backends import cuda as _cuda
from temporal_fast.ops._backends.registry import CUDA_OPS

from ..ops import cases
from ..ops.checking import Backend, assert_accurate

HERE = Path(__file__).parent
F32, F16, BF16 = DTYPES = (torch.float32, torch.float16, torch.bfloat16)
EMULATED = Backend("cuda", "cuda", "cpu", DTYPES)
CAN_BUILD = platform.system() == "Linux" and shutil.which("c++")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CAN_BUILD, reason="needs Linux and a C++ compiler"),
]


@pytest.fixture(scope="session")
def warps(tmp_path_factory):
    library = tmp_path_factory.mktemp("emulated") / "emulated.so"
    torch_folder = Path(torch.__file__).parent
    command = ["c++", "-std=c++20", "-O1", "-fno-strict-aliasing", "-shared", "-fPIC"]
    # A GPU faults on a pack that is not aligned, which x86 would forgive.
    command += ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
    command += ["-DTORCH_TARGET_VERSION=0x020a000000000000", "-isystem", torch_folder / "include"]
    command += ["-include", HERE / "emulated_platform.h", "-x", "c++"]
    command += sorted((HERE.parents[1] / "csrc" / "cuda").glob("*.cu"))
    command += ["-L", torch_folder / "lib", "-ltorch_cpu", "-o", library]
    subprocess.run(command, check=True)
    torch.ops.load_library(str(library))
    return torch.ops.temporal_fast_emulated


@pytest.fixture(autouse=True)
def _cuda_backend_on_the_cpu(warps, monkeypatch):
    monkeypatch.setattr(_cuda, "_WARPS", warps)
    monkeypatch.setattr(_backend, "_resolve", lambda op, device_type: ("cuda", None))
    with torch.library._scoped_library("temporal_fast_cuda", "IMPL") as library:
        for op in CUDA_OPS:
            for name in (op, f"{op}_backward"):
                library.impl(name, getattr(_cuda, name), "CPU")
        yield


@pytest.mark.parametrize(
    ("dtype", "sizes"),
    [
        (F32, {}),
        (F32, {"nodes": 4, "edges": 190, "width": 132}),
        (F32, {"nodes": 9, "targets": 3, "edges": 90, "types": 1, "heads": 3, "width": 33}),
        (F32, {"nodes": 1, "edges": 32}),
        (F32, {"nodes": 1, "edges": 33}),
        (F32, {"edges": 0}),
        (F32, {"nodes": 0}),
        (F16, {"nodes": 20, "edges": 120, "types": 10, "width": 128}),
        (BF16, {"heads": 2, "width": 7}),
    ],
)
def test_aggregate(dtype, sizes):
    assert_accurate(cases.edge_softmax_aggregate(**sizes), EMULATED, dtype)


@pytest.mark.parametrize("edges", [17, 150])
def test_aggregate_with_segments_of_minus_infinity(edges):
    case = cases.edge_softmax_aggregate(edges=edges)
    hidden = (case.arguments["edge_type"] == 2) | (torch.arange(edges) % 5 == 0)
    case = case.replace(scores=case.arguments["scores"].masked_fill(hidden, -torch.inf))
    assert_accurate(case, EMULATED)


@pytest.mark.parametrize(
    ("dtype", "sizes"),
    [
        (F32, {}),
        (F32, {"length": 35, "width": 132, "keys": 136, "hops": 5, "batch": 2}),
        (F32, {"width": 33, "keys": 35, "classes": 34, "bias": False, "weights": False}),
        (F32, {"length": 1, "placed": False, "dropout": False}),
        (F32, {"batch": 0}),
        (F32, {"length": 0}),
        (F16, {"length": 15, "width": 100, "keys": 100, "hops": 4, "positions": 45}),
        (BF16, {"width": 8, "hops": 1, "dropout": False}),
    ],
)
def test_head(dtype, sizes):
    assert_accurate(cases.position_attention_logits(**sizes), EMULATED, dtype)


@pytest.mark.parametrize(
    ("case", "name"),
    [(cases.edge_softmax_aggregate, "values"), (cases.position_attention_logits, "h")],
)
def test_rows_that_are_not_aligned(case, name):
    case = case(width=8)
    tensor = case.arguments[name]
    shifted = torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(tensor.shape)
    assert_accurate(case.replace(**{name: shifted}), EMULATED)


def test_position_out_of_range_is_ignored(monkeypatch):
    """On a GPU the assertion is asynchronous, so the kernel still runs."""
    monkeypatch.setattr(_cuda, "assert_range", lambda *_: None)
    case = cases.position_attention_logits(weights=False)
    logits = case.ours(**case.replace(positions=torch.tensor([-1, 7, 2**63 - 1])).arguments)
    torch.testing.assert_close(logits, case.plain(**case.replace(positions=None).arguments))


def test_raw_op_refuses_a_wrong_shape(warps):
    h, queries = torch.ones(2, 3, 4), torch.ones(1, 4)
    with pytest.raises((ValueError, RuntimeError), match="projected has the wrong shape"):
        warps.head(h, torch.ones(2, 2, 4), queries, torch.ones(3, 4), None, None, None)

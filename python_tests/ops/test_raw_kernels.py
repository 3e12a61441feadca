"""Hostile arguments straight to `torch.ops`, past the Python checks: an error, never a crash.

A stray read that happens not to crash shows under the sanitizers, which run these tests too.
"""

import pytest
import torch

from temporal_fast._kernel_support import checks

from . import cases
from .checking import CPP, as_tuple
from .recording import raw_calls

KERNELS = [f"{op}{suffix}" for op in cases.OPS for suffix in ("", "_backward")]
CPP_KERNELS = [*KERNELS, "atgcn_conv", "atgcn_conv_backward"]
ERRORS = (RuntimeError, ValueError, IndexError, TypeError)
INDICES = ("edges", "rows", "offsets", "positions", "index")
EXTREMES = (-1, -2, 2**31, 2**40, 2**63 - 1, -(2**63))


def valid_call(kernel, backend, **sizes):
    name = kernel.removesuffix("_backward").replace("atgcn_conv", "atgcn_layer")
    return raw_calls(cases.ALL[name](**sizes), backend)[kernel]


def tensors_of(arguments):
    return [(name, value) for name, value in arguments.items() if isinstance(value, torch.Tensor)]


def is_refused(op, arguments, **changes):
    try:
        op(*(arguments | changes).values())
    except ERRORS:
        return True
    return False


def damaged_values(index):
    """Extreme and merely wrong values, in one place and in whole rows."""
    for row in range(len(index)) if index.dim() == 2 else [...]:
        size = index[row].numel()
        for value in (*EXTREMES, 0, 1, size - 1, size, int(index.max()) + 1):
            for place in (0, size // 2, -1, slice(None)):
                changed = index.clone()
                changed[row][place] = value
                yield changed
        for _ in range(4):
            changed = index.clone()
            changed[row] = changed[row][torch.randperm(size)]
            yield changed


@pytest.mark.cpp
@pytest.mark.parametrize("kernel", CPP_KERNELS)
def test_cpp_kernels_survive_any_index(kernel):
    op, arguments = valid_call(kernel, CPP)
    assert not is_refused(op, arguments)
    for name, index in tensors_of(arguments):
        if index.dtype == torch.int64:
            for changed in damaged_values(index):
                is_refused(op, arguments, **{name: changed})
            if name in INDICES:
                with pytest.raises(ERRORS, match=f"{name}|graph"):
                    op(*(arguments | {name: torch.full_like(index, 2**40)}).values())


@pytest.mark.cpp
@pytest.mark.parametrize("kernel", [kernel for kernel in KERNELS if "dropout" not in kernel])
def test_an_error_inside_threaded_work_reaches_the_caller(kernel, threads):
    threads(3)
    op, arguments = raw_calls(cases.large(kernel.removesuffix("_backward")), CPP)[kernel]
    expected = op(*arguments.values())
    name = next(name for name in INDICES if name in arguments)
    changed = arguments[name].clone()
    changed[..., changed.shape[-1] // 2] = 2**40
    assert is_refused(op, arguments, **{name: changed})
    torch.testing.assert_close(op(*arguments.values()), expected, rtol=0, atol=0)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.slow
def test_gpu_kernels_mask_bad_indices(backend, kernel, monkeypatch):
    """Without the assertions, which would stop the GPU or keep the interpreter from running."""
    if backend.name == "cpp":
        pytest.skip("the C++ kernels raise instead")
    monkeypatch.setattr(checks, "_can_read", lambda tensor: False)
    monkeypatch.setattr(checks, "assert_async", lambda *_: None)
    op, arguments = valid_call(kernel, backend)
    shapes = [out.shape for out in as_tuple(op(*arguments.values()))]
    for name, index in tensors_of(arguments):
        if index.dtype == torch.int64:
            wild = torch.tensor(EXTREMES, device=index.device)[torch.randint(6, index.shape)]
            changed = index.where(torch.rand_like(index, dtype=torch.float32) < 0.6, wild)
            outputs = as_tuple(op(*(arguments | {name: changed}).values()))
            assert [out.cpu().shape for out in outputs] == shapes


def damaged_shapes(tensor):
    """Each in a buffer of its own, so that the sanitizers see a read past its end."""
    for dim, size in enumerate(tensor.shape):
        if size:
            yield tensor.narrow(dim, 0, size - 1).clone()
            yield tensor.narrow(dim, 0, 0).clone()
            yield torch.cat([tensor, tensor], dim)


@pytest.mark.cpp
@pytest.mark.parametrize("kernel", CPP_KERNELS)
def test_cpp_kernels_survive_any_shape_and_refuse_wrong_ranks_and_dtypes(kernel):
    op, arguments = valid_call(kernel, CPP)
    for name, tensor in tensors_of(arguments):
        for changed in (*damaged_shapes(tensor), None):
            is_refused(op, arguments, **{name: changed})
        other = torch.int64 if tensor.is_floating_point() else torch.float64
        narrow = torch.float16 if tensor.is_floating_point() else torch.int32
        for changed in (tensor.flatten()[0], tensor[None], *map(tensor.to, (other, narrow, bool))):
            description = f"{name} of {changed.dtype}, {list(changed.shape)}"
            assert is_refused(op, arguments, **{name: changed}), description
        if tensor.is_floating_point():
            is_refused(op, arguments, **{name: tensor.double()})
        is_refused(op, arguments, **{name: tensor.to_sparse()})
        is_refused(op, arguments, **{name: tensor.to("meta")})


@pytest.mark.cpp
@pytest.mark.parametrize("kernel", KERNELS)
def test_cpp_kernels_read_expanded_and_strided_arguments(kernel):
    op, arguments = valid_call(kernel, CPP)
    expected = op(*arguments.values())
    for name, tensor in tensors_of(arguments):
        spaced = torch.stack([tensor, torch.full_like(tensor, 99)], dim=-1)[..., 0]
        torch.testing.assert_close(op(*(arguments | {name: spaced}).values()), expected)
        is_refused(op, arguments, **{name: tensor.flatten()[0].clone().expand(tensor.shape)})


@pytest.mark.cpp
def test_the_table_size_of_the_lstms_backward_pass_is_checked():
    for words in (4, None):
        op, arguments = valid_call("bilstm_backward", CPP, words=words)
        for table_rows in (-1, 0, 1, 2**62):
            assert is_refused(op, arguments, table_rows=table_rows), table_rows


@pytest.mark.cpp
@pytest.mark.parametrize("name", ["sort_edges", "build_edge_graph", "build_conv_graph"])
def test_graph_building_survives_any_argument(name):
    if name == "build_conv_graph":
        op, arguments = raw_calls(cases.graph_conv(rows=True), CPP)[name]
    else:
        _, arguments = raw_calls(cases.edge_softmax(), CPP)["build_edge_graph"]
        op = getattr(torch.ops.temporal_fast, name)
    assert not is_refused(op, arguments)
    for key, index in tensors_of(arguments):
        for changed in (*damaged_values(index), *damaged_shapes(index), index[None], index.int()):
            is_refused(op, arguments, **{key: changed})
        assert is_refused(op, arguments, **{key: torch.full_like(index, 2**40)}), key
    for key in (key for key in arguments if key.startswith("num_")):
        for count in (-1, -(2**63), 0, 1, 2**62, 2**63 - 1):
            assert is_refused(op, arguments, **{key: count}), (key, count)

"""Values and every gradient against the float64 reference."""

import inspect

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from . import cases
from .checking import CPP, assert_accurate, assert_within_bound, evaluate, output_gradients


def size_strategies(small):
    """A strategy for each keyword of the builders. Widths straddle vector and tile sizes."""
    widths = st.sampled_from([3, 1, 16, 19, 33] if small else [3, 1, 8, 16, 19, 50, 64, 100, 131])
    lengths = st.integers(0, 4) if small else st.integers(0, 4) | st.integers(0, 45)
    return {
        "nodes": st.integers(1, 20 if small else 150),
        "targets": st.none() | st.integers(1, 20),
        "edges": st.integers(1, 20 if small else 500),
        "hub": st.sampled_from([0.3, 0, 0.9]),
        "types": st.integers(1, 4 if small else 11),
        "labels": st.integers(1, 2 if small else 6),
        "heads": st.none() | st.integers(1, 5),
        "lengths": st.lists(lengths, min_size=1, max_size=4 if small else 20),
        "words": st.none() | st.integers(1, 30),
        "batch": st.integers(1, 6 if small else 70),
        "length": st.integers(1, 35),
        "directions": st.integers(1, 2),
        "hops": st.integers(1, 9),
        "positions": st.sampled_from([45, 0, 1, 6]),
        "classes": st.sampled_from([3, 1, 2, 7, 18]),
        **dict.fromkeys(["width", "keys", "out", "hidden"], widths),
    }


def sizes_of(builder, small):
    known = size_strategies(small)
    strategies = {
        name: st.booleans() if isinstance(parameter.default, bool) else known[name]
        for name, parameter in inspect.signature(builder).parameters.items()
    }
    return st.fixed_dictionaries(strategies)


@pytest.mark.parametrize("name", cases.ALL)
def test_random_inputs_are_within_the_error_bound(backend, name):
    builder = cases.ALL[name]

    @settings(max_examples=3 if backend.interpreted else 30)
    @given(
        sizes_of(builder, backend.interpreted), st.sampled_from(backend.dtypes), st.integers(0, 99)
    )
    def check(sizes, dtype, seed):
        torch.manual_seed(seed)
        assert_accurate(builder(**sizes), backend, dtype)

    check()


@pytest.mark.parametrize("name", cases.OPS)
def test_every_dtype_is_accurate_and_kept(any_backend, name):
    for dtype in any_backend.dtypes:
        results = assert_accurate(cases.OPS[name](), any_backend, dtype)
        if name == "source_attention":
            assert results.pop("output 0").dtype == torch.promote_types(dtype, torch.float32)
        assert {result.dtype for result in results.values()} == {dtype}


@pytest.mark.parametrize("name", cases.OPS)
def test_inference_gives_what_training_gives(backend, name):
    """Without gradients, kernels save nothing and may take another path."""
    case = cases.OPS[name]() if backend.interpreted else cases.large(name)
    if name == "position_attention_logits":
        case = case.replace(dropout_mask=None)
    with backend.running(case.kernels), torch.inference_mode():
        outputs = case.ours(**case.converted(torch.float32, backend.device).arguments)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    results = {f"output {index}": out for index, out in enumerate(outputs)}
    assert_within_bound(results, case, torch.float32, output_gradients(case, torch.float32))


@pytest.mark.cpp
@pytest.mark.parametrize("count", [1, 2, 3, 8])
@pytest.mark.parametrize("name", cases.OPS)
def test_each_thread_count_is_accurate(name, count, threads):
    small, large = cases.OPS[name](), cases.large(name)
    for case in (small, large):
        gradients = output_gradients(case, torch.float32)
        threads(count)
        with CPP.running(case.kernels_with_backward):
            results = evaluate(case.ours, case, case.arguments, gradients)
        threads(1)
        assert_within_bound(results, case, torch.float32, gradients)


PAPER_SIZES = {
    "AT-GCN": lambda: cases.atgcn_layer(600, 1100, labels=5, width=128, out=128, keys=128),
    "S-GCN": lambda: cases.sgcn_layer(1500, width=256, out=128),
    "pooling": lambda: cases.large("attention_pool", width=128, keys=128, weights=False),
    "LSTM 50": lambda: cases.bilstm_layer((15,) * 70, width=320, hidden=50, words=300),
    "LSTM 64": lambda: cases.bilstm_layer((200, 31, 90, 1, 64), width=300, hidden=64, words=None),
    "LSTM 128": lambda: cases.bilstm_layer((200, 31, 90, 1, 64), width=300, hidden=128, words=99),
    "LSTM 300": lambda: cases.bilstm((9, 31, 2), hidden=300),
}


@pytest.mark.parametrize("name", PAPER_SIZES)
def test_the_papers_sizes_are_accurate(backend, name):
    if backend.interpreted:
        pytest.skip("too large for Triton's interpreter")
    for dtype in backend.dtypes:
        assert_accurate(PAPER_SIZES[name](), backend, dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", cases.ALL)
def test_the_bound_refuses_zeros_in_any_result(name, dtype):
    case = cases.ALL[name]()
    gradients = output_gradients(case, dtype)
    for key, result in evaluate(case.plain, case, case.arguments, gradients).items():
        with pytest.raises(AssertionError, match="errs by"):
            assert_within_bound({key: torch.zeros_like(result)}, case, dtype, gradients)

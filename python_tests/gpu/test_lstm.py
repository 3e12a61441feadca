"""Which LSTM a GPU gets: an on-chip kernel where that fits, and torch's where ours would lose."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

pytest.importorskip("triton")

from temporal_fast.kernels.lstm import recurrence

from temporal_fast._kernel_support import gpu
from temporal_fast.ops._backends import torch_lstm
from temporal_fast.ops._backends.choice import plain_pytorch
from temporal_fast.ops._backends.torch_lstm import Work

from ..ops import cases
from ..ops.checking import (
    BACKENDS,
    assert_accurate,
    assert_within_bound,
    evaluate,
    output_gradients,
)
from .launches import recorded

TRITON = BACKENDS["triton"]
F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
ON_CHIP = ["lstm_persistent", "lstm_persistent_backward"]
SHARED_MEMORY_OF_SM_86 = 99 * 1024


@pytest.mark.slow
def test_hidden_size_128_compiles_on_chip_within_99_kib():
    done = subprocess.run(
        [sys.executable, "-m", "python_tests.gpu.compile_kernels", "86", "lstm-128", "lstm-state"],
        cwd=Path(__file__).parents[2],
        env={key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    compiled = [json.loads(line) for line in done.stdout.splitlines()]
    on_chip = [entry for entry in compiled if entry["kernel"] in ON_CHIP]
    assert [entry["kernel"] for entry in on_chip] == 2 * ON_CHIP
    for entry in on_chip:
        assert entry["shared"] <= SHARED_MEMORY_OF_SM_86, entry


@pytest.mark.parametrize("dtype", [F16, BF16])
def test_half_precision_runs_on_chip_with_gates_in_registers(dtype, monkeypatch):
    monkeypatch.setattr(gpu, "chip", lambda device: gpu.Chip(2, 86))
    with recorded() as launched:
        assert_accurate(cases.lstm(lengths=(2, 1), hidden=128, directions=1), TRITON, dtype)
    assert launched[:2] == ON_CHIP


@pytest.mark.parametrize("hidden", [3, 33], ids=["on chip", "streaming"])
@pytest.mark.slow
def test_every_tiling_is_right(hidden, monkeypatch):
    launch_tuned, case = (
        recurrence.launch_tuned,
        cases.lstm((1, 0, 2) * 6, hidden=hidden, directions=1),
    )
    for index in (1, 2):

        def launch_one(kernel, grid, tilings, outputs, index=index, **arguments):
            launch_tuned(kernel, grid, [tilings[index % len(tilings)]], outputs, **arguments)

        monkeypatch.setattr(recurrence, "launch_tuned", launch_one)
        assert_accurate(case, TRITON)


@pytest.mark.parametrize(
    "build",
    [
        cases.lstm,
        lambda lengths: cases.lstm(lengths, directions=1, bias=False, state=False),
        cases.bilstm,
        lambda lengths: cases.bilstm_layer(lengths, words=0),
    ],
    ids=["states", "one direction", "table", "layer"],
)
@pytest.mark.parametrize("lengths", [(5, 5), (3, 0, 5, 1), (60, 1, 2, 1, 0, 3, 1)])
def test_the_fallback_is_torchs_lstm_and_not_a_loop(build, lengths, monkeypatch):
    case, fused, calls = build(lengths), torch.lstm, []
    monkeypatch.setattr(torch, "lstm", lambda *given: calls.append(None) or fused(*given))
    gradients = output_gradients(case, F32)
    with plain_pytorch():
        results = evaluate(case.ours, case, case.converted(F32, TRITON.device).arguments, gradients)
    assert 1 <= len(calls) <= 4
    assert_within_bound(results, case, F32, gradients)


@pytest.mark.parametrize(
    ("implementation", "dtype", "hidden", "tokens", "is_torchs"),
    [
        ("triton", F16, 128, 800, False),
        ("triton", F32, 128, 800, True),
        ("triton", F16, 200, 800, True),
        ("triton", F16, 200, 500, False),
        ("triton", F16, 1024, 500, True),
        ("triton", torch.float64, 8, 500, True),
        ("reference", F16, 8, 500, True),
    ],
)
def test_nn_lstm_leaves_to_cudnn_what_would_stream_and_lose(
    implementation, dtype, hidden, tokens, is_torchs, monkeypatch
):
    monkeypatch.setattr(torch_lstm, "is_capturing", lambda device: False)
    work = Work(tokens, steps=25, batch=32, hidden=hidden, directions=2, gradients=True)
    x = torch.empty(tokens, 0, dtype=dtype)
    assert torch_lstm.is_preferred_for_layers(implementation, x, work) == is_torchs


@pytest.mark.parametrize(
    ("cudnn", "hidden", "is_torchs"),
    [(91900, 128, False), (91900, 200, True), (91002, 200, False), (91002, 1024, True)],
)
def test_bfloat16_goes_to_a_cudnn_that_has_it(cudnn, hidden, is_torchs, monkeypatch):
    monkeypatch.setattr(torch_lstm, "is_capturing", lambda device: False)
    monkeypatch.setattr(torch.backends.cudnn, "version", lambda: cudnn)
    assert torch_lstm.is_preferred("triton", BF16, hidden, torch_lstm.Rival.DENSE) == is_torchs

"""`nn.LSTM` in place of torch's, and the BiLSTM's training under a CPU's autocast."""

import pytest
import torch
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from temporal_fast import nn
from temporal_fast.ops._backends.cpu_autocast import HAS_BFLOAT16

from . import shapes, workloads
from .harness import DEVICE, DTYPE, GPU, Contender, forward_backward

WIDTH, LAYERS = 200, 2
SENTENCES = torch.randint(5, 45, (32,), generator=torch.Generator().manual_seed(0)).tolist()
CASES = {"32 packed sentences": SENTENCES, "32 sentences of 25": [25] * 32}


@pytest.mark.parametrize("directions", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_replacement(compare, case, directions):
    lengths = CASES[case]
    sizes = {"bidirectional": directions == 2, "device": DEVICE, "dtype": DTYPE}
    theirs, ours = (kind(WIDTH, WIDTH, LAYERS, **sizes) for kind in (torch.nn.LSTM, nn.LSTM))
    ours.load_state_dict(theirs.state_dict())
    sequences = [torch.randn(length, WIDTH, device=DEVICE, dtype=DTYPE) for length in lengths]
    is_ragged = len(set(lengths)) > 1
    batch = (
        pack_sequence(sequences, enforce_sorted=False) if is_ragged else torch.stack(sequences, 1)
    )
    x = _tokens(batch).requires_grad_()
    gradient = torch.randn(*x.shape[:-1], directions * WIDTH).to(x)

    def step(layer):
        return forward_backward(
            lambda: _tokens(layer(batch)[0]), [x, *layer.parameters()], gradient
        )

    compare(
        f"nn.LSTM, {LAYERS} layers of {WIDTH}, {'bi' if directions == 2 else 'uni'}directional, "
        f"{case}, forward and backward",
        # As a user calls it, with the choice between our kernels and torch's left to it.
        Contender(step(ours), backend=None),
        {"torch.nn.LSTM": step(theirs)},
        items=(sum(lengths), "tokens"),
        seconds=1.0,
    )


def _tokens(batch):
    return batch.data if isinstance(batch, PackedSequence) else batch


@pytest.mark.skipif(GPU or not HAS_BFLOAT16, reason="needs a processor with bfloat16 instructions")
def test_bfloat16_training(compare):
    work = workloads.bilstm(shapes.document_lengths(64), 128)
    compare(
        "BiLSTM, 300 to 128, 64 documents, forward and backward, bfloat16",
        work.both(torch.autocast("cpu", torch.bfloat16, cache_enabled=False)(work.ours)),
        {"temporal_fast, float32": work.both(work.ours)},
        tolerance=1e-2,
        items=(len(work.indices[1]), "tokens"),
    )

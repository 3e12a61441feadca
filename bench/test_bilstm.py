"""The BiLSTM, from word ids to states, against each way to run `torch.nn.LSTM`."""

import pytest

from . import peers, shapes, workloads
from .harness import BRIEF, GPU, Contender

# On a CPU, test_inference.py times the forward pass alone.
CASES = [(128, True), (128, False), (64, True), (50, True)] if GPU else [(128, True), (50, True)]


@pytest.mark.parametrize(
    ("hidden", "backward"), CASES, ids=[f"{h}-{'both' if b else 'forward'}" for h, b in CASES]
)
@pytest.mark.parametrize("documents", [2] if BRIEF else [64, 1024] if GPU else [64])
def test_bilstm(compare, documents, hidden, backward):
    lengths = shapes.document_lengths(documents)
    work = workloads.bilstm(lengths, hidden)
    offsets, rows = work.indices

    def timed(function, layer=None):
        return work.both(function, layer) if backward else work.forward(function)

    def peer(kind, same=True, **options):
        module = kind(work.layer, lengths, rows, **options)
        return Contender(timed(module, module), same=same)

    contenders = {
        "nn.LSTM, padded": peer(peers.PaddedLSTM),
        "nn.LSTM, bucketed": peer(peers.PaddedLSTM, buckets=2 if GPU else 8),
    }
    if GPU:
        contenders["nn.LSTM, padded, one call"] = peer(peers.PaddedLSTM, same=False, exact=False)
    if documents <= 64:
        contenders["nn.LSTM, per document"] = peer(peers.LSTMPerDocument)
    # On a CPU the packed backward pass is quadratic in length, and takes a minute here.
    if GPU or not backward:
        contenders["nn.LSTM, packed"] = peer(peers.PackedLSTM)

    compare(
        f"BiLSTM, 300 to {hidden}, {documents:,} documents, "
        + ("forward and backward" if backward else "forward"),
        {
            "temporal_fast": timed(work.ours),
            "temporal_fast, fused lookup": timed(lambda words: work.layer(words, offsets, rows)),
        },
        contenders,
        flops=work.flops * (3 if backward else 1),
        items=(len(rows), "tokens"),
    )

"""The BiLSTM's forward pass on a CPU, in each precision, against the strongest engines.

The peers get their sequences sorted, bucketed and padded beforehand. `nn.LSTM` also reads that
padding in its reverse direction, which spares it the work of an exact result.
"""

import copy

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from temporal_fast import nn
from temporal_fast.ops._backends.cpu_autocast import HAS_BFLOAT16

from . import shapes
from .harness import GPU, Contender, forward_only
from .onnx_peer import onnx_sessions
from .peers import torch_lstm

pytestmark = pytest.mark.skipif(GPU, reason="these engines and formats are for a CPU")
pytest.importorskip("onnxruntime")

SENTENCES = torch.randint(5, 45, (1000,), generator=torch.Generator().manual_seed(0))
# Lengths, input size, hidden size, and the sequences in a peer's bucket.
CASES = {
    "64 documents": (shapes.document_lengths(64), 300, 128, 8),
    "1,000 sentences": (SENTENCES, 256, 128, 50),
    "one document": (torch.tensor([400]), 300, 128, 1),
    "16 documents": (shapes.document_lengths(16), 512, 512, 4),
}
# In norm, from the float32 result.
LOW_PRECISION_ERROR = 0.03


class Batch:
    def __init__(self, lengths, inputs, bucket):
        lengths = lengths.sort(descending=True).values
        self.x, self.offsets = torch.randn(int(lengths.sum()), inputs), shapes.offsets_of(lengths)
        sequences = self.x.split(lengths.tolist())
        self.lengths = lengths.split(bucket)
        self.buckets = [
            pad_sequence(sequences[first : first + bucket])
            for first in range(0, len(sequences), bucket)
        ]

    def ours(self, layer):
        return Contender(forward_only(lambda: layer(self.x, self.offsets)))

    def torch(self, lstm, dtype):
        lstm, buckets = copy.deepcopy(lstm).to(dtype), [x.to(dtype) for x in self.buckets]
        return Contender(forward_only(lambda: [lstm(x) for x in buckets]), same=False)

    def onnx(self, session):
        pairs = zip(self.buckets, self.lengths, strict=True)
        feeds = [{"x": x.numpy(), "lengths": lengths.int().numpy()} for x, lengths in pairs]

        def run():
            return [torch.from_numpy(session.run(None, feed)[0]) for feed in feeds]

        def flat():
            return torch.cat(
                [
                    states[:length, :, index].flatten(1)
                    for states, lengths in zip(run(), self.lengths, strict=True)
                    for index, length in enumerate(lengths)
                ]
            )

        return Contender(run, flat)


@pytest.mark.parametrize("precision", ["float32", "int8", "bfloat16"])
@pytest.mark.parametrize("case", CASES)
def test_forward(compare, case, precision, tmp_path):
    if precision == "bfloat16" and not HAS_BFLOAT16:
        pytest.skip("this processor has no fast bfloat16 instructions")
    lengths, inputs, hidden, bucket = CASES[case]
    batch, layer = Batch(lengths, inputs, bucket), nn.BiLSTM(inputs, hidden)
    lstm = torch_lstm(layer)
    onnx_float32, onnx_int8 = onnx_sessions(lstm, tmp_path)
    options = {}
    if precision == "float32":
        peers = {
            "nn.LSTM, bucketed": batch.torch(lstm, torch.float32),
            "ONNX Runtime, bucketed": batch.onnx(onnx_float32),
        }
    else:
        exact = batch.ours(layer).run()
        layer = nn.quantize(layer, precision)
        error = (batch.ours(layer).run() - exact).norm() / exact.norm()
        assert error < LOW_PRECISION_ERROR
        # The two sides' errors add up.
        options = {"tolerance": 2 * LOW_PRECISION_ERROR}
        peers = {"ONNX Runtime int8, bucketed": batch.onnx(onnx_int8)}
        if precision == "bfloat16":
            peers = {"nn.LSTM bfloat16, bucketed": batch.torch(lstm, torch.bfloat16)}
    compare(
        f"BiLSTM forward, {precision}, {case}, {inputs} to {hidden}",
        batch.ours(layer),
        peers,
        items=(len(batch.x), "tokens"),
        seconds=1.0,
        **options,
    )

"""Inference through `torch.nn.LSTM` on one thread, after `accelerate` or `quantize`."""

import copy

import pytest
import torch

from temporal_fast import nn

from .harness import GPU, Contender
from .onnx_peer import onnx_sessions

pytestmark = pytest.mark.skipif(GPU, reason="these engines and formats are for a CPU")
pytest.importorskip("onnxruntime")

# Hidden size, steps and sequences.
STREAMING = [(320, 1, 1), (640, 1, 1)]
WIDE = [(hidden, 64, batch) for hidden in (256, 512, 1024) for batch in (1, 8)]
# The errors of the two sides add up.
INT8_TOLERANCE = 0.06


@pytest.fixture(autouse=True)
def _one_thread_without_gradients():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with torch.no_grad():
        yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize(("hidden", "steps", "batch"), STREAMING + WIDE)
def test_inference(compare, hidden, steps, batch, precision, tmp_path):
    layer, x = torch.nn.LSTM(hidden, hidden), torch.randn(steps, batch, hidden)
    state = torch.randn(1, batch, hidden).tanh(), torch.randn(1, batch, hidden)
    is_exact = precision == "float32"
    session = onnx_sessions(layer, tmp_path, stateful=True)[not is_exact]
    feed = {"x": x.numpy(), "h_0": state[0].numpy(), "c_0": state[1].numpy()}

    def converted(module):
        return nn.accelerate(copy.deepcopy(module)) if is_exact else nn.quantize(module)

    def calling(module, *arguments):
        def run():
            return module(*arguments)

        return Contender(run, lambda: run()[0].flatten())

    ours = {"temporal_fast": calling(converted(layer), x, state)}
    if steps == 1:
        cell = torch.nn.LSTMCell(hidden, hidden)
        cell.load_state_dict({name[:-3]: value for name, value in layer.state_dict().items()})
        ours["temporal_fast, LSTMCell"] = calling(converted(cell), x[0], (state[0][0], state[1][0]))
    peers = {"ONNX Runtime" if is_exact else "ONNX Runtime int8": calling(session.run, None, feed)}
    if is_exact:
        peers["torch.nn.LSTM"] = calling(layer, x, state)
    compare(
        f"LSTM inference, one thread, {precision}, hidden {hidden}, "
        + ("one step" if steps == 1 else f"{batch} x {steps} steps"),
        ours,
        peers,
        items=(steps * batch, "tokens"),
        seconds=0.7,
        **({} if is_exact else {"tolerance": INT8_TOLERANCE}),
    )

"""The layers that export to ONNX give their own results in ONNX Runtime, at other sizes too."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

from temporal_fast import nn

from .cases import offsets_of

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

FREE = torch.export.Dim.DYNAMIC


def assert_exports(layer, example, other, path, **options):
    """Gives the names of the graph's operators."""
    import onnx

    torch.onnx.export(layer.eval(), example, path, verbose=False, **options)
    session = onnxruntime.InferenceSession(path)
    names = [argument.name for argument in session.get_inputs()]
    for arguments in (example, other):
        feed = dict(zip(names, [leaf.numpy() for leaf in tree_leaves(arguments)], strict=True))
        found = [torch.from_numpy(result) for result in session.run(None, feed)]
        assert_close(found, tree_leaves(layer(*arguments)))
    return {node.op_type for node in onnx.load(path).graph.node}


def test_lstm(tmp_path):
    # After an earlier `torch.export` of an LSTM, torch's exporter would reuse that decomposition.
    torch.ops.aten.lstm.input._dispatch_cache.clear()
    layer = nn.LSTM(5, 3, batch_first=True, bidirectional=True)
    inputs = [(torch.randn(batch, length, 5),) for batch, length in [(2, 4), (3, 9)]]
    free = [{0: FREE, 1: FREE}]
    assert "LSTM" in assert_exports(layer, *inputs, tmp_path / "m.onnx", dynamic_shapes=free)


def test_lstm_with_a_state_through_the_tracing_exporter(tmp_path):
    inputs = [
        (torch.randn(length, batch, 5), (torch.randn(2, batch, 3), torch.randn(2, batch, 3)))
        for batch, length in [(2, 4), (3, 9)]
    ]
    free = {"x": [0, 1], "h": [1], "c": [1]}
    options = {"dynamo": False, "input_names": list(free), "dynamic_axes": free}
    assert "LSTM" in assert_exports(nn.LSTM(5, 3, 2), *inputs, tmp_path / "m.onnx", **options)


def test_attention_pool(tmp_path):
    inputs = [(torch.randn(sum(n), 5), offsets_of(n)) for n in [(3, 1, 2), (0, 4, 0, 30_000, 1, 0)]]
    free = [{0: FREE}, {0: FREE}]
    layer = nn.AttentionPool(5, 4, 2)
    operators = assert_exports(layer, *inputs, tmp_path / "m.onnx", dynamic_shapes=free)
    assert "ScatterND" not in operators  # whose sums ONNX Runtime's threads can lose


def test_position_attention_head(tmp_path):
    layer = nn.PositionAttentionHead(5, 4, hops=2, num_positions=6, num_classes=3, dropout=0.5)
    inputs = [(torch.randn(b, n, 5), torch.randint(6, (b,))) for b, n in [(2, 4), (7, 9)]]
    free = [{0: FREE, 1: FREE}, {0: FREE}]
    assert_exports(layer, *inputs, tmp_path / "m.onnx", dynamic_shapes=free)

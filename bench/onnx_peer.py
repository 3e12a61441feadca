"""A bidirectional LSTM in ONNX Runtime, in float32 and in its dynamic int8."""

import torch

GATE_ORDER = (0, 3, 1, 2)  # ONNX has i, o, f, g where torch has i, f, g, o.


def _both_directions(lstm, name):
    directions = [getattr(lstm, name + suffix).detach().chunk(4) for suffix in ("", "_reverse")]
    return torch.stack([torch.cat([gates[i] for i in GATE_ORDER]) for gates in directions])


def _model(lstm):
    from onnx import TensorProto, helper, numpy_helper

    biases = [_both_directions(lstm, name) for name in ("bias_ih_l0", "bias_hh_l0")]
    weights = {
        "W": _both_directions(lstm, "weight_ih_l0"),
        "R": _both_directions(lstm, "weight_hh_l0"),
        "B": torch.cat(biases, dim=1),
    }
    node = helper.make_node(
        "LSTM",
        ["x", *weights, "lengths"],
        ["states"],
        hidden_size=lstm.hidden_size,
        direction="bidirectional",
    )
    describe = helper.make_tensor_value_info
    inputs = [
        describe("x", TensorProto.FLOAT, ["steps", "batch", lstm.input_size]),
        describe("lengths", TensorProto.INT32, ["batch"]),
    ]
    output = describe("states", TensorProto.FLOAT, ["steps", 2, "batch", lstm.hidden_size])
    constants = [numpy_helper.from_array(value.numpy(), name) for name, value in weights.items()]
    graph = helper.make_graph([node], "bilstm", inputs, [output], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def onnx_sessions(lstm, folder):
    """The float32 and the int8 session, on torch's number of threads."""
    import onnx
    import onnxruntime
    from onnxruntime.quantization import QuantType, quantize_dynamic

    paths = [folder / "float32.onnx", folder / "int8.onnx"]
    onnx.save(_model(lstm), paths[0])
    # Without VNNI its sums of full 8-bit weights saturate. The range does not change its speed.
    quantize_dynamic(*paths, weight_type=QuantType.QInt8, reduce_range=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Threads that spin after a call would take the cores from the next contender.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return [onnxruntime.InferenceSession(path, options) for path in paths]

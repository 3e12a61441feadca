"""A one-layer LSTM in ONNX Runtime, in float32 and in its dynamic int8."""

import torch

GATE_ORDER = (0, 3, 1, 2)  # ONNX has i, o, f, g where torch has i, f, g, o.


def _stacked(lstm, name):
    suffixes = ("", "_reverse") if lstm.bidirectional else ("",)
    directions = [getattr(lstm, name + suffix).detach().chunk(4) for suffix in suffixes]
    return torch.stack([torch.cat([gates[i] for i in GATE_ORDER]) for gates in directions])


def _model(lstm, stateful):
    from onnx import TensorProto, helper, numpy_helper

    biases = [_stacked(lstm, name) for name in ("bias_ih_l0", "bias_hh_l0")]
    weights = {
        "W": _stacked(lstm, "weight_ih_l0"),
        "R": _stacked(lstm, "weight_hh_l0"),
        "B": torch.cat(biases, dim=1),
    }
    state = [len(weights["W"]), "batch", lstm.hidden_size]
    inputs, outputs = {"x": ["steps", "batch", lstm.input_size]}, {"states": ["steps", *state]}
    if stateful:
        inputs.update(h_0=state, c_0=state)
        outputs.update(h_n=state, c_n=state)
    else:
        inputs.update(lengths=["batch"])
    node = helper.make_node(
        "LSTM",
        ["x", *weights, *(["", "h_0", "c_0"] if stateful else ["lengths"])],
        list(outputs),
        hidden_size=lstm.hidden_size,
        direction="bidirectional" if lstm.bidirectional else "forward",
    )

    def described(shapes):
        return [
            helper.make_tensor_value_info(
                name, TensorProto.INT32 if name == "lengths" else TensorProto.FLOAT, shape
            )
            for name, shape in shapes.items()
        ]

    constants = [numpy_helper.from_array(value.numpy(), name) for name, value in weights.items()]
    graph = helper.make_graph([node], "lstm", described(inputs), described(outputs), constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def onnx_sessions(lstm, folder, stateful=False):
    """The float32 and the int8 session, on torch's number of threads.

    They take `x` and `lengths` or, if `stateful`, `x`, `h_0` and `c_0`.
    """
    import onnx
    import onnxruntime
    from onnxruntime.quantization import QuantType, quantize_dynamic

    paths = [folder / "float32.onnx", folder / "int8.onnx"]
    onnx.save(_model(lstm, stateful), paths[0])
    # Without VNNI its sums of full 8-bit weights saturate. The range does not change its speed.
    quantize_dynamic(*paths, weight_type=QuantType.QInt8, reduce_range=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Threads that spin after a call would take the cores from the next contender.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return [onnxruntime.InferenceSession(path, options) for path in paths]

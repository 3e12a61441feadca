"""AT-GCN as one op: in C++, and in Triton for layers narrow enough to be bound by launches."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..._kernel_support.checks import floats, needs_gradient
from .choice import choose, kernels
from .first_use import verified
from .trials import TRIALS

WIDEST = 128  # a program holds whole rows in registers
_NAMES = ("x", "weight", "bias", "self_weight", "self_bias", "attn_weight", "attn_vector")


def fused_attention_conv(
    x: Tensor, graph: Sequence[Tensor], parameters: Sequence[Tensor], relu: bool
) -> Tensor | None:
    """The layer's result, or `None` where `source_attention` and `graph_conv` must give it.

    Args:
        x: `[N, I]`, already checked against the graph.
        graph: The four tensors of a `ConvGraph`.
        parameters: weight, bias, self_weight, self_bias, attn_weight and attn_vector.
        relu: Apply ReLU to the sum.
    """
    implementation = choose("graph_conv", x.device)
    if implementation == "reference" or not _shapes_agree(x, graph[3], parameters):
        return None
    x, *parameters = floats(implementation, dict(zip(_NAMES, (x, *parameters), strict=True)))
    weight, bias, self_weight, self_bias, *attention = parameters
    if implementation == "cpp":
        affine = torch.cat([weight, self_weight[None]]), torch.cat([bias, self_bias[None]])
        save_keys = needs_gradient(x, *parameters)
        return kernels("cpp").atgcn_conv(x, *affine, *attention, *graph, relu, save_keys)[0]
    widths = *weight.shape[1:], attention[0].shape[2]
    if min(widths) == 0 or max(widths) > WIDEST:
        return None
    sizes = {"weight": weight, "attn_weight": attention[0], "relu": relu}
    if verified("triton", TRIALS["attention_conv"], x, *parameters, **sizes) != "triton":
        return None
    return kernels("triton").attention_conv(x, *parameters, *graph, relu)[0]


def _shapes_agree(x: Tensor, type_offsets: Tensor, parameters: Sequence[Tensor]) -> bool:
    """Parameters of the wrong shapes are left to the two ops, whose errors name them."""
    labels, width = type_offsets.shape[0] - 2, x.shape[1]
    out, keys = parameters[0].shape[-1], parameters[-1].shape[-1]
    shapes = [
        (labels, width, out),
        (labels, out),
        (width, out),
        (out,),
        (2, width, keys),
        (2, keys),
    ]
    return [parameter.shape for parameter in parameters] == shapes

"""Each op in plain PyTorch, written to be read beside the papers."""

from ._edge_attention import additive_attention, edge_aggregate, edge_dropout, edge_scores, softmax
from ._graph import atgcn_conv, edge_softmax, edge_softmax_aggregate, graph_conv, source_attention
from ._lstm import bilstm, lstm
from ._pooling import attention_pool, position_attention_logits
from ._quantized import quantized_linear, quantized_recurrence

__all__ = [
    "additive_attention",
    "atgcn_conv",
    "attention_pool",
    "bilstm",
    "edge_aggregate",
    "edge_dropout",
    "edge_scores",
    "edge_softmax",
    "edge_softmax_aggregate",
    "graph_conv",
    "lstm",
    "position_attention_logits",
    "quantized_linear",
    "quantized_recurrence",
    "softmax",
    "source_attention",
]

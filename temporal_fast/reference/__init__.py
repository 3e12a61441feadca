"""Each op in plain PyTorch, written to be read beside the papers."""

from ._graph import atgcn_conv, edge_softmax, edge_softmax_aggregate, graph_conv, source_attention
from ._lstm import bilstm, lstm
from ._pooling import attention_pool, position_attention_logits

__all__ = [
    "atgcn_conv",
    "attention_pool",
    "bilstm",
    "edge_softmax",
    "edge_softmax_aggregate",
    "graph_conv",
    "lstm",
    "position_attention_logits",
    "source_attention",
]

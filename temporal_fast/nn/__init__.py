"""Thin layers that own the parameters of the fused ops."""

from ._bilstm import BiLSTM
from ._graph_conv import ATGCNConv, LabelGCNConv, SGCNConv
from ._pooling import AttentionPool, PositionAttentionHead

__all__ = [
    "ATGCNConv",
    "AttentionPool",
    "BiLSTM",
    "LabelGCNConv",
    "PositionAttentionHead",
    "SGCNConv",
]

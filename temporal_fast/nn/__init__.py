"""Thin layers that own the parameters of the fused ops."""

from ._accelerate import accelerate
from ._bilstm import BiLSTM
from ._gat import GATConv
from ._graph_conv import ATGCNConv, LabelGCNConv, SGCNConv
from ._lstm import LSTM
from ._pooling import AttentionPool, PositionAttentionHead
from ._quantize import quantize
from ._rgcn import RGCNConv

__all__ = [
    "LSTM",
    "ATGCNConv",
    "AttentionPool",
    "BiLSTM",
    "GATConv",
    "LabelGCNConv",
    "PositionAttentionHead",
    "RGCNConv",
    "SGCNConv",
    "accelerate",
    "quantize",
]

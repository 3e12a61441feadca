"""The fused ops: argument checks, autograd and the choice of backend."""

from .._kernel_support.torch_compat import restore_value_errors as _restore_value_errors
from ._backends import packed as _packed  # noqa: F401 (it declares the int8 kernels)
from ._backends.choice import backend_report, use_backend
from ._conv_graph import ConvGraph
from ._edge_aggregate import edge_aggregate, edge_dropout, edge_softmax_aggregate
from ._edge_graph import EdgeGraph
from ._edge_scores import edge_scores
from ._edge_softmax import additive_attention, edge_softmax, softmax
from ._graph_conv import graph_conv, source_attention
from ._lstm import bilstm, lstm
from ._pooling import attention_pool, position_attention_logits

_restore_value_errors()

__all__ = [
    "ConvGraph",
    "EdgeGraph",
    "additive_attention",
    "attention_pool",
    "backend_report",
    "bilstm",
    "edge_aggregate",
    "edge_dropout",
    "edge_scores",
    "edge_softmax",
    "edge_softmax_aggregate",
    "graph_conv",
    "lstm",
    "position_attention_logits",
    "softmax",
    "source_attention",
    "use_backend",
]

"""The Triton kernels behind `temporal_fast.ops`. Nothing here is public API.

Each function keeps the contract of its namesake in `ops/_backends/contracts`.
"""

from pathlib import Path

# Installing copies the modules here; a checkout keeps them in its top-level kernels/ folder.
_root = Path(__file__).resolve().parents[2]
if (_root / "kernels" / "_launch.py").is_file():
    __path__.insert(0, str(_root / "kernels"))

from .graph.additive_attention import additive_attention, additive_attention_backward  # noqa: E402
from .graph.aggregate import (  # noqa: E402
    edge_aggregate,
    edge_aggregate_backward,
    edge_softmax_aggregate,
    edge_softmax_aggregate_backward,
)
from .graph.attention_conv import attention_conv, attention_conv_backward  # noqa: E402
from .graph.edge_dropout import edge_dropout, edge_dropout_backward  # noqa: E402
from .graph.edge_scores import edge_scores, edge_scores_backward  # noqa: E402
from .graph.edge_softmax import edge_softmax, edge_softmax_backward  # noqa: E402
from .graph.graph_conv import graph_conv, graph_conv_backward  # noqa: E402
from .graph.softmax import softmax, softmax_backward  # noqa: E402
from .graph.source_attention import source_attention, source_attention_backward  # noqa: E402
from .lstm.recurrence import bilstm, bilstm_backward, lstm, lstm_backward  # noqa: E402
from .pooling.attention_pool import attention_pool, attention_pool_backward  # noqa: E402
from .pooling.position_head import position_attention_logits, position_attention_logits_backward  # noqa: E402

__all__ = [
    "additive_attention",
    "additive_attention_backward",
    "attention_conv",
    "attention_conv_backward",
    "attention_pool",
    "attention_pool_backward",
    "bilstm",
    "bilstm_backward",
    "edge_aggregate",
    "edge_aggregate_backward",
    "edge_dropout",
    "edge_dropout_backward",
    "edge_scores",
    "edge_scores_backward",
    "edge_softmax",
    "edge_softmax_aggregate",
    "edge_softmax_aggregate_backward",
    "edge_softmax_backward",
    "graph_conv",
    "graph_conv_backward",
    "lstm",
    "lstm_backward",
    "position_attention_logits",
    "position_attention_logits_backward",
    "softmax",
    "softmax_backward",
    "source_attention",
    "source_attention_backward",
]

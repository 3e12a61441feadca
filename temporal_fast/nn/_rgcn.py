"""The relational graph convolution (Schlichtkrull et al. 2018), as PyG defines it."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import embedding, linear

from .. import ops
from .._kernel_support.checks import check_index, check_shape, widened
from .._kernel_support.dtypes import accumulation_dtype
from ..ops import EdgeGraph
from ._initialise import glorot
from ._message_passing import FLOW, MessagePassingOptions, plus, takes_mean, typed_graph

# Narrow blocks are joined up to this input width, since each call walks the whole graph.
_JOINED_WIDTH = 64


class RGCNConv(MessagePassingOptions):
    """`torch_geometric.nn.RGCNConv`, with its arguments, state dict and results.

    Args:
        in_channels: The width of the input, or those of the sources and the targets. For nodes
            without features, the number of nodes.
        out_channels: The width of the output.
        num_relations: The number of edge types.
        num_bases: Make each relation's matrix a learned mixture of this many.
        num_blocks: Make each relation's matrix block-diagonal, with this many blocks.
        aggr: How a node's messages of one relation are joined: "mean", "add" or "sum".
        root_weight: Add a learned projection of the targets' own input.
        is_sorted: A hint that the edges are sorted by type. The result is the same either way.
        bias: Add a learned bias.
        aggr_kwargs, flow, decomposed_layers: Only PyG's defaults are supported.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        num_relations: int,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        aggr: str = "mean",
        root_weight: bool = True,
        is_sorted: bool = False,
        bias: bool = True,
        *,
        aggr_kwargs: Mapping[str, Any] | None = None,
        flow: str = FLOW,
        decomposed_layers: int = 1,
    ) -> None:
        super().__init__(aggr, aggr_kwargs, flow, decomposed_layers)
        if num_bases is not None and num_blocks is not None:
            raise ValueError("`num_bases=` and `num_blocks=` cannot be used together")
        widths = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        if min(widths) < 0:
            raise NotImplementedError("`in_channels=-1` is not supported here, nor by PyG")
        self.in_channels, self.in_channels_l, self.out_channels = (
            in_channels,
            widths[0],
            out_channels,
        )
        self.num_relations, self.num_bases, self.num_blocks = num_relations, num_bases, num_blocks
        self.is_sorted = is_sorted

        shape: tuple[int, ...] = (num_bases or num_relations, widths[0], out_channels)
        if num_blocks is not None:
            if widths[0] % num_blocks or out_channels % num_blocks:
                raise ValueError("num_blocks must divide both in_channels and out_channels")
            shape = (num_relations, num_blocks, widths[0] // num_blocks, out_channels // num_blocks)
        self.weight = Parameter(torch.empty(shape))
        self.comp = Parameter(torch.empty(num_relations, num_bases)) if num_bases else None
        self.root = Parameter(torch.empty(widths[1], out_channels)) if root_weight else None
        self.bias = Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for matrices in (self.weight, self.comp, self.root):
            if matrices is not None:
                glorot(matrices)
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(
        self,
        x: Tensor | tuple[Tensor | None, Tensor] | None,
        edge_index: Tensor | EdgeGraph,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        """Map `[N, in]` to `[N, out]`.

        Args:
            x: The nodes, or `(sources, targets)`. Nodes without features are `[N]` indices into
                the `in_channels` nodes that the layer knows, or `None` for all of them.
            edge_index: `[2, E]`, or an `EdgeGraph` with `num_relations` types.
            edge_type: `[E]` relations, to go with a tensor of edges.
        """
        return relational_convolution(self, x, edge_index, edge_type)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, num_relations={self.num_relations}"


def relational_convolution(
    layer: RGCNConv,
    x: Tensor | tuple[Tensor | None, Tensor] | None,
    edge_index: Tensor | EdgeGraph,
    edge_type: Tensor | None,
) -> Tensor:
    """`forward`, for our layer or for PyG's, which has the same attributes."""
    weight: Tensor = layer.weight
    sources, targets = x if isinstance(x, (tuple, list)) else (x, x)
    if sources is None:
        sources = torch.arange(layer.in_channels_l, device=weight.device)
    sources = _checked_nodes(sources, layer.in_channels_l, weight.device)
    target_width = "in_channels" if layer.root is None else layer.root.shape[0]
    targets = _checked_nodes(sources if targets is None else targets, target_width, weight.device)
    counts = sources.shape[0], targets.shape[0]
    graph = typed_graph(edge_index, edge_type, sources, counts, layer.num_relations)

    shares = None
    if takes_mean(layer):
        # The softmax of equal scores is one over the size of each segment.
        dtype = accumulation_dtype(weight.dtype)
        shares = ops.edge_softmax(weight.new_zeros(graph.num_edges, dtype=dtype), graph)
    if layer.comp is not None:
        weight = (layer.comp @ weight.flatten(1)).unflatten(1, weight.shape[1:])
    out = _gather(sources, graph, weight, shares)
    if layer.root is not None and targets.is_floating_point():
        return out + linear(targets, layer.root.T, layer.bias)
    return plus(out, None if layer.root is None else embedding(targets, layer.root), layer.bias)


def _checked_nodes(nodes: Tensor, width: int | str, device: torch.device) -> Tensor:
    if isinstance(nodes, Tensor) and not nodes.is_floating_point():
        nodes = widened(nodes)
        check_index("x", nodes, device, "N")
    else:
        check_shape("x", nodes, "N", width)
    return nodes


def _gather(sources: Tensor, graph: EdgeGraph, weight: Tensor, shares: Tensor | None) -> Tensor:
    """`weight` is `[R, I, O]`, or `[R, B, I, O]` for blocks."""
    if not sources.is_floating_point():
        if weight.dim() == 4:
            raise ValueError("`num_blocks=` needs features in x, not indices")
        return ops.edge_aggregate(shares, weight.transpose(0, 1).index_select(0, sources), graph)
    if weight.dim() == 3:
        return convolve(sources, graph, weight, shares)
    block_width = weight.shape[2]
    count = max(_JOINED_WIDTH // max(block_width, 1), 1)
    groups = zip(sources.split(count * block_width, 1), weight.split(count, 1), strict=True)
    parts = [convolve(x, graph, block_diagonal(blocks), shares) for x, blocks in groups]
    return torch.cat(parts, dim=1)


def convolve(x: Tensor, graph: EdgeGraph, weight: Tensor, shares: Tensor | None) -> Tensor:
    no_bias = weight.new_zeros(weight.shape[0], weight.shape[2])
    return ops.graph_conv(x, graph, weight, no_bias, shares)


def block_diagonal(blocks: Tensor) -> Tensor:
    """`[R, B, I, O]` to `[R, B * I, B * O]`."""
    spread = torch.diag_embed(blocks.movedim(1, -1), dim1=1, dim2=3)
    return spread.flatten(3).flatten(1, 2)

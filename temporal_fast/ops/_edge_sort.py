"""Sorts a graph's edges into the tensors that `edge_layout` describes."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._kernel_support.edge_layout import (
    BY_SOURCE,
    EDGE_ID,
    NUM_ROWS,
    SEGMENT_START,
    SEGMENT_STOP,
    SLOT,
    SLOT_START,
    SOURCE,
    TARGET,
    TYPE,
)
from .._kernel_support.torch_compat import register_named_tuple
from ._backends.autograd import one_call_a_sample
from ._backends.choice import LIBRARIES

library = torch.library.Library("temporal_fast", "FRAGMENT")
library.define(
    "sort_edges(Tensor edge_index, Tensor edge_type, int num_sources, int num_targets, "
    "int num_types) -> (Tensor, Tensor, Tensor, Tensor)"
)


class SortedEdges(NamedTuple):
    edges: Tensor
    target_offsets: Tensor
    source_offsets: Tensor
    type_offsets: Tensor

    def to(self, device: torch.device | str, non_blocking: bool) -> "SortedEdges":
        # Only a copy from pinned memory leaves the host free.
        pin = non_blocking and self.edges.is_cpu and torch.device(device).type == "cuda"
        with outside_inference_mode():
            tensors = [tensor.pin_memory() if pin else tensor for tensor in self]
            return SortedEdges(*(part.to(device, non_blocking=non_blocking) for part in tensors))

    def unsorted(self) -> tuple[Tensor, Tensor]:
        """The caller's `edge_index` and `edge_type`."""
        rows = self.edges[SOURCE : TYPE + 1]
        restored = torch.empty_like(rows).index_copy(1, self.edges[EDGE_ID], rows)
        return restored[:2], restored[2]


register_named_tuple(SortedEdges, "temporal_fast.ops.SortedEdges")
torch.serialization.add_safe_globals([SortedEdges])


def outside_inference_mode() -> contextlib.AbstractContextManager:
    """Graphs outlive the call that builds them, and autograd cannot save inference tensors."""
    if not torch.compiler.is_compiling() and torch.is_inference_mode_enabled():
        return torch.inference_mode(False)
    return contextlib.nullcontext()


def declare_builder(name: str, arguments: str, build: Callable, allocate: Callable) -> None:
    """Make `build` an opaque op, so that reading values does not break a compiled graph."""
    schema = f"{name}({arguments}) -> (Tensor, Tensor, Tensor, Tensor)"
    library.define(schema, tags=(torch.Tag.cudagraph_unsafe,))
    library.impl(name, build, "CompositeExplicitAutograd")
    op = getattr(torch.ops.temporal_fast, name).default
    torch.library.register_fake(op, allocate, lib=library)
    torch.library.register_vmap(op, one_call_a_sample(op), lib=library)


def allocate(
    like: Tensor, num_edges: int, num_sources: int, num_targets: int, num_types: int
) -> tuple[Tensor, ...]:
    offsets = [like.new_empty(count + 1) for count in (num_targets, num_sources, num_types)]
    return like.new_empty(NUM_ROWS, num_edges), *offsets


def sort_edges(
    edge_index: Tensor, edge_type: Tensor, num_sources: int, num_targets: int, num_types: int
) -> tuple[Tensor, ...]:
    """Sort edges that are known to be in range."""
    native = edge_index.device.type == "cpu" and not LIBRARIES.cpu_error
    sort = torch.ops.temporal_fast.sort_edges if native else sort_edges_in_torch
    return sort(edge_index, edge_type, num_sources, num_targets, num_types)


def sort_edges_in_torch(
    edge_index: Tensor, edge_type: Tensor, num_sources: int, num_targets: int, num_types: int
) -> tuple[Tensor, ...]:
    """What the C++ counting sort computes, on any device."""
    padding = edge_index[1] < 0
    keys = (edge_index[1] * num_types + edge_type).masked_fill(padding, num_targets * num_types)
    keys, order = keys.sort(stable=True)
    count = len(order) - int(padding.sum())
    source, target = edge_index[:, order[:count]]
    kind = edge_type[order[:count]]

    _, segment, sizes = keys[:count].unique_consecutive(return_inverse=True, return_counts=True)
    stops = sizes.cumsum(0)
    starts = stops - sizes
    by_type = kind[starts].argsort(stable=True)
    by_source = (source * num_types + kind).argsort(stable=True)

    edges = order.new_full((NUM_ROWS, len(order)), -1)
    edges[EDGE_ID] = order
    edges[SOURCE:SLOT_START, :count] = torch.stack(
        [
            source,
            target,
            kind,
            starts[segment],
            stops[segment],
            by_type.argsort()[segment],
            by_source,
        ]
    )
    edges[SLOT_START, : len(starts)] = starts[by_type]
    counted = ((target, num_targets), (source, num_sources), (kind[starts], num_types))
    return edges, *(_offsets(index.bincount(minlength=size)) for index, size in counted)


def _offsets(counts: Tensor) -> Tensor:
    return pad(counts.cumsum(0), (1, 0))


def concatenate(graphs: Sequence[SortedEdges]) -> SortedEdges:
    """Join graphs without padding edges, by shifting their indices."""
    device = graphs[0].edges.device
    sizes = torch.tensor(
        [(g.edges.shape[1], len(g.source_offsets) - 1, len(g.target_offsets) - 1) for g in graphs]
    ).to(device)
    edges = torch.cat([g.edges for g in graphs], dim=1)
    owner = torch.repeat_interleave(sizes[:, 0], output_size=edges.shape[1])
    edge_shift, source_shift, target_shift = (sizes.cumsum(0) - sizes)[owner].T
    edges[[EDGE_ID, SEGMENT_START, SEGMENT_STOP, BY_SOURCE]] += edge_shift
    edges[SOURCE] += source_shift
    edges[TARGET] += target_shift

    # Within a type, each graph's slots follow those of the graphs before it.
    own_offsets = torch.stack([g.type_offsets for g in graphs])
    counts = own_offsets.diff()
    type_offsets = _offsets(counts.sum(0))
    slot_shift = type_offsets[:-1] + counts.cumsum(0) - counts - own_offsets[:, :-1]
    edges[SLOT] += slot_shift[owner, edges[TYPE]]
    edges[SLOT_START] = -1
    edges[SLOT_START, edges[SLOT]] = edges[SEGMENT_START]

    target_offsets = _offsets(torch.cat([g.target_offsets.diff() for g in graphs]))
    source_offsets = _offsets(torch.cat([g.source_offsets.diff() for g in graphs]))
    return SortedEdges(edges, target_offsets, source_offsets, type_offsets)

"""The four tensors in which the kernels read a graph.

Edges are sorted stably by (target, type); a run with both equal is a *segment*. Segments are
numbered in (type, target) order, and that number is a segment's *slot*. An edge whose target is
-1 is *padding*: it sorts last, and holds -1 in every row but `EDGE_ID`. So shapes depend only on
the counts of edges, nodes and types, as `torch.compile` and CUDA graphs need.

- `edges`, [9, E], has the rows named below.
- `target_offsets`, [targets + 1], bounds each target's sorted positions.
- `source_offsets`, [sources + 1], bounds each source's entries in `BY_SOURCE`.
- `type_offsets`, [types + 1], bounds each type's slots.
"""

# By sorted position: the caller's index of the edge, its ends and type, and its segment.
EDGE_ID, SOURCE, TARGET, TYPE, SEGMENT_START, SEGMENT_STOP, SLOT = range(7)
BY_SOURCE = 7  # sorted positions, ordered stably by (source, type)
SLOT_START = 8  # by slot: the segment's first position; -1 past the last slot
NUM_ROWS = 9

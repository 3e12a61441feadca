// A checked view of a sorted graph. temporal_fast/ops/_edge_sort.py describes the layout.
#pragma once

#include "tensors.h"

namespace temporal_fast {

enum EdgeRow {
  kEdgeId,
  kSource,
  kTarget,
  kType,
  kSegmentStart,
  kSegmentStop,
  kSlot,
  kBySource,
  kSlotStart,
  kEdgeRows
};

class Graph {
  Input<int64_t> edges_;

 public:
  Graph(const Tensor& edges, const Tensor& target_offsets, const Tensor& source_offsets,
        const Tensor& type_offsets)
      : edges_("edges", edges, {kEdgeRows, kAny}),
        targets("target_offsets", target_offsets),
        sources("source_offsets", source_offsets),
        types("type_offsets", type_offsets),
        num_edges(edges_.size(1)) {
    const int64_t real = targets.total;
    require(real <= num_edges, "target_offsets", "must not pass the number of edges");
    require(sources.total == real, "source_offsets", "must end where target_offsets does");
    require(types.total <= real, "type_offsets", "must not pass the number of edges");
    check_range("edges", id, num_edges, num_edges);
    check_range("edges", source, real, sources.count);
    check_range("edges", target, real, targets.count);
    check_range("edges", type, real, types.count);
    check_range("edges", slot, real, types.total);
    check_range("edges", by_source, real, real);
    check_range("edges", slot_start, types.total, real);
    for (int64_t p = 0; p < real; ++p) {
      require(stop[p] > p && stop[p] <= targets[target[p] + 1] && p >= targets[target[p]], "edges",
              "must be sorted into segments");
    }
  }

  // Calls body(first position, length) for each segment of targets [begin, end).
  template <typename Body>
  void for_each_segment(int64_t begin, int64_t end, const Body& body) const {
    for (int64_t p = targets[begin]; p < targets[end]; p = stop[p]) body(p, stop[p] - p);
  }

  // Zeroes the rows, `width` wide and in the caller's order, of the padding edges.
  template <typename T>
  void zero_padding(T* values, int64_t width) const {
    for (int64_t p = targets.total; p < num_edges; ++p) {
      std::fill_n(values + id[p] * width, width, T(0));
    }
  }

  const Offsets targets, sources, types;
  const int64_t num_edges;
  const int64_t *id = row(kEdgeId), *source = row(kSource), *target = row(kTarget),
                *type = row(kType), *stop = row(kSegmentStop), *slot = row(kSlot),
                *by_source = row(kBySource), *slot_start = row(kSlotStart);

 private:
  const int64_t* row(EdgeRow name) const { return edges_.data + name * num_edges; }
};

#define TF_GRAPH_PARAMETERS \
  Tensor edges, Tensor target_offsets, Tensor source_offsets, Tensor type_offsets
#define TF_GRAPH_ARGUMENTS edges, target_offsets, source_offsets, type_offsets

}  // namespace temporal_fast

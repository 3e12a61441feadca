// Checked views of a sorted graph. temporal_fast/_kernel_support/edge_layout.py describes it.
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

// A row of indices, each checked as it is read. That costs nothing beside a scattered access.
struct CheckedIndices {
  TF_INLINE int64_t operator[](int64_t i) const {
    if (uint64_t(data[i]) >= uint64_t(stop)) [[unlikely]]
      refuse(data[i]);
    return data[i];
  }
  [[noreturn]] __attribute__((noinline)) static void refuse(int64_t index) {
    throw InvalidArgument("edges holds " + std::to_string(index) + ", out of range");
  }

  const int64_t* data;
  int64_t stop;
};

// For kernels that read few of the rows, where checking them all would take much of the time.
class SortedEdges {
  Input<int64_t> edges_;

 public:
  SortedEdges(const Tensor& edges, const Tensor& target_offsets, const Tensor& source_offsets,
              const Tensor& type_offsets)
      : edges_("edges", edges, {kEdgeRows, kAny}),
        targets("target_offsets", target_offsets),
        sources("source_offsets", source_offsets),
        types("type_offsets", type_offsets),
        num_edges(edges_.size(1)) {
    require(targets.total <= num_edges, "target_offsets", "must not pass the number of edges");
    require(sources.total == targets.total, "source_offsets", "must end where target_offsets does");
    require(types.total <= targets.total, "type_offsets", "must not pass the number of edges");
  }

  CheckedIndices ids() const { return {row(kEdgeId), num_edges}; }
  CheckedIndices edge_sources() const { return {row(kSource), sources.count}; }
  CheckedIndices edge_targets() const { return {row(kTarget), targets.count}; }
  CheckedIndices edge_types() const { return {row(kType), types.count}; }
  CheckedIndices positions_by_source() const { return {row(kBySource), targets.total}; }

  bool starts_segment(int64_t p) const { return row(kSegmentStart)[p] == p; }
  int64_t segment_stop(int64_t p) const {
    const int64_t stop = row(kSegmentStop)[p];
    if (stop <= p || stop > targets.total) [[unlikely]]
      CheckedIndices::refuse(stop);
    return stop;
  }

  // Zeroes the rows, `width` wide and in the caller's order, of the padding edges.
  template <typename T>
  void zero_padding(T* values, int64_t width) const {
    for (int64_t p = targets.total; p < num_edges; ++p) {
      std::fill_n(values + ids()[p] * width, width, T(0));
    }
  }

  const Offsets targets, sources, types;
  const int64_t num_edges;

 protected:
  const int64_t* row(EdgeRow name) const { return edges_.data + name * num_edges; }
};

// Every row is checked at the start, and can then be read directly.
class Graph : public SortedEdges {
 public:
  Graph(const Tensor& edges, const Tensor& target_offsets, const Tensor& source_offsets,
        const Tensor& type_offsets)
      : SortedEdges(edges, target_offsets, source_offsets, type_offsets) {
    const int64_t real = targets.total;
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

  bool is_lone(int64_t p) const { return starts_segment(p) && stop[p] == p + 1; }

  const int64_t *id = row(kEdgeId), *source = row(kSource), *target = row(kTarget),
                *type = row(kType), *stop = row(kSegmentStop), *slot = row(kSlot),
                *by_source = row(kBySource), *slot_start = row(kSlotStart);
};

#define TF_GRAPH_PARAMETERS \
  Tensor edges, Tensor target_offsets, Tensor source_offsets, Tensor type_offsets
#define TF_GRAPH_ARGUMENTS edges, target_offsets, source_offsets, type_offsets

}  // namespace temporal_fast

// Builds the layout of graph.h by counting sorts, in linear time.
#include <utility>

#include "edge_rows.h"

namespace temporal_fast {
namespace {

// What moving an index to a scattered place costs, in multiply-adds.
constexpr double kSortWork = 4;

// Orders item(0), ..., item(count - 1) stably by key(item), in [0, num_keys]. The last key is for
// items to set aside. Writes them to `sorted`, and where each key's run begins to `offsets`.
template <typename Item, typename Key>
void counting_sort(int64_t count, const Item& item, int64_t num_keys, const Key& key,
                   int64_t* sorted, int64_t* offsets) {
  // Each part counts every key, which must be worth its memory.
  const int64_t keys = num_keys + 1;
  const int64_t parts = std::min(count_parts(count * kSortWork), 1 + count / keys);
  // The gap keeps the parts' counts out of each other's cache lines.
  constexpr int64_t kGap = 16;
  const Output<int64_t> counts({parts, keys + kGap});
  const auto counts_of = [&](int64_t part) { return counts.data + part * (keys + kGap); };
  for_each_part(parts, [&](int64_t part) {
    const auto [begin, end] = even_share(count, part, parts);
    int64_t* seen = counts_of(part);
    std::fill_n(seen, keys, 0);
    for (int64_t i = begin; i < end; ++i) ++seen[key(item(i))];
  });
  for (int64_t k = 0, total = 0; k < keys; ++k) {
    offsets[k] = total;
    for (int64_t part = 0; part < parts; ++part) total += std::exchange(counts_of(part)[k], total);
  }
  for_each_part(parts, [&](int64_t part) {
    const auto [begin, end] = even_share(count, part, parts);
    int64_t* next = counts_of(part);
    for (int64_t i = begin; i < end; ++i) {
      __builtin_prefetch(sorted + next[key(item(std::min(i + kRowsAhead, end - 1)))], 1);
      const int64_t found = item(i);
      sorted[next[key(found)]++] = found;
    }
  });
}

// Orders 0, ..., count - 1 stably by (node, type).
template <typename Node, typename Type>
void sort_by_node_and_type(int64_t count, int64_t num_nodes, const Node& node, int64_t num_types,
                           const Type& type, int64_t* scratch, int64_t* sorted, int64_t* offsets) {
  const auto in_order = [](int64_t i) { return i; };
  if (num_types == 1) return counting_sort(count, in_order, num_nodes, node, sorted, offsets);
  const Output<int64_t> type_offsets({num_types + 1});
  counting_sort(count, in_order, num_types, type, scratch, type_offsets.data);
  counting_sort(count, [=](int64_t i) { return scratch[i]; }, num_nodes, node, sorted, offsets);
}

// Fills the target and the segment's bounds for the edges of some targets.
void mark_segments(Range targets, const int64_t* offsets, const int64_t* type, int64_t* target,
                   int64_t* starts, int64_t* stops) {
  for (int64_t node = targets.begin; node < targets.end; ++node) {
    const int64_t begin = offsets[node], end = offsets[node + 1];
    for (int64_t p = begin, start = begin; p < end; ++p) {
      start = type[p] == type[start] ? start : p;
      starts[p] = start;
      target[p] = node;
    }
    for (int64_t p = end - 1, stop = end; p >= begin; --p) {
      stops[p] = stop;
      stop = starts[p] == p ? p : stop;
    }
  }
}

std::tuple<Tensor, Tensor, Tensor, Tensor> sort_edges(Tensor edge_index, Tensor edge_type,
                                                      int64_t num_sources, int64_t num_targets,
                                                      int64_t num_types) {
  constexpr int64_t kLargestCount = int64_t(1) << 48;
  for (int64_t count : {num_sources, num_targets, num_types}) {
    require(count >= 0 && count < kLargestCount, "num_sources, num_targets or num_types",
            "is out of range");
  }
  const Input<int64_t> ends("edge_index", edge_index, {2, kAny});
  const int64_t num_edges = ends.size(1);
  const Input<int64_t> types("edge_type", edge_type, {num_edges});
  const int64_t *given_source = ends.data, *given_target = ends.data + num_edges;
  check_range("edge_index", given_target, num_edges, num_targets, -1);
  for (int64_t e = 0; e < num_edges; ++e) {
    const bool known = given_target[e] < 0 || uint64_t(types.data[e]) < uint64_t(num_types);
    if (!known) check_range("edge_type", types.data + e, 1, num_types);
  }

  const Output<int64_t> edges({kEdgeRows, num_edges}), target_offsets({num_targets + 1}),
      source_offsets({num_sources + 1}), type_offsets({num_types + 1});
  const auto row = [&](int name) { return edges.data + name * num_edges; };
  int64_t *id = row(kEdgeId), *source = row(kSource), *type = row(kType), *slot = row(kSlot),
          *start = row(kSegmentStart), *slot_start = row(kSlotStart);

  // The slots are filled last, and serve as scratch space until then.
  const auto target_or_padding = [=](int64_t e) {
    return given_target[e] < 0 ? num_targets : given_target[e];
  };
  const auto type_or_padding = [=, given = types.data](int64_t e) {
    return given_target[e] < 0 ? num_types : given[e];
  };
  sort_by_node_and_type(num_edges, num_targets, target_or_padding, num_types, type_or_padding, slot,
                        id, target_offsets.data);
  const int64_t real = target_offsets.data[num_targets];

  const int64_t parts = count_parts(real * kSortWork);
  for_each_part(parts, [&](int64_t part) {
    const Range targets = balanced_share(target_offsets.data, num_targets, part, parts);
    const int64_t begin = target_offsets.data[targets.begin],
                  end = target_offsets.data[targets.end];
    gather_rows(given_source, {id, num_edges}, {begin, end}, 1, source + begin);
    if (num_types == 1) {
      std::fill(type + begin, type + end, 0);
    } else {
      gather_rows(types.data, {id, num_edges}, {begin, end}, 1, type + begin);
    }
    check_range("edge_index", source + begin, end - begin, num_sources);
    mark_segments(targets, target_offsets.data, type, row(kTarget), start, row(kSegmentStop));
  });
  sort_by_node_and_type(
      real, num_sources, [=](int64_t p) { return source[p]; }, num_types,
      [=](int64_t p) { return type[p]; }, slot, row(kBySource), source_offsets.data);

  int64_t segments = 0;
  for (int64_t p = 0; p < real; p = row(kSegmentStop)[p]) slot[segments++] = p;
  counting_sort(
      segments, [=](int64_t i) { return slot[i]; }, num_types, [=](int64_t p) { return type[p]; },
      slot_start, type_offsets.data);
  for_each_share(segments, kSortWork, [&](Range slots) {
    for (int64_t s = slots.begin; s < slots.end; ++s) {
      std::fill(slot + slot_start[s], slot + row(kSegmentStop)[slot_start[s]], s);
    }
  });

  for (int name = kSource; name < kEdgeRows; ++name) {
    std::fill(row(name) + (name == kSlotStart ? segments : real), row(name) + num_edges, -1);
  }
  return {edges.tensor, target_offsets.tensor, source_offsets.tensor, type_offsets.tensor};
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("sort_edges", TORCH_BOX(&sort_edges));
}

}  // namespace temporal_fast

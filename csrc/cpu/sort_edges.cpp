// Builds the layout of graph.h by counting sorts, in linear time.
#include <numeric>
#include <vector>

#include "graph.h"

namespace temporal_fast {
namespace {

// Writes `items` to `sorted`, ordered stably by key[item], and the bounds of each key's run.
void counting_sort(const int64_t* items, int64_t count, const int64_t* key, int64_t num_keys,
                   int64_t* sorted, int64_t* offsets) {
  std::fill_n(offsets, num_keys + 1, 0);
  for (int64_t i = 0; i < count; ++i) ++offsets[key[items[i]] + 1];
  std::partial_sum(offsets, offsets + num_keys + 1, offsets);
  std::vector<int64_t> next(offsets, offsets + num_keys);
  for (int64_t i = 0; i < count; ++i) sorted[next[key[items[i]]]++] = items[i];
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

  const Output<int64_t> edges({kEdgeRows, num_edges}), target_offsets({num_targets + 1}),
      source_offsets({num_sources + 1}), type_offsets({num_types + 1});
  const auto row = [&](int name) { return edges.data + name * num_edges; };
  // Rows that are filled last serve as scratch space until then.
  int64_t *items = row(kSlot), *by_type = row(kSlotStart);

  int64_t real = 0;
  for (int64_t e = 0; e < num_edges; ++e) {
    if (given_target[e] < 0) continue;
    check_range("edge_index", given_source + e, 1, num_sources);
    check_range("edge_type", types.data + e, 1, num_types);
    items[real++] = e;
  }
  for (int64_t e = 0, p = real; p < num_edges; ++e) {
    if (given_target[e] < 0) row(kEdgeId)[p++] = e;
  }
  counting_sort(items, real, types.data, num_types, by_type, type_offsets.data);
  counting_sort(by_type, real, given_target, num_targets, row(kEdgeId), target_offsets.data);
  int64_t *source = row(kSource), *target = row(kTarget), *type = row(kType);
  for (int64_t p = 0; p < real; ++p) {
    const int64_t e = row(kEdgeId)[p];
    source[p] = given_source[e];
    target[p] = given_target[e];
    type[p] = types.data[e];
  }

  std::iota(items, items + real, 0);
  counting_sort(items, real, type, num_types, by_type, type_offsets.data);
  counting_sort(by_type, real, source, num_sources, row(kBySource), source_offsets.data);

  int64_t segments = 0;
  for (int64_t start = 0, stop = 0; start < real; start = stop) {
    while (stop < real && target[stop] == target[start] && type[stop] == type[start]) ++stop;
    for (int64_t p = start; p < stop; ++p) {
      row(kSegmentStart)[p] = start;
      row(kSegmentStop)[p] = stop;
    }
    items[segments++] = start;
  }
  counting_sort(items, segments, type, num_types, row(kSlotStart), type_offsets.data);
  for (int64_t slot = 0; slot < segments; ++slot) {
    const int64_t start = row(kSlotStart)[slot];
    std::fill(row(kSlot) + start, row(kSlot) + row(kSegmentStop)[start], slot);
  }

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

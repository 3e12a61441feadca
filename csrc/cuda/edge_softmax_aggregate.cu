// Edge softmax with aggregation. A warp owns one head of one target or, backwards, of one source,
// so nothing is added atomically. _kernel_support/edge_layout.py describes the graph's tensors.
#include "arguments.cuh"
#include "warp.cuh"

namespace temporal_fast::gpu {
namespace {

__device__ inline int64_t clamp(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : value > high ? high : value;
}

struct Run {
  int64_t start, stop;
};

// Every index is clamped as it is read, so damaged tensors cannot lead outside a buffer.
struct Graph {
  enum Field { kId = 0, kSource = 1, kTarget = 2, kType = 3, kSegmentStop = 5, kBySource = 7 };

  __device__ int64_t read(Field field, int64_t index, int64_t limit) const {
    return clamp(edges[field * count + index], 0, limit - 1);
  }
  __device__ int64_t source(int64_t position) const { return read(kSource, position, sources); }
  __device__ int64_t target(int64_t position) const { return read(kTarget, position, targets); }
  __device__ int64_t type(int64_t position) const { return read(kType, position, types); }
  __device__ int64_t by_source(int64_t index) const { return read(kBySource, index, count); }

  // Where a head's value for a sorted edge lies in the caller's order.
  __device__ int64_t entry(int64_t position, int64_t head) const {
    return read(kId, position, count) * heads + head;
  }
  __device__ int64_t segment_stop(int64_t position) const {
    return clamp(edges[kSegmentStop * count + position], position + 1, count);
  }
  __device__ Run run(const int64_t* offsets, int64_t node) const {
    const int64_t start = clamp(offsets[node], 0, count);
    return {start, clamp(offsets[node + 1], start, count)};
  }

  const int64_t *edges, *target_offsets, *source_offsets;
  int64_t count, sources, targets, types, heads, width;
};

Graph checked_graph(const Call& call, const Tensor& values, const Tensor& edges,
                    const Tensor& target_offsets, const Tensor& source_offsets) {
  const int64_t sources = values.size(0), targets = target_offsets.numel() - 1;
  require(targets >= 0, "target_offsets", "must not be empty");
  return {
      .edges = call.input<int64_t>("edges", edges, {9, edges.size(1)}),
      .target_offsets = call.input<int64_t>("target_offsets", target_offsets, {targets + 1}),
      .source_offsets = call.input<int64_t>("source_offsets", source_offsets, {sources + 1}),
      .count = sources && targets && values.size(1) ? edges.size(1) : 0,
      .sources = sources,
      .targets = targets,
      .types = values.size(1),
      .heads = values.size(2),
      .width = values.size(3),
  };
}

__device__ inline int lanes_for(int64_t remaining) {
  return remaining < kWarp ? int(remaining) : kWarp;
}

// A target's edges when each has a lane of its own, as nearly all do.
struct EdgePerLane {
  __device__ EdgePerLane(const Graph& graph, int64_t start, int64_t stop, int64_t head, int lane)
      : count(int(stop - start)),
        live(lane < count),
        segment(live ? int(graph.segment_stop(start + lane) - start) : -1),
        entry(live ? graph.entry(start + lane, head) : 0) {}

  // Folds the values of the lanes that share this lane's segment.
  template <typename Combine>
  __device__ float fold(float value, float result, const Combine& combine) const {
    for (int other = 0; other < count; ++other) {
      const float theirs = from_lane(value, other);
      if (from_lane(segment, other) == segment) result = combine(result, theirs);
    }
    return result;
  }
  __device__ float sum(float value) const {
    return fold(value, 0, [](float a, float b) { return a + b; });
  }
  __device__ float top(float value) const {
    return fold(value, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
  }

  int count;
  bool live;
  int segment;
  int64_t entry;
};

template <typename T, int N>
struct Aggregate {
  __device__ void operator()(int64_t item, int lane) const {
    const int64_t target = item / graph.heads, head = item % graph.heads;
    const auto [start, stop] = graph.run(graph.target_offsets, target);
    const auto entry = [&](int64_t position) { return graph.entry(position, head); };
    if (stop - start <= kWarp) {
      const EdgePerLane edge(graph, start, stop, head, lane);
      const float score = edge.live ? scores[edge.entry] : -INFINITY;
      const float power = expf(score - softmax_shift(edge.top(score)));
      const float weight = power / softmax_divisor(edge.sum(power));
      if (edge.live) weights[edge.entry] = weight;
    } else {
      for (int64_t first = start; first < stop; first = graph.segment_stop(first)) {
        softmax(scores, weights, first, graph.segment_stop(first), lane, entry);
      }
    }
    __syncwarp();

    for (int64_t base = 0; base < graph.width; base += kWarp * N) {
      const int64_t column = base + lane * N;
      Pack<N> total;
      for (int64_t first = start; first < stop; first += kWarp) {
        int64_t row = 0;
        float weight = 0;
        if (const int64_t position = first + lane; position < stop) {
          row = (graph.source(position) * graph.types + graph.type(position)) * graph.heads + head;
          weight = weights[entry(position)];
        }
#pragma unroll 4
        for (int other = 0; other < lanes_for(stop - first); ++other) {
          const T* message = values + from_lane(row, other) * graph.width;
          total.add(from_lane(weight, other), Pack<N>::load(message, column, graph.width));
        }
      }
      total.store(out + item * graph.width, column, graph.width);
    }
  }

  Graph graph;
  const float* scores;
  const T* values;
  T* out;
  float* weights;
};

// A source's edges come sorted by type, so each row of grad_values is finished in turn.
template <typename T, int N>
struct ValueGradients {
  __device__ void operator()(int64_t item, int lane) const {
    const int64_t source = item / graph.heads, head = item % graph.heads, width = graph.width;
    const auto [start, stop] = graph.run(graph.source_offsets, source);
    const auto row = [&](int64_t type) {
      return ((source * graph.types + type) * graph.heads + head) * width;
    };
    for (int64_t base = 0; base < width; base += kWarp * N) {
      const int64_t column = base + lane * N;
      Pack<N> total;
      int64_t open_type = 0;
      const auto finish_rows_below = [&](int64_t type) {
#pragma unroll 1
        for (; open_type < type; ++open_type) {
          total.store(grad_values + row(open_type), column, width);
          total = Pack<N>();
        }
      };
      for (int64_t first = start; first < stop; first += kWarp) {
        const bool live = first + lane < stop;
        const int64_t position = graph.by_source(live ? first + lane : first);
        const int64_t entry = graph.entry(position, head);
        const int64_t own_target = graph.target(position), own_type = graph.type(position);
        const float weight = weights[entry];
        float own_product = 0;
        for (int other = 0; other < lanes_for(stop - first); ++other) {
          const int64_t target = from_lane(own_target, other), type = from_lane(own_type, other);
          const auto grad =
              Pack<N>::load(grad_out + (target * graph.heads + head) * width, column, width);
          const auto value = Pack<N>::load(values + row(type), column, width);
          finish_rows_below(type);
          total.add(from_lane(weight, other), grad);
          const float product = warp_sum(grad.dot(value));
          if (other == lane) own_product = product;
        }
        if (live) grad_weights[entry] += own_product;
      }
      finish_rows_below(graph.types);
    }
  }

  Graph graph;
  const T *grad_out, *values;
  const float* weights;
  T* grad_values;
  float* grad_weights;
};

struct ScoreGradients {
  __device__ void operator()(int64_t item, int lane) const {
    const int64_t target = item / graph.heads, head = item % graph.heads;
    const auto [start, stop] = graph.run(graph.target_offsets, target);
    if (stop - start <= kWarp) {
      const EdgePerLane edge(graph, start, stop, head, lane);
      const float weight = edge.live ? weights[edge.entry] : 0;
      const float given = edge.live ? grad[edge.entry] : 0;
      const float mean = edge.sum(weight * given);
      if (edge.live) grad[edge.entry] = weight * (given - mean);
      return;
    }
    const auto entry = [&](int64_t position) { return graph.entry(position, head); };
    for (int64_t first = start; first < stop; first = graph.segment_stop(first)) {
      softmax_backward(weights, grad, first, graph.segment_stop(first), lane, entry);
    }
  }

  Graph graph;
  const float* weights;
  float* grad;
};

std::tuple<Tensor, Tensor> aggregate(const Tensor& scores, const Tensor& values,
                                     const Tensor& edges, const Tensor& target_offsets,
                                     const Tensor& source_offsets) {
  const Call call{values};
  const Graph graph = checked_graph(call, values, edges, target_offsets, source_offsets);
  const int64_t targets = target_offsets.numel() - 1, count = edges.size(1);
  const Tensor out = call.empty({targets, graph.heads, graph.width});
  const Tensor weights = call.wide_zeros({count, graph.heads});
  with_variant(values, packs(values) && packs(out), [&](auto variant) {
    using T = typename decltype(variant)::Element;
    const Aggregate<T, decltype(variant)::kPack> kernel{
        graph, call.input<float>("scores", scores, {count, graph.heads}),
        call.input<T>("values", values, {values.size(0), graph.types, graph.heads, graph.width}),
        output<T>(out), output<float>(weights)};
    for_each_warp(values, targets * graph.heads, kernel);
  });
  return {out, weights};
}

std::tuple<Tensor, Tensor> aggregate_backward(const Tensor& grad_out, const Tensor& values,
                                              const Tensor& weights, const Tensor& edges,
                                              const Tensor& target_offsets,
                                              const Tensor& source_offsets) {
  const Call call{values};
  const Graph graph = checked_graph(call, values, edges, target_offsets, source_offsets);
  const int64_t sources = values.size(0), targets = target_offsets.numel() - 1;
  const float* saved = call.input<float>("weights", weights, {edges.size(1), graph.heads});
  const Tensor grad_values = call.empty({sources, graph.types, graph.heads, graph.width});
  const Tensor grad_scores = call.wide_zeros({edges.size(1), graph.heads});
  with_variant(values, packs(values) && packs(grad_out) && packs(grad_values), [&](auto variant) {
    using T = typename decltype(variant)::Element;
    const ValueGradients<T, decltype(variant)::kPack> kernel{
        graph,
        call.input<T>("grad_out", grad_out, {targets, graph.heads, graph.width}),
        call.input<T>("values", values, {sources, graph.types, graph.heads, graph.width}),
        saved,
        output<T>(grad_values),
        output<float>(grad_scores)};
    for_each_warp(values, sources * graph.heads, kernel);
  });
  const ScoreGradients kernel{graph, saved, output<float>(grad_scores)};
  for_each_warp(values, targets * graph.heads, kernel);
  return {grad_scores, grad_values};
}

}  // namespace

TEMPORAL_FAST_DEFINE(library) {
  library.def(
      "aggregate(Tensor scores, Tensor values, Tensor edges, Tensor target_offsets, "
      "Tensor source_offsets) -> (Tensor, Tensor)");
  library.def(
      "aggregate_backward(Tensor grad_out, Tensor values, Tensor weights, Tensor edges, "
      "Tensor target_offsets, Tensor source_offsets) -> (Tensor, Tensor)");
}

TEMPORAL_FAST_IMPLEMENT(library) {
  library.impl("aggregate", TORCH_BOX(&aggregate));
  library.impl("aggregate_backward", TORCH_BOX(&aggregate_backward));
}

}  // namespace temporal_fast::gpu

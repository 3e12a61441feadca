// Weighted sums of rows along edges, with given weights or with the softmax of scores.
#include <array>

#include "edge_softmax.h"

#define TF_UNROLL_FULLY _Pragma("GCC unroll 16")

namespace temporal_fast {
namespace {

// Stores past the cache, at an aligned place. sum_runs finishes the streaming.
TF_INLINE void stream_vector(float* to, Vec<float> value) {
#if defined(__AVX512F__)
  _mm512_stream_ps(to, value);
#elif defined(__AVX2__)
  _mm256_stream_ps(to, value);
#else
  AllLanes{}.store(to, value);
#endif
}

// An edge's wide row and its weights, or their gradients, with all heads side by side.
template <typename T>
struct EdgeTerm {
  const T *row, *weights;
};

// Edges are looked up this many at a time, and then serve every head from cache.
constexpr int64_t kTermBlock = 32;

// sums[head] (+)= the sum of weights[head] * row[head] over the terms.
template <typename T>
void sum_terms(Mode mode, const EdgeTerm<T>* terms, int64_t count, int64_t heads, int64_t width,
               T* sums) {
  constexpr int kVectors = 4;
  constexpr AllLanes all;
  const bool add = mode == Mode::kAdd;
  for (int64_t head = 0; head < heads; ++head) {
    const int64_t end = (head + 1) * width;
    int64_t column = head * width;
    for (; column + kVectors * kLanes<T> <= end; column += kVectors * kLanes<T>) {
      Vec<T> sum[kVectors] = {};
      for (int64_t i = 0; i < count; ++i) {
        TF_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sum[v] += all.load(terms[i].row + column + v * kLanes<T>) * terms[i].weights[head];
        }
      }
      TF_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        T* to = sums + column + v * kLanes<T>;
        all.store(to, add ? sum[v] + all.load(to) : sum[v]);
      }
    }
    const auto sum_pack = [&]<typename Pack>(int64_t at, Pack) {
      typename Pack::Value sum{};
      for (int64_t i = 0; i < count; ++i)
        sum += Pack::load(terms[i].row + at) * terms[i].weights[head];
      Pack::store(sums + at, add ? sum + Pack::load(sums + at) : sum);
    };
    for_each_pack<T>(end, sum_pack, column);
  }
}

// `dot`, without its wide and masked vectors where the rows are short.
template <typename T>
TF_INLINE T head_dot(const T* a, const T* b, int64_t width) {
  if (width >= kLanes<T>) return dot(a, b, width);
  T total = 0;
  for_each_pack<T, kLanes<T> / 2>(width, [&]<int kCount>(int64_t i, Pack<T, kCount> pack) {
    const auto products = pack.load(a + i) * pack.load(b + i);
    if constexpr (kCount == 1) {
      total += products;
    } else {
      total += sum_lanes<T, kCount * sizeof(T)>(&products);
    }
  });
  return total;
}

// `values` is [sources, types, heads, width] or, if `per_edge`, [E, 1, heads, width].
template <typename T>
class Aggregation {
 public:
  Aggregation(const SortedEdges& graph, const Tensor& tensor, bool per_edge)
      : graph_(graph),
        per_edge_(per_edge),
        values("values", tensor,
               {per_edge ? graph.num_edges : graph.sources.count, per_edge ? 1 : graph.types.count,
                kAny, kAny}),
        types(values.size(1)),
        heads(values.size(2)),
        width(values.size(3)),
        row_size_(heads * width),
        ahead_(std::clamp<int64_t>(kBytesAhead / (row_size_ * sizeof(T) + 1), 2, kRowsAhead)) {}

  Tensor forward(const T* weights) const {
    const Output<T> out({graph_.targets.count, heads, width});
    if constexpr (std::is_same_v<T, float>) {
      const int64_t vectors = width % kLanes<T> ? 0 : row_size_ / kLanes<T>;
      if (vectors == 2) return forward_in_registers<2>(weights, out);
      if (vectors == 4) return forward_in_registers<4>(weights, out);
      if (vectors == 8) return forward_in_registers<8>(weights, out);
      if (vectors == 16) return forward_in_registers<16>(weights, out);
    }
    const CheckedIndices ids = graph_.ids(), edge_types = graph_.edge_types();
    const CheckedIndices senders = per_edge_ ? ids : graph_.edge_sources();
    const auto term = [&](int64_t p) {
      const int64_t row = types == 1 ? senders[p] : senders[p] * types + edge_types[p];
      return EdgeTerm<T>{values.data + row * row_size_, weights + ids[p] * heads};
    };
    sum_runs(graph_.targets, row_size_, row_size_, out.data, [&](int64_t, Range entries, T* sums) {
      sum_entries(entries, term, sums, [](const EdgeTerm<T>&) {});
    });
    return out.tensor;
  }

  // Fills grad_weights, and returns the gradient of the values.
  Tensor backward(const Tensor& grad_tensor, const T* weights, T* grad_weights) const {
    const Input<T> grad("grad_out", grad_tensor, {graph_.targets.count, heads, width});
    const Output<T> grad_values({values.size(0), types, heads, width});
    graph_.zero_padding(grad_weights, heads);
    if (per_edge_) {
      backward_by_edge(grad.data, weights, grad_weights, grad_values.data);
    } else if (types == 1 && width % kLanes<T> == 0) {
      backward_in_whole_vectors(grad.data, weights, grad_weights, grad_values.data);
    } else {
      backward_by_source(grad.data, weights, grad_weights, grad_values);
    }
    return grad_values.tensor;
  }

 private:
  static constexpr int64_t kBytesAhead = 3072, kLine = 64 / sizeof(T);
  // A larger result is written past the cache, which is left to the rows that are read again.
  static constexpr int64_t kCacheBytes = 8 << 20;
  static constexpr int kPastTheCaches = 0, kSecondLevelCache = 2;

  template <int kVectors>
  Tensor forward_in_registers(const T* weights, const Output<T>& out) const {
    if (heads == 1 && types == 1) {
      sum_in_registers<kVectors, true>(weights, out);
    } else {
      sum_in_registers<kVectors, false>(weights, out);
    }
    return out.tensor;
  }

  // The usual widths, whose rows are kVectors whole vectors. kPlain means one head and one type.
  // The loop waits on memory, and the fewer instructions an edge takes, the more reads overlap.
  template <int kVectors, bool kPlain>
  void sum_in_registers(const T* weights, const Output<T>& out) const {
    constexpr int64_t kRow = kVectors * kLanes<T>, kAhead = kRow <= 64 ? 40 : 16;
    constexpr AllLanes all;
    const CheckedIndices ids = graph_.ids(), edge_types = graph_.edge_types();
    const CheckedIndices senders = per_edge_ ? ids : graph_.edge_sources();
    const int64_t last = graph_.targets.total - 1;
    const bool streaming = out.size * sizeof(T) > kCacheBytes;
    std::array<int, kVectors> head_of;
    for (int v = 0; v < kVectors; ++v) head_of[v] = v * kLanes<T> / width;

    const auto set_sums = [=, table = values.data, num_types = types, num_heads = heads](
                              int64_t, Range entries, T* sums) {
      const auto row_of = [&](int64_t p) {
        const bool one_type = kPlain || num_types == 1;
        return table + (one_type ? senders[p] : senders[p] * num_types + edge_types[p]) * kRow;
      };
      const auto weights_of = [&](int64_t p) {
        return weights + ids[p] * (kPlain ? 1 : num_heads);
      };
      Vec<T> sum[kVectors] = {};
      for (int64_t p = entries.begin; p < entries.end; ++p) {
        const int64_t later = std::min(p + kAhead, last);
        const T *later_row = row_of(later), *row = row_of(p), *own = weights_of(p);
        __builtin_prefetch(weights_of(later));
        const int64_t much_later = std::min(p + 4 * kAhead, last);
        __builtin_prefetch(ids.data + much_later, 0, kPastTheCaches);
        __builtin_prefetch(senders.data + much_later, 0, kPastTheCaches);
        TF_UNROLL_FULLY
        for (int i = 0; i < kRow; i += kLine)
          __builtin_prefetch(later_row + i, 0, kSecondLevelCache);
        TF_UNROLL_FULLY
        for (int v = 0; v < kVectors; ++v) {
          sum[v] += all.load(row + v * kLanes<T>) * own[kPlain ? 0 : head_of[v]];
        }
      }
      // The sums of a hub's later pieces are not in `out`, and may be unaligned.
      const bool streams = streaming && reinterpret_cast<uintptr_t>(sums) % kVectorBytes == 0;
      TF_UNROLL_FULLY
      for (int v = 0; v < kVectors; ++v) {
        if (streams) {
          stream_vector(sums + v * kLanes<T>, sum[v]);
        } else {
          all.store(sums + v * kLanes<T>, sum[v]);
        }
      }
    };
    sum_runs(graph_.targets, kRow, kRow, out.data, set_sums);
  }

  // Sets `sums` from term(entry), whose scattered rows are requested early, and visits each term.
  template <typename GetTerm, typename Visit>
  TF_INLINE void sum_entries(Range entries, const GetTerm& term, T* sums,
                             const Visit& visit) const {
    const int64_t last = graph_.targets.total - 1;
    int64_t first = entries.begin;
    do {
      const int64_t count = std::min(kTermBlock, entries.end - first);
      EdgeTerm<T> terms[kTermBlock];
      for (int64_t i = 0; i < count; ++i) {
        const EdgeTerm<T> later = term(std::min(first + i + ahead_, last));
        prefetch(later.row, row_size_);
        __builtin_prefetch(later.weights);
        terms[i] = term(first + i);
        visit(terms[i]);
      }
      sum_terms(first == entries.begin ? Mode::kSet : Mode::kAdd, terms, count, heads, width, sums);
      first += count;
    } while (first < entries.end);
  }

  TF_INLINE void set_dots(const T* grad_row, const T* value_row, T* dots) const {
    for (int64_t head = 0; head < heads; ++head) {
      dots[head] = head_dot(grad_row + head * width, value_row + head * width, width);
    }
  }

  void backward_by_edge(const T* grad, const T* weights, T* grad_weights, T* grad_values) const {
    const CheckedIndices ids = graph_.ids(), targets = graph_.edge_targets();
    graph_.zero_padding(grad_values, row_size_);
    for_each_share(graph_.targets.total, row_size_, [&](Range positions) {
      for (int64_t p = positions.begin; p < positions.end; ++p) {
        prefetch(values.data + ids[std::min(p + ahead_, positions.end - 1)] * row_size_, row_size_);
        const int64_t edge = ids[p];
        const EdgeTerm<T> term{grad + targets[p] * row_size_, weights + edge * heads};
        set_dots(term.row, values.data + edge * row_size_, grad_weights + edge * heads);
        sum_terms(Mode::kSet, &term, 1, heads, width, grad_values + edge * row_size_);
      }
    });
  }

  // As below, for the usual layers. Finishing each edge at once keeps reads in flight throughout.
  void backward_in_whole_vectors(const T* grad, const T* weights, T* grad_weights,
                                 T* grad_values) const {
    constexpr AllLanes all;
    constexpr int64_t kAhead = 16;
    const CheckedIndices ids = graph_.ids(), targets = graph_.edge_targets(),
                         positions = graph_.positions_by_source();
    const int64_t last = graph_.targets.total - 1, last_source = graph_.sources.count - 1;
    const auto set_sums = [=, table = values.data, num_heads = heads, head_size = width,
                           row_size = row_size_](int64_t source, Range entries, T* sums) {
      const T* value = table + source * row_size;
      prefetch(table + std::min(source + 2, last_source) * row_size, row_size);
      for (int64_t i = 0; i < row_size; i += kLanes<T>) all.store(sums + i, Vec<T>{});
      for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
        const int64_t p = positions[entry], later = positions[std::min(entry + kAhead, last)];
        const int64_t much_later = positions[std::min(entry + kAhead + kRowsAhead, last)];
        __builtin_prefetch(ids.data + much_later);
        __builtin_prefetch(targets.data + much_later);
        __builtin_prefetch(weights + ids[later] * num_heads);
        __builtin_prefetch(grad_weights + ids[later] * num_heads, 1);
        const T *row = grad + targets[p] * row_size, *later_row = grad + targets[later] * row_size;
        for (int64_t head = 0, at = ids[p] * num_heads, i = 0; head < num_heads; ++head) {
          const Vec<T> weight = splat(weights[at + head]);
          Vec<T> total{};
          for (const int64_t end = i + head_size; i < end; i += kLanes<T>) {
            __builtin_prefetch(later_row + i, 0, kSecondLevelCache);
            const Vec<T> passed = all.load(row + i);
            total += passed * all.load(value + i);
            all.store(sums + i, all.load(sums + i) + passed * weight);
          }
          grad_weights[at + head] = sum_lanes<T, kVectorBytes>(&total);
        }
      }
    };
    sum_runs(graph_.sources, row_size_, 2.0 * row_size_, grad_values, set_sums);
  }

  // One visit to an edge's row of `grad` serves both gradients.
  void backward_by_source(const T* grad, const T* weights, T* grad_weights,
                          const Output<T>& grad_values) const {
    const CheckedIndices ids = graph_.ids(), targets = graph_.edge_targets(),
                         edge_types = graph_.edge_types(), positions = graph_.positions_by_source();
    const int64_t last = graph_.targets.total - 1;
    const auto term = [&](int64_t entry) {
      const int64_t p = positions[entry];
      return EdgeTerm<T>{grad + targets[p] * row_size_, weights + ids[p] * heads};
    };
    // With several types this gradient is mostly zeros, which a large one writes past the cache.
    constexpr int64_t kWidestStreamed = 2048;
    const bool streaming = types > 1 && row_size_ % kLine == 0 && row_size_ <= kWidestStreamed &&
                           grad_values.size * sizeof(T) > kCacheBytes;
    const CheckedIndices sources = graph_.edge_sources();
    const std::vector<T> zeros(streaming ? row_size_ : 0);

    const auto set_sums = [&](int64_t source, Range entries, T* sums) {
      int64_t next = entries.begin;
      alignas(kVectorBytes) T staged[kWidestStreamed];
      for (int64_t type = 0; type < types; ++type, sums += row_size_) {
        const int64_t first = next;
        if (types == 1) next = entries.end;
        while (next < entries.end && edge_types[positions[next]] == type) ++next;
        if (streaming && next == first) {
          stream_copy(sums, zeros.data(), row_size_);
          continue;
        }
        const T* value_row = values.data + (source * types + type) * row_size_;
        int64_t entry = first;
        sum_entries({first, next}, term, streaming ? staged : sums, [&](const EdgeTerm<T>& found) {
          // A term's own indices are scattered too, so they are requested earlier still.
          const int64_t p = positions[std::min(entry++ + ahead_ + kRowsAhead, last)];
          __builtin_prefetch(ids.data + p);
          __builtin_prefetch(targets.data + p);
          if (types > 1) {
            __builtin_prefetch(edge_types.data + p);
            __builtin_prefetch(sources.data + p);
            // The rows that edges name lie too far apart for the processor to foresee.
            const int64_t soon = positions[std::min(entry + ahead_, last)];
            prefetch(values.data + (sources[soon] * types + edge_types[soon]) * row_size_,
                     row_size_);
          }
          set_dots(found.row, value_row, grad_weights + (found.weights - weights));
        });
        if (streaming) stream_copy(sums, staged, row_size_);
      }
    };
    sum_runs(graph_.sources, types * row_size_, 2.0 * row_size_, grad_values.data, set_sums);
  }

  const SortedEdges& graph_;
  const bool per_edge_;

 public:
  const Input<T> values;
  const int64_t types, heads, width;

 private:
  const int64_t row_size_, ahead_;
};

Tensor edge_aggregate(Tensor weights_tensor, Tensor values, TF_GRAPH_PARAMETERS, bool per_edge) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(values, [&]<typename T>() {
    const Aggregation<T> aggregation(graph, values, per_edge);
    const Input<T> weights("weights", weights_tensor, {graph.num_edges, aggregation.heads});
    return aggregation.forward(weights.data);
  });
}

std::tuple<Tensor, Tensor> edge_aggregate_backward(Tensor grad, Tensor weights_tensor,
                                                   Tensor values, TF_GRAPH_PARAMETERS,
                                                   bool per_edge) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(values, [&]<typename T>() {
    const Aggregation<T> aggregation(graph, values, per_edge);
    const Input<T> weights("weights", weights_tensor, {graph.num_edges, aggregation.heads});
    const Output<T> grad_weights({graph.num_edges, aggregation.heads});
    const Tensor grad_values = aggregation.backward(grad, weights.data, grad_weights.data);
    return std::tuple{grad_weights.tensor, grad_values};
  });
}

std::tuple<Tensor, Tensor> edge_softmax_aggregate(Tensor scores_tensor, Tensor values,
                                                  TF_GRAPH_PARAMETERS) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(values, [&]<typename T>() {
    const Aggregation<T> aggregation(graph, values, false);
    const Input<T> scores("scores", scores_tensor, {graph.num_edges, aggregation.heads});
    const Output<T> weights({graph.num_edges, aggregation.heads});
    softmax_edges(graph, aggregation.heads, scores.data, weights.data);
    return std::tuple{aggregation.forward(weights.data), weights.tensor};
  });
}

std::tuple<Tensor, Tensor> edge_softmax_aggregate_backward(Tensor grad, Tensor values,
                                                           Tensor weights_tensor,
                                                           TF_GRAPH_PARAMETERS) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(values, [&]<typename T>() {
    const Aggregation<T> aggregation(graph, values, false);
    const Input<T> weights("weights", weights_tensor, {graph.num_edges, aggregation.heads});
    // It holds the gradient of the weights at first.
    const Output<T> grad_scores({graph.num_edges, aggregation.heads});
    const Tensor grad_values = aggregation.backward(grad, weights.data, grad_scores.data);
    softmax_edges_backward(graph, aggregation.heads, weights.data, grad_scores.data,
                           grad_scores.data);
    return std::tuple{grad_scores.tensor, grad_values};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("edge_aggregate", TORCH_BOX(&edge_aggregate));
  library.impl("edge_aggregate_backward", TORCH_BOX(&edge_aggregate_backward));
  library.impl("edge_softmax_aggregate", TORCH_BOX(&edge_softmax_aggregate));
  library.impl("edge_softmax_aggregate_backward", TORCH_BOX(&edge_softmax_aggregate_backward));
}

}  // namespace temporal_fast

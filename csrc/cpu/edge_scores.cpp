// A score for each edge and head from the rows of its two ends, with no row for the edge itself.
#include "edge_rows.h"
#include "runs.h"

namespace temporal_fast {
namespace {

// With key = sources[j] + edge_values[e], the score is key . targets[i] or, given a vector,
// vector . leaky_relu(key + targets[i]).
template <typename T>
class EdgeScorer {
 public:
  EdgeScorer(const SortedEdges& graph, const Tensor& source_rows, const Tensor& target_rows,
             const MaybeTensor& edge_rows, const MaybeTensor& vector_rows, double negative_slope)
      : graph_(graph),
        sources_("sources", source_rows, {graph.sources.count, kAny, kAny}),
        heads_(sources_.size(1)),
        width_(sources_.size(2)),
        row_size_(heads_ * width_),
        targets_("targets", target_rows, {graph.targets.count, heads_, width_}),
        edge_values_("edge_values", edge_rows, {graph.num_edges, heads_, width_}),
        vector_("vector", vector_rows, {heads_, width_}),
        slope_(negative_slope),
        ahead_(std::clamp<int64_t>(kBytesAhead / (row_size_ * sizeof(T) + 1), 2, kRowsAhead)) {}

  Tensor forward() const {
    const Output<T> scores({graph_.num_edges, heads_});
    graph_.zero_padding(scores.data, heads_);
    with_form([&]<bool kAdditive, bool kValued>() {
      for_each_share(graph_.targets.total, row_size_,
                     [&](Range positions) { score<kAdditive, kValued>(positions, scores.data); });
    });
    return scores.tensor;
  }

  std::tuple<Tensor, Tensor, Tensor, Tensor> backward(const Tensor& grad_tensor) const {
    const Input<T> grad("grad_scores", grad_tensor, {graph_.num_edges, heads_});
    const Output<T> grad_sources({graph_.sources.count, heads_, width_}),
        grad_targets({graph_.targets.count, heads_, width_}),
        grad_edges({edge_values_.given() ? graph_.num_edges : 0, heads_, width_}),
        grad_vector({vector_.given() ? heads_ : 0, width_});
    if (edge_values_.given()) graph_.zero_padding(grad_edges.data, row_size_);
    // A sum over every edge, whose terms mostly cancel after a softmax. Short runs are widened.
    PartialSums<double> totals(torch::stable::get_num_threads(), grad_vector.size);
    PartialSums<T> terms(torch::stable::get_num_threads(), grad_vector.size);
    with_form([&]<bool kAdditive, bool kValued>() {
      sum_runs(graph_.targets, row_size_, row_size_, grad_targets.data,
               [&](int64_t node, Range entries, T* sums, int64_t part) {
                 sum_gradients<kAdditive, kValued, true>(
                     node, entries, grad.data, sums, grad_edges.data, terms[part], totals[part]);
               });
      sum_runs(graph_.sources, row_size_, row_size_, grad_sources.data,
               [&](int64_t node, Range entries, T* sums) {
                 sum_gradients<kAdditive, kValued, false>(node, entries, grad.data, sums);
               });
    });
    std::vector<double> total(grad_vector.size);
    totals.write_total(total.data());
    std::copy(total.begin(), total.end(), grad_vector.data);
    return {grad_sources.tensor, grad_targets.tensor, grad_edges.tensor, grad_vector.tensor};
  }

 private:
  static constexpr int64_t kBytesAhead = 4096, kEdgesOfARun = 32;

  template <typename Body>
  void with_form(const Body& body) const {
    if (vector_.given()) {
      if (edge_values_.given()) return body.template operator()<true, true>();
      return body.template operator()<true, false>();
    }
    if (edge_values_.given()) return body.template operator()<false, true>();
    body.template operator()<false, false>();
  }

  template <bool kAdditive, bool kValued>
  void score(Range positions, T* scores) const {
    const CheckedIndices ids = graph_.ids(), sources = graph_.edge_sources(),
                         targets = graph_.edge_targets();
    const int64_t heads = heads_, width = width_, row_size = row_size_;
    const T *vector = vector_.data, slope = slope_;
    for (int64_t p = positions.begin; p < positions.end; ++p) {
      const int64_t later = std::min(p + ahead_, positions.end - 1), edge = ids[p];
      prefetch(sources_.data + sources[later] * row_size, row_size);
      __builtin_prefetch(scores + ids[later] * heads, 1);
      if constexpr (kValued) prefetch(edge_values_.data + ids[later] * row_size, row_size);
      const T* source = sources_.data + sources[p] * row_size;
      const T* target = targets_.data + targets[p] * row_size;
      const T* own = kValued ? edge_values_.data + edge * row_size : nullptr;
      for (int64_t head = 0; head < heads; ++head) {
        Vec<T> sum{};
        const auto add = [&](int64_t i, auto lanes) {
          Vec<T> key = lanes.load(source + i);
          if constexpr (kValued) key += lanes.load(own + i);
          if constexpr (kAdditive) {
            const Vec<T> both = key + lanes.load(target + i);
            sum += (both > 0 ? both : both * slope) * lanes.load(vector + i);
          } else {
            sum += key * lanes.load(target + i);
          }
        };
        for_each_vector<T>((head + 1) * width, add, head * width);
        scores[edge * heads + head] = sum_lanes<T, kVectorBytes>(&sum);
      }
    }
  }

  // Sets `sums` to the gradient of one end, `node`, from some of its edges. The pass by target
  // also gives those of the edges' values and of the vector, whose terms pass through `grad_vector`
  // into `vector_total`.
  template <bool kAdditive, bool kValued, bool kByTarget>
  void sum_gradients(int64_t node, Range entries, const T* grad, T* sums, T* grad_edges = nullptr,
                     T* grad_vector = nullptr, double* vector_total = nullptr) const {
    const CheckedIndices ids = graph_.ids(), by_source = graph_.positions_by_source();
    const CheckedIndices ends = kByTarget ? graph_.edge_sources() : graph_.edge_targets();
    const int64_t heads = heads_, width = width_, row_size = row_size_;
    const int64_t last = graph_.targets.total - 1, ahead = ahead_;
    const T* table = (kByTarget ? sources_ : targets_).data;
    const T* fixed = (kByTarget ? targets_ : sources_).data + node * row_size;
    const T *values = edge_values_.data, *vector = vector_.data, slope = slope_;
    const auto position = [&](int64_t entry) {
      return kByTarget ? std::min(entry, last) : by_source[std::min(entry, last)];
    };
    std::fill_n(sums, row_size, T(0));

    for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
      if constexpr (!kByTarget) {
        const int64_t much_later = position(entry + ahead + kRowsAhead);
        __builtin_prefetch(ids.data + much_later);
        __builtin_prefetch(ends.data + much_later);
      }
      const int64_t p = position(entry), later = position(entry + ahead), edge = ids[p];
      prefetch(table + ends[later] * row_size, row_size);
      __builtin_prefetch(grad + ids[later] * heads);
      if constexpr (kValued && (kAdditive || kByTarget)) {
        prefetch(values + ids[later] * row_size, row_size);
      }
      const T* row = table + ends[p] * row_size;
      for (int64_t head = 0; head < heads; ++head) {
        const T of_score = grad[edge * heads + head];
        const auto add_pack = [&](int64_t at, auto pack) __attribute__((always_inline)) {
          const auto own = pack.load(fixed + at), other = pack.load(row + at);
          auto key = kByTarget ? other : own, passed = pack.splat(of_score);
          if constexpr (kValued) key += pack.load(values + edge * row_size + at);
          auto of_key = passed * own, of_own = passed * (kByTarget ? key : other);
          if constexpr (kAdditive) {
            const auto both = key + (kByTarget ? own : other);
            passed = both > 0 ? passed : passed * slope;
            of_key = of_own = passed * pack.load(vector + at);
            if constexpr (kByTarget) {
              pack.store(grad_vector + at, pack.load(grad_vector + at) + passed * both);
            }
          }
          pack.store(sums + at, pack.load(sums + at) + of_own);
          if constexpr (kValued && kByTarget) pack.store(grad_edges + edge * row_size + at, of_key);
        };
        for_each_pack<T>((head + 1) * width, add_pack, head * width);
      }
      if constexpr (kAdditive && kByTarget) {
        if ((entries.end - 1 - entry) % kEdgesOfARun == 0) {
          add_scaled_widening(vector_total, grad_vector, 1, row_size);
          std::fill_n(grad_vector, row_size, T(0));
        }
      }
    }
  }

  const SortedEdges& graph_;
  const Input<T> sources_;
  const int64_t heads_, width_, row_size_;
  const Input<T> targets_, edge_values_, vector_;
  const T slope_;
  const int64_t ahead_;
};

Tensor edge_scores(Tensor sources, Tensor targets, MaybeTensor edge_values, MaybeTensor vector,
                   TF_GRAPH_PARAMETERS, double negative_slope) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(sources, [&]<typename T>() {
    return EdgeScorer<T>(graph, sources, targets, edge_values, vector, negative_slope).forward();
  });
}

std::tuple<Tensor, Tensor, Tensor, Tensor> edge_scores_backward(
    Tensor grad, Tensor sources, Tensor targets, MaybeTensor edge_values, MaybeTensor vector,
    TF_GRAPH_PARAMETERS, double negative_slope) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(sources, [&]<typename T>() {
    return EdgeScorer<T>(graph, sources, targets, edge_values, vector, negative_slope)
        .backward(grad);
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("edge_scores", TORCH_BOX(&edge_scores));
  library.impl("edge_scores_backward", TORCH_BOX(&edge_scores_backward));
}

}  // namespace temporal_fast

// GAT's attention. An edge's score is made from those of its ends as the softmax reads it.
#include "edge_softmax.h"

namespace temporal_fast {
namespace {

template <typename T>
class AdditiveScores {
 public:
  AdditiveScores(const SortedEdges& graph, const Tensor& source_scores, const Tensor& target_scores,
                 const MaybeTensor& edge_scores, double negative_slope)
      : graph_(graph),
        sources_("source_scores", source_scores, {graph.sources.count, kAny}),
        targets_("target_scores", target_scores, {graph.targets.count, heads()}),
        edges_("edge_scores", edge_scores, {graph.num_edges, heads()}),
        slope_(negative_slope) {}

  int64_t heads() const { return sources_.size(1); }

  // The scores before the leaky ReLU.
  void read(Range positions, int64_t heads, T* block) const {
    gather_rows(sources_.data, graph_.edge_sources(), positions, heads, block);
    add_rows(targets_.data, graph_.edge_targets(), positions, heads, block);
    if (edges_.given()) add_rows(edges_.data, graph_.ids(), positions, heads, block);
  }

  // to = values, times the slope where the score is not positive
  void leak(const T* scores, const T* values, int64_t size, T* to) const {
    for_each_vector<T>(size, [&](int64_t i, auto lanes) {
      const Vec<T> value = lanes.load(values + i);
      lanes.store(to + i, lanes.load(scores + i) > 0 ? value : value * slope_);
    });
  }

 private:
  const SortedEdges& graph_;
  const Input<T> sources_, targets_, edges_;
  const T slope_;
};

Tensor additive_attention(Tensor source_scores, Tensor target_scores, MaybeTensor edge_scores,
                          TF_GRAPH_PARAMETERS, double negative_slope) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(source_scores, [&]<typename T>() {
    const AdditiveScores<T> scores(graph, source_scores, target_scores, edge_scores,
                                   negative_slope);
    const int64_t heads = scores.heads();
    const Output<T> weights({graph.num_edges, heads});
    const auto read_scores = [&](Range positions, T* block) {
      scores.read(positions, heads, block);
      scores.leak(block, block, (positions.end - positions.begin) * heads, block);
    };
    softmax_segments<T>(graph, heads, read_scores, edge_writer(graph, weights.data, heads));
    return weights.tensor;
  });
}

// The sum of rows[position(entry)] over each run.
template <typename T, typename Position>
Tensor sum_by_node(const Offsets& runs, const T* rows, int64_t width, const Position& position) {
  const Output<T> totals({runs.count, width});
  sum_runs(runs, width, kSoftmaxWork + width, totals.data, [&](int64_t, Range entries, T* sums) {
    for_each_pack<T>(width, [&]<typename Pack>(int64_t column, Pack) {
      typename Pack::Value sum{};
      for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
        const int64_t later = position(std::min(entry + kRowsAhead, runs.total - 1));
        __builtin_prefetch(rows + later * width + column);
        sum += Pack::load(rows + position(entry) * width + column);
      }
      Pack::store(sums + column, sum);
    });
  });
  return totals.tensor;
}

std::tuple<Tensor, Tensor, Tensor> additive_attention_backward(
    Tensor grad_tensor, Tensor weights_tensor, Tensor source_scores, Tensor target_scores,
    MaybeTensor edge_scores, TF_GRAPH_PARAMETERS, double negative_slope) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(source_scores, [&]<typename T>() {
    const AdditiveScores<T> scores(graph, source_scores, target_scores, edge_scores,
                                   negative_slope);
    const int64_t heads = scores.heads();
    const Input<T> grad("grad_weights", grad_tensor, {graph.num_edges, heads});
    const Input<T> weights("weights", weights_tensor, {graph.num_edges, heads});
    const Output<T> sorted({graph.targets.total, heads});
    const Output<T> grad_edges({edge_scores ? graph.num_edges : 0, heads});
    if (edge_scores) graph.zero_padding(grad_edges.data, heads);

    const auto write = [&](Range positions, const T* block, T* spare) {
      T* to = sorted.data + positions.begin * heads;
      scores.read(positions, heads, spare);
      scores.leak(spare, block, (positions.end - positions.begin) * heads, to);
      if (edge_scores) scatter_rows(to, graph.ids(), positions, heads, grad_edges.data);
    };
    softmax_segments_backward<T>(graph, heads, edge_reader(graph, weights.data, heads),
                                 edge_reader(graph, grad.data, heads), write);

    const CheckedIndices by_source = graph.positions_by_source();
    return std::tuple{
        sum_by_node(graph.sources, sorted.data, heads, [=](int64_t i) { return by_source[i]; }),
        sum_by_node(graph.targets, sorted.data, heads, [](int64_t p) { return p; }),
        grad_edges.tensor};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("additive_attention", TORCH_BOX(&additive_attention));
  library.impl("additive_attention_backward", TORCH_BOX(&additive_attention_backward));
}

}  // namespace temporal_fast

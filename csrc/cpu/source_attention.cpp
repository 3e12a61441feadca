// AT-GCN's attention. A score belongs to a (source, direction), and only those that compete
// with another edge are computed.
#include "edge_softmax.h"
#include "key_scores.h"

namespace temporal_fast {
namespace {

template <typename T>
class SourceScores {
 public:
  SourceScores(const Graph& graph, const Tensor& x, const Tensor& weight, const Tensor& vector)
      : x("x", x, {graph.sources.count, kAny}),
        width(this->x.size(1)),
        weight("attn_weight", weight, {2, width, kAny}),
        key_width(this->weight.size(2)),
        vector("attn_vector", vector, {2, key_width}),
        graph_(graph),
        index_(2 * graph.sources.count, -1) {
    graph.for_each_segment(0, graph.targets.count, [&](int64_t first, int64_t length) {
      for (int64_t p = first; length > 1 && p < first + length; ++p) index_[pair(p)] = 0;
    });
    for (int direction = 0; direction < 2; ++direction) {
      scored[direction].begin = nodes.size();
      for (int64_t node = 0; node < graph.sources.count; ++node) {
        int64_t& index = index_[2 * node + direction];
        if (index < 0) continue;
        index = nodes.size();
        nodes.push_back(node);
      }
      scored[direction].end = nodes.size();
    }
  }

  // Where an edge's score stands among `nodes`, or -1 if it is not computed.
  int64_t index(int64_t p) const { return index_[pair(p)]; }

  KeyScorer<T> scorer(int direction) const {
    return {weight.data + direction * width * key_width,
            true,
            nullptr,
            vector.data + direction * key_width,
            width,
            key_width,
            1};
  }
  int64_t parts(int direction) const {
    return count_parts(double(scored[direction].end - scored[direction].begin) * width * key_width);
  }
  Range share(int direction, int64_t part, int64_t parts) const {
    const auto [begin, end] = scored[direction];
    const Range range = even_share(end - begin, part, parts);
    return {begin + range.begin, begin + range.end};
  }
  template <typename Pointer>
  RowPointers<Pointer> rows(Pointer matrix, int64_t first, int64_t count) const {
    return {first, count, [&](int64_t i) { return matrix + nodes[i] * width; }};
  }

  const Input<T> x;
  const int64_t width;
  const Input<T> weight;
  const int64_t key_width;
  const Input<T> vector;
  std::vector<int64_t> nodes;
  Range scored[2];

 private:
  int64_t pair(int64_t p) const {
    return 2 * graph_.source[p] + (graph_.type[p] >= graph_.types.count / 2);
  }

  const Graph& graph_;
  std::vector<int64_t> index_;
};

Tensor source_attention(Tensor x, Tensor attn_weight, Tensor attn_vector, TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    const SourceScores<T> sources(graph, x, attn_weight, attn_vector);
    std::vector<T> scores(sources.nodes.size());
    for (int direction = 0; direction < 2; ++direction) {
      const KeyScorer<T> scorer = sources.scorer(direction);
      const int64_t parts = sources.parts(direction);
      for_each_part(parts, [&](int64_t part) {
        const RowBuffer<T> keys(kKeyBlock, sources.key_width);
        const auto score_block = [&](int64_t first, int64_t count) {
          const auto rows = sources.rows(sources.x.data, first, count);
          scorer.score(count, rows.rows, keys.rows(), &scores[first]);
        };
        for_each_block(sources.share(direction, part, parts), kKeyBlock, score_block);
      });
    }

    const Output<T> weights({graph.num_edges});
    const auto read_scores = [&](Range positions, T* block) {
      for (int64_t p = positions.begin; p < positions.end; ++p) {
        const int64_t index = sources.index(p);
        *block++ = index < 0 || graph.is_lone(p) ? T(0) : scores[index];
      }
    };
    softmax_segments<T>(graph, 1, read_scores, edge_writer(graph, weights.data, 1));
    return weights.tensor;
  });
}

std::tuple<Tensor, Tensor, Tensor> source_attention_backward(Tensor grad_tensor,
                                                             Tensor weights_tensor, Tensor x,
                                                             Tensor attn_weight, Tensor attn_vector,
                                                             TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    const SourceScores<T> sources(graph, x, attn_weight, attn_vector);
    const int64_t width = sources.width, key_width = sources.key_width;
    const Input<T> grad("grad_weights", grad_tensor, {graph.num_edges});
    const Input<T> weights("weights", weights_tensor, {graph.num_edges});

    std::vector<T> grad_edges(graph.num_edges);
    std::vector<double> totals(sources.nodes.size());
    softmax_edges_backward(graph, 1, weights.data, grad.data, grad_edges.data());
    graph.for_each_segment(0, graph.targets.count, [&](int64_t first, int64_t length) {
      if (length == 1) return;
      // A segment's gradients add up to zero. What rounding leaves would pass whole to the
      // parameters, beside true terms that mostly cancel on a hub.
      double residue = 0;
      for (int64_t p = first; p < first + length; ++p) residue += grad_edges[graph.id[p]];
      for (int64_t p = first; p < first + length; ++p) {
        totals[sources.index(p)] += grad_edges[graph.id[p]] - residue * weights.data[graph.id[p]];
      }
    });
    const std::vector<T> grad_scores(totals.begin(), totals.end());

    const Output<T> grad_x({graph.sources.count, width}), grad_weight({2, width, key_width}),
        grad_vector({2, key_width});
    zero_in_parallel(grad_x);
    for (int direction = 0; direction < 2; ++direction) {
      const KeyScorer<T> scorer = sources.scorer(direction);
      const int64_t parts = sources.parts(direction);
      KeyGradients<T> gradients(scorer, parts);
      for_each_part(parts, [&](int64_t part) {
        const auto add_block = [&](int64_t first, int64_t count) {
          gradients.add(part, count, sources.rows(sources.x.data, first, count).rows, nullptr,
                        &grad_scores[first], sources.rows(grad_x.data, first, count).rows);
        };
        for_each_block(sources.share(direction, part, parts), kKeyBlock, add_block);
      });
      gradients.write(grad_weight.data + direction * width * key_width, nullptr,
                      grad_vector.data + direction * key_width);
    }
    return std::tuple{grad_x.tensor, grad_weight.tensor, grad_vector.tensor};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("source_attention", TORCH_BOX(&source_attention));
  library.impl("source_attention_backward", TORCH_BOX(&source_attention_backward));
}

}  // namespace temporal_fast

// AT-GCN's attention. A score belongs to a (source, direction), and only those that compete
// with another edge are computed.
#pragma once

#include "graph.h"
#include "key_scores.h"

namespace temporal_fast {

// Some of a graph's segments, in the order of their slots.
struct Segments {
  Segments() = default;
  // Those of at least `least` edges.
  Segments(const Graph& graph, int64_t least) : places(graph.types.total, -1), by_type{0} {
    for (int64_t type = 0; type < graph.types.count; ++type) {
      for (int64_t slot = graph.types[type]; slot < graph.types[type + 1]; ++slot) {
        const int64_t start = graph.slot_start[slot];
        if (graph.stop[start] - start < least) continue;
        places[slot] = starts.size();
        starts.push_back(start);
      }
      by_type.push_back(starts.size());
    }
  }
  int64_t count() const { return starts.size(); }

  std::vector<int64_t> starts;   // each one's first position
  std::vector<int64_t> places;   // each slot's place in `starts`, or -1
  std::vector<int64_t> by_type;  // where each type begins in `starts`
};

template <typename T>
class SourceAttention {
 public:
  SourceAttention(const Graph& graph, const Tensor& x, const Tensor& weight, const Tensor& vector)
      : x("x", x, {graph.sources.count, kAny}),
        width(this->x.size(1)),
        weight("attn_weight", weight, {2, width, kAny}),
        key_width(this->weight.size(2)),
        vector("attn_vector", vector, {2, key_width}),
        competing(graph, 2),
        graph_(graph),
        index_(2 * graph.sources.count, -1) {
    for (const int64_t start : competing.starts) {
      for (int64_t p = start; p < graph.stop[start]; ++p) index_[pair(p)] = 0;
    }
    for (int direction = 0; direction < 2; ++direction) {
      scored_[direction].begin = nodes_.size();
      for (int64_t node = 0; node < graph.sources.count; ++node) {
        int64_t& index = index_[2 * node + direction];
        if (index < 0) continue;
        index = nodes_.size();
        nodes_.push_back(node);
      }
      scored_[direction].end = nodes_.size();
    }
  }

  // A bound on the number of keys that does not depend on the graph's values.
  int64_t most_keys() const { return std::min(2 * graph_.sources.count, graph_.num_edges); }

  // Each edge's weight. Fills the first rows of `saved_keys`, unless that is null.
  Tensor forward(T* saved_keys) const {
    std::vector<T> scores(nodes_.size());
    for (int direction = 0; direction < 2; ++direction) {
      const KeyScorer<T> scorer = scorer_of(direction);
      const int64_t parts = parts_of(direction);
      for_each_part(parts, [&](int64_t part) {
        const RowBuffer<T> scratch(saved_keys ? 0 : kKeyBlock, key_width);
        for_each_block(share(direction, part, parts), kKeyBlock, [&](int64_t first, int64_t count) {
          const RowPointers<T*> keys(first, count, [&](int64_t i) {
            return saved_keys ? saved_keys + i * key_width : scratch[i - first];
          });
          scorer.score(count, rows(x.data, first, count).rows, keys.rows, &scores[first]);
        });
      });
    }

    const Output<T> weights({graph_.num_edges});
    std::fill_n(weights.data, weights.size, T(1));
    graph_.zero_padding(weights.data, 1);
    for_each_share(competing.count(), kSegmentWork, [&](Range segments) {
      std::vector<T> block;
      for (int64_t s = segments.begin; s < segments.end; ++s) {
        const int64_t start = competing.starts[s], length = graph_.stop[start] - start;
        block.resize(length);
        for (int64_t i = 0; i < length; ++i) block[i] = scores[index_[pair(start + i)]];
        softmax_columns(block.data(), length, 1);
        for (int64_t i = 0; i < length; ++i) weights.data[graph_.id[start + i]] = block[i];
      }
    });
    return weights.tensor;
  }

  // Adds to `grad_x`, and returns the gradients of the weight and the vector. `grad` is read only
  // for edges that compete. Null `saved_keys` are computed again.
  std::tuple<Tensor, Tensor> backward(const T* grad, const T* weights, const T* saved_keys,
                                      T* grad_x) const {
    const std::vector<T> grad_scores = score_gradients(grad, weights);
    const Output<T> grad_weight({2, width, key_width}), grad_vector({2, key_width});
    for (int direction = 0; direction < 2; ++direction) {
      const KeyScorer<T> scorer = scorer_of(direction);
      const int64_t parts = parts_of(direction);
      KeyGradients<T> gradients(scorer, parts);
      for_each_part(parts, [&](int64_t part) {
        for_each_block(share(direction, part, parts), kKeyBlock, [&](int64_t first, int64_t count) {
          const RowPointers<const T*> keys(first, saved_keys ? count : 0,
                                           [&](int64_t i) { return saved_keys + i * key_width; });
          gradients.add(part, count, rows(x.data, first, count).rows,
                        saved_keys ? keys.rows : nullptr, &grad_scores[first],
                        rows(grad_x, first, count).rows);
        });
      });
      gradients.write(grad_weight.data + direction * width * key_width, nullptr,
                      grad_vector.data + direction * key_width);
    }
    return {grad_weight.tensor, grad_vector.tensor};
  }

  const Input<T> x;
  const int64_t width;
  const Input<T> weight;
  const int64_t key_width;
  const Input<T> vector;
  const Segments competing;

 private:
  // What a short segment's softmax costs, in multiply-adds.
  static constexpr double kSegmentWork = 64;

  std::vector<T> score_gradients(const T* grad, const T* weights) const {
    std::vector<double> totals(nodes_.size());
    for (const int64_t start : competing.starts) {
      // Dividing by the rounded weights' sum makes a segment's gradients add up to zero. Any
      // residue would pass whole to the parameters, beside true terms that mostly cancel on a hub.
      double mean = 0, mass = 0;
      for (int64_t p = start; p < graph_.stop[start]; ++p) {
        mean += double(weights[graph_.id[p]]) * grad[graph_.id[p]];
        mass += weights[graph_.id[p]];
      }
      if (mass != 0) mean /= mass;
      for (int64_t p = start; p < graph_.stop[start]; ++p) {
        totals[index_[pair(p)]] += weights[graph_.id[p]] * (grad[graph_.id[p]] - mean);
      }
    }
    return {totals.begin(), totals.end()};
  }

  int64_t pair(int64_t p) const {
    return 2 * graph_.source[p] + (graph_.type[p] >= graph_.types.count / 2);
  }
  KeyScorer<T> scorer_of(int direction) const {
    const T* matrix = weight.data + direction * width * key_width;
    return {matrix, true, nullptr, vector.data + direction * key_width, width, key_width, 1};
  }
  int64_t parts_of(int direction) const {
    const auto [begin, end] = scored_[direction];
    return count_parts(double(end - begin) * width * key_width);
  }
  Range share(int direction, int64_t part, int64_t parts) const {
    const auto [begin, end] = scored_[direction];
    const Range range = even_share(end - begin, part, parts);
    return {begin + range.begin, begin + range.end};
  }
  template <typename Pointer>
  RowPointers<Pointer> rows(Pointer matrix, int64_t first, int64_t count) const {
    return {first, count, [&](int64_t i) { return matrix + nodes_[i] * width; }};
  }

  const Graph& graph_;
  std::vector<int64_t> nodes_;  // those with a score, by direction
  Range scored_[2];             // each direction's range of `nodes_`
  std::vector<int64_t> index_;  // each (source, direction)'s place in `nodes_`, or -1
};

}  // namespace temporal_fast

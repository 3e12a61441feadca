// The softmax over one segment of a graph, whose values per edge are in the caller's order.
#pragma once

#include <vector>

#include "graph.h"
#include "parallel.h"

namespace temporal_fast {

template <typename T>
class SegmentSoftmax {
 public:
  SegmentSoftmax(const Graph& graph, int64_t heads) : graph_(graph), heads_(heads) {}

  // score(position, head) -> weights
  template <typename Score>
  void forward(int64_t first, int64_t length, const Score& score, T* weights) {
    gather(values_, first, length, score);
    softmax_columns(values_.data(), length, heads_);
    scatter(first, length, weights);
  }

  // grad_weight(position, head) -> grad_scores. A lone edge's weight is constant.
  template <typename GradWeight>
  void backward(int64_t first, int64_t length, const GradWeight& grad_weight, const T* weights,
                T* grad_scores) {
    if (length == 1) {
      std::fill_n(grad_scores + graph_.id[first] * heads_, heads_, T(0));
      return;
    }
    gather(values_, first, length, grad_weight);
    gather(weights_, first, length, reader(weights));
    softmax_columns_backward(values_.data(), weights_.data(), length, heads_);
    scatter(first, length, grad_scores);
  }

  // Reads an [E, heads] array by sorted position.
  auto reader(const T* values) const {
    return [this, values](int64_t p, int64_t head) { return values[graph_.id[p] * heads_ + head]; };
  }

 private:
  template <typename Read>
  void gather(std::vector<T>& to, int64_t first, int64_t length, const Read& read) const {
    if (int64_t(to.size()) < length * heads_) to.resize(length * heads_);
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t head = 0; head < heads_; ++head) to[i * heads_ + head] = read(first + i, head);
    }
  }

  void scatter(int64_t first, int64_t length, T* to) const {
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t head = 0; head < heads_; ++head) {
        to[graph_.id[first + i] * heads_ + head] = values_[i * heads_ + head];
      }
    }
  }

  const Graph& graph_;
  int64_t heads_;
  std::vector<T> values_, weights_;
};

// What an edge's softmax costs, in multiply-adds.
constexpr double kSoftmaxWork = 16;

// Calls body(softmax, first position, length) for every segment, in parallel.
template <typename T, typename Body>
void for_each_softmax(const Graph& graph, int64_t heads, double work, const Body& body) {
  for_each_share(graph.targets, heads * (kSoftmaxWork + work), [&](Range targets) {
    SegmentSoftmax<T> softmax(graph, heads);
    graph.for_each_segment(targets.begin, targets.end,
                           [&](int64_t first, int64_t length) { body(softmax, first, length); });
  });
}

}  // namespace temporal_fast

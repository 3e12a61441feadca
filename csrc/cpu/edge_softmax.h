// The softmax over each segment of a graph, and its gradient. Short segments are taken a block
// at a time. Those of hubs are cut into pieces of a fixed length, which threads share.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "edge_rows.h"
#include "runs.h"

namespace temporal_fast {

// What an edge's softmax costs, in multiply-adds.
constexpr double kSoftmaxWork = 16;

template <typename T>
constexpr T kMasked = -std::numeric_limits<T>::infinity();

// For scores less their maximum.
template <typename T>
void exponentiate(T* values, int64_t size) {
  for_each_vector<T>(
      size, [&](int64_t i, auto lanes) { lanes.store(values + i, exp(lanes.load(values + i))); });
}

// Rows [0, length) of some columns, whose rows lie `stride` apart.
template <typename T, typename Pack>
struct Columns {
  using Value = typename Pack::Value;

  TF_INLINE Value at(int64_t i) const { return Pack::load(data + i * stride); }

  template <typename Function>
  TF_INLINE void set(const Function& function) const {
    for (int64_t i = 0; i < length; ++i) Pack::store(data + i * stride, function(i));
  }

  // Two partial sums halve the latency and the rounding error.
  template <typename Function>
  TF_INLINE Value sum(const Function& function) const {
    Value even{}, odd{};
    for (int64_t i = 0; i + 1 < length; i += 2) {
      even += function(i);
      odd += function(i + 1);
    }
    return length % 2 ? even + odd + function(length - 1) : even + odd;
  }

  // Returns the maximum. Nothing is subtracted from scores that are all -inf, so they give zeros.
  TF_INLINE Value subtract_top() const {
    Value top = Pack::splat(kMasked<T>);
    for (int64_t i = 0; i < length; ++i) top = at(i) > top ? at(i) : top;
    const Value shift = top == kMasked<T> ? Value{} : top;
    set([&](int64_t i) { return at(i) - shift; });
    return top;
  }

  T* data;
  int64_t length, stride;
};

// A thread's room for two [edges, heads] arrays over consecutive sorted edges.
template <typename T>
class EdgeBlock {
 public:
  explicit EdgeBlock(int64_t heads) : heads_(heads) {}

  // `bounds` are those of whole segments, or of one piece.
  void cover(std::span<const int64_t> bounds) {
    bounds_ = bounds;
    positions = {bounds.front(), bounds.back()};
    size = (positions.end - positions.begin) * heads_;
    if (int64_t(storage_.size()) < 2 * size) storage_.resize(2 * size);
    values = storage_.data();
    weights = values + size;
  }

  // Calls body(first head, values, weights) on the `Columns` of each segment.
  template <typename Body>
  void for_each_segment(const Body& body) const {
    for_each_pack<T>(heads_, [&]<typename Pack>(int64_t head, Pack) {
      for (size_t s = 0; s + 1 < bounds_.size(); ++s) {
        const int64_t at = (bounds_[s] - positions.begin) * heads_ + head;
        const int64_t length = bounds_[s + 1] - bounds_[s];
        body(head, Columns<T, Pack>{values + at, length, heads_},
             Columns<T, Pack>{weights + at, length, heads_});
      }
    });
  }

  Range positions{};
  int64_t size = 0;
  T *values = nullptr, *weights = nullptr;

 private:
  int64_t heads_;
  std::span<const int64_t> bounds_;
  std::vector<T> storage_;
};

// The segments that are longer than a piece.
struct Hubs {
  // Calls body(piece number, block) in parallel.
  template <typename T, typename Body>
  void for_each_piece(int64_t heads, const Body& body) const {
    for_each_share(pieces.size(), kPieceLength * heads * kSoftmaxWork, [&](Range share) {
      EdgeBlock<T> block(heads);
      for (int64_t piece = share.begin; piece < share.end; ++piece) {
        const int64_t bounds[] = {pieces[piece].begin, pieces[piece].end};
        block.cover(bounds);
        body(piece, block);
      }
    });
  }

  std::vector<Range> pieces;          // sorted positions
  std::vector<Range> segment_pieces;  // the numbers of each segment's pieces
};

// Calls body(block) in parallel on blocks of whole short segments, and returns the others.
template <typename T, typename Body>
Hubs for_each_short_block(const SortedEdges& graph, int64_t heads, const Body& body) {
  constexpr int64_t kBlockNumbers = 4096, kLeastEdges = 128;
  const int64_t block_edges = std::max(kBlockNumbers / std::max<int64_t>(heads, 1), kLeastEdges);
  const int64_t count = graph.targets.total, parts = count_parts(count * heads * kSoftmaxWork);
  std::vector<std::vector<Range>> long_segments(parts);
  for_each_part(parts, [&](int64_t part) {
    auto [p, end] = even_share(count, part, parts);
    if (p < end && !graph.starts_segment(p)) p = graph.segment_stop(p);
    EdgeBlock<T> block(heads);
    std::vector<int64_t> bounds;
    while (p < end) {
      bounds.assign(1, p);
      while (p < end && p - bounds[0] < block_edges) {
        const int64_t stop = graph.segment_stop(p);
        const bool is_long = stop - p > kPieceLength;
        if (is_long) long_segments[part].push_back({p, stop});
        p = stop;
        if (is_long) break;
        bounds.push_back(stop);
      }
      block.cover(bounds);
      body(block);
    }
  });

  Hubs hubs;
  for (const auto& segments : long_segments) {
    for (const Range segment : segments) {
      const int64_t first_piece = hubs.pieces.size();
      for_each_block(segment, kPieceLength, [&](int64_t first, int64_t length) {
        hubs.pieces.push_back({first, first + length});
      });
      hubs.segment_pieces.push_back({first_piece, int64_t(hubs.pieces.size())});
    }
  }
  return hubs;
}

// read_scores(positions, block) fills a block, and write_weights(positions, block) takes one.
template <typename T, typename Read, typename Write>
void softmax_segments(const SortedEdges& graph, int64_t heads, const Read& read_scores,
                      const Write& write_weights) {
  const auto total_of = [](auto powers) {
    return powers.sum([&](int64_t i) { return powers.at(i); });
  };
  const Hubs hubs = for_each_short_block<T>(graph, heads, [&](const EdgeBlock<T>& block) {
    read_scores(block.positions, block.values);
    block.for_each_segment([](int64_t, auto scores, auto) { scores.subtract_top(); });
    exponentiate(block.values, block.size);
    block.for_each_segment([&](int64_t, auto powers, auto) {
      const auto total = total_of(powers);
      const auto scale = 1 / (total == 0 ? total + 1 : total);
      powers.set([&](int64_t i) { return powers.at(i) * scale; });
    });
    write_weights(block.positions, block.values);
  });
  if (hubs.pieces.empty()) return;

  // Each piece is shifted by its own maximum, and then scaled to match the others.
  std::vector<T> tops(hubs.pieces.size() * heads), totals(tops.size()), scales(tops.size());
  const auto read_powers = [&](int64_t piece, const EdgeBlock<T>& block) {
    read_scores(block.positions, block.values);
    block.for_each_segment([&]<typename Pack>(int64_t head, Columns<T, Pack> scores, auto) {
      Pack::store(&tops[piece * heads + head], scores.subtract_top());
    });
    exponentiate(block.values, block.size);
  };
  hubs.for_each_piece<T>(heads, [&](int64_t piece, const EdgeBlock<T>& block) {
    read_powers(piece, block);
    block.for_each_segment([&]<typename Pack>(int64_t head, Columns<T, Pack> powers, auto) {
      Pack::store(&totals[piece * heads + head], total_of(powers));
    });
  });
  for (const auto [first, end] : hubs.segment_pieces) {
    for (int64_t head = 0; head < heads; ++head) {
      const int64_t begin = first * heads + head, stop = end * heads;
      double top = kMasked<double>, total = 0;
      for (int64_t i = begin; i < stop; i += heads) top = std::max<double>(top, tops[i]);
      if (top == kMasked<double>) top = 0;
      for (int64_t i = begin; i < stop; i += heads) total += totals[i] * std::exp(tops[i] - top);
      if (total == 0) total = 1;
      for (int64_t i = begin; i < stop; i += heads) scales[i] = std::exp(tops[i] - top) / total;
    }
  }
  hubs.for_each_piece<T>(heads, [&](int64_t piece, const EdgeBlock<T>& block) {
    read_powers(piece, block);
    block.for_each_segment([&]<typename Pack>(int64_t head, Columns<T, Pack> powers, auto) {
      const auto scale = Pack::load(&scales[piece * heads + head]);
      powers.set([&](int64_t i) { return powers.at(i) * scale; });
    });
    write_weights(block.positions, block.values);
  });
}

// write_gradients(positions, block, spare block) takes the gradient of the scores, and may put it
// where read_gradients found that of the weights.
template <typename T, typename ReadWeights, typename ReadGradients, typename Write>
void softmax_segments_backward(const SortedEdges& graph, int64_t heads,
                               const ReadWeights& read_weights, const ReadGradients& read_gradients,
                               const Write& write_gradients) {
  const auto read = [&](const EdgeBlock<T>& block) {
    read_gradients(block.positions, block.values);
    read_weights(block.positions, block.weights);
  };
  const auto mean_of = [](auto grads, auto weights) {
    return grads.sum([&](int64_t i) { return grads.at(i) * weights.at(i); });
  };
  const auto centre = [](auto grads, auto weights, auto mean) {
    grads.set([&](int64_t i) { return weights.at(i) * (grads.at(i) - mean); });
  };
  const Hubs hubs = for_each_short_block<T>(graph, heads, [&](const EdgeBlock<T>& block) {
    read(block);
    block.for_each_segment([&](int64_t, auto grads, auto weights) {
      centre(grads, weights, mean_of(grads, weights));
    });
    write_gradients(block.positions, block.values, block.weights);
  });
  if (hubs.pieces.empty()) return;

  std::vector<T> means(hubs.pieces.size() * heads);
  hubs.for_each_piece<T>(heads, [&](int64_t piece, const EdgeBlock<T>& block) {
    read(block);
    block.for_each_segment([&]<typename Pack>(int64_t head, Columns<T, Pack> grads, auto weights) {
      Pack::store(&means[piece * heads + head], mean_of(grads, weights));
    });
  });
  for (const auto [first, end] : hubs.segment_pieces) {
    for (int64_t head = 0; head < heads; ++head) {
      double mean = 0;
      for (int64_t piece = first; piece < end; ++piece) mean += means[piece * heads + head];
      for (int64_t piece = first; piece < end; ++piece) means[piece * heads + head] = mean;
    }
  }
  hubs.for_each_piece<T>(heads, [&](int64_t piece, const EdgeBlock<T>& block) {
    read(block);
    block.for_each_segment([&]<typename Pack>(int64_t head, Columns<T, Pack> grads, auto weights) {
      centre(grads, weights, Pack::load(&means[piece * heads + head]));
    });
    write_gradients(block.positions, block.values, block.weights);
  });
}

// The same two for [E, heads] arrays in the caller's order.
template <typename T>
void softmax_edges(const SortedEdges& graph, int64_t heads, const T* scores, T* weights) {
  softmax_segments<T>(graph, heads, edge_reader(graph, scores, heads),
                      edge_writer(graph, weights, heads));
}

template <typename T>
void softmax_edges_backward(const SortedEdges& graph, int64_t heads, const T* weights,
                            const T* grad_weights, T* grad_scores) {
  softmax_segments_backward<T>(graph, heads, edge_reader(graph, weights, heads),
                               edge_reader(graph, grad_weights, heads),
                               edge_writer(graph, grad_scores, heads));
}

}  // namespace temporal_fast

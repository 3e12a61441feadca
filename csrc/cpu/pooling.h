// Self-attention pooling, shared by the ragged op and the position head. A few sequences go
// through every stage together, so their tokens are read from memory once.
#pragma once

#include "key_scores.h"

namespace temporal_fast {

template <typename T>
class Pooling {
 public:
  // `h` is [offsets[count], width].
  Pooling(const T* h, int64_t width, const int64_t* offsets, int64_t count,
          const Tensor& key_weight, const MaybeTensor& key_bias, const Tensor& queries)
      : h_(h),
        offsets_(offsets),
        count_(count),
        weight_("key_weight", key_weight, {kAny, width}),
        bias_("key_bias", key_bias, {weight_.size(0)}),
        queries_("queries", queries, {kAny, weight_.size(0)}),
        tokens(offsets[count]),
        width(width),
        key_width(weight_.size(0)),
        hops(queries_.size(0)),
        scorer_(weight_.data, false, bias_.data, queries_.data, width, key_width, hops),
        parts(count_parts(tokens * scorer_.work_a_row())) {}

  // Fills `weights` and, unless null, `keys`. Calls consume(part, sequence, pooled) with each
  // sequence's [hops, width] result, which it may change.
  template <typename Consume>
  void forward(T* weights, T* keys, const Consume& consume) const {
    for_each_part(parts, [&](int64_t part) {
      const RowBuffer<T> scratch(keys ? 0 : kKeyBlock, key_width);
      std::vector<T> pooled(hops * width);
      for_each_group(part, [&](Range group, Range group_tokens) {
        for_each_block(group_tokens, kKeyBlock, [&](int64_t first, int64_t size) {
          const auto saved = rows(keys, key_width, first, keys ? size : 0);
          scorer_.score(size, rows(h_, width, first, size).rows, keys ? saved.rows : scratch.rows(),
                        weights + first * hops);
        });
        for (int64_t sequence = group.begin; sequence < group.end; ++sequence) {
          softmax_columns(weights + offsets_[sequence] * hops, length(sequence), hops);
          pool(sequence, weights, pooled.data());
          consume(part, sequence, pooled.data());
        }
      });
    });
  }

  void pool(int64_t sequence, const T* weights, T* pooled) const {
    const int64_t first = offsets_[sequence];
    for (int64_t hop = 0; hop < hops; ++hop) {
      weighted_sum(Mode::kSet, pooled + hop * width, width, length(sequence), [&](int64_t t) {
        return Term<T>{h_ + (first + t) * width, weights[(first + t) * hops + hop]};
      });
    }
  }

  // grad_pooled(part, sequence) points at the gradient of that sequence's result. `grad_weights`
  // may be null. Returns the gradients of key_weight, key_bias and queries.
  template <typename GradPooled>
  std::tuple<Tensor, Tensor, Tensor> backward(const T* weights, const T* grad_weights,
                                              const Tensor& keys_tensor, T* grad_h,
                                              const GradPooled& grad_pooled) const {
    const Input<T> keys("keys", keys_tensor, {kAny, key_width});
    const bool saved = keys.size(0) > 0;
    require(!saved || keys.size(0) == tokens, "keys", "has the wrong shape");
    KeyGradients<T> gradients(scorer_, parts);
    for_each_part(parts, [&](int64_t part) {
      std::vector<T> buffer;
      for_each_group(part, [&](Range group, Range group_tokens) {
        buffer.resize((group_tokens.end - group_tokens.begin) * hops);
        const auto grad_scores = [&](int64_t token) {
          return buffer.data() + (token - group_tokens.begin) * hops;
        };
        for (int64_t sequence = group.begin; sequence < group.end; ++sequence) {
          unpool(sequence, grad_pooled(part, sequence), weights, grad_weights,
                 grad_scores(offsets_[sequence]), grad_h);
        }
        for_each_block(group_tokens, kKeyBlock, [&](int64_t first, int64_t size) {
          const auto key_rows = rows(keys.data, key_width, first, saved ? size : 0);
          gradients.add(part, size, rows(h_, width, first, size).rows,
                        saved ? key_rows.rows : nullptr, grad_scores(first),
                        rows(grad_h, width, first, size).rows);
        });
      });
    });
    const Output<T> grad_weight({key_width, width}), grad_bias({key_width}),
        grad_queries({hops, key_width});
    gradients.write(grad_weight.data, grad_bias.data, grad_queries.data);
    return {grad_weight.tensor, grad_bias.tensor, grad_queries.tensor};
  }

 private:
  int64_t length(int64_t sequence) const { return offsets_[sequence + 1] - offsets_[sequence]; }

  template <typename Pointer>
  static RowPointers<Pointer> rows(Pointer matrix, int64_t stride, int64_t first, int64_t size) {
    return {first, size, [&](int64_t token) { return matrix + token * stride; }};
  }

  // Calls body(sequences, their tokens) for groups that fill a block, or are one long sequence.
  template <typename Body>
  void for_each_group(int64_t part, const Body& body) const {
    const Range share = balanced_share(offsets_, count_, part, parts);
    for (int64_t begin = share.begin, end; begin < share.end; begin = end) {
      end = begin + 1;
      while (end < share.end && offsets_[end + 1] - offsets_[begin] <= kKeyBlock) ++end;
      body(Range{begin, end}, Range{offsets_[begin], offsets_[end]});
    }
  }

  // The backward pass of the softmax and of pool().
  void unpool(int64_t sequence, const T* grad, const T* weights, const T* grad_weights,
              T* grad_scores, T* grad_h) const {
    const int64_t first = offsets_[sequence];
    for (int64_t t = 0; t < length(sequence); ++t) {
      const int64_t token = first + t;
      for (int64_t hop = 0; hop < hops; ++hop) {
        grad_scores[t * hops + hop] = dot(grad + hop * width, h_ + token * width, width) +
                                      (grad_weights ? grad_weights[token * hops + hop] : 0);
      }
      weighted_sum(Mode::kSet, grad_h + token * width, width, hops, [&](int64_t hop) {
        return Term<T>{grad + hop * width, weights[token * hops + hop]};
      });
    }
    softmax_columns_backward(grad_scores, weights + first * hops, length(sequence), hops);
  }

  const T* h_;
  const int64_t* offsets_;
  const int64_t count_;
  const Input<T> weight_, bias_, queries_;

 public:
  const int64_t tokens, width, key_width, hops;

 private:
  const KeyScorer<T> scorer_;

 public:
  const int64_t parts;
};

}  // namespace temporal_fast

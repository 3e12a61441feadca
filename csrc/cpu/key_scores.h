// Additive attention, scores = queries . tanh(W x + b), a block of rows at a time.
#pragma once

#include "matmul.h"
#include "parallel.h"

namespace temporal_fast {

constexpr int64_t kKeyBlock = 144;

template <typename T>
struct KeyScorer {
  // `weight` is [key_width, width], or [width, key_width] if `input_major`. `bias` may be null.
  KeyScorer(const T* weight, bool input_major, const T* bias, const T* queries, int64_t width,
            int64_t key_width, int64_t hops)
      : weight(weight),
        bias(bias),
        queries(queries),
        input_major(input_major),
        width(width),
        key_width(key_width),
        hops(hops),
        to_keys(width, key_width) {
    to_keys.pack(width, weight, !input_major);
  }

  double work_a_row() const { return double(key_width) * (width + hops); }

  void compute_keys(int64_t count, const T* const* rows, T* const* keys) const {
    to_keys.multiply(count, rows, keys);
    for (int64_t r = 0; r < count; ++r) {
      T* key = keys[r];
      for_each_vector<T>(key_width, [&](int64_t i, auto lanes) {
        const Vec<T> product = lanes.load(key + i);
        lanes.store(key + i, tanh(bias ? product + lanes.load(bias + i) : product));
      });
    }
  }

  // Fills the keys, and scores [count, hops].
  void score(int64_t count, const T* const* rows, T* const* keys, T* scores) const {
    compute_keys(count, rows, keys);
    for (int64_t r = 0; r < count; ++r) {
      for (int64_t hop = 0; hop < hops; ++hop) {
        *scores++ = dot(keys[r], queries + hop * key_width, key_width);
      }
    }
  }

  const T *weight, *bias, *queries;
  const bool input_major;
  const int64_t width, key_width, hops;
  PackedMatrix<T> to_keys;
};

template <typename T>
class KeyGradients {
 public:
  KeyGradients(const KeyScorer<T>& scorer, int64_t parts)
      : scorer_(scorer),
        to_inputs_(scorer.key_width, scorer.width),
        weight_(parts, scorer.key_width * scorer.width),
        bias_(parts, scorer.key_width),
        queries_(parts, scorer.hops * scorer.key_width) {
    to_inputs_.pack(scorer.key_width, scorer.weight, scorer.input_major);
    for (int64_t part = 0; part < parts; ++part) {
      grad_keys_.emplace_back(kKeyBlock, scorer.key_width);
      products_.emplace_back(kKeyBlock, scorer.key_width, scorer.width);
    }
  }

  // Takes the gradient of at most kKeyBlock rows' scores, and adds that of the rows to
  // `grad_rows`. Null `keys` are computed again.
  void add(int64_t part, int64_t count, const T* const* rows, const T* const* keys,
           const T* grad_scores, T* const* grad_rows) {
    const int64_t key_width = scorer_.key_width, hops = scorer_.hops;
    const RowBuffer<T>& grad_keys = grad_keys_[part];
    if (!keys) {
      scorer_.compute_keys(count, rows, grad_keys.rows());
      keys = grad_keys.rows();
    }
    for (int64_t hop = 0; hop < hops; ++hop) {
      weighted_sum(Mode::kAdd, queries_[part] + hop * key_width, key_width, count,
                   [&](int64_t r) { return Term<T>{keys[r], grad_scores[r * hops + hop]}; });
    }
    for (int64_t r = 0; r < count; ++r) {
      const T *key_row = keys[r], *grad = grad_scores + r * hops, *queries = scorer_.queries;
      T* out = grad_keys[r];
      for_each_vector<T>(key_width, [&](int64_t i, auto lanes) {
        Vec<T> sum{};
        for (int64_t hop = 0; hop < hops; ++hop) {
          sum += lanes.load(queries + hop * key_width + i) * grad[hop];
        }
        const Vec<T> key = lanes.load(key_row + i);
        AllLanes{}.store(out + i, sum * (1 - key * key));  // scratch rows are padded
      });
    }
    weighted_sum(Mode::kAdd, bias_[part], key_width, count,
                 [&](int64_t r) { return Term<T>{grad_keys[r], 1}; });
    to_inputs_.multiply(count, grad_keys.rows(), grad_rows, grad_rows);
    products_[part].add(weight_[part], count, grad_keys, rows);
  }

  // `grad_bias` may be null.
  void write(T* grad_weight, T* grad_bias, T* grad_queries) const {
    if (grad_bias) bias_.write_total(grad_bias);
    queries_.write_total(grad_queries);
    if (!scorer_.input_major) return weight_.write_total(grad_weight);
    std::vector<T> total(scorer_.key_width * scorer_.width);
    weight_.write_total(total.data());
    for (int64_t i = 0; i < scorer_.width; ++i) {
      for (int64_t k = 0; k < scorer_.key_width; ++k) *grad_weight++ = total[k * scorer_.width + i];
    }
  }

 private:
  const KeyScorer<T>& scorer_;
  PackedMatrix<T> to_inputs_;
  PartialSums<T> weight_, bias_, queries_;
  std::vector<RowBuffer<T>> grad_keys_;
  std::vector<OuterProducts<T>> products_;
};

// Pointers to a block of rows: row(first), ..., row(first + count - 1).
template <typename Pointer>
struct RowPointers {
  template <typename GetRow>
  RowPointers(int64_t first, int64_t count, const GetRow& row) {
    for (int64_t r = 0; r < count; ++r) rows[r] = row(first + r);
  }
  Pointer rows[kKeyBlock];
};

}  // namespace temporal_fast

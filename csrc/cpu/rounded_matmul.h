// The products of matmul.h for weights that change at every call, with a choice of rounding both
// operands to bfloat16. Rows and sums stay float32. Two rounded neighbours in depth share the place
// of one float, so the same tiles do the work in half the steps.
#pragma once

#include "low_precision/formats.h"
#include "matmul.h"

namespace temporal_fast {
namespace rounding {

using low_precision::BFloat16;
using low_precision::Words;

template <typename Format>
struct Pairs {
  static TF_INLINE Words repeat(const float* entry) {
    uint32_t pair;
    std::memcpy(&pair, entry, sizeof pair);
    return splat(pair);
  }
  static TF_INLINE Floats add_product(Floats sum, Words left, Floats right) {
    return Format::add_products(sum, {left}, {(Words)right});
  }
};

// Calls body(arithmetic), with the processor's own instruction if it has one.
template <typename Body>
void with_pairs(const Body& body) {
#ifdef TF_BFLOAT16_FEATURE
  if (__builtin_cpu_supports(TF_BFLOAT16_FEATURE)) {
    return body(Pairs<low_precision::NativeBFloat16>{});
  }
#endif
  body(Pairs<BFloat16>{});
}

inline int64_t count_pairs(int64_t size) { return (size + 1) / 2; }

// Pairs a row's neighbouring entries. It writes up to a vector past the last pair.
inline void pair_along(const float* row, int64_t size, float* pairs) {
  BFloat16::encode(row, size, reinterpret_cast<uint32_t*>(pairs));
}

// Pairs the entries of rows 2k and 2k + 1, of `count` rows.
template <typename GetRow>
void pair_across(const GetRow& row, int64_t k, int64_t count, int64_t size, float* pairs) {
  const float *even = row(2 * k), *odd = 2 * k + 1 < count ? row(2 * k + 1) : nullptr;
  for_each_vector<float>(size, [&](int64_t i, auto lanes) {
    const Words high = odd ? BFloat16::round(lanes.load(odd + i)) << 16 : Words{};
    lanes.store(pairs + i, (Floats)(BFloat16::round(lanes.load(even + i)) | high));
  });
}

}  // namespace rounding

// One thread's copy of a weight matrix. Only float32 can be `rounded`.
template <typename T>
class WeightMatrix {
 public:
  // From a contiguous [depth, width] matrix or, if `transposed`, a [width, depth] one.
  WeightMatrix(const T* matrix, int64_t depth, int64_t width, bool transposed, bool rounded,
               int64_t most_rows)
      : rounded_(rounded),
        depth_(depth),
        pairs_(rounding::count_pairs(depth)),
        packed_(rounded ? pairs_ : depth, width),
        left_(rounded ? most_rows : 0, pairs_ + kLanes<T>) {
    if (!rounded) {
      packed_.pack(depth, matrix, transposed);
    } else if constexpr (std::is_same_v<T, float>) {
      pack_pairs(matrix, width, transposed);
    }
  }

  // out[r] = start[r] + left[r] x this, for up to `most_rows` rows.
  void multiply(int64_t count, const T* const* left, T* const* out,
                const T* const* start = nullptr) const {
    if (!rounded_) return packed_.multiply(count, left, out, start);
    if constexpr (std::is_same_v<T, float>) {
      for (int64_t r = 0; r < count; ++r) rounding::pair_along(left[r], depth_, left_[r]);
      rounding::with_pairs([&]<typename Arithmetic>(Arithmetic) {
        packed_.template multiply<Arithmetic>(count, left_.rows(), out, start);
      });
    }
  }

 private:
  void pack_pairs(const float* matrix, int64_t width, bool transposed) {
    std::vector<float> pairs(pairs_ * width + kLanes<float>);
    if (transposed) {
      for (int64_t column = 0; column < width; ++column) {
        rounding::pair_along(matrix + column * depth_, depth_, &pairs[column * pairs_]);
      }
    } else {
      const auto row = [&](int64_t k) { return matrix + k * width; };
      for (int64_t k = 0; k < pairs_; ++k) {
        rounding::pair_across(row, k, depth_, width, &pairs[k * width]);
      }
    }
    packed_.pack(pairs_, pairs.data(), transposed);
  }

  bool rounded_;
  int64_t depth_, pairs_;
  PackedMatrix<T> packed_;
  RowBuffer<T> left_;
};

// `OuterProducts`, with the same choice.
template <typename T>
class WeightGradient {
 public:
  WeightGradient(int64_t max_count, int64_t height, int64_t width, bool rounded)
      : rounded_(rounded),
        height_(height),
        width_(width),
        products_(max_count, height, width),
        left_(rounded ? rounding::count_pairs(max_count) : 0, height),
        right_(rounded ? rounding::count_pairs(max_count) : 0, width) {}

  // sum[height, width] += transpose(left[:count]) x right[:count]
  void add(T* sum, int64_t count, const RowBuffer<T>& left, const RowBuffer<T>& right) {
    if (!rounded_) return products_.add(sum, count, left, right.rows());
    if constexpr (std::is_same_v<T, float>) {
      const int64_t pairs = rounding::count_pairs(count);
      for (int64_t k = 0; k < pairs; ++k) {
        rounding::pair_across([&](int64_t r) { return left[r]; }, k, count, height_, left_[k]);
        rounding::pair_across([&](int64_t r) { return right[r]; }, k, count, width_, right_[k]);
      }
      rounding::with_pairs([&]<typename Arithmetic>(Arithmetic) {
        products_.template add<Arithmetic>(sum, pairs, left_, right_.rows());
      });
    }
  }

 private:
  bool rounded_;
  int64_t height_, width_;
  OuterProducts<T> products_;
  RowBuffer<T> left_, right_;
};

}  // namespace temporal_fast

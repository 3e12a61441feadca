// Products of a few rows with a weight matrix as torch stores it. Nothing is packed or kept, so a
// call costs one read of the weights. A row's result does not depend on the rows beside it.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "simd.h"

namespace temporal_fast {

// Asks for out = addend + weights x input.
struct RowProduct {
  const float *input, *addend;
  float* out;
};

// The columns from `begin` to `end` of a product, and the order in which to visit them. A caller
// that alternates the order starts each pass with the weights that the last one left in the cache.
struct Sweep {
  template <typename Body>
  TF_INLINE void for_each_tile(int64_t width, const Body& body) const {
    const int64_t tiles = (end - begin + width - 1) / width;
    for (int64_t i = 0; i < tiles; ++i) body(begin + (backwards ? tiles - 1 - i : i) * width);
  }

  int64_t begin, end;
  bool backwards;
};

namespace row_products {

constexpr int kColumns = 4, kMostRows = kVectorBytes == 64 ? 4 : 3;
typedef float Four __attribute__((vector_size(16)));

// Keeps the compiler from loading a value again for each of its uses.
TF_INLINE Floats in_register(Floats value) {
#ifdef __AVX2__
  asm("" : "+v"(value));
#endif
  return value;
}

// Within each group of four lanes: a[k0], b[k0], a[k1], b[k1], or with `kPairs` a's two first.
template <int k0, int k1, bool kPairs, size_t... kLane>
TF_INLINE Floats pick(Floats a, Floats b, std::index_sequence<kLane...>) {
  return Floats{((kPairs ? kLane / 2 : kLane) % 2
                     ? b
                     : a)[kLane / 4 * 4 + ((kPairs ? kLane : kLane / 2) % 2 ? k1 : k0)]...};
}

template <bool kPairs>
TF_INLINE Floats fold(Floats a, Floats b) {
  constexpr std::make_index_sequence<kLanes<float>> lanes;
  return pick<0, 1, kPairs>(a, b, lanes) + pick<2, 3, kPairs>(a, b, lanes);
}

// The sum of each vector's lanes.
TF_INLINE Four totals(const Floats (&sums)[kColumns]) {
  const Floats all = fold<true>(fold<false>(sums[0], sums[1]), fold<false>(sums[2], sums[3]));
  const auto four = [&](int i) { return Four{all[i], all[i + 1], all[i + 2], all[i + 3]}; };
  if constexpr (kVectorBytes == 64) return (four(0) + four(4)) + (four(8) + four(12));
  if constexpr (kVectorBytes == 32) return four(0) + four(4);
  return four(0);
}

// Also fetches `fetched` rows of weights from `ahead` on, a cache line of each at every step.
template <int kRows>
TF_INLINE void tile(const float* const (&weights)[kColumns], int64_t depth, const RowProduct* rows,
                    int64_t column, int64_t width, const float* ahead, int fetched) {
  Floats sums[kRows][kColumns];
  const float* inputs[kRows];
  TF_UNROLL
  for (int r = 0; r < kRows; ++r) {
    inputs[r] = rows[r].input;
    TF_UNROLL
    for (int c = 0; c < kColumns; ++c) sums[r][c] = Floats{};
  }
  const auto add = [&](int64_t k, auto lanes) __attribute__((always_inline)) {
    Floats loaded[kRows];
    TF_UNROLL
    for (int r = 0; r < kRows; ++r) loaded[r] = lanes.load(inputs[r] + k);
    TF_UNROLL
    for (int c = 0; c < kColumns; ++c) {
      const Floats weight = in_register(lanes.load(weights[c] + k));
      TF_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][c] += weight * loaded[r];
    }
  };
  int64_t k = 0;
  for (; k + kLanes<float> <= depth; k += kLanes<float>, ahead += fetched * kLanes<float>) {
    if constexpr (kRows > 1) {
      __builtin_prefetch(ahead, 0, 2);
      if constexpr (kVectorBytes > 16)
        __builtin_prefetch(ahead + fetched * kLanes<float> / 2, 0, 2);
    }
    add(k, AllLanes{});
  }
  if (k < depth) add(k, FirstLanes{depth - k});
  TF_UNROLL
  for (int r = 0; r < kRows; ++r) {
    Four result = totals(sums[r]), addend;
    if (width == kColumns) {
      std::memcpy(&addend, rows[r].addend + column, sizeof addend);
      result += addend;
      std::memcpy(rows[r].out + column, &result, sizeof result);
    } else {
      for (int c = 0; c < width; ++c)
        rows[r].out[column + c] = result[c] + rows[r].addend[column + c];
    }
  }
}

template <int kRows = kMostRows, typename... Arguments>
TF_INLINE void tile_of_height(int64_t rows, const Arguments&... arguments) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return tile_of_height<kRows - 1>(rows, arguments...);
  }
  tile<kRows>(arguments...);
}

}  // namespace row_products

// `matrix` is [columns, depth], and contiguous.
inline void multiply_rows(const float* matrix, int64_t depth, std::span<const RowProduct> rows,
                          Sweep sweep) {
  using namespace row_products;
  const int64_t count = rows.size(), tiles = (count + kMostRows - 1) / kMostRows;
  if (count == 0) return;
  const int64_t rows_each = count / tiles, taller = count % tiles;
  sweep.for_each_tile(kColumns, [&](int64_t column) {
    const int64_t width = std::min<int64_t>(kColumns, sweep.end - column);
    const float* weights[kColumns];
    for (int64_t c = 0; c < kColumns; ++c) {
      weights[c] = matrix + (column + std::min(c, width - 1)) * depth;
    }
    // The first two tiles each fetch half of the next columns' weights.
    const int64_t next = column + (sweep.backwards ? -kColumns : kColumns);
    const bool has_next = next >= sweep.begin && next + kColumns <= sweep.end;
    for (int64_t i = 0, row = 0; i < tiles; ++i) {
      const int64_t height = rows_each + (i < taller);
      const bool fetches = has_next && i < 2;
      tile_of_height(height, weights, depth, &rows[row], column, width,
                     fetches ? matrix + (next + 2 * i) * depth : weights[0], fetches ? 2 : 0);
      row += height;
    }
  });
}

}  // namespace temporal_fast

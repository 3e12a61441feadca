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

// `weights` are those of `width` columns. If `kFetches`, it also fetches two columns' weights from
// `ahead` on.
template <int kRows, bool kFetches>
TF_INLINE void tile(const float* weights, int64_t depth, const RowProduct* rows, int64_t column,
                    int64_t width, const float* ahead = nullptr) {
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
      const Floats weight = in_register(lanes.load(weights + (c < width ? c : 0) * depth + k));
      TF_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][c] += weight * loaded[r];
    }
  };
  int64_t k = 0;
  for (; k + kLanes<float> <= depth; k += kLanes<float>) {
    if constexpr (kFetches) {
      __builtin_prefetch(ahead + 2 * k, 0, 2);
      if constexpr (kVectorBytes == 64) __builtin_prefetch(ahead + 2 * k + kLanes<float>, 0, 2);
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
      for (int c = 0; c < width; ++c) {
        rows[r].out[column + c] = result[c] + rows[r].addend[column + c];
      }
    }
  }
}

template <int kRows = kMostRows>
TF_INLINE void tile_of_height(int64_t height, const float* weights, int64_t depth,
                              const RowProduct* rows, int64_t column, const float* ahead) {
  if constexpr (kRows > 2) {
    if (height < kRows) {
      return tile_of_height<kRows - 1>(height, weights, depth, rows, column, ahead);
    }
  }
  tile<kRows, true>(weights, depth, rows, column, kColumns, ahead);
}

// The columns from `column` to `end`, in the order of memory, which the processor's own
// prefetching follows best.
inline void block(const float* matrix, int64_t depth, std::span<const RowProduct> rows,
                  int64_t column, int64_t end, int64_t columns) {
  const int64_t count = rows.size(), tiles = (count + kMostRows - 1) / kMostRows;
  const int64_t rows_each = count / tiles, taller = count % tiles;
  for (const RowProduct row = rows[0]; count == 1 && column + kColumns <= end; column += kColumns) {
    tile<1, false>(matrix + column * depth, depth, &row, column, kColumns);
  }
  for (; column + kColumns <= end; column += kColumns) {
    const float* weights = matrix + column * depth;
    for (int64_t i = 0, row = 0; i < tiles; ++i) {
      // The first two tiles each fetch half of the next columns' weights.
      const bool fetches = i < 2 && column + 2 * kColumns <= columns;
      const int64_t height = rows_each + (i < taller);
      tile_of_height(height, weights, depth, &rows[row], column,
                     weights + (fetches ? (kColumns + 2 * i) * depth : 0));
      row += height;
    }
  }
  for (int64_t r = 0; column < end && r < count; ++r) {
    tile<1, false>(matrix + column * depth, depth, &rows[r], column, end - column);
  }
}

}  // namespace row_products

// `matrix` is [columns, depth], and contiguous.
inline void multiply_rows(const float* matrix, int64_t depth, std::span<const RowProduct> rows,
                          Sweep sweep) {
  constexpr int64_t kBlock = 64;
  if (rows.empty()) return;
  sweep.for_each_tile(kBlock, [&](int64_t column) {
    row_products::block(matrix, depth, rows, column, std::min(column + kBlock, sweep.end),
                        sweep.end);
  });
}

}  // namespace temporal_fast

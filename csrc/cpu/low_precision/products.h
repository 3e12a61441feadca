// Products of encoded rows with weights that were packed once. A row is scaled and summed alone
// and in one order, so its result does not depend on the rows beside it.
#pragma once

#include "../row_products.h"
#include "arm.h"
#include "formats.h"

namespace temporal_fast::low_precision {

// Weights lie in panels of 16 columns by an even number of words, and a tile takes up to four.
// The layout is the same on every processor; `_kernel_support/packing.py` makes it.
constexpr int64_t kPanel = 16, kPadding = 64;
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileVectors = 4;  // of 32 registers
#else
constexpr int kTileVectors = 2;
#endif
constexpr int64_t kTileColumns = kTileVectors * kWordLanes;

inline int64_t round_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }

struct Panels {
  static int64_t words_for(int64_t inputs, int64_t per_word) {
    return round_up(inputs, 2 * per_word) / per_word;
  }
  // The panels come first, then the scales and the starts.
  static Panels in(const void* packed, int64_t inputs, int64_t columns, int64_t per_word) {
    const int64_t words = words_for(inputs, per_word), padded = round_up(columns, kPadding);
    const auto* data = static_cast<const uint32_t*>(packed);
    return {data, reinterpret_cast<const float*>(data + padded * words),
            data + padded * (words + 1), words};
  }

  const uint32_t* data;
  const float* scales;     // by column
  const uint32_t* starts;  // by column: added to a sum, to cancel the inputs' offset
  int64_t words;
};

// The rows of a product, with their inputs encoded `stride` words apart.
struct EncodedRows {
  const RowProduct* rows;
  const uint32_t* inputs;
  const float* scales;
  int64_t stride, count;
};

template <typename Format, int kRows>
void multiply_tile(const Panels& weights, const EncodedRows& product, int64_t row, int64_t column,
                   int64_t width) {
  using Sum = typename Format::Sum;
  const AllLanes all;
  Sum sums[kRows][kTileVectors];
  const uint32_t* columns[kTileVectors];
  TF_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    const size_t at = column + v * kWordLanes;
    columns[v] = weights.data + at / kPanel * kPanel * weights.words + at % kPanel;
    TF_UNROLL
    for (int r = 0; r < kRows; ++r) sums[r][v] = Sum{};
  }
  // These arrive while the sums are made.
  TF_UNROLL
  for (int r = 0; r < kRows; ++r) {
    TF_UNROLL
    for (int64_t i = 0; i < kTileColumns; i += kPanel) {
      __builtin_prefetch(product.rows[row + r].addend + column + i);
      __builtin_prefetch(product.rows[row + r].out + column + i, 1);
    }
  }
  const uint32_t* inputs = product.inputs + row * product.stride;
  for (int64_t word = 0; word < weights.words; word += Format::kWords) {
    Words loaded[kTileVectors][Format::kWords];
    TF_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      TF_UNROLL
      for (int w = 0; w < Format::kWords; ++w) {
        loaded[v][w] = all.load(columns[v] + (word + w) * kPanel);
      }
    }
    TF_UNROLL
    for (int r = 0; r < kRows; ++r) {
      Words repeated[Format::kWords];
      TF_UNROLL
      for (int w = 0; w < Format::kWords; ++w) {
        uint32_t input;
        std::memcpy(&input, inputs + r * product.stride + word + w, sizeof input);
        repeated[w] = splat(input);
      }
      TF_UNROLL
      for (int v = 0; v < kTileVectors; ++v) {
        sums[r][v] = Format::add_products(sums[r][v], repeated, loaded[v]);
      }
    }
  }
  // Through memory, so that the loop above keeps its sums in registers.
  Floats results[kRows][kTileVectors];
  TF_UNROLL
  for (int r = 0; r < kRows; ++r) {
    TF_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      const Words start =
          Format::kOffset ? all.load(weights.starts + column + v * kWordLanes) : Words{};
      results[r][v] = Format::to_floats(sums[r][v], start) * product.scales[row + r];
    }
  }
  const float* scales = weights.scales + column;
  for (int r = 0; r < kRows; ++r) {
    const float* addend = product.rows[row + r].addend + column;
    float* out = product.rows[row + r].out + column;
    const auto finish = [&](int64_t i, auto lanes) {
      const Floats result = results[r][size_t(i) / kWordLanes];
      lanes.store(out + i, result * all.load(scales + i) + lanes.load(addend + i));
    };
    if (width >= kTileColumns) {
      TF_UNROLL
      for (int v = 0; v < kTileVectors; ++v) finish(v * kWordLanes, all);
    } else {
      for_each_vector<float>(width, finish);
    }
  }
}

template <typename Format, int kRows = Format::kRows, typename... Arguments>
void multiply_tile_of_height(int64_t rows, const Arguments&... arguments) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_tile_of_height<Format, kRows - 1>(rows, arguments...);
  }
  multiply_tile<Format, kRows>(arguments...);
}

// Columns are the outer loop, so that a tile's weights stay in the first cache for all rows. Rows
// are shared evenly among the tiles, since two middling tiles beat a full one and a sliver.
template <typename Format>
[[gnu::flatten]] void multiply_in(const Panels& weights, const EncodedRows& product, Sweep sweep) {
  const int64_t tiles = (product.count + Format::kRows - 1) / Format::kRows;
  const int64_t rows_each = product.count / tiles, taller = product.count % tiles;
  sweep.for_each_tile(kTileColumns, [&](int64_t column) {
    for (int64_t i = 0, row = 0; i < tiles; ++i) {
      const int64_t height = rows_each + (i < taller);
      multiply_tile_of_height<Format>(height, weights, product, row, column, sweep.end - column);
      row += height;
    }
  });
}

// The squared error that rounding a row and the weights is expected to cause, over all outputs.
// `input_gains` and `weight_errors` are the squared norms, by input, of the weights and of their
// rounding errors.
template <typename Format>
float expected_error(const float* row, int64_t size, float scale, const float* input_gains,
                     const float* weight_errors) {
  Floats by_inputs{}, by_weights{};
  const float factor = 1.0f / scale;
  for_each_vector<float>(size, [&](int64_t i, auto lanes) {
    const Floats x = lanes.load(row + i), lost = x - Format::nearest(x * factor) * scale;
    by_inputs += lost * lost * lanes.load(input_gains + i);
    by_weights += x * x * lanes.load(weight_errors + i);
  });
  by_inputs += by_weights;
  return sum_lanes<float, kVectorBytes>(&by_inputs);
}

// A format's functions, in the fastest form that this processor runs.
struct Arithmetic {
  template <typename Format>
  static Arithmetic of() {
    return {Format::kPerWord, Format::encode, expected_error<Format>, multiply_in<Format>};
  }
  static Arithmetic int8([[maybe_unused]] int64_t inputs) {
#if defined(__AVX2__) && !defined(__AVX512F__)
    const bool fits = inputs <= NarrowInt8::kMostWords * NarrowInt8::kPerWord;
    if (fits && __builtin_cpu_is("amdfam17h")) return of<NarrowInt8>();
#endif
#if defined(TF_INT8_FEATURE)
    if (__builtin_cpu_supports(TF_INT8_FEATURE)) return of<NativeInt8>();
#elif defined(__aarch64__)
    if (has_arm_dot_product()) return of<NativeInt8>();
#endif
    return of<Int8>();
  }
  static Arithmetic bfloat16() {
#ifdef TF_BFLOAT16_FEATURE
    if (__builtin_cpu_supports(TF_BFLOAT16_FEATURE)) return of<NativeBFloat16>();
#endif
    return of<BFloat16>();
  }

  int64_t per_word;
  float (*encode)(const float* row, int64_t size, uint32_t* words);
  float (*error)(const float* row, int64_t size, float scale, const float*, const float*);
  void (*multiply)(const Panels&, const EncodedRows&, Sweep);
};

}  // namespace temporal_fast::low_precision

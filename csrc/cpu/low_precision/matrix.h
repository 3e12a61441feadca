// Products of float32 rows with weights that were packed once. A row is scaled and summed alone
// and in one order, so its result does not depend on the rows beside it.
#pragma once

#include "../parallel.h"
#include "formats.h"

namespace temporal_fast::low_precision {

// Weights lie in panels of 16 columns by an even number of words, and a tile takes up to four.
// The layout is the same on every processor; `_kernel_support/packing.py` makes it.
constexpr int64_t kPanel = 16, kPadding = 64;
constexpr int kTileVectors = kVectorBytes == 64 ? 4 : 2;
constexpr int64_t kTileColumns = kTileVectors * kWordLanes;
// Beyond this many inputs, a sum of int8 products could pass 2^31.
constexpr int64_t kMostInputs = 1 << 18;

struct Weights {
  const uint32_t* panels;
  const float* scales;     // by column
  const uint32_t* starts;  // by column: a sum's first value, which cancels the inputs' offset
  int64_t words, columns;
};

// out[r] = addends[r] + row r times the weights.
struct Product {
  const uint32_t* inputs;
  int64_t stride;
  const float* scales;
  const float* const* addends;
  float* const* out;
  int64_t rows;
};

template <typename Format, int kRows>
void multiply_tile(const Weights& weights, const Product& product, int64_t row, int64_t column) {
  using Sum = typename Format::Sum;
  const AllLanes all;
  Sum sums[kRows][kTileVectors];
  const uint32_t* columns[kTileVectors];
  TF_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    const int64_t at = column + v * kWordLanes;
    columns[v] = weights.panels + at / kPanel * kPanel * weights.words + at % kPanel;
    TF_UNROLL
    for (int r = 0; r < kRows; ++r) sums[r][v] = (Sum)all.load(weights.starts + at);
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
      results[r][v] = Format::to_floats(sums[r][v]) * product.scales[row + r];
    }
  }
  const int64_t width = std::min(kTileColumns, weights.columns - column);
  const float* scales = weights.scales + column;
  for (int r = 0; r < kRows; ++r) {
    const float* addend = product.addends[row + r] + column;
    float* out = product.out[row + r] + column;
    for_each_vector<float>(width, [&](int64_t i, auto lanes) {
      const Floats result = results[r][i / kWordLanes];
      lanes.store(out + i, result * all.load(scales + i) + lanes.load(addend + i));
    });
  }
}

// Takes as many tiles of kRows as fit from `row` on, and the rest in a smaller one.
template <typename Format, int kRows>
void multiply_columns(const Weights& weights, const Product& product, int64_t row, int64_t column) {
  for (; row + kRows <= product.rows; row += kRows) {
    multiply_tile<Format, kRows>(weights, product, row, column);
  }
  if constexpr (kRows > 1) multiply_columns<Format, kRows - 1>(weights, product, row, column);
}

// Columns are the outer loop, so that a tile's weights stay in the first cache for all rows.
template <typename Format>
[[gnu::flatten]] void multiply_in(const Weights& weights, const Product& product) {
  for (int64_t column = 0; column < weights.columns; column += kTileColumns) {
    multiply_columns<Format, Format::kRows>(weights, product, 0, column);
  }
}

// A format's functions, in the fastest form that this processor runs.
struct Arithmetic {
  static Arithmetic int8() {
    Arithmetic arithmetic{Int8::kPerWord, Int8::encode, multiply_in<Int8>};
#ifdef TF_INT8_FEATURE
    if (__builtin_cpu_supports(TF_INT8_FEATURE)) arithmetic.multiply = multiply_in<NativeInt8>;
#endif
    return arithmetic;
  }
  static Arithmetic bfloat16() {
    Arithmetic arithmetic{BFloat16::kPerWord, BFloat16::encode, multiply_in<BFloat16>};
#ifdef TF_BFLOAT16_FEATURE
    if (__builtin_cpu_supports(TF_BFLOAT16_FEATURE)) {
      arithmetic.multiply = multiply_in<NativeBFloat16>;
    }
#endif
    return arithmetic;
  }

  int64_t per_word;
  float (*encode)(const float* row, int64_t size, uint32_t* words);
  void (*multiply)(const Weights&, const Product&);
};

inline int64_t round_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }

// The checked tensors of `count` matrices that map `inputs` values to `columns`.
class PackedWeights {
 public:
  PackedWeights(const Tensor& panels, const Tensor& scales, const Tensor& starts, int64_t count,
                int64_t inputs, int64_t columns)
      : inputs(inputs),
        columns(columns),
        arithmetic(is_int8(panels) ? Arithmetic::int8() : Arithmetic::bfloat16()),
        words_(round_up(inputs, 2 * arithmetic.per_word) / arithmetic.per_word),
        padded_(round_up(columns, kPadding)),
        panels_(checked("panels", panels, is_int8(panels) ? ScalarType::Char : ScalarType::Short,
                        {count, padded_ / kPanel, words_, kPanel, arithmetic.per_word})),
        scales_("scales", scales, {count, padded_}),
        starts_(checked("starts", starts, ScalarType::Int, {count, padded_})) {
    require(inputs <= kMostInputs, "the layer", "has too many inputs for low precision");
  }

  Weights operator[](int64_t index) const {
    const auto words_of = [](const Tensor& tensor) {
      return static_cast<const uint32_t*>(tensor.const_data_ptr());
    };
    return {words_of(panels_) + index * padded_ * words_, scales_.data + index * padded_,
            words_of(starts_) + index * padded_, words_, columns};
  }

  const int64_t inputs, columns;
  const Arithmetic arithmetic;

 private:
  // bfloat16 weights are held as int16, so that casting a module leaves them alone.
  static bool is_int8(const Tensor& panels) { return panels.scalar_type() == ScalarType::Char; }

  const int64_t words_, padded_;
  const Tensor panels_;
  const Input<float> scales_;
  const Tensor starts_;
};

// One thread's product with one matrix: rows are added one by one, and multiplied together.
class Multiplier {
 public:
  Multiplier(const Arithmetic& arithmetic, const Weights& weights, int64_t inputs, int64_t rows)
      : arithmetic_(arithmetic),
        weights_(weights),
        inputs_(inputs),
        stride_(round_up(weights.words, kPanel)),
        encoded_(rows * stride_),
        scales_(rows),
        addends_(rows),
        out_(rows) {}
  Multiplier(const PackedWeights& packed, int64_t index, int64_t rows)
      : Multiplier(packed.arithmetic, packed[index], packed.inputs, rows) {}

  void add_row(const float* input, const float* addend, float* out) {
    scales_[rows_] = arithmetic_.encode(input, inputs_, encoded_.data() + rows_ * stride_);
    addends_[rows_] = addend;
    out_[rows_++] = out;
  }

  void multiply() {
    arithmetic_.multiply(
        weights_, {encoded_.data(), stride_, scales_.data(), addends_.data(), out_.data(), rows_});
    rows_ = 0;
  }

 private:
  const Arithmetic arithmetic_;
  const Weights weights_;
  const int64_t inputs_, stride_;
  std::vector<uint32_t> encoded_;
  std::vector<float> scales_;
  std::vector<const float*> addends_;
  std::vector<float*> out_;
  int64_t rows_ = 0;
};

}  // namespace temporal_fast::low_precision

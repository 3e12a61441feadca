// Packed weights as the kernels receive them, and products of float32 rows with them.
#pragma once

#include "../lstm_steps.h"
#include "products.h"

namespace temporal_fast::low_precision {

// Beyond this many inputs, a sum of int8 products could pass 2^31.
constexpr int64_t kMostInputs = 1 << 18;

// A float32 matrix, [columns, inputs], and the tensor that it was packed into. That holds the
// panels, the scales, the starts and, if it is guarded, the two vectors of `expected_error`,
// divided by the square of the error bound.
struct PackedWeights {
  PackedWeights(const Input<float>& matrix, const std::vector<Tensor>& packed, size_t index)
      : matrix(matrix.data), columns(matrix.size(0)), inputs(matrix.size(1)) {
    require(index < packed.size(), "packed", "must hold one tensor for each matrix");
    require(inputs <= kMostInputs, "the layer", "has too many inputs for low precision");
    // bfloat16 weights are held as int16.
    const Tensor& tensor = packed[index];
    const bool is_int8 = tensor.scalar_type() == ScalarType::Char;
    arithmetic = is_int8 ? Arithmetic::int8(inputs) : Arithmetic::bfloat16();
    checked("packed", tensor, is_int8 ? ScalarType::Char : ScalarType::Short, {kAny});
    const int64_t plain =
        round_up(columns, kPadding) * (Panels::words_for(inputs, arithmetic.per_word) + 2);
    const bool is_guarded = tensor.size(0) != plain * arithmetic.per_word;
    require(tensor.is_contiguous() &&
                (!is_guarded || tensor.size(0) == (plain + 2 * inputs) * arithmetic.per_word),
            "packed", "has the wrong shape");
    panels = Panels::in(tensor.const_data_ptr(), inputs, columns, arithmetic.per_word);
    if (is_guarded) guard = reinterpret_cast<const float*>(panels.data + plain);
  }

  const float* matrix;
  int64_t columns, inputs;
  Arithmetic arithmetic;
  Panels panels;
  const float* guard = nullptr;
};

// One thread's product with one matrix: rows are added one by one, and multiplied together. If the
// weights are guarded, a row that would miss the error bound is multiplied again in float32.
class Multiplier {
 public:
  using Weights = PackedWeights;

  // A result counts towards the bound up to a magnitude of `saturation`.
  Multiplier(const PackedWeights& weights, recurrence::Load load, float saturation)
      : weights_(weights),
        shares_(load.shares),
        saturation_(saturation),
        stride_(round_up(weights.panels.words, kPanel)),
        encoded_(load.most_rows * stride_),
        scales_(load.most_rows) {
    rows_.reserve(load.most_rows);
  }

  // `out` must overlap no input or addend.
  void add_row(const float* input, const float* addend, float* out) {
    uint32_t* words = encoded_.data() + rows_.size() * stride_;
    scales_[rows_.size()] = weights_.arithmetic.encode(input, weights_.inputs, words);
    rows_.push_back({input, addend, out});
  }

  void multiply() {
    if (rows_.empty()) return;
    const EncodedRows encoded{rows_.data(), encoded_.data(), scales_.data(), stride_,
                              int64_t(rows_.size())};
    for_each_sweep(weights_.panels.words, [&](Sweep sweep) {
      weights_.arithmetic.multiply(weights_.panels, encoded, sweep);
    });
    if (weights_.guard) repeat_inexact_rows();
    rows_.clear();
    backwards_ = !backwards_;
  }

 private:
  template <typename Body>
  void for_each_sweep(int64_t depth, const Body& body) const {
    const double work = double(rows_.size()) * weights_.columns * depth;
    recurrence::share_columns(weights_.columns, work, shares_, backwards_, body);
  }

  void repeat_inexact_rows() {
    size_t inexact = 0;
    for (size_t r = 0; r < rows_.size(); ++r) {
      if (!is_within_bound(rows_[r], scales_[r])) rows_[inexact++] = rows_[r];
    }
    rows_.resize(inexact);
    if (rows_.empty()) return;
    for_each_sweep(weights_.inputs, [&](Sweep sweep) {
      multiply_rows(weights_.matrix, weights_.inputs, rows_, sweep);
    });
  }

  // False for a row that is not finite.
  bool is_within_bound(const RowProduct& row, float scale) const {
    const float error = weights_.arithmetic.error(row.input, weights_.inputs, scale, weights_.guard,
                                                  weights_.guard + weights_.inputs);
    Floats squares{};
    for_each_vector<float>(weights_.columns, [&](int64_t i, auto lanes) {
      const Floats result = clamp(lanes.load(row.out + i), saturation_);
      squares += result * result;
    });
    return error == 0 || error < sum_lanes<float, kVectorBytes>(&squares);
  }

  const PackedWeights& weights_;
  const bool shares_;
  const float saturation_;
  const int64_t stride_;
  std::vector<uint32_t> encoded_;
  std::vector<float> scales_;
  std::vector<RowProduct> rows_;
  bool backwards_ = false;
};

}  // namespace temporal_fast::low_precision

// A linear layer on packed weights.
#include "matrix.h"

namespace temporal_fast::low_precision {
namespace {

// `x` is [..., inputs], of up to three dimensions. `parameters` are a weight, or pairs of a weight
// and a bias, whose outputs are joined.
Tensor packed_linear(Tensor x_tensor, std::vector<Tensor> parameters, std::vector<Tensor> packed) {
  constexpr int64_t kRowsTogether = 48;
  const int64_t rank = x_tensor.dim(), count = (parameters.size() + 1) / 2;
  require(count == 1 || (count > 0 && parameters.size() % 2 == 0), "parameters",
          "must be a weight, or pairs of a weight and a bias");
  require(parameters[0].dim() == 2, "weight", "has the wrong number of dimensions");
  const int64_t columns = parameters[0].size(0), inputs = parameters[0].size(1);
  const int64_t width = count * columns;
  const Input<float> x("x", x_tensor,
                       rank == 1   ? Shape{inputs}
                       : rank == 2 ? Shape{kAny, inputs}
                                   : Shape{kAny, kAny, inputs});
  const int64_t rows = (rank > 1 ? x.size(0) : 1) * (rank > 2 ? x.size(1) : 1);
  const recurrence::StepOutput out(rank == 1   ? Shape{width}
                                   : rank == 2 ? Shape{rows, width}
                                               : Shape{x.size(0), x.size(1), width});
  const bool has_bias = parameters.size() > 1;
  const std::vector<float> zeros(has_bias ? 0 : columns);
  for (int64_t index = 0; index < count; ++index) {
    const Input<float> matrix("weight", parameters[2 * index], {columns, inputs}),
        bias("bias", has_bias ? MaybeTensor(parameters[2 * index + 1]) : std::nullopt, {columns});
    const PackedWeights weights(matrix, packed, index);
    // Threads share the columns of a few rows, and otherwise the rows.
    const bool is_few = rows <= kRowsTogether;
    for_each_share(rows, is_few ? 0 : double(inputs) * columns, [&](Range share) {
      Multiplier multiplier(weights, {std::min(rows, kRowsTogether), rows, is_few}, INFINITY);
      for_each_block(share, kRowsTogether, [&](int64_t first, int64_t size) {
        for (int64_t row = first; row < first + size; ++row) {
          if (row + 2 < share.end) prefetch(x.data + (row + 2) * inputs, inputs);
          multiplier.add_row(x.data + row * inputs, has_bias ? bias.data : zeros.data(),
                             out.data + row * width + index * columns);
        }
        multiplier.multiply();
      });
    });
  }
  return *out.tensor;
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("packed_linear", TORCH_BOX(&packed_linear));
}

}  // namespace temporal_fast::low_precision

// A linear layer on packed weights.
#include "matrix.h"

namespace temporal_fast::low_precision {
namespace {

Tensor packed_linear(Tensor x_tensor, Tensor panels, Tensor scales, Tensor starts,
                     Tensor bias_tensor) {
  constexpr int64_t kRowsTogether = 48;
  const Input<float> x("x", x_tensor, {kAny, kAny}), bias("bias", bias_tensor, {kAny});
  const int64_t rows = x.size(0), inputs = x.size(1), columns = bias.size(0);
  const PackedWeights weights(panels, scales, starts, 1, inputs, columns);
  const Output<float> out({rows, columns});
  for_each_share(rows, double(inputs) * columns, [&](Range share) {
    Multiplier multiplier(weights, 0, kRowsTogether);
    for_each_block(share, kRowsTogether, [&](int64_t first, int64_t count) {
      for (int64_t row = first; row < first + count; ++row) {
        multiplier.add_row(x.data + row * inputs, bias.data, out.data + row * columns);
      }
      multiplier.multiply();
    });
  });
  return out.tensor;
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("packed_linear", TORCH_BOX(&packed_linear));
}

}  // namespace temporal_fast::low_precision

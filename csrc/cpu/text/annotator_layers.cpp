// Inference forms of the annotator's small layers, which in torch mostly write temporaries.
#include "texts.h"

namespace temporal_fast {
namespace {

template <typename Term>
TF_INLINE float sum_of_row(int64_t width, const Term& term) {
  Floats sum{};
  for_each_vector<float>(width, [&](int64_t i, auto lanes) { sum += term(i, lanes); });
  return sum_lanes<float, kVectorBytes>(&sum);
}

Tensor add_layer_norm(Tensor rows, MaybeTensor residual_rows, Tensor gains, Tensor shifts,
                      double epsilon) {
  const Input<float> x("x", rows, {kAny, kAny});
  const int64_t count = x.size(0), width = x.size(1);
  const Input<float> residual("residual", residual_rows, {count, width});
  const Input<float> weight("weight", gains, {width}), bias("bias", shifts, {width});
  const Output<float> result({count, width});
  for_each_share(count, width, [&](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const float* in = x.data + row * width;
      float* out = result.data + row * width;
      if (row + 2 < range.end) {
        prefetch(in + 2 * width, width);
        prefetch(out + 2 * width, width);
        if (residual.given()) prefetch(residual.data + (row + 2) * width, width);
      }
      const float mean =
          sum_of_row(width, [&](int64_t i, auto lanes) { return lanes.load(in + i); }) / width;
      for_each_vector<float>(
          width, [&](int64_t i, auto lanes) { lanes.store(out + i, lanes.load(in + i) - mean); });
      const float scale = 1 / std::sqrt(dot(out, out, width) / width + float(epsilon));
      for_each_vector<float>(width, [&](int64_t i, auto lanes) {
        Floats value =
            lanes.load(out + i) * scale * lanes.load(weight.data + i) + lanes.load(bias.data + i);
        if (residual.given()) value += lanes.load(residual.data + row * width + i);
        lanes.store(out + i, value);
      });
    }
  });
  return result.tensor;
}

Tensor pair_logits(Tensor source_rows, Tensor target_rows, Tensor target_ids, Tensor feature_rows,
                   Tensor feature_ids, Tensor output_weight, Tensor output_bias) {
  const Input<float> sources("sources", source_rows, {kAny, kAny});
  const int64_t count = sources.size(0), width = sources.size(1);
  const Input<float> nodes("nodes", target_rows, {kAny, width});
  const Input<int64_t> targets("targets", target_ids, {count, kAny});
  const int64_t slots = targets.size(1);
  const Input<float> table("table", feature_rows, {kAny, width});
  const Input<int32_t> features("features", feature_ids, {count, slots, kAny});
  const Input<float> weight("weight", output_weight, {kAny, width});
  const int64_t bag = features.size(2), classes = weight.size(0);
  const Input<float> bias("bias", output_bias, {classes});
  check_range("targets", targets.data, count * slots, nodes.size(0));
  const auto is_row = [rows = table.size(0)](int32_t id) { return id >= 0 && id < rows; };
  require(std::all_of(features.data, features.data + count * slots * bag, is_row), "features",
          "must be rows of the table");
  const Output<float> logits({count, slots, classes});
  for_each_share(count * slots, width * classes, [&](Range range) {
    std::vector<float> hidden(width);
    for (int64_t pair = range.begin; pair < range.end; ++pair) {
      const float* source = sources.data + pair / slots * width;
      const float* target = nodes.data + targets.data[pair] * width;
      for_each_vector<float>(width, [&](int64_t i, auto lanes) {
        Floats sum = lanes.load(source + i) + lanes.load(target + i);
        for (int64_t feature = pair * bag; feature < (pair + 1) * bag; ++feature) {
          sum += lanes.load(table.data + features.data[feature] * width + i);
        }
        lanes.store(hidden.data() + i, sum < 0 ? Floats{} : sum);
      });
      for (int64_t label = 0; label < classes; ++label) {
        logits.data[pair * classes + label] =
            dot(hidden.data(), weight.data + label * width, width) + bias.data[label];
      }
    }
  });
  return logits.tensor;
}

}  // namespace

TEMPORAL_FAST_TEXT_OP(add_layer_norm,
                      "(Tensor x, Tensor? residual, Tensor weight, Tensor bias, float epsilon)"
                      " -> Tensor")
TEMPORAL_FAST_TEXT_OP(pair_logits,
                      "(Tensor sources, Tensor nodes, Tensor targets, Tensor table,"
                      " Tensor features, Tensor weight, Tensor bias) -> Tensor")

}  // namespace temporal_fast

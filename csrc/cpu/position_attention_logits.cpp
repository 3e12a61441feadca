// Pooling, position and classifier in one pass. The one-hot is a lookup of one column.
#include "pooling.h"

namespace temporal_fast {
namespace {

std::vector<int64_t> window_offsets(int64_t windows, int64_t length) {
  std::vector<int64_t> offsets(windows + 1);
  for (int64_t window = 0; window <= windows; ++window) offsets[window] = window * length;
  return offsets;
}

#define TF_HEAD_PARAMETERS                                                                  \
  Tensor h, MaybeTensor positions, Tensor key_weight, MaybeTensor key_bias, Tensor queries, \
      Tensor out_weight, MaybeTensor out_bias, MaybeTensor mask
#define TF_HEAD_ARGUMENTS h, positions, key_weight, key_bias, queries, out_weight, out_bias, mask

template <typename T>
struct Head {
  Head(TF_HEAD_PARAMETERS)
      : h("h", h, {kAny, kAny, kAny}),
        windows(this->h.size(0)),
        length(this->h.size(1)),
        offsets(window_offsets(windows, length)),
        pooling(this->h.data, this->h.size(2), offsets.data(), windows, key_weight, key_bias,
                queries),
        weight("out_weight", out_weight, {kAny, kAny}),
        classes(weight.size(0)),
        features(weight.size(1)),
        pooled(pooling.hops * pooling.width),
        bias("out_bias", out_bias, {classes}),
        mask("mask", mask, {windows, features}),
        positions("positions", positions, {windows}) {
    require(features >= pooled, "out_weight", "must have at least R * D columns");
    if (positions) check_range("positions", this->positions.data, windows, features - pooled);
  }

  void apply_mask(int64_t window, T* values) const {
    if (mask.data) multiply_in_place(values, mask.data + window * features, pooled);
  }
  int64_t position_column(int64_t window) const { return pooled + positions.data[window]; }
  T position_value(int64_t window) const {
    return mask.data ? mask.data[window * features + position_column(window)] : 1;
  }

  const Input<T> h;
  const int64_t windows, length;
  const std::vector<int64_t> offsets;
  const Pooling<T> pooling;
  const Input<T> weight;
  const int64_t classes, features, pooled;
  const Input<T> bias, mask;
  const Input<int64_t> positions;
};

std::tuple<Tensor, Tensor, Tensor> position_attention_logits(TF_HEAD_PARAMETERS, bool save_keys) {
  return with_float_type(h, [&]<typename T>() {
    const Head<T> head(TF_HEAD_ARGUMENTS);
    const Pooling<T>& pooling = head.pooling;
    const Output<T> logits({head.windows, head.classes}),
        weights({head.windows, head.length, pooling.hops}),
        keys({save_keys ? pooling.tokens : 0, pooling.key_width});
    const auto classify = [&](int64_t, int64_t window, T* pooled) {
      head.apply_mask(window, pooled);
      for (int64_t c = 0; c < head.classes; ++c) {
        const T* weight = head.weight.data + c * head.features;
        T logit = dot(weight, pooled, head.pooled) + (head.bias.data ? head.bias.data[c] : 0);
        if (positions) logit += weight[head.position_column(window)] * head.position_value(window);
        logits.data[window * head.classes + c] = logit;
      }
    };
    pooling.forward(weights.data, save_keys ? keys.data : nullptr, classify);
    return std::tuple{logits.tensor, weights.tensor, keys.tensor};
  });
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor> position_attention_logits_backward(
    Tensor grad_tensor, MaybeTensor grad_weights_tensor, Tensor weights_tensor, Tensor keys,
    TF_HEAD_PARAMETERS) {
  return with_float_type(h, [&]<typename T>() {
    const Head<T> head(TF_HEAD_ARGUMENTS);
    const Pooling<T>& pooling = head.pooling;
    const int64_t windows = head.windows, classes = head.classes, features = head.features;
    const Input<T> grad("grad_logits", grad_tensor, {windows, classes});
    const Input<T> weights("weights", weights_tensor, {windows, head.length, pooling.hops});
    const Input<T> grad_weights("grad_weights", grad_weights_tensor,
                                {windows, head.length, pooling.hops});

    // These sums run over every window, one at a time, so they are kept in float64.
    PartialSums<double> classifier(pooling.parts, classes * (features + 1));
    const RowBuffer<T> scratch(pooling.parts, head.pooled);
    const auto grad_pooled = [&](int64_t part, int64_t window) {
      const T* grad_logits = grad.data + window * classes;
      T* pooled = scratch[part];
      pooling.pool(window, weights.data, pooled);
      head.apply_mask(window, pooled);
      for (int64_t c = 0; c < classes; ++c) {
        double* sums = classifier[part] + c * (features + 1);
        add_scaled_widening(sums, pooled, grad_logits[c], head.pooled);
        if (positions) {
          sums[head.position_column(window)] += grad_logits[c] * head.position_value(window);
        }
        sums[features] += grad_logits[c];
      }
      weighted_sum(Mode::kSet, pooled, head.pooled, classes, [&](int64_t c) {
        return Term<T>{head.weight.data + c * features, grad_logits[c]};
      });
      head.apply_mask(window, pooled);
      return pooled;
    };
    const Output<T> grad_h({windows, head.length, pooling.width});
    const auto key_gradients =
        pooling.backward(weights.data, grad_weights.data, keys, grad_h.data, grad_pooled);

    std::vector<double> total(classes * (features + 1));
    classifier.write_total(total.data());
    const Output<T> grad_weight({classes, features}), grad_bias({classes});
    for (int64_t c = 0; c < classes; ++c) {
      std::copy_n(&total[c * (features + 1)], features, grad_weight.data + c * features);
      grad_bias.data[c] = total[c * (features + 1) + features];
    }
    return std::tuple_cat(std::tuple{grad_h.tensor}, key_gradients,
                          std::tuple{grad_weight.tensor, grad_bias.tensor});
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("position_attention_logits", TORCH_BOX(&position_attention_logits));
  library.impl("position_attention_logits_backward",
               TORCH_BOX(&position_attention_logits_backward));
}

}  // namespace temporal_fast

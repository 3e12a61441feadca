// Self-attention pooling over ragged sequences.
#include "pooling.h"

namespace temporal_fast {
namespace {

template <typename T>
struct RaggedPooling {
  RaggedPooling(const Tensor& h, const Tensor& offsets, const Tensor& key_weight,
                const MaybeTensor& key_bias, const Tensor& queries)
      : h("h", h, {kAny, kAny}),
        offsets("offsets", offsets, this->h.size(0)),
        pooling(this->h.data, this->h.size(1), this->offsets.data, this->offsets.count, key_weight,
                key_bias, queries) {}

  const Input<T> h;
  const Offsets offsets;
  const Pooling<T> pooling;
};

std::tuple<Tensor, Tensor, Tensor> attention_pool(Tensor h, Tensor offsets, Tensor key_weight,
                                                  MaybeTensor key_bias, Tensor queries,
                                                  bool save_keys) {
  return with_float_type(h, [&]<typename T>() {
    const RaggedPooling<T> batch(h, offsets, key_weight, key_bias, queries);
    const Pooling<T>& pooling = batch.pooling;
    const int64_t size = pooling.hops * pooling.width;
    const Output<T> out({batch.offsets.count, pooling.hops, pooling.width}),
        weights({pooling.tokens, pooling.hops}),
        keys({save_keys ? pooling.tokens : 0, pooling.key_width});
    pooling.forward(weights.data, save_keys ? keys.data : nullptr,
                    [&](int64_t, int64_t sequence, const T* pooled) {
                      std::copy_n(pooled, size, out.data + sequence * size);
                    });
    return std::tuple{out.tensor, weights.tensor, keys.tensor};
  });
}

std::tuple<Tensor, Tensor, Tensor, Tensor> attention_pool_backward(
    Tensor grad_tensor, MaybeTensor grad_weights_tensor, Tensor weights_tensor, Tensor keys,
    Tensor h, Tensor offsets, Tensor key_weight, MaybeTensor key_bias, Tensor queries) {
  return with_float_type(h, [&]<typename T>() {
    const RaggedPooling<T> batch(h, offsets, key_weight, key_bias, queries);
    const Pooling<T>& pooling = batch.pooling;
    const int64_t tokens = pooling.tokens, hops = pooling.hops, width = pooling.width;
    const Input<T> grad("grad_pooled", grad_tensor, {batch.offsets.count, hops, width});
    const Input<T> weights("weights", weights_tensor, {tokens, hops});
    const Input<T> grad_weights("grad_weights", grad_weights_tensor, {tokens, hops});
    const Output<T> grad_h({tokens, width});
    const auto parameters = pooling.backward(
        weights.data, grad_weights.data, keys, grad_h.data,
        [&](int64_t, int64_t sequence) { return grad.data + sequence * hops * width; });
    return std::tuple_cat(std::tuple{grad_h.tensor}, parameters);
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("attention_pool", TORCH_BOX(&attention_pool));
  library.impl("attention_pool_backward", TORCH_BOX(&attention_pool_backward));
}

}  // namespace temporal_fast

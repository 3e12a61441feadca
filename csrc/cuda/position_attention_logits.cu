// Softmax pooling with position. A warp owns one window, and its lanes share out the columns.
// The products with the key weights are cuBLAS's, in ops/_cuda.py.
#include "arguments.cuh"
#include "warp.cuh"

namespace temporal_fast::gpu {
namespace {

// The hops that share one pass over a window.
constexpr int kHops = 4;

struct Sizes {
  int64_t length, width, keys, hops;
};

template <typename T, int N>
struct Head {
  __device__ void operator()(int64_t window, int lane) const {
    float* own_weights = weights + window * size.length * size.hops;
    score(projected + window * size.length * size.keys, own_weights, lane);
    __syncwarp();
    for (int64_t hop = 0; hop < size.hops; ++hop) {
      const auto entry = [&](int64_t token) { return token * size.hops + hop; };
      softmax(own_weights, own_weights, 0, size.length, lane, entry);
    }
    __syncwarp();

    // Class c belongs to lane c % kWarp from here on.
    float* own_logits = logits + window * classes;
    const T* own_mask = mask ? mask + window * features : nullptr;
    for (int64_t hop = 0; hop < size.hops; hop += kHops) {
      for (int64_t base = 0; base < size.width; base += kWarp * N) {
        classify(h + window * size.length * size.width, own_weights, own_mask, own_logits, hop,
                 base + lane * N, lane);
      }
    }
    const int64_t position = positions ? positions[window] : -1, pooled = size.hops * size.width;
#pragma unroll 1
    for (int64_t label = lane; label < classes; label += kWarp) {
      if (out_bias) own_logits[label] += float(out_bias[label]);
      if (position >= 0 && position < features - pooled) {
        const float kept = own_mask ? float(own_mask[pooled + position]) : 1;
        own_logits[label] += kept * float(out_weight[label * features + pooled + position]);
      }
    }
  }

  __device__ void score(const T* rows, float* scores, int lane) const {
    for (int64_t hop = 0; hop < size.hops; hop += kHops) {
      for (int64_t token = 0; token < size.length; ++token) {
        float totals[kHops] = {};
#pragma unroll 1
        for (int64_t unit = lane * N; unit < size.keys; unit += kWarp * N) {
          auto key = Pack<N>::load(rows + token * size.keys, unit, size.keys);
          for (float& value : key.at) value = tanhf(value);
#pragma unroll
          for (int i = 0; i < kHops; ++i) {
            if (hop + i >= size.hops) continue;
            totals[i] += key.dot(Pack<N>::load(queries + (hop + i) * size.keys, unit, size.keys));
          }
        }
#pragma unroll
        for (int i = 0; i < kHops; ++i) {
          if (hop + i >= size.hops) continue;
          const float total = warp_sum(totals[i]);
          if (lane == i) scores[token * size.hops + hop + i] = total;
        }
      }
    }
  }

  // Pools kHops hops of the warp's columns, and adds their share to the logits.
  __device__ void classify(const T* rows, const float* own_weights, const T* own_mask,
                           float* own_logits, int64_t hop, int64_t column, int lane) const {
    Pack<N> pooled[kHops];
    for (int64_t token = 0; token < size.length; ++token) {
      const auto state = Pack<N>::load(rows + token * size.width, column, size.width);
#pragma unroll
      for (int i = 0; i < kHops; ++i) {
        if (hop + i < size.hops) pooled[i].add(own_weights[token * size.hops + hop + i], state);
      }
    }
#pragma unroll 1
    for (int64_t label = 0; label < classes; ++label) {
      float share = 0;
#pragma unroll
      for (int i = 0; i < kHops; ++i) {
        if (hop + i >= size.hops || column >= size.width) continue;
        for (int j = 0; j < N; ++j) {
          // The positions make these rows' length arbitrary, so they are not read as packs.
          const int64_t feature = (hop + i) * size.width + column + j;
          const float kept = own_mask ? float(own_mask[feature]) : 1;
          share += kept * pooled[i].at[j] * float(out_weight[label * features + feature]);
        }
      }
      share = warp_sum(share);
      if (lane == label % kWarp) own_logits[label] += share;
    }
  }

  Sizes size;
  int64_t classes, features;
  const T *h, *projected, *queries, *out_weight, *out_bias, *mask;
  const int64_t* positions;
  float *logits, *weights;
};

template <typename T, int N>
struct HeadGradients {
  __device__ void operator()(int64_t window, int lane) const {
    const int64_t first = window * size.length;
    for (int64_t hop = 0; hop < size.hops; ++hop) pool_again(window, hop, lane);
    __syncwarp();
    for (int64_t hop = 0; hop < size.hops; ++hop) {
      const auto entry = [&](int64_t token) { return token * size.hops + hop; };
      if (grad_weights) {
#pragma unroll 1
        for (int64_t token = first + lane; token < first + size.length; token += kWarp) {
          grad_scores[entry(token)] += grad_weights[entry(token)];
        }
      }
      softmax_backward(weights, grad_scores, first, first + size.length, lane, entry);
    }
    __syncwarp();

    for (int64_t token = first; token < first + size.length; ++token) {
#pragma unroll 1
      for (int64_t unit = lane * N; unit < size.keys; unit += kWarp * N) {
        auto grad = mix(grad_scores + token * size.hops, queries, unit, size.keys);
        const auto key = Pack<N>::load(keys + token * size.keys, unit, size.keys);
        for (int j = 0; j < N; ++j) grad.at[j] *= 1 - key.at[j] * key.at[j];
        grad.store(grad_projected + token * size.keys, unit, size.keys);
      }
      const T* pulled = grad_pooled + window * size.hops * size.width;
      for (int64_t column = lane * N; column < size.width; column += kWarp * N) {
        mix(weights + token * size.hops, pulled, column, size.width)
            .store(grad_h + token * size.width, column, size.width);
      }
    }
  }

  // Writes one hop's pooled row, and adds the gradient of its weights to grad_scores.
  __device__ void pool_again(int64_t window, int64_t hop, int lane) const {
    const int64_t row = (window * size.hops + hop) * size.width;
    for (int64_t base = 0; base < size.width; base += kWarp * N) {
      const int64_t column = base + lane * N;
      const auto pulled = Pack<N>::load(grad_pooled + row, column, size.width);
      Pack<N> total;
      for (int64_t first = 0; first < size.length; first += kWarp) {
        const int64_t token = window * size.length + first;
        const int count = size.length - first < kWarp ? int(size.length - first) : kWarp;
        float own_product = 0;
#pragma unroll 4
        for (int i = 0; i < count; ++i) {
          const auto state = Pack<N>::load(h + (token + i) * size.width, column, size.width);
          total.add(weights[(token + i) * size.hops + hop], state);
          const float product = warp_sum(state.dot(pulled));
          if (i == lane) own_product = product;
        }
        if (lane < count) grad_scores[(token + lane) * size.hops + hop] += own_product;
      }
      total.store(pooled + row, column, size.width);
    }
  }

  // The sum over hops of a coefficient times a row.
  __device__ Pack<N> mix(const float* coefficients, const T* rows, int64_t column,
                         int64_t width) const {
    Pack<N> total;
    for (int64_t hop = 0; hop < size.hops; ++hop) {
      total.add(coefficients[hop], Pack<N>::load(rows + hop * width, column, width));
    }
    return total;
  }

  Sizes size;
  const T *grad_pooled, *h, *keys, *queries;
  const float *grad_weights, *weights;
  T *grad_h, *grad_projected, *pooled;
  float* grad_scores;
};

// `projected` is the keys before tanh. Gives the logits and the weights, both in float32.
std::tuple<Tensor, Tensor> head(const Tensor& h, const Tensor& projected, const Tensor& queries,
                                const Tensor& out_weight, MaybeTensor out_bias, MaybeTensor mask,
                                MaybeTensor positions) {
  const Call call{h};
  const Sizes size{h.size(1), h.size(2), queries.size(1), queries.size(0)};
  const int64_t batch = h.size(0), classes = out_weight.size(0), features = out_weight.size(1);
  require(features >= size.hops * size.width, "out_weight", "has too few columns");
  const Tensor logits = call.wide_zeros({batch, classes});
  const Tensor weights = call.wide_zeros({batch, size.length, size.hops});
  with_variant(h, packs(h) && packs(projected) && packs(queries), [&](auto variant) {
    using T = typename decltype(variant)::Element;
    const Head<T, decltype(variant)::kPack> kernel{
        size,
        classes,
        features,
        call.input<T>("h", h, {batch, size.length, size.width}),
        call.input<T>("projected", projected, {batch, size.length, size.keys}),
        call.input<T>("queries", queries, {size.hops, size.keys}),
        call.input<T>("out_weight", out_weight, {classes, features}),
        call.input<T>("out_bias", out_bias, {classes}),
        call.input<T>("mask", mask, {batch, features}),
        call.input<int64_t>("positions", positions, {batch}),
        output<float>(logits),
        output<float>(weights)};
    for_each_warp(h, batch, kernel);
  });
  return {logits, weights};
}

// Gives the gradients of h (through the pooling alone), of the projected keys and of the scores,
// and the pooled rows.
std::tuple<Tensor, Tensor, Tensor, Tensor> head_backward(const Tensor& grad_pooled,
                                                         MaybeTensor grad_weights,
                                                         const Tensor& weights, const Tensor& h,
                                                         const Tensor& keys,
                                                         const Tensor& queries) {
  const Call call{h};
  const Sizes size{h.size(1), h.size(2), queries.size(1), queries.size(0)};
  const int64_t batch = h.size(0), tokens = batch * size.length;
  const Tensor grad_h = call.empty({tokens, size.width});
  const Tensor grad_projected = call.empty({tokens, size.keys});
  const Tensor grad_scores = call.wide_zeros({tokens, size.hops});
  const Tensor pooled = call.empty({batch, size.hops, size.width});
  const bool packed = packs(grad_pooled) && packs(h) && packs(keys) && packs(queries) &&
                      packs(grad_h) && packs(grad_projected) && packs(pooled);
  with_variant(h, packed, [&](auto variant) {
    using T = typename decltype(variant)::Element;
    const HeadGradients<T, decltype(variant)::kPack> kernel{
        size,
        call.input<T>("grad_pooled", grad_pooled, {batch, size.hops * size.width}),
        call.input<T>("h", h, {batch, size.length, size.width}),
        call.input<T>("keys", keys, {tokens, size.keys}),
        call.input<T>("queries", queries, {size.hops, size.keys}),
        call.input<float>("grad_weights", grad_weights, {batch, size.length, size.hops}),
        call.input<float>("weights", weights, {batch, size.length, size.hops}),
        output<T>(grad_h),
        output<T>(grad_projected),
        output<T>(pooled),
        output<float>(grad_scores)};
    for_each_warp(h, batch, kernel);
  });
  return {grad_h, grad_projected, grad_scores, pooled};
}

}  // namespace

TEMPORAL_FAST_DEFINE(library) {
  library.def(
      "head(Tensor h, Tensor projected, Tensor queries, Tensor out_weight, Tensor? out_bias, "
      "Tensor? mask, Tensor? positions) -> (Tensor, Tensor)");
  library.def(
      "head_backward(Tensor grad_pooled, Tensor? grad_weights, Tensor weights, Tensor h, "
      "Tensor keys, Tensor queries) -> (Tensor, Tensor, Tensor, Tensor)");
}

TEMPORAL_FAST_IMPLEMENT(library) {
  library.impl("head", TORCH_BOX(&head));
  library.impl("head_backward", TORCH_BOX(&head_backward));
}

}  // namespace temporal_fast::gpu

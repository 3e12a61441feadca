// What the lanes of a warp do together. Every lane must reach each of the collective calls.
#pragma once

#include <cmath>
#include <cstdint>

#include "platform.cuh"

namespace temporal_fast::gpu {

constexpr unsigned kAllLanes = 0xffffffff;

template <typename T>
__device__ T from_lane(T value, int lane) {
  return __shfl_sync(kAllLanes, value, lane);
}

__device__ inline float warp_sum(float value) {
  for (int bit = kWarp / 2; bit > 0; bit /= 2) value += __shfl_xor_sync(kAllLanes, value, bit);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int bit = kWarp / 2; bit > 0; bit /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, bit));
  }
  return value;
}

// N neighbouring elements of a row, held as floats and moved by one instruction.
template <int N>
struct Pack {
  float at[N] = {};

  template <typename T>
  struct alignas(sizeof(T) * N) Stored {
    T at[N];
  };

  // Zeros if the column is past the row's end. The width is a multiple of N.
  template <typename T>
  __device__ static Pack load(const T* row, int64_t column, int64_t width) {
    Pack pack;
    if (column < width) {
      const Stored<T> stored = *reinterpret_cast<const Stored<T>*>(row + column);
      for (int i = 0; i < N; ++i) pack.at[i] = float(stored.at[i]);
    }
    return pack;
  }

  template <typename T>
  __device__ void store(T* row, int64_t column, int64_t width) const {
    if (column >= width) return;
    Stored<T> stored;
    for (int i = 0; i < N; ++i) stored.at[i] = T(at[i]);
    *reinterpret_cast<Stored<T>*>(row + column) = stored;
  }

  __device__ void add(float weight, const Pack& other) {
    for (int i = 0; i < N; ++i) at[i] += weight * other.at[i];
  }

  __device__ float dot(const Pack& other) const {
    float total = 0;
    for (int i = 0; i < N; ++i) total += at[i] * other.at[i];
    return total;
  }
};

// These two make a segment of only -inf give zeros.
__device__ inline float softmax_shift(float top) { return top == -INFINITY ? 0 : top; }
__device__ inline float softmax_divisor(float total) { return total == 0 ? 1 : total; }

// Softmax over the entries entry(start), ..., entry(stop - 1). It may work in place. Its loops
// seldom turn twice, so unrolling them would only slow the build.
template <typename Entry>
__device__ void softmax(const float* scores, float* weights, int64_t start, int64_t stop, int lane,
                        const Entry& entry) {
  float top = -INFINITY, total = 0;
#pragma unroll 1
  for (int64_t i = start + lane; i < stop; i += kWarp) top = fmaxf(top, scores[entry(i)]);
  const float shift = softmax_shift(warp_max(top));
#pragma unroll 1
  for (int64_t i = start + lane; i < stop; i += kWarp) total += expf(scores[entry(i)] - shift);
  const float divisor = softmax_divisor(warp_sum(total));
#pragma unroll 1
  for (int64_t i = start + lane; i < stop; i += kWarp) {
    weights[entry(i)] = expf(scores[entry(i)] - shift) / divisor;
  }
}

// Turns the gradient of the weights into that of the scores, in place.
template <typename Entry>
__device__ void softmax_backward(const float* weights, float* grad, int64_t start, int64_t stop,
                                 int lane, const Entry& entry) {
  float mean = 0;
#pragma unroll 1
  for (int64_t i = start + lane; i < stop; i += kWarp) mean += weights[entry(i)] * grad[entry(i)];
  mean = warp_sum(mean);
#pragma unroll 1
  for (int64_t i = start + lane; i < stop; i += kWarp) {
    grad[entry(i)] = weights[entry(i)] * (grad[entry(i)] - mean);
  }
}

}  // namespace temporal_fast::gpu

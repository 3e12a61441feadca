// Arithmetic on rows of numbers.
#pragma once

#include <algorithm>
#include <limits>

#include "simd.h"

namespace temporal_fast {

template <typename T>
TF_INLINE T dot(const T* a, const T* b, int64_t width) {
  constexpr AllLanes all;
  Vec<T> even{}, odd{};
  int64_t column = 0;
  for (; column + 2 * kLanes<T> <= width; column += 2 * kLanes<T>) {
    even += all.load(a + column) * all.load(b + column);
    odd += all.load(a + column + kLanes<T>) * all.load(b + column + kLanes<T>);
  }
  for_each_vector<T>(
      width, [&](int64_t i, auto lanes) { even += lanes.load(a + i) * lanes.load(b + i); }, column);
  even += odd;
  return sum_lanes<T, kVectorBytes>(&even);
}

template <typename T>
TF_INLINE void add_scaled(T* to, const T* from, T scale, int64_t width) {
  for_each_vector<T>(width, [&](int64_t i, auto lanes) {
    lanes.store(to + i, lanes.load(to + i) + lanes.load(from + i) * scale);
  });
}

template <typename T>
void add_scaled_widening(double* to, const T* from, double scale, int64_t width) {
  typedef T Narrow __attribute__((vector_size(kLanes<double> * sizeof(T))));
  constexpr AllLanes all;
  int64_t i = 0;
  for (; i + kLanes<double> <= width; i += kLanes<double>) {
    Narrow narrow;
    std::memcpy(&narrow, from + i, sizeof narrow);
    all.store(to + i, all.load(to + i) + __builtin_convertvector(narrow, Doubles) * scale);
  }
  for (; i < width; ++i) to[i] += from[i] * scale;
}

template <typename T>
void multiply_in_place(T* to, const T* factors, int64_t width) {
  for_each_vector<T>(width, [&](int64_t i, auto lanes) {
    lanes.store(to + i, lanes.load(to + i) * lanes.load(factors + i));
  });
}

template <typename T>
TF_INLINE void prefetch(const T* row, int64_t width) {
  for (int64_t i = 0; i < width; i += 64 / sizeof(T)) __builtin_prefetch(row + i);
}

// Copies past the cache, which spares reading each line before it is overwritten. Call
// finish_streaming() before another thread reads the result.
template <typename T>
void stream_copy(T* to, const T* from, int64_t size) {
  int64_t i = 0;
#ifdef __AVX2__
  constexpr int64_t kStep = 32 / sizeof(T);
  for (; i < size && reinterpret_cast<uintptr_t>(to + i) % 32; ++i) to[i] = from[i];
  for (; i + kStep <= size; i += kStep) {
    _mm256_stream_ps(reinterpret_cast<float*>(to + i),
                     _mm256_loadu_ps(reinterpret_cast<const float*>(from + i)));
  }
#endif
  for (; i < size; ++i) to[i] = from[i];
}

inline void finish_streaming() {
#ifdef __AVX2__
  _mm_sfence();
#endif
}

template <typename T>
struct Term {
  const T* row;
  T weight;
};

enum class Mode { kSet, kAdd };

// Sums `count` weighted rows, given by term(i), in registers.
template <typename T, typename GetTerm>
TF_INLINE void weighted_sum(Mode mode, T* out, int64_t width, int64_t count, const GetTerm& term) {
  // Short partial sums keep a hub's rounding error low and its rows in cache.
  constexpr int64_t kTerms = 64, kVectors = 4;
  constexpr AllLanes all;
  if (count == 0 && mode == Mode::kSet) std::fill_n(out, width, T(0));
  for (int64_t first = 0; first < count; first += kTerms) {
    const int64_t size = std::min(kTerms, count - first);
    const bool add = first > 0 || mode == Mode::kAdd;
    Term<T> terms[kTerms];
    for (int64_t i = 0; i < size; ++i) terms[i] = term(first + i);
    int64_t column = 0;
    for (; column + kVectors * kLanes<T> <= width; column += kVectors * kLanes<T>) {
      Vec<T> sums[kVectors] = {};
      for (int64_t i = 0; i < size; ++i) {
        TF_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[v] += all.load(terms[i].row + column + v * kLanes<T>) * terms[i].weight;
        }
      }
      TF_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        T* to = out + column + v * kLanes<T>;
        all.store(to, add ? sums[v] + all.load(to) : sums[v]);
      }
    }
    const auto sum_vector = [&](int64_t at, auto lanes) {
      Vec<T> sum{};
      for (int64_t i = 0; i < size; ++i) sum += lanes.load(terms[i].row + at) * terms[i].weight;
      lanes.store(out + at, add ? sum + lanes.load(out + at) : sum);
    };
    for_each_vector<T>(width, sum_vector, column);
  }
}

// Softmax down each column of a [length, width] block. A column of only -inf gives zeros.
template <typename T>
void softmax_columns(T* block, int64_t length, int64_t width) {
  constexpr T kMasked = -std::numeric_limits<T>::infinity();
  if (length == 1) {
    for (T* score = block; score < block + width; ++score) {
      *score = *score == kMasked ? 0 : *score - *score + 1;  // NaN and inf give NaN
    }
    return;
  }
  const int64_t size = length * width;
  for (int64_t column = 0; column < width; ++column) {
    T top = kMasked;
    for (int64_t i = column; i < size; i += width) top = std::max(top, block[i]);
    if (top == kMasked) continue;
    for (int64_t i = column; i < size; i += width) block[i] -= top;
  }
  for_each_vector<T>(
      size, [&](int64_t i, auto lanes) { lanes.store(block + i, exp(lanes.load(block + i))); });
  for (int64_t column = 0; column < width; ++column) {
    double total = 0;
    for (int64_t i = column; i < size; i += width) total += block[i];
    const double scale = total == 0 ? 0 : 1 / total;
    for (int64_t i = column; i < size; i += width) block[i] *= scale;
  }
}

// Turns the gradient of the weights of softmax_columns into that of its scores.
template <typename T>
void softmax_columns_backward(T* gradient, const T* weights, int64_t length, int64_t width) {
  const int64_t size = length * width;
  for (int64_t column = 0; column < width; ++column) {
    double mean = 0;
    for (int64_t i = column; i < size; i += width) mean += double(weights[i]) * gradient[i];
    for (int64_t i = column; i < size; i += width) gradient[i] = weights[i] * (gradient[i] - mean);
  }
}

}  // namespace temporal_fast

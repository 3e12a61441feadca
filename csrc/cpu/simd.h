// Vectors of the width this library is compiled for, and exp, sigmoid and tanh on them.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define TF_INLINE inline __attribute__((always_inline))
#define TF_UNROLL _Pragma("GCC unroll 8")

namespace temporal_fast {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <typename T>
struct VectorOf {
  typedef T type __attribute__((vector_size(kVectorBytes)));
};
template <typename T>
using Vec = typename VectorOf<T>::type;
template <typename T>
constexpr int64_t kLanes = kVectorBytes / sizeof(T);

using Floats = Vec<float>;
using Doubles = Vec<double>;

template <typename T>
TF_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

struct AllLanes {
  template <typename T>
  TF_INLINE Vec<T> load(const T* from) const {
    Vec<T> value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
  template <typename T>
  TF_INLINE void store(T* to, Vec<T> value) const {
    std::memcpy(to, &value, sizeof value);
  }
};

// The end of a row: the other lanes read as zero and are never written.
struct FirstLanes {
  int64_t count;

  template <typename T>
  TF_INLINE Vec<T> load(const T* from) const {
#if defined(__AVX512F__)
    return (Vec<T>)_mm512_maskz_loadu_epi32(mask<T>(), from);
#elif defined(__AVX2__)
    return (Vec<T>)_mm256_maskload_ps(reinterpret_cast<const float*>(from), mask<T>());
#else
    Vec<T> value{};
    for (int64_t lane = 0; lane < count; ++lane) value[lane] = from[lane];
    return value;
#endif
  }
  template <typename T>
  TF_INLINE void store(T* to, Vec<T> value) const {
#if defined(__AVX512F__)
    _mm512_mask_storeu_epi32(to, mask<T>(), (__m512i)value);
#else
    // AVX2's masked store takes dozens of cycles on AMD; halving pieces do not.
    const char* from = reinterpret_cast<const char*>(&value);
    TF_UNROLL
    for (int64_t piece = kLanes<T> / 2; piece >= 1; piece /= 2) {
      if (count & piece) {
        std::memcpy(to, from, piece * sizeof(T));
        to += piece;
        from += piece * sizeof(T);
      }
    }
#endif
  }

#if defined(__AVX512F__)
  template <typename T>
  TF_INLINE __mmask16 mask() const {
    return (1u << (count * sizeof(T) / 4)) - 1;
  }
#elif defined(__AVX2__)
  template <typename T>
  TF_INLINE __m256i mask() const {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count * sizeof(T) / 4),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
#endif
};

// Calls body(column, lanes) for each vector of a row, from `column` on.
template <typename T, typename Body>
TF_INLINE void for_each_vector(int64_t width, const Body& body, int64_t column = 0) {
  for (; column + kLanes<T> <= width; column += kLanes<T>) body(column, AllLanes{});
  if (column < width) body(column, FirstLanes{width - column});
}

template <typename T, int kBytes>
TF_INLINE T sum_lanes(const void* lanes) {
  if constexpr (kBytes == 2 * sizeof(T)) {
    T pair[2];
    std::memcpy(pair, lanes, kBytes);
    return pair[0] + pair[1];
  } else {
    typedef T Half __attribute__((vector_size(kBytes / 2)));
    Half low, high;
    std::memcpy(&low, lanes, sizeof low);
    std::memcpy(&high, static_cast<const char*>(lanes) + sizeof low, sizeof high);
    low += high;
    return sum_lanes<T, kBytes / 2>(&low);
  }
}

// e^x = scale * (1 + excess). Keeping the two apart lets tanh stay accurate near zero.
struct Exponential {
  Floats scale, excess;
};

// For |x| <= 87. With x = n ln 2 + r, the excess is the Taylor series of e^r - 1.
TF_INLINE Exponential split_exp(Floats x) {
  // Adding 1.5 * 2^23 rounds to an integer; the 127 in the low bits is the exponent's bias.
  constexpr float kRounder = 12582912.0f + 127.0f;
  const Floats rounded = x * 1.44269504f + kRounder;
  const Floats n = rounded - kRounder;
  const Floats r = (x - n * 0.693359375f) + n * 2.12194440e-4f;
  const Floats square = r * r;
  const Floats low = r * (1.0f / 6) + 0.5f;
  const Floats middle = r * (1.0f / 120) + 1.0f / 24;
  const Floats high = r * (1.0f / 5040) + 1.0f / 720;
  return {(Floats)((Vec<uint32_t>)rounded << 23),
          r + square * (low + square * (middle + square * high))};
}

// NaN passes through.
TF_INLINE Floats clamp(Floats x, float bound) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  return _mm256_min_ps(splat(bound), _mm256_max_ps(splat(-bound), x));
#else
  x = x < -bound ? splat(-bound) : x;
  return x > bound ? splat(bound) : x;
#endif
}

// For x <= 0, as in a softmax.
TF_INLINE Floats exp(Floats x) {
  const Exponential e = split_exp(clamp(x, 87.0f));
  return x < -87.0f ? Floats{} : e.scale * e.excess + e.scale;
}

TF_INLINE Floats sigmoid(Floats x) {
  const Exponential e = split_exp(clamp(-x, 80.0f));
  return 1.0f / (e.scale * e.excess + (e.scale + 1.0f));
}

TF_INLINE Floats tanh(Floats x) {
  const Exponential e = split_exp(clamp(x + x, 20.0f));
  const Floats exp_minus_one = e.scale * e.excess + (e.scale - 1.0f);
  return exp_minus_one / (exp_minus_one + 2.0f);
}

// float64 is for checking gradients, so it takes the standard library's functions.
inline Doubles exp(Doubles x) {
  for (int lane = 0; lane < kLanes<double>; ++lane) x[lane] = std::exp(x[lane]);
  return x;
}

inline Doubles sigmoid(Doubles x) { return 1.0 / (1.0 + exp(-x)); }

inline Doubles tanh(Doubles x) {
  for (int lane = 0; lane < kLanes<double>; ++lane) x[lane] = std::tanh(x[lane]);
  return x;
}

}  // namespace temporal_fast

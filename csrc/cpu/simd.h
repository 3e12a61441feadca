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

// For |x| <= 87. With x = n ln 2 + r, this is 2^n times the Taylor series of e^r.
TF_INLINE Floats exp_in_range(Floats x) {
  // Adding 1.5 * 2^23 rounds to an integer; the 127 in the low bits is the exponent's bias.
  constexpr float kRounder = 12582912.0f + 127.0f;
  const Floats rounded = x * 1.44269504f + kRounder;
  const Floats n = rounded - kRounder;
  const Floats r = (x - n * 0.693359375f) + n * 2.12194440e-4f;
  const Floats square = r * r;
  const Floats low = r * (1.0f / 6) + 0.5f;
  const Floats middle = r * (1.0f / 120) + 1.0f / 24;
  const Floats high = r * (1.0f / 5040) + 1.0f / 720;
  const Floats scale = (Floats)((Vec<uint32_t>)rounded << 23);
  return scale * (r + square * (low + square * (middle + square * high))) + scale;
}

// NaN passes through.
TF_INLINE Floats clamp(Floats x, float bound) {
#if defined(__AVX512F__)
  // The forms without a mask draw a false warning from GCC 12.
  return _mm512_maskz_min_ps(0xffff, splat(bound), _mm512_maskz_max_ps(0xffff, splat(-bound), x));
#elif defined(__AVX2__)
  return _mm256_min_ps(splat(bound), _mm256_max_ps(splat(-bound), x));
#else
  x = x < -bound ? splat(-bound) : x;
  return x > bound ? splat(bound) : x;
#endif
}

// For x <= 0, as in a softmax.
TF_INLINE Floats exp(Floats x) { return x < -87.0f ? Floats{} : exp_in_range(clamp(x, 87.0f)); }

TF_INLINE Floats sigmoid(Floats x) { return 1.0f / (1.0f + exp_in_range(clamp(-x, 80.0f))); }

// A minimax rational fit on [0, 9], within 4e-7 of tanh after rounding. It passes 1 before 11.
TF_INLINE Floats tanh(Floats x) {
  x = clamp(x, 11.0f);
  const Floats z = x * x;
  const Floats p = ((1.33842838e-8f * z + 2.06358174e-5f) * z + 3.49745738e-3f) * z + 0.133826870f;
  const Floats q = ((7.79024629e-7f * z + 3.28851686e-4f) * z + 2.58843598e-2f) * z + 0.467160083f;
  return clamp((p * (z * x) + x) / (q * z + 1.0f), 1.0f);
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

// The two number formats. Each packs a few values into a 32-bit word, and multiplies words by
// words, adding up each word's products in its lane. A tile has kRows rows, and takes kWords a
// turn.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "../simd.h"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace temporal_fast::low_precision {

// Unsigned, so that sums wrap around and shifts are defined.
using Words = Vec<uint32_t>;
using Halves = Vec<uint16_t>;
constexpr int64_t kWordLanes = kLanes<uint32_t>;

// Stores the low bits of each lane.
template <typename Narrow>
TF_INLINE void store_narrowed(Narrow* to, Words words) {
  // GCC would narrow the lanes one by one.
#if defined(__AVX512F__)
  const auto narrowed = [&] {
    if constexpr (sizeof(Narrow) == 1) return _mm512_maskz_cvtepi32_epi8(0xffff, (__m512i)words);
    if constexpr (sizeof(Narrow) == 2) return _mm512_maskz_cvtepi32_epi16(0xffff, (__m512i)words);
  }();
#elif defined(__AVX2__)
  const __m256i low = (__m256i)(words & std::numeric_limits<Narrow>::max());
  __m128i narrowed =
      _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
  if constexpr (sizeof(Narrow) == 1) narrowed = _mm_packus_epi16(narrowed, narrowed);
#else
  typedef Narrow Narrowed __attribute__((vector_size(kWordLanes * sizeof(Narrow))));
  const Narrowed narrowed = __builtin_convertvector(words, Narrowed);
#endif
  std::memcpy(to, &narrowed, kWordLanes * sizeof(Narrow));
}

// Multiplies unsigned by signed bytes, and adds neighbouring products in 16 bits.
TF_INLINE Halves add_pairs(Words inputs, Words weights) {
#if defined(__AVX512F__)
  return (Halves)_mm512_maddubs_epi16((__m512i)inputs, (__m512i)weights);
#elif defined(__AVX2__)
  return (Halves)_mm256_maddubs_epi16((__m256i)inputs, (__m256i)weights);
#else
  const auto even = (Halves)((Vec<int16_t>)((Halves)weights << 8) >> 8);
  const auto odd = (Halves)((Vec<int16_t>)weights >> 8);
  return ((Halves)inputs & 0xff) * even + ((Halves)inputs >> 8) * odd;
#endif
}

// Adds the two signed halves of each word.
TF_INLINE Words add_halves(Halves halves) {
#if defined(__AVX512F__)
  return (Words)_mm512_madd_epi16((__m512i)halves, _mm512_set1_epi16(1));
#elif defined(__AVX2__)
  return (Words)_mm256_madd_epi16((__m256i)halves, _mm256_set1_epi16(1));
#else
  return (Words)(((Vec<int32_t>)((Words)halves << 16) >> 16) + ((Vec<int32_t>)halves >> 16));
#endif
}

// The integer nearest to x * factor, plus `offset`, in the low byte of each lane. The product is
// not rounded first, so that processors with and without a fused multiply-add agree.
TF_INLINE Words scale_to_bytes(Floats x, float factor, int offset) {
  // Adding 1.5 * 2^23 rounds a float to an integer, which lands in the low bits.
  [[maybe_unused]] const Floats rounder = splat(12582912.0f + offset);
#if defined(__AVX512F__)
  return (Words)_mm512_fmadd_ps(x, splat(factor), rounder);
#elif defined(__AVX2__)
  return (Words)_mm256_fmadd_ps(x, splat(factor), rounder);
#elif defined(__aarch64__)
  return (Words)vfmaq_n_f32(rounder, x, factor);
#else
  Words bytes;
  for (int lane = 0; lane < kWordLanes; ++lane) {
    bytes[lane] = std::bit_cast<uint64_t>(double(x[lane]) * factor + (0x1.8p52 + offset));
  }
  return bytes;
#endif
}

// Each round compares lanes that lie `kApart`.
template <int kApart = kWordLanes / 2, size_t... kLane>
TF_INLINE uint32_t largest_lane(Words words, std::index_sequence<kLane...> lanes) {
  const Words other{words[kLane ^ kApart]...};
  words = words > other ? words : other;
  if constexpr (kApart > 1) return largest_lane<kApart / 2>(words, lanes);
  return words[0];
}

// Writes whole vectors. Returns the row's scale, which is NaN if the row holds one.
template <int kOffset>
float encode_bytes(const float* row, int64_t size, uint32_t* words) {
  constexpr float kSmallestRange = 1e-30f;
  constexpr uint32_t kAllButSign = 0x7fffffff;
  // As integers, magnitudes keep their order and NaN is the largest.
  Words largest = splat(std::bit_cast<uint32_t>(kSmallestRange));
  for_each_vector<float>(size, [&](int64_t i, auto lanes) {
    const Words magnitude = (Words)lanes.load(row + i) & kAllButSign;
    largest = magnitude > largest ? magnitude : largest;
  });
  const float range =
      std::bit_cast<float>(largest_lane(largest, std::make_index_sequence<kWordLanes>()));
  const float factor = 127.0f / range;
  for_each_vector<float>(size, [&](int64_t i, auto lanes) {
    store_narrowed(reinterpret_cast<uint8_t*>(words) + i,
                   scale_to_bytes(lanes.load(row + i), factor, kOffset));
  });
  return range / 127.0f;
}

// Inputs lie in [-127, 127] and are stored plus 128, as x86 multiplies unsigned by signed bytes.
// Weights are scaled so that the four products that two words add in 16 bits cannot overflow.
// Every processor then gets the same integers.
struct Int8 {
  using Sum = Words;
  static constexpr int64_t kPerWord = 4;
  static constexpr int kRows = kVectorBytes == 64 ? 4 : 3, kWords = 2, kOffset = 128;
  static constexpr auto encode = encode_bytes<kOffset>;

  static Floats nearest(Floats x) { return (x + 12582912.0f) - 12582912.0f; }

  static Words add_products(Words sum, const Words (&inputs)[2], const Words (&weights)[2]) {
    return sum + add_halves(add_pairs(inputs[0], weights[0]) + add_pairs(inputs[1], weights[1]));
  }

  static Floats to_floats(Words sum, Words start) {
    return __builtin_convertvector((Vec<int32_t>)(sum + start), Floats);
  }
};

// The same sums with a third fewer multiplications, for Zen 1 and 2, which have one multiplier.
// They stay in 16 bits: once modulo 2^16, and once without each term's low byte.
struct NarrowInt8 : Int8 {
  struct Sum {
    Halves wrapped;
    Vec<int16_t> high;
  };
  static constexpr int kRows = 2;
  static constexpr int64_t kMostWords = 256 * kWords;

  static Sum add_products(Sum sum, const Words (&inputs)[2], const Words (&weights)[2]) {
    const Halves term = add_pairs(inputs[0], weights[0]) + add_pairs(inputs[1], weights[1]);
    return {sum.wrapped + term, sum.high + ((Vec<int16_t>)term >> 8)};
  }

  static Floats to_floats(Sum sum, Words start) {
    const Words low = (Words)(sum.wrapped - ((Halves)sum.high << 8));
    return Int8::to_floats((add_halves((Halves)sum.high) << 8) + (low & 0xffff) + (low >> 16),
                           start);
  }
};

struct BFloat16 {
  using Sum = Floats;
  static constexpr int64_t kPerWord = 2;
  static constexpr int kRows = kVectorBytes == 64 ? 4 : 3, kWords = 1, kOffset = 0;

  // To the nearest, ties to even, in the low half of each word.
  static TF_INLINE Words round(Floats values) {
    constexpr uint32_t kNaN = 0x7fc0;
    const Words bits = (Words)values, rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return values == values ? rounded : splat(kNaN);
  }

  static Floats nearest(Floats x) { return (Floats)(round(x) << 16); }

  // Writes whole vectors.
  static float encode(const float* row, int64_t size, uint32_t* words) {
    for_each_vector<float>(size, [&](int64_t i, auto lanes) {
      store_narrowed(reinterpret_cast<uint16_t*>(words) + i, round(lanes.load(row + i)));
    });
    return 1.0f;
  }

  // In the order of the processor's own instruction: the odd value, then the even one.
  static Floats add_products(Floats sum, const Words (&inputs)[1], const Words (&weights)[1]) {
    constexpr uint32_t kHigh = 0xffff0000;
    sum += (Floats)(inputs[0] & kHigh) * (Floats)(weights[0] & kHigh);
    return sum + (Floats)(inputs[0] << 16) * (Floats)(weights[0] << 16);
  }

  static Floats to_floats(Floats sum, Words) { return sum; }
};

// The same products in one instruction, which only some processors of each width have. Assembly
// needs no compiler flag for it, and keeps GCC from storing every sum on every turn of the loop.
#if defined(__AVX512F__)
#define TF_INT8_FEATURE "avx512vnni"
#define TF_INT8_INSTRUCTION "vpdpbusd"
#define TF_BFLOAT16_FEATURE "avx512bf16"
// GCC 11 often comes with an assembler that lacks AVX-VNNI, as on RHEL 9, and Clang before 19
// cannot ask for it. Their builds use plain AVX2, which gives the same integers.
#elif defined(__AVX2__) && (__GNUC__ >= 12 || __clang_major__ >= 19)
#define TF_INT8_FEATURE "avxvnni"
#define TF_INT8_INSTRUCTION "%{vex%} vpdpbusd"
#endif

#ifdef TF_INT8_FEATURE
struct NativeInt8 : Int8 {
  static constexpr int kRows = 6, kWords = 1;

  static Words add_products(Words sum, const Words (&inputs)[1], const Words (&weights)[1]) {
    asm(TF_INT8_INSTRUCTION " %2, %1, %0" : "+v"(sum) : "v"(inputs[0]), "v"(weights[0]));
    return sum;
  }
};
#elif defined(__aarch64__)
#ifdef __ARM_FEATURE_DOTPROD
#define TF_INT8_INSTRUCTION "sdot"
#else
#define TF_INT8_INSTRUCTION ".arch armv8.2-a+dotprod\n\tsdot"
#endif

// Arm multiplies signed by signed bytes, so its inputs need no offset, and the sums are the same.
struct NativeInt8 : Int8 {
  static constexpr int kRows = 5, kWords = 1, kOffset = 0;
  static constexpr auto encode = encode_bytes<kOffset>;

  static Words add_products(Words sum, const Words (&inputs)[1], const Words (&weights)[1]) {
    asm(TF_INT8_INSTRUCTION " %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(inputs[0]), "w"(weights[0]));
    return sum;
  }
};
#endif

#ifdef TF_BFLOAT16_FEATURE
struct NativeBFloat16 : BFloat16 {
  static constexpr int kRows = 6, kWords = 1;

  static Floats add_products(Floats sum, const Words (&inputs)[1], const Words (&weights)[1]) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(inputs[0]), "v"(weights[0]));
    return sum;
  }
};
#endif

}  // namespace temporal_fast::low_precision

// Rows cut into vectors of exact sizes. For short rows that lie side by side, these beat the
// masked vectors of simd.h, whose stores stall the load of the next row.
#pragma once

#include "simd.h"

namespace temporal_fast {

// kCount numbers, a power of two that fits in a vector.
template <typename T, int kCount>
struct Pack {
  typedef T Value __attribute__((vector_size(kCount * sizeof(T))));

  static TF_INLINE Value load(const T* from) {
    Value value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
  static TF_INLINE void store(T* to, Value value) { std::memcpy(to, &value, sizeof value); }
  static TF_INLINE Value splat(T value) { return value - Value{}; }
};

template <typename T>
struct Pack<T, 1> {
  using Value = T;

  static TF_INLINE T load(const T* from) { return *from; }
  static TF_INLINE void store(T* to, T value) { *to = value; }
  static TF_INLINE T splat(T value) { return value; }
};

// Calls body(column, pack) for each pack of a row, from `column` on, the widest first.
template <typename T, int kCount = kLanes<T>, typename Body>
TF_INLINE void for_each_pack(int64_t width, const Body& body, int64_t column = 0) {
  for (; column + kCount <= width; column += kCount) body(column, Pack<T, kCount>{});
  if constexpr (kCount > 1) {
    if (column < width) for_each_pack<T, kCount / 2>(width, body, column);
  }
}

}  // namespace temporal_fast

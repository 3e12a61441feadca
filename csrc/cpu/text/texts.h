// A batch of texts as temporal_fast/text/_compiled.py lays it out, and results of unknown length.
#pragma once

#include <span>
#include <vector>

#include "../parallel.h"

namespace temporal_fast {

template <>
inline constexpr ScalarType kDtype<bool> = ScalarType::Bool;
template <>
inline constexpr ScalarType kDtype<uint8_t> = ScalarType::Byte;
template <>
inline constexpr ScalarType kDtype<int8_t> = ScalarType::Char;
template <>
inline constexpr ScalarType kDtype<int16_t> = ScalarType::Short;
template <>
inline constexpr ScalarType kDtype<uint16_t> = ScalarType::UInt16;
template <>
inline constexpr ScalarType kDtype<int32_t> = ScalarType::Int;
template <>
inline constexpr ScalarType kDtype<uint32_t> = ScalarType::UInt32;

// Python's tests of a character, as bits. In its patterns \w is kAlnum or '_', and \d is kDecimal.
enum CharacterClass : uint8_t {
  kAlpha = 1,
  kDecimal = 2,
  kDigit = 4,
  kAlnum = 8,
  kSpace = 16,
  kUpper = 32,
  kLower = 64,
};

using CodePoints = std::span<const uint32_t>;

class Texts {
 public:
  Texts(const Tensor& codes, const Tensor& bounds, const Tensor& classes)
      : codes_("codes", codes, {kAny}),
        classes_("classes", classes, {kCodePoints}),
        offsets("offsets", bounds, codes_.size(0)) {}

  CodePoints operator[](int64_t text) const {
    return {codes_.data + offsets[text], size_t(offsets.length(text))};
  }
  bool is(uint32_t code, uint8_t any_of) const {
    return code < kCodePoints && (classes_.data[code] & any_of);
  }

 private:
  static constexpr uint32_t kCodePoints = 0x110000;
  Input<uint32_t> codes_;
  Input<uint8_t> classes_;

 public:
  Offsets offsets;
};

// Calls find(i, found) for each of the runs, on all threads; it appends rows of `columns` values to
// `found`. Gives all the rows as [rows, columns], and the offsets of each run's. `width` is the
// work for an entry of a run, as in parallel.h.
template <typename T, typename Find>
std::tuple<Tensor, Tensor> collect_rows(const Offsets& runs, int64_t columns, double width,
                                        const Find& find) {
  const int64_t parts = count_parts((runs.total + runs.count) * width);
  std::vector<std::vector<T>> found(parts);
  const Output<int64_t> offsets({runs.count + 1});
  offsets.data[0] = 0;
  for_each_part(parts, [&](int64_t part) {
    std::vector<T> own;  // on this thread's stack, away from the other threads' cache lines
    const auto [begin, end] = balanced_share(runs.data, runs.count, part, parts);
    for (int64_t i = begin; i < end; ++i) {
      const size_t before = own.size();
      find(i, own);
      offsets.data[i + 1] = (own.size() - before) / columns;
    }
    found[part] = std::move(own);
  });
  for (int64_t i = 0; i < runs.count; ++i) offsets.data[i + 1] += offsets.data[i];
  const Output<T> rows({offsets.data[runs.count], columns});
  T* next = rows.data;
  for (const auto& own : found) next = std::copy(own.begin(), own.end(), next);
  return {rows.tensor, offsets.tensor};
}

}  // namespace temporal_fast

// Declares an op of torch.ops.temporal_fast_text and gives it the function of the same name.
#define TEMPORAL_FAST_TEXT_OP(function, signature)                                                 \
  STABLE_TORCH_LIBRARY_FRAGMENT(temporal_fast_text, library) { library.def(#function signature); } \
  STABLE_TORCH_LIBRARY_IMPL(temporal_fast_text, CPU, library) {                                    \
    library.impl(#function, TORCH_BOX(&function));                                                 \
  }

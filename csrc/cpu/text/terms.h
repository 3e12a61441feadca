// Hashed words and word pairs, as temporal_fast/text/_terms.py defines them.
#pragma once

#include "texts.h"

namespace temporal_fast {

// The low bits of a key. The last two kinds part words, and are no terms.
enum TermKind : uint32_t {
  kLowerWord,
  kCapitalisedWord,
  kNumberWord,
  kLowerPair,
  kMixedPair,
  kMarkedPair,
  kStopMark,
  kParagraphMark,
};
constexpr uint32_t kKindBits = 3, kKindMask = 7;

struct CountedTerm {
  uint32_t key, count, first_word, first_token;
};

struct KnownTerm : CountedTerm {
  uint32_t row;
};

// Rows of uint32, a run of them for each text.
template <typename Row>
class TermRuns {
 public:
  static constexpr int64_t kColumns = sizeof(Row) / sizeof(uint32_t);

  TermRuns(const Tensor& terms, const Tensor& bounds)
      : terms_("terms", terms, {kAny, kColumns}), offsets("offsets", bounds, terms_.size(0)) {}

  std::span<const Row> operator[](int64_t text) const {
    return {reinterpret_cast<const Row*>(terms_.data) + offsets[text],
            size_t(offsets.length(text))};
  }

 private:
  Input<uint32_t> terms_;

 public:
  Offsets offsets;
};

// Calls found(i, row) for each of key(0), ..., key(count - 1) that the sorted table holds. Several
// binary searches go in step, so that their cache misses overlap.
template <typename Key, typename Found>
void find_keys(const Input<uint32_t>& table, int64_t count, const Key& key, const Found& found) {
  constexpr int kInStep = 16;
  const int64_t size = table.size(0);
  for (int64_t first = 0; size && first < count; first += kInStep) {
    uint32_t wanted[kInStep];
    int64_t rows[kInStep] = {};
    for (int i = 0; i < kInStep; ++i) wanted[i] = key(std::min(first + i, count - 1));
    for (int64_t left = size; left > 1; left -= left / 2) {
      const int64_t half = left / 2;
      _Pragma("GCC unroll 16") for (int i = 0; i < kInStep; ++i) {
        rows[i] += half & -int64_t(table.data[rows[i] + half] <= wanted[i]);
      }
    }
    for (int i = 0; i < kInStep && first + i < count; ++i) {
      if (table.data[rows[i]] == wanted[i]) found(first + i, rows[i]);
    }
  }
}

// The entries of one row of a sparse table. Its offsets are too many to check on every call.
inline Range entries_of(const Input<int64_t>& offsets, int64_t row, int64_t num_entries) {
  require(row >= 0 && row + 1 < offsets.size(0), "a term's row", "is outside its table");
  const Range entries{offsets.data[row], offsets.data[row + 1]};
  require(0 <= entries.begin && entries.begin <= entries.end && entries.end <= num_entries,
          "a table's offsets", "are out of range");
  return entries;
}

}  // namespace temporal_fast

// The counts behind the dater's measures of style; see dating/_style.py.
#include "terms.h"

namespace temporal_fast {
namespace {

enum StyleCount {
  kAllWords,
  kMarkedWords,
  kLowerTypes,
  kCommonTypes,
  kOpeningNames,
  kOpeningNameTypes,
  kStyleCounts
};

Tensor style_counts(Tensor codes, Tensor code_offsets, Tensor terms, Tensor offsets, Tensor common,
                    Tensor keys, Tensor values, int64_t opening) {
  const Input<uint32_t> all_codes("codes", codes, {kAny}), common_keys("common", common, {kAny}),
      table("keys", keys, {kAny});
  const Offsets tokens("code_offsets", code_offsets, all_codes.size(0));
  const TermRuns<CountedTerm> texts(terms, offsets);
  require(tokens.count == texts.offsets.count, "code_offsets", "must be of the same texts");
  const Input<float> rows("values", values, {table.size(0), kAny});
  const int64_t width = rows.size(1);
  const Output<double> counts({tokens.count, kStyleCounts + width});
  counts.zero();
  for_each_share(texts.offsets, 32, [&](Range range) {
    std::vector<CountedTerm> words;
    for (int64_t t = range.begin; t < range.end; ++t) {
      double* out = counts.data + t * (kStyleCounts + width);
      words.clear();
      std::ranges::copy_if(texts[t], std::back_inserter(words), [](const CountedTerm& term) {
        return (term.key & kKindMask) <= kNumberWord;
      });
      for (const CountedTerm& word : words) {
        const uint32_t kind = word.key & kKindMask;
        out[kAllWords] += word.count;
        out[kMarkedWords] += kind == kLowerWord ? 0 : word.count;
        out[kLowerTypes] += kind == kLowerWord;
        out[kOpeningNameTypes] += kind == kCapitalisedWord && word.first_word < opening;
      }
      for (int64_t i = tokens[t], seen = 0; i < tokens[t + 1] && seen < opening; ++i) {
        seen += (all_codes.data[i] & kKindMask) < kStopMark;
        out[kOpeningNames] += (all_codes.data[i] & kKindMask) == kCapitalisedWord;
      }
      const auto key = [&](int64_t i) { return words[i].key; };
      find_keys(common_keys, words.size(), key, [&](int64_t, int64_t) { ++out[kCommonTypes]; });
      find_keys(table, words.size(), key, [&](int64_t i, int64_t row) {
        add_scaled_widening(out + kStyleCounts, rows.data + row * width, words[i].count, width);
      });
    }
  });
  return counts.tensor;
}

}  // namespace

TEMPORAL_FAST_TEXT_OP(
    style_counts,
    "(Tensor codes, Tensor code_offsets, Tensor terms, Tensor offsets, Tensor common, "
    "Tensor keys, Tensor values, int opening) -> Tensor")

}  // namespace temporal_fast

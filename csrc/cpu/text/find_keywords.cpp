// Finds the numbers of texts, and the words that are on a list.
#include <algorithm>
#include <array>

#include "texts.h"

namespace temporal_fast {
namespace {

bool is_ascii_digit(uint32_t code) { return code - '0' < 10; }
uint32_t ascii_lower(uint32_t code) { return code | 0x20; }
bool is_ascii_letter(uint32_t code) { return ascii_lower(code) - 'a' < 26; }

// Sorted words in lower case. Most other words are ruled out by their ends and length alone.
class KeywordList {
 public:
  explicit KeywordList(const Texts& words) : words_(words) {
    for (int64_t i = 0; i < words.offsets.count; ++i) {
      if (!words[i].empty()) lengths_[slot(words[i])] |= length_bit(words[i]);
    }
  }

  // The index of a word in any case, or -1.
  int64_t find(CodePoints word) const {
    if (!(lengths_[slot(word)] & length_bit(word))) return -1;
    int64_t low = 0, high = words_.offsets.count;
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      const CodePoints listed = words_[middle];
      if (std::ranges::equal(listed, word, {}, {}, ascii_lower)) return middle;
      if (std::ranges::lexicographical_compare(listed, word, {}, {}, ascii_lower)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return -1;
  }

 private:
  static size_t slot(CodePoints word) { return word.front() % 32 * 32 + word.back() % 32; }
  static uint32_t length_bit(CodePoints word) { return uint32_t{1} << word.size() % 32; }

  const Texts& words_;
  std::array<uint32_t, 32 * 32> lengths_{};
};

std::tuple<Tensor, Tensor> find_keywords(Tensor codes, Tensor offsets, Tensor classes,
                                         Tensor word_codes, Tensor word_offsets,
                                         Tensor word_classes) {
  const Texts texts(codes, offsets, classes), words(word_codes, word_offsets, word_classes);
  const KeywordList list(words);
  return collect_rows<int64_t>(texts.offsets, 3, 4, [&](int64_t t, std::vector<int64_t>& rows) {
    const CodePoints text = texts[t];
    const int64_t size = text.size();
    for (int64_t start = 0, end; start < size; start = end) {
      end = start + 1;
      if (is_ascii_digit(text[start])) {
        while (end < size && is_ascii_digit(text[end])) ++end;
        rows.insert(rows.end(), {start, end, -1});
      } else if (is_ascii_letter(text[start])) {
        while (end < size && is_ascii_letter(text[end])) ++end;
        const int64_t index = list.find(text.subspan(start, end - start));
        if (index >= 0) rows.insert(rows.end(), {start, end, index});
      }
    }
  });
}

}  // namespace

TEMPORAL_FAST_TEXT_OP(find_keywords,
                      "(Tensor codes, Tensor offsets, Tensor classes, Tensor word_codes, "
                      "Tensor word_offsets, Tensor word_classes) -> (Tensor, Tensor)")

}  // namespace temporal_fast

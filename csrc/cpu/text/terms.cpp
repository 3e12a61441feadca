// Splits texts into hashed words, counts their terms, and finds those in tables.
#include "terms.h"

#include <array>
#include <utility>

namespace temporal_fast {
namespace {

// Python hashes a word that is not ASCII, since that takes Unicode's normal forms.
constexpr uint32_t kNotHashed = ~uint32_t(0);

constexpr auto kCrcOfByte = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    table[byte] = crc;
  }
  return table;
}();

// Soft hyphens, zero-width characters and combining accents do not end a word.
bool continues_word(uint32_t code) {
  return code == 0xad || code - 0x200b <= 4 || code == 0x2060 || code - 0x300 < 0x70;
}

bool is_escaped_bracket(CodePoints word) {
  return word.size() == 3 && word[2] == 'B' && (word[0] == 'L' || word[0] == 'R') &&
         (word[1] == 'R' || word[1] == 'S' || word[1] == 'C');
}

// The end and the code of the word at `start`.
std::pair<int64_t, uint32_t> hash_word(const Texts& texts, CodePoints text, int64_t start) {
  const int64_t size = text.size();
  uint32_t crc = ~uint32_t(0), seen = 0;
  int64_t end = start;
  for (; end < size && (texts.is(text[end], kAlnum) || continues_word(text[end])); ++end) {
    seen |= text[end];
    // The bit of lower case is already set in digits.
    crc = (crc >> 8) ^ kCrcOfByte[(crc ^ (text[end] | 0x20)) & 0xff];
  }
  if (seen > 127) return {end, kNotHashed};
  if (is_escaped_bracket(text.subspan(start, end - start))) return {end, kStopMark};
  const uint32_t first = text[start];
  const TermKind kind = first <= '9' ? kNumberWord : first <= 'Z' ? kCapitalisedWord : kLowerWord;
  return {end, (~crc & ~kKindMask) | kind};
}

// The end of the blank line that the line end at `start` opens, or 0.
int64_t blank_line_end(const Texts& texts, CodePoints text, int64_t start) {
  const int64_t size = text.size();
  const uint32_t line_end = text[start];
  int64_t i = start + 1;
  while (i < size && text[i] != '\n' && text[i] != line_end && texts.is(text[i], kSpace)) ++i;
  if (i == size || text[i] != line_end) return 0;
  return line_end == '\r' && i + 1 < size && text[i + 1] == '\n' ? 0 : i + 1;
}

std::tuple<Tensor, Tensor> split_words(Tensor codes, Tensor offsets, Tensor classes) {
  const Texts texts(codes, offsets, classes);
  return collect_rows<uint32_t>(texts.offsets, 3, 8, [&](int64_t t, std::vector<uint32_t>& rows) {
    const CodePoints text = texts[t];
    const int64_t size = text.size();
    require(size <= INT32_MAX, "a text", "has over 2 billion characters");
    for (int64_t start = 0, end; start < size; start = std::max(end, start + 1)) {
      const uint32_t first = text[start];
      uint32_t code = kParagraphMark;
      end = 0;
      if (texts.is(first, kAlnum)) {
        std::tie(end, code) = hash_word(texts, text, start);
      } else if (first == '.' || first == '!' || first == '?' || first == U'…') {
        end = start + 1;
        code = kStopMark;
      } else if (first == '\n' || first == '\r') {
        end = blank_line_end(texts, text, start);
      }
      if (!end) continue;
      for (uint32_t value : {uint32_t(start), uint32_t(end), code}) rows.push_back(value);
    }
  });
}

uint32_t pair_key(uint32_t left, uint32_t right) {
  const uint64_t mixed = (left >> kKindBits) * 0x9e3779b97f4a7c15 + (right >> kKindBits);
  const uint32_t marked = ((left & kKindMask) != kLowerWord) + ((right & kKindMask) != kLowerWord);
  return (mixed * 0xc2b2ae3d27d4eb4f) >> (32 + kKindBits) << kKindBits | (kLowerPair + marked);
}

struct TermUse {
  uint32_t key, word, token;
};

// A stable radix sort by key.
void sort_uses(std::vector<TermUse>& uses, std::vector<TermUse>& scratch) {
  scratch.resize(uses.size());
  for (int shift = 0; shift < 32; shift += 8) {
    size_t next[256] = {}, total = 0;
    for (const TermUse& use : uses) ++next[use.key >> shift & 0xff];
    for (size_t& place : next) total += std::exchange(place, total);
    for (const TermUse& use : uses) scratch[next[use.key >> shift & 0xff]++] = use;
    uses.swap(scratch);
  }
}

std::tuple<Tensor, Tensor> count_terms(Tensor codes, Tensor offsets) {
  const Input<uint32_t> all("codes", codes, {kAny});
  const Offsets texts("offsets", offsets, all.size(0));
  return collect_rows<uint32_t>(texts, 4, 64, [&](int64_t t, std::vector<uint32_t>& rows) {
    const uint32_t* code = all.data + texts[t];
    require(texts.length(t) <= INT32_MAX, "a text", "has over 2 billion words");
    const uint32_t size = texts.length(t);
    const auto is_word = [&](uint32_t i) { return i < size && (code[i] & kKindMask) < kStopMark; };
    std::vector<TermUse> uses, scratch;
    uses.reserve(2 * size_t(size));
    for (uint32_t token = 0, word = 0; token < size; ++token) {
      if (!is_word(token)) continue;
      uses.push_back({code[token], word, token});
      if (is_word(token + 1)) uses.push_back({pair_key(code[token], code[token + 1]), word, token});
      ++word;
    }
    sort_uses(uses, scratch);
    for (size_t first = 0, last = 0; first < uses.size(); first = last) {
      const auto [key, word, token] = uses[first];
      while (last < uses.size() && uses[last].key == key) ++last;
      for (uint32_t value : {key, uint32_t(last - first), word, token}) rows.push_back(value);
    }
  });
}

Tensor find_rows(Tensor table, Tensor keys) {
  const Input<uint32_t> sorted("table", table, {kAny}), wanted("keys", keys, {kAny});
  const Output<int64_t> rows({wanted.size(0)});
  for_each_share(rows.size, 32, [&](Range range) {
    std::fill(rows.data + range.begin, rows.data + range.end, -1);
    find_keys(
        sorted, range.end - range.begin, [&](int64_t i) { return wanted.data[range.begin + i]; },
        [&](int64_t i, int64_t row) { rows.data[range.begin + i] = row; });
  });
  return rows.tensor;
}

std::tuple<Tensor, Tensor> known_terms(Tensor table, Tensor terms, Tensor offsets, int64_t limit) {
  const Input<uint32_t> sorted("table", table, {kAny});
  const TermRuns<CountedTerm> texts(terms, offsets);
  require(limit >= 0, "limit", "is negative");
  return collect_rows<uint32_t>(texts.offsets, 5, 32, [&](int64_t t, std::vector<uint32_t>& rows) {
    const auto own = texts[t];
    std::vector<KnownTerm> known;
    known.reserve(own.size());
    find_keys(
        sorted, own.size(), [&](int64_t i) { return own[i].key; },
        [&](int64_t i, int64_t row) { known.push_back({own[i], uint32_t(row)}); });
    if (int64_t(known.size()) > limit) {
      std::ranges::stable_sort(known, {}, &KnownTerm::first_word);
      known.resize(limit);
    }
    const auto* values = reinterpret_cast<const uint32_t*>(known.data());
    rows.insert(rows.end(), values, values + 5 * known.size());
  });
}

}  // namespace

TEMPORAL_FAST_TEXT_OP(split_words,
                      "(Tensor codes, Tensor offsets, Tensor classes) -> (Tensor, Tensor)")
TEMPORAL_FAST_TEXT_OP(count_terms, "(Tensor codes, Tensor offsets) -> (Tensor, Tensor)")
TEMPORAL_FAST_TEXT_OP(find_rows, "(Tensor table, Tensor keys) -> Tensor")
TEMPORAL_FAST_TEXT_OP(known_terms,
                      "(Tensor table, Tensor terms, Tensor offsets, int limit) -> (Tensor, Tensor)")

}  // namespace temporal_fast

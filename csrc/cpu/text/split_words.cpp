// Finds the words of texts, and the stops and paragraph breaks between them.
#include "texts.h"

namespace temporal_fast {
namespace {

// Soft hyphens, zero-width characters and combining accents do not end a word.
bool continues_word(uint32_t code) {
  return code == 0xad || code - 0x200b <= 4 || code == 0x2060 || code - 0x300 < 0x70;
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
  return collect_rows<int64_t>(texts.offsets, 2, 4, [&](int64_t t, std::vector<int64_t>& spans) {
    const CodePoints text = texts[t];
    const int64_t size = text.size();
    for (int64_t start = 0, end; start < size; start = std::max(end, start + 1)) {
      const uint32_t code = text[start];
      end = 0;
      if (texts.is(code, kAlnum)) {
        end = start + 1;
        while (end < size && (texts.is(text[end], kAlnum) || continues_word(text[end]))) ++end;
      } else if (code == '.' || code == '!' || code == '?' || code == 0x2026) {
        end = start + 1;
      } else if (code == '\n' || code == '\r') {
        end = blank_line_end(texts, text, start);
      }
      if (end) spans.insert(spans.end(), {start, end});
    }
  });
}

}  // namespace

TEMPORAL_FAST_TEXT_OP(split_words,
                      "(Tensor codes, Tensor offsets, Tensor classes) -> (Tensor, Tensor)")

}  // namespace temporal_fast

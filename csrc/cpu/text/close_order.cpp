// Orders events by their dates and then by cues, keeping the order transitive.
#include "texts.h"

namespace temporal_fast {
namespace {

Tensor close_order(Tensor starts_tensor, Tensor cues_tensor) {
  const Input<int64_t> starts("starts", starts_tensor, {kAny, 2});
  const Input<int64_t> cues("cues", cues_tensor, {kAny, 3});
  const int64_t count = starts.size(0), words = (count + 63) / 64;
  // Bit j of row i says that event i starts no later than event j.
  std::vector<uint64_t> rows(count * words), added(words);
  const auto has = [&](int64_t i, int64_t j) { return rows[i * words + j / 64] >> (j % 64) & 1; };
  for (int64_t i = 0; i < count; ++i) {
    const int64_t* one = starts.data + 2 * i;
    for (int64_t j = 0; j < count; ++j) {
      const int64_t* other = starts.data + 2 * j;
      const bool together = one[0] == one[1] && other[0] == other[1] && one[0] == other[0];
      rows[i * words + j / 64] |= uint64_t(i == j || one[1] < other[0] || together) << (j % 64);
    }
  }
  const auto put_before = [&](int64_t first, int64_t second) {
    std::copy_n(rows.begin() + second * words, words, added.begin());
    for (int64_t i = 0; i < count; ++i) {
      if (!has(i, first)) continue;
      for (int64_t w = 0; w < words; ++w) rows[i * words + w] |= added[w];
    }
  };
  for (int64_t c = 0; c < cues.size(0); ++c) {
    const int64_t* cue = cues.data + 3 * c;
    check_range("cues", cue, 2, count);
    if (has(cue[0], cue[1]) || has(cue[1], cue[0])) continue;
    put_before(cue[0], cue[1]);
    if (cue[2]) put_before(cue[1], cue[0]);
  }
  const Output<bool> known({count, count});
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < count; ++j) known.data[i * count + j] = has(i, j);
  }
  return known.tensor;
}

}  // namespace

TEMPORAL_FAST_TEXT_OP(close_order, "(Tensor starts, Tensor cues) -> Tensor")

}  // namespace temporal_fast

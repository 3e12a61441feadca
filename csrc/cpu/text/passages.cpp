// The scores of the dater's passages member; see dating/_members/passages.py.
#include "term_blocks.h"

namespace temporal_fast {
namespace {

// A text's words without their case. The terms are sorted, so a word's forms are neighbours.
void merge_cases(std::span<const CountedTerm> terms, std::vector<CountedTerm>& words) {
  words.clear();
  for (CountedTerm term : terms) {
    if ((term.key & kKindMask) > kNumberWord) continue;
    term.key >>= kKindBits;
    if (words.empty() || words.back().key != term.key) {
      words.push_back(term);
    } else {
      words.back().count += term.count;
      words.back().first_word = std::min(words.back().first_word, term.first_word);
    }
  }
}

// The greatest of a class's cosines and the sum of their fourth powers. Clears the products.
std::pair<float, float> pool_cosines(float* products, const float* norms, int64_t size,
                                     float scale) {
  Floats best{}, powers{};
  for_each_vector<float>(size, [&](int64_t i, auto lanes) {
    const Floats norm = lanewise_max(lanes.load(norms + i), splat(1e-30f));
    const Floats cosines = lanes.load(products + i) * scale / norm, squares = cosines * cosines;
    lanes.store(products + i, Floats{});
    best = lanewise_max(best, cosines);
    powers += squares * squares;
  });
  float greatest = 0;
  for (int lane = 0; lane < kLanes<float>; ++lane) greatest = std::max(greatest, best[lane]);
  return {greatest, sum_of_lanes(powers)};
}

Tensor passage_scores(Tensor terms, Tensor offsets, Tensor keys, Tensor rarity, Tensor word_offsets,
                      Tensor postings, Tensor norms, Tensor class_offsets) {
  const TermRuns<CountedTerm> texts(terms, offsets);
  const Input<uint32_t> table("keys", keys, {kAny});
  const Input<double> rarities("rarity", rarity, {table.size(0)});
  const Input<int64_t> starts("word_offsets", word_offsets, {table.size(0) + 1});
  const Input<int32_t> passages("postings", postings, {kAny});
  const Input<float> lengths("norms", norms, {kAny});
  const Offsets classes("class_offsets", class_offsets, lengths.size(0));
  const int64_t num_postings = passages.size(0);
  int64_t filled = 0;
  for (int64_t c = 0; c < classes.count; ++c) filled += classes.length(c) > 0;

  const Output<float> scores({texts.offsets.count, classes.count, 3});
  scores.zero();
  for_each_share(texts.offsets, 256, [&](Range range) {
    std::vector<float> products(classes.total);
    std::vector<CountedTerm> words;
    std::vector<std::pair<Range, float>> query;
    for (int64_t t = range.begin; t < range.end; ++t) {
      merge_cases(texts[t], words);
      query.clear();
      double squares = 0;
      find_keys(
          table, words.size(), [&](int64_t i) { return words[i].key; },
          [&](int64_t i, int64_t row) {
            const double emphasis =
                (1 + std::log(words[i].count)) * (words[i].first_word < 60 ? 1.5 : 1);
            const double value = emphasis * rarities.data[row];
            squares += value * value;
            query.emplace_back(entries_of(starts, row, num_postings), value * rarities.data[row]);
            __builtin_prefetch(passages.data + query.back().first.begin);
          });
      for (const auto& [entries, weight] : query) {
        for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
          const size_t passage = passages.data[entry];
          if (passage >= products.size()) require(false, "postings", "are out of range");
          products[passage] += weight;
        }
      }
      if (squares == 0) continue;
      for (int64_t c = 0; c < classes.count; ++c) {
        float* out = scores.data + (t * classes.count + c) * 3;
        if (const int64_t size = classes.length(c)) {
          const auto [best, powers] =
              pool_cosines(products.data() + classes[c], lengths.data + classes[c], size,
                           1 / std::sqrt(squares));
          out[0] = best;
          out[1] = std::sqrt(std::sqrt(double(powers) / size * classes.total / filled));
        }
        out[2] = std::log(out[1] + 0.02f);
      }
    }
  });
  return scores.tensor;
}

}  // namespace

TEMPORAL_FAST_TEXT_OP(
    passage_scores,
    "(Tensor terms, Tensor offsets, Tensor keys, Tensor rarity, Tensor word_offsets, "
    "Tensor postings, Tensor norms, Tensor class_offsets) -> Tensor")

}  // namespace temporal_fast

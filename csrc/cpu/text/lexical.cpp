// The scores of the dater's lexical member; see dating/_members/lexical/scoring.py.
#include <array>

#include "term_blocks.h"

namespace temporal_fast {
namespace {

class LexicalScorer {
 public:
  static constexpr int64_t kBands = 4, kGroups = 4 * kBands, kSpreads = 3;
  static constexpr int64_t kChannels = 1 + kGroups * kSpreads;

  LexicalScorer(const CountTable& table, const int32_t* levels, const Input<int64_t>& bins,
                const float* shares, const float* factors, double num_documents, double step)
      : table_(table),
        levels_(levels),
        shares_(shares),
        factors_(factors),
        num_documents_(num_documents),
        step_(step),
        classes_(bins.size(0)),
        spreaders_{Spreader(bins, 1, 0), Spreader(bins, 3, 0)},
        counts_(classes_),
        spread_(classes_),
        sums_(kSpreads * classes_),
        linear_(classes_) {}

  // Writes [classes, channels].
  void score(std::span<const KnownTerm> terms, float* scores) {
    std::fill_n(scores, classes_ * kChannels, 0.0f);
    std::ranges::fill(linear_, 0.0);
    squares_ = 0;
    sort_into_groups(terms);
    const double size = terms.size();
    const float damping = std::sqrt(std::min(size, 2000.0)) / std::max(size, 1.0);
    for (int64_t group = 0; group < kGroups; ++group) {
      if (groups_[group].empty()) continue;
      std::ranges::fill(sums_, Floats{});
      for_each_block({0, int64_t(groups_[group].size())}, kBlockTerms,
                     [&](int64_t first, int64_t count) {
                       add_block(std::span(groups_[group]).subspan(first, count));
                     });
      for (int64_t spread = 0; spread < kSpreads; ++spread) {
        for (int64_t c = 0; c < classes_; ++c) {
          scores[c * kChannels + 1 + group * kSpreads + spread] =
              sum_of_lanes(sums_[spread * classes_ + c]) * damping;
        }
      }
    }
    const double scale = step_ / std::max(std::sqrt(squares_), 1e-12);
    for (int64_t c = 0; c < classes_; ++c) scores[c * kChannels] = linear_[c] * scale;
  }

 private:
  struct GroupedTerm {
    const KnownTerm* term;
    float frequency;
  };

  void sort_into_groups(std::span<const KnownTerm> terms) {
    constexpr int kFamilyOfKind[] = {0, 1, 1, 2, 3, 3, 3, 3};
    constexpr size_t kAhead = 4;
    for (auto& group : groups_) group.clear();
    for (size_t i = 0; i < terms.size(); ++i) {
      if (i + kAhead < terms.size()) table_.prefetch_row(terms[i + kAhead].row);
      const auto [begin, end] = table_.entries(terms[i].row);
      prefetch(levels_ + begin, end - begin);
      uint64_t total = 0;
      for (int64_t entry = begin; entry < end; ++entry) total += table_.counts.data[entry];
      const int band = (total > 1) + (total > 8) + (total > 100);
      groups_[kFamilyOfKind[terms[i].key & kKindMask] * kBands + band].push_back(
          {&terms[i], float(std::max<uint64_t>(total, 1))});
    }
  }

  void add_block(std::span<const GroupedTerm> block) {
    std::ranges::fill(counts_, Floats{});
    for (size_t lane = 0; lane < block.size(); ++lane) {
      table_.write_lane(block[lane].term->row, counts_, lane);
    }
    for (int64_t spread = 0; spread < kSpreads; ++spread) {
      if (spread) spreaders_[spread - 1].spread(counts_, spread_);
      const TermColumns& near = spread ? spread_ : counts_;
      for (int64_t c = 0, i = spread * classes_; c < classes_; ++c, ++i) {
        sums_[i] += log_of_positive(near[c] * factors_[i] + 1.0f);
      }
    }
    const Floats values = term_values(block);
    double* linear = linear_.data();
    for (size_t lane = 0; lane < block.size(); ++lane) {
      const double value = values[lane];
      squares_ += value * value;
      table_.for_each_entry(block[lane].term->row, classes_, [&](int64_t entry, size_t c, float) {
        linear[c] += levels_[entry] * value;
      });
    }
  }

  // The block's entries of the document's vector, before that is scaled to unit length.
  Floats term_values(std::span<const GroupedTerm> block) const {
    constexpr float kScaleOfKind[] = {1.0f, 1.5f, 1.5f, 0.7f, 1.0f, 1.2f, 0, 0};
    Floats frequencies = splat(1.0f), occurrences = splat(1.0f), scales{}, divergence{};
    for (size_t lane = 0; lane < block.size(); ++lane) {
      frequencies[lane] = block[lane].frequency;
      occurrences[lane] = block[lane].term->count;
      scales[lane] = kScaleOfKind[block[lane].term->key & kKindMask];
    }
    for (int64_t c = 0; c < classes_; ++c) {
      const Floats share = (counts_[c] + 2 * shares_[c]) / (frequencies + 2.0f);
      divergence += share * log_of_positive(share / shares_[c]);
    }
    const Floats peakedness =
        exp_in_range(0.3f * log_of_positive(lanewise_max(divergence, splat(1e-6f))));
    const Floats rarity = log_of_positive(num_documents_ / frequencies) + 1.0f;
    return (1.0f + 0.5f * log_of_positive(occurrences)) * peakedness * rarity * scales;
  }

  const CountTable& table_;
  const int32_t* levels_;
  const float *shares_, *factors_;
  float num_documents_;
  double step_, squares_ = 0;
  int64_t classes_;
  std::array<Spreader, kSpreads - 1> spreaders_;
  std::array<std::vector<GroupedTerm>, kGroups> groups_;
  TermColumns counts_, spread_, sums_;
  std::vector<double> linear_;
};

Tensor lexical_scores(Tensor known, Tensor offsets, std::vector<Tensor> table, Tensor levels,
                      Tensor bins, Tensor shares, Tensor factors, int64_t num_documents,
                      double step) {
  const TermRuns<KnownTerm> texts(known, offsets);
  const CountTable counts(table, 0);
  const Input<int32_t> weights("levels", levels, {counts.size});
  const Input<int64_t> class_bins("bins", bins, {kAny});
  const int64_t classes = class_bins.size(0), size = classes * LexicalScorer::kChannels;
  const Input<float> class_shares("shares", shares, {classes}),
      class_factors("factors", factors, {LexicalScorer::kSpreads, classes});
  const Output<float> scores({texts.offsets.count, classes, LexicalScorer::kChannels});
  for_each_share(texts.offsets, 16.0 * classes, [&](Range range) {
    LexicalScorer scorer(counts, weights.data, class_bins, class_shares.data, class_factors.data,
                         num_documents, step);
    for (int64_t t = range.begin; t < range.end; ++t)
      scorer.score(texts[t], scores.data + t * size);
  });
  return scores.tensor;
}

}  // namespace

TEMPORAL_FAST_TEXT_OP(lexical_scores,
                      "(Tensor known, Tensor offsets, Tensor[] table, Tensor levels, Tensor bins, "
                      "Tensor shares, Tensor factors, int num_documents, float step) -> Tensor")

}  // namespace temporal_fast

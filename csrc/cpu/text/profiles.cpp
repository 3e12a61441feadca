// The year profiles of terms; see dating/_members/profiles/views.py. A term's [views, classes] log
// ratios stay in the cache, and only their features, weighted sums or gradients are written.
#include <array>

#include "term_blocks.h"

namespace temporal_fast {
namespace {

enum ProfileView { kSameYear, kNearYears, kSamePeriod, kFirstUse, kLastUse, kProfileViews };

struct ProfileInputs {
  ProfileInputs(const Tensor& known, const Tensor& offsets, const std::vector<Tensor>& tables,
                const Tensor& class_bins, const Tensor& class_shares, const MaybeTensor& held_out)
      : texts(known, offsets),
        by_class(tables, 0),
        by_source(tables, 3),
        bins("bins", class_bins, {kAny}),
        classes(bins.size(0)),
        shares("shares", class_shares, {kAny, classes}),
        sources(shares.size(0)),
        left_out("left_out", held_out, {texts.offsets.count}) {
    require(classes > 0, "bins", "is empty");
    if (!left_out.given()) return;
    check_range("left_out", left_out.data, texts.offsets.count, sources);
    by_source_and_class.emplace(tables, 6);
  }

  TermRuns<KnownTerm> texts;
  CountTable by_class, by_source;
  std::optional<CountTable> by_source_and_class;
  Input<int64_t> bins;
  int64_t classes;
  Input<float> shares;
  int64_t sources;
  Input<int64_t> left_out;
};

class ProfileBlock {
 public:
  explicit ProfileBlock(const ProfileInputs& in)
      : by_class(in.classes),
        by_source(in.sources),
        in_(in),
        expected_(in.classes),
        ratios_(in.classes),
        scratch_(in.classes),
        spreaders_{Spreader(in.bins, 1, 1e-6), Spreader(in.bins, 4, 1e-6)} {}

  // Loads each block of a text's terms, and calls body(first, count). Spare lanes have ratios of 1.
  template <typename Body>
  void for_each_of(int64_t text, const Body& body) {
    const auto terms = in_.texts[text];
    const int64_t size = terms.size();
    for_each_block({0, size}, kBlockTerms, [&](int64_t first, int64_t count) {
      std::ranges::fill(by_class, Floats{});
      std::ranges::fill(by_source, Floats{});
      for (int64_t lane = 0; lane < count; ++lane) {
        const int64_t ahead = terms[std::min(first + lane + 4, size - 1)].row;
        in_.by_class.prefetch_row(ahead);
        in_.by_source.prefetch_row(ahead);
        load_term(text, terms[first + lane].row, lane);
      }
      expect_counts();
      body(first, count);
    });
  }

  // For each class, the documents with the term over those that its sources' rates predict.
  const TermColumns& ratios(int view) {
    constexpr float kPseudoCounts[kProfileViews] = {0.3f, 0.5f, 1.0f, 0.5f, 1.0f};
    const float pseudo = kPseudoCounts[view];
    const int64_t size = in_.classes;
    const auto divide = [&](const TermColumns& seen, const TermColumns& expected) {
      for (int64_t c = 0; c < size; ++c) ratios_[c] = (seen[c] + pseudo) / (expected[c] + pseudo);
    };
    if (view == kSameYear) {
      divide(by_class, expected_);
    } else if (view < kFirstUse) {
      spreaders_[view - kNearYears].spread(by_class, ratios_);
      spreaders_[view - kNearYears].spread(expected_, scratch_);
      divide(ratios_, scratch_);
    } else {
      const auto at = [=](int64_t i) { return view == kFirstUse ? i : size - 1 - i; };
      Floats seen = splat(pseudo), expected = seen;
      for (int64_t i = 0; i < size; ++i) {
        ratios_[at(i)] = (seen += by_class[at(i)]) / (expected += expected_[at(i)]);
      }
      Floats least = ratios_[at(size - 1)];
      for (int64_t i = size - 1; i >= 0; --i)
        ratios_[at(i)] = least = lanewise_min(least, ratios_[at(i)]);
    }
    return ratios_;
  }

  TermColumns by_class, by_source;

 private:
  void load_term(int64_t text, int64_t row, int64_t lane) {
    in_.by_class.write_lane(row, by_class, lane);
    in_.by_source.write_lane(row, by_source, lane);
    if (!in_.left_out.given()) return;
    const int64_t source = in_.left_out.data[text];
    by_source[source][lane] = 0;
    in_.by_source_and_class->for_each_entry(
        row * in_.sources + source, in_.classes,
        [&](int64_t, size_t c, float count) { by_class[c][lane] -= count; });
  }

  void expect_counts() {
    constexpr int64_t kTile = 8;
    const int64_t size = in_.classes;
    const auto tile = [&]<int64_t kWidth>(int64_t first) {
      Floats sums[kWidth] = {};
      for (int64_t s = 0; s < in_.sources; ++s) {
        const float* shares = in_.shares.data + s * size + first;
        TF_UNROLL
        for (int64_t i = 0; i < kWidth; ++i) sums[i] += by_source[s] * shares[i];
      }
      TF_UNROLL
      for (int64_t i = 0; i < kWidth; ++i) expected_[first + i] = sums[i];
    };
    int64_t c = 0;
    for (; c + kTile <= size; c += kTile) tile.operator()<kTile>(c);
    for (; c < size; ++c) tile.operator()<1>(c);
  }

  const ProfileInputs& in_;
  TermColumns expected_, ratios_, scratch_;
  std::array<Spreader, 2> spreaders_;
};

template <typename Body>
void for_each_profiled_text(const ProfileInputs& in, const Body& body) {
  for_each_share(in.texts.offsets, 16.0 * in.classes, [&](Range range) {
    ProfileBlock block(in);
    for (int64_t text = range.begin; text < range.end; ++text) body(text, block);
  });
}

constexpr int64_t kKindFeatures = kMarkedPair + 1, kCountFeatures = 9;

void write_profile_features(ProfileBlock& block, std::span<const KnownTerm> terms, float* out) {
  const int64_t sources = block.by_source.size(), classes = block.by_class.size();
  Floats total{}, used{}, most{}, mean{}, peak = splat(-INFINITY);
  for (const Floats& count : block.by_source) {
    total += count;
    used += count > 0 ? splat(1.0f) : Floats{};
    most = lanewise_max(most, count);
  }
  total = lanewise_max(total, splat(1.0f));
  const TermColumns& near = block.ratios(kNearYears);
  for (int64_t c = 0; c < classes; ++c) {
    const Floats value = log_of_positive(near[c]);
    mean += block.by_class[c] * value;
    peak = lanewise_max(peak, value);
  }
  Floats occurrences = splat(1.0f), places = occurrences;
  for (size_t lane = 0; lane < terms.size(); ++lane) {
    occurrences[lane] = terms[lane].count;
    places[lane] += terms[lane].first_word;
  }
  const auto scaled = [](Floats x) { return log_of_positive(x) / 3.0f; };
  const Floats first_use = block.ratios(kFirstUse).front(),
               last_use = block.ratios(kLastUse).back();
  const Floats features[kCountFeatures] = {scaled(total),       scaled(occurrences), scaled(places),
                                           scaled(used + 1.0f), mean / total,        peak,
                                           scaled(first_use),   scaled(last_use),    most / total};
  for (Floats& count : block.by_source) count /= total;
  for (size_t lane = 0; lane < terms.size(); ++lane) {
    for (uint32_t kind = 0; kind < kKindFeatures; ++kind)
      *out++ = (terms[lane].key & kKindMask) == kind;
    for (const Floats& feature : features) *out++ = feature[lane];
    for (int64_t s = 0; s < sources; ++s) *out++ = block.by_source[s][lane];
  }
}

Tensor profile_features(Tensor known, Tensor offsets, std::vector<Tensor> tables, Tensor bins,
                        Tensor shares, MaybeTensor left_out) {
  const ProfileInputs in(known, offsets, tables, bins, shares, left_out);
  const int64_t width = kKindFeatures + kCountFeatures + in.sources;
  const Output<float> features({in.texts.offsets.total, width});
  for_each_profiled_text(in, [&](int64_t text, ProfileBlock& block) {
    block.for_each_of(text, [&](int64_t first, int64_t count) {
      write_profile_features(block, in.texts[text].subspan(first, count),
                             features.data + (in.texts.offsets[text] + first) * width);
    });
  });
  return features.tensor;
}

Tensor profile_sums(Tensor known, Tensor offsets, std::vector<Tensor> tables, Tensor bins,
                    Tensor shares, MaybeTensor left_out, Tensor weights) {
  const ProfileInputs in(known, offsets, tables, bins, shares, left_out);
  const Input<float> all_weights("weights", weights, {in.texts.offsets.total, kProfileViews});
  const int64_t size = in.classes * kProfileViews;
  const Output<float> scores({in.texts.offsets.count, in.classes, kProfileViews});
  for_each_profiled_text(in, [&](int64_t text, ProfileBlock& block) {
    TermColumns sums(size);
    block.for_each_of(text, [&](int64_t first, int64_t count) {
      const float* own = all_weights.data + (in.texts.offsets[text] + first) * kProfileViews;
      for (int view = 0; view < kProfileViews; ++view) {
        Floats weight{};
        for (int64_t lane = 0; lane < count; ++lane)
          weight[lane] = own[lane * kProfileViews + view];
        Floats* sum = sums.data() + view * in.classes;
        for (const Floats& ratio : block.ratios(view)) *sum++ += weight * log_of_positive(ratio);
      }
    });
    for (int64_t i = 0; i < size; ++i) {
      scores.data[text * size + i] =
          sum_of_lanes(sums[i % kProfileViews * in.classes + i / kProfileViews]);
    }
  });
  return scores.tensor;
}

Tensor profile_sums_backward(Tensor known, Tensor offsets, std::vector<Tensor> tables, Tensor bins,
                             Tensor shares, MaybeTensor left_out, Tensor grad) {
  const ProfileInputs in(known, offsets, tables, bins, shares, left_out);
  const Input<float> grads("grad", grad, {in.texts.offsets.count, in.classes, kProfileViews});
  const Output<float> grad_weights({in.texts.offsets.total, kProfileViews});
  for_each_profiled_text(in, [&](int64_t text, ProfileBlock& block) {
    const float* own = grads.data + text * in.classes * kProfileViews;
    block.for_each_of(text, [&](int64_t first, int64_t count) {
      float* out = grad_weights.data + (in.texts.offsets[text] + first) * kProfileViews;
      for (int view = 0; view < kProfileViews; ++view) {
        const TermColumns& ratios = block.ratios(view);
        Floats sum{};
        for (int64_t c = 0; c < in.classes; ++c)
          sum += own[c * kProfileViews + view] * log_of_positive(ratios[c]);
        for (int64_t lane = 0; lane < count; ++lane) out[lane * kProfileViews + view] = sum[lane];
      }
    });
  });
  return grad_weights.tensor;
}

}  // namespace

#define TEMPORAL_FAST_PROFILE_INPUTS \
  "(Tensor known, Tensor offsets, Tensor[] tables, Tensor bins, Tensor shares, Tensor? left_out"
TEMPORAL_FAST_TEXT_OP(profile_features, TEMPORAL_FAST_PROFILE_INPUTS ") -> Tensor")
TEMPORAL_FAST_TEXT_OP(profile_sums, TEMPORAL_FAST_PROFILE_INPUTS ", Tensor weights) -> Tensor")
TEMPORAL_FAST_TEXT_OP(profile_sums_backward,
                      TEMPORAL_FAST_PROFILE_INPUTS ", Tensor grad) -> Tensor")

}  // namespace temporal_fast

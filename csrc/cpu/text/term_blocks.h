// Counts by class for a block of terms. Each term takes one lane of a vector, so that sums and
// minima that run along the classes are vector operations.
#pragma once

#include "terms.h"

namespace temporal_fast {

constexpr int64_t kBlockTerms = kLanes<float>;
using TermColumns = std::vector<Floats>;

// For positive normal x = 2^n (1 + f): n ln 2, plus the polynomial of the Cephes library in f.
TF_INLINE Floats log_of_positive(Floats x) {
  const Vec<int32_t> bits = (Vec<int32_t>)x, n = (bits - 0x3f3504f3) >> 23;
  const Floats f = (Floats)((Vec<uint32_t>)bits - ((Vec<uint32_t>)n << 23)) - 1.0f;
  const Floats f2 = f * f, f4 = f2 * f2;
  const Floats low =
      (2.0000714765e-1f * f2 + 3.3333331174e-1f) - f * (1.6668057665e-1f * f2 + 2.4999993993e-1f);
  const Floats high =
      (1.1676998740e-1f * f2 + 1.4249322787e-1f) - f * (1.1514610310e-1f * f2 + 1.2420140846e-1f);
  const Floats series = low + f4 * (high + f4 * 7.0376836292e-2f);
  return __builtin_convertvector(n, Floats) * 0.693147181f + (f + f2 * (f * series - 0.5f));
}

TF_INLINE Floats lanewise_min(Floats a, Floats b) { return a < b ? a : b; }
TF_INLINE Floats lanewise_max(Floats a, Floats b) { return a > b ? a : b; }
TF_INLINE float sum_of_lanes(Floats x) { return sum_lanes<float, kVectorBytes>(&x); }

// A TermTable, given as its offsets, columns and counts from tensors[first] on.
class CountTable {
 public:
  CountTable(const std::vector<Tensor>& tensors, size_t first)
      : offsets_("a table's offsets", tensors.at(first), {kAny}),
        columns("a table's columns", tensors.at(first + 1), {kAny}),
        counts("a table's counts", tensors.at(first + 2), {columns.size(0)}),
        size(columns.size(0)) {}

  Range entries(int64_t row) const { return entries_of(offsets_, row, size); }

  void prefetch_row(int64_t row) const {
    const auto [begin, end] = entries(row);
    prefetch(columns.data + begin, end - begin);
    prefetch(counts.data + begin, end - begin);
  }

  // Calls body(entry, column, count) along a row of a table that is `width` columns wide.
  template <typename Body>
  TF_INLINE void for_each_entry(int64_t row, size_t width, const Body& body) const {
    const auto [begin, end] = entries(row);
    const uint32_t *column = columns.data, *count = counts.data;
    for (int64_t entry = begin; entry < end; ++entry) {
      if (column[entry] >= width) require(false, "a table's column", "is out of range");
      body(entry, column[entry], float(count[entry]));
    }
  }

  void write_lane(int64_t row, TermColumns& block, int64_t lane) const {
    float* to = reinterpret_cast<float*>(block.data()) + lane;
    for_each_entry(row, block.size(),
                   [=](int64_t, size_t column, float count) { to[column * kBlockTerms] = count; });
  }

 private:
  Input<int64_t> offsets_;

 public:
  Input<uint32_t> columns, counts;
  int64_t size;
};

// Multiplies by the matrix exp(-|bins[i] - bins[j]| / scale) in linear time, as a decaying sum from
// each end. Entries below `floor` count as zero, so what lies that far off is taken out again.
class Spreader {
 public:
  Spreader(const Input<int64_t>& bins, double scale, double floor)
      : size_(bins.size(0)), steps_(size_), rising_(size_), falling_(size_) {
    const auto nearness = [&](int64_t i, int64_t j) {
      return std::exp(-std::abs(double(bins.data[i]) - double(bins.data[j])) / scale);
    };
    // Denormal numbers are slow.
    const auto weight = [&](int64_t i, int64_t j) {
      return j < 0 || j >= size_ || nearness(i, j) < 1e-15 ? 0.0f : float(nearness(i, j));
    };
    for (int64_t i = 0, below = -1, above = 0; i < size_; ++i) {
      while (below + 1 < i && nearness(i, below + 1) < floor) ++below;
      while (above < size_ && (above <= i || nearness(i, above) >= floor)) ++above;
      steps_[i] = {weight(i, i - 1),
                   weight(i, i + 1),
                   weight(i, below),
                   weight(i, above),
                   std::max<int64_t>(below, 0),
                   std::min(above, size_ - 1)};
    }
  }

  void spread(const TermColumns& counts, TermColumns& out) {
    constexpr float kLeast = 1e-20f;
    Floats up{}, down{};
    for (int64_t i = 0, j = size_ - 1; i < size_; ++i, --j) {
      rising_[i] = up = up * steps_[i].from_last + (counts[i] + kLeast);
      falling_[j] = down = down * steps_[j].from_next + (counts[j] + kLeast);
    }
    for (int64_t i = 0; i < size_; ++i) {
      const Step& step = steps_[i];
      out[i] = (rising_[i] - rising_[step.below] * step.from_below) - counts[i] +
               (falling_[i] - falling_[step.above] * step.from_above);
    }
  }

 private:
  struct Step {
    float from_last, from_next, from_below, from_above;
    int64_t below, above;
  };
  int64_t size_;
  std::vector<Step> steps_;
  TermColumns rising_, falling_;
};

}  // namespace temporal_fast

// The softmax over rows that share an index. For one call, sorting would cost more than it saves,
// so the rows are read in order, against tables of one row a group.
#include "edge_softmax.h"

namespace temporal_fast {
namespace {

// Which group each row of a [count, heads] array belongs to.
class Groups {
 public:
  // A negative `limit` allows any number of groups.
  Groups(const Tensor& tensor, int64_t count, int64_t limit)
      : index_("index", tensor, {count}), count_(count) {
    constexpr int64_t kLargestCount = int64_t(1) << 36;
    check_range("index", index_.data, count,
                limit < 0 ? kLargestCount : std::min(limit, kLargestCount));
    for (int64_t row = 0; row < count; ++row) size_ = std::max(size_, index_.data[row] + 1);
  }

  template <typename T>
  Output<T> table(int64_t heads, T value) const {
    const Output<T> filled({size_, heads});
    std::fill_n(filled.data, filled.size, value);
    return filled;
  }

  // Calls body(entry, table entry) for the given rows of the given groups, in order.
  template <typename T, typename Body>
  TF_INLINE void for_each_entry(Range rows, Range groups, int64_t heads, const T* table,
                                const Body& body) const {
    const int64_t* index = index_.data;
    if (heads == 1) {
      for (int64_t row = rows.begin; row < rows.end; ++row) body(row, index[row]);
      return;
    }
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t group = index[row];
      __builtin_prefetch(table + index[std::min(row + kRowsAhead, count_ - 1)] * heads);
      if (group < groups.begin || group >= groups.end) continue;
      for (int64_t head = 0; head < heads; ++head) body(row * heads + head, group * heads + head);
    }
  }

  // For a body that writes the table. Each group has one thread, so its order is fixed.
  template <typename T, typename Body>
  void reduce(int64_t heads, const T* table, const Body& body) const {
    // Every thread scans the whole index, which only wide rows repay.
    constexpr int64_t kLeastHeads = 8;
    const int64_t parts = heads < kLeastHeads ? 1 : count_parts(double(count_) * heads);
    for_each_part(parts, [&](int64_t part) {
      for_each_entry({0, count_}, even_share(size_, part, parts), heads, table, body);
    });
  }

  // For a body that reads the table. Calls finish(entries) on blocks that are still in cache.
  template <typename T, typename Body, typename Finish>
  void map(int64_t heads, const T* table, const Body& body, const Finish& finish) const {
    for_each_share(count_, heads * kSoftmaxWork, [&](Range share) {
      for_each_block(share, kPieceLength, [&](int64_t first, int64_t count) {
        for_each_entry({first, first + count}, {0, size_}, heads, table, body);
        finish(Range{first * heads, (first + count) * heads});
      });
    });
  }

 private:
  const Input<int64_t> index_;
  int64_t count_, size_ = 0;
};

Tensor grouped_softmax(Tensor scores_tensor, Tensor index, int64_t num_groups) {
  return with_float_type(scores_tensor, [&]<typename T>() {
    const Input<T> input("scores", scores_tensor, {kAny, kAny});
    const int64_t heads = input.size(1);
    const Groups groups(index, input.size(0), num_groups);
    const Output<T> output({input.size(0), heads});
    // A finite floor leaves scores of -inf as they are.
    const Output<T> top_table = groups.table(heads, std::numeric_limits<T>::lowest());
    const Output<double> total_table = groups.table(heads, 0.0);
    const T* scores = input.data;
    T *weights = output.data, *tops = top_table.data, *scales = tops;
    double* totals = total_table.data;

    groups.reduce(heads, tops,
                  [=](int64_t i, int64_t g) { tops[g] = std::max(tops[g], scores[i]); });
    groups.map(
        heads, tops, [=](int64_t i, int64_t g) { weights[i] = scores[i] - tops[g]; },
        [=](Range entries) { exponentiate(weights + entries.begin, entries.end - entries.begin); });
    groups.reduce(heads, totals, [=](int64_t i, int64_t g) { totals[g] += weights[i]; });
    for (int64_t g = 0; g < total_table.size; ++g) scales[g] = totals[g] == 0 ? 0 : 1 / totals[g];
    groups.map(heads, scales, [=](int64_t i, int64_t g) { weights[i] *= scales[g]; }, [](Range) {});
    return output.tensor;
  });
}

Tensor grouped_softmax_backward(Tensor grad_tensor, Tensor weights_tensor, Tensor index,
                                int64_t num_groups) {
  return with_float_type(weights_tensor, [&]<typename T>() {
    const Input<T> saved("weights", weights_tensor, {kAny, kAny});
    const int64_t count = saved.size(0), heads = saved.size(1);
    const Input<T> given("grad_weights", grad_tensor, {count, heads});
    const Groups groups(index, count, num_groups);
    const Output<T> output({count, heads});
    const Output<double> mean_table = groups.table(heads, 0.0);
    const T *weights = saved.data, *grad = given.data;
    T* grad_scores = output.data;
    double* means = mean_table.data;

    groups.reduce(heads, means, [=](int64_t i, int64_t g) { means[g] += weights[i] * grad[i]; });
    groups.map(
        heads, means,
        [=](int64_t i, int64_t g) { grad_scores[i] = weights[i] * (grad[i] - T(means[g])); },
        [](Range) {});
    return output.tensor;
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("softmax", TORCH_BOX(&grouped_softmax));
  library.impl("softmax_backward", TORCH_BOX(&grouped_softmax_backward));
}

}  // namespace temporal_fast

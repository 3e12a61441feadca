// Splits work among torch's threads. The split depends only on the input and the thread count,
// and partial sums are added in a fixed order, so every run gives the same bits.
#pragma once

#include <exception>
#include <vector>

#include "rows.h"
#include "tensors.h"

namespace temporal_fast {

// `work` is a rough count of multiply-adds; small jobs are not worth waking a thread for.
inline int64_t count_parts(double work) {
  constexpr double kLeastWork = 32768;
  return std::clamp<double>(work / kLeastWork, 1, torch::stable::get_num_threads());
}

template <typename Body>
void for_each_part(int64_t parts, const Body& body) {
  if (parts == 1) return body(0);
  // An exception must not cross the C boundary of the thread pool.
  std::vector<std::exception_ptr> errors(parts);
  torch::stable::parallel_for(0, parts, 1, [&](int64_t begin, int64_t end) {
    try {
      for (int64_t part = begin; part < end; ++part) body(part);
    } catch (...) {
      errors[begin] = std::current_exception();
    }
  });
  for (const auto& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

struct Range {
  int64_t begin, end;
};

// Calls body(first, count) for blocks of at most `size` entries.
template <typename Body>
void for_each_block(Range range, int64_t size, const Body& body) {
  for (int64_t first = range.begin; first < range.end; first += size) {
    body(first, std::min(size, range.end - first));
  }
}

inline Range even_share(int64_t count, int64_t part, int64_t parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

// A share of whole runs, each costing its length and one more.
inline Range balanced_share(const int64_t* offsets, int64_t count, int64_t part, int64_t parts) {
  const auto first_run_from = [&](int64_t cost) {
    const auto is_before = [&](const int64_t& offset) {
      return offset + (&offset - offsets) < cost;
    };
    return std::partition_point(offsets, offsets + count, is_before) - offsets;
  };
  const Range costs = even_share(offsets[count] + count, part, parts);
  return {first_run_from(costs.begin), first_run_from(costs.end)};
}

// Calls body(range) on each thread's share of the runs; `width` is the work an entry.
template <typename Body>
void for_each_share(const Offsets& runs, double width, const Body& body) {
  const int64_t parts = count_parts((runs.total + runs.count) * width);
  for_each_part(parts,
                [&](int64_t part) { body(balanced_share(runs.data, runs.count, part, parts)); });
}

template <typename Body>
void for_each_share(int64_t count, double width, const Body& body) {
  const int64_t parts = count_parts(count * width);
  for_each_part(parts, [&](int64_t part) { body(even_share(count, part, parts)); });
}

template <typename T>
void zero_in_parallel(const Output<T>& output) {
  for_each_share(output.size, 1, [&](Range range) {
    std::fill(output.data + range.begin, output.data + range.end, T(0));
  });
}

// One zeroed accumulator a part.
template <typename T>
class PartialSums {
 public:
  PartialSums(int64_t parts, int64_t size) : size_(size), sums_(parts, std::vector<T>(size)) {}
  T* operator[](int64_t part) { return sums_[part].data(); }

  void write_total(T* out) const {
    std::copy_n(sums_[0].data(), size_, out);
    for (size_t part = 1; part < sums_.size(); ++part) {
      add_scaled(out, sums_[part].data(), T(1), size_);
    }
  }

 private:
  int64_t size_;
  std::vector<std::vector<T>> sums_;
};

}  // namespace temporal_fast

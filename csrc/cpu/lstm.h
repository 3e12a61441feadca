// How the LSTM's forward and backward passes share out ragged sequences.
//
// A task is one direction of one group of sequences, so its weights stay in one core's cache and
// threads never wait for each other. It steps a few sequences of like length together.
#pragma once

#include "parallel.h"
#include "rounded_matmul.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace temporal_fast::recurrence {

constexpr int64_t kSequencesTogether = 36;

// The two halves of an initial or a final state.
enum StatePart { kHidden, kCell };

// Gradients that fade over a long sequence become subnormal, which many CPUs handle very slowly.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

// Sequences, longest first, as one direction reads them. Those still running form a prefix.
struct Lockstep {
  int64_t token(int64_t lane, int64_t step) const {
    return direction == 0 ? offsets[sequences[lane]] + step
                          : offsets[sequences[lane] + 1] - 1 - step;
  }
  int64_t steps() const { return offsets.length(sequences[0]); }
  int64_t running(int64_t step) const {
    const auto is_running = [&](int64_t sequence) { return offsets.length(sequence) > step; };
    return std::partition_point(sequences, sequences + count, is_running) - sequences;
  }

  const Offsets& offsets;
  const int64_t* sequences;
  int64_t count, direction;
};

// The tasks of one call, and where their rows lie.
struct Schedule {
  // `input_size` is that of a projection that the tasks also make, and only sizes their work.
  Schedule(const MaybeTensor& rows, int64_t table_rows, const Tensor& offsets, int64_t directions,
           int64_t hidden, int64_t input_size = 0)
      : directions(directions),
        hidden(hidden),
        rows("rows", rows, {kAny}),
        tokens(rows ? this->rows.size(0) : table_rows),
        offsets("offsets", offsets, tokens),
        parts(count_parts(4.0 * directions * tokens * hidden * (hidden + input_size))) {
    require(directions == 1 || directions == 2, "weight_hh", "must have one or two directions");
    if (rows) check_range("rows", this->rows.data, tokens, table_rows);
    deal_sequences();
  }

  // Where one direction's share of a row begins, in an array of `width` columns a direction.
  int64_t at(int64_t row, int64_t direction, int64_t width) const {
    return (directions * row + direction) * width;
  }
  // Where a lane's row begins in an initial or a final state, [2, D, B, H].
  int64_t state_at(StatePart part, const Lockstep& batch, int64_t lane) const {
    return ((part * directions + batch.direction) * offsets.count + batch.sequences[lane]) * hidden;
  }
  int64_t table_row(int64_t token) const { return rows.data ? rows.data[token] : token; }
  int64_t tasks() const { return directions * groups.size(); }

  // Calls body(direction, group) for each task, in parallel.
  template <typename Body>
  void for_each_task(const Body& body) const {
    for_each_part(parts, [&](int64_t part) {
      [[maybe_unused]] const FlushSubnormals flush;
      const Range share = even_share(tasks(), part, parts);
      for (int64_t task = share.begin; task < share.end; ++task) {
        body(task % directions, task / directions);
      }
    });
  }

  template <typename Body>
  void for_each_lockstep(int64_t direction, int64_t group, const Body& body) const {
    const std::vector<int64_t>& sequences = groups[group];
    for_each_block({0, int64_t(sequences.size())}, kSequencesTogether,
                   [&](int64_t first, int64_t count) {
                     body(Lockstep{offsets, &sequences[first], count, direction});
                   });
  }

  const int64_t directions, hidden;
  const Input<int64_t> rows;
  const int64_t tokens;
  const Offsets offsets;
  const int64_t parts;
  std::vector<std::vector<int64_t>> groups;

 private:
  // Longest first, each to the group with the fewest tokens. Empty ones only pass on their state.
  void deal_sequences() {
    std::vector<int64_t> order(offsets.count);
    int64_t with_tokens = 0;
    for (int64_t sequence = 0; sequence < offsets.count; ++sequence) {
      order[sequence] = sequence;
      if (offsets.length(sequence) > 0) ++with_tokens;
    }
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return offsets.length(a) > offsets.length(b); });
    const int64_t even_groups = parts % directions ? parts : parts / directions;
    groups.resize(std::clamp<int64_t>(with_tokens, 1, even_groups));
    std::vector<int64_t> loads(groups.size());
    for (int64_t sequence : order) {
      const auto lightest = std::min_element(loads.begin(), loads.end());
      *lightest += offsets.length(sequence);
      groups[lightest - loads.begin()].push_back(sequence);
    }
  }
};

// [D, 4H, columns]. bfloat16 weights beside float32 data ask for products in bfloat16.
template <typename T>
struct GateWeights : Input<T> {
  GateWeights(const char* name, const Tensor& tensor, Shape shape)
      : Input<T>(name, is_rounded(tensor) ? converted<T>(tensor) : tensor, shape),
        rounded(is_rounded(tensor)) {}

  // Transposed, it maps an input or a state to gates.
  WeightMatrix<T> pack(int64_t direction, bool transposed, int64_t most_rows) const {
    const int64_t gates = this->size(1), columns = this->size(2);
    const int64_t depth = transposed ? columns : gates, width = transposed ? gates : columns;
    return {this->data + direction * gates * columns, depth, width, transposed, rounded, most_rows};
  }

  const bool rounded;

 private:
  static bool is_rounded(const Tensor& tensor) {
    return std::is_same_v<T, float> && tensor.defined() &&
           tensor.scalar_type() == ScalarType::BFloat16;
  }
};

// A schedule with its recurrent weights, [D, 4H, H].
template <typename T>
struct Recurrence : Schedule {
  Recurrence(const MaybeTensor& rows, int64_t table_rows, const Tensor& offsets,
             const GateWeights<T>& weight, int64_t input_size = 0)
      : Schedule(rows, table_rows, offsets, weight.size(0), weight.size(2), input_size),
        weight(weight) {
    require(weight.size(1) == 4 * hidden, "weight_hh", "must have shape [D, 4H, H]");
  }
  Recurrence(const MaybeTensor& rows, int64_t table_rows, const Tensor& offsets,
             const Tensor& weight_hh, int64_t input_size = 0)
      : Recurrence(rows, table_rows, offsets,
                   GateWeights<T>("weight_hh", weight_hh, {kAny, kAny, kAny}), input_size) {}

  const GateWeights<T> weight;
};

}  // namespace temporal_fast::recurrence

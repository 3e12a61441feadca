// The recurrence of a bidirectional LSTM over ragged sequences.
//
// A task is one direction of one group of sequences, so its weights stay in one core's cache and
// threads never wait for each other. It steps a few sequences of like length together.
#include "matmul.h"
#include "parallel.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace temporal_fast {
namespace {

constexpr int64_t kSequencesTogether = 24;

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

template <typename T>
struct Recurrence {
  Recurrence(const MaybeTensor& rows, int64_t table_rows, const Tensor& offsets,
             const Tensor& weight_hh)
      : weight("weight_hh", weight_hh, {2, kAny, kAny}),
        hidden(weight.size(2)),
        rows("rows", rows, {kAny}),
        tokens(rows ? this->rows.size(0) : table_rows),
        offsets("offsets", offsets, tokens),
        parts(count_parts(8.0 * tokens * hidden * hidden)) {
    require(weight.size(1) == 4 * hidden, "weight_hh", "must have shape [2, 4H, H]");
    if (rows) check_range("rows", this->rows.data, tokens, table_rows);
    deal_sequences();
  }

  // Where one direction's share of a row begins, in an array of `width` columns a direction.
  static int64_t at(int64_t row, int64_t direction, int64_t width) {
    return (2 * row + direction) * width;
  }
  int64_t table_row(int64_t token) const { return rows.data ? rows.data[token] : token; }
  int64_t tasks() const { return 2 * groups.size(); }

  PackedMatrix<T> pack_weight(int64_t direction, bool transposed) const {
    const int64_t depth = transposed ? hidden : 4 * hidden;
    PackedMatrix<T> packed(depth, transposed ? 4 * hidden : hidden);
    packed.pack(depth, weight.data + direction * 4 * hidden * hidden, transposed);
    return packed;
  }

  // Calls body(direction, group) for each task, in parallel.
  template <typename Body>
  void for_each_task(const Body& body) const {
    for_each_part(parts, [&](int64_t part) {
      [[maybe_unused]] const FlushSubnormals flush;
      const Range share = even_share(tasks(), part, parts);
      for (int64_t task = share.begin; task < share.end; ++task) body(task % 2, task / 2);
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

  const Input<T> weight;
  const int64_t hidden;
  const Input<int64_t> rows;
  const int64_t tokens;
  const Offsets offsets;
  const int64_t parts;
  std::vector<std::vector<int64_t>> groups;

 private:
  // Longest first, each to the group with the fewest tokens.
  void deal_sequences() {
    std::vector<int64_t> order;
    for (int64_t sequence = 0; sequence < offsets.count; ++sequence) {
      if (offsets.length(sequence) > 0) order.push_back(sequence);
    }
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return offsets.length(a) > offsets.length(b); });
    groups.resize(
        std::max<int64_t>(1, std::min<int64_t>(order.size(), parts % 2 ? parts : parts / 2)));
    std::vector<int64_t> loads(groups.size());
    for (int64_t sequence : order) {
      const auto lightest = std::min_element(loads.begin(), loads.end());
      *lightest += offsets.length(sequence);
      groups[lightest - loads.begin()].push_back(sequence);
    }
  }
};

// One token of one direction. `gates` holds the recurrent product and receives the activated
// gates. Each loop is short, so that the CPU overlaps the long chains of several vectors.
template <typename T>
void lstm_cell(const T* input, const T* recurrent, T* gates, const T* previous_cell, T* cell,
               T* out, int64_t hidden) {
  const auto activate = [&](int64_t begin, int64_t end, const auto& function) {
    const auto body = [&](int64_t i, auto lanes) {
      lanes.store(gates + i, function(lanes.load(input + i) + lanes.load(recurrent + i)));
    };
    for_each_vector<T>(end, body, begin);
  };
  activate(0, 2 * hidden, [](Vec<T> x) { return sigmoid(x); });
  activate(2 * hidden, 3 * hidden, [](Vec<T> x) { return tanh(x); });
  activate(3 * hidden, 4 * hidden, [](Vec<T> x) { return sigmoid(x); });
  for_each_vector<T>(hidden, [&](int64_t j, auto lanes) {
    const auto gate = [&](int index) { return lanes.load(gates + index * hidden + j); };
    const Vec<T> c = gate(1) * lanes.load(previous_cell + j) + gate(0) * gate(2);
    lanes.store(cell + j, c);
    lanes.store(out + j, gate(3) * tanh(c));
  });
}

template <typename T>
void forward_task(const Recurrence<T>& lstm, int64_t direction, int64_t group, const T* table,
                  T* out, T* saved_gates, T* saved_cells) {
  const int64_t hidden = lstm.hidden;
  const PackedMatrix<T> weight = lstm.pack_weight(direction, true);
  const RowBuffer<T> products(kSequencesTogether, 4 * hidden), cells(kSequencesTogether, hidden),
      gates(1, 4 * hidden), zeros(1, 4 * hidden);
  const T *previous_out[kSequencesTogether], *previous_cell[kSequencesTogether];

  lstm.for_each_lockstep(direction, group, [&](const Lockstep& batch) {
    std::fill_n(previous_cell, batch.count, zeros[0]);
    for (int64_t step = 0; step < batch.steps(); ++step) {
      const int64_t running = batch.running(step);
      const auto input = [&](int64_t lane) {
        return table + lstm.at(lstm.table_row(batch.token(lane, step)), direction, 4 * hidden);
      };
      prefetch(input(0), 4 * hidden);
      if (step > 0) weight.multiply(running, previous_out, products.rows());
      for (int64_t lane = 0; lane < running; ++lane) {
        if (lane + 1 < running) prefetch(input(lane + 1), 4 * hidden);
        const int64_t at = lstm.at(batch.token(lane, step), direction, hidden);
        T* cell = saved_cells ? saved_cells + at : cells[lane];
        lstm_cell(input(lane), step > 0 ? products[lane] : zeros[0],
                  saved_gates ? saved_gates + 4 * at : gates[0], previous_cell[lane], cell,
                  out + at, hidden);
        previous_out[lane] = out + at;
        previous_cell[lane] = cell;
      }
    }
  });
}

std::tuple<Tensor, Tensor, Tensor> bilstm(Tensor table_tensor, MaybeTensor rows, Tensor offsets,
                                          Tensor weight_hh, bool save_state) {
  return with_float_type(table_tensor, [&]<typename T>() {
    const Input<T> table("table", table_tensor, {kAny, kAny});
    const Recurrence<T> lstm(rows, table.size(0), offsets, weight_hh);
    require(table.size(1) == 8 * lstm.hidden, "table", "must have 8H columns");
    const int64_t saved = save_state ? lstm.tokens : 0;
    const Output<T> out({lstm.tokens, 2 * lstm.hidden}), gates({saved, 8 * lstm.hidden}),
        cells({saved, 2 * lstm.hidden});
    lstm.for_each_task([&](int64_t direction, int64_t group) {
      forward_task(lstm, direction, group, table.data, out.data, saved ? gates.data : nullptr,
                   saved ? cells.data : nullptr);
    });
    return std::tuple{out.tensor, gates.tensor, cells.tensor};
  });
}

// `grad_cell` comes from the later step and is left for the earlier one.
template <typename T>
void lstm_cell_backward(const T* grad_out, const T* grad_recurrent, const T* gates, const T* cell,
                        const T* previous_cell, T* grad_cell, T* grad_gates, int64_t hidden) {
  for_each_vector<T>(hidden, [&](int64_t j, auto lanes) {
    const auto gate = [&](int index) { return lanes.load(gates + index * hidden + j); };
    const Vec<T> i = gate(0), f = gate(1), g = gate(2), o = gate(3);
    const Vec<T> squashed = tanh(lanes.load(cell + j));
    const Vec<T> grad_h = lanes.load(grad_out + j) + lanes.load(grad_recurrent + j);
    const Vec<T> grad_c = lanes.load(grad_cell + j) + grad_h * o * (1 - squashed * squashed);
    lanes.store(grad_gates + j, grad_c * g * i * (1 - i));
    lanes.store(grad_gates + hidden + j, grad_c * lanes.load(previous_cell + j) * f * (1 - f));
    lanes.store(grad_gates + 2 * hidden + j, grad_c * i * (1 - g * g));
    lanes.store(grad_gates + 3 * hidden + j, grad_h * squashed * o * (1 - o));
    lanes.store(grad_cell + j, grad_c * f);
  });
}

template <typename T>
struct ForwardState {
  const T *grad_out, *out, *gates, *cells;
};

// Adds each token's gradient to its row of `grad_inputs` if `by_table_row`, else sets its own.
template <typename T>
void backward_task(const Recurrence<T>& lstm, int64_t direction, int64_t group,
                   const ForwardState<T>& state, bool by_table_row, T* grad_inputs,
                   T* grad_weight) {
  // Several steps' gradients are gathered into one product for the weights.
  constexpr int64_t kPending = 6 * kSequencesTogether;
  const int64_t hidden = lstm.hidden;
  const PackedMatrix<T> weight = lstm.pack_weight(direction, false);
  const RowBuffer<T> grad_gates(kPending, 4 * hidden), grad_recurrent(kSequencesTogether, hidden),
      grad_cells(kSequencesTogether, hidden), zeros(1, hidden);
  OuterProducts<T> products(kPending, 4 * hidden, hidden);
  const T* previous_out[kPending];
  int64_t pending = 0;

  lstm.for_each_lockstep(direction, group, [&](const Lockstep& batch) {
    for (int64_t lane = 0; lane < batch.count; ++lane) {
      std::fill_n(grad_recurrent[lane], hidden, T(0));
      std::fill_n(grad_cells[lane], hidden, T(0));
    }
    for (int64_t step = batch.steps() - 1; step >= 0; --step) {
      const int64_t running = batch.running(step);
      if (pending + running > kPending) {
        products.add(grad_weight, pending, grad_gates, previous_out);
        pending = 0;
      }
      const auto at = [&](int64_t lane, int64_t when) {
        return lstm.at(batch.token(lane, when), direction, hidden);
      };
      const auto grad_input = [&](int64_t lane) {
        const int64_t token = batch.token(lane, step);
        const int64_t row = by_table_row ? lstm.table_row(token) : token;
        return grad_inputs + lstm.at(row, direction, 4 * hidden);
      };
      for (int64_t lane = 0; lane < running; ++lane) {
        if (lane + 1 < running) {
          prefetch(state.gates + 4 * at(lane + 1, step), 4 * hidden);
          prefetch(state.grad_out + at(lane + 1, step), hidden);
        }
        const int64_t now = at(lane, step), before = step > 0 ? at(lane, step - 1) : 0;
        T* grad = grad_gates[pending + lane];
        lstm_cell_backward(state.grad_out + now, grad_recurrent[lane], state.gates + 4 * now,
                           state.cells + now, step > 0 ? state.cells + before : zeros[0],
                           grad_cells[lane], grad, hidden);
        previous_out[pending + lane] = state.out + before;
        if (by_table_row) {
          add_scaled(grad_input(lane), grad, T(1), 4 * hidden);
        } else {
          std::copy_n(grad, 4 * hidden, grad_input(lane));
        }
      }
      if (step == 0) break;
      weight.multiply(running, grad_gates.rows() + pending, grad_recurrent.rows());
      pending += running;
    }
  });
  products.add(grad_weight, pending, grad_gates, previous_out);
}

std::tuple<Tensor, Tensor> bilstm_backward(Tensor grad_tensor, Tensor out_tensor,
                                           Tensor gates_tensor, Tensor cells_tensor,
                                           MaybeTensor rows, Tensor offsets, Tensor weight_hh,
                                           int64_t table_rows) {
  require(table_rows >= 0, "table_rows", "must not be negative");
  return with_float_type(out_tensor, [&]<typename T>() {
    const Recurrence<T> lstm(rows, table_rows, offsets, weight_hh);
    const int64_t tokens = lstm.tokens, hidden = lstm.hidden, width = 8 * hidden;
    const Input<T> grad("grad_out", grad_tensor, {tokens, 2 * hidden}),
        out("out", out_tensor, {tokens, 2 * hidden}), gates("gates", gates_tensor, {tokens, width}),
        cells("cells", cells_tensor, {tokens, 2 * hidden});
    const ForwardState<T> state{grad.data, out.data, gates.data, cells.data};

    // Two groups could meet at one table row, so they write a row a token, summed afterwards.
    const bool staged = rows && lstm.groups.size() > 1;
    const Output<T> grad_table({table_rows, width}), grad_tokens({staged ? tokens : 0, width});
    if (rows) zero_in_parallel(grad_table);
    const int64_t matrix = 4 * hidden * hidden;
    PartialSums<T> weight_sums(lstm.groups.size(), 2 * matrix);
    lstm.for_each_task([&](int64_t direction, int64_t group) {
      backward_task(lstm, direction, group, state, rows && !staged,
                    staged ? grad_tokens.data : grad_table.data,
                    weight_sums[group] + direction * matrix);
    });
    if (staged) {
      for_each_share(hidden, 8.0 * tokens, [&](Range eighths) {
        const int64_t column = 8 * eighths.begin, size = 8 * eighths.end - column;
        for (int64_t token = 0; token < tokens; ++token) {
          add_scaled(grad_table.data + lstm.table_row(token) * width + column,
                     grad_tokens.data + token * width + column, T(1), size);
        }
      });
    }
    const Output<T> grad_weight({2, 4 * hidden, hidden});
    weight_sums.write_total(grad_weight.data);
    return std::tuple{grad_table.tensor, grad_weight.tensor};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("bilstm", TORCH_BOX(&bilstm));
  library.impl("bilstm_backward", TORCH_BOX(&bilstm_backward));
}

}  // namespace temporal_fast

// The backward pass of an LSTM's recurrence. It reads the saved gates and cells, and not the
// output, which the caller may have changed in place.
#include "lstm.h"

namespace temporal_fast::recurrence {
namespace {

// `grad_cell` comes from the later step and is left for the earlier one.
template <typename T>
void step_cell_backward(const T* grad_out, const T* grad_recurrent, const T* gates, const T* cell,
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
void recompute_output(const T* gates, const T* cell, T* out, int64_t hidden) {
  for_each_vector<T>(hidden, [&](int64_t j, auto lanes) {
    lanes.store(out + j, lanes.load(gates + 3 * hidden + j) * tanh(lanes.load(cell + j)));
  });
}

template <typename T>
void store_rounded(BFloat16Bits* to, const T* row, int64_t size) {
  if constexpr (std::is_same_v<T, float>) {
    for_each_vector<float>(size, [&](int64_t i, auto lanes) {
      uint16_t rounded[kLanes<float>];
      low_precision::store_narrowed(rounded, low_precision::BFloat16::round(lanes.load(row + i)));
      const bool is_whole = std::is_same_v<decltype(lanes), AllLanes>;
      std::memcpy(to + i, rounded, is_whole ? sizeof rounded : (size - i) * sizeof *to);
    });
  }
}

template <typename T>
struct BackwardArguments {
  BackwardArguments(const Recurrence<T>& lstm, const Tensor& grad_out, const Tensor& gates,
                    const Tensor& cells)
      : grad_out("grad_out", grad_out, {lstm.tokens, lstm.directions * lstm.hidden}),
        gates("gates", gates, {lstm.tokens, lstm.directions * 4 * lstm.hidden}),
        cells("cells", cells, {lstm.tokens, lstm.directions * lstm.hidden}) {}

  const Input<T> grad_out, gates, cells;
  // Each token's gradient is added to its row of the table if `by_table_row`, else set in its own.
  T* grad_inputs = nullptr;
  bool by_table_row = false;
  // Takes the place of `grad_inputs`, for a caller that goes on to multiply in bfloat16.
  BFloat16Bits* rounded_grad_inputs = nullptr;
  // Null where the states are zero, or not used.
  const T *initial = nullptr, *grad_final = nullptr;
  T* grad_initial = nullptr;
};

template <typename T>
void backward_task(const Recurrence<T>& lstm, int64_t direction, int64_t group,
                   const BackwardArguments<T>& arguments, T* grad_weight) {
  // Several steps' gradients are gathered into one product for the weights.
  const int64_t most_pending = std::min(4 * kSequencesTogether, lstm.tokens);
  const int64_t hidden = lstm.hidden, lanes = std::min(kSequencesTogether, lstm.offsets.count);
  const T *gates = arguments.gates.data, *cells = arguments.cells.data;
  const T *grad_out = arguments.grad_out.data, *initial = arguments.initial;
  const WeightMatrix<T> weight = lstm.weight.pack(direction, false, lanes);
  const RowBuffer<T> grad_gates(most_pending, 4 * hidden), previous_out(most_pending, hidden),
      grad_recurrent(lanes, hidden), grad_cells(lanes, hidden), zeros(1, hidden);
  WeightGradient<T> products(most_pending, 4 * hidden, hidden, lstm.weight.rounded);
  int64_t pending = 0;
  const auto add_pending = [&] {
    if (pending > 0) products.add(grad_weight, pending, grad_gates, previous_out);
    pending = 0;
  };

  lstm.for_each_lockstep(direction, group, [&](const Lockstep& batch) {
    const auto state_row = [&](const T* state, StatePart part, int64_t lane) -> const T* {
      return state ? state + lstm.state_at(part, batch, lane) : zeros[0];
    };
    const auto at = [&](int64_t lane, int64_t step) {
      return lstm.at(batch.token(lane, step), direction, hidden);
    };
    for (int64_t lane = 0; lane < batch.count; ++lane) {
      std::copy_n(state_row(arguments.grad_final, kHidden, lane), hidden, grad_recurrent[lane]);
      std::copy_n(state_row(arguments.grad_final, kCell, lane), hidden, grad_cells[lane]);
    }
    for (int64_t step = batch.steps() - 1; step >= 0; --step) {
      const int64_t running = batch.running(step);
      if (pending + running > most_pending) add_pending();
      for (int64_t lane = 0; lane < running; ++lane) {
        if (lane + 1 < running) {
          prefetch(gates + 4 * at(lane + 1, step), 3 * hidden);
          prefetch(grad_out + at(lane + 1, step), hidden);
        }
        const T* previous_cell = state_row(initial, kCell, lane);
        if (step > 0) {
          const int64_t before = at(lane, step - 1);
          previous_cell = cells + before;
          recompute_output(gates + 4 * before, previous_cell, previous_out[pending + lane], hidden);
        } else {
          std::copy_n(state_row(initial, kHidden, lane), hidden, previous_out[pending + lane]);
        }
        const int64_t now = at(lane, step);
        T* grad = grad_gates[pending + lane];
        step_cell_backward(grad_out + now, grad_recurrent[lane], gates + 4 * now, cells + now,
                           previous_cell, grad_cells[lane], grad, hidden);
        if (arguments.by_table_row) {
          const int64_t row = lstm.table_row(batch.token(lane, step));
          add_scaled(arguments.grad_inputs + lstm.at(row, direction, 4 * hidden), grad, T(1),
                     4 * hidden);
        } else if (arguments.rounded_grad_inputs) {
          store_rounded(arguments.rounded_grad_inputs + 4 * now, grad, 4 * hidden);
        } else {
          std::copy_n(grad, 4 * hidden, arguments.grad_inputs + 4 * now);
        }
      }
      if (step == 0 && !initial) break;
      weight.multiply(running, grad_gates.rows() + pending, grad_recurrent.rows());
      pending += running;
    }
    if (!initial) return;
    for (int64_t lane = 0; lane < batch.count; ++lane) {
      T* grad = arguments.grad_initial;
      std::copy_n(grad_recurrent[lane], hidden, grad + lstm.state_at(kHidden, batch, lane));
      std::copy_n(grad_cells[lane], hidden, grad + lstm.state_at(kCell, batch, lane));
    }
  });
  add_pending();
}

// Runs every task, and gives the gradient of the recurrent weights.
template <typename T>
Tensor run_backward(const Recurrence<T>& lstm, const BackwardArguments<T>& arguments) {
  const int64_t matrix = 4 * lstm.hidden * lstm.hidden, groups = lstm.groups.size();
  const Output<T> grad_weight({lstm.directions, 4 * lstm.hidden, lstm.hidden});
  // The first group sums into the result, and each other one into a buffer that is added to it.
  const Output<T> other_sums({groups - 1, grad_weight.size});
  lstm.for_each_task([&](int64_t direction, int64_t group) {
    T* sums = group == 0 ? grad_weight.data : other_sums.data + (group - 1) * grad_weight.size;
    std::fill_n(sums + direction * matrix, matrix, T(0));
    backward_task(lstm, direction, group, arguments, sums + direction * matrix);
  });
  for_each_share(grad_weight.size, groups - 1, [&](Range range) {
    for (int64_t other = 0; other < groups - 1; ++other) {
      add_scaled(grad_weight.data + range.begin,
                 other_sums.data + other * grad_weight.size + range.begin, T(1),
                 range.end - range.begin);
    }
  });
  return lstm.weight.rounded ? converted<BFloat16Bits>(grad_weight.tensor) : grad_weight.tensor;
}

std::tuple<Tensor, Tensor> bilstm_backward(Tensor grad_out, Tensor gates, Tensor cells,
                                           MaybeTensor rows, Tensor offsets, Tensor weight_hh,
                                           int64_t table_rows) {
  require(table_rows >= 0, "table_rows", "must not be negative");
  return with_float_type(gates, [&]<typename T>() {
    const Recurrence<T> lstm(rows, table_rows, offsets, weight_hh);
    require(lstm.directions == 2, "weight_hh", "must have shape [2, 4H, H]");
    const int64_t tokens = lstm.tokens, width = 8 * lstm.hidden;
    BackwardArguments<T> arguments(lstm, grad_out, gates, cells);

    // Two groups could meet at one table row, so they write a row a token, summed afterwards.
    const bool staged = rows && lstm.groups.size() > 1;
    const Output<T> grad_table({table_rows, width}), grad_tokens({staged ? tokens : 0, width});
    if (rows) zero_in_parallel(grad_table);
    arguments.grad_inputs = staged ? grad_tokens.data : grad_table.data;
    arguments.by_table_row = rows && !staged;
    const Tensor grad_weight = run_backward(lstm, arguments);
    if (staged) {
      for_each_share(lstm.hidden, 8.0 * tokens, [&](Range eighths) {
        const int64_t column = 8 * eighths.begin, size = 8 * eighths.end - column;
        for (int64_t token = 0; token < tokens; ++token) {
          add_scaled(grad_table.data + lstm.table_row(token) * width + column,
                     grad_tokens.data + token * width + column, T(1), size);
        }
      });
    }
    return std::tuple{grad_table.tensor, grad_weight};
  });
}

std::tuple<Tensor, Tensor, Tensor> lstm_backward(Tensor grad_out, MaybeTensor grad_final_tensor,
                                                 Tensor gates, Tensor cells, Tensor offsets,
                                                 Tensor weight_hh, MaybeTensor initial_tensor) {
  return with_float_type(gates, [&]<typename T>() {
    const int64_t tokens = Offsets("offsets", offsets).total;
    require(gates.dim() == 2 && gates.size(0) == tokens, "offsets",
            "must end at the rows of gates");
    const Recurrence<T> lstm(std::nullopt, tokens, offsets, weight_hh);
    const int64_t directions = lstm.directions, hidden = lstm.hidden, batch = lstm.offsets.count;
    BackwardArguments<T> arguments(lstm, grad_out, gates, cells);
    const Input<T> grad_final("grad_final", grad_final_tensor, {2, directions, batch, hidden}),
        initial("initial", initial_tensor, {2, directions, batch, hidden});
    const Output<T> grad_initial({2, directions, initial.given() ? batch : 0, hidden});
    const auto allocate_gates = [&]<typename Entry>(Entry*& data) {
      const Output<Entry> output({tokens, directions * 4 * hidden});
      data = output.data;
      return output.tensor;
    };
    const Tensor grad_gates = lstm.weight.rounded ? allocate_gates(arguments.rounded_grad_inputs)
                                                  : allocate_gates(arguments.grad_inputs);
    arguments.initial = initial.data;
    arguments.grad_final = grad_final.data;
    arguments.grad_initial = grad_initial.data;
    return std::tuple{grad_gates, run_backward(lstm, arguments), grad_initial.tensor};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("bilstm_backward", TORCH_BOX(&bilstm_backward));
  library.impl("lstm_backward", TORCH_BOX(&lstm_backward));
}

}  // namespace temporal_fast::recurrence

// The forward pass of an LSTM over ragged sequences, from its inputs or from their projections.
#include "lstm.h"

namespace temporal_fast::recurrence {
namespace {

// Tokens whose inputs are projected in one product: enough to share a pass over the weights, and
// few enough for their gates to stay in the second-level cache.
constexpr int64_t kTokensProjected = 4 * kSequencesTogether;

// The input's share of the gates, read from a table.
template <typename T>
struct Lookup {
  void start_step(const Lockstep& batch, int64_t step) const {
    prefetch(row(batch, 0, step), 4 * lstm.hidden);
  }
  const T* gates(const Lockstep& batch, int64_t lane, int64_t step, int64_t running) const {
    if (lane + 1 < running) prefetch(row(batch, lane + 1, step), 4 * lstm.hidden);
    return row(batch, lane, step);
  }
  const T* row(const Lockstep& batch, int64_t lane, int64_t step) const {
    const int64_t table_row = lstm.table_row(batch.token(lane, step));
    return table + lstm.at(table_row, batch.direction, 4 * lstm.hidden);
  }

  const Recurrence<T>& lstm;
  const T* table;
};

// One direction's map from inputs to their share of the gates.
template <typename T>
class Projection {
 public:
  Projection(const Recurrence<T>& lstm, int64_t direction, const Input<T>& x,
             const GateWeights<T>& weight_ih, const Input<T>& bias)
      : x_(x.data), width_(x.size(1)), weight_(weight_ih.pack(direction, true, kTokensProjected)) {
    if (bias.data) biases_.assign(kTokensProjected, bias.data + direction * 4 * lstm.hidden);
  }

  int64_t queued() const { return queued_; }
  void queue(int64_t token, T* gates) {
    inputs_[queued_] = x_ + token * width_;
    gates_[queued_++] = gates;
  }
  // Gives where each queued token's gates went.
  T* const* run() {
    weight_.multiply(queued_, inputs_, gates_, biases_.empty() ? nullptr : biases_.data());
    queued_ = 0;
    return gates_;
  }

 private:
  const T* x_;
  int64_t width_, queued_ = 0;
  WeightMatrix<T> weight_;
  std::vector<const T*> biases_;
  const T* inputs_[kTokensProjected];
  T* gates_[kTokensProjected];
};

// The input's share of the gates, made a few steps before it is needed, so that no table of them
// goes to memory and back. Gates that are to be saved are made in their place.
template <typename T>
class ProjectedAhead {
 public:
  ProjectedAhead(const Recurrence<T>& lstm, Projection<T> projection, T* saved_gates)
      : lstm_(lstm),
        projection_(std::move(projection)),
        saved_gates_(saved_gates),
        buffer_(saved_gates ? 0 : std::min(kTokensProjected, lstm.tokens), 4 * lstm.hidden) {}

  void start_step(const Lockstep& batch, int64_t step) {
    if (step > 0 && step < stop_) return;
    for (stop_ = step; stop_ < batch.steps(); ++stop_) {
      const int64_t running = batch.running(stop_);
      if (projection_.queued() + running > kTokensProjected) break;
      for (int64_t lane = 0; lane < running; ++lane) {
        const int64_t token = batch.token(lane, stop_);
        const int64_t at = lstm_.at(token, batch.direction, 4 * lstm_.hidden);
        projection_.queue(token, saved_gates_ ? saved_gates_ + at : buffer_[projection_.queued()]);
      }
    }
    next_ = projection_.run();
  }
  // To be called for each running lane in turn.
  const T* gates(const Lockstep&, int64_t, int64_t, int64_t) { return *next_++; }

 private:
  const Recurrence<T>& lstm_;
  Projection<T> projection_;
  T* saved_gates_;
  RowBuffer<T> buffer_;
  int64_t stop_ = 0;
  T* const* next_ = nullptr;
};

// One token of one direction. `gates` receives the activated gates, and may be `input`. Each loop
// is short, so that the CPU overlaps the long chains of several vectors.
template <typename T>
void step_cell(const T* input, const T* recurrent, T* gates, const T* previous_cell, T* cell,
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

// What the forward pass writes. Gates and cells that are not saved have no rows.
template <typename T>
struct ForwardOutputs {
  ForwardOutputs(const Recurrence<T>& lstm, bool save_state)
      : out({lstm.tokens, lstm.directions * lstm.hidden}),
        gates({save_state ? lstm.tokens : 0, lstm.directions * 4 * lstm.hidden}),
        cells({save_state ? lstm.tokens : 0, lstm.directions * lstm.hidden}),
        saved(save_state) {}

  const Output<T> out, gates, cells;
  const bool saved;
  T* final_state = nullptr;
};

template <typename T, typename Inputs>
void forward_task(const Recurrence<T>& lstm, int64_t direction, int64_t group, Inputs&& inputs,
                  const T* initial, const ForwardOutputs<T>& outputs) {
  const int64_t hidden = lstm.hidden, lanes = std::min(kSequencesTogether, lstm.offsets.count);
  const WeightMatrix<T> weight = lstm.weight.pack(direction, true, lanes);
  const RowBuffer<T> products(lanes, 4 * hidden), cells(lanes, hidden), gates(1, 4 * hidden),
      zeros(1, 4 * hidden);
  const T *previous_out[kSequencesTogether], *previous_cell[kSequencesTogether];

  lstm.for_each_lockstep(direction, group, [&](const Lockstep& batch) {
    for (int64_t lane = 0; lane < batch.count; ++lane) {
      previous_out[lane] = initial ? initial + lstm.state_at(kHidden, batch, lane) : zeros[0];
      previous_cell[lane] = initial ? initial + lstm.state_at(kCell, batch, lane) : zeros[0];
    }
    for (int64_t step = 0; step < batch.steps(); ++step) {
      const int64_t running = batch.running(step);
      const bool has_state = step > 0 || initial;
      inputs.start_step(batch, step);
      if (has_state) weight.multiply(running, previous_out, products.rows());
      for (int64_t lane = 0; lane < running; ++lane) {
        const int64_t at = lstm.at(batch.token(lane, step), direction, hidden);
        T* out = outputs.out.data + at;
        T* cell = outputs.saved ? outputs.cells.data + at : cells[lane];
        prefetch(out, hidden);
        step_cell(inputs.gates(batch, lane, step, running), has_state ? products[lane] : zeros[0],
                  outputs.saved ? outputs.gates.data + 4 * at : gates[0], previous_cell[lane], cell,
                  out, hidden);
        previous_out[lane] = out;
        previous_cell[lane] = cell;
      }
    }
    if (!outputs.final_state) return;
    for (int64_t lane = 0; lane < batch.count; ++lane) {
      T* state = outputs.final_state;
      std::copy_n(previous_out[lane], hidden, state + lstm.state_at(kHidden, batch, lane));
      std::copy_n(previous_cell[lane], hidden, state + lstm.state_at(kCell, batch, lane));
    }
  });
}

template <typename T>
void forward_from_table(const Recurrence<T>& lstm, const T* table, const T* initial,
                        const ForwardOutputs<T>& outputs) {
  lstm.for_each_task([&](int64_t direction, int64_t group) {
    forward_task(lstm, direction, group, Lookup<T>{lstm, table}, initial, outputs);
  });
}

// Projects every token, on all threads. It gives the same bits as projecting ahead does.
template <typename T>
void project_all(const Recurrence<T>& lstm, const Input<T>& x, const GateWeights<T>& weight_ih,
                 const Input<T>& bias, T* table) {
  for_each_part(lstm.parts, [&](int64_t part) {
    [[maybe_unused]] const FlushSubnormals flush;
    const Range share = even_share(lstm.directions * lstm.tokens, part, lstm.parts);
    for (int64_t direction = 0; direction < lstm.directions; ++direction) {
      const int64_t base = direction * lstm.tokens;
      const Range tokens{std::max<int64_t>(share.begin - base, 0),
                         std::min(share.end - base, lstm.tokens)};
      if (tokens.begin >= tokens.end) continue;
      Projection<T> projection(lstm, direction, x, weight_ih, bias);
      for_each_block(tokens, kTokensProjected, [&](int64_t first, int64_t count) {
        for (int64_t token = first; token < first + count; ++token) {
          projection.queue(token, table + lstm.at(token, direction, 4 * lstm.hidden));
        }
        projection.run();
      });
    }
  });
}

std::tuple<Tensor, Tensor, Tensor> bilstm_forward(Tensor table_tensor, MaybeTensor rows,
                                                  Tensor offsets, Tensor weight_hh,
                                                  bool save_state) {
  return with_float_type(table_tensor, [&]<typename T>() {
    const Input<T> table("table", table_tensor, {kAny, kAny});
    const Recurrence<T> lstm(rows, table.size(0), offsets, weight_hh);
    require(lstm.directions == 2, "weight_hh", "must have shape [2, 4H, H]");
    require(table.size(1) == 8 * lstm.hidden, "table", "must have 8H columns");
    const ForwardOutputs<T> outputs(lstm, save_state);
    forward_from_table<T>(lstm, table.data, nullptr, outputs);
    return std::tuple{outputs.out.tensor, outputs.gates.tensor, outputs.cells.tensor};
  });
}

std::tuple<Tensor, Tensor, Tensor, Tensor> lstm_forward(Tensor x_tensor, Tensor offsets,
                                                        Tensor weight_ih_tensor,
                                                        MaybeTensor bias_tensor, Tensor weight_hh,
                                                        MaybeTensor initial_tensor,
                                                        bool save_state) {
  return with_float_type(x_tensor, [&]<typename T>() {
    const Input<T> x("x", x_tensor, {kAny, kAny});
    const Recurrence<T> lstm(std::nullopt, x.size(0), offsets, weight_hh, x.size(1));
    const int64_t directions = lstm.directions, hidden = lstm.hidden, batch = lstm.offsets.count;
    const GateWeights<T> weight_ih("weight_ih", weight_ih_tensor,
                                   {directions, 4 * hidden, x.size(1)});
    const Input<T> bias("bias", bias_tensor, {directions, 4 * hidden}),
        initial("initial", initial_tensor, {2, directions, batch, hidden});
    const Output<T> final_state({2, directions, batch, hidden});
    ForwardOutputs<T> outputs(lstm, save_state);
    outputs.final_state = final_state.data;

    if (lstm.tasks() < lstm.parts) {
      // With too few sequences for the threads, the spare ones can still share the projection.
      const Output<T> table =
          save_state ? outputs.gates : Output<T>({lstm.tokens, directions * 4 * hidden});
      project_all(lstm, x, weight_ih, bias, table.data);
      forward_from_table(lstm, table.data, initial.data, outputs);
    } else {
      lstm.for_each_task([&](int64_t direction, int64_t group) {
        ProjectedAhead<T> inputs(lstm, {lstm, direction, x, weight_ih, bias},
                                 save_state ? outputs.gates.data : nullptr);
        forward_task(lstm, direction, group, inputs, initial.data, outputs);
      });
    }
    return std::tuple{outputs.out.tensor, final_state.tensor, outputs.gates.tensor,
                      outputs.cells.tensor};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("bilstm", TORCH_BOX(&bilstm_forward));
  library.impl("lstm", TORCH_BOX(&lstm_forward));
}

}  // namespace temporal_fast::recurrence

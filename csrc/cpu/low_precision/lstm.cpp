// An LSTM's forward pass on packed weights. Products are rounded; gates and states are float32.
#include "matrix.h"

namespace temporal_fast::low_precision {
namespace {

using recurrence::CellParameters;
using recurrence::kCell;
using recurrence::kHidden;
using recurrence::kSequencesTogether;
using recurrence::Lockstep;
using recurrence::Schedule;

// Tokens that are projected in one product, and whose gates wait in the cache for their steps.
constexpr int64_t kTokensProjected = 2 * kSequencesTogether;

TF_INLINE Floats reciprocal(Floats x) {
#if defined(__AVX512F__)
  return _mm512_maskz_rcp14_ps(0xffff, x);
#else
  return 1.0f / x;
#endif
}

// Lambert's continued fraction to its seventh order, within 2e-4 of tanh: far less than the
// products' own rounding. It passes 1 before the bound, so an open gate is exactly 1 and leaks
// nothing, even with an inexact reciprocal.
// It gives k tanh(x / k), for a power of two k, which only scales the constants.
template <int k = 1>
TF_INLINE Floats rough_tanh(Floats x) {
  constexpr float k2 = k * k, k4 = k2 * k2, k6 = k4 * k2;
  x = clamp(x, 6.0f * k);
  const Floats z = x * x;
  const Floats p = ((z + 378 * k2) * z + 17325 * k4) * z + 135135 * k6;
  const Floats q = ((28.0f * z + 3150 * k2) * z + 62370 * k4) * z + 135135 * k6;
  return clamp(x * p * reciprocal(q), k);
}

TF_INLINE Floats rough_sigmoid(Floats x) { return 0.25f * rough_tanh<2>(x) + 0.5f; }

// Into the second cache, while the gates keep the processor busy.
TF_INLINE void fetch_early(const float* row, int64_t width) {
  for (int64_t i = 0; i < width; i += 64 / sizeof(float)) __builtin_prefetch(row + i, 0, 2);
}

class GateMultiplier : public Multiplier {
 public:
  GateMultiplier(const PackedWeights& weights, recurrence::Load load)
      : Multiplier(weights, load, kSaturation) {}

  static void step_cell(const float* gates, float* cell, float* out, int64_t hidden) {
    for_each_vector<float>(hidden, [&](int64_t j, auto lanes) {
      const auto gate = [&](int index) { return lanes.load(gates + index * hidden + j); };
      const Floats kept = rough_sigmoid(gate(1)) * lanes.load(cell + j);
      lanes.store(cell + j, kept + rough_sigmoid(gate(0)) * rough_tanh(gate(2)));
    });
    for_each_vector<float>(hidden, [&](int64_t j, auto lanes) {
      const Floats opening = rough_sigmoid(lanes.load(gates + 3 * hidden + j));
      lanes.store(out + j, opening * rough_tanh(lanes.load(cell + j)));
    });
  }

 private:
  // Large gates saturate, so they do not excuse a large error in the others.
  static constexpr float kSaturation = 2;
};

struct States {
  const float* initial;  // null for zeros
  float *out, *final_state;
};

// `inputs(batch, step)` gives, for each running lane, the input's share of its gates.
template <typename Inputs>
void run_task(const Schedule& lstm, int64_t direction, int64_t group, const PackedWeights& weights,
              const States& states, Inputs&& inputs) {
  const int64_t hidden = lstm.hidden, lanes = std::min(kSequencesTogether, lstm.offsets.count);
  GateMultiplier recurrent(weights, {lanes});
  const RowBuffer<float> gates(lanes, 4 * hidden), cells(lanes, hidden), zeros(1, hidden);
  const float* previous[kSequencesTogether];

  lstm.for_each_lockstep(direction, group, [&](const Lockstep& batch) {
    const auto initial = [&](auto part, int64_t lane) -> const float* {
      return states.initial ? states.initial + lstm.state_at(part, batch, lane) : zeros[0];
    };
    for (int64_t lane = 0; lane < batch.count; ++lane) {
      previous[lane] = initial(kHidden, lane);
      std::copy_n(initial(kCell, lane), hidden, cells[lane]);
    }
    for (int64_t step = 0; step < batch.steps(); ++step) {
      const int64_t running = batch.running(step), running_next = batch.running(step + 1);
      const float* const* addends = inputs(batch, step);
      for (int64_t lane = 0; lane < running; ++lane) {
        recurrent.add_row(previous[lane], addends[lane], gates[lane]);
      }
      recurrent.multiply();
      for (int64_t lane = 0; lane < running; ++lane) {
        float* out = states.out + lstm.at(batch.token(lane, step), direction, hidden);
        if (lane < running_next) {
          fetch_early(states.out + lstm.at(batch.token(lane, step + 1), direction, hidden), hidden);
        }
        inputs.fetch_next(batch, lane, step);
        GateMultiplier::step_cell(gates[lane], cells[lane], out, hidden);
        previous[lane] = out;
      }
    }
    for (int64_t lane = 0; states.final_state && lane < batch.count; ++lane) {
      std::copy_n(previous[lane], hidden, states.final_state + lstm.state_at(kHidden, batch, lane));
      std::copy_n(cells[lane], hidden, states.final_state + lstm.state_at(kCell, batch, lane));
    }
  });
}

// Projects the tokens of several steps at once, so that they share a pass over the weights.
class Projector {
 public:
  Projector(const Schedule& lstm, const Input<float>& x, const PackedWeights& weights,
            const float* bias)
      : x_(x.data),
        width_(x.size(1)),
        bias_(bias),
        multiplier_(weights, {std::min(kTokensProjected, lstm.tokens)}),
        gates_(std::min(kTokensProjected, lstm.tokens), 4 * lstm.hidden) {}

  const float* const* operator()(const Lockstep& batch, int64_t step) {
    if (step == 0 || step == stop_) project_from(batch, step);
    const float* const* rows = gates_.rows() + used_;
    used_ += batch.running(step);
    return rows;
  }

  // A lane's token of the next product, which spans about as many steps as the last.
  void fetch_next(const Lockstep& batch, int64_t lane, int64_t step) const {
    step += stop_ - start_;
    if (step < batch.offsets.length(batch.sequences[lane])) {
      fetch_early(x_ + batch.token(lane, step) * width_, width_);
    }
  }

 private:
  void project_from(const Lockstep& batch, int64_t step) {
    int64_t rows = 0;
    for (start_ = stop_ = step; stop_ < batch.steps(); ++stop_) {
      const int64_t running = batch.running(stop_);
      if (rows + running > kTokensProjected) break;
      for (int64_t lane = 0; lane < running; ++lane) {
        multiplier_.add_row(x_ + batch.token(lane, stop_) * width_, bias_, gates_[rows++]);
      }
    }
    multiplier_.multiply();
    used_ = 0;
  }

  const float* x_;
  const int64_t width_;
  const float* bias_;
  GateMultiplier multiplier_;
  const RowBuffer<float> gates_;
  int64_t start_ = 0, stop_ = 0, used_ = 0;
};

// Looks the projections up.
struct TableReader {
  const float* const* operator()(const Lockstep& batch, int64_t step) {
    const int64_t running = batch.running(step);
    for (int64_t lane = 0; lane < running; ++lane) found[lane] = row(batch, lane, step);
    return found;
  }

  // The product itself fetches its addends.
  void fetch_next(const Lockstep&, int64_t, int64_t) const {}

  const float* row(const Lockstep& batch, int64_t lane, int64_t step) const {
    return table +
           lstm.at(lstm.table_row(batch.token(lane, step)), batch.direction, 4 * lstm.hidden);
  }

  const Schedule& lstm;
  const float* table;
  const float* found[kSequencesTogether] = {};
};

// One layer, in as many directions as `parameters` have cells.
std::tuple<Tensor, Tensor> packed_lstm(Tensor x_tensor, Tensor offsets, MaybeTensor initial_tensor,
                                       std::vector<Tensor> parameters, std::vector<Tensor> packed) {
  const Input<float> x("x", x_tensor, {kAny, kAny});
  const int64_t directions = CellParameters::count(parameters), hidden = parameters[1].size(1);
  std::vector<CellParameters> cells;
  std::vector<PackedWeights> weights;
  for (int64_t direction = 0; direction < directions; ++direction) {
    const CellParameters& cell = cells.emplace_back(parameters, direction, x.size(1), hidden);
    weights.emplace_back(cell.weight_ih, packed, 2 * direction);
    weights.emplace_back(cell.weight_hh, packed, 2 * direction + 1);
  }
  const Schedule lstm(std::nullopt, x.size(0), offsets, directions, hidden, x.size(1));
  const Input<float> initial("initial", initial_tensor,
                             {2, directions, lstm.offsets.count, hidden});
  const Output<float> out({lstm.tokens, directions * hidden}),
      final_state({2, directions, lstm.offsets.count, hidden});
  lstm.for_each_task([&](int64_t direction, int64_t group) {
    run_task(lstm, direction, group, weights[2 * direction + 1],
             {initial.data, out.data, final_state.data},
             Projector(lstm, x, weights[2 * direction], cells[direction].bias.data()));
  });
  return {out.tensor, final_state.tensor};
}

Tensor packed_bilstm(Tensor table_tensor, MaybeTensor rows, Tensor offsets,
                     std::vector<Tensor> parameters, std::vector<Tensor> packed) {
  const Input<float> table("table", table_tensor, {kAny, kAny});
  const int64_t hidden = table.size(1) / 8;
  require(table.size(1) == 8 * hidden, "table", "must have 8H columns");
  require(parameters.size() == 2, "parameters", "must be the two recurrent weights");
  const Input<float> forwards("weight_hh", parameters[0], {4 * hidden, hidden}),
      backwards("weight_hh", parameters[1], {4 * hidden, hidden});
  const PackedWeights weights[] = {{forwards, packed, 0}, {backwards, packed, 1}};
  const Schedule lstm(rows, table.size(0), offsets, 2, hidden);
  const Output<float> out({lstm.tokens, 2 * hidden});
  lstm.for_each_task([&](int64_t direction, int64_t group) {
    run_task(lstm, direction, group, weights[direction], {nullptr, out.data, nullptr},
             TableReader{lstm, table.data});
  });
  return out.tensor;
}

auto weights_in(const std::vector<Tensor>& packed) {
  return [&](int64_t index, const Input<float>& matrix) {
    return PackedWeights(matrix, packed, index);
  };
}

std::tuple<Tensor, Tensor, Tensor> packed_lstm_steps(Tensor x, MaybeTensor batch_sizes,
                                                     MaybeTensor h_0, MaybeTensor c_0,
                                                     bool bidirectional, bool batch_first,
                                                     std::vector<Tensor> parameters,
                                                     std::vector<Tensor> packed) {
  return recurrence::run_layers<GateMultiplier>(x, batch_sizes, h_0, c_0, bidirectional,
                                                batch_first, parameters, weights_in(packed));
}

std::tuple<Tensor, Tensor> packed_lstm_cell(Tensor x, MaybeTensor h_0, MaybeTensor c_0,
                                            std::vector<Tensor> parameters,
                                            std::vector<Tensor> packed) {
  return recurrence::run_cell<GateMultiplier>(x, h_0, c_0, parameters, weights_in(packed));
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("packed_lstm", TORCH_BOX(&packed_lstm));
  library.impl("packed_bilstm", TORCH_BOX(&packed_bilstm));
  library.impl("packed_lstm_steps", TORCH_BOX(&packed_lstm_steps));
  library.impl("packed_lstm_cell", TORCH_BOX(&packed_lstm_cell));
}

}  // namespace temporal_fast::low_precision

// Inference through `torch.nn.LSTM` and `LSTMCell` in float32, on the layers' own weights.
#include "lstm_steps.h"

namespace temporal_fast::recurrence {
namespace {

class FloatMultiplier {
 public:
  struct Weights {
    const float* matrix;
    int64_t columns, depth;
  };

  static Weights weights_of(int64_t, const Input<float>& matrix) {
    return {matrix.data, matrix.size(0), matrix.size(1)};
  }

  FloatMultiplier(const Weights& weights, int64_t most_rows, bool shares)
      : weights_(weights), shares_(shares) {
    rows_.reserve(most_rows);
  }

  void add_row(const float* input, const float* addend, float* out) {
    rows_.push_back({input, addend, out});
  }

  void multiply() {
    if (rows_.empty()) return;
    const double work = double(rows_.size()) * weights_.columns * weights_.depth;
    share_columns(weights_.columns, work, shares_, backwards_, [&](Sweep sweep) {
      if (rows_.size() >= kFewestPackedRows) return multiply_by_panels(sweep);
      multiply_rows(weights_.matrix, weights_.depth, rows_, sweep);
    });
    rows_.clear();
    backwards_ = !backwards_;
  }

  static void step_cell(const float* gates, float* cell, float* out, int64_t hidden) {
    for_each_vector<float>(hidden, [&](int64_t j, auto lanes) {
      const auto gate = [&](int index) { return lanes.load(gates + index * hidden + j); };
      lanes.store(cell + j,
                  sigmoid(gate(1)) * lanes.load(cell + j) + sigmoid(gate(0)) * tanh(gate(2)));
    });
    for_each_vector<float>(hidden, [&](int64_t j, auto lanes) {
      lanes.store(out + j,
                  sigmoid(lanes.load(gates + 3 * hidden + j)) * tanh(lanes.load(cell + j)));
    });
  }

 private:
  static constexpr size_t kFewestPackedRows = 48;
  static constexpr int64_t kPanelColumns = 64;

  // Many rows repay transposing the weights, one panel at a time, so that it stays in the cache.
  void multiply_by_panels(Sweep sweep) const {
    const int64_t count = rows_.size(), depth = weights_.depth;
    const int64_t whole = sweep.end - (sweep.end - sweep.begin) % kPanelColumns;
    PackedMatrix<float> panel(depth, kPanelColumns);
    std::vector<const float*> inputs(count), addends(count);
    std::vector<float*> out(count);
    for (int64_t column = sweep.begin; column < whole; column += kPanelColumns) {
      panel.pack(depth, weights_.matrix + column * depth, true);
      for (int64_t r = 0; r < count; ++r) {
        inputs[r] = rows_[r].input;
        addends[r] = rows_[r].addend + column;
        out[r] = rows_[r].out + column;
      }
      panel.multiply(count, inputs.data(), out.data(), addends.data());
    }
    multiply_rows(weights_.matrix, depth, rows_, {whole, sweep.end, false});
  }

  const Weights weights_;
  const bool shares_;
  bool backwards_ = false;
  std::vector<RowProduct> rows_;
};

std::tuple<Tensor, Tensor, Tensor> lstm_steps(Tensor x, MaybeTensor batch_sizes, MaybeTensor h_0,
                                              MaybeTensor c_0, bool bidirectional, bool batch_first,
                                              std::vector<Tensor> parameters) {
  return run_layers<FloatMultiplier>(x, batch_sizes, h_0, c_0, bidirectional, batch_first,
                                     parameters, FloatMultiplier::weights_of);
}

std::tuple<Tensor, Tensor> lstm_cell(Tensor x, MaybeTensor h_0, MaybeTensor c_0,
                                     std::vector<Tensor> parameters) {
  return run_cell<FloatMultiplier>(x, h_0, c_0, parameters, FloatMultiplier::weights_of);
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("lstm_steps", TORCH_BOX(&lstm_steps));
  library.impl("lstm_cell", TORCH_BOX(&lstm_cell));
}

}  // namespace temporal_fast::recurrence

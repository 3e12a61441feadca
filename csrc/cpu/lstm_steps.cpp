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

  FloatMultiplier(const Weights& weights, Load load) : weights_(weights), shares_(load.shares) {
    rows_.reserve(load.most_rows);
    // Short dot products spend long on their totals, so enough rows repay a transposed copy.
    const bool fits_cache = weights.columns * weights.depth <= kMostPackedWeights;
    if (fits_cache && !shares_ && load.most_rows > 1 && 2 * load.all_rows > weights.depth) {
      packed_.emplace(weights.depth, weights.columns).pack(weights.depth, weights.matrix, true);
    }
  }

  void add_row(const float* input, const float* addend, float* out) {
    rows_.push_back({input, addend, out});
  }

  void multiply() {
    if (rows_.empty()) return;
    const double work = double(rows_.size()) * weights_.columns * weights_.depth;
    share_columns(weights_.columns, work, shares_, backwards_, [&](Sweep sweep) {
      if (packed_) return multiply_packed(*packed_, 0);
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
  static constexpr size_t kFewestPackedRows = 48, kMostRows = 256;
  static constexpr int64_t kPanelColumns = 64, kMostPackedWeights = 1 << 18;

  // `matrix` holds the weights from `column` on.
  void multiply_packed(const PackedMatrix<float>& matrix, int64_t column) const {
    const float *inputs[kMostRows], *addends[kMostRows];
    float* out[kMostRows];
    for_each_block({0, int64_t(rows_.size())}, kMostRows, [&](int64_t first, int64_t count) {
      for (int64_t r = 0; r < count; ++r) {
        const RowProduct& row = rows_[first + r];
        inputs[r] = row.input, addends[r] = row.addend + column, out[r] = row.out + column;
      }
      matrix.multiply(count, inputs, out, addends);
    });
  }

  // Wide weights are transposed one panel at a time, so that it stays in the cache.
  void multiply_by_panels(Sweep sweep) const {
    const int64_t depth = weights_.depth;
    const int64_t whole = sweep.end - (sweep.end - sweep.begin) % kPanelColumns;
    PackedMatrix<float> panel(depth, kPanelColumns);
    for (int64_t column = sweep.begin; column < whole; column += kPanelColumns) {
      panel.pack(depth, weights_.matrix + column * depth, true);
      multiply_packed(panel, column);
    }
    multiply_rows(weights_.matrix, depth, rows_, {whole, sweep.end, false});
  }

  const Weights weights_;
  const bool shares_;
  bool backwards_ = false;
  std::vector<RowProduct> rows_;
  std::optional<PackedMatrix<float>> packed_;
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

// Inference through a whole `torch.nn.LSTM` or `LSTMCell` in one call, on torch's own layouts.
//
// Rows lie step by step, as in a packed sequence. Threads take whole sequences and directions if
// there are enough, and otherwise share the columns of each product.
#pragma once

#include "lstm.h"
#include "row_products.h"

namespace temporal_fast::recurrence {

// Calls body(sweep) for each thread's columns. Each thread keeps the same ones in its cache.
template <typename Body>
void share_columns(int64_t columns, double work, bool shares, bool backwards, const Body& body) {
  constexpr int64_t kColumnsTogether = 64;
  constexpr double kWorkOfAWakeUp = 4;
  const int64_t blocks = (columns + kColumnsTogether - 1) / kColumnsTogether;
  const int64_t parts = shares ? std::min(count_parts(work / kWorkOfAWakeUp), blocks) : 1;
  for_each_part(parts, [&](int64_t part) {
    const Range own = even_share(blocks, part, parts);
    body(Sweep{own.begin * kColumnsTogether, std::min(own.end * kColumnsTogether, columns),
               backwards});
  });
}

// What a Multiplier will be asked for: rows in one product and in all, and whether threads share
// the columns.
struct Load {
  int64_t most_rows, all_rows = 0;
  bool shares = false;
};

// The parameters of one direction of one layer.
struct CellParameters {
  // `parameters` are in torch's order: both weights and any two biases, cell after cell.
  CellParameters(const std::vector<Tensor>& parameters, int64_t cell, int64_t inputs,
                 int64_t hidden)
      : weight_ih("weight_ih", parameters[cell * per_cell(parameters)], {4 * hidden, inputs}),
        weight_hh("weight_hh", parameters[cell * per_cell(parameters) + 1], {4 * hidden, hidden}),
        bias(4 * hidden) {
    if (per_cell(parameters) == 2) return;
    const Input<float> first("bias_ih", parameters[4 * cell + 2], {4 * hidden}),
        second("bias_hh", parameters[4 * cell + 3], {4 * hidden});
    for_each_vector<float>(4 * hidden, [&](int64_t i, auto lanes) {
      lanes.store(bias.data() + i, lanes.load(first.data + i) + lanes.load(second.data + i));
    });
  }

  static int64_t per_cell(const std::vector<Tensor>& parameters) {
    return parameters.size() > 2 && parameters[2].dim() == 1 ? 4 : 2;
  }
  static int64_t count(const std::vector<Tensor>& parameters) {
    require(!parameters.empty() && parameters.size() % per_cell(parameters) == 0, "parameters",
            "must be those of whole cells");
    require(parameters[1].dim() == 2, "weight_hh", "must have shape [4H, H]");
    return parameters.size() / per_cell(parameters);
  }

  const Input<float> weight_ih, weight_hh;
  std::vector<float> bias;
};

// The sizes of a batch, and where its rows lie.
struct Steps {
  int64_t running(int64_t step) const { return sizes ? sizes[step] : batch; }
  int64_t row(int64_t step, int64_t lane) const {
    return (sizes ? starts[step] : step * batch) + lane;
  }

  int64_t steps, batch;
  const int64_t* sizes = nullptr;  // null if every sequence has every step
  std::vector<int64_t> starts = {};
};

// One direction of one layer. `hidden` and `cell` hold the initial state, and receive the final.
struct Pass {
  const float* x;
  int64_t inputs;
  bool batch_first, reversed, has_state;
  float* out;
  int64_t out_width, size;
  float *hidden, *cell;
  const float* bias;
};

// A Multiplier has add_row(input, addend, out), multiply(), and step_cell(gates, cell, out, size).
template <typename Multiplier>
void run_pass(const Steps& steps, const Pass& pass, Range lanes, Multiplier& projection,
              Multiplier& recurrent, int64_t most_projected) {
  const int64_t size = pass.size;
  const RowBuffer<float> gates(most_projected + lanes.end - lanes.begin, 4 * size);
  const auto step_at = [&](int64_t turn) { return pass.reversed ? steps.steps - 1 - turn : turn; };
  const auto last_lane = [&](int64_t step) { return std::min(lanes.end, steps.running(step)); };
  int64_t projected_until = 0, used = 0;
  for (int64_t turn = 0; turn < steps.steps; ++turn) {
    if (turn == projected_until) {
      for (int64_t rows = used = 0; projected_until < steps.steps; ++projected_until) {
        const int64_t step = step_at(projected_until);
        if (rows + last_lane(step) - lanes.begin > most_projected) break;
        for (int64_t lane = lanes.begin; lane < last_lane(step); ++lane) {
          const int64_t row = pass.batch_first ? lane * steps.steps + step : steps.row(step, lane);
          projection.add_row(pass.x + row * pass.inputs, pass.bias, gates[rows++]);
        }
      }
      projection.multiply();
    }
    const int64_t step = step_at(turn), running = last_lane(step) - lanes.begin;
    if (running <= 0) continue;
    const bool has_state = turn > 0 || pass.has_state;
    for (int64_t i = 0; has_state && i < running; ++i) {
      recurrent.add_row(pass.hidden + (lanes.begin + i) * size, gates[used + i],
                        gates[most_projected + i]);
    }
    recurrent.multiply();
    for (int64_t i = 0, lane = lanes.begin; i < running; ++i, ++lane) {
      float* hidden = pass.hidden + lane * size;
      Multiplier::step_cell(gates[(has_state ? most_projected : used) + i], pass.cell + lane * size,
                            hidden, size);
      if (pass.out) std::copy_n(hidden, size, pass.out + steps.row(step, lane) * pass.out_width);
    }
    used += running;
  }
}

// weights(index, matrix) gives what a Multiplier is made from, for the index-th matrix.
template <typename Multiplier, typename GetWeights>
void run_layer(const Steps& steps, std::span<const Pass> passes,
               std::span<const CellParameters> cells, int64_t first_cell,
               const GetWeights& weights) {
  // A step on fewer weights than this is too short for threads to share.
  constexpr int64_t kFewestSharedWeights = 1 << 18;
  const int64_t directions = passes.size(), size = passes[0].size, batch = steps.batch;
  const int64_t threads =
      count_parts(4.0 * directions * steps.steps * batch * size * (size + passes[0].inputs));
  const bool is_wide = 4 * size * size >= kFewestSharedWeights;
  const bool shares = threads > 1 && (is_wide ? directions != threads : directions * batch == 1);
  const int64_t parts = shares ? 1 : std::min(threads, directions * batch);
  // As many groups for each thread, of at most kSequencesTogether sequences.
  const int64_t each = parts % directions ? parts : parts / directions;
  const int64_t turns = (batch + each * kSequencesTogether - 1) / (each * kSequencesTogether);
  const int64_t groups = std::min(batch, turns * each);
  std::vector<typename Multiplier::Weights> matrices;
  matrices.reserve(2 * directions);
  for (const CellParameters& cell : cells) {
    matrices.push_back(weights(2 * first_cell + matrices.size(), cell.weight_ih));
    matrices.push_back(weights(2 * first_cell + matrices.size(), cell.weight_hh));
  }
  const int64_t lanes = (batch + groups - 1) / groups;
  // Wide weights come from further away, so more tokens share each pass over them.
  const int64_t projected = std::min(
      lanes * steps.steps,
      std::clamp<int64_t>(std::max(size, passes[0].inputs) / 2, 2 * kSequencesTogether, 256));
  for_each_part(parts, [&](int64_t part) {
    [[maybe_unused]] const FlushSubnormals flush;
    const Range tasks = even_share(directions * groups, part, parts);
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t first = std::max<int64_t>(tasks.begin - direction * groups, 0);
      const int64_t last = std::min(tasks.end - direction * groups, groups);
      if (first >= last) continue;
      const int64_t sequences = (last - first) * lanes, rows = sequences * steps.steps;
      Multiplier projection(matrices[2 * direction], {projected, rows, shares}),
          recurrent(matrices[2 * direction + 1],
                    {lanes, passes[0].has_state ? rows : rows - sequences, shares});
      for (int64_t group = first; group < last; ++group) {
        run_pass(steps, passes[direction], even_share(batch, group, groups), projection, recurrent,
                 projected);
      }
    }
  });
}

// A new tensor, made without the dispatcher, which would take as long as a small step.
struct StepOutput {
  // With `swapped`, the first two dimensions lie in memory in the other order.
  explicit StepOutput(Shape shape, bool swapped = false) {
    int64_t strides[3];
    const int64_t* sizes = shape.begin();
    for (int64_t dim = shape.size() - 1; dim >= 0; size *= sizes[dim--]) strides[dim] = size;
    if (swapped) strides[0] = sizes[2], strides[1] = sizes[0] * sizes[2];
    AtenTensorHandle handle;
    TORCH_ERROR_CODE_CHECK(aoti_torch_empty_strided(shape.size(), sizes, strides,
                                                    aoti_torch_dtype_float32(),
                                                    aoti_torch_device_type_cpu(), 0, &handle));
    tensor.emplace(handle);
    data = static_cast<float*>(tensor->mutable_data_ptr());
    prefer_huge_pages(data, size * sizeof(float));
  }

  MaybeTensor tensor;
  float* data;
  int64_t size = 1;
};

// The final state, which starts as a copy of the initial one.
inline StepOutput state_from(const char* name, const MaybeTensor& initial, Shape shape) {
  const Input<float> given(name, initial, shape);
  StepOutput state(shape);
  if (given.data) {
    std::copy_n(given.data, state.size, state.data);
  } else {
    std::fill_n(state.data, state.size, 0.0f);
  }
  return state;
}

inline Steps packed_steps(const Input<int64_t>& batch_sizes, int64_t tokens) {
  const int64_t count = batch_sizes.size(0), *sizes = batch_sizes.data;
  require(count > 0 && std::is_sorted(sizes, sizes + count, std::greater()) && sizes[0] <= tokens &&
              sizes[count - 1] > 0,
          "batch_sizes", "must be positive, and must not rise");
  Steps steps{count, sizes[0], sizes, {0}};
  for (int64_t step = 0; step < count; ++step)
    steps.starts.push_back(steps.starts[step] + sizes[step]);
  require(steps.starts[count] == tokens, "batch_sizes", "must add up to the number of tokens");
  return steps;
}

// `x` is padded, unbatched or, with `batch_sizes`, packed. Gives the output, h_n and c_n.
template <typename Multiplier, typename GetWeights>
std::tuple<Tensor, Tensor, Tensor> run_layers(const Tensor& x_tensor,
                                              const MaybeTensor& sizes_tensor,
                                              const MaybeTensor& h_0, const MaybeTensor& c_0,
                                              bool bidirectional, bool batch_first,
                                              const std::vector<Tensor>& parameters,
                                              const GetWeights& weights) {
  const int64_t count = CellParameters::count(parameters), size = parameters[1].size(1);
  const int64_t directions = bidirectional ? 2 : 1, width = directions * size;
  require(count % directions == 0, "parameters", "must be those of whole layers");
  const bool padded = !sizes_tensor && x_tensor.dim() == 3, batched = padded || sizes_tensor;
  const Input<float> x("x", x_tensor, padded ? Shape{kAny, kAny, kAny} : Shape{kAny, kAny});
  const Input<int64_t> batch_sizes("batch_sizes", sizes_tensor, {kAny});
  batch_first = batch_first && padded;
  const Steps steps = sizes_tensor ? packed_steps(batch_sizes, x.size(0))
                                   : Steps{x.size(batch_first), padded ? x.size(!batch_first) : 1};
  require(steps.steps > 0, "x", "must have at least one step");
  const int64_t batch = steps.batch;
  const StepOutput h = state_from("h_0", h_0,
                                  batched ? Shape{count, batch, size} : Shape{count, size}),
                   c = state_from("c_0", c_0,
                                  batched ? Shape{count, batch, size} : Shape{count, size});

  std::optional<StepOutput> below;
  for (int64_t first = 0; first < count; first += directions) {
    const int64_t inputs = below ? width : x.size(padded ? 2 : 1);
    StepOutput out(padded ? Shape{x.size(0), x.size(1), width} : Shape{x.size(0), width},
                   batch_first);
    std::vector<CellParameters> cells;
    cells.reserve(directions);
    Pass passes[2];
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t at = (first + direction) * batch * size;
      passes[direction] = {
          below ? below->data : x.data,
          inputs,
          batch_first && !below,
          direction == 1,
          h_0.has_value(),
          out.data + direction * size,
          width,
          size,
          h.data + at,
          c.data + at,
          cells.emplace_back(parameters, first + direction, inputs, size).bias.data()};
    }
    if (out.size) run_layer<Multiplier>(steps, {passes, size_t(directions)}, cells, first, weights);
    below = std::move(out);
  }
  return {*below->tensor, *h.tensor, *c.tensor};
}

// One step. `x` is [B, I] or [I].
template <typename Multiplier, typename GetWeights>
std::tuple<Tensor, Tensor> run_cell(const Tensor& x_tensor, const MaybeTensor& h_0,
                                    const MaybeTensor& c_0, const std::vector<Tensor>& parameters,
                                    const GetWeights& weights) {
  require(CellParameters::count(parameters) == 1, "parameters", "must be those of one cell");
  const bool batched = x_tensor.dim() == 2;
  const Input<float> x("x", x_tensor, batched ? Shape{kAny, kAny} : Shape{kAny});
  const int64_t batch = batched ? x.size(0) : 1, inputs = x.size(batched),
                size = parameters[1].size(1);
  const CellParameters cell(parameters, 0, inputs, size);
  const StepOutput h = state_from("h_0", h_0, batched ? Shape{batch, size} : Shape{size}),
                   c = state_from("c_0", c_0, batched ? Shape{batch, size} : Shape{size});
  const Pass pass{x.data, inputs, false,  false,  h_0.has_value(), nullptr,
                  0,      size,   h.data, c.data, cell.bias.data()};
  if (h.size) run_layer<Multiplier>({1, batch}, {&pass, 1}, {&cell, 1}, 0, weights);
  return {*h.tensor, *c.tensor};
}

}  // namespace temporal_fast::recurrence

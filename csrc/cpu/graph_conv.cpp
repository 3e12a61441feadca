// Gather, sum, transform, bias and ReLU in one pass. Each segment is summed before its type's
// weights apply, so there is one product a non-empty segment.
#include "graph.h"
#include "matmul.h"
#include "parallel.h"

namespace temporal_fast {
namespace {

constexpr int64_t kSegmentBlock = 144;

template <typename T>
struct Convolution {
  Convolution(const Graph& graph, const Tensor& x, const Tensor& weight, const Tensor& bias,
              const MaybeTensor& edge_weights)
      : graph(graph),
        x("x", x, {graph.sources.count, kAny}),
        in(this->x.size(1)),
        weight("weight", weight, {graph.types.count, in, kAny}),
        out(this->weight.size(2)),
        bias("bias", bias, {graph.types.count, out}),
        edge_weights("edge_weights", edge_weights, {graph.num_edges}) {}

  T edge_weight(int64_t p) const { return edge_weights.data ? edge_weights.data[graph.id[p]] : 1; }
  const T* source_row(int64_t p) const { return x.data + graph.source[p] * in; }

  // Sums the segment's weighted sources into `sum`, and returns the sum of its weights.
  T aggregate(int64_t first, T* sum) const {
    double total = 0;
    weighted_sum(Mode::kSet, sum, in, graph.stop[first] - first, [&](int64_t i) {
      total += edge_weight(first + i);
      return Term<T>{source_row(first + i), edge_weight(first + i)};
    });
    return total;
  }

  std::vector<PackedMatrix<T>> pack_weights(bool transposed) const {
    const int64_t depth = transposed ? out : in;
    std::vector<PackedMatrix<T>> packed(graph.types.count, {0, 0});
    for_each_share(graph.types.count, double(in) * out, [&](Range types) {
      for (int64_t type = types.begin; type < types.end; ++type) {
        packed[type] = PackedMatrix<T>(depth, transposed ? in : out);
        packed[type].pack(depth, weight.data + type * in * out, transposed);
      }
    });
    return packed;
  }

  const Graph& graph;
  const Input<T> x;
  const int64_t in;
  const Input<T> weight;
  const int64_t out;
  const Input<T> bias, edge_weights;
};

// to = values where `gate` is positive or NaN, else 0
template <typename T>
void keep_where_positive(T* to, const T* values, const T* gate, int64_t size) {
  for_each_vector<T>(size, [&](int64_t i, auto lanes) {
    lanes.store(to + i, lanes.load(gate + i) <= 0 ? Vec<T>{} : lanes.load(values + i));
  });
}

template <typename T>
void convolve(const Convolution<T>& conv, const std::vector<PackedMatrix<T>>& weights, Range share,
              bool relu, T* result) {
  // A block's outputs stay in cache while each type adds to them.
  constexpr int64_t kTargetBlock = 288;
  const Graph& graph = conv.graph;
  const RowBuffer<T> sums(kSegmentBlock, conv.in);
  std::vector<std::vector<int64_t>> segments(graph.types.count);
  const T* left[kSegmentBlock];
  T* outputs[kSegmentBlock];

  for_each_block(share, kTargetBlock, [&](int64_t first_target, int64_t num_targets) {
    T* block = result + first_target * conv.out;
    std::fill_n(block, num_targets * conv.out, T(0));
    graph.for_each_segment(first_target, first_target + num_targets,
                           [&](int64_t p, int64_t) { segments[graph.type[p]].push_back(p); });
    for (int64_t type = 0; type < graph.types.count; ++type) {
      std::vector<int64_t>& starts = segments[type];
      for_each_block({0, int64_t(starts.size())}, kSegmentBlock, [&](int64_t first, int64_t count) {
        for (int64_t r = 0; r < count; ++r) {
          const int64_t p = starts[first + r];
          const bool plain = graph.stop[p] == p + 1 && conv.edge_weight(p) == 1;
          const T total = plain ? 1 : conv.aggregate(p, sums[r]);
          left[r] = plain ? conv.source_row(p) : sums[r];
          outputs[r] = result + graph.target[p] * conv.out;
          add_scaled(outputs[r], conv.bias.data + type * conv.out, total, conv.out);
        }
        weights[type].multiply(count, left, outputs, outputs);
      });
      starts.clear();
    }
    if (relu) keep_where_positive(block, block, block, num_targets * conv.out);
  });
}

Tensor graph_conv(Tensor x, Tensor weight, Tensor bias, MaybeTensor edge_weights,
                  TF_GRAPH_PARAMETERS, bool relu) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    const Convolution<T> conv(graph, x, weight, bias, edge_weights);
    const auto weights = conv.pack_weights(false);
    const Output<T> out({graph.targets.count, conv.out});
    for_each_share(graph.targets, double(conv.in) * conv.out,
                   [&](Range targets) { convolve(conv, weights, targets, relu, out.data); });
    return out.tensor;
  });
}

// Everything that is computed a segment: the gradients of its sum, of its edges' weights, and
// its share of those of its type's weight and bias.
template <typename T>
class SegmentGradients {
 public:
  SegmentGradients(const Convolution<T>& conv, const T* grad_out, T* grad_sums, T* grad_edges)
      : conv_(conv),
        grad_out_(grad_out),
        grad_sums_(grad_sums),
        grad_edges_(grad_edges),
        sums_(kSegmentBlock, conv.in),
        products_(kSegmentBlock, conv.in, conv.out) {}

  void add(int64_t type, const PackedMatrix<T>& transposed, Range slots, T* grad_weight,
           T* grad_bias) {
    const Graph& graph = conv_.graph;
    const T* grads[kSegmentBlock];
    T* outputs[kSegmentBlock];
    T totals[kSegmentBlock];
    for_each_block(slots, kSegmentBlock, [&](int64_t first, int64_t count) {
      const int64_t* starts = graph.slot_start + first;
      for (int64_t r = 0; r < count; ++r) {
        grads[r] = grad_out_ + graph.target[starts[r]] * conv_.out;
        prefetch(grads[r], conv_.out);
        outputs[r] = grad_sums_ + (first + r) * conv_.in;
        totals[r] = conv_.aggregate(starts[r], sums_[r]);
      }
      weighted_sum(Mode::kAdd, grad_bias, conv_.out, count,
                   [&](int64_t r) { return Term<T>{grads[r], totals[r]}; });
      transposed.multiply(count, grads, outputs);
      for (int64_t r = 0; conv_.edge_weights.given() && r < count; ++r) {
        const T from_bias = dot(grads[r], conv_.bias.data + type * conv_.out, conv_.out);
        for (int64_t p = starts[r]; p < graph.stop[starts[r]]; ++p) {
          grad_edges_[graph.id[p]] = dot(outputs[r], conv_.source_row(p), conv_.in) + from_bias;
        }
      }
      products_.add(grad_weight, count, sums_, grads);
    });
  }

 private:
  const Convolution<T>& conv_;
  const T* grad_out_;
  T *grad_sums_, *grad_edges_;
  RowBuffer<T> sums_;
  OuterProducts<T> products_;
};

template <typename T>
void backward_by_type(const Convolution<T>& conv, const T* grad_out, T* grad_sums, T* grad_weight,
                      T* grad_bias, T* grad_edges) {
  const Offsets& types = conv.graph.types;
  const int64_t matrix = conv.in * conv.out, parts = count_parts(double(types.total) * matrix);
  const auto weights = conv.pack_weights(true);
  // A type's gradient belongs to the part in which it begins. A part that takes over in the
  // middle of a type keeps that share aside.
  PartialSums<T> aside(parts, matrix + conv.out);
  std::vector<int64_t> aside_type(parts, -1);
  for_each_part(parts, [&](int64_t part) {
    const Range share = even_share(types.total, part, parts);
    SegmentGradients<T> gradients(conv, grad_out, grad_sums, grad_edges);
    for (int64_t type = 0; type < types.count; ++type) {
      const Range slots{std::max(share.begin, types[type]), std::min(share.end, types[type + 1])};
      if (slots.begin >= slots.end) continue;
      const bool owned = slots.begin == types[type];
      if (!owned) aside_type[part] = type;
      gradients.add(type, weights[type], slots, owned ? grad_weight + type * matrix : aside[part],
                    owned ? grad_bias + type * conv.out : aside[part] + matrix);
    }
  });
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t type = aside_type[part];
    if (type < 0) continue;
    add_scaled(grad_weight + type * matrix, aside[part], T(1), matrix);
    add_scaled(grad_bias + type * conv.out, aside[part] + matrix, T(1), conv.out);
  }
}

std::tuple<Tensor, Tensor, Tensor, Tensor> graph_conv_backward(Tensor grad_tensor,
                                                               MaybeTensor relu_tensor, Tensor x,
                                                               Tensor weight, Tensor bias,
                                                               MaybeTensor edge_weights,
                                                               TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    const Convolution<T> conv(graph, x, weight, bias, edge_weights);
    const int64_t in = conv.in, out = conv.out;
    const Input<T> grad("grad_out", grad_tensor, {graph.targets.count, out});
    const Input<T> relu_out("relu_out", relu_tensor, {graph.targets.count, out});
    const Output<T> masked({relu_out.given() ? graph.targets.count : 0, out});
    for_each_share(masked.size, 1, [&](Range range) {
      keep_where_positive(masked.data + range.begin, grad.data + range.begin,
                          relu_out.data + range.begin, range.end - range.begin);
    });

    const Output<T> grad_sums({graph.types.total, in}), grad_weight({graph.types.count, in, out}),
        grad_bias({graph.types.count, out}), grad_edges({edge_weights ? graph.num_edges : 0});
    grad_weight.zero();
    grad_bias.zero();
    grad_edges.zero();
    backward_by_type(conv, relu_out.given() ? masked.data : grad.data, grad_sums.data,
                     grad_weight.data, grad_bias.data, grad_edges.data);

    const Output<T> grad_x({graph.sources.count, in});
    for_each_share(graph.sources, in, [&](Range sources) {
      for (int64_t source = sources.begin; source < sources.end; ++source) {
        const int64_t* positions = graph.by_source + graph.sources[source];
        const auto term = [&](int64_t i) {
          const int64_t p = positions[i];
          return Term<T>{grad_sums.data + graph.slot[p] * in, conv.edge_weight(p)};
        };
        weighted_sum(Mode::kSet, grad_x.data + source * in, in, graph.sources.length(source), term);
      }
    });
    return std::tuple{grad_x.tensor, grad_weight.tensor, grad_bias.tensor, grad_edges.tensor};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("graph_conv", TORCH_BOX(&graph_conv));
  library.impl("graph_conv_backward", TORCH_BOX(&graph_conv_backward));
}

}  // namespace temporal_fast

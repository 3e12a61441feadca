// The gradients of graph_conv.
#include "graph_conv.h"

namespace temporal_fast {
namespace {

// With constant edge weights or none: the forward pass along reversed edges, which keeps nothing
// a segment.
template <typename T>
void backward_by_source(const Convolution<T>& conv, const T* grad_out, T* grad_x, T* grad_weight,
                        T* grad_bias) {
  const Graph& graph = conv.graph;
  const int64_t in = conv.in, out = conv.out;
  // Each part has gradients of its own for every type, which must be worth their memory.
  const int64_t parts = std::min(count_parts(double(graph.sources.total) * in * out),
                                 1 + graph.sources.total / (32 * graph.types.count + 1));
  const auto weights = conv.pack_weights(true);
  const Flow<T> flow{graph.sources, graph.by_source, graph.target, grad_out, out, grad_x, in};
  PartialSums<T> weight_sums(parts, graph.types.count * in * out),
      bias_sums(parts, graph.types.count * out);
  for_each_part(parts, [&](int64_t part) {
    const RowBuffer<T> inputs(kSegmentBlock, in);
    OuterProducts<T> products(kSegmentBlock, in, out);
    const auto add_parameter_gradients = [&](int64_t type, const Messages<T>& batch) {
      T receivers[kSegmentBlock];
      for (int64_t r = 0; r < batch.count; ++r) {
        std::copy_n(conv.x.data + batch.nodes[r] * in, in, inputs[r]);
        receivers[r] = 1;
      }
      for (const auto [r, node] : batch.sharers) {
        add_scaled(inputs[r], conv.x.data + node * in, T(1), in);
        ++receivers[r];
      }
      weighted_sum(Mode::kAdd, bias_sums[part] + type * out, out, batch.count,
                   [&](int64_t r) { return Term<T>{batch.rows[r], receivers[r]}; });
      products.add(weight_sums[part] + type * in * out, batch.count, inputs, batch.rows);
    };
    const auto nothing = [](auto&&...) {};
    const Range share = balanced_share(graph.sources.data, graph.sources.count, part, parts);
    propagate(conv, flow, weights, share, nothing, add_parameter_gradients, nothing);
  });
  weight_sums.write_total(grad_weight);
  bias_sums.write_total(grad_bias);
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
        const auto term = [&](int64_t i) {
          const int64_t p = starts[r] + i;
          return Term<T>{conv_.x.data + graph.source[p] * conv_.in, conv_.edge_weight(p)};
        };
        totals[r] = sum_and_weigh(sums_[r], conv_.in, graph.stop[starts[r]] - starts[r], term);
      }
      weighted_sum(Mode::kAdd, grad_bias, conv_.out, count,
                   [&](int64_t r) { return Term<T>{grads[r], totals[r]}; });
      transposed.multiply(count, grads, outputs);
      for (int64_t r = 0; r < count; ++r) {
        const T from_bias = dot(grads[r], conv_.bias.data + type * conv_.out, conv_.out);
        for (int64_t p = starts[r]; p < graph.stop[starts[r]]; ++p) {
          grad_edges_[graph.id[p]] =
              dot(outputs[r], conv_.x.data + graph.source[p] * conv_.in, conv_.in) + from_bias;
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

// The gradient of the edge weights needs that of each segment's sum.
template <typename T>
void backward_by_target(const Convolution<T>& conv, const T* grad_out, T* grad_x, T* grad_weight,
                        T* grad_bias, T* grad_edges) {
  const Graph& graph = conv.graph;
  const Offsets& types = graph.types;
  const Output<T> grad_sums({types.total, conv.in});
  const int64_t matrix = conv.in * conv.out, parts = count_parts(double(types.total) * matrix);
  const auto weights = conv.pack_weights(true);
  // A type's gradient belongs to the part in which it begins. A part that takes over in the
  // middle of a type keeps that share aside.
  PartialSums<T> aside(parts, matrix + conv.out);
  std::vector<int64_t> aside_type(parts, -1);
  for_each_part(parts, [&](int64_t part) {
    const Range share = even_share(types.total, part, parts);
    SegmentGradients<T> gradients(conv, grad_out, grad_sums.data, grad_edges);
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
  for_each_share(graph.sources, conv.in, [&](Range sources) {
    for (int64_t source = sources.begin; source < sources.end; ++source) {
      const int64_t* positions = graph.by_source + graph.sources[source];
      const auto term = [&](int64_t i) {
        const int64_t p = positions[i];
        return Term<T>{grad_sums.data + graph.slot[p] * conv.in, conv.edge_weight(p)};
      };
      weighted_sum(Mode::kSet, grad_x + source * conv.in, conv.in, graph.sources.length(source),
                   term);
    }
  });
}

std::tuple<Tensor, Tensor, Tensor, Tensor> graph_conv_backward(
    Tensor grad_tensor, MaybeTensor relu_tensor, Tensor x, Tensor weight, Tensor bias,
    MaybeTensor edge_weights, TF_GRAPH_PARAMETERS, bool edge_gradients) {
  edge_gradients = edge_gradients && edge_weights.has_value();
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

    const T* grad_out = relu_out.given() ? masked.data : grad.data;

    const Output<T> grad_x({graph.sources.count, in}), grad_weight({graph.types.count, in, out}),
        grad_bias({graph.types.count, out}), grad_edges({edge_gradients ? graph.num_edges : 0});
    if (edge_gradients) {
      grad_weight.zero();
      grad_bias.zero();
      grad_edges.zero();
      backward_by_target(conv, grad_out, grad_x.data, grad_weight.data, grad_bias.data,
                         grad_edges.data);
    } else {
      backward_by_source(conv, grad_out, grad_x.data, grad_weight.data, grad_bias.data);
    }
    return std::tuple{grad_x.tensor, grad_weight.tensor, grad_bias.tensor, grad_edges.tensor};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("graph_conv_backward", TORCH_BOX(&graph_conv_backward));
}

}  // namespace temporal_fast

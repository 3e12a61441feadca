// The gradients of graph_conv and atgcn_conv.
#include "graph_conv.h"
#include "source_attention.h"

namespace temporal_fast {
namespace {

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

  void add(int64_t type, const PackedMatrix<T>& transposed, const Segments& segments, Range places,
           T* grad_weight, T* grad_bias) {
    const Graph& graph = conv_.graph;
    const T* grads[kSegmentBlock];
    T* outputs[kSegmentBlock];
    T totals[kSegmentBlock];
    for_each_block(places, kSegmentBlock, [&](int64_t first, int64_t count) {
      const int64_t* starts = &segments.starts[first];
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

// An edge weight's gradient needs that of its segment's sum, so the `chosen` segments are taken by
// target. The other edges take the forward pass in reverse, where they can share products.
template <typename T>
class ConvolutionGradients {
 public:
  ConvolutionGradients(const Convolution<T>& conv, const Tensor& grad_tensor,
                       const MaybeTensor& relu_tensor, const Segments& chosen, bool of_edges)
      : x({conv.graph.sources.count, conv.in}),
        weight({conv.graph.types.count, conv.in, conv.out}),
        bias({conv.graph.types.count, conv.out}),
        edges({of_edges ? conv.graph.num_edges : 0}),
        conv_(conv),
        chosen_(chosen),
        sums_({chosen.count(), conv.in}),
        transposed_(conv.pack_weights(true)) {
    const int64_t targets = conv.graph.targets.count;
    const Input<T> grad("grad_out", grad_tensor, {targets, conv.out});
    const Input<T> relu_out("relu_out", relu_tensor, {targets, conv.out});
    const Output<T> masked({relu_out.given() ? targets : 0, conv.out});
    for_each_share(masked.size, 1, [&](Range range) {
      keep_where_positive(masked.data + range.begin, grad.data + range.begin,
                          relu_out.data + range.begin, range.end - range.begin);
    });
    const T* grad_out = relu_out.given() ? masked.data : grad.data;
    zero_in_parallel(weight);
    bias.zero();
    edges.zero();
    if (chosen.count()) by_target(grad_out);
    by_source(grad_out);
  }

  const Output<T> x, weight, bias, edges;

 private:
  void by_target(const T* grad_out) const {
    const std::vector<int64_t>& bounds = chosen_.by_type;
    const int64_t out = conv_.out, matrix = conv_.in * out;
    const int64_t parts = count_parts(double(chosen_.count()) * matrix);
    // A type's gradient belongs to the part in which it begins. A part that takes over in the
    // middle of a type keeps that share aside.
    PartialSums<T> aside(parts, matrix + out);
    std::vector<int64_t> aside_type(parts, -1);
    for_each_part(parts, [&](int64_t part) {
      const Range share = even_share(chosen_.count(), part, parts);
      SegmentGradients<T> gradients(conv_, grad_out, sums_.data, edges.data);
      for (int64_t type = 0; type < conv_.graph.types.count; ++type) {
        const Range own{std::max(share.begin, bounds[type]), std::min(share.end, bounds[type + 1])};
        if (own.begin >= own.end) continue;
        const bool begins = own.begin == bounds[type];
        if (!begins) aside_type[part] = type;
        gradients.add(type, transposed_[type], chosen_, own,
                      begins ? weight.data + type * matrix : aside[part],
                      begins ? bias.data + type * out : aside[part] + matrix);
      }
    });
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t type = aside_type[part];
      if (type < 0) continue;
      add_scaled(weight.data + type * matrix, aside[part], T(1), matrix);
      add_scaled(bias.data + type * out, aside[part] + matrix, T(1), out);
    }
  }

  void by_source(const T* grad_out) const {
    const Graph& graph = conv_.graph;
    const int64_t in = conv_.in, out = conv_.out;
    if (chosen_.count() == graph.types.total) return sum_products();
    // Each further part has gradients of its own for every type, which must be worth their memory.
    const int64_t parts = std::min(count_parts(double(graph.sources.total) * in * out),
                                   1 + graph.sources.total / (32 * graph.types.count + 1));
    const int64_t* places = chosen_.count() ? chosen_.places.data() : nullptr;
    const Flow<T> flow{graph.sources, graph.by_source, graph.target, grad_out, out, x.data, in,
                       places,        sums_.data};
    const int64_t size = weight.size + bias.size;
    const Output<T> aside({parts - 1, size});
    for_each_part(parts, [&](int64_t part) {
      T* weight_sums = part ? aside.data + (part - 1) * size : weight.data;
      T* bias_sums = part ? weight_sums + weight.size : bias.data;
      if (part) std::fill_n(weight_sums, size, T(0));
      const RowBuffer<T> inputs(kSegmentBlock, in);
      OuterProducts<T> products(kSegmentBlock, in, out);
      const auto add_parameter_gradients = [&](int64_t type, const Messages<T>& batch) {
        T receivers[kSegmentBlock];
        for (int64_t r = 0; r < batch.count; ++r) {
          std::copy_n(conv_.x.data + batch.nodes[r] * in, in, inputs[r]);
          receivers[r] = 1;
        }
        for (const auto [r, node] : batch.sharers) {
          add_scaled(inputs[r], conv_.x.data + node * in, T(1), in);
          ++receivers[r];
        }
        weighted_sum(Mode::kAdd, bias_sums + type * out, out, batch.count,
                     [&](int64_t r) { return Term<T>{batch.rows[r], receivers[r]}; });
        products.add(weight_sums + type * in * out, batch.count, inputs, batch.rows);
      };
      const auto nothing = [](auto&&...) {};
      const Range share = balanced_share(graph.sources.data, graph.sources.count, part, parts);
      propagate(conv_, flow, transposed_, share, nothing, add_parameter_gradients, nothing);
    });
    for (int64_t part = 0; part < parts - 1; ++part) {
      add_scaled(weight.data, aside.data + part * size, T(1), weight.size);
      add_scaled(bias.data, aside.data + part * size + weight.size, T(1), bias.size);
    }
  }

  // The gradient of x when every segment was chosen, so that its place is its slot.
  void sum_products() const {
    const Graph& graph = conv_.graph;
    const int64_t in = conv_.in;
    for_each_share(graph.sources, in, [&](Range sources) {
      for (int64_t source = sources.begin; source < sources.end; ++source) {
        const int64_t* positions = graph.by_source + graph.sources[source];
        weighted_sum(Mode::kSet, x.data + source * in, in, graph.sources.length(source),
                     [&](int64_t i) {
                       const int64_t p = positions[i];
                       return Term<T>{sums_.data + graph.slot[p] * in, conv_.edge_weight(p)};
                     });
      }
    });
  }

  const Convolution<T>& conv_;
  const Segments& chosen_;
  const Output<T> sums_;  // the gradient of each chosen segment's sum
  const std::vector<PackedMatrix<T>> transposed_;
};

std::tuple<Tensor, Tensor, Tensor, Tensor> graph_conv_backward(
    Tensor grad_out, MaybeTensor relu_out, Tensor x, Tensor weight, Tensor bias,
    MaybeTensor edge_weights, TF_GRAPH_PARAMETERS, bool edge_gradients) {
  edge_gradients = edge_gradients && edge_weights.has_value();
  const Graph graph(TF_GRAPH_ARGUMENTS);
  const Segments chosen = edge_gradients ? Segments(graph, 1) : Segments();
  return with_float_type(x, [&]<typename T>() {
    const Convolution<T> conv(graph, x, weight, bias, edge_weights);
    const ConvolutionGradients<T> of(conv, grad_out, relu_out, chosen, edge_gradients);
    return std::tuple{of.x.tensor, of.weight.tensor, of.bias.tensor, of.edges.tensor};
  });
}

// A lone edge's weight is 1 whatever its score, so it needs no gradient.
std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> atgcn_conv_backward(
    Tensor grad_out, MaybeTensor relu_out, Tensor edge_weights, Tensor saved_keys, Tensor x,
    Tensor weight, Tensor bias, Tensor attn_weight, Tensor attn_vector, TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    const SourceAttention<T> attention(graph, x, attn_weight, attn_vector);
    const Input<T> keys("keys", saved_keys, {kAny, attention.key_width});
    require(keys.size(0) == 0 || keys.size(0) == attention.most_keys(), "keys",
            "has the wrong shape");
    const Convolution<T> conv(graph, x, weight, bias, edge_weights);
    const ConvolutionGradients<T> of(conv, grad_out, relu_out, attention.competing, true);
    return std::tuple_cat(std::tuple{of.x.tensor, of.weight.tensor, of.bias.tensor},
                          attention.backward(of.edges.data, conv.edge_weights.data,
                                             keys.size(0) ? keys.data : nullptr, of.x.data));
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("graph_conv_backward", TORCH_BOX(&graph_conv_backward));
  library.impl("atgcn_conv_backward", TORCH_BOX(&atgcn_conv_backward));
}

}  // namespace temporal_fast

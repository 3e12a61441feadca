// Gather, sum, transform, bias and ReLU in one pass.
#include "graph_conv.h"

#include "source_attention.h"

namespace temporal_fast {
namespace {

template <typename T>
Tensor convolve(const Convolution<T>& conv, bool relu) {
  const Graph& graph = conv.graph;
  const auto weights = conv.pack_weights(false);
  const Output<T> out({graph.targets.count, conv.out});
  const Flow<T> flow{graph.targets, nullptr,  graph.source, conv.x.data,
                     conv.in,       out.data, conv.out};
  const auto add_bias = [&](int64_t type, T* row, T total_weight) {
    add_scaled(row, conv.bias.data + type * conv.out, total_weight, conv.out);
  };
  const auto activate = [&](T* block, int64_t size) {
    if (relu) keep_where_positive(block, block, block, size);
  };
  for_each_share(graph.targets, double(conv.in) * conv.out, [&](Range targets) {
    propagate(conv, flow, weights, targets, add_bias, [](auto&&...) {}, activate);
  });
  return out.tensor;
}

Tensor graph_conv(Tensor x, Tensor weight, Tensor bias, MaybeTensor edge_weights,
                  TF_GRAPH_PARAMETERS, bool relu) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    return convolve(Convolution<T>(graph, x, weight, bias, edge_weights), relu);
  });
}

std::tuple<Tensor, Tensor, Tensor> atgcn_conv(Tensor x, Tensor weight, Tensor bias,
                                              Tensor attn_weight, Tensor attn_vector,
                                              TF_GRAPH_PARAMETERS, bool relu, bool save_keys) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    const SourceAttention<T> attention(graph, x, attn_weight, attn_vector);
    const Output<T> keys({save_keys ? attention.most_keys() : 0, attention.key_width});
    const Tensor edge_weights = attention.forward(keys.size ? keys.data : nullptr);
    const Tensor out = convolve(Convolution<T>(graph, x, weight, bias, edge_weights), relu);
    return std::tuple{out, edge_weights, keys.tensor};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("graph_conv", TORCH_BOX(&graph_conv));
  library.impl("atgcn_conv", TORCH_BOX(&atgcn_conv));
}

}  // namespace temporal_fast

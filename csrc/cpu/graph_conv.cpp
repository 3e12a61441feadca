// Gather, sum, transform, bias and ReLU in one pass.
#include "graph_conv.h"

namespace temporal_fast {
namespace {

Tensor graph_conv(Tensor x, Tensor weight, Tensor bias, MaybeTensor edge_weights,
                  TF_GRAPH_PARAMETERS, bool relu) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    const Convolution<T> conv(graph, x, weight, bias, edge_weights);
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
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("graph_conv", TORCH_BOX(&graph_conv));
}

}  // namespace temporal_fast

// AT-GCN's attention as an op of its own.
#include "source_attention.h"

namespace temporal_fast {
namespace {

Tensor source_attention(Tensor x, Tensor attn_weight, Tensor attn_vector, TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    return SourceAttention<T>(graph, x, attn_weight, attn_vector).forward(nullptr);
  });
}

std::tuple<Tensor, Tensor, Tensor> source_attention_backward(Tensor grad_tensor,
                                                             Tensor weights_tensor, Tensor x,
                                                             Tensor attn_weight, Tensor attn_vector,
                                                             TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(x, [&]<typename T>() {
    const SourceAttention<T> attention(graph, x, attn_weight, attn_vector);
    const Input<T> grad("grad_weights", grad_tensor, {graph.num_edges});
    const Input<T> weights("weights", weights_tensor, {graph.num_edges});
    const Output<T> grad_x({graph.sources.count, attention.width});
    zero_in_parallel(grad_x);
    return std::tuple_cat(std::tuple{grad_x.tensor},
                          attention.backward(grad.data, weights.data, nullptr, grad_x.data));
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("source_attention", TORCH_BOX(&source_attention));
  library.impl("source_attention_backward", TORCH_BOX(&source_attention_backward));
}

}  // namespace temporal_fast

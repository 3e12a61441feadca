// The edge softmax of scores that the caller gives.
#include "edge_softmax.h"

namespace temporal_fast {
namespace {

Tensor edge_softmax(Tensor scores_tensor, TF_GRAPH_PARAMETERS) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(scores_tensor, [&]<typename T>() {
    const Input<T> scores("scores", scores_tensor, {graph.num_edges, kAny});
    const Output<T> weights({graph.num_edges, scores.size(1)});
    softmax_edges(graph, scores.size(1), scores.data, weights.data);
    return weights.tensor;
  });
}

Tensor edge_softmax_backward(Tensor grad_tensor, Tensor weights_tensor, TF_GRAPH_PARAMETERS) {
  const SortedEdges graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(weights_tensor, [&]<typename T>() {
    const Input<T> weights("weights", weights_tensor, {graph.num_edges, kAny});
    const int64_t heads = weights.size(1);
    const Input<T> grad("grad_weights", grad_tensor, {graph.num_edges, heads});
    const Output<T> grad_scores({graph.num_edges, heads});
    softmax_edges_backward(graph, heads, weights.data, grad.data, grad_scores.data);
    return grad_scores.tensor;
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("edge_softmax", TORCH_BOX(&edge_softmax));
  library.impl("edge_softmax_backward", TORCH_BOX(&edge_softmax_backward));
}

}  // namespace temporal_fast

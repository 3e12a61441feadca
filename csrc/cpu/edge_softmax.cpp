// The edge softmax, alone and fused with aggregation.
#include "edge_softmax.h"

namespace temporal_fast {
namespace {

Tensor edge_softmax(Tensor scores_tensor, TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(scores_tensor, [&]<typename T>() {
    const Input<T> scores("scores", scores_tensor, {graph.num_edges, kAny});
    const int64_t heads = scores.size(1);
    const Output<T> weights({graph.num_edges, heads});
    graph.zero_padding(weights.data, heads);
    for_each_softmax<T>(graph, heads, 0, [&](auto& softmax, int64_t first, int64_t length) {
      softmax.forward(first, length, softmax.reader(scores.data), weights.data);
    });
    return weights.tensor;
  });
}

Tensor edge_softmax_backward(Tensor grad_tensor, Tensor weights_tensor, TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(weights_tensor, [&]<typename T>() {
    const Input<T> weights("weights", weights_tensor, {graph.num_edges, kAny});
    const int64_t heads = weights.size(1);
    const Input<T> grad("grad_weights", grad_tensor, {graph.num_edges, heads});
    const Output<T> grad_scores({graph.num_edges, heads});
    graph.zero_padding(grad_scores.data, heads);
    for_each_softmax<T>(graph, heads, 0, [&](auto& softmax, int64_t first, int64_t length) {
      softmax.backward(first, length, softmax.reader(grad.data), weights.data, grad_scores.data);
    });
    return grad_scores.tensor;
  });
}

// values[source, type, head], found by an edge's sorted position.
template <typename T>
struct EdgeValues : Input<T> {
  EdgeValues(const Tensor& tensor, const Graph& graph)
      : Input<T>("values", tensor, {graph.sources.count, graph.types.count, kAny, kAny}),
        graph(graph),
        heads(this->size(2)),
        width(this->size(3)) {}

  const T* row(int64_t p, int64_t head) const {
    return this->data +
           ((graph.source[p] * graph.types.count + graph.type[p]) * heads + head) * width;
  }
  // Rows are scattered through a large table, so each is requested a few edges early.
  void prefetch_after(int64_t first, int64_t length) const {
    constexpr int64_t kAhead = 6;
    const int64_t end = std::min(first + kAhead + std::min(length, kAhead), graph.targets.total);
    for (int64_t p = first + kAhead; p < end; ++p) prefetch(row(p, 0), heads * width);
  }

  const Graph& graph;
  const int64_t heads, width;
};

std::tuple<Tensor, Tensor> edge_softmax_aggregate(Tensor scores_tensor, Tensor values_tensor,
                                                  TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(values_tensor, [&]<typename T>() {
    const EdgeValues<T> values(values_tensor, graph);
    const int64_t heads = values.heads, width = values.width;
    const Input<T> scores("scores", scores_tensor, {graph.num_edges, heads});
    const Output<T> out({graph.targets.count, heads, width}), weights({graph.num_edges, heads});
    graph.zero_padding(weights.data, heads);
    for_each_share(graph.targets, heads * (kSoftmaxWork + width), [&](Range targets) {
      SegmentSoftmax<T> softmax(graph, heads);
      const auto weight = softmax.reader(weights.data);
      for (int64_t target = targets.begin; target < targets.end; ++target) {
        const int64_t begin = graph.targets[target], degree = graph.targets.length(target);
        values.prefetch_after(begin, degree);
        graph.for_each_segment(target, target + 1, [&](int64_t first, int64_t length) {
          softmax.forward(first, length, softmax.reader(scores.data), weights.data);
        });
        for (int64_t head = 0; head < heads; ++head) {
          T* sum = out.data + (target * heads + head) * width;
          weighted_sum(Mode::kSet, sum, width, degree, [&](int64_t i) {
            return Term<T>{values.row(begin + i, head), weight(begin + i, head)};
          });
        }
      }
    });
    return std::tuple{out.tensor, weights.tensor};
  });
}

std::tuple<Tensor, Tensor> edge_softmax_aggregate_backward(Tensor grad_tensor, Tensor values_tensor,
                                                           Tensor weights_tensor,
                                                           TF_GRAPH_PARAMETERS) {
  const Graph graph(TF_GRAPH_ARGUMENTS);
  return with_float_type(values_tensor, [&]<typename T>() {
    const EdgeValues<T> values(values_tensor, graph);
    const int64_t heads = values.heads, width = values.width, types = graph.types.count;
    const Input<T> weights("weights", weights_tensor, {graph.num_edges, heads});
    const Input<T> grad("grad_out", grad_tensor, {graph.targets.count, heads, width});
    const Output<T> grad_scores({graph.num_edges, heads});
    const Output<T> grad_values({graph.sources.count, types, heads, width});
    const auto grad_row = [&](int64_t p, int64_t head) {
      return grad.data + (graph.target[p] * heads + head) * width;
    };

    graph.zero_padding(grad_scores.data, heads);
    const auto grad_weight = [&](int64_t p, int64_t head) {
      if (head == 0) values.prefetch_after(p, 1);
      return dot(grad_row(p, head), values.row(p, head), width);
    };
    for_each_softmax<T>(graph, heads, width, [&](auto& softmax, int64_t first, int64_t length) {
      softmax.backward(first, length, grad_weight, weights.data, grad_scores.data);
    });

    // This gradient is mostly zeros and is most of the op's traffic, so a large one is streamed.
    const bool streaming =
        kVectorBytes >= 32 && width % 16 == 0 && grad_values.size * sizeof(T) > (8 << 20);
    for_each_share(graph.sources, double(heads) * width, [&](Range sources) {
      std::vector<T> staged(width), zeros(width);
      T* out = grad_values.data + sources.begin * types * heads * width;
      for (int64_t source = sources.begin; source < sources.end; ++source) {
        const int64_t* next = graph.by_source + graph.sources[source];
        const int64_t* end = graph.by_source + graph.sources[source + 1];
        for (int64_t type = 0; type < types; ++type) {
          const int64_t* run = next;
          while (next < end && graph.type[*next] == type) ++next;
          for (int64_t head = 0; head < heads; ++head, out += width) {
            const auto term = [&](int64_t i) {
              return Term<T>{grad_row(run[i], head), weights.data[graph.id[run[i]] * heads + head]};
            };
            if (!streaming || next > run) {
              weighted_sum(Mode::kSet, streaming ? staged.data() : out, width, next - run, term);
            }
            if (streaming) stream_copy(out, next > run ? staged.data() : zeros.data(), width);
          }
        }
      }
      finish_streaming();
    });
    return std::tuple{grad_scores.tensor, grad_values.tensor};
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("edge_softmax", TORCH_BOX(&edge_softmax));
  library.impl("edge_softmax_backward", TORCH_BOX(&edge_softmax_backward));
  library.impl("edge_softmax_aggregate", TORCH_BOX(&edge_softmax_aggregate));
  library.impl("edge_softmax_aggregate_backward", TORCH_BOX(&edge_softmax_aggregate_backward));
}

}  // namespace temporal_fast

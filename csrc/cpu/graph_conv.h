// What the convolution's two passes share. A node's edges of one type are summed before that
// type's weights apply, and nodes whose only such edge leads to the same neighbour share one
// product. A dependency tree thus needs under two products a token, not three.
#pragma once

#include "graph.h"
#include "matmul.h"
#include "parallel.h"

namespace temporal_fast {

constexpr int64_t kSegmentBlock = 144;

// Sets `sum` to that of the weighted rows term(0), ..., term(count - 1), and returns their weight.
template <typename T, typename GetTerm>
T sum_and_weigh(T* sum, int64_t width, int64_t count, const GetTerm& term) {
  double total = 0;
  weighted_sum(Mode::kSet, sum, width, count, [&](int64_t i) {
    const Term<T> found = term(i);
    total += found.weight;
    return found;
  });
  return total;
}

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

// Up to kSegmentBlock input rows of one type, each with the nodes that receive its product.
template <typename T>
class Messages {
 public:
  struct Receiver {
    int64_t row, node;
  };

  Messages(int64_t in, int64_t out)
      : sums(kSegmentBlock, in), products_(kSegmentBlock + 1, out), out_(out) {}

  // A sum that was written to sums[count].
  void add_sum(int64_t node) { add(sums[count], node); }

  void add_neighbour(const T* row, int64_t neighbour, int64_t node) {
    uint8_t& seen = recent_[neighbour % sizeof recent_];
    if (seen < count && rows[seen] == row) return sharers.push_back({seen, node});
    seen = count;
    add(row, node);
  }

  // Adds each row times `weight` to its receivers' rows of `result`, and starts afresh.
  void deliver(const PackedMatrix<T>& weight, T* result) {
    T* outputs[kSegmentBlock];
    const T* starts[kSegmentBlock];
    for (int64_t r = 0; r < count; ++r) starts[r] = outputs[r] = result + nodes[r] * out_;
    for (size_t i = 0, size = sharers.size(); i < size; ++i) {
      const int64_t r = sharers[i].row;
      if (outputs[r] == products_[r]) continue;
      outputs[r] = products_[r];
      starts[r] = products_[kSegmentBlock];  // never written, so zeros
      sharers.push_back({r, nodes[r]});
    }
    weight.multiply(count, rows, outputs, starts);
    for (const auto [r, node] : sharers) add_scaled(result + node * out_, products_[r], T(1), out_);
    count = 0;
    sharers.clear();
  }

  const RowBuffer<T> sums;
  int64_t count = 0;
  const T* rows[kSegmentBlock];
  int64_t nodes[kSegmentBlock];   // each row's first receiver
  std::vector<Receiver> sharers;  // the others

 private:
  void add(const T* row, int64_t node) {
    rows[count] = row;
    nodes[count++] = node;
  }

  const RowBuffer<T> products_;
  const int64_t out_;
  static_assert(kSegmentBlock <= UINT8_MAX);
  uint8_t recent_[512] = {};
};

// The way that messages travel: from sources to targets, or back.
template <typename T>
struct Flow {
  int64_t position(int64_t entry) const { return order ? order[entry] : entry; }
  int64_t place(const int64_t& slot) const { return places ? places[slot] : -1; }

  const Offsets& receivers;
  const int64_t *order, *sender;
  const T* input;
  int64_t in;
  T* result;
  int64_t out;
  // Some segments' messages may have been multiplied already: each slot's row of those, or -1.
  const int64_t* places = nullptr;
  const T* products = nullptr;
};

// Fills the results of the receivers in `share`. Calls on_receive(type, result row, total weight)
// for each receiver's type, on_batch(type, messages) before each product, and on_block(rows).
template <typename T, typename OnReceive, typename OnBatch, typename OnBlock>
void propagate(const Convolution<T>& conv, const Flow<T>& flow,
               const std::vector<PackedMatrix<T>>& weights, Range share,
               const OnReceive& on_receive, const OnBatch& on_batch, const OnBlock& on_block) {
  // A block's results stay in cache while each type adds to them.
  constexpr int64_t kNodeBlock = 2 * kSegmentBlock;
  struct Run {
    int64_t node, first, length;
  };
  struct Edge {
    int64_t sender, type, place;
    T weight;
  };
  const Graph& graph = conv.graph;
  std::vector<Edge> edges;
  std::vector<std::vector<Run>> runs(graph.types.count);
  Messages<T> messages(flow.in, flow.out);
  // Trees and temporal graphs link near neighbours. In denser graphs, rows are requested early.
  constexpr int64_t kRunsAhead = 6, kSparseDegree = 6;
  const bool scattered = flow.receivers.total > kSparseDegree * flow.receivers.count;

  for_each_block(share, kNodeBlock, [&](int64_t first_node, int64_t num_nodes) {
    std::fill_n(flow.result + first_node * flow.out, num_nodes * flow.out, T(0));
    // In a loop of their own, these scattered reads overlap.
    const int64_t base = flow.receivers[first_node];
    edges.resize(flow.receivers[first_node + num_nodes] - base);
    for (size_t i = 0; i < edges.size(); ++i) {
      const int64_t p = flow.position(base + i);
      edges[i] = {flow.sender[p], graph.type[p], flow.place(graph.slot[p]), conv.edge_weight(p)};
    }
    for (int64_t node = first_node, kept = 0; node < first_node + num_nodes; ++node) {
      int64_t last_type = -1;
      for (int64_t i = flow.receivers[node] - base; i < flow.receivers[node + 1] - base; ++i) {
        const Edge edge = edges[i];
        if (edge.place >= 0) {
          const T* product = flow.products + edge.place * flow.out;
          add_scaled(flow.result + node * flow.out, product, edge.weight, flow.out);
          continue;
        }
        if (edge.type != last_type) runs[last_type = edge.type].push_back({node, kept, 0});
        ++runs[last_type].back().length;
        edges[kept++] = edge;
      }
    }
    const auto term = [&](int64_t i) {
      return Term<T>{flow.input + edges[i].sender * flow.in, edges[i].weight};
    };
    for (int64_t type = 0; type < graph.types.count; ++type) {
      for (const Run& run : runs[type]) {
        if (scattered && &runs[type].back() - &run >= kRunsAhead) {
          const Run& later = *(&run + kRunsAhead);
          for (int64_t i = 0; i < std::min(later.length, kRunsAhead); ++i) {
            prefetch(term(later.first + i).row, flow.in);
          }
        }
        T total = 1;
        if (run.length == 1 && edges[run.first].weight == 1) {
          messages.add_neighbour(term(run.first).row, edges[run.first].sender, run.node);
        } else {
          total = sum_and_weigh(messages.sums[messages.count], flow.in, run.length,
                                [&](int64_t i) { return term(run.first + i); });
          messages.add_sum(run.node);
        }
        on_receive(type, flow.result + run.node * flow.out, total);
        if (messages.count == kSegmentBlock || &run == &runs[type].back()) {
          on_batch(type, messages);
          messages.deliver(weights[type], flow.result);
        }
      }
      runs[type].clear();
    }
    on_block(flow.result + first_node * flow.out, num_nodes * flow.out);
  });
}

}  // namespace temporal_fast

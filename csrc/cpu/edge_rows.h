// Moves short rows of numbers between a table and a block of consecutive sorted edges.
#pragma once

#include "graph.h"
#include "packs.h"
#include "parallel.h"

namespace temporal_fast {

// How many edges early a scattered row is requested from memory.
constexpr int64_t kRowsAhead = 24;

// Calls body(table offset, block offset, pack) for each pack of the rows index[positions].
template <typename T, typename Body>
TF_INLINE void for_each_edge_pack(const T* table, CheckedIndices index, Range positions,
                                  int64_t width, const Body& body) {
  for_each_pack<T>(width, [&](int64_t column, auto pack) {
    for (int64_t p = positions.begin; p < positions.end; ++p) {
      __builtin_prefetch(table + index[std::min(p + kRowsAhead, positions.end - 1)] * width +
                         column);
      body(index[p] * width + column, (p - positions.begin) * width + column, pack);
    }
  });
}

template <typename T>
void gather_rows(const T* table, CheckedIndices index, Range positions, int64_t width, T* block) {
  for_each_edge_pack(table, index, positions, width, [=](int64_t from, int64_t to, auto pack) {
    pack.store(block + to, pack.load(table + from));
  });
}

template <typename T>
void add_rows(const T* table, CheckedIndices index, Range positions, int64_t width, T* block) {
  for_each_edge_pack(table, index, positions, width, [=](int64_t from, int64_t to, auto pack) {
    pack.store(block + to, pack.load(block + to) + pack.load(table + from));
  });
}

template <typename T>
void scatter_rows(const T* block, CheckedIndices index, Range positions, int64_t width, T* table) {
  for_each_edge_pack(table, index, positions, width, [=](int64_t to, int64_t from, auto pack) {
    pack.store(table + to, pack.load(block + from));
  });
}

// Reads and writes an [E, heads] array that is in the caller's order, as edge_softmax.h needs.
template <typename T>
auto edge_reader(const SortedEdges& graph, const T* values, int64_t heads) {
  return [ids = graph.ids(), values, heads](Range positions, T* block) {
    gather_rows(values, ids, positions, heads, block);
  };
}

template <typename T>
auto edge_writer(const SortedEdges& graph, T* values, int64_t heads) {
  graph.zero_padding(values, heads);
  return [ids = graph.ids(), values, heads](Range positions, const T* block, T* = nullptr) {
    scatter_rows(block, ids, positions, heads, values);
  };
}

}  // namespace temporal_fast

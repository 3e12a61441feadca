// Sums over each node's run of edges. A long run is cut into pieces of a fixed length, so threads
// share a hub, and the result does not depend on their number.
#pragma once

#include <vector>

#include "parallel.h"

namespace temporal_fast {

constexpr int64_t kPieceLength = 1024;

// Calls body(run, entries) for the pieces that start within `costs`, where a run costs its length
// and one more. An empty run has one empty piece.
template <typename Body>
void for_each_piece(const Offsets& runs, Range costs, const Body& body) {
  const auto ends_before = [&](const int64_t& end) {
    return end + (&end - runs.data) <= costs.begin;
  };
  const int64_t* ends = runs.data + 1;
  int64_t run = std::partition_point(ends, ends + runs.count, ends_before) - ends;
  for (; run < runs.count; ++run) {
    int64_t first = runs[run];
    do {
      const int64_t end = std::min(first + kPieceLength, runs[run + 1]);
      if (first + run >= costs.end) return;
      if (first + run >= costs.begin) body(run, Range{first, end});
      first = end;
    } while (first < runs[run + 1]);
  }
}

// Fills `out`, [runs, width]. set_sum(run, entries, row) sets `row` to the sum over some entries
// of a run, at a cost of `work` an entry. It may take the thread's part as a fourth argument.
template <typename T, typename SetSum>
void sum_runs(const Offsets& runs, int64_t width, double work, T* out, const SetSum& set_sum) {
  struct LaterPiece {
    int64_t run;
    std::vector<T> sum;
  };
  const int64_t cost = runs.total + runs.count, parts = count_parts(cost * work);
  std::vector<std::vector<LaterPiece>> later(parts);
  for_each_part(parts, [&](int64_t part) {
    for_each_piece(runs, even_share(cost, part, parts), [&](int64_t run, Range entries) {
      T* row = out + run * width;
      if (entries.begin > runs[run]) {
        later[part].push_back({run, std::vector<T>(width)});
        row = later[part].back().sum.data();
      }
      if constexpr (std::is_invocable_v<SetSum, int64_t, Range, T*>) {
        set_sum(run, entries, row);
      } else {
        set_sum(run, entries, row, part);
      }
    });
    finish_streaming();
  });
  for (const auto& pieces : later) {
    for (const auto& [run, sum] : pieces) add_scaled(out + run * width, sum.data(), T(1), width);
  }
}

}  // namespace temporal_fast

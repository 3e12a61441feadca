// Register-blocked matrix products whose rows may lie anywhere, so that a gather or a scatter
// costs nothing. A row's result does not depend on the rows beside it.
#pragma once

#include <algorithm>
#include <vector>

#include "simd.h"

namespace temporal_fast {

// The right-hand side of a product, stored as zero-padded columns one vector wide.
template <typename T>
class PackedMatrix {
 public:
  PackedMatrix(int64_t max_depth, int64_t width)
      : width_(width), data_(max_depth * ((width + kLanes<T> - 1) / kLanes<T>)) {}

  // Takes `depth` rows; row(k) points at the k-th.
  template <typename GetRow>
  void pack(int64_t depth, const GetRow& row) {
    depth_ = depth;
    for_each_vector<T>(width_, [&](int64_t column, auto lanes) {
      Cell* to = data_.data() + column / kLanes<T> * depth;
      for (int64_t k = 0; k < depth; ++k) to[k].value = lanes.load(row(k) + column);
    });
  }

  // Takes a contiguous [depth, width] matrix or, if `transposed`, a [width, depth] one.
  void pack(int64_t depth, const T* matrix, bool transposed) {
    if (!transposed) return pack(depth, [&](int64_t k) { return matrix + k * width_; });
    depth_ = depth;
    for (int64_t column = 0; column < width_; ++column) {
      Cell* to = data_.data() + column / kLanes<T> * depth;
      for (int64_t k = 0; k < depth; ++k) to[k].value[column % kLanes<T>] = *matrix++;
    }
  }

  // out[r] = start[r] + left[r] x this, for `count` rows. A null `start` stands for zeros, and
  // `start` may be `out`. The entries of a left row lie `step` apart.
  void multiply(int64_t count, const T* const* left, T* const* out, const T* const* start = nullptr,
                int64_t step = 1) const {
    // A block of left rows stays in the first-level cache while the columns go by.
    constexpr int64_t kBlock = 6 * kTileRows;
    for (int64_t first = 0; first < count; first += kBlock) {
      const Operands block{left + first, out + first, start ? start + first : nullptr, step};
      const int64_t size = std::min(kBlock, count - first);
      int64_t column = 0;
      // Few rows need more columns at once to hide the latency of the multiply-add.
      for (; size == 1 && column + 8 * kLanes<T> <= width_; column += 8 * kLanes<T>) {
        tile<1, 8>(block, 0, column, AllLanes{});
      }
      for (; size == 2 && column + 4 * kLanes<T> <= width_; column += 4 * kLanes<T>) {
        tile<2, 4>(block, 0, column, AllLanes{});
      }
      for (; column + kTileVectors * kLanes<T> <= width_; column += kTileVectors * kLanes<T>) {
        strip<kTileVectors>(block, size, column, AllLanes{});
      }
      for_each_vector<T>(
          width_, [&](int64_t at, auto lanes) { strip<1>(block, size, at, lanes); }, column);
    }
  }

 private:
  // 12 of 16 vector registers hold sums, or 24 of AVX-512's 32.
  static constexpr int kTileRows = 6, kTileVectors = kVectorBytes == 64 ? 4 : 2;

  struct alignas(kVectorBytes) Cell {
    Vec<T> value;
  };
  struct Operands {
    const T* const* left;
    T* const* out;
    const T* const* start;
    int64_t step;
  };

  template <int kVectors, typename Lanes>
  void strip(const Operands& block, int64_t size, int64_t column, Lanes lanes) const {
    for (int64_t row = 0; row < size;) {
      const int64_t left = size - row;
      // Two middling tiles beat a full one and a sliver.
      const int64_t rows = left >= 10 || left == 6 ? 6 : left >= 4 ? 4 : left >= 2 ? 2 : 1;
      if (rows == 6) tile<6, kVectors>(block, row, column, lanes);
      if (rows == 4) tile<4, kVectors>(block, row, column, lanes);
      if (rows == 2) tile<2, kVectors>(block, row, column, lanes);
      if (rows == 1) tile<1, kVectors>(block, row, column, lanes);
      row += rows;
    }
  }

  template <int kRows, int kVectors, typename Lanes>
  __attribute__((noinline)) void tile(const Operands& block, int64_t row, int64_t column,
                                      Lanes lanes) const {
    const int64_t depth = depth_, step = block.step;
    const Cell* right = data_.data() + column / kLanes<T> * depth;
    const T* left[kRows];
    Vec<T> sums[kRows][kVectors];
    TF_UNROLL
    for (int r = 0; r < kRows; ++r) {
      left[r] = block.left[row + r];
      __builtin_prefetch(block.out[row + r] + column, 1);
      TF_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = Vec<T>{};
    }
    for (int64_t k = 0, at = 0; k < depth; ++k, at += step) {
      TF_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Vec<T> factor = splat(left[r][at]);
        TF_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] += factor * right[v * depth + k].value;
      }
    }
    TF_UNROLL
    for (int r = 0; r < kRows; ++r) {
      T* out = block.out[row + r];
      const T* start = block.start ? block.start[row + r] : nullptr;
      TF_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const int64_t at = column + v * kLanes<T>;
        lanes.store(out + at, start ? sums[r][v] + lanes.load(start + at) : sums[r][v]);
      }
    }
  }

  int64_t depth_ = 0, width_;
  std::vector<Cell> data_;
};

// Scratch rows. Their stride is an odd number of cache lines, so that a column's entries do not
// compete for one cache set.
template <typename T>
class RowBuffer {
 public:
  RowBuffer(int64_t count, int64_t width)
      : stride_(((width + kLine - 1) / kLine | 1) * kLine), lines_(count * stride_ / kLine) {
    for (int64_t r = 0; r < count; ++r) rows_.push_back(lines_[r * stride_ / kLine].values);
  }
  RowBuffer(RowBuffer&&) = default;

  T* operator[](int64_t row) const { return rows_[row]; }
  T* const* rows() const { return rows_.data(); }
  int64_t stride() const { return stride_; }

 private:
  static constexpr int64_t kLine = 64 / sizeof(T);
  struct alignas(64) Line {
    T values[kLine];
  };

  int64_t stride_;
  std::vector<Line> lines_;
  std::vector<T*> rows_;
};

// Adds up outer products of rows: the gradient of a weight matrix.
template <typename T>
class OuterProducts {
 public:
  OuterProducts(int64_t max_count, int64_t height, int64_t width)
      : width_(width), right_(max_count, width), columns_(height), out_(height) {}

  // sum[height, width] += transpose(left[:count]) x right[:count]
  void add(T* sum, int64_t count, const RowBuffer<T>& left, const T* const* right) {
    right_.pack(count, [&](int64_t k) { return right[k]; });
    for (size_t i = 0; i < out_.size(); ++i) {
      columns_[i] = left[0] + i;
      out_[i] = sum + i * width_;
    }
    right_.multiply(out_.size(), columns_.data(), out_.data(), out_.data(), left.stride());
  }

 private:
  int64_t width_;
  PackedMatrix<T> right_;
  std::vector<const T*> columns_;
  std::vector<T*> out_;
};

}  // namespace temporal_fast

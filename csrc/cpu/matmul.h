// Register-blocked matrix products whose rows may lie anywhere, so that a gather or a scatter
// costs nothing. A row's result does not depend on the rows beside it.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "simd.h"

namespace temporal_fast {

// The lanes of one half of `a`, alternating with those of `b`.
template <int kHalf, typename T, size_t... kLane>
TF_INLINE Vec<T> interleave(Vec<T> a, Vec<T> b, std::index_sequence<kLane...>) {
  return Vec<T>{(kLane % 2 ? b : a)[(kHalf * kLanes<T> + kLane) / 2]...};
}

// Transposes a square of vectors: each round moves one bit of the row's index into the lane's.
template <typename T>
TF_INLINE void transpose(Vec<T>* square) {
  constexpr int kSide = kLanes<T>;
  constexpr std::make_index_sequence<kSide> lanes;
  TF_UNROLL
  for (int round = 1; round < kSide; round *= 2) {
    Vec<T> mixed[kSide];
    TF_UNROLL
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = interleave<0, T>(square[i], square[i + kSide / 2], lanes);
      mixed[2 * i + 1] = interleave<1, T>(square[i], square[i + kSide / 2], lanes);
    }
    std::copy_n(mixed, kSide, square);
  }
}

// A product's arithmetic: how an entry of the left fills a vector, and how it meets the right.
struct Unrounded {
  template <typename T>
  static TF_INLINE Vec<T> repeat(const T* entry) {
    return splat(*entry);
  }
  template <typename Vector>
  static TF_INLINE Vector add_product(Vector sum, Vector left, Vector right) {
    return sum + left * right;
  }
};

// The right-hand side of a product, cut into panels one tile wide, each contiguous in memory.
template <typename T>
class PackedMatrix {
 public:
  PackedMatrix(int64_t max_depth, int64_t width)
      : width_(width), data_(max_depth * ((width + kPanel - 1) / kPanel) * kTileVectors) {}

  // Takes `depth` rows; row(k) points at the k-th.
  template <typename GetRow>
  void pack(int64_t depth, const GetRow& row) {
    depth_ = depth;
    for (int64_t k = 0; k < depth; ++k) {
      const T* from = row(k);
      for_each_vector<T>(width_, [&](int64_t column, auto lanes) {
        data_[index(k, column)].value = lanes.load(from + column);
      });
    }
  }

  // Takes a contiguous [depth, width] matrix or, if `transposed`, a [width, depth] one.
  void pack(int64_t depth, const T* matrix, bool transposed) {
    if (!transposed) return pack(depth, [&](int64_t k) { return matrix + k * width_; });
    depth_ = depth;
    for (int64_t column = 0; column < width_; column += kLanes<T>) {
      for_each_vector<T>(depth, [&](int64_t k, auto lanes) {
        Vec<T> square[kLanes<T>];
        for (int64_t i = 0; i < kLanes<T>; ++i) {
          square[i] =
              column + i < width_ ? lanes.load(matrix + (column + i) * depth + k) : Vec<T>{};
        }
        transpose<T>(square);
        for (int64_t i = 0; i < std::min(kLanes<T>, depth - k); ++i) {
          data_[index(k + i, column)].value = square[i];
        }
      });
    }
  }

  // out[r] = start[r] + left[r] x this, for `count` rows. A null `start` stands for zeros, and
  // `start` may be `out`. The entries of a left row lie `step` apart.
  template <typename Arithmetic = Unrounded>
  void multiply(int64_t count, const T* const* left, T* const* out, const T* const* start = nullptr,
                int64_t step = 1) const {
    // A few left rows stay in the first-level cache while a small matrix goes by. A large one
    // comes from further away, so more rows share each pass over it.
    const int64_t most = is_small() ? kFewRows : kManyRows;
    for (int64_t first = 0; first < count; first += most) {
      const Operands<Arithmetic> block{left + first, out + first, start ? start + first : nullptr,
                                       step};
      const int size = std::min(most, count - first);
      int64_t column = 0;
      // Few rows need more columns at once to hide the latency of the multiply-add.
      for (; size == 1 && column + 8 * kLanes<T> <= width_; column += 8 * kLanes<T>) {
        tile<1, 8>(block, 0, panel(column), column);
      }
      for (; size == 2 && column + 4 * kLanes<T> <= width_; column += 4 * kLanes<T>) {
        tile<2, 4>(block, 0, panel(column), column);
      }
      for (; column + kPanel <= width_; column += kPanel) {
        strip<kTileVectors>(block, size, column, column);
      }
      if (column < width_) last_strip(block, size, column);
    }
  }

 private:
  // 12 of 16 vector registers hold sums, or 24 of AVX-512's 32. float64 is for checking
  // gradients, and its smaller tiles spare the compiler's time.
  static constexpr int kTileRows = sizeof(T) == 4 ? 6 : 4;
  static constexpr int kTileVectors = sizeof(T) == 4 && kVectorBytes == 64 ? 4 : 2;
  static constexpr int64_t kPanel = kTileVectors * kLanes<T>, kFewRows = 36, kManyRows = 144;
  static constexpr size_t kSmallBytes = 256 << 10;
  // A tile that fetches ahead takes up to a cache line for each step of depth.
  static constexpr int kFetchedCells = std::min(64 / kVectorBytes, kTileVectors);

  struct alignas(kVectorBytes) Cell {
    Cell() {}  // not zeroed: packing writes all that a product reads
    Vec<T> value;
  };
  template <typename Arithmetic>
  struct Operands {
    const T* const* left;
    T* const* out;
    const T* const* start;
    int64_t step;
  };

  bool is_small() const { return depth_ * width_ * sizeof(T) <= kSmallBytes; }
  int64_t index(size_t k, size_t column) const {
    return (column / kPanel * depth_ + k) * kTileVectors + column % kPanel / kLanes<T>;
  }
  const Cell* panel(int64_t column) const { return data_.data() + index(0, column); }

  // All rows by the panel at `column`, into the columns from `to` on. Rows are shared evenly among
  // the tiles, since two middling tiles beat a full one and a sliver.
  template <int kVectors, typename Arithmetic>
  void strip(const Operands<Arithmetic>& block, int size, int64_t column, int64_t to) const {
    const Cell* right = panel(column);
    const int tiles = (size + kTileRows - 1) / kTileRows;
    const int rows_each = size / tiles, taller = size % tiles;
    // Of a large matrix, each of the first tiles fetches a share of the next panel.
    const int fetching = is_small() ? 0 : kTileVectors / kFetchedCells;
    const Cell* next = panel(column + kPanel < width_ ? column + kPanel : 0);
    for (int i = 0, row = 0; i < tiles; ++i) {
      const int rows = i < taller ? rows_each + 1 : rows_each;
      const Cell* ahead = i < fetching ? next + i * depth_ * kFetchedCells : nullptr;
      tile_of_height<kTileRows, kVectors>(rows, block, row, right, to, ahead);
      row += rows;
    }
  }

  // A narrow last panel. If it ends within a vector, its sums pass through a buffer.
  template <int kVectors = kTileVectors, typename Arithmetic>
  void last_strip(const Operands<Arithmetic>& block, int size, int64_t column) const {
    const int64_t columns = width_ - column;
    if constexpr (kVectors > 1) {
      if (columns <= (kVectors - 1) * kLanes<T>) {
        return last_strip<kVectors - 1>(block, size, column);
      }
    }
    if (columns == kVectors * kLanes<T>) return strip<kVectors>(block, size, column, column);
    alignas(kVectorBytes) T sums[kFewRows][kVectors * kLanes<T>];
    T* rows[kFewRows];
    for (int first = 0; first < size; first += kFewRows) {
      const int count = std::min<int>(kFewRows, size - first);
      for (int r = 0; r < count; ++r) rows[r] = sums[r];
      const Operands<Arithmetic> buffered{block.left + first, rows, nullptr, block.step};
      strip<kVectors>(buffered, count, column, 0);
      for (int r = 0; r < count; ++r) {
        T* out = block.out[first + r] + column;
        const T* start = block.start ? block.start[first + r] + column : nullptr;
        for_each_vector<T>(columns, [&](int64_t at, auto lanes) {
          const Vec<T> sum = AllLanes{}.load(sums[r] + at);
          lanes.store(out + at, start ? sum + lanes.load(start + at) : sum);
        });
      }
    }
  }

  template <int kRows, int kVectors, typename Arithmetic>
  TF_INLINE void tile_of_height(int rows, const Operands<Arithmetic>& block, int row,
                                const Cell* right, int64_t to, const Cell* ahead) const {
    if constexpr (kRows > 1) {
      if (rows < kRows) {
        return tile_of_height<kRows - 1, kVectors>(rows, block, row, right, to, ahead);
      }
    }
    if constexpr (kRows >= 4 && kVectors == kTileVectors) {
      if (ahead) return tile<kRows, kVectors, true>(block, row, right, to, ahead);
    }
    tile<kRows, kVectors>(block, row, right, to);
  }

  // A tile wider than a panel goes on into the next ones.
  template <int kRows, int kVectors, bool kFetches = false, typename Arithmetic>
  __attribute__((noinline)) void tile(const Operands<Arithmetic>& block, int row, const Cell* right,
                                      int64_t to, const Cell* ahead = nullptr) const {
    constexpr AllLanes all;
    const int64_t panel_cells = depth_ * kTileVectors, step = block.step;
    const T* left[kRows];
    Vec<T> sums[kRows][kVectors];
    TF_UNROLL
    for (int r = 0; r < kRows; ++r) {
      left[r] = block.left[row + r];
      __builtin_prefetch(block.out[row + r] + to, 1);
      TF_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = Vec<T>{};
    }
    const Cell* const end = right + panel_cells;
#pragma GCC unroll 2
    for (int64_t at = 0; right != end; at += step, right += kTileVectors) {
      if constexpr (kFetches) {
        __builtin_prefetch(ahead, 0, 2);
        ahead += kFetchedCells;
      }
      TF_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const auto factor = Arithmetic::repeat(left[r] + at);
        TF_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Cell& cell = right[v / kTileVectors * panel_cells + v % kTileVectors];
          sums[r][v] = Arithmetic::add_product(sums[r][v], factor, cell.value);
        }
      }
    }
    T* const* out = block.out + row;
    const T* const* start = block.start;
    TF_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (start) {
        TF_UNROLL
        for (int v = 0; v < kVectors; ++v)
          sums[r][v] += all.load(start[row + r] + to + v * kLanes<T>);
      }
      T* const results = out[r] + to;
      TF_UNROLL
      for (int v = 0; v < kVectors; ++v) all.store(results + v * kLanes<T>, sums[r][v]);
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
  template <typename Arithmetic = Unrounded>
  void add(T* sum, int64_t count, const RowBuffer<T>& left, const T* const* right) {
    right_.pack(count, [&](int64_t k) { return right[k]; });
    for (size_t i = 0; i < out_.size(); ++i) {
      columns_[i] = left[0] + i;
      out_[i] = sum + i * width_;
    }
    right_.template multiply<Arithmetic>(out_.size(), columns_.data(), out_.data(), out_.data(),
                                         left.stride());
  }

 private:
  int64_t width_;
  PackedMatrix<T> right_;
  std::vector<const T*> columns_;
  std::vector<T*> out_;
};

}  // namespace temporal_fast

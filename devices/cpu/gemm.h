#pragma once

#include <vector>

#include "sporeling/core/tensor.h"
#include "sporeling/devices/cpu/simd/gemm.h"

namespace sporeling::cpu {

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

/// The size, about `limit` at most, that cuts `count` into the fewest and most even blocks.
constexpr int64_t even_block(int64_t count, int64_t limit, int64_t unit) {
  return count <= limit ? count : round_up(divide_up(count, divide_up(count, limit)), unit);
}

/// One index of a matrix, which may run over several axes of a tensor. So a folded batch, or the
/// windows of a convolution, are matrices without a copy.
class Axis {
 public:
  Axis() = default;
  Axis(int64_t size, int64_t stride) { nest(size, stride); }
  /// The axes of `x` from `begin` up to `end`.
  Axis(const Tensor& x, int64_t begin, int64_t end);

  /// Adds an axis inside those so far.
  Axis& nest(int64_t size, int64_t stride);
  /// Takes away the innermost axis if its elements are adjacent. Returns their count, or else 1.
  int64_t take_run();

  int64_t size() const { return size_; }
  /// Whether `stride` alone describes it.
  bool is_even() const { return steps_.size() <= 1; }
  int64_t stride() const { return steps_.empty() ? 1 : steps_.back().stride; }
  bool is_adjacent() const { return is_even() && stride() == 1; }
  int64_t offset(int64_t position) const;
  /// The offsets of `count` positions from `first` on. They are kept in `table`.
  Offsets offsets(int64_t first, int64_t count, std::vector<int64_t>& table) const;

 private:
  struct Step {
    int64_t size;
    int64_t stride;
  };
  SmallVector<Step, 4> steps_;
  int64_t size_ = 1;
};

struct Matrices {
  std::byte* data;
  Axis batch;
  Axis rows;
  Axis columns;
};

inline Matrices transposed(Matrices x) {
  std::swap(x.rows, x.columns);
  return x;
}

/// `c = a @ b + bias` for each member of a batch. No size is 0, and the columns of `c` are
/// adjacent.
struct Product {
  /// Float32, Float64, Int32 or Int64.
  DType dtype;
  Matrices a;
  Matrices b;
  Matrices c;
  /// Null, or one value per column. A batch member's are `bias_stride` after the previous one's.
  const std::byte* bias = nullptr;
  int64_t bias_stride = 0;
  /// Null, or the result of `pack_matrices(b)`, which is then read in its place.
  const std::byte* packed_b = nullptr;
  /// Adds to `c`, in place of a bias.
  bool accumulate = false;
};

/// The order of each sum depends on the shapes and layouts, and not on the number of threads.
void gemm(const Product& product);

/// `b` in the layout that `gemm` reads fastest: (batch, panel, row, `packed_width` columns).
Tensor pack_matrices(const Matrices& b, DType dtype);
inline int64_t packed_width(const ProductLoops& loops, int64_t columns) {
  return std::min(loops.panel_width, round_up(columns, loops.lanes));
}
/// Whether `gemm` spends a good part of its time on packing `b`.
bool gains_from_packed_b(const Product& product);

const ProductLoops& product_loops(DType dtype);

}  // namespace sporeling::cpu

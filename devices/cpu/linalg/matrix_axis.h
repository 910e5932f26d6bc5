#pragma once

#include <vector>

#include "sporeling/core/tensor.h"
#include "sporeling/devices/cpu/simd/linalg/gemm.h"

namespace sporeling::cpu {

/// One index of a matrix, which may run over several axes of a tensor. So a folded batch, or the
/// windows of a convolution, are matrices without a copy.
class MatrixAxis {
 public:
  MatrixAxis() = default;
  MatrixAxis(int64_t size, int64_t stride) { nest(size, stride); }
  /// The axes of `x` from `begin` up to `end`.
  MatrixAxis(const Tensor& x, int64_t begin, int64_t end);

  /// Adds an axis inside those so far.
  MatrixAxis& nest(int64_t size, int64_t stride);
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

}  // namespace sporeling::cpu

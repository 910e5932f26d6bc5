#pragma once

#include <cstdint>

namespace sporeling::cpu {

/// A column-major square matrix, with `kMargin` rows and columns of zeros after its own.
struct PaddedSquare {
  static constexpr int64_t kMargin = 32;

  double& operator()(int64_t row, int64_t column) const { return data[(column * stride) + row]; }

  double* data;
  int64_t size;
  int64_t stride;
};

/// Brings the Hessenberg matrix `h`, whose largest elements are near 1, towards its real Schur
/// form, and multiplies `basis` by the same reflections. Blocks of 2 by 2, and any that converge
/// slowly, stay on the diagonal. If `basis` has no data, only the diagonal blocks are kept right.
void split_into_blocks(const PaddedSquare& h, const PaddedSquare& basis);

}  // namespace sporeling::cpu

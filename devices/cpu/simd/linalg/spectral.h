#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <span>

namespace sporeling::cpu {

/// The unit in which a matrix with this largest element has no square that overflows.
inline double power_below(double largest) {
  return std::ldexp(1.0, std::ilogb(std::max(largest, 0x1p-1000)));
}

/// For an element beside the diagonal of a matrix in that unit, and its two neighbours on it.
inline bool is_negligible(double element, double before, double after) {
  return std::abs(element) <= std::max((std::abs(before) + std::abs(after)) * 0x1p-53, 0x1p-104);
}

/// Turns `column` towards the next one.
struct Rotation {
  int64_t column;
  double cosine;
  double sine;
};

/// Routines for real matrices, which are column-major and not empty. Null vectors are not
/// computed. The solvers return whether they converged, and write nothing otherwise.
struct SpectralLoops {
  bool (*svd)(const double* a, int64_t rows, int64_t columns, double* values, double* u, double* v);
  bool (*eigh)(const double* a, int64_t size, double* values, double* vectors);
  bool (*eig)(const double* a, int64_t size, std::complex<double>* values,
              std::complex<double>* vectors);
  /// Overwrites the lower triangle with its tridiagonal form, and Householder vectors below that.
  void (*tridiagonalize)(double* a, int64_t size, double* scales);
  /// For a matrix of `strip_height` rows.
  void (*rotate)(std::span<const Rotation> rotations, double* strip);
  int64_t strip_height;
};

}  // namespace sporeling::cpu

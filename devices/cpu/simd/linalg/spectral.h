#pragma once

#include <cstdint>

namespace sporeling::cpu {

/// Eigen's routines for real matrices, which are column-major and not empty. Null vectors are not
/// computed. Both return whether they converged, and write nothing otherwise.
struct SpectralLoops {
  bool (*svd)(const double* a, int64_t rows, int64_t columns, double* values, double* u, double* v);
  bool (*eigh)(const double* a, int64_t size, double* values, double* vectors);
};

}  // namespace sporeling::cpu

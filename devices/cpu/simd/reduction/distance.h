#pragma once

#include <array>
#include <cstdint>

namespace sporeling::cpu {

/// What each difference of a pair of rows contributes.
enum class Gap : uint8_t { Size, Square, Largest, Pull, SignPull };

/// `out[r, c]` folds over k the differences of `across[k, c]` and `down[r, k]`. For the pulls it
/// folds those of `own[r, c]` and `down[r, k]`, weighted by `across[k, c]`. Columns are adjacent.
template <class T>
struct Pairs {
  const T* down;
  int64_t down_row_step;
  int64_t down_depth_step;
  const T* across;
  const T* own;
  T* out;
  /// Between the rows of `across`, `own` and `out`.
  int64_t step;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

template <class T>
struct DistanceLoops {
  std::array<void (*)(const Pairs<T>& pairs), 5> by_gap;
};

}  // namespace sporeling::cpu

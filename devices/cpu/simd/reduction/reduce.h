#pragma once

#include <array>

#include "sporeling/core/dtype.h"

namespace sporeling::cpu {

enum class Fold : uint8_t { Sum, Prod, Max, Min, SumOfSquares };

/// `count` matrices, `step` elements apart. Each has `length` rows that lie `stride` apart and hold
/// `width` neighbouring elements.
struct Matrices {
  int64_t count;
  int64_t step;
  int64_t length;
  int64_t stride;
  int64_t width;
};

/// How many columns a loop may be given, so that their running values stay in the nearest cache.
inline constexpr int64_t kMaxColumns = 1024;

struct FoldLoops {
  /// Folds the rows of each matrix into one row of the dense `out`. Floats gather error with the
  /// length, so the caller keeps that short.
  void (*fold)(const void* x, const Matrices& matrices, void* out);
  /// The first row that holds each column's extreme. For Max and Min only.
  void (*find)(const void* x, const Matrices& matrices, int64_t* out);
  /// Folds `count` neighbouring elements into as many at `target`.
  void (*combine)(void* target, const void* x, int64_t count);
  /// The running fold down the rows, into an `out` of the same layout. For Sum and Prod only.
  void (*scan)(const void* x, const Matrices& matrices, void* out);
};

/// By dtype and fold. The 16-bit floats have only `fold`, which writes float32, and SumOfSquares
/// is only a `fold` of floats.
struct ReduceLoops {
  const FoldLoops& of(DType dtype, Fold fold) const {
    return table[index_of(dtype)][static_cast<size_t>(fold)];
  }

  std::array<std::array<FoldLoops, 5>, kDTypeCount> table;
};

}  // namespace sporeling::cpu

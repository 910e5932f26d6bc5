#pragma once

#include "sporeling/devices/cpu/simd/linalg/gemm.h"

namespace sporeling::cpu {

/// A float32 product that leaves out the zeros of `a`, of which a ReLU makes half or more. The sums
/// are those of `multiply_panel`, in the same order, so either may take any block.
struct SkippingLoops {
  /// How many columns go together: a multiple of the panel's width.
  int64_t width;
  /// With fewer, each multiplication would wait for the one before it.
  int64_t fewest_columns;
  /// The density at which it measured as fast as full tiles.
  double densest;
  /// The share of a sample of `a` that is not zero. It is 1 if the zeros are costly to find.
  double (*density)(const GemmBlock& block);
  /// For at most `width` columns, in panels that are `panel_stride` apart. `partial` is aligned
  /// room for that many values a row.
  void (*multiply)(const GemmBlock& block, int64_t panel_stride, float* partial);
};

}  // namespace sporeling::cpu

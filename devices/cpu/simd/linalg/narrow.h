#pragma once

#include <cstddef>
#include <cstdint>

#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {

/// Rows of weights of at most 32 bits each, `stride` bytes apart.
struct NarrowRows {
  const std::byte* data;
  int64_t stride;
  int64_t count;
  int64_t length;
  /// For integer codes, one word for each `kGroup` of a row: see `op::QuantizedMatMul`.
  const uint32_t* grids = nullptr;

  static constexpr int64_t kGroup = 32;
};

/// The loops for one way of storing weights.
struct NarrowFormat {
  /// Lays `x` out for `multiply`, in at most `spread_size(length)` floats.
  void (*spread)(const float* x, int64_t length, float* target);
  /// `y[i]` becomes the dot product of row i and the spread `x`, plus any `bias[i]`.
  void (*multiply)(const NarrowRows& rows, const float* x, const float* bias, float* y);
  /// Writes the rows end to end.
  void (*widen)(const NarrowRows& rows, float* target);

  static constexpr int64_t spread_size(int64_t length) { return (length + 127) / 128 * 128; }
};

struct NarrowLoops {
  NarrowFormat float32;
  NarrowFormat float16;
  NarrowFormat bfloat16;
  NarrowFormat codes8;
  NarrowFormat codes4;
};

}  // namespace sporeling::cpu

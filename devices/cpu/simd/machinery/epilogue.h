#pragma once

#include <cstdint>

namespace sporeling::cpu {

/// The elementwise steps that most often follow a product. Its loops make them on the sums, before
/// these leave the registers, and in this order. `finish` is in finish.h.
struct Epilogue {
  enum class Limit : uint8_t { None, Relu, Clamp };

  /// How many bytes after each result there is a value to add to it, or 0 for none.
  int64_t addend = 0;
  Limit limit = Limit::None;
  /// Of a clamp. Neither is NaN.
  double low = 0;
  double high = 0;
};

}  // namespace sporeling::cpu

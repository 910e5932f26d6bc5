#pragma once

#include <array>
#include <cstdint>

#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {

/// A square of up to 4 by 4 cells, row-major. Each points to one value per channel.
using Cells = std::array<float*, 16>;

/// The transforms of Winograd's F(2x2, 3x3). Each turns one square into another for `channels`
/// channels, and adds any `bias` to every cell. It returns whether all the results are finite, or
/// just true if they are not a convolution's final ones.
struct WinogradLoops {
  using Transform = bool (*)(const Cells& from, const Cells& to, int64_t channels,
                             const float* bias);
  /// From 4x4, 3x3 and 2x2 to 4x4.
  Transform from_input;
  Transform from_filter;
  Transform from_output;
  /// From 4x4 to 3x3 and 2x2.
  Transform to_filter;
  Transform to_output;
};

}  // namespace sporeling::cpu

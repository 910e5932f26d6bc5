#pragma once

#include <array>
#include <cstdint>

#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {

/// A square of up to 6 by 6 cells, row-major. Each points to one value per channel.
using Cells = std::array<float*, 36>;

/// The transforms for square tiles of a convolution's output. Each turns one square into another
/// for `channels` channels, and adds any `bias` to every cell. It returns whether all the results
/// are finite, or just true if they are not a convolution's final ones.
struct WinogradScheme {
  using Transform = bool (*)(const Cells& from, const Cells& to, int64_t channels,
                             const float* bias);
  /// The side of a tile. Its inputs, and the squares of products, are 2 wider.
  int64_t tile;
  Transform from_input;
  Transform from_filter;
  Transform from_output;
  Transform to_filter;
  Transform to_output;
};

/// What the values of some pixels are like. A pixel is as large as its largest channel.
struct PixelRange {
  float least;
  float most;
  /// Those that are set in any value.
  uint32_t bits;
};

struct WinogradLoops {
  WinogradScheme small;
  WinogradScheme large;
  PixelRange (*measure)(const float* pixels, int64_t count, int64_t channels);
};

}  // namespace sporeling::cpu

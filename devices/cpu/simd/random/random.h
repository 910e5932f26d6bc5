#pragma once

#include "sporeling/core/generator.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {

/// The loops draw elements [first, first + count) of a stream, where `first` is a multiple of this
/// and `count` is at most this. They may write whole vectors past `count`, but within a block.
inline constexpr int64_t kRandomBlock = 1024;

/// `offset + scale * draw`, kept within [low, high].
struct Spread {
  double offset;
  double scale;
  double low;
  double high;
};

struct RandomLoops {
  template <class T, class... Parameters>
  using Draw = void (*)(T* block, RandomStream stream, int64_t first, int64_t count, Parameters...);

  template <class T>
  struct Reals {
    /// Draws in [-1, 1).
    Draw<T, Spread> uniform;
    Draw<T, Spread> normal;
  };
  Reals<float> float32;
  Reals<double> float64;
  /// The draws are the standard normal quantiles of probabilities in [least, most].
  Draw<double, Spread, double /*least*/, double /*most*/> quantiles;
  Draw<bool, double /*probability*/> bernoulli;
  /// In [low, low + range).
  Draw<int64_t, int64_t /*low*/, uint64_t /*range*/> integers;
};

}  // namespace sporeling::cpu

#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace sporeling {

/// The neighbouring float whose last bit is set, unless `value` is a float. Rounding this on to 16
/// bits gives what rounding `value` would, where the nearest float could land on a false tie.
inline float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const bool larger = std::abs(nearest) > std::abs(value);
  const bool smaller = std::abs(nearest) < std::abs(value);
  const uint32_t truncated = std::bit_cast<uint32_t>(nearest) - static_cast<uint32_t>(larger);
  return std::bit_cast<float>(truncated | static_cast<uint32_t>(larger || smaller));
}

}  // namespace sporeling

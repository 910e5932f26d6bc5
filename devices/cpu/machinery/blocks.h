#pragma once

#include <cstdint>

namespace sporeling::cpu {

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

/// The size, about `limit` at most, that cuts `count` into the fewest and most even blocks.
constexpr int64_t even_block(int64_t count, int64_t limit, int64_t unit) {
  return count <= limit ? count : round_up(divide_up(count, divide_up(count, limit)), unit);
}

}  // namespace sporeling::cpu

#pragma once

#include <algorithm>
#include <cstdint>

namespace sporeling::cpu {

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

/// The size, about `limit` at most, that cuts `count` into the fewest and most even blocks.
constexpr int64_t even_block(int64_t count, int64_t limit, int64_t unit) {
  return count <= limit ? count : round_up(divide_up(count, divide_up(count, limit)), unit);
}

struct Range {
  int64_t begin;
  int64_t end;

  bool operator==(const Range&) const = default;
  int64_t size() const { return end - begin; }
  Range from(int64_t first, int64_t limit) const { return {first, std::min(first + limit, end)}; }
};

/// Piece `index` of `pieces` that cover [0, count) and start at multiples of `unit`.
inline Range piece_of(int64_t count, int64_t unit, int64_t index, int64_t pieces) {
  if (pieces == 1) return {0, count};
  const int64_t units = divide_up(count, unit);
  return {units * index / pieces * unit, std::min(units * (index + 1) / pieces * unit, count)};
}

}  // namespace sporeling::cpu

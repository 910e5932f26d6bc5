#pragma once

#include <optional>
#include <vector>

#include "sporeling/ops/gather.h"

// The inner loops of Gather and Scatter.
namespace sporeling::cpu::indexed {

/// Runs of at least this many bytes move as a whole.
inline constexpr int64_t kRunBytes = 32;
inline constexpr int64_t kCacheLineBytes = 64;
/// How far ahead a loop asks for the rows that it will read.
inline constexpr int64_t kRowsAhead = 8;

/// The processor cannot foresee memory that indices pick.
[[gnu::always_inline]] inline void prefetch(const void* start, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += kCacheLineBytes) {
    __builtin_prefetch(static_cast<const std::byte*>(start) + i);
  }
}

/// It does foresee the rest of a run once that has begun.
[[gnu::always_inline]] inline void prefetch_run(const void* start, int64_t bytes) {
  prefetch(start, std::min(bytes, 4 * kCacheLineBytes));
}

/// The positions that an axis accepts.
struct Bounds {
  int64_t size;
  bool wrap;

  /// Not below `size`, as an unsigned number, if `index` is out of range.
  uint64_t position(int64_t index) const { return index < 0 && wrap ? index + size : index; }
  bool hold(int64_t index) const { return position(index) < static_cast<uint64_t>(size); }
};

/// One axis of the walk, with the strides of the indexed tensor, the indices and the picked values.
struct Axis {
  int64_t size = 1;
  int64_t base = 0;
  int64_t index = 0;
  int64_t values = 0;

  /// Whether one index picks all of it, as a dense run of elements of `item` bytes.
  bool is_run(int64_t item) const {
    return index == 0 && base == 1 && values == 1 && size * item >= kRunBytes;
  }
};

/// A range of positions on the indexed axis.
struct Share {
  uint64_t first;
  uint64_t count;

  bool holds(uint64_t position) const { return position - first < count; }
};

/// Throws an IndexError unless all `indices` are within `bounds`.
void check_indices(std::string_view op, const Tensor& indices, int64_t axis, Bounds bounds);

/// The `shares + 1` borders of ranges that hold about as many of `indices` each. A sample places
/// them, since common words and hubs crowd together.
std::vector<uint64_t> even_borders(const Tensor& indices, Bounds bounds, int64_t shares);

/// The two innermost axes of the walk, which one loop covers.
struct Tile {
  std::byte* base;
  const std::byte* index;
  std::byte* values;
  Axis rows;
  Axis columns;
  Bounds bounds;
  /// The stride of the indexed axis.
  int64_t stride;
  /// Only if the columns are a run. Rows whose index is outside it are left to other threads.
  std::optional<Share> share;
};

/// Returns false on meeting an index out of range.
using Mover = bool (*)(const Tile&, DType index);

Mover gathering(DType dtype);
/// The 16-bit floats can only be assigned.
Mover scattering(ScatterMode mode, DType dtype);

}  // namespace sporeling::cpu::indexed

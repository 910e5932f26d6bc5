#pragma once

#include "sporeling/ops/gather.h"

// The inner loops of Gather and Scatter.
namespace sporeling::cpu::indexed {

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
};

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
};

/// Returns false on meeting an index out of range.
using Mover = bool (*)(const Tile&, DType index);

Mover gathering(DType dtype);
/// The 16-bit floats can only be assigned.
Mover scattering(ScatterMode mode, DType dtype);

}  // namespace sporeling::cpu::indexed

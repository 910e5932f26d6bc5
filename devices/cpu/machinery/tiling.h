#pragma once

#include <algorithm>
#include <span>

#include "sporeling/core/tensor.h"
#include "sporeling/devices/cpu/simd/machinery/elements.h"

namespace sporeling::cpu {

/// Elements in memory, with strides that may be zero or negative.
struct Strided {
  /// `x`, broadcast to `shape`.
  Strided(const Tensor& x, const Shape& shape)
      : data(x.data()),
        strides(broadcast_strides(x.shape(), x.strides(), shape)),
        dtype(x.dtype()) {}

  std::byte* data;
  Dims strides;
  DType dtype;
};

/// Cuts several views of one shape into tiles of rows and columns, in the memory order of the
/// first.
///
/// Axes that are adjacent in every view count as one. Short rows share a tile, and where a view is
/// transposed against the first, the tiles are square so that both use whole cache lines.
class Tiling {
 public:
  static constexpr size_t kMaxViews = 5;

  struct Tile {
    int64_t rows;
    int64_t columns;
    std::array<Plane, kMaxViews> planes;
  };

  /// A tile has at most `capacity` elements, and at most `square_side` squared if it is transposed.
  Tiling(const Shape& shape, std::span<const Strided> views, int64_t capacity, int64_t square_side);

  int64_t tile_count() const { return tile_count_; }
  /// The first view that is transposed against the leading one, or else 0.
  size_t transposed_view() const { return transposed_view_; }
  /// No other tile is larger, and all have the same steps.
  const Tile& first() const { return first_; }

  template <class Body>
  void for_each_tile(int64_t begin, int64_t end, const Body& body) const {
    Tile tile = first_;
    Dims position = seek(tile, begin);
    for (int64_t index = begin; index < end; ++index) {
      if (index > begin) advance(tile, position);
      tile.columns = std::min(first_.columns, columns_ - (position[0] * first_.columns));
      tile.rows = std::min(first_.rows, rows_ - (position[1] * first_.rows));
      body(tile);
    }
  }

 private:
  struct Axis {
    int64_t size = 1;
    /// In bytes, for each view.
    std::array<int64_t, kMaxViews> steps{};
  };

  void merge_axes(const Shape& shape, std::span<const Strided> views);
  size_t densest_axis(size_t view) const;
  size_t roomy_axis() const;
  void shift(Tile& tile, size_t axis, int64_t count) const;
  Dims seek(Tile& tile, int64_t index) const;
  void advance(Tile& tile, Dims& position) const;

  /// Innermost first: columns, rows, then the rest. Once built, the first two count tiles.
  SmallVector<Axis, 6> axes_;
  int64_t rows_;
  int64_t columns_;
  int64_t tile_count_ = 1;
  size_t transposed_view_ = 0;
  Tile first_{};
};

}  // namespace sporeling::cpu

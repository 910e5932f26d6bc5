#include "sporeling/devices/cpu/machinery/tiling.h"

#include <cstdlib>

#include "sporeling/devices/cpu/machinery/blocks.h"

namespace sporeling::cpu {
namespace {

/// Fewer elements than this do not pay for the bookkeeping of a tile.
constexpr int64_t kSmallTile = 128;
/// Tiles start at multiples of this, to keep vectors whole and aligned.
constexpr int64_t kAlignment = 16;

int64_t tile_side(int64_t size, int64_t room) {
  if (size <= room) return size;
  return room < kAlignment ? room : room - (room % kAlignment);
}

}  // namespace

Tiling::Tiling(const Shape& shape, std::span<const Strided> views, int64_t capacity,
               int64_t square_side) {
  merge_axes(shape, views);
  for (size_t view = views.size() - 1; view > 0; --view) {
    if (densest_axis(view) > 0) transposed_view_ = view;
  }
  const size_t transposed = densest_axis(transposed_view_);
  const size_t row_axis = transposed > 0 ? transposed : roomy_axis();
  std::rotate(&axes_[1], &axes_[row_axis], &axes_[row_axis] + 1);
  columns_ = axes_[0].size;
  rows_ = axes_[1].size;

  if (transposed > 0) capacity = square_side * square_side;
  const int64_t least_rows = transposed > 0 ? std::min(rows_, square_side) : 1;
  first_.columns = tile_side(columns_, capacity / least_rows);
  first_.rows = tile_side(rows_, capacity / first_.columns);
  for (size_t view = 0; view < views.size(); ++view) {
    first_.planes[view] = {views[view].data, axes_[1].steps[view], axes_[0].steps[view]};
    axes_[0].steps[view] *= first_.columns;
    axes_[1].steps[view] *= first_.rows;
  }
  axes_[0].size = divide_up(columns_, first_.columns);
  axes_[1].size = divide_up(rows_, first_.rows);
  for (const Axis& axis : axes_) tile_count_ *= axis.size;
}

void Tiling::merge_axes(const Shape& shape, std::span<const Strided> views) {
  const Dims order = memory_order(views[0].strides);
  for (size_t i = order.size(); i-- > 0;) {
    Axis axis{.size = shape[order[i]]};
    if (axis.size == 1) continue;
    bool adjacent = !axes_.empty();
    for (size_t view = 0; view < views.size(); ++view) {
      axis.steps[view] = views[view].strides[order[i]] * item_size(views[view].dtype);
      adjacent = adjacent && axis.steps[view] == axes_.back().steps[view] * axes_.back().size;
    }
    if (adjacent) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }
  while (axes_.size() < 2) axes_.push_back({});
}

/// The axis along which the view is denser than along the columns, if that is worth a tile, or 0.
size_t Tiling::densest_axis(size_t view) const {
  size_t densest = 0;
  for (size_t axis = 1; axis < axes_.size(); ++axis) {
    const int64_t step = std::abs(axes_[axis].steps[view]);
    if (step != 0 && step < std::abs(axes_[densest].steps[view])) densest = axis;
  }
  return densest > 0 && axes_[0].size * axes_[densest].size >= kAlignment ? densest : 0;
}

/// The innermost axis that makes a worthwhile tile with the columns, or else the longest.
size_t Tiling::roomy_axis() const {
  size_t longest = 1;
  for (size_t axis = 1; axis < axes_.size(); ++axis) {
    if (axes_[axis].size * axes_[0].size >= kSmallTile) return axis;
    if (axes_[axis].size > axes_[longest].size) longest = axis;
  }
  return longest;
}

void Tiling::shift(Tile& tile, size_t axis, int64_t count) const {
  for (size_t view = 0; view < kMaxViews; ++view) {
    tile.planes[view].data += count * axes_[axis].steps[view];
  }
}

Dims Tiling::seek(Tile& tile, int64_t index) const {
  Dims position(axes_.size(), 0);
  for (size_t axis = 0; index > 0; ++axis) {
    position[axis] = index % axes_[axis].size;
    index /= axes_[axis].size;
    shift(tile, axis, position[axis]);
  }
  return position;
}

void Tiling::advance(Tile& tile, Dims& position) const {
  size_t axis = 0;
  for (; position[axis] + 1 == axes_[axis].size; ++axis) {
    shift(tile, axis, -std::exchange(position[axis], 0));
  }
  ++position[axis];
  shift(tile, axis, 1);
}

}  // namespace sporeling::cpu

#include "sporeling/devices/cpu/strided.h"

namespace sporeling::cpu {
namespace {

using Tile = Tiling::Tile;

// Small enough for the buffers of a tile to stay in the first-level cache.
constexpr int64_t kMapSide = 32;
constexpr int64_t kMapTile = kMapSide * kMapSide;
// Plain copies need no buffers.
constexpr int64_t kCopySide = 64;
constexpr int64_t kCopyTile = int64_t{1} << 14;
/// From this length on, a call per row is cheaper than packing the rows together.
constexpr int64_t kLongRow = 32;

bool has_packed_rows(const Plane& plane, DType dtype, const Tile& tile) {
  return plane.column_step == item_size(dtype) || tile.columns == 1;
}

bool is_packed(const Plane& plane, DType dtype, const Tile& tile) {
  return has_packed_rows(plane, dtype, tile) &&
         (plane.row_step == tile.columns * item_size(dtype) || tile.rows == 1);
}

/// Room for a tile of any dtype.
struct Buffer {
  Plane plane(DType dtype, const Tile& tile) {
    return {bytes.data(), tile.columns * item_size(dtype), item_size(dtype)};
  }
  alignas(64) std::array<std::byte, kMapTile * sizeof(double)> bytes;
};

/// One thread's work. A view that the loop cannot use as it lies goes through a buffer.
class TileMapper {
 public:
  TileMapper(const Mapping& mapping, std::span<const Strided> views, const Tile& first)
      : mapping_(mapping), views_(views) {
    for (size_t i = 0; i < views.size(); ++i) {
      const Plane& plane = first.planes[i];
      const DType dtype = views[i].dtype;
      const bool usable = dtype == mapping.dtypes[i] && has_packed_rows(plane, dtype, first);
      // A row that every tile repeats is better packed once.
      const bool row_by_row = usable && !is_packed(plane, dtype, first) &&
                              first.columns >= (plane.row_step == 0 ? 8 : 1) * kLongRow;
      buffered_[i] = !row_by_row && !(usable && is_packed(plane, dtype, first));
    }
  }

  void map(const Tile& tile) {
    std::array<Plane, Tiling::kMaxViews> planes;
    bool packed = true;
    for (size_t i = 0; i < views_.size(); ++i) {
      planes[i] = buffered_[i] ? buffers_[i].plane(mapping_.dtypes[i], tile) : tile.planes[i];
      packed = packed && is_packed(planes[i], mapping_.dtypes[i], tile);
      if (buffered_[i] && i > 0) read(i, planes[i], tile);
    }
    for (int64_t row = 0; row < (packed ? 1 : tile.rows); ++row) {
      std::array<const void*, Tiling::kMaxViews - 1> operands{};
      for (size_t i = 1; i < views_.size(); ++i) {
        operands[i - 1] = planes[i].data + (row * planes[i].row_step);
      }
      mapping_.loop(planes[0].data + (row * planes[0].row_step), operands.data(),
                    tile.columns * (packed ? tile.rows : 1));
    }
    if (buffered_[0]) {
      transfer(tile.planes[0], views_[0].dtype, planes[0], mapping_.dtypes[0], tile);
    }
  }

 private:
  struct Contents {
    const std::byte* source = nullptr;
    int64_t rows = 0;
    int64_t columns = 0;
  };

  /// A broadcast operand is often in its buffer already.
  void read(size_t i, const Plane& buffer, const Tile& tile) {
    Contents& held = contents_[i];
    const Plane& source = tile.planes[i];
    if (held.source == source.data && held.rows >= tile.rows && held.columns == tile.columns)
      return;
    held = {source.data, tile.rows, tile.columns};
    transfer(buffer, mapping_.dtypes[i], source, views_[i].dtype, tile);
  }

  /// One of the two planes is packed.
  void transfer(const Plane& to, DType to_dtype, const Plane& from, DType from_dtype,
                const Tile& tile) {
    const int64_t count = tile.rows * tile.columns;
    if (to_dtype == from_dtype) {
      move_elements(to, from, to_dtype, tile.rows, tile.columns);
    } else if (!is_packed(from, from_dtype, tile)) {
      const Plane middle = scratch_.plane(from_dtype, tile);
      move_elements(middle, from, from_dtype, tile.rows, tile.columns);
      convert_elements(to.data, to_dtype, middle.data, from_dtype, count);
    } else if (!is_packed(to, to_dtype, tile)) {
      const Plane middle = scratch_.plane(to_dtype, tile);
      convert_elements(middle.data, to_dtype, from.data, from_dtype, count);
      move_elements(to, middle, to_dtype, tile.rows, tile.columns);
    } else {
      convert_elements(to.data, to_dtype, from.data, from_dtype, count);
    }
  }

  std::array<Buffer, Tiling::kMaxViews> buffers_;
  Buffer scratch_;
  std::array<bool, Tiling::kMaxViews> buffered_{};
  std::array<Contents, Tiling::kMaxViews> contents_;
  const Mapping& mapping_;
  std::span<const Strided> views_;
};

int64_t grain_in_tiles(const Tiling& tiling, int64_t elements) {
  return std::max<int64_t>(1, elements / (tiling.first().rows * tiling.first().columns));
}

}  // namespace

void map_strided(const Mapping& mapping, const Shape& shape, std::span<const Strided> views) {
  const Tiling tiling(shape, views, kMapTile, kMapSide);
  parallel_for(tiling.tile_count(), grain_in_tiles(tiling, mapping.grain),
               [&](int64_t begin, int64_t end) {
                 TileMapper mapper(mapping, views, tiling.first());
                 tiling.for_each_tile(begin, end, [&](const Tile& tile) { mapper.map(tile); });
               });
}

void copy_strided(const Shape& shape, const Strided& to, const Strided& from) {
  const std::array views = {to, from};
  if (to.dtype != from.dtype) {
    return map_strided(
        {convert_loop(from.dtype, to.dtype), {to.dtype, from.dtype}, kStreamingGrain}, shape,
        views);
  }
  const Tiling tiling(shape, views, kCopyTile, kCopySide);
  const auto copy_tile = [&](const Tile& tile) {
    move_elements(tile.planes[0], tile.planes[1], to.dtype, tile.rows, tile.columns);
  };
  parallel_for(tiling.tile_count(), grain_in_tiles(tiling, kStreamingGrain),
               [&](int64_t begin, int64_t end) { tiling.for_each_tile(begin, end, copy_tile); });
}

bool is_channels_last(const Tensor& x) {
  if (x.is_contiguous() || x.rank() < 3 || x.size(1) == 1) return false;
  int64_t inner = x.strides()[1];
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    if (axis == 1 || x.size(axis) == 1) continue;
    if (x.strides()[axis] <= inner) return false;
    inner = x.strides()[axis];
  }
  return x.strides()[1] > 0;
}

void allocate_like_inputs(KernelCall& call) {
  const Shape& shape = call.specs[0].shape;
  const int64_t count = product(shape, 0, std::ssize(shape));
  const Tensor* model = nullptr;
  for (const Tensor& x : call.inputs) {
    if (x.numel() != count || x.repeats_elements()) continue;
    if (model == nullptr || is_channels_last(x)) model = &x;
  }
  if (model == nullptr || model->is_contiguous()) {
    call.allocate();
    return;
  }
  Dims strides(shape.size() - model->rank(), model->extent());
  strides.append(model->strides().begin(), model->strides().end());
  call.allocate(memory_order(strides));
}

}  // namespace sporeling::cpu

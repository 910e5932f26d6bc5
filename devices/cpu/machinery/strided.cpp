#include "sporeling/devices/cpu/machinery/strided.h"

#include <unistd.h>
#include "sporeling/ops/op.h"

namespace sporeling::cpu {
namespace {

using Tile = Tiling::Tile;

// Small enough for the buffers of a tile to stay in the first-level cache.
constexpr int64_t kMapSide = 32;
constexpr int64_t kMapTile = kMapSide * kMapSide;
// Plain copies need no buffers, and long runs suit the prefetcher.
constexpr int64_t kCopySide = 256;
constexpr int64_t kCopyTile = int64_t{1} << 14;
/// From this length on, a call per row is cheaper than packing the rows together.
constexpr int64_t kLongRow = 32;
/// An operand this large does not stay in the second-level cache.
constexpr int64_t kLargeOperandBytes = int64_t{1} << 19;
/// A streamed result is made in pieces this long, so that reading and writing overlap.
constexpr int64_t kStreamedPiece = 256;

/// Whether this much traffic would push a result out of the cache before anyone reads it.
bool outgrows_cache(int64_t bytes) {
  static const int64_t kLimit = [] {
    constexpr int64_t kMegabyte = 1 << 20;
    // A very large cache is shared with many other cores.
    return std::clamp<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 8 * kMegabyte, 32 * kMegabyte);
  }();
  return bytes > kLimit;
}

/// Without what broadcasting repeats.
int64_t distinct_bytes(const Shape& shape, const Strided& view) {
  int64_t bytes = item_size(view.dtype);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.strides[axis] != 0) bytes *= shape[axis];
  }
  return bytes;
}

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
  TileMapper(const Mapping& mapping, std::span<const Strided> views, const Tile& first, bool stream)
      : mapping_(mapping), views_(views), first_(first) {
    for (size_t i = 0; i < views.size(); ++i) {
      const Plane& plane = first.planes[i];
      const DType dtype = mapping.dtypes[i];
      const bool usable = views[i].dtype == dtype && has_packed_rows(plane, dtype, first);
      // A row that every tile repeats is better packed once.
      const bool long_rows = first.columns >= (plane.row_step == 0 ? 8 : 1) * kLongRow;
      const bool packed = is_packed(plane, dtype, first);
      buffered_[i] = !usable || !(packed || long_rows);
      row_by_row_ = row_by_row_ || !(buffered_[i] || packed);
      sizes_[i] = item_size(dtype);
    }
    streams_ = stream && !buffered_[0];
  }
  TileMapper(const TileMapper&) = delete;
  TileMapper& operator=(const TileMapper&) = delete;
  ~TileMapper() {
    if (streams_) loops<MoveLoops>().finish_streaming();
  }

  void map(const Tile& tile) {
    for (size_t i = 1; i < views_.size(); ++i) {
      if (buffered_[i]) read(i, tile);
    }
    const bool one_run = !row_by_row_ && tile.columns == first_.columns;
    const int64_t length = one_run ? tile.rows * tile.columns : tile.columns;
    for (int64_t row = 0; row < (one_run ? 1 : tile.rows); ++row) {
      std::array<const void*, Tiling::kMaxViews - 1> operands;
      for (size_t i = 1; i < views_.size(); ++i) operands[i - 1] = start(i, tile, row);
      if (streams_) {
        run_streamed(start(0, tile, row), operands.data(), length);
      } else {
        mapping_.loop(start(0, tile, row), operands.data(), length);
      }
    }
    if (buffered_[0]) {
      const DType dtype = mapping_.dtypes[0];
      transfer(tile.planes[0], views_[0].dtype, buffers_[0].plane(dtype, tile), dtype, tile);
    }
  }

 private:
  struct Contents {
    const std::byte* source = nullptr;
    int64_t rows = 0;
    int64_t columns = 0;
  };

  std::byte* start(size_t i, const Tile& tile, int64_t row) {
    return buffered_[i] ? buffers_[i].bytes.data() + (row * tile.columns * sizes_[i])
                        : tile.planes[i].data + (row * tile.planes[i].row_step);
  }

  void run_streamed(std::byte* result, const void** operands, int64_t length) {
    const auto stream = loops<MoveLoops>().stream;
    for (int64_t done = 0; done < length; done += kStreamedPiece) {
      const int64_t count = std::min(kStreamedPiece, length - done);
      mapping_.loop(scratch_.bytes.data(), operands, count);
      stream(result + (done * sizes_[0]), scratch_.bytes.data(), count * sizes_[0]);
      for (size_t i = 1; i < views_.size(); ++i) {
        operands[i - 1] = static_cast<const std::byte*>(operands[i - 1]) + (count * sizes_[i]);
      }
    }
  }

  /// A broadcast operand is often in its buffer already.
  void read(size_t i, const Tile& tile) {
    Contents& held = contents_[i];
    const Plane& from = tile.planes[i];
    if (held.source == from.data && held.rows >= tile.rows && held.columns == tile.columns) return;
    held = {from.data, tile.rows, tile.columns};
    const DType dtype = mapping_.dtypes[i];
    transfer(buffers_[i].plane(dtype, tile), dtype, from, views_[i].dtype, tile);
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
  const Mapping& mapping_;
  std::span<const Strided> views_;
  const Tile& first_;
  std::array<Contents, Tiling::kMaxViews> contents_;
  std::array<int64_t, Tiling::kMaxViews> sizes_{};
  std::array<bool, Tiling::kMaxViews> buffered_{};
  bool row_by_row_ = false;
  bool streams_ = false;
};

/// Calls `body(begin, end)` on runs of tiles that hold at least `grain` elements.
template <class Body>
void share_tiles(const Tiling& tiling, int64_t grain, const Body& body) {
  const int64_t tile = tiling.first().rows * tiling.first().columns;
  parallel_for(tiling.tile_count(), tile >= grain ? 1 : grain / tile, body);
}

void stream_tiles(const Tiling& tiling, DType dtype, int64_t begin, int64_t end) {
  const MoveLoops& moves = loops<MoveLoops>();
  tiling.for_each_tile(begin, end, [&](const Tile& tile) {
    const Plane& to = tile.planes[0];
    const Plane& from = tile.planes[1];
    for (int64_t row = 0; row < tile.rows; ++row) {
      moves.stream(to.data + (row * to.row_step), from.data + (row * from.row_step),
                   tile.columns * item_size(dtype));
    }
  });
  moves.finish_streaming();
}

bool can_stream(const Tile& tile, DType dtype) {
  return tile.columns >= kStreamedPiece && has_packed_rows(tile.planes[0], dtype, tile) &&
         has_packed_rows(tile.planes[1], dtype, tile);
}

/// Small squares of several large arrays defeat the prefetcher: two passes are quicker than one.
void map_after_transposing(const Mapping& mapping, const Shape& shape,
                           std::span<const Strided> views, size_t transposed) {
  const Strided& view = views[transposed];
  const Tensor copy =
      Tensor::empty_in_order(shape, memory_order(views[0].strides), view.dtype, cpu_device());
  SmallVector<Strided, Tiling::kMaxViews> aligned(views.begin(), views.end());
  aligned[transposed] = {copy, shape};
  copy_strided(shape, aligned[transposed], view);
  map_strided(mapping, shape, aligned);
}

const Tensor* layout_model(TensorSpan inputs, int64_t count) {
  const Tensor* model = nullptr;
  for (const Tensor& x : inputs) {
    if (x.numel() != count || x.repeats_elements()) continue;
    if (model == nullptr || is_channels_last(x)) model = &x;
  }
  return model;
}

}  // namespace

void map_strided(const Mapping& mapping, const Shape& shape, std::span<const Strided> views) {
  const Tiling tiling(shape, views, kMapTile, kMapSide);
  int64_t traffic = 0;
  bool in_place = false;
  for (const Strided& view : views) {
    traffic += distinct_bytes(shape, view);
    in_place = in_place || (&view != views.data() && view.data == views[0].data);
  }
  if (const size_t view = tiling.transposed_view();
      view > 0 && distinct_bytes(shape, views[view]) >= kLargeOperandBytes) {
    return map_after_transposing(mapping, shape, views, view);
  }
  // Only a cheap loop waits for memory.
  const bool stream = mapping.grain == kCheapGrain && !in_place && outgrows_cache(traffic);
  share_tiles(tiling, mapping.grain, [&](int64_t begin, int64_t end) {
    TileMapper mapper(mapping, views, tiling.first(), stream);
    tiling.for_each_tile(begin, end, [&](const Tile& tile) { mapper.map(tile); });
  });
}

void copy_strided(const Shape& shape, const Strided& to, const Strided& from, int64_t other_bytes) {
  const std::array views = {to, from};
  if (to.dtype != from.dtype) {
    const Loop convert = convert_loop(from.dtype, to.dtype);
    return map_strided({convert, {to.dtype, from.dtype}, kCheapGrain}, shape, views);
  }
  const Tiling tiling(shape, views, kCopyTile, kCopySide);
  const int64_t traffic = distinct_bytes(shape, to) + distinct_bytes(shape, from) + other_bytes;
  const bool stream = outgrows_cache(traffic) && can_stream(tiling.first(), to.dtype);
  share_tiles(tiling, kCheapGrain, [&](int64_t begin, int64_t end) {
    if (stream) return stream_tiles(tiling, to.dtype, begin, end);
    tiling.for_each_tile(begin, end, [&](const Tile& tile) {
      move_elements(tile.planes[0], tile.planes[1], to.dtype, tile.rows, tile.columns);
    });
  });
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
  const Tensor* model = std::ranges::all_of(call.inputs, &Tensor::is_contiguous)
                            ? nullptr
                            : layout_model(call.inputs, product(shape, 0, std::ssize(shape)));
  if (model == nullptr || model->is_contiguous()) {
    // Not `allocate`: counting the reference that it returns is a twentieth of a tiny op.
    call.outputs.push_back(Tensor::empty(shape, call.specs[0].dtype, call.device));
    call.outputs[0].storage().computed = true;
    return;
  }
  Dims strides(shape.size() - model->rank(), model->extent());
  strides.append(model->strides().begin(), model->strides().end());
  call.allocate(memory_order(strides));
}

Tensor output_over(const Tensor& x, KernelCall& call) {
  detail::prepare_write(x);
  x.impl()->mark = {};
  return call.add_output(x);
}

}  // namespace sporeling::cpu

#include "sporeling/devices/cpu/indexing/indexed_moves.h"

#include <cstring>
#include <ranges>

#include "sporeling/devices/cpu/reduction/fold.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/reduction/reduce.h"

namespace sporeling::cpu::indexed {
namespace {

// About what stays near a core.
constexpr int64_t kCachedBytes = int64_t{1} << 19;

/// A call to memcpy would cost more than a short run does. `bytes` is at least `kRunBytes`.
[[gnu::always_inline]] inline void copy_run(void* target, const void* source, int64_t bytes) {
  auto* to = static_cast<std::byte*>(target);
  const auto* from = static_cast<const std::byte*>(source);
  if (bytes > 4 * kRunBytes) {
    std::memcpy(to, from, bytes);
    return;
  }
  const int64_t last = bytes - kRunBytes;
  std::memcpy(to, from, kRunBytes);
  if (last > kRunBytes) std::memcpy(to + kRunBytes, from + kRunBytes, kRunBytes);
  if (last > 2 * kRunBytes) std::memcpy(to + (2 * kRunBytes), from + (2 * kRunBytes), kRunBytes);
  std::memcpy(to + last, from + last, kRunBytes);
}

struct Pick {
  template <class T>
  static void one(const T& base, T& value) {
    value = base;
  }
  template <class T>
  static void run(const Tile& tile, const T* base, T* values) {
    copy_run(values, base, tile.columns.size * sizeof(T));
  }
};

struct Place {
  template <class T>
  static void one(T& base, const T& value) {
    base = value;
  }
  template <class T>
  static void run(const Tile& tile, T* base, const T* values) {
    copy_run(base, values, tile.columns.size * sizeof(T));
  }
};

template <class F, Fold kFold>
struct Combine {
  template <class T>
  static void one(T& base, const T& value) {
    base = F::apply(base, value);
  }
  template <class T>
  static void run(const Tile& tile, T* base, const T* values) {
    loops<ReduceLoops>().of(kDTypeOf<T>, kFold).combine(base, values, tile.columns.size);
  }
};

/// Each of the tile's `rows` has one index, which picks a dense run.
template <class Move, class T, class Index, class Rows>
bool move_runs(const Tile& shared, Rows rows) {
  const Tile tile = shared;
  const auto* index = reinterpret_cast<const Index*>(tile.index);
  const auto run_of = [&](int64_t row) {
    const uint64_t position = tile.bounds.position(index[row * tile.rows.index]);
    T* base = reinterpret_cast<T*>(tile.base) + (row * tile.rows.base);
    return position < static_cast<uint64_t>(tile.bounds.size) ? base + (position * tile.stride)
                                                              : nullptr;
  };
  const bool distant = tile.bounds.size * tile.stride * int64_t{sizeof(T)} > kCachedBytes;
  const int64_t bytes = tile.columns.size * sizeof(T);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    if (distant && i + kRowsAhead < std::ssize(rows)) {
      prefetch_run(run_of(rows[i + kRowsAhead]), bytes);
    }
    const int64_t row = rows[i];
    T* run = run_of(row);
    if (run == nullptr) return false;
    Move::run(tile, run, reinterpret_cast<T*>(tile.values) + (row * tile.rows.values));
  }
  return true;
}

/// Moves the runs of `share`, which holds no position out of range.
template <class Move, class T, class Index>
void move_share(const Tile& tile, Share share) {
  constexpr int64_t kBatch = 256;
  const auto* index = reinterpret_cast<const Index*>(tile.index);
  std::array<int64_t, kBatch> rows;
  for (int64_t row = 0; row < tile.rows.size;) {
    // Each row is listed and only those of the share are kept, which needs no branch.
    int64_t count = 0;
    for (; row < tile.rows.size && count < kBatch; ++row) {
      rows[count] = row;
      count +=
          static_cast<int64_t>(share.holds(tile.bounds.position(index[row * tile.rows.index])));
    }
    move_runs<Move, T, Index>(tile, std::span(rows.data(), count));
  }
}

template <class Move, class T, class Index>
bool move_tile(const Tile& tile) {
  if (tile.share) {
    move_share<Move, T, Index>(tile, *tile.share);
    return true;
  }
  if (tile.columns.is_run(sizeof(T))) {
    return move_runs<Move, T, Index>(tile, std::views::iota(int64_t{0}, tile.rows.size));
  }
  const auto [width, base_step, index_step, value_step] = tile.columns;
  const Bounds bounds = tile.bounds;
  const int64_t stride = tile.stride;
  const int64_t line_bytes = bounds.size * int64_t{sizeof(T)};
  const bool reads_most_of_line = base_step == 0 && stride == 1 && line_bytes < kCachedBytes &&
                                  line_bytes < width * kCacheLineBytes;
  for (int64_t row = 0; row < tile.rows.size; ++row) {
    T* base = reinterpret_cast<T*>(tile.base) + (row * tile.rows.base);
    const Index* index = reinterpret_cast<const Index*>(tile.index) + (row * tile.rows.index);
    T* value = reinterpret_cast<T*>(tile.values) + (row * tile.rows.values);
    if (reads_most_of_line) prefetch(base, line_bytes);
#pragma GCC unroll 2
    for (int64_t left = width; left > 0;
         --left, base += base_step, index += index_step, value += value_step) {
      int64_t position = *index;
      if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(bounds.size)) [[unlikely]] {
        if (!bounds.hold(position)) return false;
        position += bounds.size;
      }
      Move::one(base[position * stride], *value);
    }
  }
  return true;
}

template <class Move, class T>
bool move_tile(const Tile& tile, DType index) {
  return index == DType::Int32 ? move_tile<Move, T, int32_t>(tile)
                               : move_tile<Move, T, int64_t>(tile);
}

template <class Move>
Mover mover_by_size(DType dtype) {
  switch (item_size(dtype)) {
    case 1:
      return move_tile<Move, int8_t>;
    case 2:
      return move_tile<Move, int16_t>;
    case 4:
      return move_tile<Move, int32_t>;
    default:
      return move_tile<Move, int64_t>;
  }
}

template <class Move>
Mover mover_by_dtype(DType dtype) {
  Mover mover = nullptr;
  visit_dtype(dtype, [&]<class T>() {
    if constexpr (std::is_arithmetic_v<T>) mover = move_tile<Move, T>;
  });
  return mover;
}

}  // namespace

Mover gathering(DType dtype) { return mover_by_size<Pick>(dtype); }

Mover scattering(ScatterMode mode, DType dtype) {
  switch (mode) {
    case ScatterMode::Add:
      return mover_by_dtype<Combine<fold::Sum, Fold::Sum>>(dtype);
    case ScatterMode::Mul:
      return mover_by_dtype<Combine<fold::Prod, Fold::Prod>>(dtype);
    case ScatterMode::Max:
      return mover_by_dtype<Combine<fold::Max, Fold::Max>>(dtype);
    case ScatterMode::Min:
      return mover_by_dtype<Combine<fold::Min, Fold::Min>>(dtype);
    default:
      return mover_by_size<Place>(dtype);
  }
}

}  // namespace sporeling::cpu::indexed

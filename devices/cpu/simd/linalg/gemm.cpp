#include "sporeling/devices/cpu/simd/linalg/gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "sporeling/devices/cpu/simd/linalg/tile.h"

namespace sporeling::cpu {
namespace {

template <class T>
[[gnu::always_inline]] inline Vector<T> multiply_add(Vector<T> a, Vector<T> b, Vector<T> sum) {
  if constexpr (std::is_floating_point_v<T>) {
    return xsimd::fma(a, b, sum);
  } else {
    return (a * b) + sum;
  }
}

/// Keeps `x` in the register that it is in. In an unrolled loop the compiler would otherwise move
/// sums about, and the moves cost a tenth of the speed.
template <class T>
[[gnu::always_inline]] inline void pin([[maybe_unused]] Vector<T>& x) {
#ifdef __AVX2__
  asm volatile("" : "+v"(x.data));
#endif
}

/// The loop is bound by its count of instructions, so it comes without those that a call can spare:
/// a table for `a` if that is `kAdjacent`, and prefetches unless `kFetches`.
template <class T, int kRows, int kVectors, bool kAdjacent, bool kFetches>
[[gnu::noinline]] void multiply_tile(const GemmBlock& block, int64_t first, int64_t ahead) {
  constexpr int64_t kColumns = kVectors * kLanes<T>;
  std::array<const T*, kRows> a;
  Tile<T, kRows, kVectors> sums;
  SPORELING_UNROLLED for (int i = 0; i < kRows; ++i) {
    a[i] = static_cast<const T*>(block.a) + block.a_rows.at[first + i] +
           (kAdjacent ? block.a_inner.at[0] : 0);
    SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) sums[i][j] = Vector<T>(T{0});
    fetch<kColumns, Fetch::ToWrite>(static_cast<T*>(block.c) + block.c_rows[first + i]);
  }
  const T* b = static_cast<const T*>(block.b);
  const int64_t* const inner = block.a_inner.at;
  const int64_t count = block.a_inner.count;
  const int64_t b_stride = block.b_stride;
  const auto step = [&](int64_t p) __attribute__((always_inline)) {
    if constexpr (kFetches) fetch<kRows <= 4 ? kColumns : 1, Fetch::ToReadLater>(b + ahead);
    std::array<Vector<T>, kVectors> row;
    SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) row[j] = load(b + (j * kLanes<T>));
    const int64_t at = kAdjacent ? p : inner[p];
    SPORELING_UNROLLED for (int i = 0; i < kRows; ++i) {
      Vector<T> factor(a[i][at]);
      SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = multiply_add(factor, row[j], sums[i][j]);
        if constexpr (kAdjacent) pin(sums[i][j]);
      }
      if constexpr (kAdjacent && kVectors > 1) pin(factor);
    }
    if constexpr (kAdjacent) {
      SPORELING_UNROLLED for (Vector<T>& vector : row) pin(vector);
    }
    b += b_stride;
  };
  // The fetches are spread over the sum, since the processor has room for only a few at a time.
  const auto others = std::ssize(block.companions);
  const int64_t share = (count >> std::bit_width(block.companions.size())) & ~3;
  for (int64_t p = 0, turn = 0;; ++turn) {
    const int64_t stop = turn < others ? p + share : count;
    for (; kAdjacent && p + 4 <= stop; p += 4) {
      SPORELING_UNROLLED for (int i = 0; i < 4; ++i) step(p + i);
    }
    for (; p < stop; ++p) step(p);
    if (turn == others) break;
    const GemmBlock& again = *opaque(&block);
    const auto* other = static_cast<const std::byte*>(again.c) + again.companions[turn];
    SPORELING_UNROLLED for (int i = 0; i < kRows; ++i) {
      fetch<kColumns, Fetch::ToReadLater>(reinterpret_cast<const T*>(other) +
                                          again.c_rows[first + i]);
    }
  }
  store_tile<T>(sums, *opaque(&block), first);
}

template <class T, int kVectors, bool kAdjacent = false, bool kFetches = false>
void multiply_tiles(const GemmBlock& block) {
  int64_t i = 0;
  int64_t tile = 0;
  const auto tiles_of = [&]<int kRows> {
    for (; i + kRows <= block.a_rows.count; i += kRows) {
      // Tiles of 5 and 4 rows keep the multipliers busy, which one of 1 or 2 rows would not.
      const int64_t left = block.a_rows.count - i;
      if ((kRows == 6 && (left == 8 || left == 13)) || (kRows == 8 && left == 9)) return;
      if (kRows == 5 && left % 4 != 1) return;
      // The tiles take turns at the cache lines of each row of the next panel.
      multiply_tile<T, kRows, kVectors, kAdjacent && kRows >= 4, kFetches>(
          block, i, block.next_panel + (tile++ % kVectors * kLanes<T>));
    }
  };
  if constexpr (std::is_floating_point_v<T>) {
    tiles_of.template operator()<kVectors == kPanelVectors<T> ? 6 : 8>();
    tiles_of.template operator()<5>();
  }
  tiles_of.template operator()<4>();
  if constexpr (std::is_floating_point_v<T>) tiles_of.template operator()<2>();
  tiles_of.template operator()<1>();
}

template <class T, int kVectors = kPanelVectors<T>>
void multiply_panel(const GemmBlock& block) {
  if constexpr (kVectors > 1) {
    if (block.columns <= (kVectors - 1) * kLanes<T>) return multiply_panel<T, kVectors - 1>(block);
  }
  if constexpr (std::is_integral_v<T>) {
    multiply_tiles<T, kVectors, false, kVectors == kPanelVectors<T>>(block);
  } else if constexpr (kVectors < kPanelVectors<T>) {
    block.a_inner.adjacent ? multiply_tiles<T, kVectors, true>(block)
                           : multiply_tiles<T, kVectors>(block);
  } else if (block.next_panel != 0) {
    block.a_inner.adjacent ? multiply_tiles<T, kVectors, true, true>(block)
                           : multiply_tiles<T, kVectors, false, true>(block);
  } else {
    block.a_inner.adjacent ? multiply_tiles<T, kVectors, true>(block)
                           : multiply_tiles<T, kVectors, false>(block);
  }
}

constexpr int kDotColumns = 4;

/// With `kIsAlone` there is one column, and the sums of the others take turns at its vectors.
template <class T, int kRows, bool kIsAlone = false>
[[gnu::noinline]] void dot_tile(const GemmBlock& block, int64_t first, int64_t column) {
  const int64_t columns = std::min<int64_t>(kDotColumns, block.columns - column);
  std::array<const T*, kRows> a;
  std::array<const T*, kDotColumns> b;
  std::array<std::array<Vector<T>, kDotColumns>, kRows> sums;
  SPORELING_UNROLLED for (int64_t j = 0; j < kDotColumns; ++j) {
    b[j] = static_cast<const T*>(block.b) + ((column + std::min(j, columns - 1)) * block.b_stride);
  }
  SPORELING_UNROLLED for (int i = 0; i < kRows; ++i) {
    a[i] = static_cast<const T*>(block.a) + block.a_rows.at[first + i];
    SPORELING_UNROLLED for (int j = 0; j < kDotColumns; ++j) sums[i][j] = Vector<T>(T{0});
  }
  const int64_t ahead = kDotColumns * block.b_stride;
  const auto step = [&](int64_t p, int64_t lanes) __attribute__((always_inline)) {
    std::array<Vector<T>, kRows> factors;
    SPORELING_UNROLLED for (int i = 0; i < kRows; ++i) factors[i] = load(a[i] + p, lanes);
    SPORELING_UNROLLED for (int j = 0; j < kDotColumns; ++j) {
      if constexpr (kRows > 1) __builtin_prefetch(b[j] + p + ahead, 0, 2);
      const Vector<T> other = load(b[j] + p, lanes);
      SPORELING_UNROLLED for (int i = 0; i < kRows; ++i) {
        sums[i][j] = multiply_add(factors[i], other, sums[i][j]);
      }
    }
  };
  int64_t done = 0;
  if constexpr (kIsAlone) {
    for (; done + (kDotColumns * kLanes<T>) <= block.a_inner.count;) {
      SPORELING_UNROLLED for (int j = 0; j < kDotColumns; ++j, done += kLanes<T>) {
        sums[0][j] = multiply_add(load(a[0] + done), load(b[0] + done), sums[0][j]);
      }
    }
    SPORELING_UNROLLED for (int j = 1; j < kDotColumns; ++j) sums[0][0] += sums[0][j];
  }
  for_each_vector<T>(block.a_inner.count - done,
                     [&](int64_t p, int64_t lanes) { step(done + p, lanes); });

  std::array<std::array<T, kDotColumns>, kRows> totals;
  SPORELING_UNROLLED for (int i = 0; i < kRows; ++i) {
    SPORELING_UNROLLED for (int j = 0; j < kDotColumns; ++j) {
      totals[i][j] = xsimd::reduce_add(sums[i][j]);
    }
  }
  for (int i = 0; i < kRows; ++i) {
    T* c = static_cast<T*>(block.c) + block.c_rows[first + i] + column;
    const T* start = block.accumulate ? c - column : static_cast<const T*>(block.bias);
    for (int j = 0; j < columns; ++j) {
      c[j] = start != nullptr ? totals[i][j] + start[column + j] : totals[i][j];
    }
  }
}

template <class T>
void multiply_by_dots(const GemmBlock& block) {
  const int64_t rows = block.a_rows.count;
  if (rows == 1 && block.columns == 1) return dot_tile<T, 1, true>(block, 0, 0);
  for (int64_t column = 0; column < block.columns; column += kDotColumns) {
    int64_t i = 0;
    if constexpr (std::is_floating_point_v<T>) {
      if constexpr (kManyRegisters) {
        for (; i + 4 <= rows; i += 4) dot_tile<T, 4>(block, i, column);
      }
      for (; i + 2 <= rows; i += 2) dot_tile<T, 2>(block, i, column);
    }
    for (; i < rows; ++i) dot_tile<T, 1>(block, i, column);
  }
}

template <class T>
using Square = std::array<Vector<T>, kLanes<T>>;

/// Exchanges the off-diagonal quarters of each sub-square of side `2 * kSide`, then of their
/// halves.
template <class T, size_t kSide, size_t... kLane>
[[gnu::always_inline]] inline void transpose(Square<T>& square, std::index_sequence<kLane...> all) {
  constexpr size_t kCount = sizeof...(kLane);
  SPORELING_UNROLLED for (size_t i = 0; i < kCount; ++i) {
    if ((i & kSide) != 0) continue;
    const auto upper = square[i].data;
    const auto lower = square[i + kSide].data;
    square[i] = __builtin_shufflevector(upper, lower,
                                        ((kLane & kSide) != 0 ? kCount + kLane - kSide : kLane)...);
    square[i + kSide] = __builtin_shufflevector(
        upper, lower, ((kLane & kSide) != 0 ? kCount + kLane : kLane + kSide)...);
  }
  if constexpr (kSide > 1) transpose<T, kSide / 2>(square, all);
}

/// Packs up to one vector's worth of columns, each of which is adjacent in `source`.
template <class T>
void pack_transposed(T* target, int64_t width, const T* source, int64_t rows, Offsets columns) {
  const auto move_square = [&](int64_t i, int64_t height,
                               int64_t count) __attribute__((always_inline)) {
    Square<T> square;
    SPORELING_UNROLLED for (int j = 0; j < kLanes<T>; ++j) {
      square[j] = j < count ? load(source + columns.at[j] + i, height) : Vector<T>(T{0});
    }
    transpose<T, kLanes<T> / 2>(square, std::make_index_sequence<kLanes<T>>());
    SPORELING_UNROLLED for (int j = 0; j < kLanes<T>; ++j) {
      if (j < height) store(target + ((i + j) * width), square[j]);
    }
  };
  int64_t i = 0;
  for (; columns.count == kLanes<T> && i + kLanes<T> <= rows; i += kLanes<T>) {
    SPORELING_UNROLLED for (int j = 0; j < kLanes<T>; ++j) {
      __builtin_prefetch(source + columns.at[j] + i + (2 * kLanes<T>), 0, 2);
      __builtin_prefetch(target + ((i + j + kLanes<T>)*width), 1);
    }
    move_square(i, kLanes<T>, kLanes<T>);
  }
  for (; i < rows; i += kLanes<T>) move_square(i, std::min(kLanes<T>, rows - i), columns.count);
}

template <class T>
void pack(void* packed, int64_t width, int64_t panel_stride, const void* data, Offsets rows,
          Offsets columns) {
  T* target = static_cast<T*>(packed);
  const T* source = static_cast<const T*>(data);
  if (columns.adjacent) {
    for (int64_t i = 0; i < rows.count; ++i) {
      const T* from = source + rows.at[i] + columns.at[0];
      // Rows are too short for the processor to learn that it should fetch ahead.
      const T* later = source + rows.at[std::min(i + 8, rows.count - 1)] + columns.at[0];
      T* to = target + (i * width);
      for (int64_t j = 0; j < columns.count; j += width, to += panel_stride) {
        for_each_vector<T>(std::min(width, columns.count - j), [&](int64_t at, int64_t lanes) {
          __builtin_prefetch(later + j + at, 0, 2);
          store(to + at, load(from + j + at, lanes));
        });
      }
    }
    return;
  }
  for (int64_t j = 0; j < columns.count; j += kLanes<T>) {
    T* to = target + (j / width * panel_stride) + (j % width);
    const Offsets some{columns.at + j, std::min(kLanes<T>, columns.count - j)};
    if (rows.adjacent) {
      pack_transposed(to, width, source + rows.at[0], rows.count, some);
      continue;
    }
    for (int64_t i = 0; i < rows.count; ++i, to += width) {
      store(to, Vector<T>(T{0}));
      for (int64_t lane = 0; lane < some.count; ++lane) {
        std::memcpy(to + lane, source + rows.at[i] + some.at[lane], sizeof(T));
      }
    }
  }
}

template <class T>
void add_runs(void* target, Offsets rows, Offsets runs, int64_t length, const void* source) {
  // A load that straddles a recent store must wait for it, so neighbouring rows are kept apart.
  const int64_t step = length % kLanes<T> == 0 ? 1 : std::min<int64_t>(rows.count, 11);
  for (int64_t first = 0; first < step; ++first) {
    for (int64_t i = first; i < rows.count; i += step) {
      const T* from = static_cast<const T*>(source) + (i * runs.count * length);
      for (int64_t j = 0; j < runs.count; ++j, from += length) {
        T* to = static_cast<T*>(target) + rows.at[i] + runs.at[j];
        for_each_vector<T>(length, [&](int64_t at, int64_t lanes) {
          store(to + at, load(to + at, lanes) + load(from + at, lanes), lanes);
        });
      }
    }
  }
}

template <class T>
constexpr ProductLoops loops_of() {
  // Packing only moves bits.
  using Bits = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
  return {.lanes = kLanes<T>,
          .panel_width = kPanelVectors<T> * kLanes<T>,
          .multiply_panel = multiply_panel<T>,
          .multiply_by_dots = multiply_by_dots<T>,
          .pack = pack<Bits>,
          .add_runs = add_runs<T>};
}

}  // namespace

template <>
const GemmLoops& loops_for<GemmLoops, kCompiledIsa>() {
  static constexpr GemmLoops kLoops{loops_of<float>(), loops_of<double>(), loops_of<int32_t>(),
                                    loops_of<int64_t>()};
  return kLoops;
}

}  // namespace sporeling::cpu

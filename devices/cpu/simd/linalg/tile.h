#pragma once

#include "sporeling/devices/cpu/simd/linalg/gemm.h"
#include "sporeling/devices/cpu/simd/machinery/finish.h"

// What the loops that hold a rectangle of `c` in registers have in common.
namespace sporeling::cpu {

inline constexpr bool kManyRegisters = kCompiledIsa == Isa::Avx512;

template <class T>
inline constexpr int kPanelVectors = kManyRegisters && std::is_floating_point_v<T> ? 4 : 2;

template <class T, size_t kRows, size_t kVectors>
using Tile = std::array<std::array<Vector<T>, kVectors>, kRows>;

/// Writes the rows of `c` from `first` on.
template <class T, size_t kRows, size_t kVectors>
[[gnu::always_inline]] inline void store_tile(Tile<T, kRows, kVectors>& sums,
                                              const GemmBlock& block, int64_t first) {
  const int64_t last_lanes = block.columns - ((kVectors - 1) * kLanes<T>);
  const auto lanes = [&](size_t j) { return j + 1 < kVectors ? kLanes<T> : last_lanes; };
  // Copies, because the stores could otherwise change them for all that the compiler knows.
  std::array<T*, kRows> rows;
  SPORELING_UNROLLED for (size_t i = 0; i < kRows; ++i) {
    rows[i] = static_cast<T*>(block.c) + block.c_rows[first + i];
  }
  const auto* bias = static_cast<const T*>(block.bias);
  SPORELING_UNROLLED for (size_t j = 0; j < kVectors; ++j) {
    const int64_t at = j * kLanes<T>;
    if (block.accumulate) {
      SPORELING_UNROLLED for (size_t i = 0; i < kRows; ++i) sums[i][j] +=
          load(rows[i] + at, lanes(j));
      continue;
    }
    // A sum that underflows would be -0 or 0, depending on whether zeros were skipped.
    const Vector<T> start = bias != nullptr ? load(bias + at, lanes(j)) : Vector<T>(T{0});
    SPORELING_UNROLLED for (size_t i = 0; i < kRows; ++i) sums[i][j] += start;
  }
  finish<T>(block.epilogue, [&](const auto& visit) __attribute__((always_inline)) {
    SPORELING_UNROLLED for (size_t i = 0; i < kRows; ++i) {
      SPORELING_UNROLLED for (size_t j = 0; j < kVectors; ++j) {
        visit(sums[i][j], rows[i] + (j * kLanes<T>), lanes(j));
      }
    }
  });
}

}  // namespace sporeling::cpu

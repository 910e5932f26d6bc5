#include "sporeling/devices/cpu/simd/linalg/skipping.h"

#include <algorithm>
#include <bit>

#include "sporeling/devices/cpu/simd/linalg/tile.h"

// A tile is one row of `c`, so each multiply-add loads its own vector of `b`. That keeps up only
// from the first-level cache. So all the rows pass by a short stretch of `b`, and then by the next.
namespace sporeling::cpu {
namespace {

using V = Vector<float>;
constexpr int64_t kWidth = kLanes<float>;
constexpr int kMostVectors = 8;
constexpr int64_t kStretchBytes = 16 << 10;
constexpr int64_t kShortestRun = 32;

/// How many of the positions from `first` on are adjacent, up to `most`.
int64_t run_at(const Offsets& inner, int64_t first, int64_t most) {
  most = std::min(most, inner.count - first);
  int64_t run = inner.adjacent ? most : 1;
  while (run < most && inner.at[first + run] == inner.at[first] + run) ++run;
  return run;
}

/// A bit for each of `count` values, which is set unless that is zero.
template <int64_t kMost>
[[gnu::always_inline]] inline uint64_t nonzeros(const float* values, int64_t count) {
  uint64_t bits = 0;
  const auto add = [&](int64_t at, int64_t lanes) {
    bits |= (load(values + at, lanes) != 0.0F).mask() << at;
  };
  count == kMost ? for_each_vector<float>(kMost, add) : for_each_vector<float>(count, add);
  return bits;
}

double density(const GemmBlock& block) {
  // The narrow vectors have more multipliers than loads to feed them.
  if (kCompiledIsa == Isa::Baseline) return 1;
  if (run_at(block.a_inner, 0, kShortestRun) < kShortestRun) return 1;
  constexpr int64_t kSamples = 16;
  int64_t seen = 0;
  int64_t found = 0;
  for (int64_t i = 0; i < kSamples; ++i) {
    const int64_t row = block.a_rows.at[block.a_rows.count * i / kSamples];
    const int64_t first = block.a_inner.count / kShortestRun * i / kSamples * kShortestRun;
    const int64_t run = run_at(block.a_inner, first, kShortestRun);
    const float* values = static_cast<const float*>(block.a) + row + block.a_inner.at[first];
    found += std::popcount(nonzeros<kShortestRun>(values, run));
    seen += run;
    if (i == 3 && found == seen) return 1;
  }
  return static_cast<double>(found) / static_cast<double>(seen);
}

template <int kVectors>
void multiply(const GemmBlock& given, int64_t panel_stride, float* partial) {
  constexpr int64_t kDepth = std::min<int64_t>(kStretchBytes / sizeof(V) / kVectors, 64) / 32 * 32;
  constexpr int kPanel = kPanelVectors<float>;
  // A copy, because the stores could otherwise change it for all that the compiler knows.
  const GemmBlock block = given;
  const int64_t rows = block.a_rows.count;
  const int64_t depth = block.a_inner.count;
  const auto each_vector = [&](const float* row, const auto& visit) __attribute__((always_inline)) {
    SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
      visit(j, row + (j / kPanel * panel_stride) + (j % kPanel * kWidth));
    }
  };
  for (int64_t k = 0, count = 0; k < depth; k += count) {
    count = run_at(block.a_inner, k, kDepth);
    const bool is_last = k + count == depth;
    const float* a = static_cast<const float*>(block.a) + block.a_inner.at[k];
    const float* b = static_cast<const float*>(block.b) + (k * block.b_stride);

    // Zero times an infinity is NaN, so such a stretch skips nothing.
    std::array<V, kVectors> poison;
    poison.fill(V(0.0F));
    for (int64_t p = 0; p < count; ++p) {
      each_vector(b + (p * block.b_stride), [&](int j, const float* at) {
        poison[j] = xsimd::fma(load(at), V(0.0F), poison[j]);
      });
    }
    SPORELING_UNROLLED for (int j = 1; j < kVectors; ++j) poison[0] += poison[j];
    const uint64_t forced = xsimd::all(poison[0] == 0.0F) ? 0 : ~uint64_t{0} >> (64 - count);

    const float* next_b = is_last ? static_cast<const float*>(block.b) + block.next_panel
                                  : b + (count * block.b_stride);
    int64_t fetched = 0;
    uint64_t next_terms = nonzeros<kDepth>(a + block.a_rows.at[0], count);
    for (int64_t i = 0; i < rows; ++i) {
      for (; fetched * rows < (i + 1) * kDepth; ++fetched) {
        each_vector(next_b + (fetched * block.b_stride),
                    [](int /*j*/, const float* at) { __builtin_prefetch(at, 0, 2); });
      }
      const float* later = a + block.a_rows.at[std::min(i + 4, rows - 1)];
      const float* factors = a + block.a_rows.at[i];
      SPORELING_UNROLLED for (int64_t at = 0; at < kDepth; at += 16) {
        __builtin_prefetch(later + at);
        __builtin_prefetch(factors + kDepth + at, 0, 2);
      }
      if (is_last) {
        const float* c =
            static_cast<const float*>(block.c) + block.c_rows[std::min(i + 2, rows - 1)];
        SPORELING_UNROLLED for (int64_t at = 0; at < kVectors * kWidth; at += 16) {
          __builtin_prefetch(c + at, 1);
          for (const int64_t distance : block.companions)
            __builtin_prefetch(c + (distance / 4) + at);
        }
      }
      uint64_t terms = next_terms | forced;
      next_terms = nonzeros<kDepth>(a + block.a_rows.at[std::min(i + 1, rows - 1)], count);

      float* kept = partial + (i * kVectors * kWidth);
      Tile<float, 1, kVectors> tile;
      auto& sums = tile[0];
      SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
        sums[j] = k > 0 ? load(kept + (j * kWidth)) : V(0.0F);
      }
      for (; terms != 0; terms &= terms - 1) {
        const uint64_t p = static_cast<uint32_t>(std::countr_zero(terms));
        const V factor(factors[p]);
        each_vector(b + (p * block.b_stride), [&](int j, const float* at) {
          sums[j] = xsimd::fma(factor, load(at), sums[j]);
        });
      }
      if (is_last) {
        store_tile<float>(tile, block, i);
      } else {
        SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) store(kept + (j * kWidth), sums[j]);
      }
    }
  }
}

template <int kVectors = kMostVectors>
void multiply_any(const GemmBlock& block, int64_t panel_stride, float* partial) {
  if constexpr (kVectors > 1) {
    if (block.columns <= (kVectors - 1) * kWidth) {
      return multiply_any<kVectors - 1>(block, panel_stride, partial);
    }
  }
  multiply<kVectors>(block, panel_stride, partial);
}

}  // namespace

template <>
const SkippingLoops& loops_for<SkippingLoops, kCompiledIsa>() {
  static constexpr SkippingLoops kLoops{kMostVectors * kWidth, density, multiply_any<>};
  return kLoops;
}

}  // namespace sporeling::cpu

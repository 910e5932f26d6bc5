#include "sporeling/devices/cpu/simd/linalg/skipping.h"

#include <algorithm>
#include <bit>
#include <utility>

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
  const auto add = [&](int64_t at, int64_t lanes) __attribute__((always_inline)) {
    bits |= (load(values + at, lanes) != 0.0F).mask() << at;
  };
  if (count == kMost) {
    SPORELING_UNROLLED for (int64_t at = 0; at < kMost; at += kWidth) add(at, kWidth);
  } else {
    for_each_vector<float>(count, add);
  }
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
class Multiplier {
 public:
  Multiplier(const GemmBlock& block, int64_t panel_stride)
      : block_(block), panel_stride_(panel_stride) {}

  [[gnu::always_inline]] void run(float* partial) const {
    const int64_t rows = block_.a_rows.count;
    for (int64_t k = 0, count = 0; k < block_.a_inner.count; k += count) {
      count = run_at(block_.a_inner, k, kDepth);
      const bool is_last = k + count == block_.a_inner.count;
      const auto factors = [&](int64_t i) {
        return static_cast<const float*>(block_.a) + block_.a_inner.at[k] +
               block_.a_rows.at[std::min(i, rows - 1)];
      };
      const float* b = row_of_b(k);
      const float* next_b = is_last ? row_of_b(0) + block_.next_panel : row_of_b(k + count);
      // Zero times an infinity is NaN, so such a stretch skips nothing.
      const uint64_t forced = is_finite(k, count) ? 0 : ~uint64_t{0} >> (64 - count);
      uint64_t next_terms = nonzeros<kDepth>(factors(0), count);
      for (int64_t i = 0, fetched = 0; i < rows; ++i) {
        for (; fetched * rows < (i + 1) * kDepth; ++fetched) {
          each_vector(next_b + (fetched * block_.b_stride), [](int j, const float* at) {
            if (j * sizeof(V) % 64 == 0) fetch<1, Fetch::ToReadLater>(at);
          });
        }
        fetch<kDepth, Fetch::ToRead>(factors(i + 4));
        fetch<kDepth, Fetch::ToReadLater>(factors(i) + kDepth);
        if (is_last) fetch_results(std::min(i + 2, rows - 1));
        const uint64_t terms = std::exchange(next_terms, nonzeros<kDepth>(factors(i + 1), count));

        float* kept = partial + (i * kVectors * kWidth);
        Tile<float, 1, kVectors> sums;
        SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
          sums[0][j] = k > 0 ? load(kept + (j * kWidth)) : V(0.0F);
        }
        add_terms(sums[0], terms | forced, factors(i), b);
        if (is_last) {
          store_tile<float>(sums, block_, i);
        } else {
          SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j)
              store(kept + (j * kWidth), sums[0][j]);
        }
      }
    }
  }

 private:
  static constexpr int64_t kDepth = kVectors * sizeof(V) * 64 <= kStretchBytes ? 64 : kShortestRun;

  const float* row_of_b(int64_t p) const {
    return static_cast<const float*>(block_.b) + (p * block_.b_stride);
  }

  template <class Visit>
  [[gnu::always_inline]] void each_vector(const float* row, const Visit& visit) const {
    SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
      const int in_panel = j % kPanelVectors<float>;
      if (in_panel == 0) row = opaque(j > 0 ? row + panel_stride_ : row);
      visit(j, row + (in_panel * kWidth));
    }
  }

  [[gnu::always_inline]] bool is_finite(int64_t first, int64_t count) const {
    std::array<V, kVectors> poison;
    poison.fill(V(0.0F));
    for (int64_t p = first; p < first + count; ++p) {
      each_vector(row_of_b(p), [&](int j, const float* at) {
        poison[j] = xsimd::fma(load(at), V(0.0F), poison[j]);
      });
    }
    SPORELING_UNROLLED for (int j = 1; j < kVectors; ++j) poison[0] += poison[j];
    return xsimd::all(poison[0] == 0.0F);
  }

  [[gnu::always_inline]] void add_terms(std::array<V, kVectors>& sums, uint64_t terms,
                                        const float* factors, const float* b) const {
    for (; terms != 0; terms &= terms - 1) {
      const uint64_t p = static_cast<uint32_t>(std::countr_zero(terms));
      const V factor(factors[p]);
      each_vector(b + (p * block_.b_stride),
                  [&](int j, const float* at) { sums[j] = xsimd::fma(factor, load(at), sums[j]); });
    }
  }

  [[gnu::always_inline]] void fetch_results(int64_t i) const {
    const float* c = static_cast<const float*>(block_.c) + block_.c_rows[i];
    fetch<kVectors * kWidth, Fetch::ToWrite>(c);
    for (const int64_t distance : block_.companions) {
      fetch<kVectors * kWidth, Fetch::ToRead>(c + (distance / int64_t{sizeof(float)}));
    }
  }

  /// A copy, because the stores could otherwise change it for all that the compiler knows.
  GemmBlock block_;
  int64_t panel_stride_;
};

template <int kVectors = kMostVectors>
[[gnu::noinline]] void multiply(const GemmBlock& block, int64_t panel_stride, float* partial) {
  if constexpr (kVectors > 1) {
    if (block.columns <= (kVectors - 1) * kWidth) {
      return multiply<kVectors - 1>(block, panel_stride, partial);
    }
  }
  Multiplier<kVectors>(block, panel_stride).run(partial);
}

}  // namespace

template <>
const SkippingLoops& loops_for<SkippingLoops, kCompiledIsa>() {
  static constexpr SkippingLoops kLoops{.width = kMostVectors * kWidth,
                                        .fewest_columns = (kManyRegisters ? 4 : 6) * kWidth,
                                        .densest = kManyRegisters ? 0.74 : 0.6,
                                        .density = density,
                                        .multiply = multiply<>};
  return kLoops;
}

}  // namespace sporeling::cpu

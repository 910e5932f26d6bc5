#include "sporeling/devices/cpu/simd/reduction/distance.h"

#include <cmath>
#include <limits>

#include "sporeling/devices/cpu/reduction/fold.h"
#include "sporeling/devices/cpu/simd/machinery/vector.h"

namespace sporeling::cpu {
namespace {

/// A vector of `across` serves this many rows.
constexpr int64_t kRows = kCompiledIsa == Isa::Avx512 ? 8 : 4;
/// Longer sums would drift.
constexpr int64_t kRun = 128;

template <Gap kGap, class T>
Vector<T> folded(Vector<T> held, Vector<T> across, Vector<T> own, T down) {
  const Vector<T> gap = (kGap >= Gap::Pull ? own : across) - down;
  if constexpr (kGap == Gap::Size) return held + abs(gap);
  if constexpr (kGap == Gap::Square) return held + (gap * gap);
  if constexpr (kGap == Gap::Largest) return fold::Max::apply(held, abs(gap));
  if constexpr (kGap == Gap::Pull) return held + (gap * across);
  return select(gap > T{0}, held + across, select(gap < T{0}, held - across, held + gap));
}

/// Takes the root, and sums again in a wider type where the squares may have left the range.
template <class T>
void finish_lengths(const Pairs<T>& p, int64_t row, int64_t column, int64_t lanes,
                    Vector<T> squares) {
  using Wider = std::conditional_t<std::same_as<T, float>, double, long double>;
  constexpr T kLeast = std::numeric_limits<T>::min() * 0x1p16F;
  T* out = p.out + (row * p.step) + column;
  store(out, sqrt(squares), lanes);
  const auto doubtful = (squares < kLeast) | (squares > std::numeric_limits<T>::max());
  for (uint64_t rest = doubtful.mask() & ((1U << lanes) - 1); rest != 0; rest &= rest - 1) {
    const int lane = std::countr_zero(rest);
    Wider sum = 0;
    for (int64_t k = 0; k < p.depth; ++k) {
      const Wider gap = Wider{p.across[(k * p.step) + column + lane]} -
                        p.down[(row * p.down_row_step) + (k * p.down_depth_step)];
      sum += gap * gap;
    }
    out[lane] = static_cast<T>(std::sqrt(sum));
  }
}

template <Gap kGap, class T>
[[gnu::always_inline]] inline void fold_tile(const Pairs<T>& p, int64_t top, int64_t column,
                                             int64_t lanes) {
  std::array<const T*, kRows> down;
  std::array<Vector<T>, kRows> own;
  std::array<Vector<T>, kRows> totals;
  // Rows past the end repeat the last one.
  SPORELING_UNROLLED for (int64_t i = 0; i < kRows; ++i) {
    const int64_t row = std::min(top + i, p.rows - 1);
    down[i] = p.down + (row * p.down_row_step);
    own[i] = kGap >= Gap::Pull ? load(p.own + (row * p.step) + column, lanes) : Vector<T>(0);
    totals[i] = 0;
  }
  for (int64_t start = 0; start < p.depth; start += kRun) {
    std::array<Vector<T>, kRows> held;
    SPORELING_UNROLLED for (auto& sum : held) sum = 0;
    for (int64_t k = start; k < std::min(start + kRun, p.depth); ++k) {
      const Vector<T> across = load(p.across + (k * p.step) + column, lanes);
      SPORELING_UNROLLED for (int64_t i = 0; i < kRows; ++i) {
        held[i] = folded<kGap>(held[i], across, own[i], down[i][k * p.down_depth_step]);
      }
    }
    SPORELING_UNROLLED for (int64_t i = 0; i < kRows; ++i) {
      totals[i] = kGap == Gap::Largest ? fold::Max::apply(totals[i], held[i]) : totals[i] + held[i];
    }
  }
  for (int64_t i = 0; i < std::min(kRows, p.rows - top); ++i) {
    if constexpr (kGap == Gap::Square) {
      finish_lengths(p, top + i, column, lanes, totals[i]);
    } else {
      store(p.out + ((top + i) * p.step) + column, totals[i], lanes);
    }
  }
}

template <Gap kGap, class T>
void fold_pairs(const Pairs<T>& given) {
  const Pairs<T> p = given;
  for_each_vector<T>(p.columns, [&](int64_t column, int64_t lanes) {
    for (int64_t top = 0; top < p.rows; top += kRows) fold_tile<kGap>(p, top, column, lanes);
  });
}

template <class T>
constexpr DistanceLoops<T> kLoops = {{fold_pairs<Gap::Size, T>, fold_pairs<Gap::Square, T>,
                                      fold_pairs<Gap::Largest, T>, fold_pairs<Gap::Pull, T>,
                                      fold_pairs<Gap::SignPull, T>}};

}  // namespace

template <>
const DistanceLoops<float>& loops_for<DistanceLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const DistanceLoops<double>& loops_for<DistanceLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu

#include "sporeling/devices/cpu/simd/linalg/francis.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/simd/linalg/spectral.h"
#include "sporeling/devices/cpu/simd/machinery/elements.h"
#include "sporeling/devices/cpu/simd/machinery/vector.h"

// Francis's QR steps with two shifts (Golub and Van Loan, section 7.5). Elements of a row lie far
// apart, so a run of steps updates only the columns that it needs, and then all the others at once.
namespace sporeling::cpu {
namespace {

constexpr int64_t kWidth = kLanes<double>;
constexpr int64_t kRunRows = 24;
constexpr int64_t kRunSteps = kRunRows - 2;
static_assert(kRunRows % kWidth == 0 && kRunRows <= PaddedSquare::kMargin);
constexpr int kMostSweeps = 40;

/// I - scale v v', for v = (1, second, third).
struct Reflection {
  /// The one that moves all of (x, y, z) into x, which it does.
  static Reflection folding(double& x, double& y, double& z) {
    const double square = (x * x) + (y * y) + (z * z);
    Reflection result;
    if (square > 0x1p-960) {
      const double length = std::copysign(std::sqrt(square), x);
      result = {(x + length) / length, y / (x + length), z / (x + length)};
      x = -length;
    }
    y = z = 0;
    return result;
  }

  template <class V>
  [[gnu::always_inline]] void apply(V& x, V& y, V& z) const {
    const V shadow = x + (y * second) + (z * third);
    x -= shadow * scale;
    y -= shadow * (scale * second);
    z -= shadow * (scale * third);
  }

  double scale = 0;
  double second = 0;
  double third = 0;
};

/// Mixes three lines that are `stride` apart, in whole vectors.
void reflect_lines(const Reflection reflection, double* first, int64_t stride, int64_t length) {
  for (double* at = first; at < first + length; at += kWidth) {
    std::array lines = {load(at), load(at + stride), load(at + (2 * stride))};
    reflection.apply(lines[0], lines[1], lines[2]);
    SPORELING_UNROLLED for (int64_t i = 0; i < 3; ++i) store(at + (i * stride), lines[i]);
  }
}

/// Applies a run to the rows from `top` on, in the columns [begin, end).
void reflect_rows(std::span<const Reflection> run, const PaddedSquare& h, int64_t top,
                  int64_t begin, int64_t end) {
  constexpr int64_t kColumns = 64;
  constexpr int64_t kItem = sizeof(double);
  alignas(64) std::array<double, kRunRows * kColumns> rows;
  for (int64_t left = begin; left < end; left += kColumns) {
    const int64_t columns = round_up(std::min(kColumns, end - left), kWidth);
    const int64_t height = round_up(std::ssize(run) + 2, kWidth);
    auto* const in_h = reinterpret_cast<std::byte*>(&h(top, left));
    auto* const in_rows = reinterpret_cast<std::byte*>(rows.data());
    move_elements({in_rows, kColumns * kItem, kItem}, {in_h, kItem, h.stride * kItem},
                  DType::Float64, height, columns);
    for (size_t i = 0; i < run.size(); ++i) {
      reflect_lines(run[i], &rows[i * kColumns], kColumns, columns);
    }
    move_elements({in_h, h.stride * kItem, kItem}, {in_rows, kItem, kColumns * kItem},
                  DType::Float64, columns, height);
  }
}

/// From the first column of (h - a)(h - b), where a and b are the eigenvalues of the last corner.
Reflection first_reflection(const PaddedSquare& h, int64_t low, int64_t high) {
  // Differences first, since all these may be nearly equal.
  const double upper = h(low, low) - h(high - 1, high - 1);
  double x = (upper * (h(low, low) - h(high, high))) - (h(high - 1, high) * h(high, high - 1)) +
             (h(low, low + 1) * h(low + 1, low));
  double y = h(low + 1, low) * (upper + (h(low + 1, low + 1) - h(high, high)));
  double z = h(low + 1, low) * h(low + 2, low + 1);
  return Reflection::folding(x, y, z);
}

/// Chases one bulge down the block [low, high]. The zeros below the block let the last reflection,
/// which has two elements, be like the others, and let columns be taken in whole vectors.
void sweep(const PaddedSquare& h, const PaddedSquare& basis, int64_t low, int64_t high) {
  const bool is_whole = basis.data != nullptr;
  const int64_t first_row = is_whole ? 0 : low / kWidth * kWidth;
  std::array<Reflection, kRunSteps> run;
  for (int64_t top = low; top < high; top += kRunSteps) {
    const int64_t bottom = std::min(top + kRunSteps, high);
    for (int64_t k = top; k < bottom; ++k) {
      const Reflection step = run[k - top] =
          k == low ? first_reflection(h, low, high)
                   : Reflection::folding(h(k, k - 1), h(k + 1, k - 1), h(k + 2, k - 1));
      for (int64_t j = k; j < bottom + 2; ++j) step.apply(h(k, j), h(k + 1, j), h(k + 2, j));
      reflect_lines(step, &h(first_row, k), h.stride, k + 4 - first_row);
      if (is_whole) reflect_lines(step, &basis(0, k), basis.stride, basis.size);
    }
    reflect_rows(std::span(run).first(bottom - top), h, top, bottom + 2,
                 is_whole ? h.size : high + 1);
  }
}

}  // namespace

void split_into_blocks(const PaddedSquare& h, const PaddedSquare& basis) {
  int sweeps = 0;
  for (int64_t high = h.size - 1; high > 1;) {
    int64_t low = high;
    while (low > 0 && !is_negligible(h(low, low - 1), h(low - 1, low - 1), h(low, low))) --low;
    if (low > 0) h(low, low - 1) = 0;
    if (high - low > 1 && ++sweeps <= kMostSweeps) {
      sweep(h, basis, low, high);
    } else {
      high = low - 1;
      sweeps = 0;
    }
  }
}

}  // namespace sporeling::cpu

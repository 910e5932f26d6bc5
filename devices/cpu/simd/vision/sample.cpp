#include "sporeling/devices/cpu/simd/vision/sample.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/machinery/math.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kBlock = 128;
using Offsets = std::array<std::array<int64_t, kBlock>, 8>;

/// The elements around a block of points. One outside has a negative offset, and the weight 0,
/// or NaN for a position that is NaN.
template <class T>
struct Corners {
  Corners(const Points<T>& points, int64_t first) : size(std::min(kBlock, points.count - first)) {
    std::fill_n(offsets[0].data(), size, 0);
    std::fill_n(weights[0].data(), size, 1);
    for (int64_t axis = 0; axis < points.rank; ++axis) {
      const bool slope = ((points.slopes >> axis) & 1) != 0;
      const auto along = points.axes[axis];
      for (int64_t corner = 0; corner < count; ++corner) {
        if (points.nearest) {
          step(along, first, corner, corner, 0, 1, 0);
        } else {
          step(along, first, corner, corner + count, 1, slope ? 1 : 0, slope ? 0 : 1);
          step(along, first, corner, corner, 0, slope ? -1 : 1, slope ? 0 : -1);
        }
      }
      if (!points.nearest) count *= 2;
    }
  }

  /// Moves a corner along one more axis, with a share that is linear in the position's fraction.
  void step(const Points<T>::Axis axis, int64_t first, int64_t from, int64_t to, T side, T base,
            T rise) {
    constexpr int64_t kOutside = -(int64_t{1} << 61);
    constexpr double kRounder = math::kRounder<double>;
    const auto length = static_cast<double>(axis.length);
    const auto stride = static_cast<double>(axis.stride);
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) {
      const T at = axis.positions[first + i];
      const T below = std::floor(at);
      // A float may not hold the length. AVX2 has no conversion to int64, but this gives its bits.
      const double index = double{below} + side;
      const bool inside = (index >= 0) & (index < length);
      const int64_t offset =
          std::bit_cast<int64_t>((index * stride) + kRounder) - std::bit_cast<int64_t>(kRounder);
      const T share = base + (rise * (at - below));
      offsets[to][i] = offsets[from][i] + (inside ? offset : kOutside);
      weights[to][i] = weights[from][i] * (inside ? share : std::isnan(at) ? at : 0);
    }
  }

  int64_t size;
  int64_t count = 1;
  alignas(64) Offsets offsets;
  alignas(64) std::array<std::array<T, kBlock>, 8> weights;
};

/// Reads the first element in place of one outside. That counts for nothing unless it is infinite
/// or NaN, so only such sums are made again with care.
template <int64_t kCorners, class T>
void blend(const T* plane, const Corners<T>& corners, const Offsets& safe, T* values) {
  for (int64_t i = 0; i < corners.size; ++i) {
    T sum = 0;
#pragma GCC unroll 8
    for (int64_t c = 0; c < kCorners; ++c) sum += plane[safe[c][i]] * corners.weights[c][i];
    if (std::isnan(sum)) [[unlikely]] {
      sum = 0;
      for (int64_t c = 0; c < kCorners; ++c) {
        sum += (corners.offsets[c][i] < 0 ? 0 : plane[safe[c][i]]) * corners.weights[c][i];
      }
    }
    values[i] = sum;
  }
}

template <class T>
void read(const Points<T>& points) {
  constexpr std::array kByRank = {blend<1, T>, blend<2, T>, blend<4, T>, blend<8, T>};
  for (int64_t first = 0; first < points.count; first += kBlock) {
    const Corners<T> corners(points, first);
    alignas(64) Offsets safe;
    for (int64_t c = 0; c < corners.count; ++c) {
      for (int64_t i = 0; i < corners.size; ++i)
        safe[c][i] = std::max<int64_t>(corners.offsets[c][i], 0);
    }
    for (int64_t channel = 0; channel < points.channels; ++channel) {
      kByRank[points.nearest ? 0 : points.rank](
          points.image + (channel * points.image_step), corners, safe,
          points.values + (channel * points.values_step) + first);
    }
  }
}

template <class T>
void spread(const Points<T>& points) {
  for (int64_t first = 0; first < points.count; first += kBlock) {
    const Corners<T> corners(points, first);
    for (int64_t channel = 0; channel < points.channels; ++channel) {
      T* plane = points.image + (channel * points.image_step);
      const T* values = points.values + (channel * points.values_step) + first;
      T discarded = 0;
      for (int64_t corner = 0; corner < corners.count; ++corner) {
        for (int64_t i = 0; i < corners.size; ++i) {
          const int64_t offset = corners.offsets[corner][i];
          *(offset < 0 ? &discarded : plane + offset) += values[i] * corners.weights[corner][i];
        }
      }
    }
  }
}

template <class T>
constexpr SampleLoops<T> kLoops = {read<T>, spread<T>};

}  // namespace

template <>
const SampleLoops<float>& loops_for<SampleLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const SampleLoops<double>& loops_for<SampleLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu

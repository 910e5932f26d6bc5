#include "sporeling/devices/cpu/simd/normalization/normalization.h"

#include <cmath>

#include "sporeling/devices/cpu/simd/machinery/lanes.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kRowsAhead = 16;

template <bool kGradient, class E, class T = Wide<E>>
void sum_columns(Slab slab, const E* x, const E* gradient, const T* center, double* first,
                 double* second) {
  for (int64_t start = 0; start < slab.channels; start += kStripWidth) {
    column_sums<T, 2>(
        slab.rows, std::min(kStripWidth, slab.channels - start), {first + start, second + start},
        [=](int64_t row, int64_t column, int64_t lanes) -> Terms<T, 2> {
          const int64_t at = (row * slab.stride) + start + column;
          // The processor does not foresee a walk down several rows at once.
          __builtin_prefetch(x + at + (kRowsAhead * slab.stride));
          if constexpr (kGradient) __builtin_prefetch(gradient + at + (kRowsAhead * slab.stride));
          const Vector<T> d = load_wide(x + at, lanes) - load(center + start + column, lanes);
          const Vector<T> weight = kGradient ? load_wide(gradient + at, lanes) : d;
          return {weight, weight * d};
        });
  }
}

template <bool kGradient, class E, class T = Wide<E>>
void sum_planes(Slab slab, const E* x, const E* gradient, const T* center, double* first,
                double* second) {
  std::fill_n(first, slab.channels, 0.0);
  std::fill_n(second, slab.channels, 0.0);
  for (int64_t row = 0; row < slab.rows; ++row) {
    for (int64_t c = 0; c < slab.channels; ++c) {
      const int64_t at = (row * slab.stride) + (c * slab.plane);
      const T middle = center[c];
      const auto sums = line_sums<T, 2>(slab.plane, [=](int64_t i, int64_t lanes) -> Terms<T, 2> {
        const Vector<T> d = load_wide(x + at + i, lanes, middle) - middle;
        const Vector<T> weight = kGradient ? load_wide(gradient + at + i, lanes) : d;
        return {weight, weight * d};
      });
      first[c] += sums[0];
      second[c] += sums[1];
    }
  }
}

template <class E, class T = Wide<E>>
void sum_channels(const Slab& slab, const E* x, const E* gradient, const T* center, double* first,
                  double* second) {
  const auto columns = gradient != nullptr ? sum_columns<true, E> : sum_columns<false, E>;
  const auto planes = gradient != nullptr ? sum_planes<true, E> : sum_planes<false, E>;
  (slab.plane == 1 ? columns : planes)(slab, x, gradient, center, first, second);
}

template <bool kGradient, class E, class T = Wide<E>>
void map_slab(Slab slab, const E* x, const E* gradient, ChannelMap<T> map, E* out) {
  // `read` turns one of the map's arrays into the vector that applies at this place.
  const auto step = [=](int64_t at, int64_t lanes, const auto& read) {
    fetch_ahead(x + at, out + at);
    Vector<T> y =
        ((load_wide(x + at, lanes) - read(map.center)) * read(map.slope)) + read(map.offset);
    if constexpr (kGradient) y += load_wide(gradient + at, lanes) * read(map.gain);
    store_narrow(out + at, y, lanes);
  };
  for (int64_t start = 0; start < slab.rows * slab.stride; start += slab.stride) {
    if (slab.plane == 1) {
      for_each_vector<T>(slab.channels, [&](int64_t c, int64_t lanes) {
        step(start + c, lanes, [=](const T* values) { return load(values + c, lanes); });
      });
      continue;
    }
    for (int64_t c = 0; c < slab.channels; ++c) {
      for_each_vector<T>(slab.plane, [&](int64_t i, int64_t lanes) {
        step(start + (c * slab.plane) + i, lanes,
             [=](const T* values) { return Vector<T>(values[c]); });
      });
    }
  }
}

template <class E, class T = Wide<E>>
void map_channels(const Slab& slab, const E* x, const E* gradient, const ChannelMap<T>& map,
                  E* out) {
  (gradient != nullptr ? map_slab<true, E> : map_slab<false, E>)(slab, x, gradient, map, out);
}

template <class E, class T = Wide<E>>
void normalize_layers(const Layers<E>& layers, const T* shift, E* y) {
  const auto [rows, width, epsilon, first_row, scale, means, variances] = layers;
  const double share = 1.0 / static_cast<double>(width);
  const E* x = first_row;
  for (int64_t row = 0; row < rows; ++row, x += width, y += width) {
    const auto [sum] = line_sums<T, 1>(
        width, [=](int64_t i, int64_t lanes) -> Terms<T, 1> { return {load_wide(x + i, lanes)}; });
    const auto rough = static_cast<T>(sum * share);
    const auto sums = line_sums<T, 2>(width, [=](int64_t i, int64_t lanes) -> Terms<T, 2> {
      // This pass runs from the cache, so memory is free to fetch what the next ones need.
      __builtin_prefetch(y + i, 1);
      const Vector<T> d = load_wide(x + i, lanes, rough) - rough;
      return {d, d * d};
    });
    // The deviations show what the first sum lost, which matters when the row is nearly constant.
    const double error = sums[0] * share;
    const T mean = means[row] = static_cast<T>(rough + error);
    variances[row] = static_cast<T>(std::max((sums[1] * share) - (error * error), 0.0));
    const T inverse = 1 / std::sqrt(variances[row] + static_cast<T>(epsilon));
    for_each_vector<T>(width, [=](int64_t i, int64_t lanes) {
      __builtin_prefetch(x + width + i);
      const Vector<T> normal = (load_wide(x + i, lanes) - mean) * inverse;
      store_narrow(y + i, (normal * load(scale + i, lanes)) + load(shift + i, lanes), lanes);
    });
  }
}

/// For a row whose squares overflow or vanish.
template <class E, class T = Wide<E>>
[[gnu::noinline]] double root_mean_square(const E* x, int64_t width) {
  const T largest = std::max(fold_line<fold::Max>(x, width), -fold_line<fold::Min>(x, width));
  if (largest == 0 || !std::isfinite(largest)) return largest;
  const auto [sum] = line_sums<T, 1>(width, [=](int64_t i, int64_t lanes) -> Terms<T, 1> {
    const Vector<T> ratio = load_wide(x + i, lanes) / largest;
    return {ratio * ratio};
  });
  return largest * std::sqrt(sum / static_cast<double>(width));
}

template <class E, class T = Wide<E>>
void divide_layers_by_rms(const Layers<E>& layers, E* y) {
  constexpr double kLeastExact = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
  const auto [rows, width, epsilon, first_row, scale, means, inverses] = layers;
  const E* x = first_row;
  for (int64_t row = 0; row < rows; ++row, x += width, y += width) {
    const auto [sum] = line_sums<T, 1>(width, [=](int64_t i, int64_t lanes) -> Terms<T, 1> {
      __builtin_prefetch(y + i, 1);
      const Vector<T> values = load_wide(x + i, lanes);
      return {values * values};
    });
    const double square = (sum / static_cast<double>(width)) + epsilon;
    const double root = std::isfinite(square) && square >= kLeastExact
                            ? std::sqrt(square)
                            : std::hypot(root_mean_square(x, width), std::sqrt(epsilon));
    const T inverse = inverses[row] = static_cast<T>(1 / root);
    for_each_vector<T>(width, [=](int64_t i, int64_t lanes) {
      __builtin_prefetch(x + width + i);
      store_narrow(y + i, load_wide(x + i, lanes) * inverse * load(scale + i, lanes), lanes);
    });
  }
}

template <class E, class T = Wide<E>>
void differentiate_layers(const Layers<E>& layers, const E* gradient, E* x_gradient,
                          T* scale_gradient, T* shift_gradient) {
  const auto [rows, width, epsilon, x, scale, means, variances] = layers;
  const double share = 1.0 / static_cast<double>(width);
  std::fill_n(scale_gradient, width, 0);
  std::fill_n(shift_gradient, width, 0);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t start = row * width;
    const bool centers = means != nullptr;
    const T mean = centers ? means[row] : 0;
    const T inverse =
        centers ? 1 / std::sqrt(variances[row] + static_cast<T>(epsilon)) : variances[row];
    const auto normal_at = [=](int64_t i, int64_t lanes) {
      return (load_wide(x + start + i, lanes, mean) - mean) * inverse;
    };
    const auto sums = line_sums<T, 2>(width, [=](int64_t i, int64_t lanes) -> Terms<T, 2> {
      const Vector<T> scaled = load_wide(gradient + start + i, lanes) * load(scale + i, lanes);
      return {scaled, scaled * normal_at(i, lanes)};
    });
    const auto offset = static_cast<T>(centers ? sums[0] * share : 0);
    const auto slope = static_cast<T>(sums[1] * share);
    for_each_vector<T>(width, [=](int64_t i, int64_t lanes) {
      const Vector<T> g = load_wide(gradient + start + i, lanes);
      const Vector<T> normal = normal_at(i, lanes);
      const Vector<T> centered = (g * load(scale + i, lanes)) - offset - (normal * slope);
      store_narrow(x_gradient + start + i, centered * inverse, lanes);
      store(scale_gradient + i, load(scale_gradient + i, lanes) + (g * normal), lanes);
      store(shift_gradient + i, load(shift_gradient + i, lanes) + g, lanes);
    });
  }
}

template <class E>
constexpr NormalizationLoops<E> kLoops = {sum_channels<E>, map_channels<E>, normalize_layers<E>,
                                          divide_layers_by_rms<E>, differentiate_layers<E>};

}  // namespace

template <>
const NormalizationLoops<Float16>& loops_for<NormalizationLoops<Float16>, kCompiledIsa>() {
  return kLoops<Float16>;
}

template <>
const NormalizationLoops<BFloat16>& loops_for<NormalizationLoops<BFloat16>, kCompiledIsa>() {
  return kLoops<BFloat16>;
}

template <>
const NormalizationLoops<float>& loops_for<NormalizationLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const NormalizationLoops<double>& loops_for<NormalizationLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu

#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "sporeling/devices/cpu/simd/machinery/elements.h"

namespace sporeling::cpu {

/// Holds every element of every dtype.
using Exact = long double;
using Numbers = std::vector<Exact>;

/// Counts a failure unless `found` is within `tolerance * (|wanted| + floor)`, or both are NaN.
bool expect(std::string_view what, Exact found, Exact wanted, double tolerance = 0,
            double floor = 1);

template <class T>
inline constexpr double kTolerance = std::is_integral_v<T>        ? 0
                                     : std::is_same_v<T, double>  ? 1e-13
                                     : std::is_same_v<T, float>   ? 4e-6
                                     : std::is_same_v<T, Float16> ? 1e-3
                                                                  : 8e-3;

template <class T>
Exact exact(T value) {
  return static_cast<Wide<T>>(value);
}

/// Irregular values within 4 of zero, or within 100 for integers.
template <class T>
std::vector<T> varied(int64_t count, int seed = 1) {
  std::vector<T> values;
  for (int64_t i = 0; i < count; ++i) {
    const double wave = std::sin(static_cast<double>((i + seed) * (i + 7) % 1009) * seed);
    values.push_back(
        T(static_cast<Wide<T>>(std::is_integral_v<T> ? static_cast<int>(wave * 100) : wave * 4)));
  }
  return values;
}

/// Compares each element with `formula(its position)`.
template <class T>
void expect_each(std::string_view what, const std::vector<T>& found, const auto& formula,
                 double slack = 1) {
  for (int64_t i = 0; i < std::ssize(found); ++i) {
    if (!expect(what, exact(found[i]), formula(i), kTolerance<T> * slack)) return;
  }
}

Exact sum_over(int64_t count, const auto& term) {
  Exact total = 0;
  for (int64_t i = 0; i < count; ++i) total += term(i);
  return total;
}

/// Below a vector, a whole one, and several with a rest.
inline constexpr std::array<int64_t, 4> kLengths = {1, 4, 7, 67};

void check_elementwise();
void check_elements();
void check_products();
void check_layers();
void check_images();

}  // namespace sporeling::cpu

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>

#include "sporeling/devices/cpu/reduction/fold.h"
#include "sporeling/devices/cpu/simd/machinery/halves.h"

// Folds and sums that cross the lanes of a vector, or run through many vectors.
namespace sporeling::cpu {

/// The fold of all the lanes, in every lane.
template <class F, class T, size_t kDistance = kLanes<T> / 2>
[[gnu::always_inline]] inline Vector<T> fold_lanes(Vector<T> values) {
  if constexpr (kDistance == 0) {
    return values;
  } else {
    using Bits = xsimd::as_unsigned_integer_t<T>;
    typedef T Native __attribute__((vector_size(sizeof(values))));  // NOLINT(modernize-use-using)
    const auto native = std::bit_cast<Native>(values.data);
    const Native partners = [&]<Bits... I>(std::integer_sequence<Bits, I...>) {
      return __builtin_shufflevector(native, native, (I ^ kDistance)...);
    }(std::make_integer_sequence<Bits, kLanes<T>>());
    const Vector<T> swapped = std::bit_cast<typename Vector<T>::register_type>(partners);
    return fold_lanes<F, T, kDistance / 2>(F::apply(values, swapped));
  }
}

template <class T>
[[gnu::always_inline]] inline T first_lane(Vector<T> values) {
  T first;
  std::memcpy(&first, &values.data, sizeof(T));
  return first;
}

/// The fold of `length` neighbouring elements.
template <class F, class Element, class T = Wide<Element>>
[[gnu::always_inline]] inline T fold_line(const Element* x, int64_t length) {
  constexpr T kIdentity = F::template kIdentity<T>;
  if constexpr (std::floating_point<T>) {
    constexpr int64_t kStep = kLanes<T>;
    if (length <= kStep) return first_lane(fold_lanes<F>(F::term(load_wide(x, length, kIdentity))));
    Vector<T> a = F::term(load_wide(x));
    int64_t i = kStep;
    if (length >= 4 * kStep) {
      Vector<T> b = F::term(load_wide(x + kStep));
      Vector<T> c = F::term(load_wide(x + (2 * kStep)));
      Vector<T> d = F::term(load_wide(x + (3 * kStep)));
      for (i = 4 * kStep; i + (4 * kStep) <= length; i += 4 * kStep) {
        a = F::apply(a, F::term(load_wide(x + i)));
        b = F::apply(b, F::term(load_wide(x + i + kStep)));
        c = F::apply(c, F::term(load_wide(x + i + (2 * kStep))));
        d = F::apply(d, F::term(load_wide(x + i + (3 * kStep))));
      }
      a = F::apply(F::apply(a, b), F::apply(c, d));
    }
    for (; i + kStep <= length; i += kStep) a = F::apply(a, F::term(load_wide(x + i)));
    if (i < length) a = F::apply(a, F::term(load_wide(x + i, length - i, kIdentity)));
    return first_lane(fold_lanes<F>(a));
  } else {
    T result = kIdentity;
    for (int64_t i = 0; i < length; ++i) result = F::apply(result, x[i]);
    return result;
  }
}

/// `N` vectors that are summed side by side.
template <class T, size_t N>
using Terms = std::array<Vector<T>, N>;

template <class T, size_t N>
[[gnu::always_inline]] inline void add_terms(Terms<T, N>& sums, const Terms<T, N>& terms) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    ((sums[I] += terms[I]), ...);
  }(std::make_index_sequence<N>());
}

/// The sums over [0, length) of `terms(position, lanes)`, which must be 0 beyond `lanes`. Short
/// blocks are summed as T and the blocks as double, so the error does not grow with the length.
template <class T, size_t N, class Body>
[[gnu::always_inline]] inline std::array<double, N> line_sums(int64_t length, const Body& terms) {
  constexpr int64_t kBlock = 128 * kLanes<T>;
  std::array<double, N> totals{};
  for (int64_t start = 0; start < length; start += kBlock) {
    const int64_t stop = std::min(start + kBlock, length);
    // Two chains of additions, since one would leave the adders waiting.
    Terms<T, N> sums{};
    Terms<T, N> others{};
    int64_t at = start;
    for (; at + (2 * kLanes<T>) <= stop; at += 2 * kLanes<T>) {
      add_terms<T, N>(sums, terms(at, kLanes<T>));
      add_terms<T, N>(others, terms(at + kLanes<T>, kLanes<T>));
    }
    for_each_vector<T>(
        stop - at, [&](int64_t i, int64_t lanes) { add_terms<T, N>(sums, terms(at + i, lanes)); });
    add_terms<T, N>(sums, others);
#pragma GCC unroll 2
    for (size_t n = 0; n < N; ++n) totals[n] += first_lane(fold_lanes<fold::Sum>(sums[n]));
  }
  return totals;
}

/// How many columns `column_sums` takes at once.
inline constexpr int64_t kStripWidth = 512;

/// Writes to `totals[n][column]` the sum over the rows of `terms(row, column, lanes)[n]`, blocked
/// as in `line_sums`.
template <class T, size_t N, class Body>
[[gnu::always_inline]] inline void column_sums(int64_t rows, int64_t width,
                                               std::array<double*, N> totals, const Body& terms) {
  constexpr int64_t kRowsInRegisters = 8;
  constexpr int64_t kBlock = 32 * kRowsInRegisters;
  alignas(64) std::array<std::array<T, kStripWidth>, N> block;
  for (size_t n = 0; n < N; ++n) std::fill_n(totals[n], width, 0.0);
  for (int64_t start = 0; start < rows; start += kBlock) {
    const int64_t stop = std::min(rows, start + kBlock);
    for (int64_t first = start; first < stop; first += kRowsInRegisters) {
      const int64_t last = std::min(stop, first + kRowsInRegisters);
      for_each_vector<T>(width, [&](int64_t column, int64_t lanes) {
        Terms<T, N> sums{};
        for (int64_t row = first; row < last; ++row) {
          add_terms<T, N>(sums, terms(row, column, lanes));
        }
#pragma GCC unroll 2
        for (size_t n = 0; n < N; ++n) {
          store(&block[n][column], first == start ? sums[n] : sums[n] + load(&block[n][column]));
        }
      });
    }
    for (size_t n = 0; n < N; ++n) {
      for (int64_t column = 0; column < width; ++column) totals[n][column] += block[n][column];
    }
  }
}

}  // namespace sporeling::cpu

#pragma once

#include <algorithm>
#include <limits>
#include <type_traits>

// The ways to fold two values into one. Max and Min pass NaN on.
namespace sporeling::cpu::fold {

struct OfElements {
  /// What an element contributes.
  template <class T>
  static T term(T x) {
    return x;
  }
};

struct Sum : OfElements {
  template <class T>
  static constexpr T kIdentity = 0;
  template <class T>
  static T apply(T a, T b) {
    return static_cast<T>(a + b);
  }
};

struct SumOfSquares : Sum {
  template <class T>
  static T term(T x) {
    return x * x;
  }
};

struct Prod : OfElements {
  template <class T>
  static constexpr T kIdentity = 1;
  template <class T>
  static T apply(T a, T b) {
    return static_cast<T>(a * b);
  }
};

template <bool kLargest>
struct Extreme : OfElements {
  template <class T, class Limits = std::numeric_limits<T>>
  static constexpr T kIdentity =
      Limits::has_infinity ? (kLargest ? -Limits::infinity() : Limits::infinity())
                           : (kLargest ? Limits::lowest() : Limits::max());

  /// Whether `challenger` takes the place of `holder`, which it does not if they are equal.
  template <class T>
  static auto beats(T challenger, T holder) {
    if constexpr (std::is_integral_v<T>) {
      return kLargest ? challenger > holder : challenger < holder;
    } else {
      // NOLINTNEXTLINE(misc-redundant-expression): true unless it is NaN, for vectors too.
      return (!(kLargest ? challenger <= holder : challenger >= holder)) & (holder == holder);
    }
  }
  /// Only one comparison waits for `held`, so a chain of these runs at the speed of a plain
  /// maximum.
  template <class T>
  static T apply(T held, T next) {
    const auto plain = [](auto a, auto b) { return (kLargest ? b > a : b < a) ? b : a; };
    if constexpr (std::is_class_v<T>) {
#if defined(__AVX2__) && !defined(__AVX512F__)
      // A comparison's lanes of ones are NaN themselves, and cheaper to merge than to select by.
      return T(plain(held.data, next.data)) | T(isnan(next).data);
#else
      return select(isnan(next), next, T(plain(held.data, next.data)));
#endif
    } else {
      return next == next ? plain(held, next) : next;  // NOLINT(misc-redundant-expression)
    }
  }
};
using Max = Extreme<true>;
using Min = Extreme<false>;

}  // namespace sporeling::cpu::fold

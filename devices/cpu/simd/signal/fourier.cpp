#include "sporeling/devices/cpu/simd/signal/fourier.h"

#include "sporeling/devices/cpu/simd/machinery/elements.h"
#include "sporeling/devices/cpu/simd/machinery/vector.h"

// Stockham's transform, whose passes go between two buffers and leave the result in order. Each
// lane holds a line of its own, so no pass shuffles a vector.
namespace sporeling::cpu {
namespace {

template <class T>
struct Number {
  Vector<T> re;
  Vector<T> im;

  Number operator+(const Number& z) const { return {re + z.re, im + z.im}; }
  Number operator-(const Number& z) const { return {re - z.re, im - z.im}; }
  Number operator*(T factor) const { return {re * factor, im * factor}; }
  Number operator*(std::complex<T> w) const {
    return {(re * w.real()) - (im * w.imag()), (re * w.imag()) + (im * w.real())};
  }
  Number times_i() const { return {-im, re}; }
};

/// Calls `put(k, value)` with the transform of the `radix` numbers that lie `step` apart, where
/// every `step`-th of `roots` is theirs. A `kRadix` of 0 serves any odd radix.
template <int64_t kRadix, class T, class Put>
void butterfly(const Number<T>* x, int64_t radix, int64_t step, const std::complex<T>* roots,
               const Put& put) {
  if constexpr (kRadix == 2) {
    put(0, x[0] + x[step]);
    put(1, x[0] - x[step]);
  } else if constexpr (kRadix == 4) {
    const Number<T> even = x[0] + x[2 * step];
    const Number<T> odd = x[step] + x[3 * step];
    const Number<T> gap = x[0] - x[2 * step];
    const Number<T> turned = ((x[step] - x[3 * step]) * roots[step].imag()).times_i();
    put(0, even + odd);
    put(1, gap + turned);
    put(2, even - odd);
    put(3, gap - turned);
  } else {
    // Opposite inputs have conjugate roots, and so have opposite outputs.
    constexpr int64_t kRoom = (kRadix > 0 ? kRadix : kLargestRadix) / 2 + 1;
    std::array<Number<T>, kRoom> sums;
    std::array<Number<T>, kRoom> gaps;
    const Number<T> first = x[0];
    Number<T> total = first;
    _Pragma("GCC unroll 3") for (int64_t r = 1; r <= radix / 2; ++r) {
      sums[r] = x[r * step] + x[(radix - r) * step];
      gaps[r] = x[r * step] - x[(radix - r) * step];
      total = total + sums[r];
    }
    put(0, total);
    _Pragma("GCC unroll 3") for (int64_t k = 1; k <= radix / 2; ++k) {
      Number<T> even = first + (sums[1] * roots[k * step].real());
      Number<T> odd = gaps[1] * roots[k * step].imag();
      int64_t power = k;
      _Pragma("GCC unroll 2") for (int64_t r = 2; r <= radix / 2; ++r) {
        power += power + k < radix ? k : k - radix;
        even = even + (sums[r] * roots[power * step].real());
        odd = odd + (gaps[r] * roots[power * step].imag());
      }
      put(k, even + odd.times_i());
      put(radix - k, even - odd.times_i());
    }
  }
}

/// Splits each of `done` interleaved transforms into `radix` shorter ones.
template <int64_t kRadix, class T>
[[gnu::flatten]] void pass(const Number<T>* __restrict x, Number<T>* __restrict y, int64_t radix,
                           int64_t done, const std::complex<T>* __restrict roots, int64_t length) {
  if constexpr (kRadix > 0) radix = kRadix;
  const int64_t step = length / radix;
  for (int64_t start = 0; start < step; start += done) {
    for (int64_t i = 0; i < done; ++i) {
      butterfly<kRadix>(x + start + i, radix, step, roots, [&](int64_t k, const Number<T>& value) {
        y[(start * radix) + (k * done) + i] =
            k == 0 || start == 0 ? value : value * roots[start * k];
      });
    }
  }
}

template <bool kLoads, class T>
void exchange(const Signals<T>& x, int64_t lines, Number<T>* numbers) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kVector = sizeof(Vector<T>);
  const auto move = [&](T* data, int64_t part_step, Number<T>* first, int64_t parts,
                        int64_t vector_step) {
    const Plane outside = {reinterpret_cast<std::byte*>(data), part_step * kSize,
                           x.line_step * kSize};
    const Plane inside = {reinterpret_cast<std::byte*>(first), vector_step, kSize};
    const auto turned = [](Plane p) { return Plane{p.data, p.column_step, p.row_step}; };
    if (kLoads) {
      move_elements(inside, outside, kDTypeOf<T>, parts, lines);
    } else if (x.line_step == 1) {
      move_elements(outside, inside, kDTypeOf<T>, parts, lines);
    } else {
      move_elements(turned(outside), turned(inside), kDTypeOf<T>, lines, parts);
    }
  };
  if (x.parts == 1) return move(x.data, x.number_step, numbers, x.count, 2 * kVector);
  if (x.number_step == 2 || x.count == 1) return move(x.data, 1, numbers, 2 * x.count, kVector);
  for (int64_t i = 0; i < x.count; ++i) {
    T* __restrict pairs = x.data + (i * x.number_step);
    T* __restrict parts = reinterpret_cast<T*>(numbers + i);
    // The processor does not foresee so long a step.
    __builtin_prefetch(pairs + (8 * x.number_step));
    __builtin_prefetch(pairs + (8 * x.number_step) + (2 * kLanes<T>)-1);
#pragma omp simd
    for (int64_t line = 0; line < lines; ++line) {
      if constexpr (kLoads) {
        parts[line] = pairs[2 * line];
        parts[kLanes<T> + line] = pairs[(2 * line) + 1];
      } else {
        pairs[2 * line] = parts[line];
        pairs[(2 * line) + 1] = parts[kLanes<T> + line];
      }
    }
  }
}

template <class T>
void transform(const Signals<T>& from, const Signals<T>& to, int64_t lines,
               const std::complex<T>* roots, int64_t length, T* room) {
  auto* x = reinterpret_cast<Number<T>*>(room);
  Number<T>* y = x + length;
  const int64_t filled = from.parts == 2 && lines == kLanes<T> ? from.count : 0;
  std::fill(x + filled, x + length, Number<T>{0, 0});
  exchange<true>(from, lines, x);
  for (int64_t done = 1; done < length; std::swap(x, y)) {
    const int64_t rest = length / done;
    int64_t radix = rest % 4 == 0 ? 4 : 2;
    while (rest % radix != 0) ++radix;
    constexpr std::array kPasses = {pass<2, T>, pass<3, T>, pass<4, T>,
                                    pass<5, T>, pass<0, T>, pass<7, T>};
    (radix <= 7 ? kPasses[radix - 2] : pass<0, T>)(x, y, radix, done, roots, length);
    done *= radix;
  }
  exchange<false>(to, lines, x);
}

template <class T>
constexpr FourierLoops<T> kLoops = {kLanes<T>, transform<T>};

}  // namespace

template <>
const FourierLoops<float>& loops_for<FourierLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const FourierLoops<double>& loops_for<FourierLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu

#include "sporeling/devices/cpu/simd/reduction/reduce.h"

#include <bit>

#include "sporeling/devices/cpu/reduction/fold.h"
#include "sporeling/devices/cpu/simd/machinery/lanes.h"

namespace sporeling::cpu {
namespace {

// A narrow dense matrix is read with this many rows side by side, which fills whole vectors.
constexpr int64_t kRowsAbreast = 16;

template <class F, class Element, class T = Wide<Element>>
[[gnu::noinline]] void combine(void* target, const void* x, int64_t count) {
  T* __restrict held = static_cast<T*>(target);
  const auto* __restrict next = static_cast<const Element*>(x);
  if constexpr (std::floating_point<T>) {
    for_each_vector<T>(count, [&](int64_t i, int64_t lanes) {
      store(held + i, F::apply(load(held + i, lanes), F::term(load_wide(next + i, lanes))), lanes);
    });
  } else {
    for (int64_t i = 0; i < count; ++i) held[i] = F::apply(held[i], next[i]);
  }
}

template <class F, class Element, class T>
[[gnu::noinline]] void fold_columns(const Element* x, int64_t length, int64_t stride, int64_t width,
                                    T* out) {
  int64_t row = 1;
  if constexpr (std::floating_point<T>) {
    for_each_vector<T>(width, [&](int64_t i, int64_t lanes) {
      store(out + i, F::term(load_wide(x + i, lanes)), lanes);
    });
    for (; row + 4 <= length; row += 4) {
      for_each_vector<T>(width, [&](int64_t column, int64_t lanes) {
        const Element* top = x + (row * stride) + column;
        const auto at = [&](int64_t i) { return F::term(load_wide(top + (i * stride), lanes)); };
        const Vector<T> four = F::apply(F::apply(at(0), at(1)), F::apply(at(2), at(3)));
        store(out + column, F::apply(load(out + column, lanes), four), lanes);
      });
    }
  } else {
    std::memcpy(out, x, width * sizeof(T));
  }
  for (; row < length; ++row) combine<F, Element>(out, x + (row * stride), width);
}

template <class F, class Element, class T>
void fold_narrow_columns(const Element* x, int64_t length, int64_t width, T* out) {
  alignas(64) std::array<T, kMaxColumns> abreast;
  const int64_t rows = length / kRowsAbreast;
  const int64_t wide = width * kRowsAbreast;
  fold_columns<F>(x, rows, wide, wide, abreast.data());
  combine<F, Element>(abreast.data(), x + (rows * wide), length % kRowsAbreast * width);
  using OfTerms = std::conditional_t<std::derived_from<F, fold::Sum>, fold::Sum, F>;
  fold_columns<OfTerms>(abreast.data(), kRowsAbreast, width, width, out);
}

template <class F, class Element>
void fold_matrices(const void* source, const Matrices& matrices, void* target) {
  const auto [count, step, length, stride, width] = matrices;
  const auto* x = static_cast<const Element*>(source);
  auto* out = static_cast<Wide<Element>*>(target);
  if (width == 1 && stride == 1) {
    for (int64_t i = 0; i < count; ++i) out[i] = fold_line<F>(x + (i * step), length);
    return;
  }
  const bool narrow =
      width == stride && width * kRowsAbreast < kMaxColumns && length >= 4 * kRowsAbreast;
  for (int64_t i = 0; i < count; ++i, x += step, out += width) {
    narrow ? fold_narrow_columns<F>(x, length, width, out)
           : fold_columns<F>(x, length, stride, width, out);
  }
}

template <class F, class T>
int64_t find_in_line(const T* x, int64_t length) {
  const T best = fold_line<F>(x, length);
  if constexpr (std::floating_point<T>) {
    // The padding may match too, but never before the element itself.
    for (int64_t i = 0;; i += kLanes<T>) {
      const Vector<T> values = load(x + i, std::min(kLanes<T>, length - i));
      const uint64_t matches = ((values == best) | xsimd::isnan(values)).mask();
      if (matches != 0) return i + std::countr_zero(matches);
    }
  } else {
    return std::find(x, x + length, best) - x;
  }
}

template <class F, class T>
void find_extremes(const void* source, const Matrices& matrices, int64_t* __restrict out) {
  const auto [count, step, length, stride, width] = matrices;
  const T* x = static_cast<const T*>(source);
  for (int64_t i = 0; i < count; ++i, x += step, out += width) {
    if (width == 1 && stride == 1) {
      *out = find_in_line<F>(x, length);
      continue;
    }
    alignas(64) std::array<T, kMaxColumns> best;
    std::memcpy(best.data(), x, width * sizeof(T));
    std::memset(out, 0, width * sizeof(int64_t));
    for (int64_t row = 1; row < length; ++row) {
      for (int64_t column = 0; column < width; ++column) {
        const T value = x[(row * stride) + column];
        const bool better = F::beats(value, best[column]);
        best[column] = better ? value : best[column];
        out[column] = better ? row : out[column];
      }
    }
  }
}

template <class F, class T>
void scan(const void* source, const Matrices& matrices, void* target) {
  using Running = std::conditional_t<std::floating_point<T>, double, T>;
  const auto [count, step, length, stride, width] = matrices;
  const T* __restrict x = static_cast<const T*>(source);
  T* __restrict out = static_cast<T*>(target);
  for (int64_t i = 0; i < count; ++i, x += step, out += step) {
    if (width == 1) {
      Running running = F::template kIdentity<Running>;
      for (int64_t at = 0; at < length * stride; at += stride) {
        out[at] = static_cast<T>(running = F::template apply<Running>(running, x[at]));
      }
      continue;
    }
    alignas(64) std::array<Running, kMaxColumns> running;
    std::fill_n(running.data(), width, F::template kIdentity<Running>);
    for (int64_t at = 0; at < length * stride; at += stride) {
      for (int64_t column = 0; column < width; ++column) {
        running[column] = F::template apply<Running>(running[column], x[at + column]);
        out[at + column] = static_cast<T>(running[column]);
      }
    }
  }
}

template <class F, class T>
constexpr FoldLoops kArithmetic = {fold_matrices<F, T>, nullptr, combine<F, T>, scan<F, T>};
template <class F, class T>
constexpr FoldLoops kExtreme = {fold_matrices<F, T>, find_extremes<F, T>, combine<F, T>, nullptr};

template <class T>
constexpr FoldLoops kSquares = {};
template <std::floating_point T>
constexpr FoldLoops kSquares<T> = {fold_matrices<fold::SumOfSquares, T>};

/// Sums and products of integers wrap, so the signed and the unsigned share their loops.
template <class T, class Wrapping = T>
constexpr std::array<FoldLoops, 5> kLoopsOf = {
    kArithmetic<fold::Sum, Wrapping>, kArithmetic<fold::Prod, Wrapping>, kExtreme<fold::Max, T>,
    kExtreme<fold::Min, T>, kSquares<T>};

template <class Half>
constexpr std::array<FoldLoops, 5> kHalfLoops = {{{fold_matrices<fold::Sum, Half>},
                                                  {fold_matrices<fold::Prod, Half>},
                                                  {fold_matrices<fold::Max, Half>},
                                                  {fold_matrices<fold::Min, Half>},
                                                  {fold_matrices<fold::SumOfSquares, Half>}}};

/// A sum of bools is their maximum.
constexpr std::array<FoldLoops, 5> kBoolLoops = {
    FoldLoops{fold_matrices<fold::Max, uint8_t>, nullptr, combine<fold::Max, uint8_t>,
              scan<fold::Max, uint8_t>},
    kArithmetic<fold::Prod, int8_t>, kExtreme<fold::Max, uint8_t>, kExtreme<fold::Min, uint8_t>};

}  // namespace

template <>
const ReduceLoops& loops_for<ReduceLoops, kCompiledIsa>() {
  static constexpr ReduceLoops kLoops = {{
      kBoolLoops,
      kLoopsOf<int8_t>,
      kLoopsOf<int16_t>,
      kLoopsOf<int32_t>,
      kLoopsOf<int64_t>,
      kLoopsOf<uint8_t, int8_t>,
      kLoopsOf<uint16_t, int16_t>,
      kLoopsOf<uint32_t, int32_t>,
      kLoopsOf<uint64_t, int64_t>,
      kHalfLoops<Float16>,
      kHalfLoops<BFloat16>,
      kLoopsOf<float>,
      kLoopsOf<double>,
  }};
  return kLoops;
}

}  // namespace sporeling::cpu

#include "sporeling/devices/cpu/simd/normalization/softmax.h"

#include "sporeling/devices/cpu/simd/machinery/lanes.h"
#include "sporeling/devices/cpu/simd/machinery/math.h"

namespace sporeling::cpu {
namespace {

static_assert(kMaxSoftmaxColumns <= kStripWidth);

constexpr int64_t kGroupElements = 2048;

/// It may lose a NaN, which then reaches the result through the sum.
struct QuickMax : fold::Max {
  template <class V>
  static V apply(V a, V b) {
    return xsimd::max(a, b);
  }
};

/// Whether the exponentials wait in the result for their sum. 16 bits would round them twice.
template <bool kLog, class E>
constexpr bool kKeepsPowers = !kLog && std::floating_point<E>;

/// Returns the terms of the sum. Minus infinity pads the vector, since it adds nothing to them.
template <bool kLog, class E, class T = Wide<E>>
[[gnu::always_inline]] inline Terms<T, 1> exponentiate(const E* x, Vector<T> top, E* y,
                                                       int64_t lanes) {
  const Vector<T> power = math::exp_of_negative(load_wide(x, lanes, -math::kInfinity<T>) - top);
  if constexpr (kKeepsPowers<kLog, E>) store(y, power, lanes);
  return {power};
}

template <bool kLog, class T>
[[gnu::always_inline]] inline Vector<T> normalizer(Vector<T> sum) {
  return kLog ? math::log(sum) : T{1} / sum;
}

template <bool kLog, class E, class T = Wide<E>>
[[gnu::always_inline]] inline void normalize(const E* x, Vector<T> top, Vector<T> by, E* y,
                                             int64_t lanes) {
  if constexpr (kKeepsPowers<kLog, E>) {
    store(y, load(y, lanes) * by, lanes);
  } else {
    const Vector<T> score = load_wide(x, lanes) - top;
    store_narrow(y, kLog ? score - by : math::exp_of_negative(score) * by, lanes);
  }
}

/// Calls `finish(row, maximum, normalizer)` for each row. Each step waits for the one before it, so
/// short rows take each step as a group.
template <bool kLog, class E, class Finish, class T = Wide<E>>
[[gnu::always_inline]] inline void sum_rows(SoftmaxLines lines, const E* x, E* y,
                                            const Finish& finish) {
  constexpr int64_t kMaxRows = 16;
  const int64_t length = lines.length;
  const int64_t group = std::clamp<int64_t>(kGroupElements / length, 1, kMaxRows);
  std::array<T, kMaxRows> tops;
  std::array<T, kMaxRows> by{};
  for (int64_t first = 0; first < lines.count; first += group) {
    const int64_t rows = std::min(group, lines.count - first);
    for (int64_t row = 0; row < rows; ++row) {
      tops[row] = fold_line<QuickMax>(x + ((first + row) * length), length);
    }
    for (int64_t row = 0, at = first * length; row < rows; ++row, at += length) {
      const Vector<T> top = tops[row];
      by[row] = static_cast<T>(line_sums<T, 1>(length, [=](int64_t i, int64_t lanes) {
        return exponentiate<kLog>(x + at + i, top, kLog ? y : y + at + i, lanes);
      })[0]);
    }
    for (int64_t row = 0; row < rows; row += kLanes<T>) {
      store(&by[row], normalizer<kLog>(load(&by[row])));
    }
    for (int64_t row = 0; row < rows; ++row) finish(first + row, tops[row], by[row]);
  }
}

template <bool kLog, class E, class T = Wide<E>>
void forward_rows(SoftmaxLines lines, const E* x, E* y, T* statistics) {
  sum_rows<kLog>(lines, x, y, [=](int64_t row, T top, T by) {
    if (statistics != nullptr)
      std::tie(statistics[2 * row], statistics[(2 * row) + 1]) = std::pair(top, by);
    const int64_t at = row * lines.length;
    for_each_vector<T>(y != nullptr ? lines.length : 0, [&](int64_t i, int64_t lanes) {
      normalize<kLog, E, T>(x + at + i, top, by, y + at + i, lanes);
    });
  });
}

/// Takes each exponential once, for rows of 16 bits that fit the stack as float32.
template <class E>
void forward_short_rows(SoftmaxLines lines, const E* x, E* y) {
  alignas(64) std::array<float, kGroupElements> wide;
  const int64_t total = lines.count * lines.length;
  const int64_t step = kGroupElements / lines.length * lines.length;
  for (int64_t at = 0; at < total; at += step) {
    const int64_t count = std::min(step, total - at);
    for_each_vector<float>(
        count, [&](int64_t i, int64_t lanes) { store(&wide[i], load_wide(x + at + i, lanes)); });
    forward_rows<false, float, float>({count / lines.length, lines.length, 1}, wide.data(),
                                      wide.data(), nullptr);
    for_each_vector<float>(
        count, [&](int64_t i, int64_t lanes) { store_narrow(y + at + i, load(&wide[i]), lanes); });
  }
}

template <class E, class T = Wide<E>>
void summarize(const SoftmaxLines& lines, const E* x, T* statistics) {
  forward_rows<true, E>(lines, x, nullptr, statistics);
}

template <class E, class T = Wide<E>>
void weigh(const SoftmaxLines& lines, E* scores, T* statistics) {
  forward_rows<false>(lines, scores, scores, statistics);
}

template <class E, class T = Wide<E>>
void label_slopes(int64_t length, const E* x, const T* statistics, int64_t label, T factor,
                  E* slopes) {
  const auto share = [=, top = statistics[0], by = statistics[1]](int64_t i, int64_t lanes) {
    return math::exp_of_negative(load_wide(x + i, lanes) - top - by);
  };
  for_each_vector<T>(length, [&](int64_t i, int64_t lanes) {
    fetch_ahead(x + i, slopes + i);
    store_narrow(slopes + i, share(i, lanes) * factor, lanes);
  });
  store_narrow(slopes + label, (share(label, 1) - T{1}) * factor, 1);
}

template <class E, class T = Wide<E>>
void scale_kept(int64_t count, const bool* kept, T factor, const E* x, E* y) {
  const auto* flags = reinterpret_cast<const uint8_t*>(kept);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T scaled = static_cast<T>(x[i]) * factor;
    y[i] = static_cast<E>(flags[i] != 0 ? scaled : T{0});
  }
}

template <class E, class T = Wide<E>>
void cross_entropy(const SoftmaxLines& lines, const E* x, const E* shares, E* losses, E* slopes) {
  const int64_t length = lines.length;
  sum_rows<true>(lines, x, slopes, [=](int64_t row, Vector<T> top, Vector<T> by) {
    const auto [total] = line_sums<T, 1>(length, [=](int64_t i, int64_t lanes) -> Terms<T, 1> {
      const int64_t at = (row * length) + i;
      const Vector<T> score = load_wide(x + at, lanes) - top - by;
      const Vector<T> share = load_wide(shares + at, lanes);
      store_narrow(slopes + at, math::exp_of_negative(score) - share, lanes);
      return {select(share == T{0}, share, share * score)};
    });
    losses[row] = static_cast<E>(static_cast<T>(-total));
  });
}

/// One value per column. Whole vectors may be read, since it starts as zeros.
template <class T>
struct Columns {
  Vector<T> operator[](int64_t column) const { return load(&values[column]); }
  void set(int64_t column, Vector<T> value) { store(&values[column], value); }

  alignas(64) std::array<T, kMaxSoftmaxColumns> values{};
};

/// Calls `step(position, column, lanes)` for each vector of each row.
template <class T, class Step>
[[gnu::always_inline]] inline void for_each_row(SoftmaxLines lines, const Step& step) {
  for (int64_t at = 0; at < lines.length * lines.stride; at += lines.stride) {
    for_each_vector<T>(lines.count,
                       [&](int64_t column, int64_t lanes) { step(at + column, column, lanes); });
  }
}

/// The sums down the columns of `terms(position, column, lanes)`.
template <class T, class Body>
[[gnu::always_inline]] inline void sum_columns(SoftmaxLines lines, Columns<T>& sums,
                                               const Body& terms) {
  std::array<double, kMaxSoftmaxColumns> totals;
  column_sums<T, 1>(lines.length, lines.count, {totals.data()},
                    [&](int64_t row, int64_t column, int64_t lanes) {
                      return terms((row * lines.stride) + column, column, lanes);
                    });
  std::copy_n(totals.data(), lines.count, sums.values.data());
}

template <bool kLog, class E, class T = Wide<E>>
void forward_columns(SoftmaxLines lines, const E* x, E* y) {
  Columns<T> top;
  for_each_vector<T>(lines.count,
                     [&](int64_t i, int64_t lanes) { top.set(i, load_wide(x + i, lanes)); });
  for_each_row<T>(lines, [&](int64_t at, int64_t column, int64_t lanes) {
    top.set(column, QuickMax::apply(top[column], load_wide(x + at, lanes)));
  });
  Columns<T> by;
  sum_columns(lines, by, [&](int64_t at, int64_t column, int64_t lanes) {
    return exponentiate<kLog>(x + at, top[column], y + at, lanes);
  });
  for (int64_t i = 0; i < lines.count; i += kLanes<T>) by.set(i, normalizer<kLog>(by[i]));
  for_each_row<T>(lines, [&](int64_t at, int64_t column, int64_t lanes) {
    normalize<kLog>(x + at, top[column], by[column], y + at, lanes);
  });
}

template <bool kLog, class E, class T = Wide<E>>
void backward_lines(SoftmaxLines lines, const E* gradient, const E* y, E* out) {
  const auto terms = [=](int64_t at, int64_t lanes) -> Terms<T, 1> {
    const Vector<T> g = load_wide(gradient + at, lanes);
    return {kLog ? g : g * load_wide(y + at, lanes)};
  };
  const auto finish = [=](int64_t at, Vector<T> sum, int64_t lanes) {
    const Vector<T> g = load_wide(gradient + at, lanes);
    const Vector<T> result = load_wide(y + at, lanes);
    store_narrow(out + at, kLog ? g - (math::exp(result) * sum) : result * (g - sum), lanes);
  };
  if (lines.stride > 1) {
    Columns<T> sums;
    sum_columns(lines, sums, [&](int64_t at, int64_t, int64_t lanes) { return terms(at, lanes); });
    return for_each_row<T>(
        lines, [&](int64_t at, int64_t column, int64_t lanes) { finish(at, sums[column], lanes); });
  }
  for (int64_t start = 0; start < lines.count * lines.length; start += lines.length) {
    const auto [total] = line_sums<T, 1>(
        lines.length, [&](int64_t i, int64_t lanes) { return terms(start + i, lanes); });
    const Vector<T> sum = static_cast<T>(total);
    for_each_vector<T>(lines.length,
                       [&](int64_t i, int64_t lanes) { finish(start + i, sum, lanes); });
  }
}

template <class T>
void forward(const SoftmaxLines& lines, const T* x, T* y) {
  if constexpr (std::is_class_v<T>) {
    if (lines.stride == 1 && !lines.log && lines.length <= kGroupElements)
      return forward_short_rows(lines, x, y);
  }
  if (lines.stride == 1) {
    (lines.log ? forward_rows<true, T> : forward_rows<false, T>)(lines, x, y, nullptr);
  } else {
    (lines.log ? forward_columns<true, T> : forward_columns<false, T>)(lines, x, y);
  }
}

template <class T>
void backward(const SoftmaxLines& lines, const T* gradient, const T* y, T* out) {
  (lines.log ? backward_lines<true, T> : backward_lines<false, T>)(lines, gradient, y, out);
}

template <class E, class T = Wide<E>>
void add_bias(int64_t count, const E* bias, E* scores) {
  for_each_vector<T>(count, [=](int64_t i, int64_t lanes) {
    const Vector<T> shift = load_wide(bias + i, lanes);
    const Vector<T> sum = load_wide(scores + i, lanes) + shift;
    store_narrow(scores + i, select(shift == -math::kInfinity<T>, shift, sum), lanes);
  });
}

template <class T>
constexpr SoftmaxLoops<T> kLoops = {forward<T>,      backward<T>, cross_entropy<T>, summarize<T>,
                                    label_slopes<T>, weigh<T>,    scale_kept<T>,    add_bias<T>};

}  // namespace

template <>
const SoftmaxLoops<Float16>& loops_for<SoftmaxLoops<Float16>, kCompiledIsa>() {
  return kLoops<Float16>;
}

template <>
const SoftmaxLoops<BFloat16>& loops_for<SoftmaxLoops<BFloat16>, kCompiledIsa>() {
  return kLoops<BFloat16>;
}

template <>
const SoftmaxLoops<float>& loops_for<SoftmaxLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const SoftmaxLoops<double>& loops_for<SoftmaxLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu

#include "sporeling/devices/cpu/simd/convolution/pooling.h"

#include "sporeling/devices/cpu/simd/machinery/lanes.h"

namespace sporeling::cpu {
namespace {

// The processor does not foresee reads that hop between the taps.
constexpr int64_t kElementsAhead = 512;

/// Calls `step(position, first tap, pooled element, lanes)` for each vector of channels of each
/// window. The two in the middle are offsets in elements.
template <class T, class Step>
[[gnu::always_inline]] inline void for_each_window(const WindowRun& run, const Step& step) {
  for (int64_t i = 0; i < run.count; ++i) {
    const int64_t position = run.start + (i * run.step);
    for_each_vector<T>(run.channels, [&](int64_t c, int64_t lanes) {
      step(position, (position * run.channels) + c, (i * run.channels) + c, lanes);
    });
  }
}

template <class T, class Position>
[[gnu::always_inline]] inline void store_positions(int32_t* target, Vector<Position> positions,
                                                   int64_t lanes) {
  if constexpr (std::same_as<Position, int32_t>) {
    store(target, positions, lanes);
  } else {
    std::array<Position, kLanes<T>> wide;
    store(wide.data(), positions);
    for (int64_t i = 0; i < lanes; ++i) target[i] = static_cast<int32_t>(wide[i]);
  }
}

template <class T, class Position>
[[gnu::always_inline]] inline Vector<Position> load_positions(const int32_t* source,
                                                              int64_t lanes) {
  if constexpr (std::same_as<Position, int32_t>) {
    return load(source, lanes);
  } else {
    std::array<Position, kLanes<T>> wide{};
    std::copy_n(source, lanes, wide.data());
    return load(wide.data());
  }
}

/// A fixed count of taps unrolls, with their offsets in registers.
template <class T, class Taps>
void find_maxima(const WindowRun run, const Taps taps, const T* image, T* pooled,
                 int32_t* positions) {
  using Position = xsimd::as_integer_t<T>;
  for_each_window<T>(run, [&](int64_t position, int64_t first, int64_t at, int64_t lanes) {
    Vector<T> best = load(image + first, lanes);
    Vector<T> winner(0);
#pragma GCC unroll 4
    for (size_t i = 1; i < taps.size(); ++i) {
      const T* source = image + first + (taps[i] * run.channels);
      __builtin_prefetch(source + kElementsAhead);
      const Vector<T> value = load(source, lanes);
      if (positions != nullptr) {
        const Vector<Position> tap(static_cast<Position>(taps[i]));
        winner = select(fold::Max::beats(value, best), bits_as<T>(tap), winner);
      }
      best = fold::Max::apply(best, value);
    }
    store(pooled + at, best, lanes);
    if (positions == nullptr) return;
    store_positions<T, Position>(
        positions + at, bits_as<Position>(winner) + static_cast<Position>(position), lanes);
  });
}

template <class T>
void maximum(const WindowRun& run, const T* image, T* pooled, int32_t* positions) {
  const std::span<const int64_t> taps = run.taps;
  if (taps.size() != 4) return find_maxima(run, taps, image, pooled, positions);
  find_maxima(run, std::array{taps[0], taps[1], taps[2], taps[3]}, image, pooled, positions);
}

template <class T>
void route(const WindowRun& windows, const T* pooled, const int32_t* positions, bool overwrite,
           T* image) {
  using Position = xsimd::as_integer_t<T>;
  const WindowRun run = windows;
  for_each_window<T>(run, [&](int64_t position, int64_t first, int64_t at, int64_t lanes) {
    const Vector<T> gradient = load(pooled + at, lanes);
    const Vector<Position> winner =
        load_positions<T, Position>(positions + at, lanes) - static_cast<Position>(position);
    for (const int64_t tap : run.taps) {
      const auto won = xsimd::batch_bool_cast<T>(winner == static_cast<Position>(tap));
      const Vector<T> share = select(won, gradient, Vector<T>(0));
      T* target = image + first + (tap * run.channels);
      store(target, overwrite ? share : share + load(target, lanes), lanes);
    }
  });
}

/// Halves a long list of taps, so that the error grows only with its logarithm.
template <class T>
Vector<T> sum_many_taps(std::span<const int64_t> taps, int64_t channels, const T* first,
                        int64_t lanes);

template <class T>
[[gnu::always_inline]] inline Vector<T> sum_taps(std::span<const int64_t> taps, int64_t channels,
                                                 const T* first, int64_t lanes) {
  if (taps.size() > 128) return sum_many_taps(taps, channels, first, lanes);
  Vector<T> sum(0);
  for (const int64_t tap : taps) sum += load(first + (tap * channels), lanes);
  return sum;
}

template <class T>
[[gnu::noinline]] Vector<T> sum_many_taps(std::span<const int64_t> taps, int64_t channels,
                                          const T* first, int64_t lanes) {
  const size_t half = taps.size() / 2;
  return sum_taps(taps.first(half), channels, first, lanes) +
         sum_taps(taps.subspan(half), channels, first, lanes);
}

template <class T>
void average(const WindowRun& windows, const T* image, T divisor, T* pooled) {
  const WindowRun run = windows;
  for_each_window<T>(run, [&](int64_t /*position*/, int64_t first, int64_t at, int64_t lanes) {
    store(pooled + at, sum_taps(run.taps, run.channels, image + first, lanes) / divisor, lanes);
  });
}

template <class T>
void share_out(const WindowRun& windows, const T* pooled, T divisor, bool overwrite, T* image) {
  const WindowRun run = windows;
  if (run.channels < 4) {
    // A vector would have to wait for the masked store to the tap before it.
    for (int64_t i = 0; i < run.count; ++i) {
      for (int64_t c = 0; c < run.channels; ++c) {
        const T share = pooled[(i * run.channels) + c] / divisor;
        T* first = image + ((run.start + (i * run.step)) * run.channels) + c;
        for (const int64_t tap : run.taps) {
          first[tap * run.channels] = overwrite ? share : share + first[tap * run.channels];
        }
      }
    }
    return;
  }
  for_each_window<T>(run, [&](int64_t /*position*/, int64_t first, int64_t at, int64_t lanes) {
    const Vector<T> share = load(pooled + at, lanes) / divisor;
    for (const int64_t tap : run.taps) {
      T* target = image + first + (tap * run.channels);
      store(target, overwrite ? share : share + load(target, lanes), lanes);
    }
  });
}

template <class T>
constexpr PoolingLoops<T> kLoops = {maximum<T>, route<T>, average<T>, share_out<T>};

}  // namespace

template <>
const PoolingLoops<float>& loops_for<PoolingLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const PoolingLoops<double>& loops_for<PoolingLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu

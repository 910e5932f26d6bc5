#include "sporeling/devices/cpu/simd/convolution/depthwise.h"

#include <algorithm>

#include "sporeling/devices/cpu/simd/machinery/finish.h"

namespace sporeling::cpu {
namespace {

/// Calls `step.operator()<vectors>(channel, lanes)`, with `kVectors` whole ones while they last.
template <class T, int kVectors, class Step>
[[gnu::always_inline]] inline void for_each_group(int64_t channels, const Step& step) {
  int64_t at = 0;
  for (; at + (kVectors * kLanes<T>) <= channels; at += kVectors * kLanes<T>) {
    step.template operator()<kVectors>(at, kLanes<T>);
  }
  for (; at < channels; at += kLanes<T>) {
    step.template operator()<1>(at, std::min(kLanes<T>, channels - at));
  }
}

/// Calls `visit(i, pixel)` for `kCount` pixels that are `step` apart.
template <int kCount, class T, class Visit>
[[gnu::always_inline]] inline void for_each_pixel(T* pixel, int64_t step, const Visit& visit) {
  SPORELING_UNROLLED for (int i = 0; i < kCount; ++i) {
    pixel = opaque(i > 0 ? pixel + step : pixel);
    visit(i, pixel);
  }
}

template <int kCount, int kVectors, class T>
[[gnu::always_inline]] inline void fetch_pixels(const T* first, int64_t step) {
  for_each_pixel<kCount>(first, step, [](int /*i*/, const T* pixel) {
    fetch<kVectors * kLanes<T>, Fetch::ToReadLater>(pixel);
  });
}

template <class T, int kPixels>
void gather_pixels(const PixelRun& given, const T* source, const T* weights, const T* bias,
                   T* target) {
  // A copy, because the stores could otherwise change it for all that the compiler knows.
  const PixelRun run = given;
  const auto step = [&]<int kVectors>(int64_t at, int64_t lanes) __attribute__((always_inline)) {
    std::array<std::array<Vector<T>, kPixels>, kVectors> sums;
    SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
      const Vector<T> start =
          bias != nullptr ? load(bias + at + (j * kLanes<T>), lanes) : Vector<T>(T{0});
      SPORELING_UNROLLED for (int i = 0; i < kPixels; ++i) sums[j][i] = start;
    }
    const T* const sources = opaque(source + at);
    const T* const filters = opaque(weights + at);
    T* const targets = opaque(target + at);
    for (const int64_t distance : run.companions) {
      fetch_pixels<kPixels, kVectors>(targets + (distance / int64_t{sizeof(T)}), run.target_step);
    }
    // Each of `kTaps` taps reads what the one before it reads for the next pixel.
    const auto add = [&]<int kTaps>(const Tap* taps) __attribute__((always_inline)) {
      const T* from = sources + taps[0].source;
      if (taps[kTaps - 1].is_first) {
        fetch_pixels<kPixels, kVectors>(from + (kPixelsAhead * run.source_step), run.source_step);
      }
      std::array<std::array<Vector<T>, kTaps>, kVectors> factors;
      SPORELING_UNROLLED for (int k = 0; k < kTaps; ++k) {
        const T* filter = opaque(filters + taps[k].weight);
        SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
          factors[j][k] = load(filter + (j * kLanes<T>), lanes);
        }
      }
      for_each_pixel<kPixels + kTaps - 1>(
          from, run.source_step, [&](int i, const T* pixel) __attribute__((always_inline)) {
            SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
              const Vector<T> value = load(pixel + (j * kLanes<T>), lanes);
              SPORELING_UNROLLED for (int k = 0; k < kTaps; ++k) {
                if (k > i || i - k >= kPixels) continue;
                sums[j][i - k] = xsimd::fma(value, factors[j][k], sums[j][i - k]);
              }
            }
          });
    };
    if (kPixels > 1 && run.slides) {
      for (size_t k = 0; k < run.taps.size(); k += 3) add.template operator()<3>(&run.taps[k]);
    } else {
      for (const Tap& tap : run.taps) add.template operator()<1>(&tap);
    }
    finish<T>(run.epilogue, [&](const auto& visit) __attribute__((always_inline)) {
      for_each_pixel<kPixels>(targets, run.target_step,
                              [&](int i, T* pixel) __attribute__((always_inline)) {
                                SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
                                  visit(sums[j][i], pixel + (j * kLanes<T>), lanes);
                                }
                              });
    });
  };
  for_each_group<T, (kPixels > 1 ? 2 : 4)>(run.channels, step);
}

template <class T>
void gather(const PixelRun& run, const T* source, const T* weights, const T* bias, T* target) {
  static constexpr std::array kByCount = {gather_pixels<T, 1>, gather_pixels<T, 2>,
                                          gather_pixels<T, 3>, gather_pixels<T, 4>,
                                          gather_pixels<T, 5>};
  for (int64_t i = 0, count = 0; i < run.pixels; i += count) {
    const int64_t left = run.pixels - i;
    count = left <= std::ssize(kByCount) ? left : left < 8 ? left - 3 : 4;
    kByCount[count - 1](run, source + (i * run.source_step), weights, bias,
                        target + (i * run.target_step));
  }
}

template <class T, int kTaps>
void correlate_taps(const PixelRun& given, const T* source, const T* target, T* weights) {
  const PixelRun run = given;
  std::array<Tap, kTaps> taps;
  std::copy_n(run.taps.begin(), kTaps, taps.begin());
  const auto step = [&]<int kVectors>(int64_t at, int64_t lanes) __attribute__((always_inline)) {
    std::array<std::array<Vector<T>, kTaps>, kVectors> sums;
    SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
      SPORELING_UNROLLED for (int k = 0; k < kTaps; ++k) sums[j][k] = Vector<T>(T{0});
    }
    const T* from = source + at;
    const T* other = target + at;
    for (int64_t i = 0; i < run.pixels; ++i, from += run.source_step, other += run.target_step) {
      SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
        if constexpr (kTaps > 4) {
          __builtin_prefetch(other + (kPixelsAhead * run.target_step), 0, 2);
          __builtin_prefetch(from + taps[kTaps - 1].source + (kPixelsAhead * run.source_step), 0,
                             2);
        }
        const Vector<T> factor = load(other + (j * kLanes<T>), lanes);
        SPORELING_UNROLLED for (int k = 0; k < kTaps; ++k) {
          const Vector<T> value = load(from + taps[k].source + (j * kLanes<T>), lanes);
          sums[j][k] = xsimd::fma(value, factor, sums[j][k]);
        }
      }
    }
    SPORELING_UNROLLED for (int k = 0; k < kTaps; ++k) {
      SPORELING_UNROLLED for (int j = 0; j < kVectors; ++j) {
        T* total = weights + taps[k].weight + at + (j * kLanes<T>);
        store(total, load(total, lanes) + sums[j][k], lanes);
      }
    }
  };
  for_each_group<T, (kTaps > 4 ? 1 : 2)>(run.channels, step);
}

template <class T>
void correlate(const PixelRun& run, const T* source, const T* target, T* weights) {
  // Each vector of channels walks down the pixels, which the processor foresees only for a few.
  constexpr int64_t kPixels = kPixelsAhead;
  for (int64_t i = 0; i < run.pixels; i += kPixels) {
    PixelRun part = run;
    part.pixels = std::min(kPixels, run.pixels - i);
    const auto in_groups_of = [&]<int kTaps> {
      for (; part.taps.size() >= kTaps; part.taps = part.taps.subspan(kTaps)) {
        correlate_taps<T, kTaps>(part, source + (i * run.source_step),
                                 target + (i * run.target_step), weights);
      }
    };
    in_groups_of.template operator()<9>();
    in_groups_of.template operator()<6>();
    in_groups_of.template operator()<4>();
    in_groups_of.template operator()<3>();
    in_groups_of.template operator()<1>();
  }
}

template <class T>
constexpr DepthwiseLoops<T> kLoops = {gather<T>, correlate<T>};

}  // namespace

template <>
const DepthwiseLoops<float>& loops_for<DepthwiseLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const DepthwiseLoops<double>& loops_for<DepthwiseLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu

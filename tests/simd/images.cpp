// Pooling, depthwise convolution, resampling and pixels.
#include <algorithm>

#include "check.h"
#include "sporeling/devices/cpu/simd/convolution/depthwise.h"
#include "sporeling/devices/cpu/simd/convolution/pooling.h"
#include "sporeling/devices/cpu/simd/vision/pixels.h"
#include "sporeling/devices/cpu/simd/vision/resample.h"
#include "sporeling/devices/cpu/simd/vision/sample.h"

namespace sporeling::cpu {
namespace {

template <class T>
void check_pooling(int64_t channels) {
  constexpr std::array<int64_t, 3> kTaps = {0, 1, 2};
  const WindowRun run = {channels, 4, 0, 2, kTaps};
  std::vector<T> image = varied<T>(9 * channels);
  image[3 * channels] = NAN;
  std::vector<T> pooled(run.count * channels);
  std::vector<int32_t> positions(pooled.size());
  const auto at = [&](int64_t i, int64_t pixel) {
    return exact(image[(pixel * channels) + (i % channels)]);
  };
  const auto winner = [&](int64_t i) {
    const int64_t first = i / channels * 2;
    int64_t best = first;
    for (const int64_t tap : kTaps) {
      if (at(i, first + tap) > at(i, best) || std::isnan(at(i, first + tap))) best = first + tap;
    }
    return best;
  };
  loops<PoolingLoops<T>>().maximum(run, image.data(), pooled.data(), positions.data());
  expect_each("max pooling", pooled, [&](int64_t i) { return at(i, winner(i)); }, 0);
  expect_each("places of maxima", positions, winner);
  loops<PoolingLoops<T>>().average(run, image.data(), 3, pooled.data());
  expect_each("average pooling", pooled, [&](int64_t i) {
    return sum_over(3, [&](int64_t tap) { return at(i, (i / channels * 2) + tap); }) / 3;
  });
}

/// A filter of three taps along one line.
template <class T>
void check_depthwise(int64_t channels, bool slides) {
  constexpr int64_t kPixels = 7;
  const std::array<Tap, 3> taps = {{{0, 0}, {channels, channels}, {2 * channels, 2 * channels}}};
  const PixelRun run = {taps, kPixels, channels, channels, channels, slides};
  const std::vector<T> x = varied<T>((kPixels + 2) * channels);
  const std::vector<T> weights = varied<T>(3 * channels, 2);
  const std::vector<T> bias = varied<T>(channels, 3);
  std::vector<T> y(kPixels * channels);
  loops<DepthwiseLoops<T>>().gather(run, x.data(), weights.data(), bias.data(), y.data());
  expect_each("depthwise convolution", y, [&](int64_t i) {
    const int64_t c = i % channels;
    return bias[c] + sum_over(3, [&](int64_t k) {
             return exact(x[i + (k * channels)]) * weights[c + (k * channels)];
           });
  });
  y = varied<T>(kPixels * channels, 4);
  std::vector<T> sums(weights.size());
  loops<DepthwiseLoops<T>>().correlate(run, x.data(), y.data(), sums.data());
  expect_each("depthwise weight gradient", sums, [&](int64_t i) {
    return sum_over(kPixels, [&](int64_t p) {
      return exact(x[i + (p * channels)]) * y[(i % channels) + (p * channels)];
    });
  });
}

/// Both kinds of loop read a line a quarter of the way from each element to the next.
template <class T>
void check_interpolation(int64_t count) {
  std::vector<T> x = varied<T>(count + 1);
  std::vector<T> y(count);
  std::vector<int32_t> sources(2 * count);
  std::vector<T> weights(2 * count);
  std::vector<T> places(count);
  for (int64_t i = 0; i < 2 * count; ++i) {
    sources[i] = static_cast<int32_t>((i % count) + (i / count));
    weights[i] = i < count ? 0.75 : 0.25;
    places[i % count] = static_cast<T>(i % count) + T{0.25};
  }
  const auto between = [&](int64_t i) { return ((3 * exact(x[i])) + x[i + 1]) / 4; };
  loops<ResampleLoops<T>>().line({count, 2, sources.data(), weights.data()}, x.data(), y.data());
  expect_each("resampling", y, between);
  y.assign(count, 0);
  loops<SampleLoops<T>>().read({.axes = {{{places.data(), count + 1, 1}}},
                                .rank = 1,
                                .count = count,
                                .channels = 1,
                                .image = x.data(),
                                .values = y.data()});
  expect_each("sampling", y, between);
}

void check_pixels(int64_t width) {
  const std::vector<uint8_t> bytes = varied<uint8_t>(2 * width * 3);
  const Image<uint8_t> image = {bytes.data(), 2, width, 3, width * 3};
  const auto& pixels = loops<PixelLoops<uint8_t>>();
  std::vector<uint8_t> y(bytes.size());
  pixels.arrange(image, 3, true, 255, y.data());
  expect_each("swapping red and blue", y, [&](int64_t i) { return bytes[i + 2 - (i % 3 * 2)]; });

  y.resize(2 * width);
  const std::array matrix = {1.0F, 0.5F, -0.25F, 3.0F};
  pixels.mix(image, matrix.data(), 1, y.data());
  expect_each("mixing channels", y, [&](int64_t i) {
    return std::clamp(
        std::nearbyint(3 + sum_over(3, [&](int64_t c) { return matrix[c] * bytes[(3 * i) + c]; })),
        0.0L, 255.0L);
  });

  y.resize(3 * width);
  std::vector<int32_t> columns(width + 1);
  for (int32_t i = 0; i <= width; ++i) columns[i] = i;
  const std::vector<float> ones(width, 1);
  const std::array shares = {0.25F, 0.75F};
  pixels.filter(image, {1, 2, columns.data(), shares.data()},
                {width, 1, columns.data(), ones.data()}, y.data());
  expect_each("filtering", y, [&](int64_t i) {
    return std::nearbyint((bytes[i] + (3.0L * bytes[i + (3 * width)])) / 4);
  });

  std::vector<double> sums(3);
  pixels.sum(image, sums.data());
  expect_each("summing channels", sums, [&](int64_t c) {
    return sum_over(2 * width, [&](int64_t i) { return bytes[(3 * i) + c]; });
  });
}

}  // namespace

void check_images() {
  for (const int64_t length : kLengths) {
    check_pooling<float>(length);
    check_pooling<double>(length);
    for (const bool slides : {false, true}) {
      check_depthwise<float>(length, slides);
      check_depthwise<double>(length, slides);
    }
    check_interpolation<float>(length);
    check_interpolation<double>(length);
    check_pixels(length);
  }
}

}  // namespace sporeling::cpu

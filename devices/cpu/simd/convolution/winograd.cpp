#include "sporeling/devices/cpu/simd/convolution/winograd.h"

#include "sporeling/devices/cpu/simd/machinery/lanes.h"

namespace sporeling::cpu {
namespace {

using V = Vector<float>;
template <size_t kCount>
using Line = std::array<V, kCount>;

// In one dimension, the outputs are `to_output(from_input(d) * from_filter(g))`. The weight
// gradient uses the transposes of two of these maps.
struct Small {
  static constexpr size_t kTile = 2;

  [[gnu::always_inline]] static Line<4> from_input(const Line<4>& d) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  }
  [[gnu::always_inline]] static Line<4> from_filter(const Line<3>& g) {
    return {g[0], (g[0] + g[2] + g[1]) * 0.5F, (g[0] + g[2] - g[1]) * 0.5F, g[2]};
  }
  [[gnu::always_inline]] static Line<3> to_filter(const Line<4>& m) {
    const V mean = (m[1] + m[2]) * 0.5F;
    return {m[0] + mean, (m[1] - m[2]) * 0.5F, mean + m[3]};
  }
  [[gnu::always_inline]] static Line<2> to_output(const Line<4>& m) {
    return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
  }
  [[gnu::always_inline]] static Line<4> from_output(const Line<2>& y) {
    return {y[0], y[0] + y[1], y[0] - y[1], -y[1]};
  }
};

/// Interpolates at 0, ±kA, ±kB and infinity. These points measured half the error of 1 and 2.
struct Large {
  static constexpr size_t kTile = 4;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAa = kA * kA;
  static constexpr float kBb = kB * kB;
  // The inverse of the product of each point's distances from the others.
  static constexpr float kOver0 = 1 / (kAa * kBb);
  static constexpr float kOverA = 1 / (2 * kAa * (kAa - kBb));
  static constexpr float kOverB = 1 / (2 * kBb * (kBb - kAa));

  [[gnu::always_inline]] static Line<6> paired(V first, V even_a, V odd_a, V even_b, V odd_b,
                                               V last) {
    return {first, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, last};
  }
  [[gnu::always_inline]] static Line<6> from_input(const Line<6>& d) {
    return paired(d[4] - (d[2] * (kAa + kBb)) + (d[0] * (kAa * kBb)), d[4] - (d[2] * kBb),
                  (d[3] - (d[1] * kBb)) * kA, d[4] - (d[2] * kAa), (d[3] - (d[1] * kAa)) * kB,
                  d[5] - (d[3] * (kAa + kBb)) + (d[1] * (kAa * kBb)));
  }
  [[gnu::always_inline]] static Line<6> from_filter(const Line<3>& g) {
    return paired(g[0] * kOver0, (g[0] + (g[2] * kAa)) * kOverA, g[1] * (kA * kOverA),
                  (g[0] + (g[2] * kBb)) * kOverB, g[1] * (kB * kOverB), g[2]);
  }
  [[gnu::always_inline]] static Line<3> to_filter(const Line<6>& m) {
    const V of_a = (m[1] + m[2]) * kOverA;
    const V of_b = (m[3] + m[4]) * kOverB;
    return {(m[0] * kOver0) + of_a + of_b,
            ((m[1] - m[2]) * (kA * kOverA)) + ((m[3] - m[4]) * (kB * kOverB)),
            m[5] + (of_a * kAa) + (of_b * kBb)};
  }
  [[gnu::always_inline]] static Line<4> to_output(const Line<6>& m) {
    const V even_a = m[1] + m[2];
    const V even_b = m[3] + m[4];
    const V odd_a = (m[1] - m[2]) * kA;
    const V odd_b = (m[3] - m[4]) * kB;
    return {m[0] + even_a + even_b, odd_a + odd_b, (even_a * kAa) + (even_b * kBb),
            m[5] + (odd_a * kAa) + (odd_b * kBb)};
  }
  [[gnu::always_inline]] static Line<6> from_output(const Line<4>& y) {
    return paired(y[0], y[0] + (y[2] * kAa), (y[1] + (y[3] * kAa)) * kA, y[0] + (y[2] * kBb),
                  (y[1] + (y[3] * kBb)) * kB, y[3]);
  }
};

template <size_t kFrom, size_t kTo, Line<kTo> (*map)(const Line<kFrom>&)>
bool transform(const Cells& from, const Cells& to, int64_t channels, const float* bias) {
  constexpr bool kFinal = kTo < kFrom;
  V poison(0.0F);
  const auto step = [&](int64_t at, int64_t lanes) __attribute__((always_inline)) {
    std::array<Line<kFrom>, kTo> columns;
    SPORELING_UNROLLED for (size_t i = 0; i < kFrom; ++i) {
      Line<kFrom> row;
      SPORELING_UNROLLED for (size_t j = 0; j < kFrom; ++j) row[j] =
          load(from[(i * kFrom) + j] + at, lanes);
      const Line<kTo> mapped = map(row);
      SPORELING_UNROLLED for (size_t j = 0; j < kTo; ++j) columns[j][i] = mapped[j];
    }
    const V offset = kFinal && bias != nullptr ? load(bias + at, lanes) : V(0.0F);
    SPORELING_UNROLLED for (size_t j = 0; j < kTo; ++j) {
      const Line<kTo> mapped = map(columns[j]);
      SPORELING_UNROLLED for (size_t i = 0; i < kTo; ++i) {
        store(to[(i * kTo) + j] + at, kFinal ? mapped[i] + offset : mapped[i], lanes);
        if constexpr (kFinal) poison = poison | (mapped[i] * 0.0F);
      }
    }
  };
  for_each_vector<float>(channels, step);
  return xsimd::all(poison == 0.0F);
}

template <class Maps, size_t kTile = Maps::kTile, size_t kSide = kTile + 2>
constexpr WinogradScheme kScheme = {.tile = kTile,
                                    .from_input = transform<kSide, kSide, Maps::from_input>,
                                    .from_filter = transform<3, kSide, Maps::from_filter>,
                                    .from_output = transform<kTile, kSide, Maps::from_output>,
                                    .to_filter = transform<kSide, 3, Maps::to_filter>,
                                    .to_output = transform<kSide, kTile, Maps::to_output>};

/// By their bits, which order magnitudes as their values do.
struct LargestBits {
  static V apply(V a, V b) { return bits_as<float>(max(bits_as<int32_t>(a), bits_as<int32_t>(b))); }
};

struct AnyBits {
  static V apply(V a, V b) { return a | b; }
};

PixelRange measure(const float* pixels, int64_t count, int64_t channels) {
  V least(INFINITY);
  V most(0.0F);
  V bits(0.0F);
  for (int64_t i = 0; i < count; ++i, pixels += channels) {
    V size(0.0F);
    for_each_vector<float>(channels, [&](int64_t at, int64_t lanes) {
      const V values = abs(load(pixels + at, lanes));
      size = LargestBits::apply(size, values);
      bits = bits | values;
    });
    least = min(least, fold_lanes<LargestBits>(size));
    most = LargestBits::apply(most, size);
  }
  return {first_lane(least), first_lane(fold_lanes<LargestBits>(most)),
          std::bit_cast<uint32_t>(first_lane(fold_lanes<AnyBits>(bits)))};
}

}  // namespace

template <>
const WinogradLoops& loops_for<WinogradLoops, kCompiledIsa>() {
  static constexpr WinogradLoops kLoops{kScheme<Small>, kScheme<Large>, measure};
  return kLoops;
}

}  // namespace sporeling::cpu

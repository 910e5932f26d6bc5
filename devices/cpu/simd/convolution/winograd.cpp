#include "sporeling/devices/cpu/simd/convolution/winograd.h"

#include "sporeling/devices/cpu/simd/machinery/vector.h"

namespace sporeling::cpu {
namespace {

using V = Vector<float>;
template <size_t kCount>
using Line = std::array<V, kCount>;

// In one dimension, the two outputs are `to_output(from_input(d) * from_filter(g))`. The weight
// gradient uses the transposes of two of these maps.
[[gnu::always_inline]] inline Line<4> from_input(const Line<4>& d) {
  return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
}
[[gnu::always_inline]] inline Line<4> from_filter(const Line<3>& g) {
  return {g[0], (g[0] + g[2] + g[1]) * 0.5F, (g[0] + g[2] - g[1]) * 0.5F, g[2]};
}
[[gnu::always_inline]] inline Line<3> to_filter(const Line<4>& m) {
  const V mean = (m[1] + m[2]) * 0.5F;
  return {m[0] + mean, (m[1] - m[2]) * 0.5F, mean + m[3]};
}
[[gnu::always_inline]] inline Line<2> to_output(const Line<4>& m) {
  return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
}
[[gnu::always_inline]] inline Line<4> from_output(const Line<2>& y) {
  return {y[0], y[0] + y[1], y[0] - y[1], -y[1]};
}

template <size_t kFrom, size_t kTo, Line<kTo> (*map)(const Line<kFrom>&)>
bool transform(const Cells& from, const Cells& to, int64_t channels, const float* bias) {
  constexpr bool kFinal = kTo < 4;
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

}  // namespace

template <>
const WinogradLoops& loops_for<WinogradLoops, kCompiledIsa>() {
  static constexpr WinogradLoops kLoops{.from_input = transform<4, 4, from_input>,
                                        .from_filter = transform<3, 4, from_filter>,
                                        .from_output = transform<2, 4, from_output>,
                                        .to_filter = transform<4, 3, to_filter>,
                                        .to_output = transform<4, 2, to_output>};
  return kLoops;
}

}  // namespace sporeling::cpu

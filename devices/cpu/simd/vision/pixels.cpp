#include "sporeling/devices/cpu/simd/vision/pixels.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

namespace sporeling::cpu {
namespace {

/// Up to four channels of one pixel. Lanes past the last channel spill into the next pixel, which
/// is written afterwards, so a buffer needs `kSpill` more elements.
template <class L>
struct QuadOf {
  using Type [[gnu::vector_size(4 * sizeof(L))]] = L;
};
template <class L>
using Quad = typename QuadOf<L>::Type;
constexpr int64_t kSpill = 4;

template <class L>
void add_weighted(Quad<L>& sum, L weight, const L* from) {
  Quad<L> quad;
  std::memcpy(&quad, from, sizeof(quad));
  sum += weight * quad;
}

// By value, and so vectorised. Each gives `b` if `a` is NaN.
template <class L>
L higher(L a, L b) {
  return a > b ? a : b;
}

template <class L>
L lower(L a, L b) {
  return a < b ? a : b;
}

template <class L>
L between(L value, L low, L high) {
  return lower(higher(value, low), high);
}

template <class T>
T stored(Level<T> value) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    // The sum has no bits left for a fraction, so it rounds to the nearest integer.
    return std::bit_cast<uint32_t>(between(value, 0.F, 255.F) + 0x1.8p23F);
  } else {
    return value;
  }
}

template <class T>
void store_line(const Level<T>* __restrict from, int64_t count, T* __restrict to) {
  for (int64_t i = 0; i < count; ++i) to[i] = stored<T>(from[i]);
}

/// Calls `body` with `value` as a constant if it is one of `kKnown`, and tells whether it did.
template <int64_t... kKnown, class Body>
bool with_constant(int64_t value, const Body& body) {
  return ((value == kKnown && (body(std::integral_constant<int64_t, kKnown>()), true)) || ...);
}

/// The same, and with the plain value otherwise.
template <int64_t... kKnown, class Body>
void specialised(int64_t value, const Body& body) {
  if (!with_constant<kKnown...>(value, body)) body(value);
}

template <class T, class L = Level<T>>
void sum_rows(const Image<T>& x, const Taps<T>& down, int64_t output, L* __restrict sums) {
  const int64_t length = x.width * x.channels;
  for (int64_t k = 0; k < down.count; ++k) {
    const T* __restrict row = x.row(down.sources[(output * down.count) + k]);
    const L weight = down.weights[(output * down.count) + k];
    if (k == 0) {
      for (int64_t i = 0; i < length; ++i) sums[i] = weight * row[i];
    } else {
      for (int64_t i = 0; i < length; ++i) sums[i] += weight * row[i];
    }
  }
}

template <class T, class L = Level<T>>
void sum_columns(const L* row, const Taps<T> across, auto count, auto channels, L* line) {
  for (int64_t o = 0; o < across.outputs; ++o) {
    for (int64_t c = 0; c < channels; c += 4) {
      Quad<L> sum{};
#pragma GCC unroll 5
      for (int64_t k = 0; k < static_cast<int64_t>(count); ++k) {
        const int64_t at = (o * count) + k;
        add_weighted(sum, across.weights[at], row + (across.sources[at] * channels) + c);
      }
      std::memcpy(line + (o * channels) + c, &sum, sizeof(sum));
    }
  }
}

template <class T>
void filter(const Image<T>& x, const Taps<T>& down, const Taps<T>& across, T* y) {
  const int64_t length = across.outputs * x.channels;
  std::vector<Level<T>> row((x.width * x.channels) + kSpill);
  std::vector<Level<T>> line(length + kSpill);
  for (int64_t o = 0; o < down.outputs; ++o) {
    sum_rows(x, down, o, row.data());
    specialised<2, 3, 4, 5>(across.count, [&](auto count) {
      specialised<1, 3>(x.channels, [&](auto channels) {
        sum_columns(row.data(), across, count, channels, line.data());
      });
    });
    store_line(line.data(), length, y + (o * length));
  }
}

/// Stores `change(pixel, channel)` in each channel of each pixel of the result.
template <int64_t kFrom, int64_t kTo, class T, class Change>
void each_pixel(Image<T> x, T* y, const Change change) {
  if (x.row_stride == x.width * kFrom) x = {x.data, 1, x.height * x.width, kFrom, 0};
  for (int64_t row = 0; row < x.height; ++row) {
    const T* __restrict from = x.row(row);
    T* __restrict to = y + (row * x.width * kTo);
#pragma GCC ivdep
    for (int64_t i = 0; i < x.width; ++i) {
      std::array<T, kFrom> pixel;
#pragma GCC unroll 4
      for (int64_t c = 0; c < kFrom; ++c) pixel[c] = from[(i * kFrom) + c];
#pragma GCC unroll 4
      for (int64_t c = 0; c < kTo; ++c) to[(i * kTo) + c] = change(pixel, c);
    }
  }
}

template <int64_t kFrom, int64_t kTo, class T, class L = Level<T>>
void mix_known(const Image<T>& x, const L* matrix, T* y) {
  std::array<std::array<L, kFrom + 1>, kTo> rows;
  std::memcpy(&rows, matrix, sizeof(rows));
  each_pixel<kFrom, kTo>(x, y, [rows] [[gnu::always_inline]] (const auto& pixel, int64_t o) {
    L sum = rows[o][kFrom];
#pragma GCC unroll 4
    for (int64_t c = 0; c < kFrom; ++c) sum += rows[o][c] * pixel[c];
    return stored<T>(sum);
  });
}

template <class T>
void mix(const Image<T>& x, const Level<T>* matrix, int64_t channels, T* y) {
  with_constant<1, 3, 4>(x.channels, [&]<class From>(From) {
    with_constant<1, 3>(channels, [&](auto to) { mix_known<From::value, to>(x, matrix, y); });
  });
}

template <int64_t kFrom, int64_t kTo, int64_t kSwaps, class T>
void arrange_known(const Image<T>& x, T opaque, T* y) {
  each_pixel<kFrom, kTo>(x, y, [opaque] [[gnu::always_inline]] (const auto& pixel, int64_t c) {
    if (c == 3) return kFrom == 4 ? pixel.back() : opaque;
    return pixel[kFrom == 1 ? 0 : (kSwaps == 1 ? 2 - c : c)];
  });
}

template <class T>
void arrange(const Image<T>& x, int64_t channels, bool swaps_red_and_blue, T opaque, T* y) {
  with_constant<1, 3, 4>(x.channels, [&]<class From>(From) {
    with_constant<3, 4>(channels, [&]<class To>(To) {
      with_constant<0, 1>(swaps_red_and_blue, [&](auto swaps) {
        arrange_known<From::value, To::value, swaps>(x, opaque, y);
      });
    });
  });
}

template <class T>
void sum(const Image<T>& x, double* sums) {
  // 16 bits hold the sum of this many bytes.
  constexpr int64_t kRows = 256;
  using Part = std::conditional_t<std::is_same_v<T, uint8_t>, uint16_t, double>;
  const int64_t length = x.width * x.channels;
  for (int64_t first = 0; first < x.height; first += kRows) {
    std::vector<Part> columns(length);
    Part* __restrict to = columns.data();
    for (int64_t row = first; row < std::min(first + kRows, x.height); ++row) {
      const T* __restrict from = x.row(row);
      for (int64_t i = 0; i < length; ++i) to[i] += from[i];
    }
    for (int64_t i = 0; i < length; i += x.channels) {
      for (int64_t c = 0; c < x.channels; ++c) sums[c] += to[i + c];
    }
  }
}

template <class T, class L = Level<T>>
void turn_hue(const Image<T>& x, L turn, T* y) {
  each_pixel<3, 3>(x, y, [turn] [[gnu::always_inline]] (const auto& pixel, int64_t c) {
    const L red = pixel[0];
    const L green = pixel[1];
    const L blue = pixel[2];
    const L top = higher(higher(red, green), blue);
    const L spread = top - lower(lower(red, green), blue);
    const L lean = top == red ? green - blue : (top == green ? blue - red : red - green);
    const L sector = top == red ? L{0} : (top == green ? L{2} : L{4});
    L phase = sector + (lean / (spread == 0 ? L{1} : spread)) + (6 * turn);
    phase += static_cast<L>(5 - (2 * c));
    phase -= phase >= 12 ? L{12} : (phase >= 6 ? L{6} : L{0});
    return stored<T>(top - (spread * between<L>(lower(phase, 4 - phase), 0, 1)));
  });
}

/// The weight of tap `k`, for a place that lies `part` of a pixel past the tap before it.
template <int64_t kTaps, class L>
L tap_weight(int64_t k, L part) {
  if constexpr (kTaps == 1) return 1;
  if constexpr (kTaps == 2) return k == 0 ? 1 - part : part;
  // Keys' cubic kernel with a = -0.75.
  const L d = k < 2 ? part + static_cast<L>(1 - k) : static_cast<L>(k - 1) - part;
  if (k == 0 || k == 3) return L{-0.75} * (d - 1) * (d - 2) * (d - 2);
  return (((L{1.25} * d) - L{2.25}) * d * d) + 1;
}

// A place is held within half of this margin, so that every tap finds the image or its surround.
constexpr int64_t kMargin = 4;

template <class T, class L = Level<T>>
std::vector<L> surrounded(const Image<T>& x, const L* fill) {
  const int64_t stride = (x.width + (2 * kMargin)) * x.channels;
  std::vector<L> blank(stride + kSpill);
  for (int64_t i = 0; i < stride; i += x.channels) std::copy_n(fill, x.channels, &blank[i]);
  std::vector<L> frame;
  frame.reserve(((x.height + (2 * kMargin)) * stride) + kSpill);
  for (int64_t row = -kMargin; row < x.height + kMargin; ++row) {
    const auto start = frame.insert(frame.end(), blank.begin(), blank.end() - kSpill);
    if (row < 0 || row >= x.height) continue;
    const T* __restrict from = x.row(row);
    L* __restrict to = &start[kMargin * x.channels];
    for (int64_t i = 0, end = x.width * x.channels; i < end; ++i) to[i] = from[i];
  }
  frame.resize(frame.size() + kSpill);
  return frame;
}

constexpr int64_t kTile = 256;

/// Along one axis, the first tap and the weights of each pixel of a tile.
template <int64_t kTaps, class L>
struct Places {
  std::array<int32_t, kTile> first;
  std::array<std::array<L, kTile>, kTaps> weights;

  void set(int32_t i, double place, double size) {
    const double held = between(place, -2.0, size + 1) + kMargin + (kTaps == 1 ? 0.5 : 0);
    const auto whole = static_cast<int32_t>(held);
    first[i] = whole - (kTaps == 4 ? 1 : 0);
#pragma GCC unroll 4
    for (int64_t k = 0; k < kTaps; ++k) weights[k][i] = tap_weight<kTaps, L>(k, held - whole);
  }
};

template <int64_t kTaps, class L>
void sample(const L* frame, int64_t stride, auto channels, const Places<kTaps, L>& rows,
            const Places<kTaps, L>& columns, int64_t count, L* __restrict line) {
  for (int64_t i = 0; i < count; ++i) {
    const L* corner = frame + (rows.first[i] * stride) + (columns.first[i] * channels);
    for (int64_t c = 0; c < channels; c += 4) {
      Quad<L> sum{};
#pragma GCC unroll 4
      for (int64_t down = 0; down < kTaps; ++down) {
        Quad<L> part{};
#pragma GCC unroll 4
        for (int64_t k = 0; k < kTaps; ++k) {
          add_weighted(part, columns.weights[k][i], corner + (down * stride) + (k * channels) + c);
        }
        sum += rows.weights[down][i] * part;
      }
      std::memcpy(line + (i * channels) + c, &sum, sizeof(sum));
    }
  }
}

template <class T, class L = Level<T>>
void warp(const Image<T>& x, const double* back, int64_t taps, const L* fill, int64_t height,
          int64_t width, T* y) {
  const std::vector<L> frame = surrounded(x, fill);
  const int64_t stride = (x.width + (2 * kMargin)) * x.channels;
  std::vector<L> line((kTile * x.channels) + kSpill);
  std::array<double, 9> m{};
  std::copy_n(back, m.size(), m.begin());
  const std::array<double, 2> size = {static_cast<double>(x.height), static_cast<double>(x.width)};
  with_constant<1, 2, 4>(taps, [&](auto known) {
    Places<known, L> rows;
    Places<known, L> columns;
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t start = 0; start < width; start += kTile) {
        const auto count = static_cast<int32_t>(std::min(kTile, width - start));
        const auto v = static_cast<double>(row);
        const auto left = static_cast<double>(start);
#pragma omp simd
        for (int32_t i = 0; i < count; ++i) {
          const double u = left + i;
          const double scale = 1 / ((m[6] * u) + (m[7] * v) + m[8]);
          columns.set(i, ((m[0] * u) + (m[1] * v) + m[2]) * scale, size[1]);
          rows.set(i, ((m[3] * u) + (m[4] * v) + m[5]) * scale, size[0]);
        }
        specialised<3>(x.channels, [&](auto channels) {
          sample(frame.data(), stride, channels, rows, columns, count, line.data());
        });
        store_line(line.data(), count * x.channels, y);
        y += count * x.channels;
      }
    }
  });
}

void pick(const Image<uint8_t>& x, const int32_t* rows, int64_t height, const int32_t* columns,
          int64_t width, uint8_t* y) {
  specialised<1, 3, 4, 12>(x.channels, [&x, rows, height, columns, width, y](auto size) {
    for (int64_t row = 0; row < height; ++row) {
      const uint8_t* __restrict from = x.row(rows[row]);
      uint8_t* __restrict to = y + (row * width * size);
      for (int64_t i = 0; i < width; ++i) {
        std::memcpy(to + (i * size), from + (columns[i] * size), size);
      }
    }
  });
}

template <int64_t kSize>
void look_up_line(const uint8_t* __restrict from, auto from_step, int64_t count,
                  const std::byte* __restrict entries, std::byte* __restrict to, auto to_step) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + (i * to_step * kSize), entries + (from[i * from_step] * kSize), kSize);
  }
}

template <int64_t kSize>
void look_up_rows(const Image<uint8_t>& x, const std::byte* table,
                  const std::array<int64_t, 3>& strides, std::byte* y) {
  specialised<3>(x.channels, [&](auto from_step) {
    specialised<1>(strides[1], [&](auto to_step) {
      for (int64_t row = 0; row < x.height; ++row) {
        for (int64_t c = 0; c < x.channels; ++c) {
          const std::byte* entries = table + (c * 256 * kSize);
          std::byte* to = y + (((row * strides[0]) + (c * strides[2])) * kSize);
          look_up_line<kSize>(x.row(row) + c, from_step, x.width, entries, to, to_step);
        }
      }
    });
  });
}

void look_up(const Image<uint8_t>& x, const void* table, int64_t size,
             const std::array<int64_t, 3>& strides, void* y) {
  with_constant<1, 2, 4, 8>(size, [&](auto known) {
    look_up_rows<known>(x, static_cast<const std::byte*>(table), strides,
                        static_cast<std::byte*>(y));
  });
}

void count(const Image<uint8_t>& x, int64_t* counts) {
  specialised<3>(x.channels, [x, counts](auto channels) {
    for (int64_t row = 0; row < x.height; ++row) {
      const uint8_t* pixel = x.row(row);
      for (int64_t i = 0; i < x.width; ++i, pixel += channels) {
#pragma GCC unroll 3
        for (int64_t c = 0; c < static_cast<int64_t>(channels); ++c) ++counts[(c * 256) + pixel[c]];
      }
    }
  });
}

template <class T>
constexpr PixelLoops<T> kLoops = {filter<T>, mix<T>, arrange<T>, sum<T>, turn_hue<T>, warp<T>};
constexpr ByteLoops kByteLoops = {pick, look_up, count};

}  // namespace

template <>
const PixelLoops<uint8_t>& loops_for<PixelLoops<uint8_t>, kCompiledIsa>() {
  return kLoops<uint8_t>;
}

template <>
const PixelLoops<float>& loops_for<PixelLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const PixelLoops<double>& loops_for<PixelLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

template <>
const ByteLoops& loops_for<ByteLoops, kCompiledIsa>() {
  return kByteLoops;
}

}  // namespace sporeling::cpu

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>
#ifdef __x86_64__
#include <emmintrin.h>
#endif
#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "sporeling/devices/cpu/simd/machinery/elements.h"

namespace sporeling::cpu {
namespace {

constexpr size_t kVectorBytes = kCompiledIsa == Isa::Avx512 ? 64
                                : kCompiledIsa == Isa::Avx2 ? 32
                                                            : 16;

template <class T>
T* at(const Plane& plane, int64_t row, int64_t column = 0) {
  return reinterpret_cast<T*>(plane.data + (row * plane.row_step) + (column * plane.column_step));
}

template <class T>
void fill(void* target, const void* element, int64_t count) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  if (sizeof(T) == 1 || (value == 0 && count >= 1024)) {
    std::memset(target, static_cast<int>(value), count * sizeof(T));
  } else {
    std::fill_n(static_cast<T*>(target), count, value);
  }
}

template <class T>
void move_one_by_one(Plane to, Plane from, int64_t rows, int64_t columns) {
  if (columns < 8 && rows > columns) {
    std::swap(to.row_step, to.column_step);
    std::swap(from.row_step, from.column_step);
    std::swap(rows, columns);
  }
  for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns; ++column) {
      *at<T>(to, row, column) = *at<T>(from, row, column);
    }
  }
}

/// Interleaving the upper half of the lines with the lower half, log2(side) times, transposes them.
template <class T, size_t... kLane>
[[gnu::always_inline]] inline void transpose_square(std::byte* to, int64_t to_step,
                                                    const std::byte* from, int64_t from_step,
                                                    std::index_sequence<kLane...> /*lanes*/) {
  constexpr size_t kSide = sizeof...(kLane);
  using Line [[gnu::vector_size(kSide * sizeof(T))]] = T;
  Line lines[kSide];  // NOLINT(modernize-avoid-c-arrays): std::array would drop the attribute.
  (std::memcpy(&lines[kLane], from + (kLane * from_step), sizeof(Line)), ...);
  // AVX2 is slow to shuffle across the halves of a vector, so those are exchanged once, first.
  constexpr size_t kGroup = sizeof(Line) == 32 ? kSide / 2 : kSide;
  if constexpr (kGroup < kSide) {
#pragma GCC unroll 16
    for (size_t i = 0; i < kGroup; ++i) {
      const Line a = lines[i];
      const Line b = lines[i + kGroup];
      lines[i] = __builtin_shufflevector(a, b, (kLane + (kLane / kGroup * kGroup))...);
      lines[i + kGroup] =
          __builtin_shufflevector(a, b, (kLane + (kLane / kGroup * kGroup) + kGroup)...);
    }
  }
  constexpr auto kInterleaved = [](size_t lane) {
    return (lane / kGroup * kGroup) + (lane % kGroup / 2) + (lane % 2 * kSide);
  };
#pragma GCC unroll 4
  for (size_t round = 1; round < kGroup; round *= 2) {
    const Line old[] = {lines[kLane]...};  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 8
    for (size_t i = 0; i < kSide; i += 2) {
      const size_t upper = (i / kGroup * kGroup) + (i % kGroup / 2);
      const Line a = old[upper];
      const Line b = old[upper + (kGroup / 2)];
      lines[i] = __builtin_shufflevector(a, b, kInterleaved(kLane)...);
      lines[i + 1] = __builtin_shufflevector(a, b, (kInterleaved(kLane) + (kGroup / 2))...);
    }
  }
  (std::memcpy(to + (kLane * to_step), &lines[kLane], sizeof(Line)), ...);
}

/// The rows of `to` are adjacent elements, and so are the columns of `from`.
template <class T, int64_t kSide = (sizeof(T) < 4 ? 16 : kVectorBytes) / sizeof(T)>
void transpose(const Plane to, const Plane from, int64_t rows, int64_t columns) {
  if (std::min(rows, columns) < kSide) {
    if constexpr (kSide * sizeof(T) > 16) {
      return transpose<T, 16 / sizeof(T)>(to, from, rows, columns);
    } else {
      return move_one_by_one<T>(to, from, rows, columns);
    }
  }
  // The inner loop follows the lines of the plane that has them further apart, since the other's
  // are more likely to share pages.
  struct Walk {
    int64_t size;
    int64_t to_step;
    int64_t from_step;
  };
  Walk outer = {rows, to.row_step, from.row_step};
  Walk inner = {columns, to.column_step, from.column_step};
  if (std::abs(from.column_step) > std::abs(to.row_step)) std::swap(outer, inner);
  constexpr int64_t kAhead = 2 * kSide;
  // The last square of each side steps back to fit, and writes some elements again.
  for (int64_t next_band = 0; next_band < outer.size; next_band += kSide) {
    const int64_t band = std::min(next_band, outer.size - kSide);
    for (int64_t next = 0; next < inner.size; next += kSide) {
      const int64_t place = std::min(next, inner.size - kSide);
      std::byte* target = to.data + (band * outer.to_step) + (place * inner.to_step);
      const std::byte* source = from.data + (band * outer.from_step) + (place * inner.from_step);
      // The processor does not foresee so many short streams.
      const bool wraps = place + kAhead >= inner.size;
      const int64_t down = wraps ? kSide : 0;
      const int64_t along = wraps ? kAhead - inner.size : kAhead;
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSide; ++i) {
        __builtin_prefetch(
            source + (down * outer.from_step) + (along * inner.from_step) + (i * from.column_step),
            0, 2);
        __builtin_prefetch(
            target + (down * outer.to_step) + (along * inner.to_step) + (i * to.row_step), 1);
      }
      transpose_square<T>(target, to.row_step, source, from.column_step,
                          std::make_index_sequence<kSide>());
    }
  }
}

/// Between `kChannels` planes and pixels of as many elements, which are too few for a square.
template <class T, int64_t kChannels, bool kToPixels>
void transpose_channels(const Plane to, const Plane from, int64_t pixels) {
  T* target = at<T>(to, 0);
  const T* source = at<T>(from, 0);
  const int64_t plane = (kToPixels ? from.column_step : to.row_step) / int64_t{sizeof(T)};
#pragma omp simd
  for (int64_t i = 0; i < pixels; ++i) {
#pragma GCC unroll 4
    for (int64_t channel = 0; channel < kChannels; ++channel) {
      const int64_t in_pixels = (i * kChannels) + channel;
      const int64_t in_planes = (channel * plane) + i;
      target[kToPixels ? in_pixels : in_planes] = source[kToPixels ? in_planes : in_pixels];
    }
  }
}

template <class T>
void reverse(T* __restrict to, const T* __restrict last, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = last[-i];
}

/// The C library's string instruction is slow on some processors unless both ends are aligned
/// alike.
template <class T>
void copy_row(T* to, const T* from, int64_t count) {
  constexpr int64_t kStep = kVectorBytes / sizeof(T);
  const auto apart = reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from);
  int64_t done = 0;
  if (apart % 64 != 0 && count >= 16 * kStep) {
    for (; done + kStep <= count; done += kStep) std::memcpy(to + done, from + done, kVectorBytes);
  }
  std::memmove(to + done, from + done, (count - done) * sizeof(T));
}

/// As for one part of complex numbers, or a stride of 2.
template <class T>
void every_other(T* __restrict to, const T* __restrict from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = from[2 * i];
}

template <class T>
void move(const Plane& to, const Plane& from, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  const auto for_each_row = [&](const auto& move_row) {
    for (int64_t row = 0; row < rows; ++row) move_row(at<T>(to, row), at<T>(from, row));
  };
  const bool in_rows = to.column_step == kSize && columns >= 4;
  const bool transposed = to.column_step == kSize && from.row_step == kSize;
  if (transposed && columns == 3 && to.row_step == 3 * kSize) {
    transpose_channels<T, 3, true>(to, from, rows);
  } else if (transposed && rows == 3 && from.column_step == 3 * kSize) {
    transpose_channels<T, 3, false>(to, from, columns);
  } else if (in_rows && from.column_step == kSize) {
    for_each_row([=](T* target, const T* source) { copy_row(target, source, columns); });
  } else if (in_rows && from.column_step == 0) {
    for_each_row([=](T* target, const T* source) { fill<T>(target, source, columns); });
  } else if (in_rows && from.column_step == -kSize) {
    for_each_row([=](T* target, const T* source) { reverse(target, source, columns); });
  } else if (in_rows && from.column_step == 2 * kSize) {
    for_each_row([=](T* target, const T* source) { every_other(target, source, columns); });
  } else if (in_rows && transposed) {
    transpose<T>(to, from, rows, columns);
  } else {
    move_one_by_one<T>(to, from, rows, columns);
  }
}

void stream(std::byte* target, const std::byte* source, int64_t bytes) {
  int64_t done = 0;
#ifdef __x86_64__
  // Streaming part of a cache line is very slow.
  const int64_t whole_lines = reinterpret_cast<uintptr_t>(target) % 64 == 0 ? bytes / 64 * 64 : 0;
  for (; done < whole_lines; done += kVectorBytes) {
    using Line [[gnu::vector_size(kVectorBytes)]] = long long;  // NOLINT(google-runtime-int)
    Line line;
    std::memcpy(&line, source + done, sizeof(line));
#if defined(__AVX512F__)
    _mm512_stream_si512(reinterpret_cast<Line*>(target + done), line);
#elif defined(__AVX2__)
    _mm256_stream_si256(reinterpret_cast<Line*>(target + done), line);
#else
    _mm_stream_si128(reinterpret_cast<Line*>(target + done), line);
#endif
  }
#endif
  if (done < bytes) std::memmove(target + done, source + done, bytes - done);
}

void finish_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace

template <>
const MoveLoops& loops_for<MoveLoops, kCompiledIsa>() {
  static constexpr MoveLoops kLoops = {
      .move = {move<uint8_t>, move<uint16_t>, move<uint32_t>, move<uint64_t>},
      .fill = {fill<uint8_t>, fill<uint16_t>, fill<uint32_t>, fill<uint64_t>},
      .stream = stream,
      .finish_streaming = finish_streaming,
  };
  return kLoops;
}

}  // namespace sporeling::cpu

#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <xsimd/xsimd.hpp>

#include "sporeling/devices/cpu/simd/machinery/isa.h"

/// Goes before a short loop over an array of vectors, which only then stays in registers.
#define SPORELING_UNROLLED _Pragma("GCC unroll 16")

namespace sporeling::cpu {

template <class T>
using Vector = xsimd::batch<T>;

template <class T>
inline constexpr int64_t kLanes = Vector<T>::size;

/// The same bits as lanes of another type.
template <class To, class From>
[[gnu::always_inline]] inline Vector<To> bits_as(Vector<From> x) {
  return reinterpret_cast<typename Vector<To>::register_type>(x.data);
}

namespace lanes {

#if defined(__AVX512BW__)

template <class T>
[[gnu::always_inline]] inline Vector<T> load_first(const T* source, int64_t count, T padding) {
  const auto bytes = _bzhi_u64(~0ULL, count * sizeof(T));
  return bits_as<T, uint8_t>(
      _mm512_mask_loadu_epi8(bits_as<uint8_t, T>(Vector<T>(padding)), bytes, source));
}

template <class T>
[[gnu::always_inline]] inline void store_first(T* target, Vector<T> value, int64_t count) {
  _mm512_mask_storeu_epi8(target, _bzhi_u64(~0ULL, count * sizeof(T)), bits_as<uint8_t>(value));
}

#else

#ifdef __AVX2__

[[gnu::always_inline]] inline __m256i first_bytes(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                            _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
}

template <class T>
  requires(sizeof(T) >= 4)
[[gnu::always_inline]] inline Vector<T> load_first(const T* source, int64_t count, T padding) {
  const __m256i mask = first_bytes(count * sizeof(T));
  const __m256i loaded = _mm256_maskload_epi32(reinterpret_cast<const int*>(source), mask);
  return bits_as<T, int>(_mm256_blendv_epi8(bits_as<int, T>(Vector<T>(padding)), loaded, mask));
}

/// In pieces of 16, 8 and 4 bytes, since AMD's processors take dozens of cycles for a masked store.
template <class T>
  requires(sizeof(T) >= 4)
[[gnu::always_inline]] inline void store_first(T* target, Vector<T> value, int64_t count) {
  const int64_t bytes = count * sizeof(T);
  auto* to = reinterpret_cast<char*>(target);
  __m128i piece = _mm256_castsi256_si128(bits_as<int>(value));
  if ((bytes & 16) != 0) {
    std::memcpy(to, &piece, 16);
    piece = _mm256_extracti128_si256(bits_as<int>(value), 1);
  }
  if ((bytes & 8) != 0) {
    std::memcpy(to + (bytes & 16), &piece, 8);
    piece = _mm_srli_si128(piece, 8);
  }
  if ((bytes & 4) != 0) std::memcpy(to + (bytes & 24), &piece, 4);
}

#endif

template <class T>
[[gnu::noinline]] Vector<T> load_first(const T* source, int64_t count, T padding) {
  alignas(Vector<T>) std::array<T, kLanes<T> > all;
  for (int64_t i = 0; i < kLanes<T>; ++i) all[i] = i < count ? source[i] : padding;
  return Vector<T>::load_aligned(all.data());
}

template <class T>
[[gnu::noinline]] void store_first(T* target, Vector<T> value, int64_t count) {
  alignas(Vector<T>) std::array<T, kLanes<T> > all;
  value.store_aligned(all.data());
  for (int64_t i = 0; i < kLanes<T>; ++i) {
    if (i < count) target[i] = all[i];
  }
}

#endif

}  // namespace lanes

/// Whether to skip the mask. With AVX-512 a mask costs less than a test at run time.
template <class T>
[[gnu::always_inline]] inline bool is_whole_vector(int64_t count) {
#ifdef __AVX512BW__
  if (!__builtin_constant_p(count)) return false;
#endif
  return count == kLanes<T>;
}

/// The first `count` lanes from memory, and `padding` in the others. `count` is at most `kLanes`.
template <class T>
[[gnu::always_inline]] inline Vector<T> load(const T* source, int64_t count = kLanes<T>,
                                             T padding = 0) {
  if (is_whole_vector<T>(count)) [[likely]] {
    return Vector<T>::load_unaligned(source);
  }
  return lanes::load_first(source, count, padding);
}

template <class T>
[[gnu::always_inline]] inline void store(T* target, Vector<T> value, int64_t count = kLanes<T>) {
  if (is_whole_vector<T>(count)) [[likely]] {
    value.store_unaligned(target);
  } else {
    lanes::store_first(target, value, count);
  }
}

/// Hides where a pointer came from. The compiler would otherwise keep a variable for each address
/// that follows from it in an unrolled loop, and most of them on the stack.
template <class T>
[[gnu::always_inline]] inline T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

enum class Fetch : uint8_t { ToRead, ToReadLater, ToWrite };

/// Asks once for each cache line's worth of `kCount` values.
template <int64_t kCount, Fetch kPurpose, class T>
[[gnu::always_inline]] inline void fetch(const T* values) {
  SPORELING_UNROLLED for (int64_t at = 0; at < kCount; at += 64 / sizeof(T)) {
    __builtin_prefetch(values + at, kPurpose == Fetch::ToWrite ? 1 : 0,
                       kPurpose == Fetch::ToReadLater ? 2 : 3);
  }
}

/// For a loop that streams from `source` to `target`. The processor's own fetching stops at the end
/// of each page, and falls behind a long formula.
template <class From, class To>
[[gnu::always_inline]] inline void fetch_ahead(const From* source, To* target) {
  constexpr int64_t kBytes = 2048;
  __builtin_prefetch(source + (kBytes / sizeof(From)));
  __builtin_prefetch(target + (kBytes / sizeof(To)), 1);
}

/// Calls `step(position, lanes)` for each whole vector of [0, count), then once for any rest.
template <class T, class Step>
[[gnu::always_inline, gnu::flatten]] inline void for_each_vector(int64_t count, const Step& step) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) step(i, kLanes<T>);
  if (i < count) step(i, count - i);
}

}  // namespace sporeling::cpu

#ifdef __aarch64__
// For float32, xsimd has only the estimates of 32-bit Arm, which are inexact and give NaN at the
// ends of the range.
namespace xsimd::kernel {
template <>
inline batch<float, neon64> div(const batch<float, neon64>& a, const batch<float, neon64>& b,
                                requires_arch<neon> /*arch*/) noexcept {
  return vdivq_f32(a, b);
}
template <>
inline batch<float, neon64> sqrt(const batch<float, neon64>& x,
                                 requires_arch<neon> /*arch*/) noexcept {
  return vsqrtq_f32(x);
}
}  // namespace xsimd::kernel
#endif

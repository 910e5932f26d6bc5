#pragma once

#include <cstdint>
#include <cstring>
#include <xsimd/xsimd.hpp>

#include "sporeling/devices/cpu/simd/isa.h"

namespace sporeling::cpu {

template <class T>
using Vector = xsimd::batch<T>;

template <class T>
inline constexpr int64_t kLanes = Vector<T>::size;

/// The first `count` lanes from memory, and `padding` in the others. `count` is at most `kLanes`.
template <class T>
[[gnu::always_inline]] inline Vector<T> load(const T* source, int64_t count = kLanes<T>,
                                             T padding = 0) {
  if (count == kLanes<T>) return Vector<T>::load_unaligned(source);
#ifdef __AVX512F__
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_mask_loadu_ps(_mm512_set1_ps(padding), (1U << count) - 1, source);
  }
#endif
  alignas(Vector<T>) std::array<T, kLanes<T>> lanes;
  for (int64_t i = 0; i < kLanes<T>; ++i) lanes[i] = i < count ? source[i] : padding;
  return Vector<T>::load_aligned(lanes.data());
}

template <class T>
[[gnu::always_inline]] inline void store(T* target, Vector<T> value, int64_t count = kLanes<T>) {
  if (count == kLanes<T>) return value.store_unaligned(target);
#ifdef __AVX512F__
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_mask_storeu_ps(target, (1U << count) - 1, value);
  }
#endif
  alignas(Vector<T>) std::array<T, kLanes<T>> lanes;
  value.store_aligned(lanes.data());
  std::memcpy(target, lanes.data(), count * sizeof(T));
}

/// Calls `step(position, lanes)` for each whole vector of [0, count), then once for any rest.
template <class T, class Step>
[[gnu::always_inline]] inline void for_each_vector(int64_t count, const Step& step) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) step(i, kLanes<T>);
  if (i < count) step(i, count - i);
}

}  // namespace sporeling::cpu

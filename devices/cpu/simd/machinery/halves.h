#pragma once

#include <array>
#include <concepts>

#include "sporeling/core/half.h"
#include "sporeling/devices/cpu/simd/machinery/elements.h"
#include "sporeling/devices/cpu/simd/machinery/vector.h"

// Between 16-bit floats in memory and vectors of float32.
namespace sporeling::cpu {

/// Whether this instruction set converts whole vectors, rather than lane by lane.
inline constexpr bool kConvertsHalves = kCompiledIsa != Isa::Baseline;

template <class Half>
[[gnu::noinline]] Vector<float> widen_by_lane(const Half* source, int64_t count, float padding) {
  std::array<float, kLanes<float>> wide;
  wide.fill(padding);
  for (int64_t i = 0; i < count; ++i) wide[i] = static_cast<float>(source[i]);
  return load(wide.data());
}

/// As `load`, and widens 16-bit floats.
template <class Element>
[[gnu::always_inline]] inline Vector<Wide<Element>> load_wide(const Element* source,
                                                              int64_t count = kLanes<Wide<Element>>,
                                                              Wide<Element> padding = 0) {
  if constexpr (!std::is_class_v<Element>) {
    return load(source, count, padding);
  } else {
    [[maybe_unused]] constexpr bool kIeee = std::same_as<Element, Float16>;
#if defined(__AVX512F__)
    const auto mask = static_cast<__mmask16>((1U << count) - 1);
    const __m256i bits = _mm256_maskz_loadu_epi16(mask, source);
    if constexpr (kIeee) return _mm512_mask_cvtph_ps(_mm512_set1_ps(padding), mask, bits);
    const Vector<uint32_t> words = _mm512_maskz_cvtepu16_epi32(mask, bits);
    return _mm512_mask_blend_ps(mask, _mm512_set1_ps(padding), bits_as<float>(words << 16));
#elif defined(__F16C__)
    if (count < kLanes<float>) return widen_by_lane(source, count, padding);
    const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(source));
    if constexpr (kIeee) return _mm256_cvtph_ps(bits);
    return bits_as<float>(Vector<uint32_t>(_mm256_cvtepu16_epi32(bits)) << 16);
#else
    return widen_by_lane(source, count, padding);
#endif
  }
}

template <class Half>
[[gnu::noinline]] void narrow_by_lane(Half* target, Vector<float> value, int64_t count) {
  std::array<float, kLanes<float>> wide;
  store(wide.data(), value);
  for (int64_t i = 0; i < count; ++i) target[i] = Half(wide[i]);
}

/// As `BFloat16` rounds, into the low half of each lane.
[[gnu::always_inline]] inline Vector<uint32_t> bfloat16_bits(Vector<float> value) {
  const Vector<uint32_t> word = bits_as<uint32_t>(select(isnan(value), Vector<float>(NAN), value));
  return (word + 0x7fffU + ((word >> 16) & 1U)) >> 16;
}

/// As `store`, and rounds to 16-bit floats.
template <std::floating_point T>
[[gnu::always_inline]] inline void store_narrow(T* target, Vector<T> value, int64_t count) {
  store(target, value, count);
}
template <class Half>
  requires std::is_class_v<Half>
[[gnu::always_inline]] inline void store_narrow(Half* target, Vector<float> value,
                                                int64_t count = kLanes<float>) {
  [[maybe_unused]] constexpr bool kIeee = std::same_as<Half, Float16>;
#if defined(__AVX512F__)
  const auto mask = static_cast<__mmask16>((1U << count) - 1);
  _mm256_mask_storeu_epi16(target, mask,
                           kIeee ? _mm512_maskz_cvtps_ph(mask, value, _MM_FROUND_TO_NEAREST_INT)
                                 : _mm512_maskz_cvtepi32_epi16(mask, bfloat16_bits(value)));
#elif defined(__F16C__)
  if (count < kLanes<float>) return narrow_by_lane(target, value, count);
  const __m256i words = bfloat16_bits(value);
  _mm_storeu_si128(
      reinterpret_cast<__m128i*>(target),
      kIeee ? _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)
            : _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
#else
  narrow_by_lane(target, value, count);
#endif
}

}  // namespace sporeling::cpu

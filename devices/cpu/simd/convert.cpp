#include <algorithm>
#include <cstring>

#ifdef __F16C__
#include "sporeling/devices/cpu/simd/vector.h"
#endif
#include "sporeling/devices/cpu/simd/elements.h"

namespace sporeling::cpu {
namespace {

template <class T>
constexpr bool kIsHalf = std::is_class_v<T>;

template <size_t kBytes>
void copy_loop(void* result, const void* const* operands, int64_t count) {
  std::memmove(result, operands[0], count * kBytes);
}

/// Converts as many whole vectors as the processor has an instruction for, and returns the count.
template <class To, class From>
int64_t convert_natively(To* /*to*/, const From* /*from*/, int64_t /*count*/) {
  return 0;
}

#ifdef __F16C__
int64_t convert_natively(float* to, const Float16* from, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes<float> <= count; i += kLanes<float>) {
#ifdef __AVX512F__
    _mm512_storeu_ps(to + i, _mm512_maskz_cvtph_ps(-1, _mm256_loadu_epi16(from + i)));
#else
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i));
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(halves));
#endif
  }
  return i;
}

int64_t convert_natively(Float16* to, const float* from, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes<float> <= count; i += kLanes<float>) {
#ifdef __AVX512F__
    _mm256_storeu_epi16(to + i,
                        _mm512_maskz_cvtps_ph(-1, load(from + i), _MM_FROUND_TO_NEAREST_INT));
#else
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(load(from + i), _MM_FROUND_TO_NEAREST_INT));
#endif
  }
  return i;
}
#endif

template <class To, class From>
[[gnu::noinline]] void direct_loop(void* result, const void* const* operands, int64_t count) {
  auto* to = static_cast<To*>(result);
  const auto* from = static_cast<const From*>(operands[0]);
  const int64_t done = convert_natively(to, from, count);
#pragma omp simd
  for (int64_t i = done; i < count; ++i) {
    if constexpr (kIsHalf<To>) {
      to[i].bits = To(from[i]).bits;
    } else if constexpr (kIsHalf<From>) {
      to[i] = static_cast<float>(from[i]);
    } else {
      to[i] = convert<To>(from[i]);
    }
  }
}

template <class To, class From>
constexpr Loop loop_between();

template <class To, class Middle, class From>
void two_step_loop(void* result, const void* const* operands, int64_t count) {
  alignas(64) std::array<Middle, 512> block;
  for (int64_t i = 0; i < count; i += std::ssize(block)) {
    const int64_t size = std::min(count - i, std::ssize(block));
    const void* source = static_cast<const From*>(operands[0]) + i;
    loop_between<Middle, From>()(block.data(), &source, size);
    source = block.data();
    loop_between<To, Middle>()(static_cast<To*>(result) + i, &source, size);
  }
}

/// Pairs with the same effect on bits share a loop, and rare pairs go through a common type.
template <class To, class From>
constexpr Loop loop_between() {
  constexpr bool kWraps = std::integral<To> && std::integral<From> && !std::same_as<To, bool>;
  if constexpr (std::same_as<To, From> || (kWraps && sizeof(To) == sizeof(From))) {
    return copy_loop<sizeof(To)>;
  } else if constexpr (std::same_as<From, bool>) {
    return loop_between<To, uint8_t>();
  } else if constexpr ((kIsHalf<From> && !std::same_as<To, float>) ||
                       (kIsHalf<To> && !std::same_as<From, float>)) {
    return two_step_loop<To, float, From>;
  } else if constexpr (kWraps && std::is_unsigned_v<To>) {
    return loop_between<std::make_signed_t<To>, From>();
  } else if constexpr (std::integral<From> && sizeof(From) < 4 && !std::same_as<To, int32_t> &&
                       !(std::same_as<From, uint8_t> && std::same_as<To, float>)) {
    return two_step_loop<To, int32_t, From>;
  } else if constexpr (std::same_as<From, uint32_t> && !std::same_as<To, int64_t>) {
    return two_step_loop<To, int64_t, From>;
  } else {
    return direct_loop<To, From>;
  }
}

template <class From, class... To>
constexpr std::array<Loop, kDTypeCount> kLoopsFrom = {loop_between<To, From>()...};

}  // namespace

template <>
const ConvertLoops& loops_for<ConvertLoops, kCompiledIsa>() {
  static constexpr auto kLoops = []<class... T>(std::tuple<T...>*) {
    return ConvertLoops{{kLoopsFrom<T, T...>...}};
  }(static_cast<ElementTypes*>(nullptr));
  return kLoops;
}

}  // namespace sporeling::cpu

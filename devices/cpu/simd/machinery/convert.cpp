#include <algorithm>
#include <cstring>

#include "sporeling/core/rounding.h"
#include "sporeling/devices/cpu/simd/machinery/elements.h"
#include "sporeling/devices/cpu/simd/machinery/halves.h"

namespace sporeling::cpu {
namespace {

template <class T>
constexpr bool kIsHalf = std::is_class_v<T>;

template <size_t kBytes>
void copy_loop(void* result, const void* const* operands, int64_t count) {
  std::memmove(result, operands[0], count * kBytes);
}

template <class To, class From>
[[gnu::noinline]] void direct_loop(void* result, const void* const* operands, int64_t count) {
  auto* to = static_cast<To*>(result);
  const auto* from = static_cast<const From*>(operands[0]);
  int64_t done = 0;
  if constexpr (kConvertsHalves && (kIsHalf<To> || kIsHalf<From>)) {
#pragma GCC unroll 4
    for (; done + kLanes<float> <= count; done += kLanes<float>) {
      fetch_ahead(from + done, to + done);
      if constexpr (kIsHalf<To>) {
        store_narrow(to + done, load(from + done));
      } else {
        store(to + done, load_wide(from + done));
      }
    }
  }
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

void odd_rounding_loop(void* result, const void* const* operands, int64_t count) {
  auto* to = static_cast<float*>(result);
  const auto* from = static_cast<const double*>(operands[0]);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = rounded_to_odd(from[i]);
}

template <class To, class From>
constexpr Loop loop_between();

template <class To, class Middle, class From, Loop kFirst = loop_between<Middle, From>()>
void two_step_loop(void* result, const void* const* operands, int64_t count) {
  alignas(64) std::array<Middle, 512> block;
  for (int64_t i = 0; i < count; i += std::ssize(block)) {
    const int64_t size = std::min(count - i, std::ssize(block));
    const void* source = static_cast<const From*>(operands[0]) + i;
    kFirst(block.data(), &source, size);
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
  } else if constexpr (kIsHalf<To> && std::same_as<From, double>) {
    return two_step_loop<To, float, From, odd_rounding_loop>;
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

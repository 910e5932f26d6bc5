#pragma once

#include "sporeling/devices/cpu/simd/machinery/epilogue.h"
#include "sporeling/devices/cpu/simd/machinery/math.h"

namespace sporeling::cpu {

/// Stores sums after any epilogue. `each(visit)` calls `visit(sum, target, lanes)` for all of them.
template <class T, class Each>
[[gnu::always_inline]] inline void finish(const Epilogue* epilogue, const Each& each) {
  if constexpr (std::is_floating_point_v<T>) {
    if (epilogue != nullptr && epilogue->addend != 0) {
      const int64_t distance = epilogue->addend / int64_t{sizeof(T)};
      each([&](Vector<T>& sum, T* to, int64_t lanes) { sum += load(to + distance, lanes); });
    }
    if (epilogue != nullptr && epilogue->limit == Epilogue::Limit::Relu) {
      each([](Vector<T>& sum, T* /*to*/, int64_t /*lanes*/) {
        sum = select(sum <= T{0}, Vector<T>(0), sum);
      });
    } else if (epilogue != nullptr && epilogue->limit == Epilogue::Limit::Clamp) {
      const auto low = static_cast<T>(epilogue->low);
      const auto high = static_cast<T>(epilogue->high);
      each([&](Vector<T>& sum, T* /*to*/, int64_t /*lanes*/) {
        sum = math::at_most(math::at_least(sum, low), high);
      });
    }
  }
  each([](Vector<T>& sum, T* to, int64_t lanes) { store(to, sum, lanes); });
}

}  // namespace sporeling::cpu

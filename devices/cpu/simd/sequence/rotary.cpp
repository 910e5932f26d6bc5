#include "sporeling/devices/cpu/simd/sequence/rotary.h"

#include "sporeling/devices/cpu/simd/machinery/halves.h"

namespace sporeling::cpu {
namespace {

template <class E, class T = Wide<E>>
void turn_halves(int64_t length, const E* x, const E* cos, const E* sin, E* y) {
  for_each_vector<T>(length / 2, [=](int64_t i, int64_t lanes) {
    const int64_t j = i + (length / 2);
    const auto at = [=](const E* source) { return load_wide(source, lanes); };
    store_narrow(y + i, (at(x + i) * at(cos + i)) - (at(x + j) * at(sin + i)), lanes);
    store_narrow(y + j, (at(x + j) * at(cos + j)) + (at(x + i) * at(sin + j)), lanes);
  });
}

template <class T, size_t... kLane>
[[gnu::always_inline]] inline Vector<T> turned(Vector<T> x, std::index_sequence<kLane...> all) {
  return __builtin_shufflevector((-x).data, x.data,
                                 (kLane % 2 == 0 ? kLane + 1 : all.size() + kLane - 1)...);
}

template <class E, class T = Wide<E>>
void turn_neighbours(int64_t length, const E* x, const E* cos, const E* sin, E* y) {
  for_each_vector<T>(length, [=](int64_t i, int64_t lanes) {
    const Vector<T> pairs = load_wide(x + i, lanes);
    const Vector<T> others = turned(pairs, std::make_index_sequence<kLanes<T>>());
    store_narrow(y + i, (pairs * load_wide(cos + i, lanes)) + (others * load_wide(sin + i, lanes)),
                 lanes);
  });
}

template <class E>
constexpr RotaryLoops<E> kLoops = {turn_halves<E>, turn_neighbours<E>};

}  // namespace

template <>
const RotaryLoops<Float16>& loops_for<RotaryLoops<Float16>, kCompiledIsa>() {
  return kLoops<Float16>;
}

template <>
const RotaryLoops<BFloat16>& loops_for<RotaryLoops<BFloat16>, kCompiledIsa>() {
  return kLoops<BFloat16>;
}

template <>
const RotaryLoops<float>& loops_for<RotaryLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const RotaryLoops<double>& loops_for<RotaryLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu

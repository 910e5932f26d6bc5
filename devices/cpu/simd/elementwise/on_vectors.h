#pragma once

#include <bit>

#include "sporeling/devices/cpu/simd/elementwise/elementwise.h"
#include "sporeling/devices/cpu/simd/machinery/vector.h"

// Defining an elementwise op by a formula on vectors, where the compiler would not find one.
namespace sporeling::cpu {

using Floats = Vector<float>;
using Doubles = Vector<double>;

/// For a `count` that is a multiple of the lanes.
template <class Formula, class T, class... Operands>
[[gnu::flatten, gnu::noinline]] void on_whole_vectors(T* result, int64_t count,
                                                      const Operands*... operands) {
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    (fetch_ahead(operands + i, result + i), ...);
    store(result + i, Formula()(load(operands + i)...));
  }
}

/// Unlike `for_each_vector`, this compiles the formula once: the tail is padded to a whole vector.
template <class Formula, class T, size_t... I>
void vector_loop(void* result, const void* const* operands, int64_t count) {
  auto* out = static_cast<T*>(result);
  const int64_t rest = count % kLanes<T>;
  const int64_t whole = count - rest;
  if (whole > 0) on_whole_vectors<Formula>(out, whole, static_cast<const T*>(operands[I])...);
  if (rest == 0) return;
  std::array<std::array<T, kLanes<T>>, sizeof...(I)> tails;
  (store(tails[I].data(), load(static_cast<const T*>(operands[I]) + whole, rest, T{1})), ...);
  on_whole_vectors<Formula>(tails[0].data(), kLanes<T>, tails[I].data()...);
  store(out + whole, load(tails[0].data()), rest);
}

template <class Formula, class T>
constexpr Loop kVectorLoop = []<size_t... I>(std::index_sequence<I...>) {
  return vector_loop<Formula, T, I...>;
}(std::make_index_sequence<arity_of<Formula, Vector<T>>()>());

template <class Formula, class... T>
void define_on_vectors(op::Elementwise& op, Types<T...> /*types*/, Formula /*formula*/) {
  (add_loop(op, kDTypeOf<T>, {kVectorLoop<Formula, T>, kDTypeOf<T>, Cost::Polynomial}), ...);
}

/// For a long formula that every float runs as doubles, which the driver converts in its buffers.
template <class Formula>
void define_on_doubles(op::Elementwise& op, Formula /*formula*/) {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    add_loop(op, dtype, {kVectorLoop<Formula, double>, DType::Float64, Cost::LibraryCall});
  }
}

template <class To, class From, size_t kCount>
std::array<To, kCount> converted(const std::array<From, kCount>& from) {
  std::array<To, kCount> to;
#pragma omp simd
  for (size_t i = 0; i < kCount; ++i) to[i] = static_cast<To>(from[i]);
  return to;
}

/// For float32 ops whose intermediate values need the bits of a double.
template <class Formula>
void define_float32_on_doubles(op::Elementwise& op, Formula /*formula*/) {
  constexpr auto kOnFloats = []<class... V>(V... x)
    requires(sizeof...(V) == arity_of<Formula, Doubles>())
  {
    const auto on_halves = [](const auto&... wide) {
      std::array<double, kLanes<float>> result;
      SPORELING_UNROLLED for (int64_t i = 0; i < kLanes<float>; i += kLanes<double>) {
        store(&result[i], Formula()(load(&wide[i])...));
      }
      return result;
    };
    return std::bit_cast<Floats>(converted<float>(
        on_halves(converted<double>(std::bit_cast<std::array<float, kLanes<float>>>(x))...)));
  };
  define_on_vectors(op, kFloat32, kOnFloats);
}

}  // namespace sporeling::cpu

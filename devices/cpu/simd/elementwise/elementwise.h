#pragma once

#include <utility>

#include "sporeling/devices/cpu/simd/machinery/elements.h"
#include "sporeling/ops/elementwise.h"

// How an elementwise op gets its CPU kernel: one line that names the op, the types and a formula.
namespace sporeling::cpu {

/// About how many additions one element costs, which decides when threads are worth waking.
enum class Cost : uint8_t { Arithmetic = 1, Polynomial = 4, LibraryCall = 64 };

struct TypedLoop {
  Loop run = nullptr;
  /// What it reads and writes, except that masks and the results of predicates are booleans.
  DType dtype{};
  Cost cost = Cost::Arithmetic;
};

/// Makes `loop` serve `dtype`, and the narrower dtypes of its class that have no loop of their own.
void add_loop(op::Elementwise& op, DType dtype, TypedLoop loop);
/// A shortcut for calls whose operands all have the 16-bit float `dtype`.
void add_half_loop(op::Elementwise& op, DType dtype, Loop loop);

// Each family's `add` calls `add_loop` for its ops.
struct ArithmeticLoops {
  void (*add)();
};
struct FunctionLoops {
  void (*add)();
};
struct GammaLoops {
  void (*add)();
};
struct BesselLoops {
  void (*add)();
};
void add_scalar_loops();

template <class... T>
struct Types {};
inline constexpr Types<bool> kBooleans;
inline constexpr Types<float> kFloat32;
inline constexpr Types<double> kFloat64;
inline constexpr Types<float, double> kFloats;
inline constexpr Types<int32_t, int64_t, uint64_t> kIntegers;
inline constexpr Types<int32_t, int64_t, uint64_t, float, double> kNumbers;

/// How many operands of type `T` the formula takes.
template <class Formula, class T, class... Others>
constexpr size_t arity_of() {
  if constexpr (std::invocable<Formula, T, Others...>) {
    return 1 + sizeof...(Others);
  } else {
    return arity_of<Formula, T, T, Others...>();
  }
}

/// Compilers vectorise bytes better than booleans.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool>, uint8_t, T>;

template <class Formula, class Result, class... Operands>
void element_loop(void* result, const void* const* operands, int64_t count) {
  const auto run = [=](const Operands*... operand) {
    auto* results = static_cast<Result*>(result);
#ifdef SPORELING_COMPILED_ISA
#pragma omp simd
#endif
    for (int64_t i = 0; i < count; ++i) results[i] = static_cast<Result>(Formula()(operand[i]...));
  };
  [&]<size_t... I>(std::index_sequence<I...>) {
    run(static_cast<const Operands*>(operands[I])...);
  }(std::index_sequence_for<Operands...>());
}

/// Defines `op` by a formula on single elements, which the compiler vectorises if it can.
template <Cost kCost = Cost::Arithmetic, class Formula, class... T>
void define(op::Elementwise& op, Types<T...> /*types*/, Formula /*formula*/) {
  const auto loop_of = []<class S, size_t... I>(S, std::index_sequence<I...>) -> Loop {
    constexpr bool kPredicate = std::same_as<decltype(Formula()(S(I)...)), bool>;
    return element_loop<Formula, std::conditional_t<kPredicate, uint8_t, S>, decltype(S(I))...>;
  };
  (add_loop(op, kDTypeOf<T>,
            {loop_of(Stored<T>(), std::make_index_sequence<arity_of<Formula, Stored<T>>()>()),
             kDTypeOf<T>, kCost}),
   ...);
}

}  // namespace sporeling::cpu

#include "sporeling/ops/arithmetic.h"

#include <cmath>

#include "sporeling/devices/cpu/simd/elementwise/elementwise.h"
#include "sporeling/devices/cpu/simd/machinery/halves.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/compare.h"
#include "sporeling/ops/math.h"

// The ops that cost a few instructions per element.
namespace sporeling::cpu {
namespace {

template <class T>
bool is_shift_count(T count) {
  return static_cast<std::make_unsigned_t<T>>(count) < 8 * sizeof(T);
}

template <class Formula, class... T>
void define_masked(op::Elementwise& op, Types<T...> /*types*/, Formula /*formula*/) {
  (add_loop(op, kDTypeOf<T>,
            {element_loop<Formula, T, uint8_t, T, T>, kDTypeOf<T>, Cost::Arithmetic}),
   ...);
}

/// Widens, computes and narrows one vector at a time, so that nothing passes through a buffer.
template <class Formula, class Half, size_t... I>
void half_loop(void* result, const void* const* operands, int64_t count) {
  const std::array sources = {static_cast<const Half*>(operands[I])...};
  for_each_vector<float>(count, [&](int64_t at, int64_t lanes) {
    std::array<std::array<float, kLanes<float>>, sizeof...(I)> wide;
    (store(wide[I].data(), load_wide(sources[I] + at, lanes)), ...);
#pragma omp simd
    for (int64_t i = 0; i < kLanes<float>; ++i) wide[0][i] = Formula()(wide[I][i]...);
    store_narrow(static_cast<Half*>(result) + at, load(wide[0].data()), lanes);
  });
}

/// As `define`, for an op so cheap that converting 16-bit floats apart would double its time.
template <class Formula, class... T>
void define_with_halves(op::Elementwise& op, Types<T...> types, Formula formula) {
  define(op, types, formula);
  if constexpr (kConvertsHalves) {
    [&]<size_t... I>(std::index_sequence<I...>) {
      add_half_loop(op, DType::Float16, half_loop<Formula, Float16, I...>);
      add_half_loop(op, DType::BFloat16, half_loop<Formula, BFloat16, I...>);
    }(std::make_index_sequence<arity_of<Formula, float>()>());
  }
}

void add_arithmetic() {
  define_with_halves(op::kAdd, kNumbers, [](auto a, auto b) { return a + b; });
  define_with_halves(op::kSub, kNumbers, [](auto a, auto b) { return a - b; });
  define_with_halves(op::kMul, kNumbers, [](auto a, auto b) { return a * b; });
  define_with_halves(op::kDiv, kFloats, [](auto a, auto b) { return a / b; });
  define_with_halves(op::kMaximum, kNumbers,
                     [](auto a, auto b) { return a > b || a != a ? a : b; });
  define_with_halves(op::kMinimum, kNumbers,
                     [](auto a, auto b) { return a < b || a != a ? a : b; });
  define(op::kNeg, kNumbers, [](auto x) { return -x; });
  define(op::kAbs, kFloats, [](auto x) { return std::abs(x); });
  define(op::kAbs, kIntegers, [](auto x) { return x > 0 ? x : -x; });
  define(op::kSign, kNumbers, []<class T>(T x) {
    return x > 0 ? T(1) : x < T() ? T(-1) : T(x + T());
  });
  define_with_halves(op::kSquare, kNumbers, [](auto x) { return x * x; });
  define_with_halves(op::kReciprocal, kFloats, [](auto x) { return 1 / x; });
  define_with_halves(op::kSqrt, kFloats, [](auto x) { return std::sqrt(x); });
  define(op::kRsqrt, kFloats, [](auto x) { return 1 / std::sqrt(x); });
}

void add_sign_bits() {
  constexpr auto kFlip = [](uint16_t bits) { return bits ^ 0x8000; };
  constexpr auto kClear = [](uint16_t bits) { return bits & 0x7fff; };
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    add_half_loop(op::kNeg, half, element_loop<decltype(kFlip), uint16_t, uint16_t>);
    add_half_loop(op::kAbs, half, element_loop<decltype(kClear), uint16_t, uint16_t>);
  }
}

void add_rounding() {
  define_with_halves(op::kFloor, kFloats, [](auto x) { return std::floor(x); });
  define(op::kCeil, kFloats, [](auto x) { return std::ceil(x); });
  define(op::kTrunc, kFloats, [](auto x) { return std::trunc(x); });
  define_with_halves(op::kRound, kFloats, [](auto x) { return std::rint(x); });
  define(op::kTruncDiv, kFloats, [](auto a, auto b) { return std::trunc(a / b); });
  for (op::Elementwise* rounding : {&op::kFloor, &op::kCeil, &op::kTrunc, &op::kRound}) {
    define(*rounding, kIntegers, [](auto x) { return x; });
  }
}

void add_bits() {
  constexpr Types<bool, int32_t, int64_t, uint64_t> kBits;
  constexpr auto kAnd = [](auto a, auto b) { return a & b; };
  constexpr auto kOr = [](auto a, auto b) { return a | b; };
  constexpr auto kXor = [](auto a, auto b) { return a ^ b; };
  define(op::kBitwiseAnd, kBits, kAnd);
  define(op::kBitwiseOr, kBits, kOr);
  define(op::kBitwiseXor, kBits, kXor);
  define(op::kLogicalAnd, kBooleans, kAnd);
  define(op::kLogicalOr, kBooleans, kOr);
  define(op::kLogicalXor, kBooleans, kXor);
  define(op::kLogicalNot, kBooleans, [](auto x) { return x == 0; });
  define(op::kShiftLeft, kIntegers, [](auto a, auto b) { return is_shift_count(b) ? a << b : 0; });
  define(op::kShiftRight, kIntegers, []<class T>(T a, T b) {
    return is_shift_count(b) ? a >> b : a >> ((8 * sizeof(T)) - 1) >> 1;
  });
}

void add_comparisons() {
  define(op::kEqual, kNumbers, [](auto a, auto b) { return a == b; });
  define(op::kNotEqual, kNumbers, [](auto a, auto b) { return a != b; });
  define(op::kLess, kNumbers, [](auto a, auto b) { return a < b; });
  define(op::kLessEqual, kNumbers, [](auto a, auto b) { return a <= b; });
  define(op::kGreater, kNumbers, [](auto a, auto b) { return a > b; });
  define(op::kGreaterEqual, kNumbers, [](auto a, auto b) { return a >= b; });
  define_masked(op::kWhere, kNumbers, [](auto mask, auto a, auto b) { return mask ? a : b; });
  define_masked(op::kMaskedScale, kNumbers,
                [](auto mask, auto x, auto scale) { return mask ? x * scale : 0; });
}

void add_activations() {
  define_with_halves(op::kRelu, kNumbers, [](auto x) { return x <= 0 ? 0 : x; });
  define_with_halves(op::kReluGrad, kNumbers, [](auto g, auto y) { return y <= 0 ? 0 : g; });
  define(op::kLeakyRelu, kFloats, [](auto x, auto slope) { return x > 0 ? x : x * slope; });
  define(op::kLeakyReluGrad, kFloats,
         [](auto g, auto x, auto slope) { return x > 0 ? g : g * slope; });
  define_with_halves(op::kClamp, kNumbers, []<class T>(T x, T low, T high) {
    const T raised = low > x ? low : x;
    const T inside = high < raised ? high : raised;
    if constexpr (std::floating_point<T>) return std::isunordered(low, high) ? T(NAN) : inside;
    return inside;
  });
  define(op::kClampGrad, kNumbers,
         [](auto g, auto x, auto low, auto high) { return low <= x && x <= high ? g : 0; });
  define(op::kSigmoidGrad, kFloats, [](auto g, auto y) { return g * y * (1 - y); });
  define(op::kTanhGrad, kFloats, [](auto g, auto y) { return g * (1 - (y * y)); });
  define(op::kHardSwish, kFloats, [](auto x) {
    return x <= -3 ? 0 : x >= 3 ? x : x * (x + 3) / 6;
  });
  define(op::kHardSwishGrad, kFloats, [](auto g, auto x) {
    return x <= -3 ? 0 : x >= 3 ? g : g * (x + x + 3) / 6;
  });
}

}  // namespace

template <>
const ArithmeticLoops& loops_for<ArithmeticLoops, kCompiledIsa>() {
  static constexpr ArithmeticLoops kLoops = {[] {
    add_arithmetic();
    add_sign_bits();
    add_rounding();
    add_bits();
    add_comparisons();
    add_activations();
  }};
  return kLoops;
}

}  // namespace sporeling::cpu

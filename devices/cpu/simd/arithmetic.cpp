#include "sporeling/ops/arithmetic.h"

#include <cmath>

#include "sporeling/devices/cpu/simd/elementwise.h"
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

void add_arithmetic() {
  define(op::kAdd, kNumbers, [](auto a, auto b) { return a + b; });
  define(op::kSub, kNumbers, [](auto a, auto b) { return a - b; });
  define(op::kMul, kNumbers, [](auto a, auto b) { return a * b; });
  define(op::kDiv, kFloats, [](auto a, auto b) { return a / b; });
  define(op::kMaximum, kNumbers, [](auto a, auto b) { return a > b || a != a ? a : b; });
  define(op::kMinimum, kNumbers, [](auto a, auto b) { return a < b || a != a ? a : b; });
  define(op::kNeg, kNumbers, [](auto x) { return -x; });
  define(op::kAbs, kFloats, [](auto x) { return std::abs(x); });
  define(op::kAbs, kIntegers, [](auto x) { return x > 0 ? x : -x; });
  define(op::kSign, kNumbers, []<class T>(T x) { return x > 0 ? T(1) : x < T() ? T(-1) : T(); });
  define(op::kSquare, kNumbers, [](auto x) { return x * x; });
  define(op::kReciprocal, kFloats, [](auto x) { return 1 / x; });
  define(op::kSqrt, kFloats, [](auto x) { return std::sqrt(x); });
  define(op::kRsqrt, kFloats, [](auto x) { return 1 / std::sqrt(x); });
}

void add_rounding() {
  define(op::kFloor, kFloats, [](auto x) { return std::floor(x); });
  define(op::kCeil, kFloats, [](auto x) { return std::ceil(x); });
  define(op::kTrunc, kFloats, [](auto x) { return std::trunc(x); });
  define(op::kRound, kFloats, [](auto x) { return std::rint(x); });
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
  define(op::kRelu, kNumbers, [](auto x) { return x <= 0 ? 0 : x; });
  define(op::kReluGrad, kNumbers, [](auto g, auto y) { return y <= 0 ? 0 : g; });
  define(op::kLeakyRelu, kFloats, [](auto x, auto slope) { return x > 0 ? x : x * slope; });
  define(op::kLeakyReluGrad, kFloats,
         [](auto g, auto x, auto slope) { return x > 0 ? g : g * slope; });
  define(op::kClamp, kNumbers, [](auto x, auto low, auto high) {
    const auto raised = x < low || low != low ? low : x;
    return raised > high || high != high ? high : raised;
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
    add_rounding();
    add_bits();
    add_comparisons();
    add_activations();
  }};
  return kLoops;
}

}  // namespace sporeling::cpu

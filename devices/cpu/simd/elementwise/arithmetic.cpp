#include "sporeling/ops/arithmetic.h"

#include <cmath>

#include "sporeling/devices/cpu/simd/elementwise/elementwise.h"
#include "sporeling/devices/cpu/simd/machinery/halves.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/batch_statistics.h"
#include "sporeling/ops/compare.h"
#include "sporeling/ops/fused.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/special.h"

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

void add_fused() {
  define(op::kAddcmul, kNumbers, [](auto x, auto a, auto b, auto k) { return x + (a * b * k); });
  define(op::kAddcdiv, kFloats, [](auto x, auto a, auto b, auto k) { return x + (a / b * k); });
  define(op::kLerp, kNumbers, [](auto a, auto b, auto weight) { return a + (weight * (b - a)); });
  define(op::kNormalize, kFloats, [](auto x, auto center, auto slope, auto offset) {
    return ((x - center) * slope) + offset;
  });
  define(op::kThreshold, kFloats,
         [](auto x, auto bound, auto value) { return x <= bound ? value : x; });
  define(op::kHardShrink, kFloats, [](auto x, auto bound) { return std::abs(x) <= bound ? 0 : x; });
  define(op::kSoftShrink, kFloats,
         [](auto x, auto bound) { return std::abs(x) <= bound ? 0 : x - std::copysign(bound, x); });
  define(op::kNanToNum, kFloats, [](auto x, auto nan, auto high, auto low) {
    return x != x ? nan : x == INFINITY ? high : x == -INFINITY ? low : x;
  });
  define(op::kFrac, kFloats, [](auto x) { return x - std::trunc(x); });
  define(op::kFrac, kIntegers, [](auto /*x*/) { return 0; });
  define(op::kHardSigmoid, kFloats, [](auto x) { return x <= -3 ? 0 : x >= 3 ? 1 : (x + 3) / 6; });
  define(op::kSoftsign, kFloats, []<class T>(T x) {
    return std::abs(x) == INFINITY ? std::copysign(T{1}, x) : x / (std::abs(x) + 1);
  });
  define(op::kCopySign, kFloats, [](auto x, auto y) { return std::copysign(x, y); });
  define<Cost::Polynomial>(op::kHypot, kFloat32, [](double a, double b) {
    const auto length = static_cast<float>(std::sqrt((a * a) + (b * b)));
    return std::abs(a) == INFINITY || std::abs(b) == INFINITY ? INFINITY : length;
  });
}

/// The magnitudes of floats are in the order of their bits.
template <class Bits, Bits kInfinity>
void add_next_after(DType dtype) {
  constexpr auto kNext = [](Bits x, Bits target) -> Bits {
    constexpr Bits kSign = Bits{1} << ((8 * sizeof(Bits)) - 1);
    const Bits size = x & ~kSign;
    const Bits aim = target & ~kSign;
    const Bits moved = (x ^ target) >= kSign || aim < size ? x - 1 : x + 1;
    const Bits ordinary = size == 0 ? (target & kSign) | (aim > 0) : x == target ? x : moved;
    return size > kInfinity ? x : aim > kInfinity ? target : ordinary;
  };
  add_loop(op::kNextAfter, dtype, {element_loop<decltype(kNext), Bits, Bits, Bits>, dtype});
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
    add_fused();
    add_next_after<uint16_t, 0x7c00>(DType::Float16);
    add_next_after<uint16_t, 0x7f80>(DType::BFloat16);
    add_next_after<uint32_t, 0x7f800000>(DType::Float32);
    add_next_after<uint64_t, 0x7ff0000000000000>(DType::Float64);
  }};
  return kLoops;
}

}  // namespace sporeling::cpu

#include "sporeling/devices/ascend/formula.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/loss.h"
#include "sporeling/ops/math.h"

namespace sporeling::ascend {
namespace {

using X = const Tensor&;

constexpr DTypes kNumbers = kReals | kWideIntegers;
constexpr DTypes kIeee = kReals & ~only(DType::BFloat16);
constexpr DTypes kWideReals = kFloat32 | kFloat64;
constexpr DTypes kWideNumbers = kWideReals | kWideIntegers;

template <auto formula>
Tensor unpacked(TensorSpan v) {
  if constexpr (std::invocable<decltype(formula), X>) {
    return formula(v[0]);
  } else if constexpr (std::invocable<decltype(formula), X, X>) {
    return formula(v[0], v[1]);
  } else if constexpr (std::invocable<decltype(formula), X, X, X>) {
    return formula(v[0], v[1], v[2]);
  } else {
    return formula(v[0], v[1], v[2], v[3]);
  }
}

template <auto formula>
void define(op::Elementwise& op, DTypes dtypes) {
  add_formula(op, dtypes, unpacked<formula>);
}

Shape common_shape(X a, X b) { return broadcast_shapes(acl::current_op, a.shape(), b.shape()); }

template <auto& launch, auto... options>
Tensor unary(X x) {
  const Tensor result = blank(x, x.shape());
  launch(x, options..., result);
  return result;
}

template <auto& launch, auto... options>
Tensor binary(X a, X b) {
  const Tensor result = blank(a, common_shape(a, b));
  launch(a, b, options..., result);
  return result;
}

/// Leaves the op to the CPU if CANN lacks the operator.
template <auto& launch>
void define_unary(op::Elementwise& op, DTypes dtypes) {
  if (launch.exists()) define<unary<launch>>(op, dtypes);
}

/// For the operators that scale their second operand.
template <auto& launch>
Tensor unscaled(X a, X b) {
  const Tensor result = blank(a, common_shape(a, b));
  launch(a, b, Number{1, working_dtype(a.dtype())}, result);
  return result;
}

template <auto& launch>
Tensor predicate(X a, X b) {
  const Tensor result = Tensor::empty(common_shape(a, b), DType::Bool, a.device());
  launch(a, b, result);
  return result;
}

/// For the operators that are not known to broadcast.
template <Tensor (*formula)(X, X)>
Tensor same_shapes(X a, X b) {
  const Shape shape = common_shape(a, b);
  return formula(broadcast_to(a, shape), broadcast_to(b, shape));
}

Tensor choose(X mask, X a, X b) {
  const Tensor result =
      blank(a, broadcast_shapes(acl::current_op, mask.shape(), common_shape(a, b)));
  aclnn::where(mask, a, b, result);
  return result;
}

// Gates are fully shut or open this far from 0. Stopping there spares them infinity times zero.
constexpr double kSaturated = 8192;
Tensor bounded_below(X x) { return maximum(x, -kSaturated); }
Tensor bounded(X x) { return clamp(x, -kSaturated, kSaturated); }

template <bool approximate>
Tensor gelu_value(X x) {
  return unary<aclnn::gelu, int64_t{approximate}>(bounded_below(x));
}

template <bool approximate>
Tensor gelu_gradient(X g, X x) {
  std::string form = approximate ? "tanh" : "none";
  const Tensor result = blank(g, g.shape());
  aclnn::gelu_backward(g, bounded(x), form.data(), result);
  return result;
}

/// Of integers. The card never sees the divisors 0 and -1, whose results it does not promise.
Tensor floored_quotient(X a, X b) {
  constexpr int kFlooring = 2;
  const Tensor awkward = logical_or(b == 0, b == -1);
  return binary<aclnn::div_mod, kFlooring>(a, where(awkward, 1, b)) * where(awkward, b, 1);
}

/// aclnn's own truncating mode takes int64 through float32.
Tensor truncated_quotient(X a, X b) {
  const Tensor floored = floored_quotient(a, b);
  return where(logical_and(floored < 0, floored * b != a), floored + 1, floored);
}

template <Tensor (*quotient)(X, X)>
Tensor remainder(X a, X b) {
  return where(b == 0, 0, a - (quotient(a, b) * b));
}

template <Tensor (*formula)(X)>
Tensor unless_integer(X x) {
  return is_floating(x.dtype()) ? formula(x) : clone(x);
}

Tensor round_up(X x) { return -floor(-x); }
Tensor round_inwards(X x) { return where(x < 0, ceil(x), floor(x)); }

Tensor round_to_even(X x) {
  const Tensor below = floor(x);
  const Tensor excess = x - below;
  const Tensor is_odd = floor(below * 0.5) * 2 != below;
  return where(logical_or(excess > 0.5, logical_and(excess == 0.5, is_odd)), below + 1, below);
}

Tensor log_of_one_plus(X x) {
  // The ratio undoes the rounding of the sum.
  const Tensor total = x + 1;
  const Tensor added = total - 1;
  return where(added == 0, x, log(total) * where(added == x, 1, x / added));
}

Tensor hyperbolic_cosine(X x) {
  // By halves, since exp(x) overflows before the result does.
  const Tensor root = exp(abs(x) * 0.5);
  return (root * 0.5 * root) + (0.5 / root / root);
}

void define_arithmetic() {
  define<unscaled<aclnn::add>>(op::kAdd, kNumbers);
  define<unscaled<aclnn::sub>>(op::kSub, kNumbers);
  define<binary<aclnn::mul>>(op::kMul, kNumbers);
  define<binary<aclnn::div>>(op::kDiv, kReals);
  define<binary<aclnn::pow>>(op::kPow, kReals);
  define<binary<aclnn::maximum>>(op::kMaximum, kNumbers);
  define<binary<aclnn::minimum>>(op::kMinimum, kNumbers);
  define<unary<aclnn::neg>>(op::kNeg, kNumbers);
  define<unary<aclnn::abs>>(op::kAbs, kNumbers);
  define<[](X x) { return x * x; }>(op::kSquare, kNumbers);
  define<[](X x) {
    const Tensor signs = cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
    return is_floating(x.dtype()) ? where(x == x, signs, x) : signs;
  }>(op::kSign, kNumbers);
  define<floored_quotient>(op::kFloorDiv, kWideIntegers);
  define<[](X a, X b) { return is_floating(a.dtype()) ? trunc(a / b) : truncated_quotient(a, b); }>(
      op::kTruncDiv, kWideNumbers);
  define<remainder<floored_quotient>>(op::kFloorMod, kWideIntegers);
  define<remainder<truncated_quotient>>(op::kTruncMod, kWideIntegers);
}

void define_math() {
  define<unary<aclnn::reciprocal>>(op::kReciprocal, kReals);
  define<unary<aclnn::sqrt>>(op::kSqrt, kReals);
  define<unary<aclnn::rsqrt>>(op::kRsqrt, kReals);
  define<unary<aclnn::exp>>(op::kExp, kReals);
  define<unary<aclnn::log>>(op::kLog, kReals);
  define<unary<aclnn::erf>>(op::kErf, kIeee);
  define_unary<aclnn::erfc>(op::kErfc, kIeee);
  define_unary<aclnn::erfinv>(op::kErfinv, kIeee & ~kFloat64);
  define<[](X x) { return tanh(x * 0.5) * (exp(x) + 1); }>(op::kExpm1, kFloat32);
  define<log_of_one_plus>(op::kLog1p, kWideReals);
  define<hyperbolic_cosine>(op::kCosh, kWideReals);
  define<[](X x) { return tanh(x) * cosh(x); }>(op::kSinh, kFloat32);
  define<[](X x) { return (log1p(x) - log1p(-x)) * 0.5; }>(op::kAtanh, kWideReals);
  define<unless_integer<unary<aclnn::floor>>>(op::kFloor, kNumbers);
  define<unless_integer<round_up>>(op::kCeil, kNumbers);
  define<unless_integer<round_inwards>>(op::kTrunc, kNumbers);
  define<unless_integer<round_to_even>>(op::kRound, kWideNumbers);
}

void define_trigonometry() {
  define_unary<aclnn::sin>(op::kSin, kIeee);
  define_unary<aclnn::cos>(op::kCos, kIeee);
  define_unary<aclnn::tan>(op::kTan, kIeee);
  define_unary<aclnn::asin>(op::kAsin, kIeee);
  define_unary<aclnn::acos>(op::kAcos, kIeee);
  define_unary<aclnn::atan>(op::kAtan, kIeee);
  define_unary<aclnn::asinh>(op::kAsinh, kIeee);
  define_unary<aclnn::acosh>(op::kAcosh, kIeee);
  if (aclnn::atan2.exists()) define<binary<aclnn::atan2>>(op::kAtan2, kIeee);
}

/// `a + b - times * (a & b)`, which is the inclusive or for 1 and the exclusive one for 2.
template <int times>
Tensor bits_of_either(X a, X b) {
  return a + b - (binary<aclnn::bitwise_and>(a, b) * times);
}

template <auto& on_booleans, Tensor (*on_integers)(X, X)>
void define_bitwise(op::Elementwise& op) {
  define<[](X a, X b) {
    return a.dtype() == DType::Bool ? predicate<on_booleans>(a, b) : on_integers(a, b);
  }>(op, aclnn::bitwise_and.exists() ? kBool | kWideIntegers : kBool);
}

/// The card never sees a count that is negative or past the width.
template <auto& launch, bool keeps_sign>
Tensor shift(X a, X count) {
  const Tensor safe = clamp(count, 0, (8 * item_size(a.dtype())) - 1);
  const Tensor all_out = keeps_sign ? Operand(-cast(a < 0, a.dtype())) : Operand(0);
  return where(safe == count, same_shapes<binary<launch>>(a, safe), all_out);
}

void define_bits() {
  define_bitwise<aclnn::logical_and, binary<aclnn::bitwise_and>>(op::kBitwiseAnd);
  define_bitwise<aclnn::logical_or, bits_of_either<1>>(op::kBitwiseOr);
  define_bitwise<aclnn::not_equal, bits_of_either<2>>(op::kBitwiseXor);
  if (aclnn::shift_left.exists())
    define<shift<aclnn::shift_left, false>>(op::kShiftLeft, kWideIntegers);
  if (aclnn::shift_right.exists())
    define<shift<aclnn::shift_right, true>>(op::kShiftRight, kWideIntegers);
}

void define_logic() {
  define<predicate<aclnn::equal>>(op::kEqual, kNumbers);
  define<[](X a, X b) {
    return a.dtype() == DType::Float64 ? logical_not(a == b) : predicate<aclnn::not_equal>(a, b);
  }>(op::kNotEqual, kNumbers);
  define<predicate<aclnn::less>>(op::kLess, kNumbers);
  define<predicate<aclnn::less_equal>>(op::kLessEqual, kNumbers);
  define<predicate<aclnn::greater>>(op::kGreater, kNumbers);
  define<predicate<aclnn::greater_equal>>(op::kGreaterEqual, kNumbers);
  define<predicate<aclnn::logical_and>>(op::kLogicalAnd, kBool);
  define<predicate<aclnn::logical_or>>(op::kLogicalOr, kBool);
  define<predicate<aclnn::not_equal>>(op::kLogicalXor, kBool);
  define<unary<aclnn::logical_not>>(op::kLogicalNot, kBool);
  define<choose>(op::kWhere, kNumbers | kBool);
  define<[](X mask, X x, X scale) { return where(mask, x * scale, 0); }>(op::kMaskedScale,
                                                                         kNumbers);
}

void define_activations() {
  define<[](X x) { return contains(kFloats, x.dtype()) ? unary<aclnn::relu>(x) : maximum(x, 0); }>(
      op::kRelu, kNumbers);
  // aclnnThresholdBackward would stop the gradient at a NaN.
  define<[](X g, X y) { return where(y <= 0, 0, g); }>(op::kReluGrad, kNumbers);
  define<[](X x, X slope) { return where(x > 0, x, x * slope); }>(op::kLeakyRelu, kReals);
  define<[](X g, X x, X slope) { return where(x > 0, g, g * slope); }>(op::kLeakyReluGrad, kReals);
  define<[](X x, X low, X high) { return minimum(maximum(x, low), high); }>(op::kClamp, kNumbers);
  define<[](X g, X x, X low, X high) { return where(logical_and(low <= x, x <= high), g, 0); }>(
      op::kClampGrad, kNumbers);
  define<[](X x, X alpha) { return where(x > 0, x, expm1(x) * alpha); }>(op::kElu, kFloat32);
  define<unary<aclnn::sigmoid>>(op::kSigmoid, kFloats);
  define<same_shapes<binary<aclnn::sigmoid_backward>>>(op::kSigmoidGrad, kReals);
  define<unary<aclnn::tanh>>(op::kTanh, kFloats);
  define<same_shapes<binary<aclnn::tanh_backward>>>(op::kTanhGrad, kReals);
  define<[](X x) { return relu(x) + log1p(exp(-abs(x))); }>(op::kSoftplus, kWideReals);
  define<[](X x) { return unary<aclnn::silu>(bounded_below(x)); }>(op::kSilu, kFloats);
  define<[](X g, X x) { return same_shapes<binary<aclnn::silu_backward>>(g, bounded(x)); }>(
      op::kSiluGrad, kFloats);
  define<gelu_value<false>>(op::kGelu, kFloats);
  define<gelu_value<true>>(op::kGeluTanh, kFloats);
  define<same_shapes<gelu_gradient<false>>>(op::kGeluGrad, kFloats);
  define<same_shapes<gelu_gradient<true>>>(op::kGeluTanhGrad, kFloats);
  define<[](X x) { return bounded_below(x) * (clamp(x + 3, 0, 6) / 6); }>(op::kHardSwish,
                                                                          kWideReals);
  define<[](X g, X x) { return where(x <= -3, 0, where(x >= 3, g, g * (x / 3 + 0.5))); }>(
      op::kHardSwishGrad, kWideReals);
}

Tensor smooth_l1(X x, X y, X beta) {
  const Tensor gap = abs(x - y);
  return where(gap < beta, gap * gap / (beta * 2), gap - (beta / 2));
}

Tensor logistic_loss(X x, X y) {
  // An infinite logit costs nothing if the label agrees with it.
  const Tensor error = where(x > 0, 1 - y, -y);
  return where(error == 0, 0, x * error) + log1p(exp(-abs(x)));
}

Tensor binary_cross_entropy(X x, X y) {
  return ((y - 1) * log(1 - x + op::kLeastProbability)) - (y * log(x + op::kLeastProbability));
}

void define_losses() {
  define<smooth_l1>(op::kSmoothL1, kWideReals);
  define<[](X g, X x, X y, X beta) { return g * clamp((x - y) / beta, -1, 1); }>(op::kSmoothL1Grad,
                                                                                 kWideReals);
  define<logistic_loss>(op::kLogisticLoss, kWideReals);
  define<binary_cross_entropy>(op::kBinaryCrossEntropy, kWideReals);
  define<[](X g, X x, X y) { return g * (x - y) / maximum(x * (1 - x), op::kLeastProbability); }>(
      op::kBinaryCrossEntropyGrad, kWideReals);
}

}  // namespace

const Kernels kKernels([] {
  define_arithmetic();
  define_math();
  define_trigonometry();
  define_bits();
  define_logic();
  define_activations();
  define_losses();
});

}  // namespace sporeling::ascend

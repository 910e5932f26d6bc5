#include "sporeling/ops/fused.h"

#include <cmath>
#include <numbers>

#include "sporeling/ops/activation.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"

namespace sporeling::op {
namespace {

using enum TypeRule;
using In = const Tensor&;
using std::numbers::ln2;

constexpr Reads kInputs = always(inputs_from(0));

/// The operands as tensors on one device, with at least 32 bits to a float.
Tensors as_computed(DType dtype, TensorSpan operands) {
  const auto tensor = std::ranges::find_if_not(operands, &Tensor::is_literal);
  Device& device = tensor != operands.end() ? tensor->device() : default_device();
  Tensors tensors;
  for (In x : operands) {
    tensors.push_back(x.is_literal() ? full({}, x.literal_value(), widened(dtype), device)
                                     : cast(x, widened(dtype)));
  }
  return tensors;
}

/// The op that `formula` composes.
template <class Formula, class... Operands>
constexpr Elementwise with_signature(std::string_view name, TypeRule types, Reads reads,
                                     Tensors (*gradient)(Backward&),
                                     Tensor (* /*formula*/)(Operands...)) {
  Elementwise op(name, sizeof...(Operands), types, reads, gradient);
  op.perform = [](const void* attributes, TensorSpan inputs) {
    const auto [compute, result] = *static_cast<const ElementwiseTypes*>(attributes);
    const Autocast exact(std::nullopt);
    const Tensors x = as_computed(compute, inputs);
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return Tensors{cast(Formula()(x[I]...), result)};
    }(std::index_sequence_for<Operands...>());
  };
  return op;
}

template <class Formula>
constexpr Elementwise fused(std::string_view name, TypeRule types, Formula formula, Reads reads,
                            Tensors (*gradient)(Backward&)) {
  return with_signature<Formula>(name, types, reads, gradient, +formula);
}

/// An inner value may leave the range of a 16-bit float though the gradient does not.
Tensor wide(In x) { return x.is_literal() ? x : cast(x, widened(x.dtype())); }

/// `a - b`, which is 0 between equal infinities.
Tensor gap_between(In a, In b) {
  return where(logical_and(a == b, abs(a) == INFINITY), 0, wide(a) - b);
}

Tensor add_powers(In a, In b, double log_base) {
  return maximum(a, b) + (log1p(exp(abs(gap_between(a, b)) * -log_base)) / log_base);
}

Tensors add_powers_backward(Backward& b, double log_base) {
  const Tensors x = as_computed(b.grad().dtype(), b.inputs());
  const Tensor gap = gap_between(x[0], x[1]);
  return if_needed(
      b, [&] { return sigmoid(gap * log_base) * b.grad(); },
      [&] { return sigmoid(gap * -log_base) * b.grad(); });
}

Tensor logarithm(In x, double base) {
  const Tensor result = log(x) / std::log(base);
  const Tensor whole = round(result);
  return where(pow(base, whole) == x, whole, result);
}

Tensor surprise(In x, In weight) {
  return weight * softplus(where(logical_and(weight == 0, x == -INFINITY), 0, -x));
}

Tensors addcmul_backward(Backward& b) {
  const Tensor g = wide(b.grad());
  const auto times = [&](size_t i, size_t j) { return kAddcmul(0, g, b.input(i), b.input(j)); };
  return if_needed(
      b, [&] { return b.grad(); }, [&] { return times(2, 3); }, [&] { return times(1, 3); },
      [&] { return times(1, 2); });
}

Tensors addcdiv_backward(Backward& b) {
  const Tensor g = wide(b.grad());
  const Tensor divisor = b.input(2);
  const Tensor of_dividend = kAddcdiv(0, g, divisor, b.input(3));
  return if_needed(
      b, [&] { return b.grad(); }, [&] { return of_dividend; },
      [&] { return -kAddcdiv(0, b.input(1), divisor, of_dividend); },
      [&] { return kAddcdiv(0, b.input(1), divisor, g); });
}

Tensors lerp_backward(Backward& b) {
  const Tensor g = wide(b.grad());
  return if_needed(
      b, [&] { return kLerp(g, 0, b.input(2)); }, [&] { return g * b.input(2); },
      [&] { return (wide(b.input(1)) - wide(b.input(0))) * g; });
}

Tensors hypot_backward(Backward& b) {
  const Tensors x = as_computed(b.grad().dtype(), b.inputs());
  const Tensor length = is_half(b.grad().dtype()) ? kHypot(x[0], x[1]) : b.output();
  const Tensor divisor = where(length == 0, INFINITY, length);
  return if_needed(
      b, [&] { return kAddcdiv(0, x[0], divisor, b.grad()); },
      [&] { return kAddcdiv(0, x[1], divisor, b.grad()); });
}

Tensors weighted_logistic_backward(Backward& b) {
  const Tensor x = wide(b.input(0));
  return if_needed(
      b, [&] { return kAddcmul(sigmoid(x) * b.input(2), sigmoid(-x), b.input(1), -1) * b.grad(); },
      [&] { return kWeightedLogisticLoss(x, b.grad(), 0); },
      [&] { return kWeightedLogisticLoss(x, 0, b.grad()); });
}

}  // namespace

constinit Elementwise kAddcmul = fused(
    "Addcmul", Same, [](In x, In a, In b, In scale) { return x + (a * b * scale); },
    always(inputs_from(1)), addcmul_backward);
constinit Elementwise kAddcdiv = fused(
    "Addcdiv", Float, [](In x, In a, In b, In scale) { return x + (a / b * scale); },
    always(inputs_from(1)), addcdiv_backward);
constinit Elementwise kLerp = fused(
    "Lerp", Same, [](In a, In b, In weight) { return a + (weight * (b - a)); },
    {kIn2, kIn2, kIn0 | kIn1}, lerp_backward);

// The settings of the next four get no gradient.
constinit Elementwise kThreshold = fused(
    "Threshold", FloatOnly, [](In x, In bound, In value) { return where(x <= bound, value, x); },
    always(kIn0 | kIn1),
    [](Backward& b) { return Tensors{where(b.input(0) <= b.input(1), 0, b.grad())}; });
constinit Elementwise kHardShrink = fused(
    "HardShrink", FloatOnly, [](In x, In bound) { return where(abs(x) <= bound, 0, x); }, kInputs,
    [](Backward& b) { return Tensors{where(abs(b.input(0)) <= b.input(1), 0, b.grad())}; });
constinit Elementwise kSoftShrink = fused(
    "SoftShrink", FloatOnly, [](In x, In bound) { return x - clamp(x, -bound, bound); },
    always(kOut), [](Backward& b) { return Tensors{where(b.output() == 0, 0, b.grad())}; });
constinit Elementwise kNanToNum = fused(
    "NanToNum", FloatOnly,
    [](In x, In nan, In high, In low) {
      return where(x == INFINITY, high, where(x == -INFINITY, low, where(x == x, x, nan)));
    },
    always(kIn0 | kOut),
    [](Backward& b) { return Tensors{where(b.input() == b.output(), b.grad(), 0)}; });

constinit Elementwise kWeightedLogisticLoss = fused(
    "WeightedLogisticLoss", FloatOnly,
    [](In x, In a, In b) { return surprise(x, a) + surprise(-x, b); }, kInputs,
    weighted_logistic_backward);
constinit Elementwise kFrac = fused(
    "Frac", Same, [](In x) { return x - trunc(x); }, {},
    [](Backward& b) { return Tensors{b.grad()}; });
constinit Elementwise kHardSigmoid = fused(
    "HardSigmoid", FloatOnly, [](In x) { return clamp(x + 3, 0, 6) / 6; }, kInputs,
    [](Backward& b) { return Tensors{masked_scale(abs(b.input()) < 3, b.grad(), 1.0 / 6)}; });
constinit Elementwise kSoftsign = fused(
    "Softsign", FloatOnly,
    [](In x) {
      const Tensor finite = clamp(x, -0x1p60, 0x1p60);
      return finite / (abs(finite) + 1);
    },
    kInputs, [](Backward& b) { return Tensors{b.grad() / square(abs(wide(b.input())) + 1)}; });
constinit Elementwise kCopySign = fused(
    "CopySign", Float, [](In x, In y) { return where(y + reciprocal(y) < 0, -abs(x), abs(x)); },
    always(kIn0 | kIn1),
    [](Backward& b) {
      return if_needed(
          b, [&] { return b.grad() * kCopySign(1, b.input(0)) * kCopySign(1, b.input(1)); });
    });
constinit Elementwise kHypot = fused(
    "Hypot", Float,
    [](In a, In b) {
      detail::require_floating("Hypot", "x", a);
      const Tensor larger = maximum(abs(a), abs(b));
      const Tensor unit = where(larger == 0, 1, larger);
      const Tensor is_infinite = logical_or(abs(a) == INFINITY, abs(b) == INFINITY);
      return where(is_infinite, INFINITY, unit * sqrt(square(a / unit) + square(b / unit)));
    },
    always(kIn0 | kIn1 | kOut), hypot_backward);
constinit Elementwise kLogAddExp = fused(
    "LogAddExp", Float, [](In a, In b) { return add_powers(a, b, 1); }, kInputs,
    [](Backward& b) { return add_powers_backward(b, 1); });
constinit Elementwise kLogAddExp2 = fused(
    "LogAddExp2", Float, [](In a, In b) { return add_powers(a, b, ln2); }, kInputs,
    [](Backward& b) { return add_powers_backward(b, ln2); });
constinit Elementwise kExp2 = fused(
    "Exp2", Float, [](In x) { return pow(2.0, x); }, always(kOut),
    [](Backward& b) { return Tensors{kAddcmul(0, b.grad(), b.output(), ln2)}; });
constinit Elementwise kLog2 = fused(
    "Log2", Float, [](In x) { return logarithm(x, 2); }, kInputs,
    [](Backward& b) { return Tensors{kAddcdiv(0, b.grad(), b.input(), std::numbers::log2e)}; });
constinit Elementwise kLog10 = fused(
    "Log10", Float, [](In x) { return logarithm(x, 10); }, kInputs,
    [](Backward& b) { return Tensors{kAddcdiv(0, b.grad(), b.input(), std::numbers::log10e)}; });

}  // namespace sporeling::op

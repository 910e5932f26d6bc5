#include "sporeling/ops/activation.h"

#include <numbers>

#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"

namespace sporeling::op {
namespace {

using enum TypeRule;

/// The arriving gradient, given up so that the result may take its memory.
Tensor arriving(Backward& b) {
  return !Backward::is_recorded() && b.grad().is_sole_owner() ? b.take_grad() : b.grad();
}

/// The gradient by the kernel `fused`, or by `slope` where it must be differentiated again.
template <const Elementwise& fused, Tensor (*slope)(const Tensor&)>
Tensors fused_backward(Backward& b) {
  return {Backward::is_recorded() ? b.grad() * slope(b.input()) : fused(arriving(b), b.input())};
}

Tensor silu_slope(const Tensor& x) {
  const Tensor s = sigmoid(x);
  return s * (1 + x * (1 - s));
}

Tensor gelu_slope(const Tensor& x) {
  constexpr double kRootHalf = std::numbers::sqrt2 / 2;
  const Tensor density = exp(square(x) * -0.5) * (kRootHalf * std::numbers::inv_sqrtpi);
  return erfc(x * -kRootHalf) * 0.5 + x * density;
}

Tensor gelu_tanh_slope(const Tensor& x) {
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715;
  const Tensor s = sigmoid(x * (1 + square(x) * kCubic) * kScale);
  return s + x * s * (1 - s) * (1 + square(x) * (3 * kCubic)) * kScale;
}

Tensor hard_swish_slope(const Tensor& x) { return where(x <= -3, 0, where(x < 3, x / 3 + 0.5, 1)); }

Tensors clamp_backward(Backward& b) {
  const Tensor x = b.input(0);
  const Tensor low = b.input(1);
  const Tensor high = b.input(2);
  return if_needed(
      b, [&] { return kClampGrad(b.grad(), x, low, high); },
      [&] { return where(logical_and(x < low, low <= high), b.grad(), 0); },
      [&] { return where(logical_or(x > high, low > high), b.grad(), 0); });
}

}  // namespace

constinit Elementwise kRelu("Relu", 1, Same, always(kOut), [](Backward& b) {
  return Tensors{kReluGrad(arriving(b), b.output())};
});
constinit Elementwise kReluGrad("ReluGrad", 2, Same, always(kIn1), [](Backward& b) {
  return if_needed(b, [&] { return kReluGrad(b.grad(), b.input(1)); });
});

constinit Elementwise kLeakyRelu("LeakyRelu", 2, FloatOnly, always(kIn0 | kIn1), [](Backward& b) {
  return if_needed(
      b, [&] { return kLeakyReluGrad(b.grad(), b.input(0), b.input(1)); },
      [&] { return masked_scale(b.input(0) < 0, b.grad(), b.input(0)); });
});
constinit Elementwise kLeakyReluGrad(
    "LeakyReluGrad", 3, FloatOnly, always(inputs_from(0)), [](Backward& b) {
      return if_needed(
          b, [&] { return kLeakyReluGrad(b.grad(), b.input(1), b.input(2)); },
          [] { return Tensor(); },
          [&] { return masked_scale(b.input(1) <= 0, b.grad(), b.input(0)); });
    });

constinit Elementwise kClamp("Clamp", 3, Same, always(inputs_from(0)), clamp_backward);
constinit Elementwise kClampGrad("ClampGrad", 4, Same, always(inputs_from(1)), [](Backward& b) {
  return if_needed(b, [&] { return kClampGrad(b.grad(), b.input(1), b.input(2), b.input(3)); });
});

constinit Elementwise kElu("Elu", 2, FloatOnly, always(kIn0 | kIn1), [](Backward& b) {
  const Tensor positive = b.input(0) > 0;
  const Tensor negative_part = where(positive, 0, b.input(0));
  return if_needed(
      b, [&] { return b.grad() * where(positive, 1, exp(negative_part) * b.input(1)); },
      [&] { return b.grad() * expm1(negative_part); });
});

constinit Elementwise kSigmoid("Sigmoid", 1, Float, always(kOut), [](Backward& b) {
  return Tensors{kSigmoidGrad(arriving(b), b.output())};
});
constinit Elementwise kSigmoidGrad("SigmoidGrad", 2, FloatOnly, always(kIn0 | kIn1),
                                   [](Backward& b) {
                                     return if_needed(
                                         b, [&] { return kSigmoidGrad(b.grad(), b.input(1)); },
                                         [&] {
                                           return b.grad() * b.input(0) * (1 - b.input(1) * 2);
                                         });
                                   });

constinit Elementwise kTanh("Tanh", 1, Float, always(kOut), [](Backward& b) {
  return Tensors{kTanhGrad(arriving(b), b.output())};
});
constinit Elementwise kTanhGrad("TanhGrad", 2, FloatOnly, always(kIn0 | kIn1), [](Backward& b) {
  return if_needed(
      b, [&] { return kTanhGrad(b.grad(), b.input(1)); },
      [&] { return b.grad() * b.input(0) * b.input(1) * -2; });
});

constinit Elementwise kSoftplus("Softplus", 1, FloatOnly, always(kIn0),
                                [](Backward& b) { return Tensors{b.grad() * sigmoid(b.input())}; });

constinit Elementwise kSilu("Silu", 1, FloatOnly, always(kIn0),
                            fused_backward<kSiluGrad, silu_slope>);
constinit Elementwise kGelu("Gelu", 1, FloatOnly, always(kIn0),
                            fused_backward<kGeluGrad, gelu_slope>);
constinit Elementwise kGeluTanh("GeluTanh", 1, FloatOnly, always(kIn0),
                                fused_backward<kGeluTanhGrad, gelu_tanh_slope>);
constinit Elementwise kHardSwish("HardSwish", 1, FloatOnly, always(kIn0),
                                 fused_backward<kHardSwishGrad, hard_swish_slope>);
constinit Elementwise kSiluGrad("SiluGrad", 2, FloatOnly);
constinit Elementwise kGeluGrad("GeluGrad", 2, FloatOnly);
constinit Elementwise kGeluTanhGrad("GeluTanhGrad", 2, FloatOnly);
constinit Elementwise kHardSwishGrad("HardSwishGrad", 2, FloatOnly);

}  // namespace sporeling::op

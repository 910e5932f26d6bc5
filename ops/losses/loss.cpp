#include "sporeling/ops/loss.h"

#include "sporeling/ops/activation.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"

namespace sporeling::op {
namespace {

using enum TypeRule;

Tensors smooth_l1_backward(Backward& b) {
  const Tensor x = b.input(0);
  const Tensor y = b.input(1);
  const Tensor beta = b.input(2);
  const auto slope = [&] { return clamp((x - y) / beta, -1, 1); };
  const Tensor of_x =
      Backward::is_recorded() ? b.grad() * slope() : kSmoothL1Grad(b.grad(), x, y, beta);
  return if_needed(
      b, [&] { return of_x; }, [&] { return -of_x; },
      [&] { return b.grad() * square(slope()) * -0.5; });
}

Tensors logistic_backward(Backward& b) {
  return if_needed(
      b, [&] { return (sigmoid(b.input(0)) - b.input(1)) * b.grad(); },
      [&] { return -(b.input(0) * b.grad()); });
}

Tensors cross_entropy_backward(Backward& b) {
  // The least probability is 0 as a 16-bit float.
  const auto wide = [&] { return cast(b.input(0), widened(b.grad().dtype())); };
  return if_needed(
      b,
      [&] {
        if (!Backward::is_recorded()) {
          return kBinaryCrossEntropyGrad(b.grad(), b.input(0), b.input(1));
        }
        const Tensor x = wide();
        return b.grad() * (x - b.input(1)) / maximum(x * (1 - x), kLeastProbability);
      },
      [&] {
        const Tensor x = wide();
        return b.grad() * (log(1 - x + kLeastProbability) - log(x + kLeastProbability));
      });
}

}  // namespace

constinit Elementwise kSmoothL1("SmoothL1", 3, FloatOnly, always(inputs_from(0)),
                                smooth_l1_backward);
constinit Elementwise kLogisticLoss("LogisticLoss", 2, FloatOnly, always(kIn0 | kIn1),
                                    logistic_backward);
constinit Elementwise kBinaryCrossEntropy("BinaryCrossEntropy", 2, FloatOnly, always(kIn0 | kIn1),
                                          cross_entropy_backward);
constinit Elementwise kSmoothL1Grad("SmoothL1Grad", 4, FloatOnly);
constinit Elementwise kBinaryCrossEntropyGrad("BinaryCrossEntropyGrad", 3, FloatOnly);

}  // namespace sporeling::op

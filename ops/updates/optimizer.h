#pragma once

#include "sporeling/ops/op.h"

// Updates of many weights in one call. They are not recorded, and live tapes keep the old values.
// A hyperparameter is a number or a tensor of one element, so a schedule needs no host round trip.
namespace sporeling {

/// g <- g * gradient_scale + weight_decay * w;  a <- momentum * a + gain * g;
/// w <- w - rate * (nesterov ? g + momentum * a : a)
struct MomentumOptions {
  Operand rate = 0.1;
  Operand momentum = 0.0;
  Operand gain = 1.0;
  Operand weight_decay = 0.0;
  Operand gradient_scale = 1.0;
  bool nesterov = false;
};

/// g <- g * gradient_scale + weight_decay * w;  m and v <- the moving means of g and of g * g;
/// w <- w * shrink - rate * (nesterov ? beta1 * m + (1 - beta1) * g : m) / (sqrt(v) + epsilon)
///
/// Bias correction is the caller's: `rate` takes the factor from `adam_correction`.
struct AdamOptions {
  Operand rate = 1e-3;
  Operand beta1 = 0.9;
  Operand beta2 = 0.999;
  Operand epsilon = 1e-8;
  Operand shrink = 1.0;
  Operand weight_decay = 0.0;
  Operand gradient_scale = 1.0;
  bool nesterov = false;
};

namespace op {

// The inputs are `count` floating weights, `count` of each state, `count` gradients, and then the
// hyperparameters in the order of the options. A weight, its states and its gradient have one
// shape, but each its own strides. They have one dtype, but beside a 16-bit weight each may be
// float32.

struct MomentumStep {
  static constexpr std::string_view kName = "MomentumStep";
  static constexpr bool kConstantResult = true;
  size_t count;
  bool nesterov;
  size_t overwritten() const { return 2 * count; }
  static TensorSpecs infer(TensorSpan /*inputs*/) { return {}; }
  void visit(Visitor& v) const { v("count", count)("nesterov", nesterov); }
};

struct AdamStep {
  static constexpr std::string_view kName = "AdamStep";
  static constexpr bool kConstantResult = true;
  size_t count;
  bool nesterov;
  size_t overwritten() const { return 3 * count; }
  static TensorSpecs infer(TensorSpan /*inputs*/) { return {}; }
  void visit(Visitor& v) const { v("count", count)("nesterov", nesterov); }
};

/// An `AdamStep` with a last input, the indices of the rows that the gradients hold.
struct AdamRowStep : AdamStep {
  static constexpr std::string_view kName = "AdamRowStep";
};

}  // namespace op

void momentum_step(TensorSpan weights, TensorSpan accumulators, TensorSpan gradients,
                   const MomentumOptions& options);
/// With `rows`, a vector of increasing indices, only those rows change, and a gradient has only
/// them.
void adam_step(TensorSpan weights, TensorSpan means, TensorSpan squares, TensorSpan gradients,
               const AdamOptions& options, const Tensor& rows = {});

/// The factor on the rate that undoes the bias of both means. It is a literal if both powers are.
Tensor adam_correction(const Operand& beta1_power, const Operand& beta2_power);
/// `1 - beta ** step` without cancellation: the weight that a moving mean has gathered.
Tensor gathered_share(double beta, const Tensor& step);
/// The rate and the epsilon that make `adam_step` AdamW's update number `step`, where epsilon meets
/// the root mean square after its bias has been corrected.
Tensors corrected_adam(const Tensor& step, const Operand& rate, double beta1, double beta2,
                       const Operand& epsilon);

}  // namespace sporeling

#include "sporeling/ops/optimizer.h"

#include <cmath>

#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"

namespace sporeling {
namespace {

Shape shape_of_rows(Shape shape, const Tensor& rows) {
  if (shape.empty() || rows.rank() != 1 || !is_integer(rows.dtype())) {
    fail<ValueError>(op::AdamRowStep::kName, "a vector of integers must pick rows, but got ",
                     rows.dtype(), " of shape ", rows.shape(), " for a weight of shape ", shape);
  }
  shape[0] = rows.numel();
  return shape;
}

template <class Op>
void step(TensorSpan weights, std::initializer_list<TensorSpan> states, TensorSpan gradients,
          std::initializer_list<const Tensor*> hyperparameters, bool nesterov,
          const Tensor& rows = {}) {
  const NoGrad unrecorded;
  Tensors inputs(weights.begin(), weights.end());
  const auto append = [&](std::string_view name, TensorSpan tensors, bool convert) {
    if (tensors.size() != weights.size()) {
      fail<ValueError>(Op::kName, "there must be one ", name, " for each of the ", weights.size(),
                       " weights, but got ", tensors.size());
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      detail::require_floating(Op::kName, "weight", weights[i]);
      const Shape& whole = weights[i].shape();
      if (convert && rows.defined()) {
        detail::require_shape(Op::kName, name, tensors[i], shape_of_rows(whole, rows));
      } else {
        detail::require_shape(Op::kName, name, tensors[i], whole);
      }
      const bool is_wide = tensors[i].dtype() == widened(weights[i].dtype());
      inputs.push_back(convert && !is_wide ? cast(tensors[i], weights[i].dtype()) : tensors[i]);
      if (convert && inputs.back().overlaps(weights[i])) inputs.back() = clone(inputs.back());
      if (!is_wide) detail::require_same_dtype(Op::kName, weights[i], inputs.back());
    }
  };
  for (const TensorSpan state : states) append("state", state, false);
  append("gradient", gradients, true);
  for (const Tensor* value : hyperparameters) {
    if (value->numel() != 1) {
      fail<ValueError>(Op::kName, "a hyperparameter must be one number, but got shape ",
                       value->shape());
    }
    inputs.push_back(*value);
  }
  if (rows.defined()) inputs.push_back(rows);
  Op op{};
  op.count = weights.size();
  op.nesterov = nesterov;
  detail::apply(op, inputs);
}

}  // namespace

void momentum_step(TensorSpan weights, TensorSpan accumulators, TensorSpan gradients,
                   const MomentumOptions& options) {
  const MomentumOptions& o = options;
  step<op::MomentumStep>(weights, {accumulators}, gradients,
                         {&o.rate, &o.momentum, &o.gain, &o.weight_decay, &o.gradient_scale},
                         o.nesterov);
}

void adam_step(TensorSpan weights, TensorSpan means, TensorSpan squares, TensorSpan gradients,
               const AdamOptions& options, const Tensor& rows) {
  const AdamOptions& o = options;
  (rows.defined() ? step<op::AdamRowStep>
                  : step<op::AdamStep>)(weights, {means, squares}, gradients,
                                        {&o.rate, &o.beta1, &o.beta2, &o.epsilon, &o.shrink,
                                         &o.weight_decay, &o.gradient_scale},
                                        o.nesterov, rows);
}

Tensor adam_correction(const Operand& beta1_power, const Operand& beta2_power) {
  const auto rest = [](const Tensor& power) { return 1 - power.literal_value().as<double>(); };
  const Operand first = beta1_power.is_literal() ? Operand(rest(beta1_power)) : 1 - beta1_power;
  const Operand second =
      beta2_power.is_literal() ? Operand(std::sqrt(rest(beta2_power))) : pow(1 - beta2_power, 0.5);
  if (!first.is_literal() || !second.is_literal()) return detail::cheap_reshape(second / first, {});
  return Operand(std::sqrt(rest(beta2_power)) / rest(beta1_power));
}

Tensor gathered_share(double beta, const Tensor& step) { return -expm1(step * std::log(beta)); }

Tensors corrected_adam(const Tensor& step, const Operand& rate, double beta1, double beta2,
                       const Operand& epsilon) {
  const Tensor root = sqrt(gathered_share(beta2, step));
  return {rate * root / gathered_share(beta1, step), epsilon * root};
}

}  // namespace sporeling

#include "sporeling/ops/recurrent.h"

#include "sporeling/autograd/query.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/view.h"

namespace sporeling {
namespace {

Tensor composed_step(const Tensor& from_x, const Tensor& from_h, const Tensor& c) {
  const Tensors gates = split(from_x + from_h, Dims(4, c.size(1)), 1);
  const Tensor next = sigmoid(gates[1]) * c + sigmoid(gates[0]) * tanh(gates[2]);
  return stack(std::array{sigmoid(gates[3]) * tanh(next), next});
}

}  // namespace

TensorSpecs op::LstmStep::infer(TensorSpan inputs) {
  const Tensor& c = inputs[2];
  return {{{2, c.size(0), c.size(1)}, c.dtype()}};
}

Tensors op::LstmStep::backward(Backward& b) {
  Tensors inputs = b.inputs();
  if (!Backward::is_recorded()) {
    inputs.push_back(b.grad());
    const Tensors gradients = detail::apply(LstmStepGrad{}, inputs);
    return {gradients[0], gradients[0], gradients[1]};
  }
  autograd::Query query;
  for (Tensor& input : inputs) input = query.add_argument(input);
  const Tensor state = composed_step(inputs[0], inputs[1], inputs[2]);
  query.finish({&state, 1});
  return query.gradients({&b.grad(), 1});
}

Tensor lstm_step(const Tensor& from_x, const Tensor& from_h, const Tensor& c) {
  constexpr std::string_view kOp = "LSTM";
  if (c.rank() != 2) fail<ValueError>(kOp, "'c' must be a matrix, but got shape ", c.shape());
  for (const Tensor* gates : {&from_x, &from_h}) {
    detail::require_floating(kOp, "gates", *gates);
    detail::require_shape(kOp, "gates", *gates, {c.size(0), 4 * c.size(1)});
  }
  const bool fused = detail::has_kernel<op::LstmStep>(c.device()) && from_x.dtype() == c.dtype() &&
                     from_h.dtype() == c.dtype();
  return fused ? detail::compute(op::LstmStep{}, {from_x, from_h, c})
               : composed_step(from_x, from_h, c);
}

}  // namespace sporeling

#include "sporeling/ops/grad.h"

#include "sporeling/ops/op.h"

namespace sporeling {
namespace detail {

Differentiation::Differentiation(std::initializer_list<const Tensor*> arguments,
                                 const Dims& positions, TensorSpan weights)
    : weight_count_(weights.size()) {
  for (const Tensor& weight : weights) query_.add_weight(weight);
  for (const Tensor* given : arguments) arguments_.push_back(given != nullptr ? *given : Tensor());
  for (const int64_t position : positions) {
    if (position < 0 || position >= std::ssize(arguments_)) {
      fail<IndexError>("grad", "'grad_position' must name one of the ", arguments_.size(),
                       " arguments, but got ", position);
    }
    if (std::ranges::count(positions, position) > 1) {
      fail<ValueError>("grad", "'grad_position' must not repeat, but got ", positions);
    }
    if (!arguments_[position].defined()) {
      fail<TypeError>("grad", "'grad_position' must name a tensor, but argument ", position,
                      " holds none");
    }
    arguments_[position] = query_.add_argument(arguments_[position]);
  }
}

Gradients Differentiation::finish(TensorSpan outputs, std::optional<TensorSpan> sens) {
  if (sens && sens->size() != outputs.size()) {
    fail<ValueError>("grad", "'sens' needs one gradient for each of the ", outputs.size(),
                     " outputs, but got ", sens->size());
  }
  query_.finish(outputs);
  const Tensors all = query_.gradients(sens.value_or(TensorSpan()));
  const Tensor* first_input = all.begin() + weight_count_;
  return {.inputs = Tensors(first_input, all.end()), .weights = Tensors(all.begin(), first_input)};
}

Tensors attach_bprop(std::string_view name, TensorSpan inputs, TensorSpan outputs,
                     std::function<Tensors(TensorSpan, Tensors, Tensors)> bprop) {
  name = interned(name);
  const auto rule = [name, bprop = std::move(bprop)](autograd::Backward& b) {
    Tensors out;
    Tensors dout;
    for (size_t i = 0; i < b.output_count(); ++i) {
      out.push_back(b.output(i));
      dout.push_back(b.grad(i));
    }
    Tensors gradients = bprop(b.inputs(), std::move(out), std::move(dout));
    if (gradients.size() != b.input_count()) {
      fail<TypeError>(name, "'bprop' must return one gradient for each of the ", b.input_count(),
                      " inputs, but got ", gradients.size());
    }
    return gradients;
  };
  return autograd::attach_rule(name, inputs, outputs, rule);
}

}  // namespace detail

Dims GradOperation::positions(std::initializer_list<bool> is_tensor) const {
  Dims found;
  for (int64_t i = 0; i < std::ssize(is_tensor); ++i) {
    if (is_tensor.begin()[i] && (get_all || (!get_by_list && found.empty()))) found.push_back(i);
  }
  return found;
}

void GradOperation::refuse_call() const {
  fail<TypeError>("GradOperation", "the arguments must be those of the function",
                  sens_param ? ", and then the gradient of its outputs" : "", ", but got others");
}

}  // namespace sporeling

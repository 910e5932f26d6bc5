#include "sporeling/ops/complex_forms.h"

#include <map>

#include "sporeling/autograd/query.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/border.h"
#include "sporeling/ops/complex.h"
#include "sporeling/ops/fused.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/scan.h"

namespace sporeling::detail {
namespace {

// Elementwise ops.

/// The operands as tensors of the one dtype that they promote to.
Tensors promoted(std::string_view op, TensorSpan operands) {
  const DType dtype = result_type(op, operands);
  const auto tensor = std::ranges::find_if_not(operands, &Tensor::is_literal);
  Device& device = tensor != operands.end() ? tensor->device() : default_device();
  Tensors tensors;
  for (const Tensor& x : operands) {
    tensors.push_back(x.is_literal() ? full({}, x.literal_value(), dtype, device) : cast(x, dtype));
  }
  return tensors;
}

Tensors pairs_of(TensorSpan tensors) {
  Tensors pairs;
  for (const Tensor& z : tensors) pairs.push_back(view_as_real(z));
  return pairs;
}

/// Unrecorded.
Tensor map_values(const op::Elementwise& op, TensorSpan operands, const Shape& shape) {
  const NoGrad unrecorded;
  Tensors pairs;
  for (const Tensor& z : operands) pairs.push_back(view_as_real(broadcast_to(z, shape)));
  return view_as_complex(apply(op::ComplexMap{&op}, pairs)[0]);
}

Tensor magnitude(const Tensor& z) {
  const Tensor constant = stop_gradient(z);
  const Tensor result = op::kHypot(real(constant), imag(constant));
  return autograd::attach_rule(op::kAbs.name, {&z, 1}, {&result, 1}, op::kAbs.backward,
                               op::kAbs.reads)[0];
}

Tensor direction(const Tensor& z) {
  const Tensor length = magnitude(z);
  return view_as_complex(view_as_real(z) / unsqueeze(where(length == 0, 1, length), -1));
}

Tensor analytic(const op::Elementwise& op, TensorSpan operands, const Shape& shape) {
  const Tensor result = map_values(op, operands, shape);
  // The op's own rule multiplies by the derivative, where this needs the derivative's conjugate.
  const auto rule = [backward = op.backward](Backward& b) {
    b.replace_grad(conj(b.grad()));
    Tensors gradients = backward(b);
    for (Tensor& gradient : gradients) {
      if (gradient.defined()) gradient = conj(gradient);
    }
    return gradients;
  };
  return autograd::attach_rule(op.name, operands, {&result, 1}, rule, op.reads)[0];
}

Tensor elementwise_form(const op::Elementwise& op, TensorSpan inputs, const Shape& shape) {
  if (op.types == op::TypeRule::Logical) {
    Tensors truths;
    for (const Tensor& x : inputs) truths.push_back(is_complex(x.dtype()) ? x != 0 : x);
    return op.run(truths);
  }
  if (&op == &op::kWhere) {
    const Tensors choices = pairs_of(promoted(op.name, inputs.subspan(1)));
    const Tensor mask = inputs[0].is_literal() ? inputs[0] : unsqueeze(inputs[0], -1);
    return view_as_complex(where(mask, choices[0], choices[1]));
  }
  if ((&op == &op::kMul || &op == &op::kDiv) && !inputs[0].is_literal() &&
      !is_complex(inputs[1].dtype())) {
    const Tensor factor = inputs[1].is_literal() ? inputs[1] : unsqueeze(inputs[1], -1);
    return view_as_complex(op(view_as_real(inputs[0]), factor));
  }
  const Tensors operands = promoted(op.name, inputs);
  if (op.perform != nullptr) {
    const op::ElementwiseTypes types = {operands[0].dtype(), operands[0].dtype()};
    return op.perform(&types, operands)[0];
  }
  if (&op == &op::kAdd || &op == &op::kSub || &op == &op::kNeg) {
    return view_as_complex(op.run(pairs_of(operands)));
  }
  if (&op == &op::kEqual) return all(op.run(pairs_of(operands)), {-1});
  if (&op == &op::kNotEqual) return any(op.run(pairs_of(operands)), {-1});
  if (&op == &op::kAbs) return magnitude(operands[0]);
  if (&op == &op::kSign) return direction(operands[0]);
  if (op.backward == nullptr) refuse_complex(op.name, operands[0].dtype());
  return analytic(op, operands, shape);
}

// The other ops. Their axes count from the front, so they name the same axes of the pairs.

/// For an op that treats the two parts alike.
template <class Op>
Tensor partwise(const Op& op, TensorSpan inputs) {
  return view_as_complex(apply(op, pairs_of(inputs))[0]);
}

template <class Op>
Tensor partwise_reduction(const Op& op, TensorSpan inputs) {
  return op.axes.empty() ? clone(inputs[0]) : partwise(op, inputs);
}

Tensor cast_form(const op::Cast& op, TensorSpan inputs) {
  if (op.dtype == DType::Bool) return inputs[0] != 0;
  if (!is_complex(op.dtype)) {
    fail<TypeError>(op::Cast::kName, "an op that computes in ", op.dtype, " needs real values, ",
                    "but got ", inputs[0].dtype(), ". Take real() or abs() first");
  }
  return partwise(op::Cast{part_type(op.dtype), op.row_major}, inputs);
}

Tensor copy_form(const op::Copy& /*op*/, TensorSpan inputs) {
  const Tensor& target = inputs[0];
  const Tensor& value = inputs[1];
  if (!is_complex(target.dtype())) {
    fail<TypeError>(op::Copy::kName, "a value that is written to a tensor of ", target.dtype(),
                    " must be real, but got ", value.dtype());
  }
  if (value.is_literal()) {
    copy_into(real(target), value.literal_value().real());
    copy_into(imag(target), value.literal_value().imag());
  } else {
    copy_into(view_as_real(target), view_as_real(cast(value, target.dtype())));
  }
  return {};
}

/// `inputs` for a gather or a scatter of pairs. The first `values` of them are not indices.
Tensors indexed_pairs(TensorSpan inputs, size_t values, Indexing indexing) {
  Tensors pairs = pairs_of(inputs.first(values));
  for (const Tensor& index : inputs.subspan(values)) {
    Shape shape = index.shape();
    shape.push_back(2);
    pairs.push_back(indexing.along ? broadcast_to(unsqueeze(index, -1), shape) : index);
  }
  return pairs;
}

Tensor gather_form(const op::Gather& op, TensorSpan inputs) {
  return view_as_complex(apply(op, indexed_pairs(inputs, 1, op.indexing))[0]);
}

Tensor scatter_form(const op::Scatter& op, TensorSpan inputs) {
  if (op.mode != ScatterMode::Assign && op.mode != ScatterMode::Add) {
    refuse_complex(op::Scatter::kName, inputs[0].dtype());
  }
  apply(op, indexed_pairs(inputs, 2, op.indexing));
  return {};
}

Tensor matmul_form(const op::MatMul& op, TensorSpan inputs) {
  const auto product = [&](auto left_part, auto right_part) {
    return compute(op, {left_part(inputs[0]), right_part(inputs[1])});
  };
  const Tensor result = make_complex(product(real, real) - product(imag, imag),
                                     product(real, imag) + product(imag, real));
  return inputs.size() > 2 ? result + inputs[2] : result;
}

/// By doubling the length of the run that each element is the product of.
Tensor cumprod_form(const op::CumProd& op, TensorSpan inputs) {
  Tensor z = clone(inputs[0]);
  for (int64_t run = 1; run < z.size(op.axis); run *= 2) {
    const int64_t rest = z.size(op.axis) - run;
    const Tensor longer = narrow(z, op.axis, 0, rest) * narrow(z, op.axis, run, rest);
    z = concat(std::array{narrow(z, op.axis, 0, run), longer}, op.axis);
  }
  return z;
}

/// By multiplying the two halves of an axis until one element is left.
Tensor prod_form(const op::Prod& op, TensorSpan inputs) {
  Tensor z = clone(inputs[0]);
  const Shape shape = op.infer(inputs)[0].shape;
  if (z.numel() == 0) return ones(shape, z.dtype(), z.device());
  for (const int64_t axis : op.axes) {
    while (const int64_t half = z.size(axis) / 2) {
      const Tensors parts = split(z, {half, half, z.size(axis) % 2}, axis);
      z = concat(std::array{parts[0] * parts[1], parts[2]}, axis);
    }
  }
  return detail::cheap_reshape(z, shape);
}

/// Gives the result, or an undefined tensor for an op that overwrites its input.
using Form = std::function<Tensor(const void* attributes, TensorSpan inputs)>;

template <class Op>
std::pair<const OpDef*, Form> entry(Tensor (*form)(const Op&, TensorSpan)) {
  return {&definition<Op>, [form](const void* attributes, TensorSpan inputs) {
            return form(*static_cast<const Op*>(attributes), inputs);
          }};
}

const std::map<const OpDef*, Form>& forms() {
  static const auto* const kForms = new std::map<const OpDef*, Form>{
      entry(partwise<op::Concat>),
      entry(partwise<op::Flip>),
      entry(partwise<op::CumSum>),
      entry(partwise_reduction<op::Sum>),
      entry(partwise_reduction<op::Mean>),
      entry(+[](const op::PadWithBorders& op, TensorSpan inputs) { return op.compose(inputs)[0]; }),
      entry(cast_form),
      entry(copy_form),
      entry(gather_form),
      entry(scatter_form),
      entry(matmul_form),
      entry(cumprod_form),
      entry(prod_form),
  };
  return *kForms;
}

}  // namespace

Tensors apply_complex(const OpDef& op, const void* attributes, TensorSpan inputs,
                      const Tensor* destination) {
  // No complex dtype has 16-bit parts.
  const Autocast exact(std::nullopt);
  // First, so that an error speaks of the caller's shapes and not of the pairs'.
  const TensorSpecs specs = op.infer(op.name, attributes, inputs);
  if (op.kind == OpKind::Elementwise) {
    const auto& elementwise = static_cast<const op::Elementwise&>(op);
    if (destination == nullptr) {
      return {without_base(elementwise_form(elementwise, inputs, specs[0].shape))};
    }
    const NoGrad unrecorded;
    copy_into(*destination, elementwise_form(elementwise, inputs, specs[0].shape));
    return {*destination};
  }
  const auto form = forms().find(&op);
  if (form == forms().end()) {
    refuse_complex(op.name, std::ranges::max(inputs, {}, &Tensor::dtype).dtype());
  }
  return {without_base(form->second(attributes, inputs))};
}

void refuse_complex(std::string_view op, DType dtype) {
  fail<TypeError>(op, "the inputs must be real, but got ", dtype);
}

}  // namespace sporeling::detail

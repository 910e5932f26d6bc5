#include "sporeling/ops/elementwise.h"

#include "sporeling/ops/autocast.h"
#include "sporeling/ops/visible.h"

namespace sporeling {
namespace {

using op::ElementwiseTypes;
using op::TypeRule;

int class_of(DType dtype) { return is_floating(dtype) ? 2 : static_cast<int>(is_integer(dtype)); }

/// `value` as an element of `dtype` would hold it.
Scalar rounded(const Scalar& value, DType dtype) {
  alignas(8) std::array<std::byte, 8> element{};
  value.store(element.data(), dtype);
  return Scalar::load(element.data(), dtype);
}

/// A dtype in which integers compare exactly with the literals among `operands`.
DType comparison_type(DType promoted, TensorSpan operands) {
  const auto is_float_tensor = [](const Tensor& x) {
    return !x.is_literal() && is_floating(x.dtype());
  };
  if (std::ranges::any_of(operands, is_float_tensor)) return promoted;
  for (const Tensor& x : operands) {
    if (!x.is_literal()) continue;
    if (is_floating(x.dtype())) return DType::Float64;
    if (rounded(x.literal_value(), promoted).as<double>() != x.literal_value().as<double>()) {
      const bool past_int64 = promoted == DType::UInt64 || x.dtype() == DType::UInt64;
      return past_int64 ? DType::Float64 : DType::Int64;
    }
  }
  return promoted;
}

[[gnu::noinline]] ElementwiseTypes promoted_types(const op::Elementwise& op, TensorSpan inputs) {
  if (op.types == TypeRule::Logical) return {DType::Bool, DType::Bool};
  if (op.types == TypeRule::Select) {
    if (inputs[0].dtype() != DType::Bool) {
      fail<TypeError>(op.name, "the mask must have dtype Bool, but got ", inputs[0].dtype());
    }
    inputs = inputs.subspan(1);
  }
  DType dtype = result_type(op.name, inputs);
  if (is_complex(dtype)) [[unlikely]] {
    return {dtype, dtype};
  }
  if (op.types == TypeRule::Predicate) return {comparison_type(dtype, inputs), DType::Bool};
  if (op.types == TypeRule::Integer && is_floating(dtype)) {
    fail<TypeError>(op.name, "the inputs must be integers or booleans, but got ", dtype);
  }
  if (op.types == TypeRule::FloatOnly) detail::require_floating(op.name, "x", inputs[0]);
  if (!is_floating(dtype)) {
    const bool floats = op.types == TypeRule::Float || op.types == TypeRule::Quotient;
    if (!floats) return {dtype, dtype};
    dtype = DType::Float32;
  } else if ((op.types == TypeRule::Product || op.types == TypeRule::Quotient) &&
             (inputs[0].rank() == 0) != (inputs[1].rank() == 0)) {
    const DType shaped = inputs[inputs[0].rank() == 0 ? 1 : 0].dtype();
    if (is_floating(shaped) && shaped != dtype && !detail::autocast_type(op.name, inputs)) {
      return {widened(shaped), shaped};
    }
  }
  if (detail::mode().autocast) dtype = detail::autocast_type(op.name, inputs).value_or(dtype);
  return {dtype, dtype};
}

/// Most calls are arithmetic on floats of one dtype, which no rule changes.
ElementwiseTypes types_of(const op::Elementwise& op, TensorSpan inputs) {
  const DType dtype = inputs[0].dtype();
  const bool is_arithmetic = op.types != TypeRule::Logical && op.types != TypeRule::Select &&
                             op.types != TypeRule::Predicate && op.types != TypeRule::Integer;
  const bool is_uniform =
      inputs.size() <= 2 && inputs.back().dtype() == dtype && !inputs[0].is_literal();
  if (is_uniform && is_arithmetic && is_floating(dtype) && !detail::mode().autocast) {
    return {dtype, dtype};
  }
  return promoted_types(op, inputs);
}

bool is_unwatched(const detail::Mode& mode) {
  return mode.tape == nullptr && mode.interpreters == nullptr && mode.observer == nullptr;
}

/// An input whose memory can hold the result, or null.
const Tensor* find_donor(TensorSpan inputs, DType result) {
  if (!is_unwatched(detail::mode()) || is_complex(result)) return nullptr;
  for (const Tensor& x : inputs) {
    const auto follows = [&](const Tensor& other) {
      return broadcasts_to(other.shape(), x.shape()) &&
             (other.numel() < x.numel() || other.strides() == x.strides());
    };
    // Other devices may not write a result over an operand, and would have to copy it there.
    if (x.dtype() == result && x.is_sole_owner() && x.device().is_cpu() &&
        std::ranges::all_of(inputs, follows)) {
      // Under NoGrad it may still stand for a variable, which the result does not.
      x.impl()->mark = {};
      x.impl()->base = {};
      x.impl()->spares_source = false;
      return &x;
    }
  }
  return nullptr;
}

}  // namespace

DType result_type(std::string_view op, TensorSpan operands) {
  DType tensors = DType::Bool;
  DType literals = DType::Bool;
  for (const Tensor& x : operands) {
    if (x.is_literal()) {
      literals = std::max(literals, x.dtype() == DType::Float64 ? DType::Float32 : x.dtype());
    } else if (x.dtype() != tensors) {
      tensors = tensors == DType::Bool ? x.dtype() : promote(op, tensors, x.dtype());
    }
  }
  if (is_complex(std::max(literals, tensors))) [[unlikely]] {
    return complex_type(tensors);
  }
  return class_of(literals) > class_of(tensors) ? literals : tensors;
}

namespace op {

TensorSpecs Elementwise::infer_result(std::string_view name, const void* attributes,
                                      TensorSpan inputs) {
  TensorSpecs specs;
  specs.push_back({{}, static_cast<const ElementwiseTypes*>(attributes)->result});
  Shape& shape = specs[0].shape;
  shape.append(inputs[0].shape().begin(), inputs[0].shape().end());
  for (const Tensor& x : inputs.subspan(1)) {
    if (x.rank() > 0 && x.shape() != shape) shape = broadcast_shapes(name, shape, x.shape());
  }
  return specs;
}

void Elementwise::visit_types(const void* attributes, Visitor& v) {
  const auto& [compute, result] = *static_cast<const ElementwiseTypes*>(attributes);
  v("compute", compute)("result", result);
}

autograd::Rule Elementwise::bind_backward(const OpDef& op, const void* /*attributes*/) {
  return static_cast<const Elementwise&>(op).backward;
}

Tensor Elementwise::run(TensorSpan inputs, bool expiring) const {
  const ElementwiseTypes dtypes = types_of(*this, inputs);
  if (types == TypeRule::Predicate && is_half(dtypes.compute)) [[unlikely]] {
    // Kernels compare in float32, where a float16 0.1 would differ from the literal 0.1.
    Tensors operands;
    for (const Tensor& x : inputs) {
      operands.push_back(x.is_literal() ? Operand(rounded(x.literal_value(), dtypes.compute)) : x);
    }
    return std::move(detail::apply(*this, &dtypes, operands)[0]);
  }
  const Tensor* donor = expiring ? find_donor(inputs, dtypes.result) : nullptr;
  return std::move(detail::apply(*this, &dtypes, inputs, donor)[0]);
}

void Elementwise::run_into(const Tensor& destination, TensorSpan inputs) const {
  const ElementwiseTypes dtypes = {types_of(*this, inputs).compute, destination.dtype()};
  detail::apply(*this, &dtypes, inputs, &destination);
}

bool Elementwise::try_update(const Tensor& target, const Tensor& other) const {
  const detail::Mode& mode = detail::mode();
  detail::settle(target);
  const std::array inputs = {target, other};
  const bool direct = is_unwatched(mode) && !mode.autocast && target.device().is_cpu() &&
                      !target.repeats_elements() && broadcasts_to(other.shape(), target.shape()) &&
                      !other.overlaps(target) && types_of(*this, inputs).result == target.dtype();
  if (direct) run_into(target, inputs);
  return direct;
}

std::vector<const Elementwise*> elementwise_ops() {
  std::vector<const Elementwise*> ops;
  for (const OpKey* key : registered_ops()) {
    const auto* op = static_cast<const detail::OpDef*>(key);
    if (op->kind == OpKind::Elementwise) ops.push_back(static_cast<const Elementwise*>(op));
  }
  return ops;
}

}  // namespace op
}  // namespace sporeling

#include "sporeling/devices/ascend/formula.h"

#include <optional>

#include "sporeling/devices/ascend/card.h"

namespace sporeling::ascend {
namespace {

struct Formula {
  DTypes dtypes;
  Tensor (*evaluate)(TensorSpan operands);
};

bool holds_exactly(DType dtype, const Scalar& value) {
  uint64_t bits = 0;
  value.store(&bits, dtype);
  return Scalar::load(&bits, dtype).as<double>() == value.as<double>();
}

std::optional<DType> dtype_for(const KernelCall& call) {
  const DTypes dtypes = static_cast<const Formula*>(call.kernel_data)->dtypes;
  DType dtype = static_cast<const op::ElementwiseTypes*>(call.attributes)->compute;
  const auto would_change = [&](const Tensor& x) {
    return x.is_literal() && !holds_exactly(dtype, x.literal_value());
  };
  if (!contains(dtypes, dtype) ||
      (dtype != DType::Bool && std::ranges::any_of(call.inputs, would_change))) {
    dtype = working_dtype(dtype);
  }
  return contains(dtypes, dtype) ? std::optional(dtype) : std::nullopt;
}

bool accepts(const KernelCall& call) {
  const auto is_computable = [](const Tensor& x) {
    return x.is_literal() || contains(kComputable, x.dtype());
  };
  return dtype_for(call) && has_supported_ranks(call) &&
         contains(kComputable, call.specs[0].dtype) &&
         std::ranges::all_of(call.inputs, is_computable);
}

template <bool masked>
void run(KernelCall& call) {
  const InKernel scope(call.op);
  const DType common = *dtype_for(call);
  Tensors operands;
  for (const Tensor& x : call.inputs) {
    const DType dtype = masked && operands.empty() ? DType::Bool : common;
    // Always a tensor: the operators that take a number lose the low bits of integers.
    operands.push_back(x.is_literal()
                           ? static_cast<Card&>(call.device).constant(x.literal_value(), dtype)
                           : cast(x, dtype));
  }
  const Tensor result = static_cast<const Formula*>(call.kernel_data)->evaluate(operands);
  if (call.outputs.empty()) return deliver(call, result);
  copy_into(call.outputs[0], result);
}

}  // namespace

void add_formula(op::Elementwise& op, DTypes dtypes, Tensor (*evaluate)(TensorSpan)) {
  register_kernel(op, DeviceKind::Ascend,
                  {.run = op.types == op::TypeRule::Select ? run<true> : run<false>,
                   .accepts = accepts,
                   .data = new Formula{dtypes, evaluate}});
}

}  // namespace sporeling::ascend

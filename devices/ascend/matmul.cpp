#include "sporeling/devices/ascend/kernels.h"

namespace sporeling::ascend {
namespace {

void run_matmul(const op::MatMul& op, KernelCall& call) {
  const Tensor a = op.transpose_a ? transpose(call.inputs[0]) : call.inputs[0];
  const Tensor b = op.transpose_b ? transpose(call.inputs[1]) : call.inputs[1];
  const Tensor bias = call.inputs.size() > 2 ? call.inputs[2] : Tensor();
  const Tensor result = call.allocate();
  if (a.size(-1) == 0) return copy_into(result, bias.defined() ? Operand(bias) : 0);

  if (b.rank() > 2) {
    aclnn::batch_matmul(flatten(a, 0, -3), flatten(b, 0, -3), flatten(result, 0, -3),
                        aclnn::kKeepDType);
    if (bias.defined()) detail::add_into(result, bias);
  } else if (bias.defined()) {
    const Number one{1, DType::Float32};
    aclnn::addmm(bias, flatten(a, 0, -2), b, one, one, flatten(result, 0, -2), aclnn::kKeepDType);
  } else {
    aclnn::mm(flatten(a, 0, -2), b, flatten(result, 0, -2), aclnn::kKeepDType);
  }
}

}  // namespace

void register_matmul() { add_kernel<op::MatMul, run_matmul, kFloats>(); }

}  // namespace sporeling::ascend

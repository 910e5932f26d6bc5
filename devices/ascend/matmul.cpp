#include "sporeling/ops/matmul.h"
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
    aclnn::batch_matmul(detail::cheap_flatten(a, 0, -3), detail::cheap_flatten(b, 0, -3),
                        detail::cheap_flatten(result, 0, -3), aclnn::kKeepDType);
    if (bias.defined()) detail::add_into(result, bias);
  } else if (bias.defined()) {
    const Number one{1, DType::Float32};
    aclnn::addmm(bias, detail::cheap_flatten(a, 0, -2), b, one, one,
                 detail::cheap_flatten(result, 0, -2), aclnn::kKeepDType);
  } else {
    aclnn::mm(detail::cheap_flatten(a, 0, -2), b, detail::cheap_flatten(result, 0, -2),
              aclnn::kKeepDType);
  }
}

}  // namespace

const Kernels kKernels([] { add_kernel<op::MatMul, run_matmul, kFloats>(); });

}  // namespace sporeling::ascend

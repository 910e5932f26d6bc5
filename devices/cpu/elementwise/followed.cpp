#include "sporeling/ops/followed.h"

#include "sporeling/devices/cpu/convolution/convolution.h"
#include "sporeling/devices/cpu/elementwise/chain.h"
#include "sporeling/devices/cpu/linalg/matmul.h"
#include "sporeling/devices/cpu/machinery/kernels.h"

namespace sporeling::cpu {
namespace {

void followed(const op::Followed& op, KernelCall& call) {
  const TensorSpan own = call.inputs.first(op.head_inputs);
  Tensors operands;
  operands.push_back(
      Tensor::empty_in_order(op.chain.shape, op.chain.order, own[0].dtype(), call.device));
  if (op.keeps_head) call.add_output(operands[0]);
  // As these are now held twice, the chain overwrites none, and a head may start over.
  for (const Tensor& x : call.inputs.subspan(op.head_inputs)) operands.push_back(x);
  const ChainJob tail(op.chain, operands, call);
  std::visit([&](const auto& head) { compute_into(operands[0], head, own, &tail); }, op.head);
}

}  // namespace

const Kernels kKernels([] { add_kernel<op::Followed, followed>(); });

}  // namespace sporeling::cpu

#include "sporeling/devices/cpu/machinery/widen.h"

#include "sporeling/ops/copy.h"

namespace sporeling::cpu {

void run_widened(KernelCall& call, void (*kernel)(KernelCall&)) {
  Tensors inputs;
  for (const Tensor& input : call.inputs) inputs.push_back(cast(input, widened(input.dtype())));
  KernelCall wide = call;
  wide.inputs = inputs;
  for (TensorSpec& spec : wide.specs) spec.dtype = widened(spec.dtype);
  kernel(wide);
  for (size_t i = 0; i < wide.outputs.size(); ++i) {
    call.outputs.push_back(cast(wide.outputs[i], call.specs[i].dtype));
  }
}

}  // namespace sporeling::cpu

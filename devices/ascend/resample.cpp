#include "sporeling/ops/resample.h"
#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/reduce.h"

namespace sporeling::ascend {
namespace {

void run_resample(const op::Resample& op, KernelCall& call) {
  const op::Taps& matrix = *op.matrix;
  const auto upload = [&]<class T>(const std::vector<T>& table, DType dtype) {
    return cast(Tensor::from_host(table.data(), {std::ssize(table)}, kDTypeOf<T>, call.device),
                dtype);
  };
  const Tensor lines = in_three(widen(call.inputs[0]), op.axis);
  const Tensor weights =
      detail::cheap_reshape(upload(matrix.weights, lines.dtype()), {matrix.taps, -1, 1});
  const Tensor taps =
      detail::cheap_reshape(take_slices(lines, 1, upload(matrix.sources, DType::Int64)),
                            {lines.size(0), matrix.taps, -1, lines.size(2)});
  // A tap of weight 0 must not pass on a NaN.
  deliver(call, sum(where(weights == 0, 0, taps * weights), {1}));
}

}  // namespace

const Kernels kKernels([] { add_kernel<op::Resample, run_resample, kReals>(); });

}  // namespace sporeling::ascend

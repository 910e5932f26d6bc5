#include "sporeling/ops/rotary.h"
#include "sporeling/devices/ascend/kernels.h"

namespace sporeling::ascend {
namespace {

/// aclnn takes `x` as (samples, positions, heads, features), and tables that vary by position
/// alone. So the positions are the axes from the first to the last that a table varies along.
struct Axes {
  explicit Axes(TensorSpan inputs) : shape(inputs[0].shape()), first(std::ssize(shape) - 1) {
    for (const Tensor& table : inputs.subspan(1)) {
      for (int64_t axis = 0; axis < table.rank() - 1; ++axis) {
        if (table.size(axis) == 1) continue;
        const int64_t in_x = axis + std::ssize(shape) - table.rank();
        first = std::min(first, in_x);
        end = std::max(end, in_x + 1);
      }
    }
    end = std::max(first, end);
  }

  Shape in_four() const {
    return {product(shape, 0, first), product(shape, first, end),
            product(shape, end, std::ssize(shape) - 1), shape.back()};
  }
  Tensor by_position(const Tensor& table) const {
    Shape own(shape.size(), 1);
    std::copy(shape.begin() + first, shape.begin() + end, own.begin() + first);
    own.back() = shape.back();
    return detail::cheap_reshape(broadcast_to(table, own), {1, -1, 1, shape.back()});
  }

  Shape shape;
  int64_t first;
  int64_t end = 0;
};

bool is_within_limits(const op::Rotary& op, const KernelCall& call) {
  const Shape shape = Axes(call.inputs).in_four();
  return shape[3] < 896 &&
         (op.interleaved ? shape[0] * shape[2] : std::max(shape[0], shape[2])) < 1000;
}

void run_rotary(const op::Rotary& op, KernelCall& call) {
  const Axes axes(call.inputs);
  const Tensor x = detail::cheap_reshape(call.inputs[0], axes.in_four());
  const Tensor result = blank(x, x.shape());
  aclnn::rotary(x, axes.by_position(call.inputs[1]), axes.by_position(call.inputs[2]),
                int64_t{op.interleaved}, result);
  deliver(call, result);
}

}  // namespace

const Kernels kKernels([] {
  if (aclnn::rotary.exists()) add_kernel<op::Rotary, run_rotary, kFloats, is_within_limits>();
});

}  // namespace sporeling::ascend

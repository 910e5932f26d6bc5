#include "sporeling/ops/window.h"

#include "sporeling/ops/op.h"

namespace sporeling::op {

Dims per_axis(std::string_view op, std::string_view name, const Dims& values, size_t axes,
              int64_t lowest) {
  // Keeps every product of two such values within 64 bits.
  constexpr int64_t kHighest = (int64_t{1} << 31) - 1;
  if (values.size() != 1 && values.size() != axes) {
    fail<ValueError>(op, "'", name, "' needs 1 or ", axes, " values, but got ", values);
  }
  if (std::ranges::min(values) < lowest || std::ranges::max(values) > kHighest) {
    fail<ValueError>(op, "'", name, "' must be in [", lowest, ", 2**31), but got ", values);
  }
  return values.size() == axes ? values : Dims(axes, values[0]);
}

Window::Window(std::string_view op, const Shape& input_shape, const Dims& window_size,
               const Sliding& sliding, bool ceil_mode)
    : same(sliding.same), rounds_up(ceil_mode) {
  if (input_shape.size() < 3 || input_shape.size() > 5) {
    fail<ValueError>(op, "the input needs a batch axis, a channel axis and 1 to 3 spatial axes, ",
                     "but got shape ", input_shape);
  }
  input = Dims(input_shape.begin() + 2, input_shape.end());
  const size_t axes = input.size();
  size = per_axis(op, "kernel_size", window_size, axes, 1);
  stride = per_axis(op, "stride", sliding.stride, axes, 1);
  dilation = per_axis(op, "dilation", sliding.dilation, axes, 1);
  const size_t per_side = sliding.padding.size() == 2 * axes ? 2 : 1;
  const Dims padding = per_axis(op, "padding", sliding.padding, per_side * axes, 0);

  for (size_t i = 0; i < axes; ++i) {
    const int64_t span = ((size[i] - 1) * dilation[i]) + 1;
    if (sliding.same) {
      const int64_t steps = (input[i] - 1) / stride[i];
      const int64_t total = std::max<int64_t>((steps * stride[i]) + span - input[i], 0);
      before.push_back(total / 2);
      after.push_back(total - before[i]);
    } else {
      before.push_back(padding[per_side * i]);
      after.push_back(padding[(per_side * (i + 1)) - 1]);
    }
    const int64_t room = input[i] + before[i] + after[i] - span + (ceil_mode ? stride[i] - 1 : 0);
    if (room < 0 || input[i] == 0) {
      fail<ValueError>(op, "the window must fit in the padded input, but got input ", input_shape,
                       ", window ", size, ", dilation ", dilation, " and padding ", padding);
    }
    int64_t steps = room / stride[i];
    if (ceil_mode && steps * stride[i] >= input[i] + before[i]) --steps;
    output.push_back(steps + 1);
  }
}

Shape Window::result_shape(int64_t batch, int64_t channels) const {
  Shape shape = {batch, channels};
  shape.append(output.begin(), output.end());
  return shape;
}

Visitor& Window::visit(Visitor& v) const {
  v("input", input)("output", output)("size", size)("stride", stride)("dilation", dilation);
  return v("before", before)("after", after)("same", same)("rounds_up", rounds_up);
}

}  // namespace sporeling::op

#include "sporeling/ops/convolution.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

using detail::compute;

Shape with_leading(int64_t first, int64_t second, const Dims& rest) {
  Shape shape = {first, second};
  shape.append(rest.begin(), rest.end());
  return shape;
}

DType common_float(std::string_view op, TensorSpan inputs) {
  detail::require_floating(op, "x", inputs[0]);
  for (const Tensor& other : inputs.subspan(1)) detail::require_same_dtype(op, inputs[0], other);
  return inputs[0].dtype();
}

op::Convolution plan(std::string_view op, const Shape& x, const Shape& weight,
                     const Sliding& sliding, int64_t groups) {
  element_count(op, x);
  element_count(op, weight);
  if (x.size() != weight.size() || x.size() < 3) {
    fail<ValueError>(op, "the input and the weight need the same rank, from 3 to 5, but got ", x,
                     " and ", weight);
  }
  if (groups < 1 || weight[0] % groups != 0 || x[1] % groups != 0 || x[1] / groups != weight[1]) {
    fail<ValueError>(op, "the weight must be shaped (a multiple of the groups, the input's ",
                     "channels / groups, ...), but got input ", x, ", weight ", weight, " and ",
                     groups, " groups");
  }
  return {op::Window(op, x, Dims(weight.begin() + 2, weight.end()), sliding), groups};
}

}  // namespace

namespace op {

TensorSpecs Conv::infer(TensorSpan inputs) const {
  return {{window.result_shape(inputs[0].size(0), inputs[1].size(0)), common_float(kName, inputs)}};
}

Tensors Conv::backward(Backward& b) const {
  const Tensor& g = b.grad();
  return if_needed(
      b, [&] { return compute(ConvInputGrad{*this}, {g, b.input(1)}); },
      [&] { return compute(ConvWeightGrad{*this}, {b.input(0), g}); },
      [&] {
        Dims axes = all_axes(g.rank());
        axes.erase(1);
        return sum(g, axes);
      });
}

TensorSpecs ConvInputGrad::infer(TensorSpan inputs) const {
  const Tensor& weight = inputs[1];
  const int64_t batch = inputs[0].size(0);
  detail::require_shape(kName, "input", inputs[0], window.result_shape(batch, weight.size(0)));
  return {
      {with_leading(batch, weight.size(1) * groups, window.input), common_float(kName, inputs)}};
}

Tensors ConvInputGrad::backward(Backward& b) const {
  return if_needed(
      b, [&] { return compute(Conv{*this}, {b.grad(), b.input(1)}); },
      [&] { return compute(ConvWeightGrad{*this}, {b.grad(), b.input(0)}); });
}

TensorSpecs ConvWeightGrad::infer(TensorSpan inputs) const {
  return {{with_leading(inputs[1].size(1), inputs[0].size(1) / groups, window.size),
           common_float(kName, inputs)}};
}

Tensors ConvWeightGrad::backward(Backward& b) const {
  return if_needed(
      b, [&] { return compute(ConvInputGrad{*this}, {b.input(1), b.grad()}); },
      [&] { return compute(Conv{*this}, {b.input(0), b.grad()}); });
}

}  // namespace op

Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                   const Sliding& sliding, int64_t groups) {
  const op::Conv conv{plan(op::Conv::kName, x.shape(), weight.shape(), sliding, groups)};
  if (!bias.defined()) return compute(conv, {x, weight});
  detail::require_shape(op::Conv::kName, "bias", bias, {weight.size(0)});
  return compute(conv, {x, weight, cast(bias, weight.dtype())});
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const Sliding& sliding, int64_t groups, const Dims& output_padding) {
  constexpr std::string_view kOp = "ConvTranspose";
  if (x.rank() != weight.rank() || x.rank() < 3 || x.size(1) != weight.size(0) || groups < 1) {
    fail<ValueError>(kOp, "the weight must have the input's rank and start with its channels, but ",
                     "got input ", x.shape(), ", weight ", weight.shape(), " and ", groups,
                     " groups");
  }
  // A window over a large enough input checks the options and spells them out per axis.
  const op::Window window(kOp, Shape(x.rank(), int64_t{1} << 62),
                          Dims(weight.shape().begin() + 2, weight.shape().end()), sliding);
  const Dims extra = op::per_axis(kOp, "output_padding", output_padding, window.size.size(), 0);
  Shape shape = {x.size(0), weight.size(1) * groups};
  for (size_t i = 0; i < extra.size(); ++i) {
    const int64_t size = x.shape()[i + 2];
    const int64_t reach = ((size - 1) * window.stride[i]) + 1 + extra[i] +
                          ((window.size[i] - 1) * window.dilation[i]);
    shape.push_back(sliding.same ? size * window.stride[i]
                                 : reach - window.before[i] - window.after[i]);
    if (extra[i] >= window.stride[i] || shape.back() < 1) {
      fail<ValueError>(kOp, "'output_padding' must be below the stride and the output not empty, ",
                       "but got input ", x.shape(), ", stride ", window.stride, ", padding ",
                       sliding.padding, " and output_padding ", extra);
    }
  }
  Tensor result = conv_input_grad(x, weight, shape, sliding, groups);
  if (!bias.defined()) return result;
  detail::require_shape(kOp, "bias", bias, {shape[1]});
  Shape column(extra.size() + 1, 1);
  column[0] = shape[1];
  return std::move(result) + detail::cheap_reshape(cast(bias, weight.dtype()), column);
}

Tensor conv_input_grad(const Tensor& gradient, const Tensor& weight, const Shape& input_shape,
                       const Sliding& sliding, int64_t groups) {
  constexpr std::string_view kOp = op::ConvInputGrad::kName;
  const op::ConvInputGrad op{plan(kOp, input_shape, weight.shape(), sliding, groups)};
  detail::require_shape(kOp, "gradient", gradient,
                        op.window.result_shape(input_shape[0], weight.size(0)));
  return compute(op, {gradient, weight});
}

Tensor conv_weight_grad(const Tensor& x, const Tensor& gradient, const Shape& weight_shape,
                        const Sliding& sliding, int64_t groups) {
  constexpr std::string_view kOp = op::ConvWeightGrad::kName;
  const op::ConvWeightGrad op{plan(kOp, x.shape(), weight_shape, sliding, groups)};
  detail::require_shape(kOp, "gradient", gradient,
                        op.window.result_shape(x.size(0), weight_shape[0]));
  return compute(op, {x, gradient});
}

}  // namespace sporeling

#include "sporeling/nn/convolutions.h"

#include "sporeling/nn/settings.h"
#include "sporeling/ops/convolution.h"
#include "sporeling/ops/pooling.h"
#include "sporeling/ops/view.h"

namespace sporeling::nn {
namespace {

using detail::in_range;

bool has_any(const Dims& widths) {
  return std::ranges::any_of(widths, [](int64_t width) { return width != 0; });
}

std::string conv_name(int64_t axes, bool transposed) {
  return join_text("Conv", axes, transposed ? "dTranspose" : "d");
}

Parameter conv_weight(int64_t axes, int64_t in, int64_t out, const Dims& kernel_size,
                      const ConvOptions& options, bool transposed) {
  const std::string name = conv_name(axes, transposed);
  const int64_t group = in_range(name, "group", options.group, 1);
  if (in_range(name, "in_channels", in, 1) % group != 0 ||
      in_range(name, "out_channels", out, 1) % group != 0) {
    fail<ValueError>(name, "'group' must divide the channels, but got ", group, " for ", in,
                     " and ", out);
  }
  Shape shape = transposed ? Shape{in, out / group} : Shape{out, in / group};
  for (const int64_t size : op::per_axis(name, "kernel_size", kernel_size, axes, 1))
    shape.push_back(size);
  const Parameter weight = detail::weight_of(shape, options);
  return axes == 1 ? Parameter(unsqueeze(weight, 2)) : weight;
}

template <class Options>
Sliding sliding_of(std::string_view owner, size_t axes, const Dims& stride, const Dims& dilation,
                   const Options& options) {
  const Dims& padding = options.padding;
  const std::string mode =
      detail::one_of(owner, "pad_mode", options.pad_mode, {"same", "valid", "pad"});
  if (mode != "pad" && has_any(padding)) {
    fail<ValueError>(owner, "'padding' must be 0 unless 'pad_mode' is 'pad', but got ", padding);
  }
  return {.stride = op::per_axis(owner, "stride", stride, axes, 1),
          .padding =
              op::per_axis(owner, "padding", padding, padding.size() == axes ? axes : 2 * axes, 0),
          .dilation = op::per_axis(owner, "dilation", dilation, axes, 1),
          .same = mode == "same"};
}

}  // namespace

Conv::Conv(int64_t axes, int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
           const ConvOptions& options, bool transposed)
    : weight(add("weight",
                 conv_weight(axes, in_channels, out_channels, kernel_size, options, transposed))),
      bias(add("bias", detail::bias_of(weight, out_channels, options))),
      name_(conv_name(axes, transposed)),
      axes_(axes),
      sliding_(sliding_of(name_, axes, options.stride, options.dilation, options)),
      group_(options.group),
      transposed_(transposed) {
  if (axes != 1) return;
  sliding_.stride.insert(0, 1);
  sliding_.dilation.insert(0, 1);
  sliding_.padding = {0, 0, sliding_.padding[0], sliding_.padding.back()};
}

Conv::Conv(int64_t axes, int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
           const ConvTransposeOptions& options)
    : Conv(axes, in_channels, out_channels, kernel_size,
           {options.stride, options.pad_mode, options.padding, options.dilation, options.group,
            options.has_bias, options.weight_init, options.bias_init, options.dtype},
           true) {
  Dims extra = op::per_axis(name_, "output_padding", options.output_padding, axes, 0);
  if (axes == 1) extra.insert(0, 0);
  if (options.pad_mode != "pad" && has_any(extra)) {
    fail<ValueError>(name_, "'output_padding' needs 'pad_mode' to be 'pad', but got '",
                     options.pad_mode, "'");
  }
  // Each input has a whole stride of outputs, also where its window is shorter.
  for (size_t i = 0; i < extra.size() && options.pad_mode == "valid"; ++i) {
    const int64_t window = ((weight.shape()[i + 2] - 1) * sliding_.dilation[i]) + 1;
    extra[i] = std::max<int64_t>(sliding_.stride[i] - window, 0);
  }
  if (axes == 2 && options.pad_mode == "pad") {
    zeros_after_ = {0, 0, extra[0], extra[1]};
  } else {
    output_padding_ = extra;
  }
}

Tensor Conv::construct(const Tensor& x) const {
  detail::require_rank(name_, x, {axes_ + 2});
  const Tensor input = axes_ == 1 ? unsqueeze(x, 2) : x;
  const Tensor y = transposed_
                       ? conv_transpose(input, weight, bias, sliding_, group_, output_padding_)
                       : convolution(input, weight, bias, sliding_, group_);
  if (has_any(zeros_after_)) return pad(y, {0, 0, 0, 0}, zeros_after_);
  return axes_ == 1 ? squeeze(y, {2}) : y;
}

Pool::Pool(int64_t axes, const Sizes& kernel_size, const Sizes& stride,
           const MaxPoolOptions& options)
    : name_(join_text("MaxPool", axes, "d")),
      size_(op::per_axis(name_, "kernel_size", kernel_size, axes, 1)),
      sliding_(sliding_of(name_, axes, stride, options.dilation, options)),
      ceil_mode_(options.ceil_mode) {}

Pool::Pool(int64_t axes, const Sizes& kernel_size, const Sizes& stride,
           const AvgPoolOptions& options)
    : name_(join_text("AvgPool", axes, "d")),
      size_(op::per_axis(name_, "kernel_size", kernel_size, axes, 1)),
      sliding_(sliding_of(name_, axes, stride, {1}, options)),
      ceil_mode_(options.ceil_mode),
      count_padding_(options.count_include_pad && !sliding_.same) {}

Tensor Pool::construct(const Tensor& x) const {
  detail::require_rank(name_, x, {std::ssize(size_) + 2});
  return count_padding_ ? avg_pool(x, size_, sliding_, ceil_mode_, *count_padding_)
                        : max_pool(x, size_, sliding_, ceil_mode_);
}

AdaptiveAvgPool::AdaptiveAvgPool(int64_t axes, const Sizes& output_size)
    : name_(join_text("AdaptiveAvgPool", axes, "d")),
      size_(op::per_axis(name_, "output_size", output_size, axes, 1)) {}

Tensor AdaptiveAvgPool::construct(const Tensor& x) const {
  detail::require_rank(name_, x, {std::ssize(size_) + 2});
  return adaptive_avg_pool(x, size_);
}

}  // namespace sporeling::nn

// Convolution over one to three axes, ordinary and transposed, and its gradients.
#include <algorithm>

#include "core/operator.h"
#include "ops/window.h"

namespace acl_double {
namespace {

struct ConvolutionOptions {
  Dims stride;
  Dims padding;
  Dims dilation;
  bool transposed;
  Dims output_padding;
  int64_t groups;
};

// A transposed convolution is the ordinary one with its input and output exchanged, so `window`
// and the channel counts always describe the ordinary one.
class Convolution {
 public:
  Convolution(const View& input, const View& weight, const View& output,
              const ConvolutionOptions& options)
      : transposed_(options.transposed), groups_(options.groups) {
    expect_dtype(input, kFloats);
    expect_rank(input, 3, 5);
    for (const View* view : {&input, &weight, &output}) {
      expect_rank(*view, input.rank(), input.rank());
      expect_dtype(*view, input.dtype);
      expect_named_format(*view);
    }
    expect(groups_ >= 1 && groups_ <= 65535, "groups must be 1 to 65535");
    batch_ = input.shape[0];
    filters_ = weight.shape[0];
    depth_ = weight.shape[1];
    expect(filters_ % groups_ == 0, "groups must divide the weight's first axis");
    expect(input.shape[1] == (transposed_ ? filters_ : depth_ * groups_),
           "the input's channels do not match the weight");
    for (int64_t i = 0; i < input.rank() - 2; ++i) add_axis(input, weight, options, i);
    expect_shape(output, join({batch_, transposed_ ? depth_ * groups_ : filters_},
                              window_.shape(transposed_ ? &Axis::input : &Axis::output)));
  }

  void expect_forward_limits() const {
    if (window_.axes.size() < 3) return;
    expect_plane_within(&Axis::stride, 63);
    expect_plane_within(&Axis::kernel, 511);
    expect_plane_within(&Axis::dilation, 255);
  }

  void expect_backward_limits() const {
    if (window_.axes.size() == 3) expect_plane_within(&Axis::stride, 63);
    expect_plane_within(&Axis::kernel, 255);
    expect(std::ranges::max(window_.shape(&Axis::dilation)) <= 255, "a dilation is above 255");
  }

  // Calls visit(input, weight, output) with the flat positions of every product.
  template <class Visit>
  void for_each_product(Visit visit) const {
    const std::vector<Tap> taps = window_.taps();
    const int64_t input_area = window_.area(&Axis::input);
    const int64_t kernel_area = window_.area(&Axis::kernel);
    const int64_t output_area = window_.area(&Axis::output);
    for (int64_t plane = 0; plane < batch_ * filters_; ++plane) {
      const int64_t group = plane / (filters_ / groups_);
      for (int64_t channel = 0; channel < depth_; ++channel) {
        const int64_t source = (group * depth_ + channel) * input_area;
        const int64_t kernel = (plane % filters_ * depth_ + channel) * kernel_area;
        for (const Tap& tap : taps) {
          const int64_t x = source + tap.input;
          const int64_t y = plane * output_area + tap.output;
          visit(transposed_ ? y : x, kernel + tap.kernel, transposed_ ? x : y);
        }
      }
    }
  }

 private:
  void expect_plane_within(int64_t Axis::* field, int64_t limit) const {
    for (size_t i = window_.axes.size() / 3; i < window_.axes.size(); ++i) {
      expect(window_.axes[i].*field <= limit, "a kernel size, stride or dilation is too large");
    }
  }

  void add_axis(const View& input, const View& weight, const ConvolutionOptions& options,
                int64_t i) {
    const size_t count = input.rank() - 2;
    const bool both_sides = count == 2 && options.padding.size() == 4;
    expect(options.stride.size() == count && options.dilation.size() == count &&
               (options.padding.size() == count || both_sides) &&
               (options.output_padding.size() == count || !transposed_),
           "stride, padding, dilation and outputPadding need an entry for each spatial axis");
    Axis axis{input.shape[2 + i],
              weight.shape[2 + i],
              options.stride[i],
              options.dilation[i],
              options.padding[both_sides ? 2 * i : i],
              options.padding[both_sides ? 2 * i + 1 : i]};
    expect(axis.stride > 0 && axis.dilation > 0, "stride and dilation must be positive");
    expect(std::min(axis.before, axis.after) >= 0 && std::max(axis.before, axis.after) <= 255,
           "padding must be 0 to 255");
    if (transposed_) {
      const int64_t extra = options.output_padding[i];
      expect(extra >= 0 && extra < std::max(axis.stride, axis.dilation),
             "outputPadding must be below the stride or the dilation");
      axis.output = axis.input;
      axis.input = (axis.output - 1) * axis.stride + axis.span() + extra - axis.before - axis.after;
    } else {
      axis.derive_output(false);
    }
    window_.axes.push_back(axis);
  }

  Window window_;
  bool transposed_;
  int64_t groups_;
  int64_t batch_ = 0;
  int64_t filters_ = 0;
  int64_t depth_ = 0;
};

Dims channel_of_each(const View& view) {
  return broadcast_sources(join({view.shape[1]}, Dims(view.rank() - 2, 1)), view.shape);
}

// CANN's manual says that it refuses this, and its source that it does not. So it is no violation.
Cube cube_for(DType dtype, int8_t math_type) {
  require(dtype != kF32 || math_type != 0 || !machine().settings.refuses_float32_convolution,
          Rule::kNone, kOperatorParamInvalid, "float32 needs another cubeMathType");
  return {dtype, math_type};
}

}  // namespace

ACLNN(Convolution, In input, In weight, OptionalIn bias, Ints stride, Ints padding, Ints dilation,
      bool transposed, Ints output_padding, int64_t groups, Out output, int8_t math_type) {
  const Convolution convolution(input, weight, output,
                                {stride, padding, dilation, transposed, output_padding, groups});
  convolution.expect_forward_limits();
  expect(std::ranges::max(join(input.shape, weight.shape)) <= 1'000'000, "a dim is above 10^6");
  expect_tensor(bias, input.dtype, {output.shape[1]});
  const Cube cube = cube_for(input.dtype, math_type);
  return [=] {
    const Values x = cube.read(input);
    const Values w = cube.read(weight);
    Values y = take(bias.read_or(output.shape[1], 0), channel_of_each(output));
    convolution.for_each_product([&](int64_t i, int64_t k, int64_t o) { y[o] += x[i] * w[k]; });
    output.write(y);
  };
}

ACLNN(ConvolutionBackward, In gradient, In input, In weight, Ints bias_sizes, Ints stride,
      Ints padding, Ints dilation, bool transposed, Ints output_padding, int groups, Bools mask,
      int8_t math_type, OptionalOut input_gradient, OptionalOut weight_gradient,
      OptionalOut bias_gradient) {
  const Convolution convolution(input, weight, gradient,
                                {stride, padding, dilation, transposed, output_padding, groups});
  expect(transposed || output_padding == Dims(input.rank() - 2, 0),
         "outputPadding must be all zeros unless transposed");
  convolution.expect_backward_limits();
  expect(bias_sizes == Dims{gradient.shape[1]}, "biasSizes must be [Cout]");
  const Gradients out(mask, input_gradient, weight_gradient, bias_gradient);
  expect_like(out.input, input);
  expect_like(out.weight, weight);
  expect_tensor(out.bias, input.dtype, bias_sizes);
  expect_named_format(out.input);
  expect_named_format(out.weight);
  const Unordered sums;
  const Cube cube = cube_for(input.dtype, math_type);
  return [=] {
    const Values g = cube.read(gradient);
    const Values x = cube.read(input);
    const Values w = cube.read(weight);
    Values dx(x.size());
    Values dw(w.size());
    Values db(bias_sizes[0]);
    if (out.input.present) {
      convolution.for_each_product([&](int64_t i, int64_t k, int64_t o) { dx[i] += g[o] * w[k]; });
    }
    if (out.weight.present) {
      convolution.for_each_product([&](int64_t i, int64_t k, int64_t o) { dw[k] += g[o] * x[i]; });
    }
    const Dims channels = channel_of_each(gradient);
    for (size_t o = 0; o < g.size(); ++o) db[channels[o]] += g[o];
    sums.write(out.input, dx);
    sums.write(out.weight, dw);
    out.bias.write(db);
  };
}

}  // namespace acl_double

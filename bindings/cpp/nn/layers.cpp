#include "sporeling/nn/layers.h"

#include <cmath>

#include "sporeling/nn/settings.h"
#include "sporeling/ops/ops.h"

namespace sporeling::nn {
namespace {

using detail::in_range;

template <class Options>
Parameter weight_of(const Shape& shape, const Options& options) {
  return options.weight_init.or_else(HeUniform(std::sqrt(5))).parameter(shape, options.dtype);
}

template <class Options>
Parameter bias_of(const Tensor& weight, const Options& options) {
  if (!options.has_bias) return {};
  const Initializer by_fan_in = Uniform(1 / std::sqrt(weight.numel() / weight.size(0)));
  return options.bias_init.or_else(by_fan_in).parameter({weight.size(0)}, options.dtype);
}

Shape conv_weight_shape(int64_t in, int64_t out, const Dims& kernel_size, int64_t group) {
  constexpr std::string_view kOp = "Conv2d";
  in_range(kOp, "group", group, 1);
  if (in_range(kOp, "in_channels", in, 1) % group != 0 ||
      in_range(kOp, "out_channels", out, 1) % group != 0) {
    fail<ValueError>(kOp, "'group' must divide the channels, but got ", group, " for ", in, " and ",
                     out);
  }
  const Dims window = op::per_axis(kOp, "kernel_size", kernel_size, 2, 1);
  return {out, in / group, window[0], window[1]};
}

template <class Options>
Sliding sliding_of(std::string_view owner, const Dims& stride, const Dims& dilation,
                   const Options& options) {
  const std::string& mode = options.pad_mode;
  detail::one_of(owner, "pad_mode", mode, {"same", "valid", "pad"});
  if (mode != "pad" && std::ranges::any_of(options.padding, [](int64_t n) { return n != 0; })) {
    fail<ValueError>(owner, "'padding' must be 0 unless 'pad_mode' is 'pad', but got ",
                     options.padding);
  }
  return {.stride = op::per_axis(owner, "stride", stride, 2, 1),
          .padding = options.padding,
          .dilation = op::per_axis(owner, "dilation", dilation, 2, 1),
          .same = mode == "same"};
}

}  // namespace

Dense::Dense(int64_t in_channels, int64_t out_channels, const DenseOptions& options)
    : weight(add("weight", weight_of({in_range("Dense", "out_channels", out_channels, 1),
                                      in_range("Dense", "in_channels", in_channels, 1)},
                                     options))),
      bias(add("bias", bias_of(weight, options))) {}

Tensor Dense::operator()(const Tensor& x) const { return linear(x, weight, bias); }

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
               const Conv2dOptions& options)
    : weight(add("weight",
                 weight_of(conv_weight_shape(in_channels, out_channels, kernel_size, options.group),
                           options))),
      bias(add("bias", bias_of(weight, options))),
      sliding_(sliding_of("Conv2d", options.stride, options.dilation, options)),
      group_(options.group) {}

Tensor Conv2d::operator()(const Tensor& x) const {
  return convolution(x, weight, bias, sliding_, group_);
}

BatchNorm::BatchNorm(Dims ranks, int64_t num_features, const BatchNormOptions& options)
    : moving_mean(add("moving_mean", options.moving_mean_init.parameter(
                                         {in_range("BatchNorm", "num_features", num_features, 1)},
                                         options.dtype, false))),
      moving_variance(add("moving_variance",
                          options.moving_var_init.parameter({num_features}, options.dtype, false))),
      gamma(add("gamma",
                options.gamma_init.parameter({num_features}, options.dtype, options.affine))),
      beta(add("beta", options.beta_init.parameter({num_features}, options.dtype, options.affine))),
      ranks_(std::move(ranks)),
      options_(options) {
  in_range("BatchNorm", "eps", options.eps, 0);
  in_range("BatchNorm", "momentum", options.momentum, 0, 1);
}

Tensor BatchNorm::operator()(const Tensor& x) const {
  detail::require_rank("BatchNorm", x, ranks_);
  if (!options_.use_batch_statistics.value_or(training())) {
    return batch_norm_infer(x, gamma, beta, moving_mean, moving_variance, options_.eps);
  }
  return batch_norm_train(x, gamma, beta, moving_mean, moving_variance, 1 - options_.momentum,
                          options_.eps)[0];
}

LayerNorm::LayerNorm(const Sizes& normalized_shape, const LayerNormOptions& options)
    : gamma(add("gamma", options.gamma_init.parameter(normalized_shape, options.dtype))),
      beta(add("beta", options.beta_init.parameter(normalized_shape, options.dtype))),
      axis_(options.begin_norm_axis),
      epsilon_(in_range("LayerNorm", "epsilon", options.epsilon, 0)) {}

Tensor LayerNorm::operator()(const Tensor& x) const {
  if (x.rank() < gamma.rank() ||
      Shape(x.shape().end() - gamma.rank(), x.shape().end()) != gamma.shape()) {
    fail<ValueError>("LayerNorm", "the input's shape must end in ", gamma.shape(), ", but got ",
                     x.shape());
  }
  return layer_norm(x, gamma, beta, axis_, epsilon_)[0];
}

MaxPool2d::MaxPool2d(const Sizes& kernel_size, const Sizes& stride, const MaxPool2dOptions& options)
    : size_(op::per_axis("MaxPool2d", "kernel_size", kernel_size, 2, 1)),
      sliding_(sliding_of("MaxPool2d", stride, options.dilation, options)),
      ceil_mode_(options.ceil_mode) {}

Tensor MaxPool2d::operator()(const Tensor& x) const {
  detail::require_rank("MaxPool2d", x, {4});
  return max_pool(x, size_, sliding_, ceil_mode_);
}

AvgPool2d::AvgPool2d(const Sizes& kernel_size, const Sizes& stride, const AvgPool2dOptions& options)
    : size_(op::per_axis("AvgPool2d", "kernel_size", kernel_size, 2, 1)),
      sliding_(sliding_of("AvgPool2d", stride, {1}, options)),
      ceil_mode_(options.ceil_mode),
      count_padding_(options.count_include_pad && !sliding_.same) {}

Tensor AvgPool2d::operator()(const Tensor& x) const {
  detail::require_rank("AvgPool2d", x, {4});
  return avg_pool(x, size_, sliding_, ceil_mode_, count_padding_);
}

AdaptiveAvgPool2d::AdaptiveAvgPool2d(const Sizes& output_size)
    : size_(op::per_axis("AdaptiveAvgPool2d", "output_size", output_size, 2, 1)) {}

Tensor AdaptiveAvgPool2d::operator()(const Tensor& x) const {
  detail::require_rank("AdaptiveAvgPool2d", x, {4});
  return adaptive_avg_pool(x, size_);
}

Embedding::Embedding(int64_t vocab_size, int64_t embedding_size, const EmbeddingOptions& options)
    : embedding_table(
          add("embedding_table", options.embedding_table.parameter(
                                     {in_range("Embedding", "vocab_size", vocab_size, 1),
                                      in_range("Embedding", "embedding_size", embedding_size, 1)},
                                     options.dtype))) {
  if (!options.padding_idx) return;
  const int64_t row = in_range("Embedding", "padding_idx", *options.padding_idx, 0, vocab_size - 1);
  assign(select(embedding_table, 0, row), 0);
}

Tensor Embedding::operator()(const Tensor& ids) const { return take(embedding_table, ids); }

Dropout::Dropout(const DropoutOptions& options)
    : drop_(options.p ? in_range("Dropout", "p", *options.p, 0, 1)
                      : 1 - in_range("Dropout", "keep_prob", options.keep_prob, 0, 1)) {
  if (drop_ < 1) return;
  fail<ValueError>("Dropout", "some elements must be kept, but got ",
                   options.p ? "'p' 1" : "'keep_prob' 0");
}

Tensor Dropout::operator()(const Tensor& x) const {
  return probability() > 0 ? dropout(x, drop_)[0] : x;
}

}  // namespace sporeling::nn

#include "sporeling/nn/normalizations.h"

#include "sporeling/nn/settings.h"
#include "sporeling/ops/normalization.h"

namespace sporeling::nn {

using detail::in_range;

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

Tensor BatchNorm::construct(const Tensor& x) const {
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

Tensor LayerNorm::construct(const Tensor& x) const {
  if (x.rank() < gamma.rank() ||
      Shape(x.shape().end() - gamma.rank(), x.shape().end()) != gamma.shape()) {
    fail<ValueError>("LayerNorm", "the input's shape must end in ", gamma.shape(), ", but got ",
                     x.shape());
  }
  return layer_norm(x, gamma, beta, axis_, epsilon_)[0];
}

GroupNorm::GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options)
    : gamma(add("gamma", options.gamma_init.parameter(
                             {in_range("GroupNorm", "num_channels", num_channels, 1)},
                             options.dtype, options.affine))),
      beta(add("beta", options.beta_init.parameter({num_channels}, options.dtype, options.affine))),
      groups_(in_range("GroupNorm", "num_groups", num_groups, 1)),
      eps_(in_range("GroupNorm", "eps", options.eps, 0)) {
  if (num_channels % num_groups != 0) {
    fail<ValueError>("GroupNorm", "'num_groups' must divide 'num_channels', but got ", num_groups,
                     " and ", num_channels);
  }
}

Tensor GroupNorm::construct(const Tensor& x) const {
  return group_norm(x, groups_, gamma, beta, eps_)[0];
}

RMSNorm::RMSNorm(const Sizes& normalized_shape, const RMSNormOptions& options)
    : weight(add("weight", Initializer(1).parameter(normalized_shape, options.dtype))),
      eps_(in_range("RMSNorm", "eps", options.eps, 0)) {}

Tensor RMSNorm::construct(const Tensor& x) const { return rms_norm(x, weight, eps_)[0]; }

}  // namespace sporeling::nn

#pragma once

#include "sporeling/nn/initializer.h"

namespace sporeling::nn {

struct BatchNormOptions {
  double eps = 1e-5;
  /// The share that the old statistics keep.
  double momentum = 0.9;
  bool affine = true;
  Initializer gamma_init = 1;
  Initializer beta_init = 0;
  Initializer moving_mean_init = 0;
  Initializer moving_var_init = 1;
  /// Overrides the training flag.
  std::optional<bool> use_batch_statistics = std::nullopt;
  DType dtype = DType::Float32;
};

class BatchNorm : public CellOf<BatchNorm> {
 public:
  Tensor construct(const Tensor& x) const;

  Parameter& moving_mean;
  Parameter& moving_variance;
  Parameter& gamma;
  Parameter& beta;

 protected:
  BatchNorm(Dims ranks, int64_t num_features, const BatchNormOptions& options);

 private:
  Dims ranks_;
  BatchNormOptions options_;
};

/// Normalises the channels of (N, C) or (N, C, L).
struct BatchNorm1d : BatchNorm {
  explicit BatchNorm1d(int64_t num_features, const BatchNormOptions& options = {})
      : BatchNorm({2, 3}, num_features, options) {}
};

/// Normalises the channels of (N, C, H, W).
struct BatchNorm2d : BatchNorm {
  explicit BatchNorm2d(int64_t num_features, const BatchNormOptions& options = {})
      : BatchNorm({4}, num_features, options) {}
};

struct LayerNormOptions {
  int64_t begin_norm_axis = -1;
  Initializer gamma_init = 1;
  Initializer beta_init = 0;
  double epsilon = 1e-7;
  DType dtype = DType::Float32;
};

/// Normalises over the axes from `begin_norm_axis` on. The input ends in `normalized_shape`.
class LayerNorm : public CellOf<LayerNorm> {
 public:
  explicit LayerNorm(const Sizes& normalized_shape, const LayerNormOptions& options = {});
  Tensor construct(const Tensor& x) const;

  Parameter& gamma;
  Parameter& beta;

 private:
  int64_t axis_;
  double epsilon_;
};

struct GroupNormOptions {
  double eps = 1e-5;
  /// False freezes `gamma` and `beta`.
  bool affine = true;
  Initializer gamma_init = 1;
  Initializer beta_init = 0;
  DType dtype = DType::Float32;
};

/// Normalises each sample of (N, C, ...) over groups of its channels.
class GroupNorm : public CellOf<GroupNorm> {
 public:
  GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options = {});
  Tensor construct(const Tensor& x) const;

  Parameter& gamma;
  Parameter& beta;

 private:
  int64_t groups_;
  double eps_;
};

struct RMSNormOptions {
  double eps = 1e-6;
  DType dtype = DType::Float32;
};

/// Divides by the root mean square over the last axes, as `ops.rms_norm` does. Python has no such
/// layer, and its models call the scale `weight`.
class RMSNorm : public CellOf<RMSNorm> {
 public:
  explicit RMSNorm(const Sizes& normalized_shape, const RMSNormOptions& options = {});
  Tensor construct(const Tensor& x) const;

  Parameter& weight;

 private:
  double eps_;
};

}  // namespace sporeling::nn

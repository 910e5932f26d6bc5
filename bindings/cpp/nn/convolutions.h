#pragma once

#include "sporeling/nn/initializer.h"
#include "sporeling/ops/resize.h"
#include "sporeling/ops/window.h"

// Layers over (N, C, ...) with one to three spatial axes: convolutions, pooling and resizing.
namespace sporeling::nn {

struct ConvOptions {
  Sizes stride = 1;
  /// "same", "valid" or "pad".
  std::string pad_mode = "same";
  /// With "pad": one width, one per axis, or the widths before and after each axis in turn.
  Sizes padding = 0;
  Sizes dilation = 1;
  int64_t group = 1;
  bool has_bias = false;
  Initializer weight_init{};
  Initializer bias_init{};
  DType dtype = DType::Float32;
};
using Conv2dOptions = ConvOptions;

struct ConvTransposeOptions {
  Sizes stride = 1;
  /// With "same", each size grows by the factor `stride`.
  std::string pad_mode = "same";
  Sizes padding = 0;
  /// With "pad", lengthens each axis at its end. As in MindSpore, with two axes that is by zeros.
  Sizes output_padding = 0;
  Sizes dilation = 1;
  int64_t group = 1;
  bool has_bias = false;
  Initializer weight_init{};
  Initializer bias_init{};
  DType dtype = DType::Float32;
};

/// With one axis, the weight is that of an image of one row: (out, in / group, 1, kernel_size).
/// A tensor for `weight_init` lacks the axis of size 1. A transpose's starts (in, out / group).
class Conv : public CellOf<Conv> {
 public:
  Tensor construct(const Tensor& x) const;

  Parameter& weight;
  Parameter& bias;

 protected:
  Conv(int64_t axes, int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
       const ConvOptions& options, bool transposed = false);
  Conv(int64_t axes, int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
       const ConvTransposeOptions& options);

 private:
  std::string name_;
  int64_t axes_;
  Sliding sliding_;
  int64_t group_;
  bool transposed_;
  Dims output_padding_ = {0};
  Dims zeros_after_;
};

template <int64_t kAxes, class Options = ConvOptions>
struct ConvNd : Conv {
  ConvNd(int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
         const Options& options = {})
      : Conv(kAxes, in_channels, out_channels, kernel_size, options) {}
};

using Conv1d = ConvNd<1>;
using Conv2d = ConvNd<2>;
using Conv3d = ConvNd<3>;
using Conv1dTranspose = ConvNd<1, ConvTransposeOptions>;
using Conv2dTranspose = ConvNd<2, ConvTransposeOptions>;
using Conv3dTranspose = ConvNd<3, ConvTransposeOptions>;

struct MaxPoolOptions {
  /// "valid", "same" or "pad".
  std::string pad_mode = "valid";
  Sizes padding = 0;
  Sizes dilation = 1;
  bool ceil_mode = false;
};
using MaxPool2dOptions = MaxPoolOptions;

struct AvgPoolOptions {
  std::string pad_mode = "valid";
  Sizes padding = 0;
  bool ceil_mode = false;
  /// Padding by "same" is never counted.
  bool count_include_pad = true;
};
using AvgPool2dOptions = AvgPoolOptions;

class Pool : public CellOf<Pool> {
 public:
  Tensor construct(const Tensor& x) const;

 protected:
  Pool(int64_t axes, const Sizes& kernel_size, const Sizes& stride, const MaxPoolOptions& options);
  Pool(int64_t axes, const Sizes& kernel_size, const Sizes& stride, const AvgPoolOptions& options);

 private:
  std::string name_;
  Dims size_;
  Sliding sliding_;
  bool ceil_mode_;
  /// Empty for a maximum.
  std::optional<bool> count_padding_;
};

template <int64_t kAxes, class Options>
struct PoolNd : Pool {
  explicit PoolNd(const Sizes& kernel_size = 1, const Sizes& stride = 1,
                  const Options& options = {})
      : Pool(kAxes, kernel_size, stride, options) {}
};

using MaxPool1d = PoolNd<1, MaxPoolOptions>;
using MaxPool2d = PoolNd<2, MaxPoolOptions>;
using MaxPool3d = PoolNd<3, MaxPoolOptions>;
using AvgPool1d = PoolNd<1, AvgPoolOptions>;
using AvgPool2d = PoolNd<2, AvgPoolOptions>;
using AvgPool3d = PoolNd<3, AvgPoolOptions>;

class AdaptiveAvgPool : public CellOf<AdaptiveAvgPool> {
 public:
  Tensor construct(const Tensor& x) const;

 protected:
  AdaptiveAvgPool(int64_t axes, const Sizes& output_size);

 private:
  std::string name_;
  Dims size_;
};

template <int64_t kAxes>
struct AdaptiveAvgPoolNd : AdaptiveAvgPool {
  explicit AdaptiveAvgPoolNd(const Sizes& output_size) : AdaptiveAvgPool(kAxes, output_size) {}
};

using AdaptiveAvgPool1d = AdaptiveAvgPoolNd<1>;
using AdaptiveAvgPool2d = AdaptiveAvgPoolNd<2>;
using AdaptiveAvgPool3d = AdaptiveAvgPoolNd<3>;

class Upsample : public CellOf<Upsample> {
 public:
  explicit Upsample(InterpolateOptions options) : options_(std::move(options)) {}
  Tensor construct(const Tensor& x) const { return interpolate(x, options_); }

 private:
  InterpolateOptions options_;
};

}  // namespace sporeling::nn

#pragma once

#include "sporeling/nn/initializer.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/softmax.h"
#include "sporeling/ops/view.h"
#include "sporeling/ops/window.h"

// A layer takes Python's leading arguments by position, and its keywords as a struct of options.
// Names, defaults and parameters are those of Python.
namespace sporeling::nn {

/// One size for every axis, or a list of them.
struct Sizes : Dims {
  Sizes(int64_t size) : Dims{size} {}  // NOLINT(google-explicit-constructor)
  Sizes(std::initializer_list<int64_t> sizes) : Dims(sizes) {}
};

struct DenseOptions {
  Initializer weight_init{};
  Initializer bias_init{};
  bool has_bias = true;
  DType dtype = DType::Float32;
};

/// `x @ weight.T + bias`, on the last axis.
struct Dense : Cell {
  Dense(int64_t in_channels, int64_t out_channels, const DenseOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Parameter& weight;
  Parameter& bias;
};

struct Conv2dOptions {
  Sizes stride = 1;
  /// "same", "valid" or "pad".
  std::string pad_mode = "same";
  /// With "pad": one width, (height, width), or (top, bottom, left, right).
  Sizes padding = 0;
  Sizes dilation = 1;
  int64_t group = 1;
  bool has_bias = false;
  Initializer weight_init{};
  Initializer bias_init{};
  DType dtype = DType::Float32;
};

/// Convolves (N, C, H, W).
class Conv2d : public Cell {
 public:
  Conv2d(int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
         const Conv2dOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Parameter& weight;
  Parameter& bias;

 private:
  Sliding sliding_;
  int64_t group_;
};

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

class BatchNorm : public Cell {
 public:
  Tensor operator()(const Tensor& x) const;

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
class LayerNorm : public Cell {
 public:
  explicit LayerNorm(const Sizes& normalized_shape, const LayerNormOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Parameter& gamma;
  Parameter& beta;

 private:
  int64_t axis_;
  double epsilon_;
};

struct MaxPool2dOptions {
  /// "valid", "same" or "pad".
  std::string pad_mode = "valid";
  Sizes padding = 0;
  Sizes dilation = 1;
  bool ceil_mode = false;
};

class MaxPool2d : public Cell {
 public:
  explicit MaxPool2d(const Sizes& kernel_size = 1, const Sizes& stride = 1,
                     const MaxPool2dOptions& options = {});
  Tensor operator()(const Tensor& x) const;

 private:
  Dims size_;
  Sliding sliding_;
  bool ceil_mode_;
};

struct AvgPool2dOptions {
  std::string pad_mode = "valid";
  Sizes padding = 0;
  bool ceil_mode = false;
  /// Padding by "same" is never counted.
  bool count_include_pad = true;
};

class AvgPool2d : public Cell {
 public:
  explicit AvgPool2d(const Sizes& kernel_size = 1, const Sizes& stride = 1,
                     const AvgPool2dOptions& options = {});
  Tensor operator()(const Tensor& x) const;

 private:
  Dims size_;
  Sliding sliding_;
  bool ceil_mode_;
  bool count_padding_;
};

class AdaptiveAvgPool2d : public Cell {
 public:
  explicit AdaptiveAvgPool2d(const Sizes& output_size);
  Tensor operator()(const Tensor& x) const;

 private:
  Dims size_;
};

struct EmbeddingOptions {
  Initializer embedding_table = Normal();
  DType dtype = DType::Float32;
  /// A row that starts as zeros.
  std::optional<int64_t> padding_idx = std::nullopt;
};

/// A row of `embedding_table` for each id.
struct Embedding : Cell {
  Embedding(int64_t vocab_size, int64_t embedding_size, const EmbeddingOptions& options = {});
  Tensor operator()(const Tensor& ids) const;

  Parameter& embedding_table;
};

/// There is no positional form, since Python's is the share to keep and readers expect the other.
struct DropoutOptions {
  double keep_prob = 0.5;
  /// The share to drop, which overrides `keep_prob`.
  std::optional<double> p = std::nullopt;
};

/// While training, zeroes elements at random and scales up the rest.
class Dropout : public Cell {
 public:
  explicit Dropout(const DropoutOptions& options = {});
  Tensor operator()(const Tensor& x) const;
  /// Of dropping an element now, so 0 outside training.
  double probability() const { return training() ? drop_ : 0; }

 private:
  double drop_;
};

class Flatten : public Cell {
 public:
  explicit Flatten(int64_t start_dim = 1, int64_t end_dim = -1)
      : first_(start_dim), last_(end_dim) {}
  Tensor operator()(const Tensor& x) const { return flatten(x, first_, last_); }

 private:
  int64_t first_;
  int64_t last_;
};

struct ReLU : Cell {
  Tensor operator()(const Tensor& x) const { return relu(x); }
};

struct Sigmoid : Cell {
  Tensor operator()(const Tensor& x) const { return sigmoid(x); }
};

struct Tanh : Cell {
  Tensor operator()(const Tensor& x) const { return tanh(x); }
};

class GELU : public Cell {
 public:
  explicit GELU(bool approximate = true) : approximate_(approximate) {}
  Tensor operator()(const Tensor& x) const { return approximate_ ? gelu_tanh(x) : gelu(x); }

 private:
  bool approximate_;
};

class Softmax : public Cell {
 public:
  explicit Softmax(int64_t axis = -1) : axis_(axis) {}
  Tensor operator()(const Tensor& x) const { return softmax(x, axis_); }

 private:
  int64_t axis_;
};

}  // namespace sporeling::nn

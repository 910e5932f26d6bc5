#pragma once

#include "sporeling/nn/activations.h"
#include "sporeling/nn/convolutions.h"
#include "sporeling/nn/normalizations.h"
#include "sporeling/ops/view.h"

// A layer takes Python's leading arguments by position, and its keywords as a struct of options.
// Names, defaults and parameters are those of Python.
namespace sporeling::nn {

struct DenseOptions {
  Initializer weight_init{};
  Initializer bias_init{};
  bool has_bias = true;
  DType dtype = DType::Float32;
};

/// `x @ weight.T + bias`, on the last axis.
struct Dense : CellOf<Dense> {
  Dense(int64_t in_channels, int64_t out_channels, const DenseOptions& options = {});
  Tensor construct(const Tensor& x) const;

  Parameter& weight;
  Parameter& bias;
};

struct EmbeddingOptions {
  Initializer embedding_table = Normal();
  DType dtype = DType::Float32;
  /// A row that starts as zeros.
  std::optional<int64_t> padding_idx = std::nullopt;
};

/// A row of `embedding_table` for each id.
struct Embedding : CellOf<Embedding> {
  Embedding(int64_t vocab_size, int64_t embedding_size, const EmbeddingOptions& options = {});
  Tensor construct(const Tensor& ids) const;

  Parameter& embedding_table;
};

/// There is no positional form, since Python's is the share to keep and readers expect the other.
struct DropoutOptions {
  double keep_prob = 0.5;
  /// The share to drop, which overrides `keep_prob`.
  std::optional<double> p = std::nullopt;
};

/// While training, zeroes elements at random and scales up the rest.
class Dropout : public CellOf<Dropout> {
 public:
  explicit Dropout(const DropoutOptions& options = {});
  Tensor construct(const Tensor& x) const;
  /// Of dropping an element now, so 0 outside training.
  double probability() const { return training() ? drop_ : 0; }

 private:
  double drop_;
};

/// While training, zeroes whole channels of (N, C, H, W) with probability `p`.
class Dropout2d : public CellOf<Dropout2d> {
 public:
  explicit Dropout2d(double p = 0.5);
  Tensor construct(const Tensor& x) const;

 private:
  double drop_;
};

class Flatten : public CellOf<Flatten> {
 public:
  explicit Flatten(int64_t start_dim = 1, int64_t end_dim = -1)
      : first_(start_dim), last_(end_dim) {}
  Tensor construct(const Tensor& x) const { return flatten(x, first_, last_); }

 private:
  int64_t first_;
  int64_t last_;
};

struct Identity : CellOf<Identity> {
  Tensor construct(const Tensor& x) const { return x; }
};

}  // namespace sporeling::nn

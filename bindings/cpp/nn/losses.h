#pragma once

#include "sporeling/nn/cell.h"
#include "sporeling/ops/model_losses.h"

namespace sporeling::nn {

class LossBase : public Cell {
 public:
  /// "mean", "sum" or "none".
  explicit LossBase(const std::string& reduction = "mean");

 protected:
  Tensor get_loss(const Tensor& losses) const;

  std::string reduction_;
};

struct MSELoss : LossBase {
  using LossBase::LossBase;
  Tensor operator()(const Tensor& logits, const Tensor& labels) const;
};

struct L1Loss : LossBase {
  using LossBase::LossBase;
  Tensor operator()(const Tensor& logits, const Tensor& labels) const;
};

struct BCEWithLogitsLoss : LossBase {
  using LossBase::LossBase;
  Tensor operator()(const Tensor& logits, const Tensor& labels) const;
};

struct SoftmaxCrossEntropyOptions {
  /// Whether the labels are class indices, and not probabilities.
  bool sparse = false;
  std::string reduction = "none";
};

/// Of (N, C) logits. Unlike Python's, it ignores no index: one that is no class is an IndexError.
class SoftmaxCrossEntropyWithLogits : public LossBase {
 public:
  explicit SoftmaxCrossEntropyWithLogits(const SoftmaxCrossEntropyOptions& options = {})
      : LossBase(options.reduction), sparse_(options.sparse) {}
  Tensor operator()(const Tensor& logits, const Tensor& labels) const;

 private:
  bool sparse_;
};

using CrossEntropyOptions = ClassLossOptions;

/// Of logits with the classes on axis 1, and class indices or probabilities.
class CrossEntropyLoss : public LossBase {
 public:
  explicit CrossEntropyLoss(const CrossEntropyOptions& options = {});
  Tensor operator()(const Tensor& logits, const Tensor& labels) const;

 private:
  CrossEntropyOptions options_;
};

}  // namespace sporeling::nn

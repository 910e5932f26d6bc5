#pragma once

#include "sporeling/nn/cell.h"
#include "sporeling/ops/ctc.h"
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

struct MSELoss : CellOf<MSELoss, LossBase> {
  using CellOf::CellOf;
  Tensor construct(const Tensor& logits, const Tensor& labels) const;
};

struct L1Loss : CellOf<L1Loss, LossBase> {
  using CellOf::CellOf;
  Tensor construct(const Tensor& logits, const Tensor& labels) const;
};

/// The absolute error, rounded to a parabola within `beta` of 0.
class SmoothL1Loss : public CellOf<SmoothL1Loss, LossBase> {
 public:
  explicit SmoothL1Loss(double beta = 1, const std::string& reduction = "none");
  Tensor construct(const Tensor& logits, const Tensor& labels) const;

 private:
  double beta_;
};

struct BCEOptions {
  /// A factor for each element, which broadcasts.
  Tensor weight{};
  std::string reduction = "mean";
};

/// Of probabilities.
class BCELoss : public CellOf<BCELoss, LossBase> {
 public:
  explicit BCELoss(const BCEOptions& options = {})
      : CellOf(options.reduction), weight_(options.weight) {}
  Tensor construct(const Tensor& logits, const Tensor& labels) const;

 private:
  Tensor weight_;
};

class BCEWithLogitsLoss : public CellOf<BCEWithLogitsLoss, LossBase> {
 public:
  explicit BCEWithLogitsLoss(const BinaryLossOptions& options = {})
      : CellOf(options.reduction), options_(options) {}
  explicit BCEWithLogitsLoss(const std::string& reduction)
      : BCEWithLogitsLoss(BinaryLossOptions{.reduction = reduction}) {}
  Tensor construct(const Tensor& logits, const Tensor& labels) const;

 private:
  BinaryLossOptions options_;
};

/// One minus the overlap of two masks.
class DiceLoss : public CellOf<DiceLoss, LossBase> {
 public:
  explicit DiceLoss(double smooth = 1e-5);
  Tensor construct(const Tensor& logits, const Tensor& labels) const;

 private:
  double smooth_;
};

struct SoftmaxCrossEntropyOptions {
  /// Whether the labels are class indices, and not probabilities.
  bool sparse = false;
  std::string reduction = "none";
};

/// Of (N, C) logits. Unlike Python's, it ignores no index: one that is no class is an IndexError.
class SoftmaxCrossEntropyWithLogits : public CellOf<SoftmaxCrossEntropyWithLogits, LossBase> {
 public:
  explicit SoftmaxCrossEntropyWithLogits(const SoftmaxCrossEntropyOptions& options = {})
      : CellOf(options.reduction), sparse_(options.sparse) {}
  Tensor construct(const Tensor& logits, const Tensor& labels) const;

 private:
  bool sparse_;
};

using CrossEntropyOptions = ClassLossOptions;

/// Of logits with the classes on axis 1, and class indices or probabilities.
class CrossEntropyLoss : public CellOf<CrossEntropyLoss, LossBase> {
 public:
  explicit CrossEntropyLoss(const CrossEntropyOptions& options = {});
  Tensor construct(const Tensor& logits, const Tensor& labels) const;

 private:
  CrossEntropyOptions options_;
};

/// Of log-probabilities with the classes on axis 1, and class indices.
class NLLLoss : public CellOf<NLLLoss, LossBase> {
 public:
  explicit NLLLoss(const ClassLossOptions& options = {})
      : CellOf(options.reduction), options_(options) {}
  Tensor construct(const Tensor& logits, const Tensor& labels) const;

 private:
  ClassLossOptions options_;
};

/// Of (time, batch, classes) log-probabilities.
class CTCLoss : public CellOf<CTCLoss, LossBase> {
 public:
  explicit CTCLoss(const CTCOptions& options = {}) : CellOf(options.reduction), options_(options) {}
  Tensor construct(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                   const Tensor& target_lengths) const;

 private:
  CTCOptions options_;
};

}  // namespace sporeling::nn

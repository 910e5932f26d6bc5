#include "sporeling/nn/losses.h"

#include <cmath>

#include "sporeling/nn/settings.h"
#include "sporeling/ops/loss.h"
#include "sporeling/ops/ops.h"

namespace sporeling::nn {

LossBase::LossBase(const std::string& reduction)
    : reduction_(detail::one_of("LossBase", "reduction", reduction, {"mean", "sum", "none"})) {}

Tensor LossBase::get_loss(const Tensor& losses) const {
  if (reduction_ == "none") return losses;
  return reduction_ == "sum" ? sum(losses) : mean(losses);
}

Tensor MSELoss::operator()(const Tensor& logits, const Tensor& labels) const {
  return get_loss(square(logits - labels));
}

Tensor L1Loss::operator()(const Tensor& logits, const Tensor& labels) const {
  return get_loss(abs(logits - labels));
}

Tensor BCEWithLogitsLoss::operator()(const Tensor& logits, const Tensor& labels) const {
  detail::require_floating("BCEWithLogitsLoss", "logits", logits);
  detail::require_shape("BCEWithLogitsLoss", "labels", labels, logits.shape());
  return get_loss(op::kLogisticLoss(logits, labels));
}

Tensor SoftmaxCrossEntropyWithLogits::operator()(const Tensor& logits, const Tensor& labels) const {
  constexpr std::string_view kOp = "SoftmaxCrossEntropyWithLogits";
  detail::require_rank(kOp, logits, {2});
  if (sparse_) return get_loss(cross_entropy(logits, labels));
  detail::require_shape(kOp, "labels", labels, logits.shape());
  const Tensor log_probabilities = log_softmax(logits, 1);
  // A class that is masked out, and has no share, costs nothing.
  const Tensor unused = logical_and(log_probabilities == -INFINITY, labels == 0);
  return get_loss(-sum(where(unused, 0, log_probabilities) * labels, {1}));
}

CrossEntropyLoss::CrossEntropyLoss(const CrossEntropyOptions& options)
    : LossBase(options.reduction),
      ignore_index_(options.ignore_index),
      smoothing_(
          detail::in_range("CrossEntropyLoss", "label_smoothing", options.label_smoothing, 0, 1)) {}

Tensor CrossEntropyLoss::operator()(const Tensor& logits, const Tensor& labels) const {
  const Tensor log_probabilities = log_softmax(logits, 1);
  Tensor losses = nll_loss(log_probabilities, labels, ignore_index_);
  const Tensor counted = labels != ignore_index_;
  if (smoothing_ > 0) {
    const Tensor spread = masked_scale(counted, mean(log_probabilities, {1}), -smoothing_);
    losses = (1 - smoothing_) * losses + spread;
  }
  if (reduction_ != "mean") return get_loss(losses);
  // Sums and counts overflow a 16-bit float long before their ratio does.
  const DType wide = widened(losses.dtype());
  return cast(sum(cast(losses, wide)) / sum(cast(counted, wide)), losses.dtype());
}

}  // namespace sporeling::nn

#include "sporeling/nn/losses.h"

#include "sporeling/functions.h"
#include "sporeling/nn/settings.h"
#include "sporeling/ops/ops.h"

namespace sporeling::nn {

LossBase::LossBase(const std::string& reduction)
    : reduction_(detail::one_of("LossBase", "reduction", reduction, {"mean", "sum", "none"})) {}

Tensor LossBase::get_loss(const Tensor& losses) const {
  return detail::reduced(losses, reduction_);
}

Tensor MSELoss::construct(const Tensor& logits, const Tensor& labels) const {
  return mse_loss(logits, labels, reduction_);
}

Tensor L1Loss::construct(const Tensor& logits, const Tensor& labels) const {
  return get_loss(abs(logits - labels));
}

SmoothL1Loss::SmoothL1Loss(double beta, const std::string& reduction)
    : CellOf(reduction), beta_(detail::in_range("SmoothL1Loss", "beta", beta, 0)) {}

Tensor SmoothL1Loss::construct(const Tensor& logits, const Tensor& labels) const {
  detail::require_shape("SmoothL1Loss", "labels", labels, logits.shape());
  return get_loss(beta_ > 0 ? smooth_l1(logits, labels, beta_) : abs(logits - labels));
}

Tensor BCELoss::construct(const Tensor& logits, const Tensor& labels) const {
  detail::require_shape("BCELoss", "labels", labels, logits.shape());
  const Tensor losses = binary_cross_entropy(logits, cast(labels, logits.dtype()));
  return get_loss(detail::weighted("BCELoss", "weight", losses, weight_));
}

Tensor BCEWithLogitsLoss::construct(const Tensor& logits, const Tensor& labels) const {
  return binary_cross_entropy_with_logits(logits, labels, options_);
}

DiceLoss::DiceLoss(double smooth) : smooth_(detail::in_range("DiceLoss", "smooth", smooth, 0)) {}

Tensor DiceLoss::construct(const Tensor& logits, const Tensor& labels) const {
  return dice_loss(logits, labels, {}, smooth_);
}

Tensor SoftmaxCrossEntropyWithLogits::construct(const Tensor& logits, const Tensor& labels) const {
  detail::require_rank("SoftmaxCrossEntropyWithLogits", logits, {2});
  if (sparse_) return get_loss(cross_entropy(logits, labels));
  return get_loss(softmax_cross_entropy(logits, labels)[0]);
}

CrossEntropyLoss::CrossEntropyLoss(const CrossEntropyOptions& options)
    : CellOf(options.reduction), options_(options) {
  detail::in_range("CrossEntropyLoss", "label_smoothing", options.label_smoothing, 0, 1);
}

Tensor CrossEntropyLoss::construct(const Tensor& logits, const Tensor& labels) const {
  return class_cross_entropy(logits, labels, options_);
}

Tensor NLLLoss::construct(const Tensor& logits, const Tensor& labels) const {
  return class_nll_loss(logits, labels, options_);
}

Tensor CTCLoss::construct(const Tensor& log_probs, const Tensor& targets,
                          const Tensor& input_lengths, const Tensor& target_lengths) const {
  return ctc_loss(log_probs, targets, input_lengths, target_lengths, options_)[0];
}

}  // namespace sporeling::nn

#include "sporeling/nn/losses.h"

#include "sporeling/nn/settings.h"
#include "sporeling/ops/loss.h"
#include "sporeling/ops/ops.h"

namespace sporeling::nn {

LossBase::LossBase(const std::string& reduction)
    : reduction_(detail::one_of("LossBase", "reduction", reduction, {"mean", "sum", "none"})) {}

Tensor LossBase::get_loss(const Tensor& losses) const {
  return detail::reduced(losses, reduction_);
}

Tensor MSELoss::operator()(const Tensor& logits, const Tensor& labels) const {
  const Tensor gaps = logits - labels;
  if (reduction_ == "none" || !is_floating(gaps.dtype())) return get_loss(square(gaps));
  return detail::total_of_squares(gaps, reduction_ == "mean");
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
  detail::require_rank("SoftmaxCrossEntropyWithLogits", logits, {2});
  if (sparse_) return get_loss(cross_entropy(logits, labels));
  const DType dtype = result_type("SoftmaxCrossEntropyWithLogits", std::array{logits, labels});
  return detail::expected_surprise(cast(log_softmax(logits, 1), dtype), labels,
                                   {.reduction = reduction_});
}

CrossEntropyLoss::CrossEntropyLoss(const CrossEntropyOptions& options)
    : LossBase(options.reduction), options_(options) {
  detail::in_range("CrossEntropyLoss", "label_smoothing", options.label_smoothing, 0, 1);
}

Tensor CrossEntropyLoss::operator()(const Tensor& logits, const Tensor& labels) const {
  const Tensor x = cast(logits, widened(logits.dtype()));
  if (!is_floating(labels.dtype())) {
    return cast(detail::weighted_cross_entropy(x, labels, options_)[0], logits.dtype());
  }
  const Tensor loss = detail::expected_surprise(log_softmax(x, 1), labels, options_);
  return labels.dtype() == x.dtype() ? loss : cast(loss, logits.dtype());
}

}  // namespace sporeling::nn

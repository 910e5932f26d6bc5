#include "sporeling/ops/model_losses.h"

#include <cmath>

#include "sporeling/ops/basics.h"
#include "sporeling/ops/fused.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/loss.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/softmax.h"

namespace sporeling {
namespace detail {
namespace {

/// Sums and counts overflow a 16-bit float long before their ratio does.
Tensor wide_sum(const Tensor& x) {
  return sum(x.dtype() == DType::Float64 ? x : cast(x, DType::Float32));
}

/// The weights in the dtype of `x`, shaped to broadcast along its classes.
Tensor along_classes(const Tensor& weight, const Tensor& x) {
  require_shape("CrossEntropy", "weight", weight, {x.size(1)});
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.size(1);
  return cheap_reshape(cast(weight, x.dtype()), std::move(shape));
}

/// Weighs, smooths and reduces each label's loss. Only smoothing reads the log-probabilities `x`.
Tensors weighed(Tensor losses, const Tensor& x, const Tensor& labels,
                const ClassLossOptions& options) {
  const Tensor counted = labels != options.ignore_index;
  const Tensor weight = options.weight.defined() ? along_classes(options.weight, x) : Tensor();
  Tensor shares = counted;
  if (weight.defined()) {
    shares = where(counted, take(cheap_flatten(weight), where(counted, labels, 0), 0), 0);
    losses = losses * shares;
  }
  if (const double smoothing = options.label_smoothing; smoothing != 0) {
    const Tensor uniform = mean(weight.defined() ? x * weight : x, {1});
    losses = losses * (1 - smoothing) - masked_scale(counted, uniform, smoothing);
  }
  const Tensor total = wide_sum(shares);
  if (options.reduction != "mean") return {reduced(losses, options.reduction), total};
  return {cast(wide_sum(losses) / total, losses.dtype()), total};
}

}  // namespace

Tensor weighted(std::string_view op, std::string_view name, const Tensor& losses,
                const Tensor& weight) {
  if (!weight.defined()) return losses;
  if (!broadcasts_to(weight.shape(), losses.shape())) {
    fail<ValueError>(op, "'", name, "' must broadcast to the shape ", losses.shape(), ", but got ",
                     weight.shape());
  }
  return losses * cast(weight, losses.dtype());
}

Tensor reduced(const Tensor& losses, std::string_view reduction) {
  if (reduction == "none") return losses;
  if (reduction != "sum" && reduction != "mean") {
    fail<ValueError>("Loss", "'reduction' must be 'none', 'mean' or 'sum', but got '", reduction,
                     "'");
  }
  return reduction == "sum" ? sum(losses) : mean(losses);
}

Tensors weighted_nll_loss(const Tensor& log_probabilities, const Tensor& labels,
                          const ClassLossOptions& options) {
  return weighed(nll_loss(log_probabilities, labels, options.ignore_index), log_probabilities,
                 labels, options);
}

Tensors weighted_cross_entropy(const Tensor& logits, const Tensor& labels,
                               const ClassLossOptions& options) {
  if (options.label_smoothing != 0)
    return weighted_nll_loss(log_softmax(logits, 1), labels, options);
  return weighed(cross_entropy(logits, labels, options.ignore_index), logits, labels, options);
}

Tensor expected_surprise(const Tensor& log_probabilities, const Tensor& probabilities,
                         const ClassLossOptions& options) {
  const Tensor& x = log_probabilities;
  require_shape("CrossEntropy", "labels", probabilities, x.shape());
  Tensor shares = cast(probabilities, x.dtype());
  if (const double smoothing = options.label_smoothing; smoothing != 0) {
    shares = shares * (1 - smoothing) + smoothing / x.size(1);
  }
  if (options.weight.defined()) shares = shares * along_classes(options.weight, x);
  const Tensor possible = where(x == -INFINITY, shares != 0, true);
  return reduced(-sum(where(possible, x, 0) * shares, {1}), options.reduction);
}

Tensor total_of_squares(const Tensor& gaps, bool average) {
  const Tensor total = sum_of_squares(gaps);
  return cast(average ? total / gaps.numel() : total,
              is_floating(gaps.dtype()) ? gaps.dtype() : DType::Float32);
}

}  // namespace detail

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& labels,
                                        const BinaryLossOptions& options) {
  constexpr std::string_view kOp = "BCEWithLogitsLoss";
  detail::require_floating(kOp, "logits", logits);
  detail::require_shape(kOp, "target", labels, logits.shape());
  // Under mixed precision the labels stay float32, and the loss then does too.
  const Tensor x =
      labels.dtype() == DType::Float32 ? cast(logits, widened(logits.dtype())) : logits;
  const Tensor y = cast(labels, x.dtype());
  const Tensor losses =
      options.pos_weight.defined()
          ? weighted_logistic_loss(x, detail::weighted(kOp, "pos_weight", y, options.pos_weight),
                                   1 - y)
          : logistic_loss(x, y);
  return detail::reduced(detail::weighted(kOp, "weight", losses, options.weight),
                         options.reduction);
}

Tensor dice_loss(const Tensor& x, const Tensor& y, const Dims& axes, double smooth) {
  detail::require_shape("DiceLoss", "label", y, x.shape());
  const DType common = result_type("DiceLoss", std::array{x, y});
  const DType dtype = is_floating(common) ? common : DType::Float32;
  const Tensor a = cast(x, widened(dtype));
  const Tensor b = cast(y, widened(dtype));
  return cast(1 - (2 * sum(a * b, axes) / (sum((a * a) + (b * b), axes) + smooth)), dtype);
}

}  // namespace sporeling

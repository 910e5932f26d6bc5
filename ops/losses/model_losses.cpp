#include "sporeling/ops/model_losses.h"

#include <cmath>

#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/softmax.h"

namespace sporeling::detail {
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

Tensor reduced(const Tensor& losses, std::string_view reduction) {
  if (reduction == "none") return losses;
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

}  // namespace sporeling::detail

#pragma once

#include "sporeling/ops/gather.h"
#include "sporeling/ops/model_losses.h"

// Checked forms of the formulas that `ops/` leaves to its callers to check, and short compositions.
namespace sporeling {

/// The squared difference. `reduction` is "mean", "sum" or "none".
Tensor mse_loss(const Tensor& x, const Tensor& target, const std::string& reduction = "mean");
/// Of logits with the classes on axis 1, and class indices or probabilities. Unlike
/// `cross_entropy`, it weighs, smooths and reduces.
Tensor class_cross_entropy(const Tensor& logits, const Tensor& labels,
                           const ClassLossOptions& options = {});
/// The same for log-probabilities.
Tensor class_nll_loss(const Tensor& log_probabilities, const Tensor& labels,
                      const ClassLossOptions& options = {});
/// Each row's cross-entropy with its probabilities, and `softmax(logits) - labels`. As in
/// MindSpore, that is its gradient, and the labels get none.
Tensors softmax_cross_entropy(const Tensor& logits, const Tensor& labels);

/// The first half along `axis`, times the sigmoid of the second.
Tensor glu(const Tensor& x, int64_t axis = -1);
/// The distance of each row of `a` from each row of `b`, in the norm of order 1, 2 or infinity.
Tensor cdist(const Tensor& a, const Tensor& b, double order = 2);
/// Scales tensors by one factor, so that the 2-norm of all together is at most `clip_norm`.
Tensors clip_by_global_norm(TensorSpan tensors, double clip_norm = 1);

/// A copy of `x` in which the elements that `take_along_axis` would read have met `updates`.
Tensor scatter_along_axis(const Tensor& x, const Tensor& indices, const Operand& updates,
                          int64_t axis, ScatterMode mode = ScatterMode::Assign);

/// (length, batch, features) as (batch, heads, length, features of a head), and back.
Tensor split_heads(const Tensor& x, int64_t heads);
Tensor join_heads(const Tensor& x);

}  // namespace sporeling

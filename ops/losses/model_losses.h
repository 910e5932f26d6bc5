#pragma once

#include "sporeling/ops/op.h"

// The losses that the layers of Python and of C++ share. Classes lie on axis 1.
namespace sporeling {

struct ClassLossOptions {
  /// A label that costs nothing, and that the mean leaves out.
  int64_t ignore_index = -100;
  /// "mean", "sum" or "none".
  std::string reduction = "mean";
  /// The share of each target that is spread evenly over the classes.
  double label_smoothing = 0;
  /// A factor for each class, or undefined.
  Tensor weight{};
};

struct BinaryLossOptions {
  /// "mean", "sum" or "none".
  std::string reduction = "mean";
  /// A factor for each element's loss, and one for its positive term. Both broadcast.
  Tensor weight{};
  Tensor pos_weight{};
};

/// The cross-entropy of `sigmoid(logits)` and labels of the same shape.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& labels,
                                        const BinaryLossOptions& options = {});
/// `1 - 2 * sum(x * y) / (sum(x * x + y * y) + smooth)`, with the sums over `axes`, or over all.
Tensor dice_loss(const Tensor& x, const Tensor& y, const Dims& axes = {}, double smooth = 1e-5);

namespace detail {

/// `losses` times a `weight` that broadcasts to them, or that is undefined.
Tensor weighted(std::string_view op, std::string_view name, const Tensor& losses,
                const Tensor& weight);
Tensor reduced(const Tensor& losses, std::string_view reduction);

/// The loss for class indices, and the total weight of those that count, which divides the mean.
Tensors weighted_nll_loss(const Tensor& log_probabilities, const Tensor& labels,
                          const ClassLossOptions& options);
/// The same for logits.
Tensors weighted_cross_entropy(const Tensor& logits, const Tensor& labels,
                               const ClassLossOptions& options);
/// The loss for probabilities of the same shape, where 0 * -inf is 0.
Tensor expected_surprise(const Tensor& log_probabilities, const Tensor& probabilities,
                         const ClassLossOptions& options);

/// The sum or the mean of the squares, in one pass and rounded once.
Tensor total_of_squares(const Tensor& gaps, bool average);

}  // namespace detail
}  // namespace sporeling

#pragma once

#include "sporeling/ops/op.h"

// Connectionist temporal classification. Scores are shaped (time, batch, classes).
namespace sporeling {

struct CTCOptions {
  int64_t blank = 0;
  /// "mean", which first divides each loss by its target's length, "sum" or "none".
  std::string reduction = "mean";
  /// Whether a target that its input is too short for costs 0, and not infinity.
  bool zero_infinity = false;
};

/// The loss and its forward variables. `targets` is (batch, labels), and the lengths are (batch).
/// As in MindSpore and PyTorch, the gradient is that of the logits behind `log_probs`.
Tensors ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                 const Tensor& target_lengths, const CTCOptions& options = {});

namespace detail {

/// `lengths` as int64 beside `scores`, if there is one per sample and none is above `longest`.
Tensor ctc_lengths(std::string_view op, std::string_view name, const Tensor& lengths,
                   const Tensor& scores, int64_t longest);
/// Each sample's loss, and the log-probability of each state at each time. The states are the
/// target's labels, with a blank before, between and after them. Without `merge`, a label lasts
/// for one step only.
Tensors ctc_alignments(const Tensor& scores, const Tensor& targets, const Tensor& steps,
                       const Tensor& lengths, int64_t blank, bool merge);

}  // namespace detail
}  // namespace sporeling

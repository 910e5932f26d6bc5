#include "sporeling/ops/ctc.h"

#include <cmath>

#include "sporeling/ops/activation.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/model_losses.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

/// The logarithm of 0, but finite, so that gradients stay numbers.
constexpr double kNever = -1e30;

Tensor positions(int64_t count, const Tensor& beside) {
  return arange(0, count, 1, DType::Int64, beside.device());
}

Tensor log_sum(const Tensors& terms) {
  const Tensor stacked = stack(terms);
  const Tensor largest = amax(stop_gradient(stacked), {0});
  return log(sum(exp(stacked - largest), {0})) + largest;
}

}  // namespace

Tensor detail::ctc_lengths(std::string_view op, std::string_view name, const Tensor& lengths,
                           const Tensor& scores, int64_t longest) {
  require_shape(op, name, lengths, {scores.size(1)});
  Tensor counts = to_device(cast(lengths, DType::Int64), scores.device());
  if (item(any(logical_or(counts<0, counts> longest))).as<bool>()) {
    fail<ValueError>(op, "'", name, "' must be in [0, ", longest, "], but got from ",
                     item(amin(counts)).as<int64_t>(), " to ", item(amax(counts)).as<int64_t>());
  }
  return counts;
}

Tensors detail::ctc_alignments(const Tensor& scores, const Tensor& targets, const Tensor& steps,
                               const Tensor& lengths, int64_t blank, bool merge) {
  const int64_t batch = targets.size(0);
  const int64_t width = targets.size(1);
  const int64_t count = (2 * width) + 1;
  const Tensor labels =
      cast(where(positions(width, scores) < unsqueeze(lengths, 1), targets, blank), DType::Int64);
  const Tensor pairs = pad(unsqueeze(labels, 2), {0, 0, 1}, {0, 0, 0}, blank);
  const Tensor states = pad(reshape(pairs, {batch, 2 * width}), {0, 0}, {0, 1}, blank);
  const Tensor is_label = floor_mod(positions(count, scores), 2) == 1;
  const Tensor differs = states != narrow(pad(states, {0, 2}, {0, 0}, -1), 1, 0, count);
  const Tensor may_skip = merge ? logical_and(is_label, differs) : is_label;
  const Tensor classes = broadcast_to(states, {scores.size(0), batch, count});
  const Tensor emissions = clamp(
      gather(scores, {&classes, 1}, {.axis = 2, .along = true, .wrap = false}), kNever, INFINITY);

  Tensors alphas = {
      pad(zeros({batch, 1}, scores.dtype(), scores.device()), {0, 0}, {0, 2 * width}, kNever)};
  for (const Tensor& emission : unbind(emissions)) {
    const Tensor last = alphas.back();
    const Tensor shifted = pad(last, {0, 2}, {0, 0}, kNever);
    const Tensor stay = merge ? last : where(is_label, kNever, last);
    const Tensor skip = where(may_skip, narrow(shifted, 1, 0, count), kNever);
    alphas.push_back(log_sum({stay, narrow(shifted, 1, 1, count), skip}) + emission);
  }
  const Tensor alpha = stack(alphas, 1);
  const Tensor samples = positions(batch, scores);
  const Tensor last = pad(gather(alpha, std::array{samples, steps}), {0, 1}, {0, 0}, kNever);
  const Tensor total = log_sum({gather(last, std::array{samples, 2 * lengths}),
                                gather(last, std::array{samples, (2 * lengths) + 1})});
  const Tensor reached = stop_gradient(narrow(alpha, 1, 1, scores.size(0)));
  return {where(total < kNever / 2, INFINITY, -total),
          where(reached < kNever / 2, -INFINITY, reached)};
}

Tensors ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                 const Tensor& target_lengths, const CTCOptions& options) {
  constexpr std::string_view kOp = "CTCLossV2";
  detail::require_floating(kOp, "log_probs", log_probs);
  if (log_probs.rank() != 3 || targets.rank() != 2 || targets.size(0) != log_probs.size(1)) {
    fail<ValueError>(kOp, "'log_probs' must be (time, batch, classes) and 'targets' (batch, ",
                     "labels), but got ", log_probs.shape(), " and ", targets.shape());
  }
  if (options.blank < 0 || options.blank >= log_probs.size(2)) {
    fail<ValueError>(kOp, "'blank' must be in [0, ", log_probs.size(2), "), but got ",
                     options.blank);
  }
  const Autocast exact(std::nullopt);
  const Tensor x = cast(log_probs, widened(log_probs.dtype()));
  const Tensor steps = detail::ctc_lengths(kOp, "input_lengths", input_lengths, x, x.size(0));
  const Tensor lengths =
      detail::ctc_lengths(kOp, "target_lengths", target_lengths, x, targets.size(1));
  const Tensors found = detail::ctc_alignments(x, targets, steps, lengths, options.blank, true);

  // This term is zero, and has the softmax's share of the gradient.
  const Tensor counted =
      logical_and(unsqueeze(positions(x.size(0), x), 1) < steps, found[0] < INFINITY);
  const Tensor mass = sum(exp(where(unsqueeze(counted, 2), x, -INFINITY)), {0, 2});
  Tensor losses = found[0] + (mass - stop_gradient(mass));
  if (options.zero_infinity) losses = where(losses == INFINITY, 0, losses);
  if (options.reduction == "mean") losses = losses / maximum(lengths, 1);
  return {cast(detail::reduced(losses, options.reduction), log_probs.dtype()),
          cast(found[1], log_probs.dtype())};
}

}  // namespace sporeling

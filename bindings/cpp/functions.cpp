#include "sporeling/functions.h"

#include "sporeling/autograd/query.h"
#include "sporeling/nn/settings.h"
#include "sporeling/ops/ops.h"

namespace sporeling {
namespace {

Tensor class_loss(std::string_view op, const Tensor& given, bool are_logits, const Tensor& labels,
                  const ClassLossOptions& options) {
  detail::require_floating(op, "logits", given);
  detail::in_range(op, "the rank of the input", given.rank(), 2);
  detail::in_range(op, "label_smoothing", options.label_smoothing, 0, 1);
  const Tensor x = cast(given, widened(given.dtype()));
  if (!is_floating(labels.dtype())) {
    const auto loss = are_logits ? detail::weighted_cross_entropy : detail::weighted_nll_loss;
    return cast(loss(x, labels, options)[0], given.dtype());
  }
  const Tensor loss =
      detail::expected_surprise(are_logits ? log_softmax(x, 1) : x, labels, options);
  return labels.dtype() == x.dtype() ? loss : cast(loss, given.dtype());
}

}  // namespace

Tensor mse_loss(const Tensor& x, const Tensor& target, const std::string& reduction) {
  const Tensor gaps = x - target;
  if (!is_floating(gaps.dtype()) || (reduction != "mean" && reduction != "sum")) {
    return detail::reduced(square(gaps), reduction);
  }
  return detail::total_of_squares(gaps, reduction == "mean");
}

Tensor class_cross_entropy(const Tensor& logits, const Tensor& labels,
                           const ClassLossOptions& options) {
  return class_loss("CrossEntropy", logits, true, labels, options);
}

Tensor class_nll_loss(const Tensor& log_probabilities, const Tensor& labels,
                      const ClassLossOptions& options) {
  return class_loss("NLLLoss", log_probabilities, false, labels, options);
}

Tensors softmax_cross_entropy(const Tensor& logits, const Tensor& labels) {
  constexpr std::string_view kOp = "SoftmaxCrossEntropyWithLogits";
  detail::require_floating(kOp, "logits", logits);
  detail::require_rank(kOp, logits, {2});
  detail::require_shape(kOp, "labels", labels, logits.shape());
  const DType dtype = result_type(kOp, std::array{logits, labels});
  return detail::dense_cross_entropy(cast(logits, dtype), cast(labels, dtype));
}

Tensor glu(const Tensor& x, int64_t axis) {
  const int64_t size = x.size(wrap_axis("GLU", axis, x.rank()));
  if (size % 2 != 0) fail<ValueError>("GLU", "the axis must have an even size, but got ", size);
  const Tensors halves = split(x, {size / 2, size / 2}, axis);
  return halves[0] * sigmoid(halves[1]);
}

Tensor cdist(const Tensor& a, const Tensor& b, double order) {
  detail::require_floating("Cdist", "a", a);
  detail::require_floating("Cdist", "b", b);
  const Tensor found = detail::distances(a, b, order);
  const auto rule = [order](Backward& pass) {
    if (std::isinf(order) || !detail::may_take_shortcuts()) {
      return detail::composed_gradients(op::Distances{order}, pass);
    }
    return detail::distance_gradients(pass.grad(), pass.input(0), pass.input(1), pass.output(),
                                      order);
  };
  return cast(autograd::attach_rule("Cdist", std::array{a, b}, {&found, 1}, rule)[0], a.dtype());
}

Tensors clip_by_global_norm(TensorSpan tensors, double clip_norm) {
  if (clip_norm <= 0 || std::isnan(clip_norm)) {
    fail<ValueError>("clip_by_global_norm", "'clip_norm' must be above 0, but got ", clip_norm);
  }
  if (tensors.empty()) return {};
  Tensors norms;
  for (const Tensor& x : tensors) norms.push_back(norm(x));
  const Tensor factor = 1 / maximum(norm(stack(norms)) / clip_norm, 1);
  Tensors clipped;
  for (const Tensor& x : tensors) clipped.push_back(cast(x * factor, x.dtype()));
  return clipped;
}

Tensor scatter_along_axis(const Tensor& x, const Tensor& indices, const Operand& updates,
                          int64_t axis, ScatterMode mode) {
  return scatter(x, {&indices, 1}, updates, {.axis = axis, .along = true}, mode);
}

Tensor split_heads(const Tensor& x, int64_t heads) {
  detail::require_rank("split_heads", x, {3});
  if (heads < 1 || x.size(2) % heads != 0) {
    fail<ValueError>("split_heads", "'heads' must divide the features, but got ", heads,
                     " for shape ", x.shape());
  }
  return detail::split_heads(x, heads);
}

Tensor join_heads(const Tensor& x) {
  detail::require_rank("join_heads", x, {4});
  return detail::join_heads(x);
}

}  // namespace sporeling

#include "sporeling/ops/softmax.h"

#include "sporeling/autograd/query.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/fallback.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

Tensor normalise(const Tensor& x, int64_t axis, bool log) {
  if (x.rank() == 0)
    return detail::cheap_reshape(normalise(detail::cheap_reshape(x, {1}), axis, log), {});
  return detail::compute(op::Softmax{wrap_axis(op::Softmax::kName, axis, x.rank()), log}, {x});
}

}  // namespace

TensorSpecs op::Softmax::infer(TensorSpan inputs) {
  detail::require_floating(kName, "x", inputs[0]);
  return {{inputs[0].shape(), inputs[0].dtype()}};
}

Tensors op::Softmax::backward(Backward& b) const {
  const Tensor& g = b.grad();
  const Tensor y = b.output();
  if (!Backward::is_recorded()) return detail::apply(SoftmaxGrad{axis, log}, {g, y});
  return {log ? g - exp(y) * sum(g, {axis}, true) : y * (g - sum(g * y, {axis}, true))};
}

TensorSpecs op::DenseCrossEntropy::infer(TensorSpan inputs) {
  const Tensor& x = inputs[0];
  detail::require_same_dtype(kName, x, inputs[1]);
  detail::require_shape(kName, "shares", inputs[1], x.shape());
  return {{{x.size(0)}, x.dtype()}, {x.shape(), x.dtype()}};
}

TensorSpecs op::LabelCrossEntropy::infer(TensorSpan inputs) {
  const DType dtype = widened(inputs[0].dtype());
  return {{{inputs[0].size(0)}, dtype}, {{inputs[0].size(0), 2}, dtype}};
}

Tensors op::LabelCrossEntropy::backward(Backward& b) const {
  const Tensor x = b.input(0);
  const Tensor labels = b.input(1);
  if (!Backward::is_recorded()) {
    return detail::apply(LabelCrossEntropyGrad{*this}, {x, labels, b.output(1), b.grad()});
  }
  const Tensor g = ignores ? masked_scale(labels != ignore_index, b.grad(), 1) : b.grad();
  const Tensor hits = unsqueeze(labels, 1) == arange(0, x.size(1), 1, DType::Int64, x.device());
  return {(softmax(cast(x, g.dtype()), 1) - cast(hits, g.dtype())) * unsqueeze(g, 1)};
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     std::optional<int64_t> ignore_index) {
  const op::LabelCrossEntropy op = {ignore_index.has_value(), ignore_index.value_or(0)};
  if (!detail::has_kernel<op::LabelCrossEntropy>(logits.device()) || logits.rank() != 2 ||
      logits.numel() == 0 || !is_floating(logits.dtype()) || !is_integer(labels.dtype()) ||
      labels.shape() != Shape{logits.size(0)} ||
      !detail::is_accepted(op, std::array{logits, labels})) {
    return nll_loss(log_softmax(logits, 1), labels, ignore_index);
  }
  const Tensor x = detail::autocast(op::Softmax::kName, logits);
  return cast(detail::compute(op, {x, cast(labels, DType::Int64)}), x.dtype());
}

Tensors detail::dense_cross_entropy(const Tensor& logits, const Tensor& shares) {
  const Tensors constants = {stop_gradient(logits), stop_gradient(shares)};
  Tensors found;
  if (has_kernel<op::DenseCrossEntropy>(logits.device()) && is_floating(logits.dtype()) &&
      logits.rank() == 2 && logits.numel() > 0 && shares.dtype() == logits.dtype()) {
    found = apply(op::DenseCrossEntropy{}, constants);
  } else {
    const Tensor x = log_softmax(constants[0], 1);
    found = {-sum(masked_scale(constants[1] != 0, x, constants[1]), {1}), exp(x) - constants[1]};
  }
  const auto rule = [](Backward& b) {
    const Tensor slopes =
        Backward::is_recorded() ? softmax(b.input(0), 1) - b.input(1) : b.input(2);
    return Tensors{slopes * unsqueeze(b.grad(), 1)};
  };
  found[0] = autograd::attach_rule("SoftmaxCrossEntropyWithLogits",
                                   Tensors{logits, constants[1], found[1]}, {found.data(), 1}, rule,
                                   op::always(op::inputs_from(0)))[0];
  return found;
}

Tensor softmax(const Tensor& x, int64_t axis) { return normalise(x, axis, false); }

Tensor log_softmax(const Tensor& x, int64_t axis) { return normalise(x, axis, true); }

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels,
                std::optional<int64_t> ignore_index) {
  constexpr std::string_view kOp = "CrossEntropy";
  detail::require_floating(kOp, "logits", log_probabilities);
  if (!is_integer(labels.dtype())) {
    fail<TypeError>(kOp, "class labels must be integers, but got ", labels.dtype());
  }
  Shape shape = log_probabilities.shape();
  shape.erase(wrap_axis(kOp, 1, log_probabilities.rank()));
  detail::require_shape(kOp, "labels", labels, shape);

  const Tensor counted = ignore_index ? labels != *ignore_index : Tensor();
  const Tensor classes = unsqueeze(ignore_index ? where(counted, labels, 0) : labels, 1);
  try {
    const Indexing by_class = {.axis = 1, .along = true, .wrap = false};
    const Tensor picked =
        detail::cheap_reshape(gather(log_probabilities, {&classes, 1}, by_class), shape);
    return ignore_index ? masked_scale(counted, picked, -1) : -picked;
  } catch (const IndexError& error) {
    throw IndexError(join_text("For '", kOp, "', a label is not one of the ",
                               log_probabilities.size(1), " classes. ", error.what()));
  }
}

}  // namespace sporeling

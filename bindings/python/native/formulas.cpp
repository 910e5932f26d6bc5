// The formulas that Python's layers and optimizers share with those of the C++ API.

#include "bind.h"
#include "sporeling/ops/attention.h"
#include "sporeling/ops/ctc.h"
#include "sporeling/ops/model_losses.h"
#include "sporeling/ops/optimizer.h"
#include "sporeling/ops/quantized.h"
#include "sporeling/ops/random.h"
#include "sporeling/ops/recurrent.h"
#include "sporeling/ops/resize.h"
#include "sporeling/ops/rotary.h"

namespace sporeling::python {

using detail::Recurrence;
using detail::RecurrentWeights;

template <>
Recurrence load(PyObject* object, const Argument& argument) {
  return choose<Recurrence>(argument.function, load<std::string>(object, argument),
                            {"RNN_TANH", "RNN_RELU", "GRU", "LSTM"});
}

template <>
RecurrentWeights load(PyObject* object, const Argument& argument) {
  Tensors given = load_optional_tensors(object, argument);
  if (given.size() == 4) given.push_back({});
  if (given.size() != 5 || !given[0].defined() || !given[1].defined()) {
    argument.reject("two Tensors and their biases", object);
  }
  return {given[0], given[1], given[2], given[3], given[4]};
}

template <>
Filter load(PyObject* object, const Argument& argument) {
  return choose<Filter>("Resample", load<std::string>(object, argument),
                        {"nearest", "linear", "cubic", "tabled_cubic", "tabled_spline", "area"});
}

template <>
Alignment load(PyObject* object, const Argument& argument) {
  return choose<Alignment>("Resize", load<std::string>(object, argument),
                           {"align_corners", "half_pixel", "asymmetric"});
}

template <>
std::vector<double> load(PyObject* object, const Argument& argument) {
  const Object tuple = as_tuple(object, argument, "a sequence of numbers");
  std::vector<double> numbers;
  for (PyObject* item : items_of(tuple.get())) numbers.push_back(load<double>(item, argument));
  return numbers;
}

namespace {

using In = const Tensor&;

Tensors unroll(Recurrence kind, In x, TensorSpan state, PyObject* passes, int64_t directions,
               double drop, In lengths) {
  const Argument argument = {"unroll", "weights"};
  const Object tuple = as_tuple(passes, argument, "a list");
  std::vector<RecurrentWeights> weights;
  for (PyObject* pass : items_of(tuple.get())) {
    weights.push_back(load<RecurrentWeights>(pass, argument));
  }
  return detail::unroll(kind, x, state, weights, directions, drop, lengths);
}

Tensor interpolated(In x, const Dims& size, const std::vector<double>& scales,
                    const std::string& mode, PyObject* corners, bool recompute, bool exact_cubic) {
  InterpolateOptions options = {size, scales, mode, std::nullopt, recompute};
  if (corners != Py_None)
    options.align_corners = load<bool>(corners, {"interpolate", "align_corners"});
  if (exact_cubic) options.cubic = Filter::Cubic;
  return interpolate(x, options);
}

}  // namespace

void bind_formulas(PyObject* module) {
  def<[](In x, bool are_logits, In labels, int64_t ignored, const std::string& reduction,
         double smoothing, In weight) {
    const auto loss = are_logits ? detail::weighted_cross_entropy : detail::weighted_nll_loss;
    return loss(x, labels, {ignored, reduction, smoothing, weight});
  }>(module, "class_loss",
     "x, are_logits, labels, ignore_index, reduction, label_smoothing, ?weight");
  def<[](In x, In target, const std::string& reduction, double smoothing, In weight) {
    return detail::expected_surprise(x, target, {0, reduction, smoothing, weight});
  }>(module, "expected_surprise", "x, target, reduction, label_smoothing, ?weight");
  def<detail::total_of_squares>(module, "total_of_squares", "gaps, average");
  def<detail::weighted>(module, "weighted", "op, name, losses, ?weight");
  def<[](In x, In target, const std::string& reduction, In weight, In pos_weight) {
    return binary_cross_entropy_with_logits(x, target, {reduction, weight, pos_weight});
  }>(module, "binary_cross_entropy_with_logits", "input, target, reduction, ?weight, ?pos_weight");
  def<dice_loss>(module, "dice_loss", "x, y, axes, smooth");
  def<[](In x, In targets, In steps, In lengths, int64_t blank, const std::string& reduction,
         bool zero_infinity) {
    return ctc_loss(x, targets, steps, lengths, {blank, reduction, zero_infinity});
  }>(module, "ctc_loss",
     "log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity");
  def<detail::ctc_lengths>(module, "ctc_lengths", "op, name, lengths, scores, longest");
  def<detail::ctc_alignments>(module, "ctc_alignments",
                              "scores, targets, steps, lengths, blank, merge");

  def<resample>(module, "resample", "x, axis, size, start, step, filter");
  def<[](In x, const Dims& sizes, Filter filter, Alignment alignment) {
    return resize(x, sizes, filter, alignment);
  }>(module, "resize", "x, sizes, filter, alignment");
  def<interpolated>(
      module, "interpolate",
      "input, size, scale_factor, mode, align_corners, recompute_scale_factor, exact_cubic");

  def<quantize>(module, "quantize", "weight, bits");
  def<dequantize>(module, "dequantize", "codes, grids, bits, columns");
  def<quantized_linear>(module, "quantized_linear", "x, codes, grids, bits, columns, ?bias");

  def<[](In query, In key, In value, TensorSpan masks, double scale, const std::string& causal,
         double drop, bool shared_heads, bool statistics) {
    const auto corner = choose<Causal>("attention", causal, {"no", "from_start", "from_end"});
    return attend(query, key, value, masks, {scale, corner, drop, shared_heads, statistics});
  }>(module, "attend",
     "query, key, value, masks, scale, causal, dropout_p, shared_heads, statistics");
  def<rotary>(module, "rotary", "x, cos, sin, interleaved");
  def<detail::split_heads>(module, "split_heads", "x, heads");
  def<detail::join_heads>(module, "join_heads", "x");
  def<detail::project_heads>(module, "project_heads", "inputs, weights, ?bias, heads, same");
  def<[](TensorSpan heads, In mask, In padding, bool causal, double drop,
         const std::string& wanted) {
    const auto weights = choose<detail::HeadWeights>("attention", wanted, {"none", "each", "mean"});
    return detail::attend_by_heads(heads, {mask, padding, causal, drop, weights});
  }>(module, "attend_by_heads",
     "heads, ?attn_mask, ?key_padding_mask, is_causal, dropout_p, wanted");

  def<detail::recurrent_step>(module, "recurrent_step", "mode, x, state, weights");
  def<unroll>(module, "unroll", "mode, x, state, weights, directions, dropout, ?lengths");
  using Number = const Operand&;
  def<[](In weight, In mean, In square, In gradient, In rows, Number rate, Number beta1,
         Number beta2, Number epsilon, Number decay, Number scale, bool nesterov) {
    adam_step({&weight, 1}, {&mean, 1}, {&square, 1}, {&gradient, 1},
              {rate, beta1, beta2, epsilon, 1.0, decay, scale, nesterov}, rows);
  }>(module, "adam_row_step",
     "weight, mean, square, gradient, rows, rate, beta1, beta2, epsilon, weight_decay, "
     "gradient_scale, nesterov");
  def<adam_correction>(module, "adam_correction", "beta1_power, beta2_power");
  def<gathered_share>(module, "gathered_share", "beta, step");
  def<corrected_adam>(module, "corrected_adam", "step, lr, beta1, beta2, eps");
  def<detail::fans>(module, "fans", "shape");
}

}  // namespace sporeling::python

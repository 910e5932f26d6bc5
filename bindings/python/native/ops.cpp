#include "sporeling/ops/ops.h"
#include "sporeling/ops/autocast.h"
#include "sporeling/ops/visible.h"

#include <cctype>
#include <deque>

#include "bind.h"

namespace sporeling::python {

namespace {

using In = const Tensor&;
using Number = const Operand&;

/// The dtype that a composition of these arguments rounds to, if its steps must not.
std::optional<DType> composition_dtype(PyObject* arguments) {
  Tensors floats;
  const Object items = as_tuple(arguments, {"composition_dtype", "arguments"}, "a tuple");
  for (PyObject* item : items_of(items.get())) {
    if (!is_tensor(item) || !value_of(item).defined()) continue;
    if (is_floating(handle_of(item).dtype())) floats.push_back(handle_of(item));
  }
  if (floats.empty()) return std::nullopt;
  if (const auto narrowed = detail::autocast_type("Composition", floats)) return narrowed;
  const DType dtype = floats[0].dtype();
  const auto is_alike = [&](const Tensor& x) { return x.dtype() == dtype; };
  return is_half(dtype) && std::ranges::all_of(floats, is_alike) ? std::optional(dtype)
                                                                 : std::nullopt;
}

PyObject* call_elementwise(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  return guarded([&] {
    const auto& signature = *reinterpret_cast<Signature*>(self);
    const auto& op = *static_cast<const op::Elementwise*>(signature.data);
    signature.require_count(op.arity, count);
    std::array<Tensor, op::kMaxOperands> operands;
    for (size_t i = 0; i < op.arity; ++i) {
      const Argument argument = {op.name, signature.parameters, i};
      operands[i] = op.arity == 1 ? load<Tensor>(arguments[i], argument)
                                  : load<Operand>(arguments[i], argument);
    }
    return to_python(op.run({operands.data(), op.arity})).release();
  });
}

/// Every elementwise op, under its name in snake case.
void bind_elementwise(PyObject* module) {
  static constexpr std::array kParameters = {"", "x", "x, y", "x, y, z", "x, y, z, w"};
  static auto* const names = new std::deque<std::string>;
  for (const op::Elementwise* op : op::elementwise_ops()) {
    std::string& name = names->emplace_back();
    for (const char letter : op->name) {
      if (std::isupper(letter) != 0 && !name.empty()) name += '_';
      name += static_cast<char>(std::tolower(letter));
    }
    add_function(module, name.c_str(), kParameters[op->arity], call_elementwise, op);
  }
  def<[](Number x, Number y) { return pow(x, y); }>(module, "pow", "x, y");
  def<[](Number x, Number y) { return result_type("result_type", std::array<Tensor, 2>{x, y}); }>(
      module, "result_type", "x, y");
  def<[](const std::string& name, In target, Number other) {
    const std::array ops = {&op::kAdd, &op::kSub, &op::kMul};
    return ops[choose<size_t>("update", name, {"add", "sub", "mul"})]->try_update(target, other);
  }>(module, "try_update", "op, target, other");
}

}  // namespace

void bind_ops(PyObject* module) {
  // Checks
  def<wrap_axis>(module, "wrap_axis", "op, axis, rank");
  def<wrap_axes>(module, "wrap_axes", "op, axis, rank");
  def<broadcast_shapes>(module, "broadcast_shapes", "op, shape, other");
  def<composition_dtype>(module, "composition_dtype", "arguments");

  // Elementwise
  bind_elementwise(module);
  def<cast>(module, "cast", "x, dtype");
  def<astype>(module, "astype", "x, dtype");
  def<bitcast>(module, "bitcast", "x, dtype");
  def<make_complex>(module, "make_complex", "real, imag");
  def<real>(module, "real", "input");
  def<imag>(module, "imag", "input");
  def<conj>(module, "conj", "input");
  def<angle>(module, "angle", "input");

  // Reduction
  def<sum>(module, "sum", "x, axis, keep_dims");
  def<mean>(module, "mean", "x, axis, keep_dims");
  def<[](In x, const Dims& axes, bool keep) { return sum_of_squares(x, axes, keep); }>(
      module, "sum_of_squares", "x, axis, keep_dims");
  def<prod>(module, "prod", "x, axis, keep_dims");
  def<amax>(module, "amax", "x, axis, keep_dims");
  def<amin>(module, "amin", "x, axis, keep_dims");
  def<all>(module, "all", "x, axis, keep_dims");
  def<any>(module, "any", "x, axis, keep_dims");
  def<argmax>(module, "argmax", "x, axis, keep_dims");
  def<argmin>(module, "argmin", "x, axis, keep_dims");
  def<variance>(module, "variance", "x, axis, keep_dims, correction");
  def<deviation>(module, "deviation", "x, axis, keep_dims, correction");
  def<norm>(module, "norm", "x, axis, keep_dims, divisor, epsilon");
  def<sum_to_shape>(module, "sum_to_shape", "x, shape");
  def<cumsum>(module, "cumsum", "x, axis");
  def<cumprod>(module, "cumprod", "x, axis");
  def<cummax>(module, "cummax", "x, axis");
  def<cummin>(module, "cummin", "x, axis");
  def<detail::distances>(module, "distances", "x1, x2, p");
  def<detail::distance_gradients>(module, "distance_gradients", "gradient, x1, x2, distances, p");

  // Indexing
  def<take>(module, "take", "x, indices, axis");
  def<take_along_axis>(module, "take_along_axis", "x, indices, axis");
  def<[](In x, TensorSpan indices, int64_t axis, bool along, bool wrap) {
    return gather(x, indices, {axis, along, wrap});
  }>(module, "gather", "x, indices, axis, along, wrap");
  def<[](In target, TensorSpan indices, Number updates, int64_t axis, bool along, bool wrap,
         const std::string& mode) {
    scatter_into(target, indices, updates, {axis, along, wrap},
                 choose<ScatterMode>("Scatter", mode, {"assign", "add", "mul", "max", "min"}));
  }>(module, "scatter_into", "target, indices, updates, axis, along, wrap, mode");
  def<nonzero>(module, "nonzero", "x");
  def<sort>(module, "sort", "x, axis, descending");
  def<topk>(module, "topk", "x, k, axis, largest");

  // Shapes: creation and copies
  def<empty>(module, "empty", "shape, dtype, device");
  def<full>(module, "full", "shape, value, dtype, device");
  def<full_like>(module, "full_like", "x, value");
  def<arange>(module, "arange", "start, stop, step, dtype, device");
  def<tensor_like>(module, "tensor_like", "value, like");
  def<clone>(module, "clone", "x");
  def<contiguous>(module, "contiguous", "x");
  def<to_device>(module, "to_device", "x, device");
  def<copy_into>(module, "copy_into", "target, value");
  def<assign>(module, "assign", "target, value");
  def<concat>(module, "concat", "tensors, axis");
  def<stack>(module, "stack", "tensors, axis");
  def<flip>(module, "flip", "x, axes");
  def<pad>(module, "pad", "x, before, after, value");
  def<[](In x, const Dims& before, const Dims& after, const std::string& name) {
    const auto border = choose<Border>("Pad", name, {"reflect", "symmetric", "edge", "circular"});
    return pad_with_borders(x, before, after, border);
  }>(module, "pad_with_borders", "x, before, after, mode");
  def<tile>(module, "tile", "x, counts");
  def<item>(module, "item", "x");

  // Shapes: views
  def<reshape>(module, "reshape", "x, shape");
  def<flatten>(module, "flatten", "x, first, last");
  def<unsqueeze>(module, "unsqueeze", "x, axis");
  def<squeeze>(module, "squeeze", "x, axis");
  def<permute>(module, "permute", "x, axes");
  def<transpose>(module, "transpose", "x, first, second");
  def<move_axis>(module, "move_axis", "x, source, destination");
  def<broadcast_to>(module, "broadcast_to", "x, shape");
  def<narrow>(module, "narrow", "x, axis, start, length");
  def<select>(module, "select", "x, axis, index");
  def<split>(module, "split", "x, sizes, axis");
  def<unbind>(module, "unbind", "x, axis");
  def<diagonal>(module, "diagonal", "x, offset, first, second");
  def<as_strided>(module, "as_strided", "x, shape, strides, offset");
  def<view_as_real>(module, "view_as_real", "input");
  def<detail::sparing_alias>(module, "sparing_alias", "x");
  def<detail::visible_layout>(module, "visible_layout", "x");
  def<detail::visibly_packed>(module, "visibly_packed", "x");
  def<stop_gradient>(module, "stop_gradient", "x");

  // Linear algebra
  def<matmul>(module, "matmul", "x, y, transpose_a, transpose_b");
  def<linear>(module, "linear", "x, weight, ?bias");
  def<adjoint>(module, "adjoint", "x");
  def<cholesky>(module, "cholesky", "x");
  def<eigh>(module, "eigh", "x");
  def<eig>(module, "eig", "x");
  def<eigvalsh>(module, "eigvalsh", "x");
  def<eigvals>(module, "eigvals", "x");
  def<singular_values>(module, "singular_values", "x");
  def<solve>(module, "solve", "matrix, rhs");
  def<solve_triangular>(module, "solve_triangular", "matrix, rhs, lower");
  def<inverse>(module, "inverse", "x");
  def<slogdet>(module, "slogdet", "x");
  def<qr>(module, "qr", "x, complete");
  def<svd>(module, "svd", "x, complete");
  def<householder>(module, "householder", "x");

  // Convolution
  def<convolution>(module, "convolution", "x, weight, ?bias, sliding, groups");
  def<conv_transpose>(module, "conv_transpose",
                      "x, weight, ?bias, sliding, groups, output_padding");
  def<conv_input_grad>(module, "conv_input_grad", "gradient, weight, input_shape, sliding, groups");
  def<conv_weight_grad>(module, "conv_weight_grad", "x, gradient, weight_shape, sliding, groups");
  def<max_pool>(module, "max_pool", "x, kernel_size, sliding, ceil_mode");
  def<max_pool_with_indices>(module, "max_pool_with_indices", "x, kernel_size, sliding, ceil_mode");
  def<avg_pool>(module, "avg_pool", "x, kernel_size, sliding, ceil_mode, count_padding");
  def<adaptive_max_pool>(module, "adaptive_max_pool", "x, output_size");
  def<adaptive_avg_pool>(module, "adaptive_avg_pool", "x, output_size");

  // Normalization
  def<batch_norm_train>(module, "batch_norm_train",
                        "x, ?scale, ?bias, ?mean, ?variance, momentum, epsilon");
  def<batch_norm_infer>(module, "batch_norm_infer", "x, ?scale, ?bias, mean, variance, epsilon");
  def<move_statistic>(module, "move_statistic", "running, found, share, correction");
  def<layer_norm>(module, "layer_norm", "x, ?gamma, ?beta, axis, epsilon");
  def<rms_norm>(module, "rms_norm", "x, gamma, epsilon");
  def<group_norm>(module, "group_norm", "x, groups, ?weight, ?bias, epsilon");
  def<softmax>(module, "softmax", "x, axis");
  def<log_softmax>(module, "log_softmax", "x, axis");

  // Sequence
  def<lstm_step>(module, "lstm_step", "from_x, from_h, c");

  // Losses
  def<cross_entropy>(module, "cross_entropy", "logits, labels, ignore_index");
  def<nll_loss>(module, "nll_loss", "x, labels, ignore_index");
  def<detail::dense_cross_entropy>(module, "dense_cross_entropy", "logits, shares");

  // Random
  def<[](const std::string& name, const Shape& shape, Scalar a, Scalar b, DType dtype,
         RandomStream stream, DeviceChoice device) {
    const auto distribution = choose<Distribution>(
        "Random", name, {"uniform", "normal", "truncated_normal", "bernoulli", "integers"});
    return random(distribution, shape, a, b, dtype, stream, device);
  }>(module, "random", "distribution, shape, a, b, dtype, stream, device");
  def<dropout>(module, "dropout", "x, p, stream");

  // Updates
  def<[](TensorSpan weights, TensorSpan accumulators, TensorSpan gradients, Number rate,
         Number momentum, Number gain, Number decay, Number scale, bool nesterov) {
    momentum_step(weights, accumulators, gradients, {rate, momentum, gain, decay, scale, nesterov});
  }>(module, "momentum_step",
     "weights, accumulators, gradients, rate, momentum, gain, weight_decay, gradient_scale, "
     "nesterov");
  def<[](TensorSpan weights, TensorSpan means, TensorSpan squares, TensorSpan gradients,
         Number rate, Number beta1, Number beta2, Number epsilon, Number shrink, Number decay,
         Number scale, bool nesterov) {
    adam_step(weights, means, squares, gradients,
              {rate, beta1, beta2, epsilon, shrink, decay, scale, nesterov});
  }>(module, "adam_step",
     "weights, means, squares, gradients, rate, beta1, beta2, epsilon, shrink, weight_decay, "
     "gradient_scale, nesterov");

  // Signal
  def<fourier>(module, "fourier", "input, dim, inverse, n");
  def<fourier_to_half>(module, "fourier_to_half", "input, dim, inverse, n");
  def<fourier_of_half>(module, "fourier_of_half", "input, dim, inverse, n");

  // Vision
  def<sample>(module, "sample", "images, positions, nearest");
}

}  // namespace sporeling::python

#include "sporeling/ops/gather.h"

#include "sporeling/autograd/algebra.h"
#include "sporeling/autograd/query.h"
#include "sporeling/ops/basics.h"

namespace sporeling {
namespace {

/// Appends `indices` in the form that kernels take.
void append_indices(std::string_view op, TensorSpan indices, Tensors& inputs) {
  if (indices.empty()) fail<ValueError>(op, "there must be at least one tensor of indices");
  Shape shape;
  for (const Tensor& index : indices) {
    if (!is_integer(index.dtype())) {
      fail<TypeError>(op, "indices must be integers, but got ", index.dtype());
    }
    shape = broadcast_shapes(op, shape, index.shape());
  }
  for (const Tensor& index : indices) {
    Tensor positions = autograd::is_tracked(index) ? stop_gradient(index) : index;
    // Past int64, a position would turn negative and so count from the end.
    if (index.dtype() == DType::UInt64) positions = minimum(positions, INT64_MAX);
    if (index.dtype() != DType::Int32) positions = cast(positions, DType::Int64);
    inputs.push_back(broadcast_to(positions, shape));
  }
}

Shape gathered_shape(std::string_view op, const Tensor& x, TensorSpan indices, Indexing indexing) {
  const Tensor& index = indices[0];
  const int64_t end = indexing.axis + std::ssize(indices);
  if (end > x.rank()) {
    fail<ValueError>(op, "the indices address axes ", indexing.axis, " to ", end - 1,
                     ", but got a tensor of shape ", x.shape());
  }
  if (index.numel() > 0 && product(x.shape(), indexing.axis, end) == 0) {
    fail<IndexError>(op, "an axis of size 0 has no positions, but got indices into ", x.shape());
  }
  if (!indexing.along) {
    Shape shape(x.shape().begin(), x.shape().begin() + indexing.axis);
    shape.append(index.shape().begin(), index.shape().end());
    shape.append(x.shape().begin() + end, x.shape().end());
    return shape;
  }
  bool fits = indices.size() == 1 && index.rank() == x.rank();
  for (int64_t i = 0; fits && i < x.rank(); ++i) {
    fits = i == indexing.axis || index.size(i) <= x.size(i);
  }
  if (!fits) {
    fail<ValueError>(op, "the indices must have the rank of ", x.shape(),
                     " and be no larger, except on axis ", indexing.axis, ", but got ",
                     index.shape());
  }
  return index.shape();
}

/// Which of the updates assigned to `shape` were not overwritten by a later one.
Tensor surviving_updates(const Shape& shape, TensorSpan indices, Indexing indexing) {
  const Tensor& index = indices[0];
  Shape slots_shape = shape;
  Shape mask_shape = index.shape();
  if (!indexing.along) {
    const int64_t* end = shape.begin() + indexing.axis + indices.size();
    slots_shape = Shape(shape.begin() + indexing.axis, end);
    mask_shape.resize(mask_shape.size() + (shape.end() - end), 1);
    indexing.axis = 0;
  }
  // Only the slots that are written get read, so they need no first value.
  const Tensor slots = empty(slots_shape, DType::Int64, index.device());
  const Tensor order = detail::cheap_reshape(
      arange(0, index.numel(), 1, DType::Int64, index.device()), index.shape());
  scatter_into(slots, indices, order, indexing);
  return detail::cheap_reshape(gather(slots, indices, indexing) == order, mask_shape);
}

/// The dtype in which to divide values of `dtype`.
DType fractional(DType dtype) { return is_floating(dtype) ? widened(dtype) : DType::Float32; }

/// The gradients of a scatter that takes maxima or minima. Ties share equally.
Tensors extreme_backward(Backward& b, Indexing indexing) {
  const Tensors indices = b.inputs(2);
  const DType dtype = fractional(b.grad().dtype());
  const Tensor kept = cast(b.input(0) == b.output(), dtype);
  const Tensor chosen = cast(b.input(1) == gather(b.output(), indices, indexing), dtype);
  const Tensor share =
      cast(b.grad(), dtype) / scatter(kept, indices, chosen, indexing, ScatterMode::Add);
  return {share * kept, gather(share, indices, indexing) * chosen};
}

/// The gradients of a scatter that multiplies, without dividing by an update that is 0.
Tensors product_backward(Backward& b, Indexing indexing) {
  const Tensors indices = b.inputs(2);
  const Tensor g = cast(b.grad(), fractional(b.grad().dtype()));
  const Tensor updates = cast(b.input(1), g.dtype());
  const auto product_of = [&](const Tensor& factors) {
    return scatter(ones_like(g), indices, factors, indexing, ScatterMode::Mul);
  };
  const Tensor is_zero = updates == 0;
  const Tensor zero_count = scatter(zeros_like(g), indices, is_zero, indexing, ScatterMode::Add);
  const Tensor only_zero = logical_and(is_zero, gather(zero_count, indices, indexing) == 1);
  const Tensor non_zero = where(is_zero, 1, updates);
  const Tensor whole = product_of(updates);
  const Tensor others = where(only_zero, gather(product_of(non_zero), indices, indexing),
                              gather(whole, indices, indexing) / non_zero);
  return {g * whole, gather(g * cast(b.input(0), g.dtype()), indices, indexing) * others};
}

}  // namespace

TensorSpecs op::Gather::infer(TensorSpan inputs) const {
  return {{gathered_shape(kName, inputs[0], inputs.subspan(1), indexing), inputs[0].dtype()}};
}

Tensors op::Gather::backward(Backward& b) const {
  const bool recorded = Backward::is_recorded();
  const Tensor total = recorded ? autograd::algebra::filled(b.info(0), 0) : b.accumulator();
  scatter_into(total, b.inputs(1), b.grad(), indexing, ScatterMode::Add);
  return {recorded ? total : Tensor()};
}

TensorSpecs op::Scatter::infer(TensorSpan inputs) const {
  detail::require_shape(kName, "updates", inputs[1],
                        gathered_shape(kName, inputs[0], inputs.subspan(2), indexing));
  return {};
}

Tensors op::Scatter::backward(Backward& b) const {
  const Tensors indices = b.inputs(2);
  Tensor of_updates = b.needs(1) ? gather(b.grad(), indices, indexing) : Tensor();
  if (mode == ScatterMode::Add) return {b.grad(), of_updates};
  if (b.needs(1) && indices[0].numel() > 1) {
    of_updates = where(surviving_updates(b.grad().shape(), indices, indexing), of_updates, 0);
  }
  if (!b.needs(0)) return {Tensor(), of_updates};
  const Tensor of_target = Backward::is_recorded() ? clone(b.grad()) : b.take_grad();
  scatter_into(of_target, indices, 0, indexing);
  return {of_target, of_updates};
}

Tensor gather(const Tensor& x, TensorSpan indices, Indexing indexing) {
  indexing.axis = wrap_axis(op::Gather::kName, indexing.axis, x.rank());
  Tensors inputs = {x};
  append_indices(op::Gather::kName, indices, inputs);
  // Casting a whole table to read a few rows would cost more than the gather.
  const Tensor result = [&] {
    const Autocast later(std::nullopt);
    return detail::apply(op::Gather{indexing}, inputs)[0];
  }();
  return detail::autocast(op::Gather::kName, result);
}

void scatter_into(const Tensor& target, TensorSpan indices, const Operand& updates,
                  Indexing indexing, ScatterMode mode) {
  constexpr std::string_view kOp = op::Scatter::kName;
  indexing.axis = wrap_axis(kOp, indexing.axis, target.rank());
  Tensors inputs = {target, tensor_like(updates, target)};
  append_indices(kOp, indices, inputs);
  const Shape shape = gathered_shape(kOp, target, TensorSpan(inputs).subspan(2), indexing);
  if (broadcasts_to(updates.shape(), shape)) inputs[1] = broadcast_to(inputs[1], shape);

  const bool linear = mode == ScatterMode::Assign || mode == ScatterMode::Add;
  if (linear || !(autograd::is_tracked(target) || autograd::is_tracked(inputs[1]))) {
    detail::apply(op::Scatter{indexing, mode}, inputs);
    return;
  }
  // These gradients read the target, which the linear ones must not pay to save.
  const Tensor result =
      scatter(stop_gradient(target), indices, stop_gradient(inputs[1]), indexing, mode);
  const auto rule = [indexing, mode](Backward& b) {
    return mode == ScatterMode::Mul ? product_backward(b, indexing) : extreme_backward(b, indexing);
  };
  copy_into(target, autograd::attach_rule(kOp, inputs, {&result, 1}, rule)[0]);
}

Tensor scatter(const Tensor& x, TensorSpan indices, const Operand& updates, Indexing indexing,
               ScatterMode mode) {
  Tensor result = clone(x);
  scatter_into(result, indices, updates, indexing, mode);
  return result;
}

Tensor nonzero(const Tensor& x) {
  const Tensor mask = cast(x, DType::Bool);
  if (x.rank() == 0) return empty({item(mask).as<int64_t>(), 0}, DType::Int64, x.device());
  return detail::compute(op::Nonzero{}, {mask});
}

}  // namespace sporeling

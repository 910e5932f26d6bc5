#include "sporeling/ops/fourier.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/complex.h"

namespace sporeling {
namespace {

/// The first `count` positions along `axis`, with a last axis of parts.
Tensor leading_parts(const Tensor& x, int64_t axis, int64_t count) {
  if (count < 0) fail<ValueError>(op::Fourier::kName, "the length is negative: ", count);
  const Tensor kept = count < x.size(axis) ? narrow(x, axis, 0, count) : x;
  if (is_complex(x.dtype())) return view_as_real(kept);
  return unsqueeze(cast(kept, part_type(complex_type(x.dtype()))), -1);
}

Tensor complex_transform(const Tensor& x, int64_t axis, bool inverse, int64_t length,
                         int64_t count) {
  const op::Fourier op{axis, length, count, 2, inverse};
  return detail::without_base(
      view_as_complex(detail::compute(op, {leading_parts(x, axis, length)})));
}

}  // namespace

TensorSpecs op::Fourier::infer(TensorSpan inputs) const {
  Shape shape = inputs[0].shape();
  if (count > length) fail<ValueError>(kName, "the length must be positive, but got ", length);
  if (length > int64_t{1} << 28) {
    fail<ValueError>(kName, "the length must be at most 2**28, but got ", length);
  }
  shape[axis] = count;
  shape.back() = parts;
  return {{std::move(shape), inputs[0].dtype()}};
}

Tensors op::Fourier::backward(Backward& b) const {
  const Shape shape = b.info(0).shape;
  return {detail::compute(Fourier{axis, length, shape[axis], shape.back(), !inverse}, {b.grad()})};
}

Tensor fourier(const Tensor& x, int64_t axis, bool inverse, std::optional<int64_t> length) {
  axis = wrap_axis(op::Fourier::kName, axis, x.rank());
  const int64_t count = length.value_or(x.size(axis));
  return complex_transform(x, axis, inverse, count, count);
}

Tensor fourier_to_half(const Tensor& x, int64_t axis, bool inverse, int64_t length) {
  axis = wrap_axis(op::Fourier::kName, axis, x.rank());
  return complex_transform(x, axis, inverse, length, (length / 2) + 1);
}

Tensor fourier_of_half(const Tensor& half, int64_t axis, bool inverse, int64_t length) {
  const Autocast exact(std::nullopt);
  axis = wrap_axis(op::Fourier::kName, axis, half.rank());
  const Tensor x = leading_parts(half, axis, (length / 2) + 1);
  // A value and its mirror image add up to twice the real part of one.
  Shape shape(x.rank() - axis, 1);
  shape[0] = x.size(axis);
  const Tensor twice = arange(0, 2 * shape[0], 2, DType::Int64, x.device());
  Tensor copies = cast(logical_and(twice > 0, twice < length), x.dtype()) + 1;
  copies = detail::cheap_reshape(copies, shape);
  if (shape.size() == 2) copies = tile(copies, {x.size(-1)});  // So that the product is of rows.
  const op::Fourier op{axis, length, length, 1, inverse};
  return detail::without_base(squeeze(detail::compute(op, {x * copies}), {-1}));
}

}  // namespace sporeling

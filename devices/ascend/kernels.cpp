#include "sporeling/devices/ascend/kernels.h"

namespace sporeling::ascend {
namespace {

bool has_supported_rank(const Shape& shape, DType dtype) {
  // These two dtypes broadcast over fewer axes.
  return shape.size() <= (dtype == DType::Float64 || dtype == DType::Int16 ? 5 : 8);
}

}  // namespace

bool has_supported_ranks(const KernelCall& call) {
  const auto fits = [](const Tensor& x) { return has_supported_rank(x.shape(), x.dtype()); };
  return std::ranges::all_of(call.inputs, fits) &&
         std::ranges::all_of(call.specs, [](const TensorSpec& spec) {
           return has_supported_rank(spec.shape, spec.dtype);
         });
}

void deliver(KernelCall& call, const Tensor& result) {
  const TensorSpec& spec = call.specs[call.outputs.size()];
  const Tensor packed = contiguous(cast(result, spec.dtype));
  call.outputs.push_back(packed.alias(spec.shape, contiguous_strides(spec.shape), packed.offset()));
}

Tensor reinterpret(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const int64_t ratio = item_size(x.dtype()) / item_size(dtype);
  Dims strides = x.strides();
  for (int64_t& stride : strides) stride *= ratio;
  Tensor view = x.alias(x.shape(), strides, x.offset() * ratio);
  view.impl()->dtype = dtype;
  return view;
}

Tensor movable(const Tensor& x) {
  switch (x.dtype()) {
    case DType::UInt16:
      return reinterpret(x, DType::Int16);
    case DType::UInt32:
      return reinterpret(x, DType::Int32);
    case DType::UInt64:
      return reinterpret(x, DType::Int64);
    default:
      return x;
  }
}

Tensor in_three(const Tensor& x, int64_t axis, size_t count) {
  const int64_t end = axis + static_cast<int64_t>(count);
  const Shape& shape = x.shape();
  return detail::cheap_reshape(
      x, {product(shape, 0, axis), product(shape, axis, end), product(shape, end, x.rank())});
}

Tensor positions_along(const Tensor& x, int64_t axis, DType dtype) {
  Shape shape(x.rank() - axis, 1);
  shape[0] = x.size(axis);
  return detail::cheap_reshape(arange(0, x.size(axis), 1, dtype, x.device()), shape);
}

}  // namespace sporeling::ascend

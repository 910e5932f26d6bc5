#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// () -> uninitialised memory, with the axes nested as in `order`.
struct Empty {
  static constexpr std::string_view kName = "Empty";
  static constexpr OpKind kKind = OpKind::Memory;
  Shape shape;
  Dims order;
  DType dtype;
  Device* device;
  Tensors run(TensorSpan /*inputs*/) const {
    return {Tensor::empty_in_order(shape, order, dtype, *device)};
  }
  void visit(Visitor& v) const { v("shape", shape)("dtype", dtype); }
};

/// Fills a contiguous vector with `start + i * step`, in int64 if both are integers, else float64.
struct Range {
  static constexpr std::string_view kName = "Range";
  static constexpr bool kConstantResult = true;
  Scalar start;
  Scalar step;
  static size_t overwritten() { return 1; }
  static TensorSpecs infer(TensorSpan /*inputs*/) { return {}; }
  void visit(Visitor& v) const { v("start", start)("step", step); }
};

}  // namespace op

/// Uninitialised. Unlike `Tensor::empty`, it is a call.
Tensor empty(Shape shape, DType dtype, Device& device = default_device());
Tensor full(Shape shape, Scalar value, DType dtype, Device& device = default_device());
inline Tensor zeros(Shape shape, DType dtype = DType::Float32, Device& device = default_device()) {
  return full(std::move(shape), 0, dtype, device);
}
inline Tensor ones(Shape shape, DType dtype = DType::Float32, Device& device = default_device()) {
  return full(std::move(shape), 1, dtype, device);
}
/// Uninitialised, with the dtype and device of `x` and its order of the axes in memory.
Tensor empty_like(const Tensor& x, Shape shape);
/// Keeps the order of the axes in memory too.
Tensor full_like(const Tensor& x, Scalar value);
inline Tensor zeros_like(const Tensor& x) { return full_like(x, 0); }
inline Tensor ones_like(const Tensor& x) { return full_like(x, 1); }

/// From `start` up to, but without, `stop`.
Tensor arange(Scalar start, Scalar stop, Scalar step, DType dtype,
              Device& device = default_device());

/// `operand` with the dtype of `like`. A literal becomes a 0-d tensor on its device.
Tensor tensor_like(const Operand& operand, const Tensor& like);

}  // namespace sporeling

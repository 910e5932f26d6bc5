#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {
namespace op {

/// (target, value): overwrites `target` with `value`, broadcast and converted. `value` may be a
/// literal.
struct Copy {
  static constexpr std::string_view kName = "Copy";
  static size_t overwritten() { return 1; }
  static TensorSpecs infer(TensorSpan inputs);
  static Tensors backward(Backward& b) { return {Tensor(), b.grad()}; }
};

/// A copy in new memory, converted to `dtype`.
struct Cast {
  static constexpr std::string_view kName = "Cast";
  static constexpr size_t kAutocastInputs = 0;
  DType dtype;
  /// Otherwise the device chooses the layout.
  bool row_major = false;
  TensorSpecs infer(TensorSpan inputs) const { return {{inputs[0].shape(), dtype}}; }
  static Tensors backward(Backward& b) { return {b.grad()}; }
  void visit(Visitor& v) const { v("dtype", dtype)("row_major", row_major); }
};

/// The parts have one dtype. Some may be empty.
struct Concat {
  static constexpr std::string_view kName = "Concat";
  int64_t axis;
  Dims sizes;
  TensorSpecs infer(TensorSpan inputs) const;
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("axis", axis)("sizes", sizes); }
};

struct Flip {
  static constexpr std::string_view kName = "Flip";
  Dims axes;
  static TensorSpecs infer(TensorSpan inputs) { return {{inputs[0].shape(), inputs[0].dtype()}}; }
  Tensors backward(Backward& b) const;
  void visit(Visitor& v) const { v("axes", axes); }
};

/// (x) -> x, whose values the host is about to read, and to keep at hand if it is `lent`.
struct Read {
  static constexpr std::string_view kName = "Read";
  static constexpr OpKind kKind = OpKind::Read;
  bool lent;
  static Tensors run(TensorSpan inputs) { return {inputs[0]}; }
  void visit(Visitor& v) const { v("lent", lent); }
};

/// (one boolean) -> its value as a literal. This is what a branch reads.
struct Truth {
  static constexpr std::string_view kName = "Truth";
  static constexpr OpKind kKind = OpKind::Read;
  static Tensors run(TensorSpan inputs);
};

}  // namespace op

Tensor clone(const Tensor& x);
/// `x` itself if it has that dtype. Complex values become booleans, but no real numbers: that is a
/// TypeError, so that no composition of ops drops an imaginary part unnoticed.
Tensor cast(const Tensor& x, DType dtype);
/// The same, but complex values become real ones by their real part.
Tensor astype(const Tensor& x, DType dtype);
/// `x` itself if it is row-major.
Tensor contiguous(const Tensor& x);
/// `x` itself if it is there.
Tensor to_device(const Tensor& x, Device& device);

/// A copy of the bytes as another dtype, with the last axis scaled to fit. No gradient flows.
Tensor bitcast(const Tensor& x, DType dtype);

/// Writes `value` over `target`, and so over what it views. The tape follows the write.
void copy_into(const Tensor& target, const Operand& value);
/// Gives a weight or a statistic a new value, from any device. No gradient flows into `value`, and
/// live tapes keep the old one.
void assign(const Tensor& target, const Operand& value);

/// The parts are promoted to one dtype.
Tensor concat(TensorSpan parts, int64_t axis = 0);
Tensor stack(TensorSpan parts, int64_t axis = 0);
Tensor flip(const Tensor& x, const Dims& axes);
/// `before` and `after` have a width per axis. A negative one crops.
Tensor pad(const Tensor& x, const Dims& before, const Dims& after, const Operand& value = 0);
/// Repeats `x` whole. The shorter of its shape and `counts` gets leading ones.
Tensor tile(const Tensor& x, Dims counts);

/// The only element. Waits for the device.
Scalar item(const Tensor& x);
/// Copies the elements, row-major, to `host`. Waits for the device.
void to_host(const Tensor& x, void* host);

namespace detail {
/// Announces `op::Read`, and returns the tensor to read.
Tensor host_read(const Tensor& x, bool lent);
/// `x` as `op` would consume it under the current `Autocast`.
Tensor autocast(std::string_view op, const Tensor& x);
/// Always in new memory.
Tensor row_major_copy(const Tensor& x);
/// `x` moved by `distance` towards the end of `axis`, with `fill` in the gap.
Tensor shifted(const Tensor& x, int64_t axis, int64_t distance, int fill);
}  // namespace detail

}  // namespace sporeling

#pragma once

#include <optional>

#include "sporeling/ops/op.h"

// Which dtype an op computes in under `Autocast`.
namespace sporeling::op {

/// A `Cast` whose result only kernels read, so a device may keep it while the input is unchanged.
struct KeptCast {
  static constexpr std::string_view kName = "Cast";
  static constexpr size_t kAutocastInputs = 0;
  DType dtype;
  TensorSpecs infer(TensorSpan inputs) const { return {{inputs[0].shape(), dtype}}; }
  static Tensors backward(Backward& b) { return {b.grad()}; }
};

}  // namespace sporeling::op

namespace sporeling::detail {

/// `cast`, for an input of a kernel. A weight is then not narrowed again for every call.
Tensor cast_for_kernel(const Tensor& x, DType dtype);

/// The dtype that `op` casts these inputs to, if they are floats. None leaves them as they are.
std::optional<DType> autocast_type(std::string_view op, TensorSpan inputs);

/// Casts a call's inputs to that dtype. It comes first on any thread that has a `Mode::autocast`.
Interpreter& autocast_interpreter();

/// In a graph, lets the float32 `outputs` inherit `Storage::stays_wide` from any of `inputs`.
void inherit_width(TensorSpan inputs, TensorSpan outputs);

}  // namespace sporeling::detail

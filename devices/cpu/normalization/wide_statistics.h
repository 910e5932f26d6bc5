#pragma once

#include <cmath>

#include "sporeling/ops/copy.h"
#include "sporeling/ops/normalization.h"

// A norm's result fits float32 even where its variance does not. Its kernels then run in float64.
namespace sporeling::cpu {

inline bool overflowed(const Tensor& variance) {
  if (variance.dtype() != DType::Float32) return false;
  const Tensor dense = contiguous(variance);
  bool found = false;
  for (const float value : std::span(dense.data<float>(), dense.numel())) {
    found |= !std::isfinite(value);
  }
  return found;
}

template <class Op>
void run_in_float64(const Op& op, TensorSpan inputs, KernelCall& call) {
  Tensors wide;
  for (const Tensor& x : inputs) wide.push_back(cast(x, DType::Float64));
  call.outputs = detail::apply(op, wide);
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    call.outputs[i] = cast(call.outputs[i], call.specs[i].dtype);
  }
}

/// For a kernel that gives (result, mean, variance).
template <class Op, void (*kernel)(const Op&, KernelCall&)>
void forward_in_range(const Op& op, KernelCall& call) {
  kernel(op, call);
  if (overflowed(call.outputs[2])) run_in_float64(op, call.inputs, call);
}

inline op::BatchNormTrain forward_of(const op::BatchNormGrad& op, const Tensor& /*mean*/) {
  return {op.epsilon};
}
inline op::LayerNorm forward_of(const op::LayerNormGrad& op, const Tensor& /*mean*/) {
  return {op.axis, op.epsilon};
}
inline op::GroupNorm forward_of(const op::GroupNormGrad& op, const Tensor& mean) {
  return {mean.size(1), op.epsilon};
}

/// For a kernel that takes (gradient, x, scale, mean, variance).
template <class Op, void (*kernel)(const Op&, KernelCall&)>
void backward_in_range(const Op& op, KernelCall& call) {
  if (!overflowed(call.inputs[4])) return kernel(op, call);
  const Tensor x = cast(call.inputs[1], DType::Float64);
  const Tensor scale = cast(call.inputs[2], DType::Float64);
  const Tensors found = detail::apply(forward_of(op, call.inputs[3]), {x, scale, scale});
  run_in_float64(op, std::array{call.inputs[0], x, scale, found[1], found[2]}, call);
}

}  // namespace sporeling::cpu

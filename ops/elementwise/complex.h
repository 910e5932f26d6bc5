#pragma once

#include "sporeling/ops/op.h"

// The gradient for a complex tensor x + iy is d/dx + i d/dy.
namespace sporeling {

/// `real + i imag`, of two tensors that broadcast and are both float32 or both float64.
Tensor make_complex(const Tensor& real, const Tensor& imag);

// These take real tensors too. The parts of a complex one are views.
Tensor real(const Tensor& z);
Tensor imag(const Tensor& z);
Tensor conj(const Tensor& z);
/// In [-pi, pi].
Tensor angle(const Tensor& z);

namespace detail {
/// `result`, a view of memory that nothing else will write, as a tensor in its own right. A write
/// to a view of it then counts as a write to it.
Tensor without_base(Tensor result);
}  // namespace detail

}  // namespace sporeling

"""Gradient accumulation."""

from sporeling.boost.grad_accumulation import (
    GradientAccumulation, gradient_accumulation_op, gradient_clear_op,
)  # fmt: skip

__all__ = ["GradientAccumulation", "gradient_accumulation_op", "gradient_clear_op"]

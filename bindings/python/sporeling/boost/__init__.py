"""Gradient accumulation."""

from sporeling.boost.grad_accumulation import *

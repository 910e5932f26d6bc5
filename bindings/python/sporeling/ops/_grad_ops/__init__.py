"""Primitives that compute the gradient of another operator from values that the caller kept."""

from sporeling.ops._grad_ops._array import *
from sporeling.ops._grad_ops._math import *

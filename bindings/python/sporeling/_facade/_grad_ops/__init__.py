"""Primitives that compute the gradient of another operator from values that the caller kept."""

from sporeling._facade._grad_ops._activations import *
from sporeling._facade._grad_ops._array import *
from sporeling._facade._grad_ops._convolution import *
from sporeling._facade._grad_ops._losses import *
from sporeling._facade._grad_ops._math import *
from sporeling._facade._grad_ops._normalization import *
from sporeling._facade._grad_ops._pooling import *
from sporeling._facade._grad_ops._resize import *

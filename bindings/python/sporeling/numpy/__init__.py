"""NumPy's functions on tensors. Python's ints and floats count as int32 and float32."""

from math import inf, nan, pi

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.common.dtype import (
    bool_,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from sporeling.numpy import fft
from sporeling.numpy._creation import *
from sporeling.numpy._elementwise import *
from sporeling.numpy._grids import *
from sporeling.numpy._histograms import *
from sporeling.numpy._indexing import *
from sporeling.numpy._joining import *
from sporeling.numpy._logic import *
from sporeling.numpy._padding import *
from sporeling.numpy._products import *
from sporeling.numpy._reduction import *
from sporeling.numpy._sequences import *
from sporeling.numpy._shapes import *

int_, uint, float_ = int32, uint32, float32
PINF, NINF = inf, -inf

__getattr__ = _refused_names(__name__)

"""Every image transform."""

from sporeling._facade._refused import refused_names as _refused_names
from sporeling.dataset.vision._color import *
from sporeling.dataset.vision._convert import *
from sporeling.dataset.vision._crop import *
from sporeling.dataset.vision._mix import *
from sporeling.dataset.vision._warp import *
from sporeling.dataset.vision.utils import *

__getattr__ = _refused_names(__name__)

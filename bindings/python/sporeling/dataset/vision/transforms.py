"""Every image transform."""

from sporeling.dataset.vision._color import *
from sporeling.dataset.vision._convert import *
from sporeling.dataset.vision._crop import *
from sporeling.dataset.vision._mix import *
from sporeling.dataset.vision._warp import *
from sporeling.dataset.vision.utils import *

"""The functions behind `mint.nn`."""

from sporeling.mint.nn.functional._activations import *
from sporeling.mint.nn.functional._arrangement import *
from sporeling.mint.nn.functional._linear import *
from sporeling.mint.nn.functional._losses import *
from sporeling.mint.nn.functional._normalization import *
from sporeling.mint.nn.functional._pooling import *

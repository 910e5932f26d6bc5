"""Cells that wrap a network with its loss, its gradient or a whole training step."""

from sporeling.nn.wrap.cell_wrapper import *
from sporeling.nn.wrap.grad_reducer import *
from sporeling.nn.wrap.loss_scale import *

"""Optimizers whose settings are in `param_groups`, where schedulers can change them."""

from sporeling.experimental.optim import lr_scheduler
from sporeling.experimental.optim._optimizers import *
from sporeling.experimental.optim.optimizer import *

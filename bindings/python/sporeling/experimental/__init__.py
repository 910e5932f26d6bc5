"""Optimizers and schedulers in PyTorch's style."""

from sporeling.experimental import optim as optim

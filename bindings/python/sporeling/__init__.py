"""An eager tensor runtime with tape autograd that runs MindSpore programs."""

__version__ = "0.1.0"

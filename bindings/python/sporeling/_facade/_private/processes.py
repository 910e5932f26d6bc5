"""`mindspore.multiprocessing`, which is Python's own: a fork needs no preparation here."""

from multiprocessing import *  # noqa: F403
from multiprocessing import __all__ as __all__

"""The functions behind `mint.nn`."""

from sporeling.mint.nn.functional._arrangement import *

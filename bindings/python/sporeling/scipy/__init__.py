"""The part of MindSpore's SciPy functions that public models use."""

from sporeling.scipy import linalg as linalg

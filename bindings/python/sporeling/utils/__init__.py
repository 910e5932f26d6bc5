"""Exchanging tensors with other libraries."""

from sporeling.utils import dlpack as dlpack

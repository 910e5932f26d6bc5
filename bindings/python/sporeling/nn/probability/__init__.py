"""Probability distributions, and invertible functions that transform them."""

from sporeling.nn.probability import bijector, distribution

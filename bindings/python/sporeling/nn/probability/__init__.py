"""Probability distributions."""

from sporeling.nn.probability import distribution

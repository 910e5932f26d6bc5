"""Probability distributions."""

from sporeling.nn.probability._base import Distribution
from sporeling.nn.probability._bounded import Beta, Exponential, Gamma, LogNormal, Uniform
from sporeling.nn.probability._discrete import Bernoulli, Categorical, Geometric, Poisson
from sporeling.nn.probability._shifted import (
    Cauchy,
    Gumbel,
    HalfNormal,
    Laplace,
    Logistic,
    Normal,
    StudentT,
)
from sporeling.nn.probability._transforming import TransformedDistribution

__all__ = [
    "Bernoulli", "Beta", "Categorical", "Cauchy", "Distribution", "Exponential", "Gamma",
    "Geometric", "Gumbel", "HalfNormal", "Laplace", "LogNormal", "Logistic", "Normal", "Poisson",
    "StudentT", "TransformedDistribution", "Uniform",
]  # fmt: skip

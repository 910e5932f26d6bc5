"""What a workload is, and the inputs and weights that every runtime gives it."""

import functools
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Input:
    """Values drawn evenly from [low, high). The kind is "value", "index" or "mask"."""

    shape: tuple[int, ...]
    low: float = -2.0
    high: float = 2.0
    kind: str = "value"

    @functools.lru_cache(32)  # noqa: B019, as inputs are small and never die
    def draw(self, name: str, dtype: str) -> np.ndarray:
        """The same array for the same name, in every process."""
        generator = np.random.default_rng(zlib.crc32(name.encode()))
        if self.kind == "index":
            return generator.integers(int(self.low), int(self.high), self.shape)
        values = generator.random(self.shape, np.float32) * (self.high - self.low) + self.low
        if self.kind == "mask":
            return values > 0
        return np.ceil(values * 10) if dtype.startswith("int") else values


def values(*shape: int) -> Input:
    return Input(shape)


def indices(limit: int, *shape: int) -> Input:
    return Input(shape, 0, limit, "index")


def draw_weight(position: int, initial: np.ndarray) -> np.ndarray:
    """A value for the trainable parameter at `position`. Gains that start at 1 stay near it."""
    noise = Input(initial.shape).draw(f"weight {position}", "float32")
    if initial.ndim > 1:
        return noise / math.sqrt(math.prod(initial.shape[1:]))
    return noise / 20 + bool((initial == 1).all())


def rotary_tables(length: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    """The cosines and sines that turn the two halves of a head, as (length, features)."""
    angles = np.outer(np.arange(length), 10000 ** (-np.arange(0, features, 2) / features))
    return tuple(np.tile(f(angles), 2).astype(np.float32) for f in (np.cos, np.sin))


def mobile_blocks() -> Iterator[tuple[int, int, int, int]]:
    """The input, inner and output channels, and the stride, of each block of MobileNetV2."""
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    width = 32
    for outputs, count, stride in stages:
        for block in range(count):
            yield width, width if outputs == 16 else 6 * width, outputs, 1 if block else stride
            width = outputs


class Library:
    """The public functions and classes of several modules. The first that has a name gives it."""

    def __init__(self, *modules: object) -> None:
        for module in reversed(modules):
            members = {name: getattr(module, name, None) for name in dir(module) if name[0] != "_"}
            vars(self).update({name: each for name, each in members.items() if callable(each)})


@dataclass(frozen=True)
class DecoderSizes:
    """Those of SmolLM2-135M, with fewer layers."""

    depth: int = 12
    width: int = 576
    heads: int = 9
    key_heads: int = 3
    head_width: int = 64
    hidden: int = 1536
    vocabulary: int = 49152


@dataclass(frozen=True)
class Workload:
    """One program, as Python source in each API.

    The source sees its inputs by name, `dtype`, and everything in `programs_mindspore` or
    `programs_pytorch`. Only its last statement, an expression, is timed. In `Make(...)(x)` the
    callable is built once beforehand, and is given the shared weights if it is a layer.
    """

    name: str
    mindspore: str
    pytorch: str
    inputs: dict[str, Input | int] = field(default_factory=dict)
    numpy: str | None = None
    llama_cpp: str | None = None
    dtype: str = "float32"
    gradients: bool = False  # Otherwise PyTorch runs with autograd off.
    variables: tuple[str, ...] = ()  # If any, the gradient of these and of the weights is timed.
    random: bool = False  # Results agree in distribution only.
    tolerance: float = 1e-4  # On each output's error, relative to its norm.
    outputs_compared: int | None = None  # None compares them all.
    flops: float = 0
    traffic: float = 0  # Bytes that must be read or written.

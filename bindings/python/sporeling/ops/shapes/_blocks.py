"""Moving blocks of pixels between space, channels and the batch."""

import math
from collections.abc import Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._padding import Paddings, _pad, _pairs
from sporeling.ops.shapes._shapes import _ints


def _divided(op: str, x: Tensor, axis: int, divisor: int) -> int:
    if x.shape[axis] % check.integer(op, "the block size", divisor, 1):
        found = f"axis {axis} must be a multiple of {divisor}, but got shape {x.shape}"
        raise ValueError(check.rule(op, found))
    return x.shape[axis] // divisor


def _regrouped(x: Tensor, cut: Sequence[int], order: Sequence[int], shape: Sequence[int]) -> Tensor:
    return _core.reshape(_core.permute(_core.reshape(x, cut), order), shape)


def _spread(op: str, x: Tensor, block: int, channels_first: bool) -> Tensor:
    """Turn channels into blocks of pixels. The new channel is their major or their minor part."""
    *batch, _, height, width = x.shape
    channels = _divided(op, x, -3, check.integer(op, "the block size", block, 1) ** 2)
    parts = (channels, block, block) if channels_first else (block, block, channels)
    order = (0, 1, 4, 2, 5, 3) if channels_first else (0, 3, 4, 1, 5, 2)
    shape = (*batch, channels, height * block, width * block)
    return _regrouped(x, (math.prod(batch), *parts, height, width), order, shape)


def _folded(op: str, x: Tensor, block: int, channels_first: bool) -> Tensor:
    """The inverse of `_spread`."""
    *batch, channels = x.shape[:-2]
    height, width = (_divided(op, x, axis, block) for axis in (-2, -1))
    order = (0, 1, 3, 5, 2, 4) if channels_first else (0, 3, 5, 1, 2, 4)
    shape = (*batch, channels * block**2, height, width)
    return _regrouped(x, (math.prod(batch), channels, height, block, width, block), order, shape)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Turn each run of r * r channels into blocks of r by r pixels."""
    image = require_rank("pixel_shuffle", "input", input, 3, math.inf)
    return _spread("pixel_shuffle", image, upscale_factor, True)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Turn blocks of r by r pixels into runs of r * r channels."""
    image = require_rank("pixel_unshuffle", "input", input, 3, math.inf)
    return _folded("pixel_unshuffle", image, downscale_factor, True)


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Interleave the channels of `groups` groups."""
    require_rank("ChannelShuffle", "x", x, 3, math.inf)
    cut = (len(x), groups, _divided("ChannelShuffle", x, 1, groups), math.prod(x.shape[2:]))
    return _regrouped(x, cut, (0, 2, 1, 3), x.shape)


def _block_sizes(op: str, x: Tensor, block: Ints, count: int) -> list[int]:
    sizes = [block] * count if isinstance(block, int) else _ints(block)
    if len(sizes) != count or min(sizes, default=1) < 1:
        rule = f"{count} positive block sizes are needed, but got {block}"
        raise ValueError(check.rule(op, rule))
    require_rank(op, "input_x", x, count + 1, math.inf)
    return sizes


def space_to_batch_nd(input_x: Tensor, block_size: Ints, paddings: Paddings) -> Tensor:
    """Pad the last axes, and make a sample of each position within their blocks."""
    op = "SpaceToBatchND"
    widths = _pairs(op, paddings)
    blocks = _block_sizes(op, input_x, block_size, len(widths))
    x = _pad(op, input_x, widths, "constant")
    kept = x.ndim - len(blocks)
    counts = [_divided(op, x, axis, block) for axis, block in enumerate(blocks, kept)]
    cut = [*x.shape[:kept], *(size for pair in zip(counts, blocks, strict=True) for size in pair)]
    order = [*range(kept + 1, len(cut), 2), *range(kept), *range(kept, len(cut), 2)]
    return _regrouped(x, cut, order, (x.shape[0] * math.prod(blocks), *x.shape[1:kept], *counts))


def batch_to_space_nd(input_x: Tensor, block_shape: Ints, crops: Paddings) -> Tensor:
    """Interleave samples into blocks along the last axes, and crop those."""
    op = "BatchToSpaceND"
    widths = _pairs(op, crops)
    blocks = _block_sizes(op, input_x, block_shape, len(widths))
    rank, count = input_x.ndim, len(blocks)
    shape = [_divided(op, input_x, 0, math.prod(blocks)), *input_x.shape[1:]]
    order = [*range(count, rank), *(axis for i in range(count) for axis in (rank + i, i))]
    cut = blocks + shape
    for axis, block in enumerate(blocks, -count):
        shape[axis] *= block
    whole = _regrouped(input_x, cut, order, shape)
    return _pad(op, whole, [(-before, -after) for before, after in widths], "constant")


def _check_block(operator: Any) -> None:
    check.integer(operator, "block_size", operator.block_size, 2)


@_primitive(check=_check_block)
def DepthToSpace(x: Tensor, *, block_size: int) -> Tensor:
    """Turn channels into blocks of pixels. The position in the block is their major part."""
    return _spread("DepthToSpace", require_rank("DepthToSpace", "x", x, 4), block_size, False)


@_primitive(check=_check_block)
def SpaceToDepth(x: Tensor, *, block_size: int) -> Tensor:
    """Turn blocks of pixels into channels. The position in the block is their major part."""
    return _folded("SpaceToDepth", require_rank("SpaceToDepth", "x", x, 4), block_size, False)


@_primitive
def SpaceToBatchND(
    input_x: Tensor, *, block_shape: int | tuple[int, ...], paddings: Paddings
) -> Tensor:
    """Pad the last axes, and make a sample of each position within their blocks."""
    return space_to_batch_nd(input_x, block_shape, paddings)


@_primitive(check=_check_block)
def SpaceToBatch(input_x: Tensor, *, block_size: int, paddings: Paddings) -> Tensor:
    """`SpaceToBatchND` with square blocks."""
    return space_to_batch_nd(input_x, block_size, paddings)


@_primitive(check=_check_block)
def BatchToSpace(input_x: Tensor, *, block_size: int, crops: Paddings) -> Tensor:
    """`BatchToSpaceND` with square blocks."""
    return batch_to_space_nd(input_x, block_size, crops)


@_primitive
def ChannelShuffle(x: Tensor, *, group: int) -> Tensor:
    """Interleave the channels of `group` groups."""
    return channel_shuffle(x, group)


BatchToSpaceND = _primitive(batch_to_space_nd, "BatchToSpaceND", attributes_from="block_shape")
BatchToSpaceNDV2 = _primitive(batch_to_space_nd, "BatchToSpaceNDV2")

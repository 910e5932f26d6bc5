"""Boxes for object detection, as rows (x1, y1, x2, y2)."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._modes import own_precision
from sporeling.common._types import Count, Scalar
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import shaped, zeros
from sporeling.ops.machinery._numeric import floating, narrowed, positions, require_rank, wide
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._creation import _count

# How many boxes are settled among themselves at a time.
_BLOCK = 256


def _boxes(op: str, name: str, boxes: Tensor, width: int = 4) -> Tensor:
    return wide(floating(op, shaped(op, name, boxes, (None, width))))


def _overlaps(rows: Tensor, columns: Tensor, edge: int, of_rows: bool = False) -> Tensor:
    """Return each pair's intersection over its union, or over the box of `rows`.

    An `edge` of 1 counts both end pixels.
    """
    a = _core.contiguous(_core.transpose(rows, 0, 1))[..., None]
    b = _core.contiguous(_core.transpose(columns, 0, 1))
    width, height = (
        _core.relu(_core.minimum(a[i + 2] + edge, b[i + 2] + edge) - _core.maximum(a[i], b[i]))
        for i in range(2)
    )
    shared = width * height
    area_a, area_b = ((x[2] - x[0] + edge) * (x[3] - x[1] + edge) for x in (a, b))
    return shared / _core.maximum(area_a if of_rows else area_a + area_b - shared, 1e-10)


@own_precision
def iou(anchor_boxes: Tensor, gt_boxes: Tensor, mode: Literal["iou", "iof"] = "iou") -> Tensor:
    """Return a row per true box: intersections over unions, or for "iof" over that box."""
    of_truth = check.one_of("IOU", "mode", mode, ("iou", "iof")) == "iof"
    anchors = _boxes("IOU", "anchor_boxes", anchor_boxes)
    truths = _boxes("IOU", "gt_boxes", gt_boxes)
    return narrowed(_overlaps(truths, anchors, 1, of_truth), anchor_boxes)


IOU = _primitive(iou, "IOU", attributes_from="mode")


def _centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    low, high = _core.split(_core.stop_gradient(boxes), (2, 2), 1)
    return (low + high) / 2, high - low + 1


def _four(op: str, name: str, values: Sequence[float], like: Tensor) -> Tensor:
    if len(check.typed(op, name, values, tuple, list)) != 4:
        raise ValueError(check.rule(op, f"'{name}' needs 4 values, but got {values}"))
    return Tensor(values, like.dtype, device=like.device)


@own_precision
def bounding_box_encode(
    anchor_box: Tensor,
    groundtruth_box: Tensor,
    means: tuple = (0.0, 0.0, 0.0, 0.0),
    stds: tuple = (1.0, 1.0, 1.0, 1.0),
) -> Tensor:
    """Return the standardised shifts and log-scales that take each anchor to its true box."""
    op = "BoundingBoxEncode"
    centres, sizes = _centres_and_sizes(_boxes(op, "anchor_box", anchor_box))
    truths = shaped(op, "groundtruth_box", groundtruth_box, anchor_box.shape)
    true_centres, true_sizes = _centres_and_sizes(wide(truths))
    deltas = _core.concat([(true_centres - centres) / sizes, _core.log(true_sizes / sizes)], 1)
    deltas = (deltas - _four(op, "means", means, deltas)) / _four(op, "stds", stds, deltas)
    return narrowed(deltas, anchor_box)


@own_precision
def bounding_box_decode(
    anchor_box: Tensor,
    deltas: Tensor,
    max_shape: tuple | None,
    means: tuple = (0.0, 0.0, 0.0, 0.0),
    stds: tuple = (1.0, 1.0, 1.0, 1.0),
    wh_ratio_clip: float = 0.016,
) -> Tensor:
    """Undo `bounding_box_encode`, and clip to an image of the (height, width) `max_shape`."""
    op = "BoundingBoxDecode"
    centres, sizes = _centres_and_sizes(_boxes(op, "anchor_box", anchor_box))
    deltas = wide(_core.stop_gradient(shaped(op, "deltas", deltas, anchor_box.shape)))
    deltas = deltas * _four(op, "stds", stds, deltas) + _four(op, "means", means, deltas)
    limit = abs(math.log(check.positive(op, "wh_ratio_clip", wh_ratio_clip)))
    centres = centres + sizes * deltas[:, :2]
    reach = (sizes * _core.exp(_core.clamp(deltas[:, 2:], -limit, limit)) - 1) / 2
    boxes = _core.concat([centres - reach, centres + reach], 1)
    if max_shape is not None:
        boxes = _core.clamp(boxes, 0, _four(op, "max_shape", max_shape[1::-1] * 2, boxes))
    return narrowed(boxes, anchor_box)


@own_precision
def check_valid(bboxes: Tensor, img_metas: Tensor) -> Tensor:
    """Return whether each box lies within an image of (height, width, scale) `img_metas`."""
    left, top, right, bottom = _core.unbind(shaped("CheckValid", "bboxes", bboxes, (None, 4)), 1)
    height, width, scale = wide(shaped("CheckValid", "img_metas", img_metas, (None,)))[:3]
    return (left >= 0) & (top >= 0) & (right <= width * scale - 1) & (bottom <= height * scale - 1)


CheckValid = _primitive(check_valid, "CheckValid")


def _survivors(ranked: Tensor, most: int, clash: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Return the first `most` of the candidates, best first, that clash with no better survivor."""

    most = min(most, len(ranked))

    def unbeaten(candidates: Tensor, winners: Tensor) -> Tensor:
        return candidates[~_core.any(clash(winners, candidates), 0, False)]

    kept: list[Tensor] = []
    candidates, found, intake = ranked[:0], 0, max(2 * most, _BLOCK // 4)
    while found < most and len(candidates) + len(ranked):
        if len(candidates):
            block, candidates = candidates[:_BLOCK], candidates[_BLOCK:]
            rank = positions(len(block), block)
            beats = clash(block, block) & (rank[:, None] < rank)
            # Each round settles at least one more box, and as a rule a few rounds settle them all.
            alive, before = rank >= 0, rank < 0
            while _core.any(alive != before, None, False):
                alive, before = ~_core.any(beats & alive[:, None], 0, False), alive
            kept.append(block[alive])
            found += len(kept[-1])
            candidates = unbeaten(candidates, kept[-1])
        else:
            # Worse boxes are looked at only when the better ones have not sufficed.
            candidates = functools.reduce(unbeaten, kept, ranked[:intake])
            ranked, intake = ranked[intake:], 2 * intake
    return _core.concat([ranked[:0], *kept], 0)[:most]


def _ranked_above(scores: Tensor, threshold: Scalar) -> Tensor:
    best, order = _core.sort(scores, 0, True)
    return order[best > threshold]


@_primitive
@own_precision
def NMSWithMask(bboxes: Tensor, *, iou_threshold: float = 0.5) -> tuple[Tensor, Tensor, Tensor]:
    """Sort rows (box, score) by score. Return them, their numbers, and which survive."""
    rows = _core.stop_gradient(_boxes("NMSWithMask", "bboxes", bboxes, 5))
    rows = _core.take(rows, _core.sort(rows[:, 4], 0, True)[1], 0)
    numbers = positions(len(rows), rows)
    kept = _survivors(
        numbers, len(rows), lambda a, b: _overlaps(rows[a], rows[b], 0) > iou_threshold
    )
    mask = _core.full(len(rows), False, mstype.bool_, rows)
    mask[kept] = True
    return narrowed(rows, bboxes), _core.cast(numbers, mstype.int32), mask


def _best_apart(
    op: str, boxes: Tensor, scores: Tensor, most: Count, overlap: Scalar, least_score: Scalar
) -> Tensor:
    """Suppress among boxes whose two corners come in either order."""
    first, second = _core.split(_boxes(op, "boxes", boxes), (2, 2), 1)
    rows = _core.concat([_core.minimum(first, second), _core.maximum(first, second)], 1)
    order = _ranked_above(shaped(op, "scores", scores, boxes.shape[:1]), least_score)
    most = _count(op, "max_output_size", most)
    return _survivors(order, most, lambda a, b: _overlaps(rows[a], rows[b], 0) > overlap)


@_primitive
def NonMaxSuppressionV3(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Count,
    iou_threshold: Scalar,
    score_threshold: Scalar,
) -> Tensor:
    """Return the numbers of the best boxes that overlap no better one that was chosen."""
    limits = (max_output_size, iou_threshold, score_threshold)
    return _core.cast(_best_apart("NonMaxSuppressionV3", boxes, scores, *limits), mstype.int32)


@_primitive
def CombinedNonMaxSuppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size_per_class: Count,
    max_total_size: Count,
    iou_threshold: Scalar,
    score_threshold: Scalar,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> tuple[Tensor, ...]:
    """Suppress within each class. Return each image's best boxes, scores, classes and their count.

    `scores` is (images, boxes, classes), and `boxes` is (images, boxes, 1 or classes, 4). The
    results are padded with zeros to `max_total_size`, or with `pad_per_class` to what can occur.
    """
    op = "CombinedNonMaxSuppression"
    images, count, classes = floating(op, require_rank(op, "scores", scores, 3)).shape
    shaped(op, "boxes", boxes, (images, count, None, 4))
    check.one_of(op, "boxes.shape[2]", boxes.shape[2], (1, classes))
    boxes = _core.broadcast_to(_core.stop_gradient(boxes), (images, count, classes, 4))
    each = _count(op, "max_output_size_per_class", max_output_size_per_class, 1)
    total = _count(op, "max_total_size", max_total_size, 1)
    total = min(total, each * classes) if pad_per_class else total
    found, chosen = zeros((images, total, 6), scores), []
    for image, ratings in enumerate(_core.stop_gradient(scores)):
        corners, rows = boxes[image], [found[image, :0]]
        for label in range(classes):
            limits = (min(each, total), iou_threshold, score_threshold)
            kept = _best_apart(op, corners[:, label], ratings[:, label], *limits)
            rated = _core.concat([corners[kept, label], ratings[kept, label, None]], 1)
            rows.append(_core.pad(rated, (0, 0), (0, 1), label))
        ranked = _core.concat(rows, 0)
        ranked = ranked[_core.sort(ranked[:, 4], 0, True)[1][:total]]
        found[image, : len(ranked)] = ranked
        chosen.append(len(ranked))
    best = _core.clamp(found[..., :4], 0, 1) if clip_boxes else found[..., :4]
    return best, found[..., 4], found[..., 5], to_tensor(chosen, mstype.int32, scores)


@_primitive
def NonMaxSuppressionWithOverlaps(
    overlaps: Tensor,
    scores: Tensor,
    max_output_size: Count,
    overlap_threshold: Scalar,
    score_threshold: Scalar,
) -> Tensor:
    """Return what `NonMaxSuppressionV3` does, from a matrix of the boxes' overlaps."""
    op = "NonMaxSuppressionWithOverlaps"
    order = _ranked_above(shaped(op, "scores", scores, (None,)), score_threshold)
    shaped(op, "overlaps", overlaps, scores.shape * 2)
    most = _count(op, "max_output_size", max_output_size)
    kept = _survivors(order, most, lambda a, b: overlaps[b, a[:, None]] > overlap_threshold)
    return _core.cast(kept, mstype.int32)


BoundingBoxEncode = _primitive(bounding_box_encode, "BoundingBoxEncode", attributes_from="means")
BoundingBoxDecode = _primitive(
    bounding_box_decode, "BoundingBoxDecode", attributes_from="max_shape"
)

"""Resizing, sampling and boxes."""

import numpy as np

from optable import FLOATS, In, N, Op
from optable.references import (
    adaptive,
    affine_points,
    first,
    grid_sampled,
    hat,
    keys,
    last,
    pulled_back,
    read_between,
    regions_aligned,
    resized,
    transposed,
)

F = "mint.nn.functional"
IMAGES = (N, 3, 4, 6)
VOLUMES = (N, 2, 2, 3, 4)
ROIS = np.float32([[1, 0.5, 1, 7, 5], [0, -4, 2, 13, 9], [0, 3, 3, 3.5, 3.25]])
CROPS = np.float32([[0, 0.25, 1, 0.75], [0.5, 0.875, 1.25, 0.125]])
ANCHORS = [[0, 0, 3, 1], [4, 2, 5, 9]]


def row(spellings, reference, x=IMAGES, **options):
    return Op(spellings.replace("F.", f"{F}.").split("; "), reference, x=x, **options)


def rare(spellings, reference, x=IMAGES, **options):
    return row(spellings, reference, x, large=False, **options)


def to(*args):
    return lambda x: resized(x, *args)


def gradient(spellings, linear, shape, g):
    return row(spellings, lambda x: transposed(linear, x, shape), g, dtypes=["float32"], grad=0)


def cropped(nearest):
    def crop(x, boxes):
        result = np.full((2, 3, 4, x.shape[3]), -1.0)
        for r, i, j in np.ndindex(result.shape[:3]):
            y1, x1, y2, x2 = boxes[r]
            at = np.array([(y1 + (y2 - y1) * i / 2) * 3, (x1 + (x2 - x1) * j / 3) * 5])
            if at[0] <= 3:
                result[r, i, j] = read_between(
                    first(x)[1 - r], *(np.floor(at + 0.5) if nearest else at)
                )
        return result

    return crop


def boxes_of(corners):
    return np.concatenate([corners[:, :2], corners[:, :2] + corners[:, 2:4], corners[:, 4:]], 1)


def overlap(a, b, edge):
    def area(box):
        return np.prod(np.maximum(box[..., 2:4] - box[..., :2] + edge, 0), -1)

    shared = area(np.concatenate([np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:4]], -1))
    return shared / (area(a) + area(b) - shared), shared / area(a)


def suppressed(corners):
    """Boxes by falling score, and which of them survive at an overlap of 0.3."""
    boxes = boxes_of(corners)[np.argsort(-corners[:, 4], kind="stable")]
    kept = np.zeros(len(boxes), bool)
    for i, box in enumerate(boxes):
        kept[i] = not np.any(overlap(box, boxes[kept], 0)[0] > 0.3)
    return boxes, np.arange(len(boxes), dtype=np.int32), kept


def chosen(corners):
    order = np.argsort(-corners[:, 4], kind="stable")[suppressed(corners)[2]]
    return order[corners[order, 4] > 2][:5].astype(np.int32)


def mitchell(d):
    near, far = 7 * d**3 - 12 * d**2 + 16 / 3, -7 / 3 * d**3 + 12 * d**2 - 20 * d + 32 / 3
    return np.where(d < 1, near, far * (d < 2))


FILTERS = {
    **{f"lanczos{n}": lambda d, n=n: np.sinc(d) * np.sinc(d / n) * (d < n) for n in (1, 3, 5)},
    "gaussian": lambda d: np.exp(-((d / 0.5) ** 2) / 2) * (d < 1.5),
    "box": lambda d: (d < 0.5) + (d == 0.5) / 2,
    "triangle": hat,
    "keyscubic": keys(-0.5),
    "mitchellcubic": mitchell,
}
MOVE = "Tensor([2.0, 0.5]), Tensor([1.0, 0.25])"


def moved(x, kernel, antialias=True):
    """Twice as high and one pixel down, half as wide and a quarter to the right, onto 8 by 4."""
    result = np.zeros((len(x), 8, 4, x.shape[3]))
    rows, columns = (np.arange(n) + 0.5 for n in x.shape[1:3])
    for i, j in np.ndindex(8, 4):
        y, x_ = (i - 0.5) / 2, (j + 0.25) * 2
        if 0 <= y <= len(rows) and x_ <= len(columns):
            weights = np.outer(kernel(abs(rows - y)), kernel(abs(columns - x_) / (1 + antialias)))
            result[:, i, j] = np.tensordot(x, weights, ((1, 2), (0, 1))) / weights.sum()
    return result


# At half their size and rounded, these span the rows 1 to 4 and 0 to 9, the columns 0 to 3 and 2.
PLACED = np.float32([[1, 0.6, 1.5, 5.4, 8], [0, 4, 0, 4, 18]])
BINS = [(1, [(1, 3), (2, 4)], [(0, 2), (1, 3)]), (0, [(0, 4), (4, 4)], [(2, 3), (2, 3)])]


def position_sensitive(x):
    result = np.zeros((2, 2, 2, 2))
    for r, channel, i, j in np.ndindex(result.shape):
        image, rows, columns = BINS[r]
        cells = x[image, 4 * channel + 2 * i + j, slice(*rows[i]), slice(*columns[j])]
        result[r, channel, i, j] = cells.mean() if cells.size else 0
    return result


BOXES = "ops.cat([x[:, :2], x[:, :2] + x[:, 2:4], x[:, 4:]], 1)"

ROWS = [
    row(
        "P.ResizeBilinear((7, 21))(x); P.ResizeBilinearV2()(x, Tensor([7, 21])); "
        "ops.interpolate(x, None, None, (7, 21), 'asymmetric', 'bilinear')",
        to((7, 21), "asymmetric"),
        raises={
            "P.ResizeBilinearV2(True, True)(x, (2, 2))": ValueError,
            "P.ResizeBilinear((2, 0))": ValueError,
            "P.ResizeBilinear((2, 2, 2))": ValueError,
            "P.ResizeBilinear((2, 2))(x[0])": ValueError,
            "P.ResizeBilinear((2, 2))(x.astype(ms.int32))": TypeError,
            "ops.interpolate(x)": ValueError,
            "ops.interpolate(x, 2, 2.0)": ValueError,
            "ops.interpolate(x, 2, mode='linear')": ValueError,
            "ops.interpolate(x, 2, align_corners=True)": ValueError,
            "ops.interpolate(x, 2**40)": ValueError,
        },
    ),
    row(
        "ops.interpolate(x, (3, 5), mode='bilinear', align_corners=True); "
        "P.ResizeBilinear([3, 5], True)(x); "
        "ops.interpolate(x, sizes=(3, 5), mode='bilinear')",
        to((3, 5), "align_corners"),
    ),
    rare(
        "ops.interpolate(x, (8, 3), mode='bilinear'); "
        "ops.upsample(x, None, (2.0, 0.5), 'bilinear'); "
        "F.interpolate(x, None, (2.1, 0.6), 'bilinear', None, True); "
        "F.upsample(x, (8, 3), mode='bilinear'); "
        "P.ResizeBilinearV2(False, True)(x, (8, 3)); "
        "P.ResizeV2(mode='linear')(x, x, x, Tensor([3, 3, 8, 3]))",
        to((8, 3), "half_pixel"),
    ),
    rare(
        "F.interpolate(x, scale_factor=1.7, mode='linear')",
        lambda x: np.apply_along_axis(
            lambda line: np.interp((np.arange(6) + 0.5) / 1.7 - 0.5, range(4), line), 2, x
        ),
        (2, 2, 4),
    ),
    row(
        "P.ResizeNearestNeighbor((6, 17))(x); ops.interpolate(x, (6, 17)); "
        "P.ResizeNearestNeighborV2()(x, (6, 17))",
        to((6, 17), "asymmetric", None),
        dtypes=(*FLOATS, "int64", "uint8"),
    ),
    rare("P.ResizeNearestNeighbor((7, 3), True)(x)", to((7, 3), "align_corners", None)),
    rare(
        "ops.interpolate(x, (7, 4), mode='nearest-exact'); "
        "P.ResizeNearestNeighborV2(False, True)(x, (7, 4))",
        to((7, 4), "half_pixel", None),
    ),
    rare("F.interpolate(x, (7, 5), mode='bicubic')", to((7, 5), "half_pixel", keys(-0.75))),
    rare("P.ResizeBicubic()(x, (8, 4))", to((8, 4), "asymmetric", keys(-0.75))),
    rare(
        "P.ResizeBicubic(False, True)(x, (8, 4)); ops.interpolate(x, (8, 4), mode='bicubic')",
        to((8, 4), "half_pixel", keys(-0.5), False),
    ),
    rare("ops.interpolate(x, (3, 4), mode='area')", lambda x: adaptive(x, (3, 4))),
    rare(
        "P.ResizeArea()(x, Tensor([2, 5], ms.int32))",
        lambda x: last(adaptive(first(x).repeat(2, 2).repeat(5, 3), (2, 5))),
        result="float32",
        dtypes=["float32", "int32"],
        grad=0,
    ),
    rare(
        "P.ResizeLinear1D()(x, (9,)); ops.interpolate(x, 9, mode='linear', align_corners=True)",
        to([9], "align_corners"),
        (N, 2, 4),
    ),
    rare(
        "P.UpsampleNearest3D()(x, None, (2.0, 1.0, 1.5))",
        to((4, 3, 6), "asymmetric", None),
        VOLUMES,
    ),
    rare("P.UpsampleTrilinear3D()(x, (3, 5, 2))", to((3, 5, 2), "half_pixel"), VOLUMES),
    *(
        rare(
            f"ops.grid_sample(x, grid, {options}); F.grid_sample(x, grid, {options}); "
            f"P.GridSampler2D({options})(x, grid)",
            lambda x, grid, given=(mode == "nearest", padding, corners): grid_sampled(
                x, grid, *given
            ),
            grid=In((N, 2, 3, 2), -1.8, 1.8),
        )
        for mode, padding, corners in [
            ("bilinear", "zeros", False),
            ("bilinear", "border", True),
            ("bilinear", "reflection", False),
            ("nearest", "reflection", True),
            ("nearest", "zeros", False),
        ]
        for options in [f"'{mode}', '{padding}', {corners}"]
    ),
    rare("P.GridSampler3D()(x, grid)", grid_sampled, VOLUMES, grid=In((N, 2, 1, 3, 3), -1.2, 1.2)),
    rare("ops.affine_grid(x, (2, 1, 3, 4))", lambda x: affine_points(x, (3, 4)), (2, 2, 3)),
    rare(
        "P.AffineGrid(True)(x, (2, 1, 2, 3, 4))",
        lambda x: affine_points(x, (2, 3, 4), True),
        (2, 3, 4),
    ),
    *(
        rare(
            f"ops.crop_and_resize(x, boxes, Tensor([1, 0]).int(), (3, 4), '{method}', -1.0); "
            f"P.CropAndResize('{method}', -1.0)(x, boxes, Tensor([1, 0]).int(), (3, 4))",
            cropped(method == "nearest"),
            (2, 4, 6, 3),
            boxes=CROPS,
            dtypes=["float32", "uint8"],
            grad=0,
        )
        for method in ("bilinear", "nearest")
    ),
    rare(
        "P.CropAndResize('bilinear_v2')"
        "(x, Tensor([[0.25, 0.2, 0.5, 0.7]]), Tensor([0]).int(), (3, 7))",
        lambda x: last(resized(first(x[:, 1:3, 1:5]), (3, 7), "half_pixel")),
        (1, 4, 6, 3),
        dtypes=["float32"],
        grad=0,
    ),
    *(
        rare(
            f"P.ROIAlign(2, 3, 0.5, {samples}, {end})(x, rois)",
            lambda x, rois, given=(samples, end): regions_aligned(x, rois, (2, 3), 0.5, *given),
            (2, 3, 4, 6),
            rois=ROIS,
            dtypes=["float32", "float16"],
            raises={"P.ROIAlign(2, 3, -0.5)": ValueError},
        )
        for samples, end in [(2, 1), (0, 0)]
    ),
    gradient(
        "G.ResizeBilinearGrad(True)(x, ops.ones((1, 2, 2, 3)))",
        to((3, 5), "align_corners"),
        (1, 2, 2, 3),
        (1, 2, 3, 5),
    ),
    gradient(
        "G.ResizeBicubicGrad()(x, ops.ones((1, 1, 2, 3)))",
        to((4, 6), "asymmetric", keys(-0.75)),
        (1, 1, 2, 3),
        (1, 1, 4, 6),
    ),
    gradient(
        "G.ResizeLinear1DGrad()(x, ops.ones((1, 2, 3)))",
        to([5], "align_corners"),
        (1, 2, 3),
        (1, 2, 5),
    ),
    gradient(
        "G.ResizeNearestNeighborGrad()(x, (2, 3)); G.ResizeNearestNeighborV2Grad()(x, (2, 3))",
        to((3, 5), "asymmetric", None),
        (1, 2, 2, 3),
        (1, 2, 3, 5),
    ),
    gradient(
        "G.UpsampleNearest3DGrad()(x, (1, 1, 2, 2, 2), (3, 2, 4))",
        to((3, 2, 4), "asymmetric", None),
        (1, 1, 2, 2, 2),
        (1, 1, 3, 2, 4),
    ),
    gradient(
        "G.UpsampleTrilinear3DGrad()(x, (1, 1, 2, 2, 2), (3, 2, 4))",
        to((3, 2, 4), "half_pixel"),
        (1, 1, 2, 2, 2),
        (1, 1, 3, 2, 4),
    ),
    gradient(
        "G.AffineGridGrad()(x, (2, 1, 3, 4))",
        lambda x: affine_points(x, (3, 4)),
        (2, 2, 3),
        (2, 3, 4, 2),
    ),
    gradient(
        f"G.ROIAlignGrad(1, 2, 0.5)(x, Tensor({ROIS.tolist()}), (2, 1, 3, 3))",
        lambda x: regions_aligned(x, ROIS, (1, 2), 0.5, 2, 1),
        (2, 1, 3, 3),
        (3, 1, 1, 2),
    ),
    *(
        rare(
            f"G.GridSampler{rank}DGrad()(g, x, grid)",
            lambda x, g, grid: (
                pulled_back(lambda x: grid_sampled(x, grid), g, x),
                pulled_back(lambda grid: grid_sampled(x, grid), g, grid),
            ),
            (1, 1, *[2] * rank),
            g=(1, 1, *[2] * rank),
            grid=In((1, *[2] * rank, rank), -1, 1),
            dtypes=["float32"],
            grad=0,
        )
        for rank in (2, 3)
    ),
    *(
        rare(
            f"ops.iou(x, truths, '{mode}'); P.IOU('{mode}')(x, truths)",
            lambda x, truths, i=i: overlap(truths[:, None], x, 1)[i],
            ANCHORS,
            truths=[[1, 1, 4, 4], [7, 7, 8, 8], [4, 2, 5, 9]],
            grad=0,
        )
        for i, mode in enumerate(["iou", "iof"])
    ),
    rare(
        "ops.bounding_box_encode(x, truths, (0.0, 0.5, 0.0, 0.0), (1.0, 2.0, 1.0, 0.5)); "
        "P.BoundingBoxEncode((0.0, 0.5, 0.0, 0.0), (1.0, 2.0, 1.0, 0.5))(x, truths)",
        lambda *_: np.array([[0.5, 0.25, np.log(2), 0], [0, -0.375, 0, -2 * np.log(2)]]),
        ANCHORS,
        truths=[[0, 2, 7, 3], [4, 2, 5, 5]],
        grad=0,
    ),
    rare(
        "ops.bounding_box_decode(x, deltas, (20, 6), wh_ratio_clip=0.5); "
        "P.BoundingBoxDecode((20, 6), wh_ratio_clip=0.5)(x, deltas)",
        lambda *_: np.array([[0.0, 2, 6, 3], [4, 2, 5, 5]]),
        ANCHORS,
        deltas=[[0.5, 1, 3, 0], [0, -0.25, 0, -3]],
        grad=0,
    ),
    rare(
        "ops.check_valid(x, image); P.CheckValid()(x, image)",
        lambda *_: np.array([True, False, False, False]),
        [[0, 0, 4, 9], [0, 0, 5, 9], [0, 0, 4, 10], [0, -1, 1, 1]],
        image=[5, 2.5, 2],
        grad=0,
    ),
    row(
        f"P.NMSWithMask(0.3)({BOXES})",
        suppressed,
        In((N, 5), 1, 9),
        dtypes=["float64", "float32"],
        grad=0,
        large=700,
    ),
    rare(
        f"P.NonMaxSuppressionV3()({BOXES}[:, :4], x[:, 4], Tensor(5), *Tensor([0.3, 2.0]))",
        chosen,
        In((30, 5), 1, 9),
        dtypes=["float32"],
        grad=0,
    ),
    rare(
        "P.NonMaxSuppressionWithOverlaps()(x, scores, Tensor(3).int(), Tensor(0.5), Tensor(0.0))",
        lambda *_: np.int32([1, 0]),
        [[1, 0.25, 0.75], [0.25, 1, 0.75], [0.75, 0.75, 1]],
        scores=[1, 3, 2],
        grad=0,
    ),
    *(
        rare(
            f"P.ScaleAndTranslate('{name}', {antialias})(x, Tensor([8, 4], ms.int32), {MOVE})",
            lambda x, given=(FILTERS[name], antialias): moved(x, *given),
            (N, 4, 6, 2),
            dtypes=["float32", "int32"],
            grad=0,
        )
        for name, antialias in [*((name, True) for name in FILTERS), ("lanczos3", False)]
    ),
    gradient(
        f"G.ScaleAndTranslateGrad('triangle')(x, ops.ones((1, 4, 6, 1)), {MOVE})",
        lambda x: moved(x, hat),
        (1, 4, 6, 1),
        (1, 8, 4, 1),
    ),
    rare(
        "P.nn_ops.PSROIPooling(0.5, 2, 2)(x, rois[..., None]); "
        "P.nn_ops.PSROIPooling(0.5, 2, 2)(x, rois.T[None])",
        lambda x, _: position_sensitive(x),
        (2, 8, 5, 6),
        rois=PLACED,
        raises={
            "P.nn_ops.PSROIPooling(0.5, 2, 1)(x, rois[..., None])": ValueError,
            "P.nn_ops.PSROIPooling(0.0, 2, 2)": ValueError,
            "G.PSROIPoolingGrad((5, 6), -0.5, 2, 2)": ValueError,
        },
    ),
    gradient(
        f"G.PSROIPoolingGrad((5, 6), 0.5, 2, 2)(x, Tensor({PLACED.tolist()})[..., None])",
        position_sensitive,
        (2, 8, 5, 6),
        (2, 2, 2, 2),
    ),
    # The second box overlaps the first, which beats it in class 0 only.
    *(
        rare(
            f"P.CombinedNonMaxSuppression({pad}, {clip})"
            "(x, scores, *Tensor([2, 5], ms.int32), *Tensor([0.5, 0.25]))",
            lambda x, _, size=5 - pad, end=1 if clip else 2: (
                np.vstack([x[0, [0, 1, 2], 0].clip(0, end), np.zeros((2, 4))])[None, :size],
                np.array([[0.875, 0.625, 0.5, 0, 0]])[:, :size],
                np.array([[0.0, 1, 1, 0, 0]])[:, :size],
                np.int32([3]),
            ),
            [[[[0, 0, 0.5, 0.5]], [[0, 0, 0.5, 0.625]], [[0.5, 0.5, 2, 2]]]],
            scores=[[[0.875, 0.375], [0.75, 0.625], [0.25, 0.5]]],
            dtypes=["float32"],
            grad=0,
        )
        for pad, clip in [(False, True), (True, False)]
    ),
]

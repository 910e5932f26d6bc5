"""The loss layers that have arithmetic of their own."""

import numpy as np

from optable import In, Op
from optable.references import log_softmax

UNIT = In((3, 4), 0.1, 0.9)
CLASSES = In((3,), 0, 4, "int32")


def surprise(x, labels):
    return -log_softmax(x)[np.arange(len(x)), labels]


def dice(x, y, smooth=1e-5):
    return 1 - 2 * (x * y).sum() / ((x * x).sum() + (y * y).sum() + smooth)


def focal(x):
    return -((1 - np.exp(log_softmax(x))) ** 2) * log_softmax(x)


def poisson(x, y):
    stirling = y * np.log(y) - y + np.log(2 * np.pi * y) / 2
    return (np.exp(x) - y * x + np.where(y > 1, stirling, 0)).mean()


def triplet(x, near, far):
    def distance(a, b):
        return np.linalg.norm(a - b, axis=1)

    return np.maximum(distance(x, near) - np.minimum(distance(x, far), distance(near, far)) + 1, 0)


def sampled(w, b, x):
    scores = x @ w.T + b
    losses = []
    for row, label in zip(scores, [0, 1, 2], strict=True):
        rivals = [row[c] - np.log(0.25) for c in (1, 3)]
        losses.append(surprise(np.array([[row[label] - np.log(0.5), *rivals]]), 0)[0])
    return np.array(losses)


ROWS = [
    Op(
        [
            f"{name}('sum')(x, y)"
            for name in ("nn.L1Loss", "nn.MAELoss", "nn.L1LossExt", "mint.nn.L1Loss")
        ],
        lambda x, y: np.abs(x - y).sum(),
        x=(3, 4),
        y=(4,),
        raises={"nn.L1Loss()(x, 1.0)": TypeError},
    ),
    Op(
        ["nn.MSELoss()(x, y)", "mint.nn.MSELoss()(x, y)"],
        lambda x, y: ((x - y) ** 2).mean(),
        x=(3, 4),
        y=(3, 4),
    ),
    Op("nn.RMSELoss()(x, y)", lambda x, y: np.sqrt(((x - y) ** 2).mean()), x=(3, 4), y=(3, 4)),
    Op("nn.LossBase('none').get_loss(x, w)", np.multiply, x=(3, 4), w=(4,)),
    Op("nn.PoissonNLLLoss(full=True)(x, y)", poisson, x=(3, 4), y=In((3, 4), 0.1, 4)),
    Op(
        "nn.PoissonNLLLoss(False, eps=0.5)(x, y)",
        lambda x, y: (x - y * np.log(x + 0.5)).mean(),
        x=UNIT,
        y=UNIT,
    ),
    Op(
        "nn.SoftmaxCrossEntropyWithLogits(True, 'mean')(x, i)",
        lambda x, i: surprise(x, i).mean(),
        x=(3, 4),
        i=CLASSES,
        raises={"nn.SoftmaxCrossEntropyWithLogits(True, 'mean')(x, i + 4)": IndexError},
    ),
    Op(
        [
            "nn.SoftmaxCrossEntropyWithLogits(True)(x, i)",
            "nn.SoftmaxCrossEntropyWithLogits()(x, nn.OneHot(-1, 4, dtype=x.dtype)(i))",
        ],
        surprise,
        x=(3, 4),
        i=CLASSES,
    ),
    Op(
        "nn.SoftmaxCrossEntropyWithLogits(True, 'sum')(x, i)",
        lambda x, i: surprise(x, i)[[0, 2]].sum(),
        x=(3, 4),
        i=np.int32([3, -1, 0]),
    ),
    Op(
        "nn.TripletMarginWithDistanceLoss(None, True, 'none')(x, y, z)",
        triplet,
        x=(3, 4),
        y=(3, 4),
        z=(3, 4),
    ),
    Op("nn.DiceLoss(0.5)(x, y)", lambda x, y: dice(x, y, 0.5), x=UNIT, y=UNIT),
    Op(
        "nn.MultiClassDiceLoss(None, 1, 'tanh')(x, y)",
        lambda x, y: sum(dice(np.tanh(x[:, c]), y[:, c]) for c in (0, 2, 3)) / 4,
        x=(3, 4),
        y=UNIT,
    ),
    Op(
        "nn.FocalLoss(w, reduction='none')(x, i[:, None])",
        lambda x, w, i: (focal(x) * w)[np.arange(3), i],
        x=(3, 4),
        w=In((4,), 0.5, 1),
        i=CLASSES,
    ),
    Op("nn.FocalLoss()(x, y)", lambda x, y: (focal(x) * y).mean(), x=(3, 4), y=UNIT),
    Op(
        "nn.SampledSoftmaxLoss(2, 5, 1, (Tensor([1, 3]), x[:, :1] * 0 + 0.5, b[:2] * 0 + 0.25))"
        "(w, b, Tensor([0, 1, 2]), x)",
        sampled,
        w=(5, 4),
        b=(5,),
        x=(3, 4),
        dtypes=("float32", "float64"),
    ),
]

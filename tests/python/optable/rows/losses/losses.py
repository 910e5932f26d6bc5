import itertools
import math

import numpy as np

from optable import In, N, Op
from optable.references import (
    binary_entropy,
    log_softmax,
    multi_margin,
    multilabel_margin,
    pulled_back,
    sigmoid,
    smooth_l1,
    softmax,
)

F = "mint.nn.functional"
ROWS_OF_4 = (N, 4)
SHARES = In(ROWS_OF_4, 0.05, 0.95)
FIXED_SHARES = np.float32([[0.5, 0.25, 0.25, 0], [0, 0, 1, 0], [0.125, 0.125, 0.25, 0.5]])
LABELS = In((N,), 0, 4, "int32")
WEIGHTS = In((4,), 0.5, 2)
SIGNS = np.float32([1, -1, 1])
LISTS = np.int32([[3, 0, -1, 1], [1, -1, 0, 0], [0, 1, 2, -1]])
TARGETS = np.int32([[1, 1], [2, 0], [0, 0]])


def loss(spellings, reference, x=ROWS_OF_4, **options):
    options.setdefault("empty", False)
    return Op(spellings.replace("F.", f"{F}.").split("; "), reference, x=x, **options)


def rare(spellings, reference, x=(3, 4), **options):
    return loss(spellings, reference, x, **options)


def picked(x, labels):
    return np.take_along_axis(x, labels[:, None], 1)[:, 0]


def smoothed_mean(x, labels, w):
    """With class 1 ignored and a smoothing of 0.2."""
    shares = 0.8 * np.moveaxis(np.eye(4)[labels], -1, 1) + 0.2 / 4
    losses = -(log_softmax(x, 1) * shares * w[:, None]).sum(1)
    return losses[labels != 1].sum() / w[labels][labels != 1].sum()


def cosines(x, y):
    return (x * y).sum(1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1)


def triplet(x, y, z):
    near, far, swapped = (np.linalg.norm(d + 1e-6, axis=1) for d in (x - y, x - z, y - z))
    return np.maximum(near - np.minimum(far, swapped) + 2, 0).mean()


def over_all_paths(x, targets, steps, blank, merge=True):
    """CTC losses, from the probability of every path."""
    losses = []
    for n, (target, length) in enumerate(zip(targets, steps, strict=True)):
        total = 0
        for path in itertools.product(range(x.shape[2]), repeat=length):
            labels = [label for label, _ in itertools.groupby(path)] if merge else path
            if [label for label in labels if label != blank] == target:
                total += np.exp(log_softmax(x)[range(length), n, path].sum())
        losses.append(-np.log(total))
    return np.array(losses)


def sparse_ctc(merge):
    def losses(x):
        return over_all_paths(x, [[0, 0], [1]], [3, 2], 2, merge)

    return lambda x, *_: (losses(x), pulled_back(losses, 1, x))


def gradient(spelling, forward, g=(3, 4), x=(3, 4), **inputs):
    return Op(
        spelling,
        lambda g, x, *rest: pulled_back(lambda x: forward(x, *rest), g, x),
        g=g,
        x=x,
        **inputs,
        dtypes=["float32"],
        grad=0,
    )


SPARSE = {
    "at": np.int64([[0, 0], [0, 1], [1, 0]]),
    "labels": np.int32([0, 0, 1]),
    "steps": np.int32([3, 2]),
}

ROWS = [
    loss(
        "ops.mse_loss(x, y); F.mse_loss(x, y)",
        lambda x, y: np.mean((x - y) ** 2),
        y=(4,),
        raises={"ops.mse_loss(x, y, 'all')": ValueError, "ops.mse_loss(x, 1)": TypeError},
    ),
    loss(
        "ops.l1_loss(x, y, 'none'); F.l1_loss(x, y, 'none'); F.smooth_l1_loss(x, y, 'none', 0.0)",
        lambda x, y: np.abs(x - y),
        y=ROWS_OF_4,
    ),
    loss(
        "P.SmoothL1Loss(1.5)(x, y); P.SmoothL1Loss(sigma=1.5)(x, y); "
        "ops.smooth_l1_loss(x, y, 1.5); "
        "F.smooth_l1_loss(x, y, 'none', 1.5); ops.huber_loss(x, y, 'none', 1.5) / 1.5",
        lambda x, y: smooth_l1(x, y, 1.5),
        y=ROWS_OF_4,
        empty=True,
        raises={"P.SmoothL1Loss()(x, y[0])": ValueError, "P.SmoothL1Loss(-1.0)": ValueError},
    ),
    rare("core.smooth_l1(x, y, beta)", smooth_l1, y=(4,), beta=In((3, 1), 0.5, 2)),
    rare(
        "ops.gaussian_nll_loss(x, y, var, True)",
        lambda x, y, var: (
            np.mean(np.log(2 * math.pi * var[:, None]) + (x - y) ** 2 / var[:, None]) / 2
        ),
        y=(3, 4),
        var=In((3,), 0.5, 2),
    ),
    rare(
        "ops.soft_margin_loss(x, y); P.SoftMarginLoss()(x, y); F.soft_margin_loss(x, y)",
        lambda x, y: np.logaddexp(0, -x * y).mean(),
        y=(3, 4),
    ),
    rare(
        "ops.hinge_embedding_loss(x, signs, 2.5, 'none')",
        lambda x, signs: np.where(signs == 1, x, 2.5 - x),
        (3,),
        signs=SIGNS,
    ),
    rare(
        "ops.margin_ranking_loss(x, y, signs, 2.0, 'sum')",
        lambda x, y, signs: np.maximum(2 - signs * (x - y), 0).sum(),
        (3,),
        y=(3,),
        signs=SIGNS,
    ),
    rare(
        "ops.margin_ranking_loss(x, y, Tensor([-1]))",
        lambda x, y: np.maximum(x - y, 0).mean(),
        y=(3, 1),
    ),
    rare(
        "ops.cross_entropy(x, labels[:, None]); ops.nll_loss(ops.log_softmax(x), labels[:, None])",
        lambda x, labels: -picked(log_softmax(x), labels).mean(),
        labels=np.int32([3, 0, 1]),
    ),
    rare(
        "ops.smooth_l1_loss(x, y), ops.cross_entropy(x, y), "
        "ops.binary_cross_entropy_with_logits(x, y), ops.nll_loss(x, Tensor([1, 1, 1]), y[0])",
        lambda x, y: (
            smooth_l1(x, y, 1),
            -(log_softmax(x) * y).sum(1).mean(),
            (np.logaddexp(0, x) - x * y).mean(),
            -x[:, 1].mean(),
        ),
        y=In((3, 4), 0.1, 1, "float32"),
        dtypes=("float16", "bfloat16"),
        result="float32",
        grad=0,
    ),
    rare(
        "ops.cosine_embedding_loss(x, y, signs, -0.9); F.cosine_embedding_loss(x, y, signs, -0.9)",
        lambda x, y, s: np.where(
            s == 1, 1 - cosines(x, y), np.maximum(cosines(x, y) + 0.9, 0)
        ).mean(),
        y=(3, 4),
        signs=SIGNS,
    ),
    rare(
        "ops.triplet_margin_loss(x, y, z, 2.0, swap=True); "
        "P.TripletMarginLoss(2, True)(x, y, z, Tensor(2.0))",
        triplet,
        y=(3, 4),
        z=(3, 4),
    ),
    loss(
        "ops.multi_margin_loss(x, labels, 2, 1.5, w); "
        "P.MultiMarginLoss(2, 1.5)(x, labels.long(), w)",
        lambda x, labels, w: np.mean(multi_margin(x, labels, 2, 1.5) * w[labels]),
        labels=LABELS,
        w=WEIGHTS,
        large=False,
    ),
    rare(
        "ops.multilabel_margin_loss(x, lists, 'none'); P.MultilabelMarginLoss('none')(x, lists)[0]",
        multilabel_margin,
        lists=LISTS,
    ),
    loss(
        "ops.cross_entropy(x, labels); F.cross_entropy(x, labels); "
        "ops.nll_loss(ops.log_softmax(x), labels); "
        "F.nll_loss(ops.log_softmax(x), labels); "
        "P.SparseSoftmaxCrossEntropyWithLogits()(x, labels)",
        lambda x, labels: -picked(log_softmax(x), labels).mean(),
        labels=LABELS,
        raises={
            "ops.cross_entropy(x, labels + 4)": IndexError,
            "ops.cross_entropy(x, labels[1:])": ValueError,
        },
    ),
    loss(
        "ops.cross_entropy(x, labels, w, 1, 'mean', 0.2)",
        smoothed_mean,
        (N, 4, 5),
        labels=In((N, 5), 0, 4, "int64"),
        w=WEIGHTS,
    ),
    loss(
        "ops.cross_entropy(x, y, w, reduction='none', label_smoothing=0.2)",
        lambda x, y, w: -(log_softmax(x) * (0.8 * y + 0.05) * w).sum(1),
        y=SHARES,
        w=WEIGHTS,
    ),
    rare("ops.cross_entropy(x, Tensor(2), reduction='none')", lambda x: -log_softmax(x)[2], (4,)),
    loss(
        "P.NLLLoss('none')(x, labels, w)",
        lambda x, labels, w: (-picked(x, labels) * w[labels], w[labels].sum()),
        labels=LABELS,
        w=WEIGHTS,
    ),
    rare(
        "P.SoftmaxCrossEntropyWithLogits()(x, y)[0]",
        lambda x, y: -(log_softmax(x) * y).sum(1),
        y=FIXED_SHARES,
        raises={"P.SoftmaxCrossEntropyWithLogits()(x, y[0])": ValueError},
    ),
    rare(
        "P.SoftmaxCrossEntropyWithLogits()(x, y)[1]",
        lambda x, y: softmax(x) - y,
        y=FIXED_SHARES,
        grad=0,
    ),
    rare(
        "P.SparseSoftmaxCrossEntropyWithLogits(True)(x, labels) * 3; "
        "ms.grad(P.SparseSoftmaxCrossEntropyWithLogits(True))(x, labels) * 3; "
        "P.SparseSoftmaxCrossEntropyWithLogitsV2()(x, labels)[1]",
        lambda x, labels: softmax(x) - np.eye(4)[labels],
        labels=np.int32([0, 3, 1]),
        grad=0,
    ),
    loss(
        "ops.binary_cross_entropy(x, y, w); P.BinaryCrossEntropy()(x, y, w); "
        "F.binary_cross_entropy(x, y, w)",
        lambda x, y, w: np.mean(binary_entropy(x, y) * w),
        SHARES,
        y=SHARES,
        w=WEIGHTS,
    ),
    loss(
        "P.SigmoidCrossEntropyWithLogits()(x, y)",
        lambda x, y: binary_entropy(sigmoid(x), y),
        y=In(ROWS_OF_4, 0, 2, "int32"),
        empty=True,
    ),
    loss(
        "ops.binary_cross_entropy_with_logits(x, y); P.BCEWithLogitsLoss()(x, y); "
        "ops.multilabel_soft_margin_loss(x, y)",
        lambda x, y: binary_entropy(sigmoid(x), y).mean(),
        y=SHARES,
    ),
    loss(
        "P.BCEWithLogitsLoss('sum')(x, y, w, p); "
        "F.binary_cross_entropy_with_logits(x, y, w, 'sum', p)",
        lambda x, y, w, p: np.sum(binary_entropy(sigmoid(x), y, p) * w),
        y=SHARES,
        w=WEIGHTS,
        p=WEIGHTS,
        large=False,
        raises={"P.BCEWithLogitsLoss()(x, y, x[:, None])": ValueError},
    ),
    rare(
        "ops.kl_div(x, y, 'batchmean'); P.KLDivLoss('batchmean')(x, y)",
        lambda x, y: np.nansum(y * (np.log(y) - x)) / 3,
        In((3, 4), -5, -2),
        y=FIXED_SHARES,
    ),
    rare(
        "F.kl_div(x, y, 'none'); F.kl_div(x, y.log(), 'none', True)",
        lambda x, y: y * (np.log(y) - x),
        ROWS_OF_4,
        y=SHARES,
        large=False,
    ),
    rare(
        "P.CTCLossV2()(ops.log_softmax(x), targets, (4, 3, 2), (2, 1, 0))[0]; "
        "ops.ctc_loss(ops.log_softmax(x), targets, Tensor([4, 3, 2]), Tensor([2, 1, 0]), 0, "
        "'none')[0]",
        lambda x, _: over_all_paths(x, [[1, 1], [2], []], [4, 3, 2], 0),
        (4, 3, 3),
        targets=TARGETS,
        raises={
            "P.CTCLossV2()(x, targets, (5, 3, 2), (2, 1, 0))": ValueError,
            "P.CTCLossV2(3)(x, targets, (4, 3, 2), (2, 1, 0))": ValueError,
        },
    ),
    # Two steps are too few for the first target, which needs a blank between its labels.
    rare(
        "ops.ctc_loss(ops.log_softmax(x), targets, (2, 3, 2), (2, 1, 0), zero_infinity=True)[0]",
        lambda x, _: over_all_paths(x[:, 1:], [[2], []], [3, 2], 0).sum() / 3,
        (4, 3, 3),
        targets=TARGETS,
    ),
    *(
        rare(
            f"P.CTCLoss(ctc_merge_repeated={merge})(x, at, labels, steps)",
            sparse_ctc(merge),
            (3, 2, 3),
            **SPARSE,
            dtypes=["float32"],
            grad=0,
        )
        for merge in (True, False)
    ),
    rare(
        "P.CTCLoss(True)(x, at, labels, steps)[0]",
        lambda x, *_: over_all_paths(x, [[0], [1]], [3, 2], 2),
        (3, 2, 3),
        **SPARSE,
    ),
    rare(
        "ops.ctc_greedy_decoder(x, steps); P.CTCGreedyDecoder()(x, steps)",
        lambda *_: ([[0, 0], [0, 1], [1, 0]], [0, 0, 1], [2, 2], [[-4.0], [-2.0]]),
        np.eye(3)[[[0, 2], [0, 1], [2, 0], [0, 0]]].tolist(),
        steps=np.int32([4, 2]),
        grad=0,
    ),
    gradient("G.SmoothL1LossGrad(1.5)(x, y, g)", lambda x, y: smooth_l1(x, y, 1.5), y=(3, 4)),
    gradient(
        "G.BinaryCrossEntropyGrad()(x, y, g)",
        lambda x, y: binary_entropy(x, y).mean(),
        (1,),
        In((3, 4), 0.1, 0.9),
        y=FIXED_SHARES,
    ),
    gradient(
        "G.SigmoidCrossEntropyWithLogitsGrad()(x, y, g)",
        lambda x, y: binary_entropy(sigmoid(x), y),
        y=FIXED_SHARES,
    ),
    gradient("G.KLDivLossGrad('sum')(g, x, y)", lambda x, y: -np.sum(x * y), (), y=FIXED_SHARES),
    gradient(
        "G.SoftMarginLossGrad('none')(x, y, g)", lambda x, y: np.logaddexp(0, -x * y), y=(3, 4)
    ),
    gradient(
        "G.NLLLossGrad()(x, g, labels, w, Tensor(2.0))",
        lambda x, labels, w: -np.sum(picked(x, labels) * w[labels]) / 2,
        (),
        labels=np.int32([0, 3, 1]),
        w=WEIGHTS,
    ),
    gradient(
        "G.MultiMarginLossGrad(reduction='none')(g, x, labels)",
        multi_margin,
        (3,),
        labels=np.int64([0, 3, 1]),
    ),
    gradient(
        "G.MultilabelMarginLossGrad('none')(g, x, lists, lists)",
        multilabel_margin,
        (3,),
        lists=LISTS,
    ),
]

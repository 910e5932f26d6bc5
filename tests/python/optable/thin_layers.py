"""Layers that hand their settings to one function, whose rows check its values."""

import re

import numpy as np

from optable.row import In, Op

INPUTS = {
    **{name: In((3, 4), -4, 7) for name in "xyz"},
    **{name: In((3, 4), 0.1, 0.9) for name in "pq"},
    **{name: In((4,), 0.1, 0.9) for name in "vw"},
    "i": np.array([3, 1, 0]),
    "signs": np.float32([1, -1, 1]),
    "sets": np.int32([[3, 0, -1, 1]] * 3),
    "line": In((2, 4, 6), -4, 7),
    "image": In((2, 4, 6, 4), -4, 7),
    "volume": In((1, 2, 4, 5, 6), -4, 7),
}
SHORTHAND = {
    "M": "mint.nn",
    "F": "mint.nn.functional",
    "peaks1": "nn.MaxPool1d(2, 2, 'pad', return_indices=True)(line)",
    "peaks2": "ops.max_pool2d(image, 2, return_indices=True)",
    "peaks3": "ops.max_pool3d(volume, 2, return_indices=True)",
}

# Each line is the layer's call, or several that agree, then the function's.
TABLE = """
nn.ReLU()(x) | M.ReLU()(x) | ops.relu(x)
nn.ReLU6()(x) | M.ReLU6()(x) | ops.relu6(x)
nn.Sigmoid()(x) | M.Sigmoid()(x) | ops.sigmoid(x)
nn.Tanh()(x) | M.Tanh()(x) | ops.tanh(x)
nn.SiLU()(x) | M.SiLU()(x) | ops.silu(x)
nn.HSwish()(x) | M.Hardswish()(x) | ops.hardswish(x)
nn.HSigmoid()(x) | M.Hardsigmoid()(x) | ops.hardsigmoid(x)
nn.FastGelu()(x) | ops.fast_gelu(x)
nn.GELU()(x) | M.GELU('tanh')(x) | ops.gelu(x, 'tanh')
nn.GELU(False)(x) | M.GELU()(x) | ops.gelu(x)
nn.SeLU()(x) | M.SELU()(x) | ops.selu(x)
nn.Mish()(x) | M.Mish()(x) | ops.mish(x)
nn.LogSigmoid()(x) | M.LogSigmoid()(x) | ops.logsigmoid(x)
nn.Softsign()(x) | ops.softsign(x)
nn.Tanhshrink()(x) | ops.tanhshrink(x)
nn.ELU(0.5)(x) | M.ELU(0.5)(x) | F.elu(x, 0.5)
nn.CELU(0.5)(x) | ops.celu(x, 0.5)
nn.RReLU(0.1, 0.4)(x) | ops.rrelu(x, 0.1, 0.4)
nn.Hardtanh(-2, 3)(x) | M.Hardtanh(-2, 3)(x) | ops.hardtanh(x, -2, 3)
nn.HShrink(2.0)(x) | M.Hardshrink(2.0)(x) | ops.hardshrink(x, 2.0)
nn.SoftShrink(2.0)(x) | M.Softshrink(2.0)(x) | ops.softshrink(x, 2.0)
nn.Threshold(1, 9)(x) | M.Threshold(1, 9)(x) | ops.threshold(x, 1, 9)
nn.GLU(1)(line) | M.GLU(1)(line) | ops.glu(line, 1)
nn.Softmax(0)(x) | nn.Softmax((0,))(x) | M.Softmax(0)(x) | ops.softmax(x, 0)
nn.Softmin(0)(x) | ops.softmin(x, 0)
nn.LogSoftmax(0)(x) | nn.LogSoftmaxExt(0)(x) | M.LogSoftmax(0)(x) | ops.log_softmax(x, 0)
nn.Identity(1, a=2)(x) | M.Identity()(x) | x
nn.LRN(1, 2.0, 0.5, 0.75)(image) | ops.LRN(1, 2.0, 0.5, 0.75)(image)
nn.AdaptiveAvgPool1d(4)(line) | M.AdaptiveAvgPool1d(4)(line) | ops.adaptive_avg_pool1d(line, 4)
nn.AdaptiveAvgPool2d(3)(image) | M.AdaptiveAvgPool2d(3)(image) | ops.adaptive_avg_pool2d(image, 3)
nn.AdaptiveAvgPool3d(3)(volume) | ops.adaptive_avg_pool3d(volume, 3)
nn.AdaptiveMaxPool1d(3)(line) | M.AdaptiveMaxPool1d(3)(line) | ops.adaptive_max_pool1d(line, 3)
nn.AdaptiveMaxPool2d(3, True)(image) | ops.adaptive_max_pool2d(image, 3, True)
nn.AdaptiveMaxPool3d(3, True)(volume) | ops.adaptive_max_pool3d(volume, 3, True)
nn.LPPool1d(2, 3, 2, True)(line) | ops.lp_pool1d(line, 2, 3, 2, True)
nn.LPPool2d(4, 3, 2, True)(image) | ops.lp_pool2d(image, 4, 3, 2, True)
nn.FractionalMaxPool2d(2, 3, None, True)(image) | ops.fractional_max_pool2d(image, 2, 3, None, True)
nn.FractionalMaxPool3d(2, None, 0.5)(volume) | ops.fractional_max_pool3d(volume, 2, None, 0.5)
nn.MaxUnpool1d(2)(*peaks1) | ops.max_unpool1d(*peaks1, 2)
nn.MaxUnpool2d(2)(*peaks2) | M.MaxUnpool2d(2)(*peaks2) | ops.max_unpool2d(*peaks2, 2)
nn.MaxUnpool3d(2)(*peaks3, (4, 5, 6)) | ops.max_unpool3d(*peaks3, 2, output_size=(4, 5, 6))
nn.PixelShuffle(2)(image) | M.PixelShuffle(2)(image) | ops.pixel_shuffle(image, 2)
nn.PixelUnshuffle(2)(image) | ops.pixel_unshuffle(image, 2)
nn.Roll(1, 1)(x) | ops.roll(x, 1, 1)
nn.Tril()(x, 1) | ops.tril(x, 1)
nn.Triu()(x, 1) | ops.triu(x, 1)
nn.MatrixDiag()(x) | ops.diag_embed(x)
nn.MatInverse()(x[:, :3]) | ops.inverse(x[:, :3])
nn.MatDet()(x[:, :3]) | ops.det(x[:, :3])
nn.LGamma()(x) | ops.lgamma(x)
nn.DiGamma()(x) | ops.digamma(x)
nn.IGamma()(p, q) | ops.igamma(p, q)
nn.LBeta()(p, p * 0 + 1) | -ops.log(p)
nn.ReduceLogSumExp(0, True)(x) | ops.logsumexp(x, 0, True)
nn.ConstantPad1d((1, -1), 2)(x) | ops.pad(x, (1, -1), value=2)
nn.ConstantPad2d(1, 2)(line) | ops.pad(line, (1,) * 4, value=2)
nn.ConstantPad3d(1, 2)(line) | ops.pad(line, (1,) * 6, value=2)
nn.ZeroPad1d(2)(x) | M.ZeroPad1d(2)(x) | nn.ZeroPad2d((2, 2, 0, 0))(x) | ops.pad(x, (2, 2))
nn.ZeroPad3d(1)(line) | ops.pad(line, (1,) * 6)
nn.ReflectionPad1d((1, 2))(line) | ops.pad(line, (1, 2), 'reflect')
nn.ReflectionPad2d(1)(image) | ops.pad(image, (1,) * 4, 'reflect')
nn.ReflectionPad3d(1)(volume) | ops.pad(volume, (1,) * 6, 'reflect')
nn.ReplicationPad1d((1, 2))(line) | ops.pad(line, (1, 2), 'replicate')
nn.ReplicationPad2d(1)(image) | ops.pad(image, (1,) * 4, 'replicate')
nn.ReplicationPad3d(1)(volume) | ops.pad(volume, (1,) * 6, 'replicate')
nn.Upsample(9, None, 'linear', True)(line) | ops.interpolate(line, 9, None, 'linear', True)
M.Upsample(9)(image) | M.UpsamplingNearest2d(9)(image) | F.interpolate(image, 9)
M.UpsamplingBilinear2d(9)(image) | F.interpolate(image, 9, None, 'bilinear', True)
nn.ResizeBilinear()(image, None, 2, True) | ops.ResizeBilinearV2(True)(image, (12, 8))
nn.ResizeBilinear(True)(image, (5, 7)) | ops.ResizeBilinearV2(False, True)(image, (5, 7))
M.Unfold(2, 2, 1, 3)(image) | F.unfold(image, 2, 2, 1, 3)
M.Fold((3, 4), 2)(line) | F.fold(line, (3, 4), 2)
nn.SmoothL1Loss(3.0)(x, y) | M.SmoothL1Loss('none', 3.0)(x, y) | ops.smooth_l1_loss(x, y, 3.0)
nn.HuberLoss('sum', 3.0)(x, y) | ops.huber_loss(x, y, 'sum', 3.0)
nn.KLDivLoss('batchmean')(x, p) | ops.kl_div(x, p, 'batchmean')
M.KLDivLoss('sum', True)(x, p) | F.kl_div(x, p, 'sum', True)
nn.GaussianNLLLoss(full=True, eps=0.5)(x, y, p) | ops.gaussian_nll_loss(x, y, p, True, 0.5)
nn.CrossEntropyLoss(w, 1, 'sum', 0.1)(x, i) | ops.cross_entropy(x, i, w, 1, 'sum', 0.1)
M.CrossEntropyLoss(w, 1, 'sum', 0.1)(x, i) | F.cross_entropy(x, i, w, 1, 'sum', 0.1)
nn.NLLLoss(w, 1, 'sum')(x, i) | M.NLLLoss(w, 1, 'sum')(x, i) | ops.nll_loss(x, i, w, 1, 'sum')
nn.BCELoss(p, 'sum')(p, q) | M.BCELoss(p, 'sum')(p, q) | ops.binary_cross_entropy(p, q, p, 'sum')
nn.BCEWithLogitsLoss('sum', v, w)(x, p) | ops.binary_cross_entropy_with_logits(x, p, v, w, 'sum')
M.BCEWithLogitsLoss(v, 'sum', w)(x, p) | ops.binary_cross_entropy_with_logits(x, p, v, w, 'sum')
nn.CTCLoss(2)(x, i[:2], 3, 2) | ops.ctc_loss(x[:, None], i[None, :2], (3,), (2,), 2)[0]
nn.SoftMarginLoss('sum')(x, y) | M.SoftMarginLoss('sum')(x, y) | ops.soft_margin_loss(x, y, 'sum')
nn.MultiLabelSoftMarginLoss(w, 'sum')(x, p) | ops.multilabel_soft_margin_loss(x, p, w, 'sum')
nn.MultiMarginLoss(2, 0.5, 'sum', w)(x, i) | ops.multi_margin_loss(x, i, 2, 0.5, w, 'sum')
nn.MultilabelMarginLoss('sum')(x, sets) | ops.multilabel_margin_loss(x, sets, 'sum')
nn.HingeEmbeddingLoss(9.0, 'sum')(w[:3], signs) | ops.hinge_embedding_loss(w[:3], signs, 9.0, 'sum')
nn.MarginRankingLoss(2.0, 'sum')(x, y, p) | ops.margin_ranking_loss(x, y, p, 2.0, 'sum')
nn.CosineEmbeddingLoss(-0.9)(x, y, signs) | ops.cosine_embedding_loss(x, y, signs, -0.9)
M.CosineEmbeddingLoss(-0.9)(x, y, signs) | F.cosine_embedding_loss(x, y, signs, -0.9)
nn.TripletMarginLoss(1, margin=9.0)(x, y, z) | ops.triplet_margin_loss(x, y, z, 9.0, 1)
"""


def _row(line):
    """A row without a reference: its last spelling stands for one."""
    line = re.sub(r"\w+", lambda word: SHORTHAND.get(word[0], word[0]), line)
    inputs = {name: INPUTS[name] for name in re.findall(r"\w+", line) if name in INPUTS}
    return Op(line.split(" | "), None, dtypes=("float32",), **inputs)


ROWS = [_row(line) for line in TABLE.strip().splitlines()]

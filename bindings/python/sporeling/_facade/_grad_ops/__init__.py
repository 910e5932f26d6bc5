"""Primitives that compute the gradient of another operator from values that the caller kept."""

from sporeling._facade._grad_ops._activations import (
    DropoutGrad, EluGrad, FastGeLUGrad, FastGeluGrad, GeLUGrad, GeluGrad, GluGrad, HShrinkGrad,
    HSigmoidGrad, HSwishGrad, LeakyReLUGrad, LogSoftmaxGrad, PReLUGrad, ReLU6Grad, ReluGrad,
    SeluGrad, SiLUGrad, SigmoidGrad, SoftShrinkGrad, SoftmaxGrad, SoftplusGrad, TanhGrad,
)  # fmt: skip
from sporeling._facade._grad_ops._array import (
    ConcatOffset, FlattenGrad, GatherDGrad, GatherDGradV2, MaskedSelectGrad, MirrorPadGrad,
    PadV3Grad, SliceGrad, SparseSegmentMeanGrad, SparseSegmentSqrtNGrad, StridedSliceGrad,
)  # fmt: skip
from sporeling._facade._grad_ops._convolution import Conv2DBackpropFilter, Conv3DBackpropFilter
from sporeling._facade._grad_ops._losses import (
    BinaryCrossEntropyGrad, KLDivLossGrad, MultiMarginLossGrad, MultilabelMarginLossGrad,
    NLLLossGrad, SigmoidCrossEntropyWithLogitsGrad, SmoothL1LossGrad, SoftMarginLossGrad,
)  # fmt: skip
from sporeling._facade._grad_ops._math import (
    ACosGrad, AbsGrad, AcoshGrad, AsinGrad, AsinhGrad, AtanGrad, BiasAddGrad, CdistGrad,
    IgammaGradA, InvGrad, L2NormalizeGrad, LogitGrad, LuUnpackGrad, MaximumGrad, MaximumGradGrad,
    MedianGrad, MinimumGrad, MinimumGradGrad, MvlgammaGrad, PdistGrad, ReciprocalGrad, RsqrtGrad,
    SqrtGrad, TraceGrad,
)  # fmt: skip
from sporeling._facade._grad_ops._normalization import (
    BatchNormGrad, BatchNormGradGrad, InstanceNormV2Grad, LRNGrad, LayerNormGrad, LayerNormGradGrad,
    RmsNormGrad,
)  # fmt: skip
from sporeling._facade._grad_ops._pooling import (
    AdaptiveAvgPool2DGrad, AdaptiveAvgPool3DGrad, AdaptiveMaxPool2DGrad, AdaptiveMaxPool3DGrad,
    AvgPool3DGrad, AvgPoolGrad, AvgPoolGradCpu, AvgPoolGradGpu, FractionalAvgPoolGrad,
    FractionalMaxPool3DGradWithFixedKsize, FractionalMaxPoolGrad,
    FractionalMaxPoolGradWithFixedKsize, MaxPool3DGrad, MaxPool3DGradGrad, MaxPool3DGradWithArgmax,
    MaxPoolGrad, MaxPoolGradGrad, MaxPoolGradGradWithArgmax, MaxPoolGradWithArgmax,
    MaxPoolGradWithArgmaxV2, MaxUnpool2DGrad, MaxUnpool3DGrad,
)  # fmt: skip
from sporeling._facade._grad_ops._resize import (
    AffineGridGrad, DeformableOffsetsGrad, GridSampler2DGrad, GridSampler3DGrad, PSROIPoolingGrad,
    ROIAlignGrad, ResizeBicubicGrad, ResizeBilinearGrad, ResizeLinear1DGrad,
    ResizeNearestNeighborGrad, ResizeNearestNeighborV2Grad, ResizeV2Grad, ScaleAndTranslateGrad,
    UpsampleNearest3DGrad, UpsampleTrilinear3DGrad,
)  # fmt: skip

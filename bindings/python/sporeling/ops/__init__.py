"""Operators, as functions and as primitive classes. Each family has a folder."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from sporeling._autograd.batching import vmap
from sporeling._autograd.jacobians import jacfwd, jacrev, jvp, linearize, vjp
from sporeling._autograd.queries import GradOperation, get_grad, grad, value_and_grad
from sporeling.ops.control import _offloading
from sporeling.common.tensor import is_tensor
from sporeling.ops.control._communication import (
    AllGather, AllReduce, AlltoAll, Barrier, Broadcast, CollectiveGather, CollectiveScatter, Reduce,
    ReduceOp, ReduceScatter,
)  # fmt: skip
from sporeling.ops.control._first_years import (
    IsInstance, IsSubClass, ReLUV2, SameTypeShape, grad_all, grad_all_with_sens, grad_by_list,
    grad_with_sens, isinstance_, issubclass_, neg_tensor, same_type_shape,
)  # fmt: skip
from sporeling.ops.control._higher_order import (
    HookBackward, HyperMap, InsertGradientOf, Map, MultitypeFuncGraph, Partial, add_flags, core,
    hyper_add, hyper_map, partial, zip_operation,
)  # fmt: skip
from sporeling.ops.control._python_values import (
    ForiLoop, Scan, WhileLoop, array_to_scalar, bool_and, bool_eq, bool_not, bool_or, dict_getitem,
    in_dict, is_, is_not, is_sequence_shape_unknown, is_sequence_value_unknown, isconstant,
    list_equal, list_getitem, list_len, make_dict, make_list, make_range, make_slice, make_tuple,
    mixed_precision_cast, not_in_dict, reduced_shape, scalar_add, scalar_div, scalar_eq,
    scalar_floordiv, scalar_ge, scalar_gt, scalar_le, scalar_log, scalar_lt, scalar_max, scalar_min,
    scalar_mod, scalar_mul, scalar_ne, scalar_pow, scalar_sub, scalar_uadd, scalar_usub, shape_mul,
    string_concat, string_eq, switch, tuple_div, tuple_equal, tuple_getitem, tuple_len,
    tuple_reversed, tuple_setitem, typeof,
)  # fmt: skip
from sporeling.ops.control._state import (
    Assert, Assign, AssignAdd, AssignSub, CheckNumerics, ControlDepend, Depend, DynamicAssign,
    Identity, IdentityN, NPUAllocFloatStatus, NPUClearFloatStatus, NPUGetFloatStatus, Print, PyFunc,
    StopGradient, UpdateState, assign, assign_add, assign_sub, control_depend, depend, identity,
    print_, stop_gradient,
)  # fmt: skip
from sporeling.ops.control._summaries import (
    HistogramSummary, ImageSummary, ScalarSummary, TensorSummary,
)  # fmt: skip
from sporeling.ops.convolution._adaptive_pooling import (
    AdaptiveAvgPool2D, AdaptiveAvgPool3D, AdaptiveMaxPool2D, AdaptiveMaxPool3D, MaxUnpool2D,
    MaxUnpool3D, adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d, adaptive_max_pool1d,
    adaptive_max_pool2d, adaptive_max_pool3d, max_unpool1d, max_unpool2d, max_unpool3d,
)  # fmt: skip
from sporeling.ops.convolution._convolution import (
    Conv2D, Conv2DBackpropInput, Conv2DTranspose, Conv3D, Conv3DBackpropInput, Conv3DTranspose,
    DepthwiseConv2dNative, conv1d, conv2d, conv3d, conv3d_transpose, conv_transpose2d,
)  # fmt: skip
from sporeling.ops.convolution._fractional_pooling import (
    FractionalAvgPool, FractionalMaxPool, FractionalMaxPool3DWithFixedKsize,
    FractionalMaxPoolWithFixedKsize, fractional_max_pool2d, fractional_max_pool3d,
)  # fmt: skip
from sporeling.ops.convolution._patches import (
    Col2Im, ExtractImagePatches, ExtractVolumePatches, Im2Col, col2im, fold, unfold,
)  # fmt: skip
from sporeling.ops.convolution._pooling import (
    AvgPool, AvgPool3D, Dilation2D, MaxPool, MaxPool3D, MaxPool3DWithArgmax, MaxPoolWithArgmax,
    MaxPoolWithArgmaxV2, avg_pool1d, avg_pool2d, avg_pool3d, lp_pool1d, lp_pool2d, max_pool2d,
    max_pool3d,
)  # fmt: skip
from sporeling.ops.elementwise._activations import (
    GLU, CeLU, Elu, FastGeLU, FastGelu, GeLU, Gelu, HShrink, HSigmoid, HSwish, LogSoftmax,
    LogSoftmaxExt, Mish, PReLU, ReLU, ReLU6, ReLUV3, SeLU, SiLU, Sigmoid, SoftShrink, Softmax,
    Softplus, Softsign, Tanh, celu, elu, fast_gelu, gelu, glu, gumbel_softmax, hardshrink,
    hardsigmoid, hardswish, hardtanh, leaky_relu, log_softmax, logsigmoid, mish, prelu, relu, relu6,
    rrelu, selu, sigmoid, silu, soft_shrink, softmax, softmin, softplus, softshrink, softsign,
    swiglu, tanh, tanh_, tanhshrink, threshold,
)  # fmt: skip
from sporeling.ops.elementwise._arithmetic import (
    AccumulateNV2, Add, AddN, AddV2, Addcdiv, Addcmul, Div, DivMod, DivNoNan, FloorDiv, FloorMod,
    Fmax, Fmin, Lerp, LerpScalar, Maximum, Minimum, Mod, Mul, MulNoNan, Pow, RealDiv,
    SquaredDifference, Sub, TensorAdd, TruncateDiv, TruncateMod, Xdivy, Xlogy, accumulate_n, add,
    addcdiv, addcmul, addn, div, divide, float_power, floor_div, floor_divide, floor_mod, floordiv,
    floormod, fmax, fmin, fmod, ldexp, lerp, maximum, minimum, mul, multiply, pow, pows, remainder,
    sub, subtract, tensor_add, tensor_div, tensor_floordiv, tensor_mod, tensor_mul, tensor_muls,
    tensor_pow, tensor_sub, true_divide, truncate_div, truncate_mod, xdivy, xlogy,
)  # fmt: skip
from sporeling.ops.elementwise._bessel import (
    BesselI0, BesselI0e, BesselI1, BesselI1e, BesselJ0, BesselJ1, BesselK0, BesselK0e, BesselK1,
    BesselK1e, BesselY0, BesselY1, bessel_i0, bessel_i0e, bessel_i1, bessel_i1e, bessel_j0,
    bessel_j1, bessel_k0, bessel_k0e, bessel_k1, bessel_k1e, bessel_y0, bessel_y1, i0,
)  # fmt: skip
from sporeling.ops.elementwise._bitwise import (
    BitwiseAnd, BitwiseOr, BitwiseXor, CompareAndBitpack, Gcd, Invert, Lcm, LeftShift, NextAfter,
    PopulationCount, RightShift, bitwise_and, bitwise_left_shift, bitwise_or, bitwise_right_shift,
    bitwise_xor, copysign, gcd, invert, lcm, nextafter, population_count, signbit,
)  # fmt: skip
from sporeling.ops.elementwise._casting import (
    Cast, DType, DynamicShape, MoveTo, Rank, ScalarCast, Shape, Size, TensorShape, TensorToTuple,
    TypeAs, cast, deepcopy, dtype, dyn_shape, is_complex, is_floating_point, move_to,
    numel, rank, scalar_cast, shape, shape_, size, type_as,
)  # fmt: skip
from sporeling.ops.elementwise._clipping import (
    ClipByNorm, Renorm, clamp, clamp_, clip, clip_by_global_norm, clip_by_norm, clip_by_value,
    renorm,
)  # fmt: skip
from sporeling.ops.elementwise._comparison import (
    AllFinite, ApproximateEqual, Eps, Equal, EqualCount, FloatStatus, Greater, GreaterEqual,
    Heaviside, IsClose, IsFinite, IsInf, IsNan, Less, LessEqual, LogicalAnd, LogicalNot, LogicalOr,
    LogicalXor, NanToNum, NotEqual, Select, approximate_equal, eps, eq, equal, ge, greater,
    greater_equal, gt, heaviside, is_nonzero, isclose, isfinite, isinf, isnan, isneginf, isposinf,
    isreal, le, less, less_equal, logical_and, logical_not, logical_or, logical_xor, lt, nan_to_num,
    ne, not_equal, select, tensor_ge, tensor_gt, tensor_le, tensor_lt, where,
)  # fmt: skip
from sporeling.ops.elementwise._complex import (
    Angle, Complex, ComplexAbs, Conj, Imag, Polar, Real, angle, conj, imag, polar, real,
    view_as_real,
)  # fmt: skip
from sporeling.ops.elementwise._composed_math import (
    Hypot, Logit, Sinc, deg2rad, exp2, hypot, log2, log10, logaddexp, logaddexp2, logit, rad2deg,
    sinc,
)  # fmt: skip
from sporeling.ops.elementwise._elementary import (
    ACos, Abs, Acosh, Asin, Asinh, Atan, Atan2, Atanh, Ceil, Cos, Cosh, Erf, Erfc, Erfinv, Exp,
    Expm1, Floor, Inv, Log, Log1p, Neg, Reciprocal, Rint, Round, Rsqrt, Sign, Sin, Sinh, Sqrt,
    Square, Tan, Trunc, abs, absolute, acos, acosh, arccos, arccosh, arcsin, arcsinh, arctan,
    arctan2, arctanh, asin, asinh, atan, atan2, atanh, ceil, cos, cosh, erf, erfc, erfinv, erfinv_,
    exp, expm1, floor, frac, inv, log, log1p, neg, negative, positive, reciprocal, round, rsqrt,
    sgn, sign, sin, sinh, sqrt, square, tan, tensor_exp, tensor_expm1, trunc,
)  # fmt: skip
from sporeling.ops.elementwise._gamma import (
    Betainc, Digamma, Igamma, Igammac, Lgamma, Mvlgamma, Polygamma, Zeta, digamma, igamma, igammac,
    lgamma, mvlgamma, polygamma, zeta,
)  # fmt: skip
from sporeling.ops.elementwise._quantization import (
    FakeQuantPerChannel, FakeQuantPerLayer, FakeQuantWithMinMax, FakeQuantWithMinMaxUpdate,
    FakeQuantWithMinMaxVars, FakeQuantWithMinMaxVarsPerChannel, MinMaxUpdatePerChannel,
    MinMaxUpdatePerLayer,
)  # fmt: skip
from sporeling.ops.indexing._coordinate_lists import (
    Coalesce, SparseAdd, SparseAddmm, SparseConcat, SparseDenseCwiseAdd, SparseDenseCwiseDiv,
    SparseDenseCwiseMul, SparseFillEmptyRows, SparseReorder, SparseSlice, SparseSoftmax,
    SparseSparseMaximum, SparseSparseMinimum, SparseTensorDenseAdd, SparseTensorDenseMatmul,
    SparseToDense, SparseToDenseV2, coalesce,
)  # fmt: skip
from sporeling.ops.indexing._gather import (
    EmbeddingLookup, Gather, GatherD, GatherNd, GatherV2, MaskedFill, MaskedScatter, MaskedSelect,
    NonZero, SparseGatherV2, argwhere, gather, gather_d, gather_elements, gather_nd, index_select,
    masked_fill, masked_select, nonzero, take,
)  # fmt: skip
from sporeling.ops.indexing._ids import (
    EditDistance, MapUniform, NoRepeatNGram, RaggedRange, SubAndFilter, UpdateCache,
)  # fmt: skip
from sporeling.ops.indexing._row_tensors import (
    make_row_tensor, make_row_tensor_inner, row_tensor_add, row_tensor_get_dense_shape,
    row_tensor_get_indices, row_tensor_get_values,
)  # fmt: skip
from sporeling.ops.indexing._scatter import (
    IndexAdd, IndexFill, IndexPut, InplaceAdd, InplaceIndexAdd, InplaceSub, InplaceUpdate,
    InplaceUpdateV2, ScatterAdd, ScatterAddWithAxis, ScatterDiv, ScatterMax, ScatterMin, ScatterMul,
    ScatterNd, ScatterNdAdd, ScatterNdDiv, ScatterNdMax, ScatterNdMin, ScatterNdMul, ScatterNdSub,
    ScatterNdUpdate, ScatterNonAliasingAdd, ScatterSub, ScatterUpdate, TensorScatterAdd,
    TensorScatterDiv, TensorScatterElements, TensorScatterMax, TensorScatterMin, TensorScatterMul,
    TensorScatterSub, TensorScatterUpdate, index_add, index_fill, inplace_add, inplace_index_add,
    inplace_sub, inplace_update, put_, scatter, scatter_add, scatter_div, scatter_max, scatter_min,
    scatter_mul, scatter_nd, scatter_nd_add, scatter_nd_div, scatter_nd_max, scatter_nd_min,
    scatter_nd_mul, scatter_nd_sub, scatter_nd_update, scatter_update, tensor_scatter_add,
    tensor_scatter_div, tensor_scatter_elements, tensor_scatter_max, tensor_scatter_min,
    tensor_scatter_mul, tensor_scatter_sub, tensor_scatter_update,
)  # fmt: skip
from sporeling.ops.indexing._sets import (
    DataFormatDimMap, DataFormatVecPermute, InvertPermutation, ListDiff, Unique, UniqueConsecutive,
    UniqueWithPad, UnravelIndex, combinations, unique, unique_consecutive, unique_with_pad,
)  # fmt: skip
from sporeling.ops.indexing._slicing import (
    ReverseSequence, ReverseV2, Roll, Slice, StridedSlice, flip, fliplr, flipud, narrow, reverse,
    reverse_sequence, roll, rot90, select_scatter, slice, slice_scatter, strided_slice,
    tensor_slice,
)  # fmt: skip
from sporeling.ops.indexing._sorting import (
    Bucketize, InTopK, LowerBound, NthElement, SearchSorted, Sort, TopK, UpperBound, argsort,
    bucketize, intopk, msort, searchsorted, sort, top_k, topk,
)  # fmt: skip
from sporeling.ops.linalg._decomposition import (
    Cholesky, Eig, Eigh, Geqrf, LuUnpack, Orgqr, Ormqr, Qr, SelfAdjointEig, Svd, cholesky, eig,
    eigvals, geqrf, lu_unpack, orgqr, ormqr, qr, svd,
)  # fmt: skip
from sporeling.ops.linalg._dense import Dense, bidense, dense, embedding
from sporeling.ops.linalg._einsum import Einsum, einsum
from sporeling.ops.linalg._linear_systems import (
    CholeskyInverse, CholeskySolve, LogMatrixDeterminant, Lstsq, LuSolve, MatrixDeterminant,
    MatrixInverse, MatrixSolve, MatrixSolveLs, MatrixTriangularSolve, SolveTriangular,
    TridiagonalSolve, cholesky_inverse, cholesky_solve, det, inverse, log_matrix_determinant,
    logdet, lstsq, lu_solve, matrix_determinant, matrix_solve, pinv, slogdet,
)  # fmt: skip
from sporeling.ops.linalg._matmul import (
    BatchMatMul, BiasAdd, Cross, Ger, MatMul, addbmm, addmm, addmv, addr, baddbmm, batch_dot,
    bias_add, bmm, cross, dot, ger, inner, kron, matmul, mm, mv, outer, tensor_dot, vecdot,
)  # fmt: skip
from sporeling.ops.linalg._matrix_functions import (
    MatrixExp, MatrixPower, NuclearNorm, Trace, TridiagonalMatMul, cond, matrix_exp, matrix_norm,
    matrix_power, norm, trace, vander,
)  # fmt: skip
from sporeling.ops.linalg._thor import (
    CusBatchMatMul, CusCholeskyTrsm, CusFusedAbsMax1, CusMatMulCube, CusMatrixCombine,
)  # fmt: skip
from sporeling.ops.losses._classification_losses import (
    BCEWithLogitsLoss, BinaryCrossEntropy, KLDivLoss, NLLLoss, SigmoidCrossEntropyWithLogits,
    SoftmaxCrossEntropyWithLogits, SparseSoftmaxCrossEntropyWithLogits,
    SparseSoftmaxCrossEntropyWithLogitsV2, binary_cross_entropy, binary_cross_entropy_with_logits,
    cross_entropy, kl_div, multilabel_soft_margin_loss, nll_loss,
)  # fmt: skip
from sporeling.ops.losses._losses import (
    MultiMarginLoss, MultilabelMarginLoss, SmoothL1Loss, SoftMarginLoss, TripletMarginLoss,
    cosine_embedding_loss, gaussian_nll_loss, hinge_embedding_loss, huber_loss, l1_loss,
    margin_ranking_loss, mse_loss, multi_margin_loss, multilabel_margin_loss, smooth_l1_loss,
    soft_margin_loss, triplet_margin_loss,
)  # fmt: skip
from sporeling.ops.machinery._extension import get_vm_impl_fn, vm_impl_registry
from sporeling.ops.normalization._normalization import (
    LRN, BatchNorm, FusedBatchNorm, FusedBatchNormEx, InstanceNorm, InstanceNormV2, LayerNorm,
    RmsNorm, add_layer_norm, add_rms_norm, batch_norm, group_norm, layer_norm, lrn, rms_norm,
)  # fmt: skip
from sporeling.ops.primitive import (
    Primitive, PrimitiveWithCheck, PrimitiveWithInfer, constexpr, prim_attr_register,
)  # fmt: skip
from sporeling.ops.random._distributions import (
    Cauchy, Gamma, LogNormalReverse, Poisson, RandomGamma, RandomPoisson, StandardLaplace,
    exponential_, gamma, laplace, poisson, random_gamma, random_poisson, standard_laplace,
)  # fmt: skip
from sporeling.ops.random._dropout import (
    Dropout, Dropout2D, Dropout2d, Dropout3D, Dropout3d, DropoutDoMask, DropoutGenMask, dropout,
    dropout1d, dropout2d, dropout3d,
)  # fmt: skip
from sporeling.ops.random._random import (
    Bernoulli, NonDeterministicInts, ParameterizedTruncatedNormal, StandardNormal, TruncatedNormal,
    Uniform, UniformInt, UniformReal, bernoulli, bernoulli_, normal, normal_, rand, rand_like,
    randint, randint_like, randn, randn_like, random_, standard_normal, uniform, uniform_,
)  # fmt: skip
from sporeling.ops.random._sampling import (
    ComputeAccidentalHits, LogUniformCandidateSampler, Multinomial, MultinomialWithReplacement,
    RandomCategorical, RandomChoiceWithMask, RandomShuffle, Randperm, RandpermV2,
    UniformCandidateSampler, choice_with_mask, log_uniform_candidate_sampler, multinomial,
    multinomial_with_replacement, random_categorical, randperm, shuffle, uniform_candidate_sampler,
)  # fmt: skip
from sporeling.ops.reduction._extrema import (
    ArgMaxWithValue, ArgMinWithValue, Argmax, Argmin, ReduceMax, ReduceMin, amax, amin, aminmax,
    argmax, argmin, max, min, reduce_max, reduce_min,
)  # fmt: skip
from sporeling.ops.reduction._reduction import (
    CountNonZero, ReduceAll, ReduceAny, ReduceMean, ReduceProd, ReduceSum, all, any, count_nonzero,
    logsumexp, mean, nanmean, nansum, prod, reduce_mean, reduce_sum, sum,
)  # fmt: skip
from sporeling.ops.reduction._scan import (
    CumProd, CumSum, Cummax, Cummin, CumulativeLogsumexp, cummax, cummin, cumprod, cumsum, diff,
    logcumsumexp, trapz,
)  # fmt: skip
from sporeling.ops.reduction._segments import (
    SegmentMax, SegmentMean, SegmentMin, SegmentProd, SegmentSum, SparseSegmentMean,
    SparseSegmentMeanWithNumSegments, SparseSegmentSqrtN, SparseSegmentSqrtNWithNumSegments,
    SparseSegmentSum, SparseSegmentSumWithNumSegments, UnsortedSegmentMax, UnsortedSegmentMin,
    UnsortedSegmentProd, UnsortedSegmentSum, sparse_segment_mean, unsorted_segment_max,
    unsorted_segment_min, unsorted_segment_prod, unsorted_segment_sum,
)  # fmt: skip
from sporeling.ops.reduction._statistics import (
    Bincount, ConfusionMatrix, Histogram, HistogramFixedWidth, Median, Quantile, ReduceStd,
    bincount, cov, histc, median, nanmedian, nanquantile, quantile, std, std_mean, var, var_mean,
)  # fmt: skip
from sporeling.ops.reduction._vector_norm import (
    Cdist, EuclideanNorm, L2Loss, L2Normalize, LpNorm, Pdist, SquareSumAll, cdist,
    cosine_similarity, dist, pdist, vector_norm,
)  # fmt: skip
from sporeling.ops.sequence._attention import (
    FlashAttentionScore, flash_attention_score, multi_head_attention_forward,
    rotary_position_embedding,
)  # fmt: skip
from sporeling.ops.sequence._ctc import (
    CTCGreedyDecoder, CTCLoss, CTCLossV2, CTCLossV2Grad, ctc_greedy_decoder, ctc_loss,
)  # fmt: skip
from sporeling.ops.sequence._recurrent_layers import LSTM, DynamicGRUV2, DynamicRNN
from sporeling.ops.shapes._blocks import (
    BatchToSpace, BatchToSpaceND, BatchToSpaceNDV2, ChannelShuffle, DepthToSpace, SpaceToBatch,
    SpaceToBatchND, SpaceToDepth, batch_to_space_nd, channel_shuffle, pixel_shuffle,
    pixel_unshuffle, space_to_batch_nd,
)  # fmt: skip
from sporeling.ops.shapes._creation import (
    Eye, Fill, FillV2, Fills, LinSpace, LogSpace, Meshgrid, OneHot, Ones, OnesLike, Range, RangeV2,
    ScalarToArray, ScalarToTensor, TupleToArray, Zeros, ZerosLike, arange, cartesian_prod, eye,
    fill, fills, full, full_like, linspace, logspace, meshgrid, one_hot, ones, ones_like, range,
    scalar_to_array, scalar_to_tensor, sequence_mask, tensor_range, tuple_to_array, zero_, zeros,
    zeros_like,
)  # fmt: skip
from sporeling.ops.shapes._diagonals import (
    Diag, DiagPart, Diagonal, FillDiagonal, MatrixBandPart, MatrixDiagPartV3, MatrixDiagV3,
    MatrixSetDiagV3, Tril, TrilIndices, Triu, TriuIndices, block_diag, diag, diag_embed, diagflat,
    diagonal, diagonal_scatter, matrix_band_part, matrix_diag, matrix_diag_part, matrix_set_diag,
    tril, tril_indices, triu, triu_indices,
)  # fmt: skip
from sporeling.ops.shapes._joining import (
    Concat, Pack, ParallelConcat, Split, SplitV, Stack, Tile, Unpack, Unstack, cat, chunk,
    column_stack, concat, dsplit, dstack, hsplit, hstack, repeat_elements, repeat_interleave,
    row_stack, split, stack, tensor_split, tile, unbind, unstack, vsplit, vstack,
)  # fmt: skip
from sporeling.ops.shapes._padding import MirrorPad, Pad, PadV3, Padding, mirror_pad, pad, padding
from sporeling.ops.shapes._shapes import (
    BroadcastTo, ConjugateTranspose, Expand, ExpandDims, Flatten, Reshape, Squeeze, Transpose,
    TransposeExtView, TransposeView, adjoint, atleast_1d, atleast_2d, atleast_3d, broadcast_to,
    expand, expand_as, expand_dims, flatten, moveaxis, movedim, permute, ravel, reshape, reshape_,
    squeeze, swapaxes, swapdims, t, transpose, unsqueeze, view_as,
)  # fmt: skip
from sporeling.ops.signal._fourier import (
    STFT, FFTWithSize, fft, fft2, fftfreq, fftn, fftshift, hfft, hfft2, hfftn, ifft, ifft2, ifftn,
    ifftshift, ihfft, ihfft2, ihfftn, irfft, irfft2, irfftn, rfft, rfft2, rfftfreq, rfftn, stft,
)  # fmt: skip
from sporeling.ops.signal._windows import (
    BartlettWindow, BlackmanWindow, HammingWindow, bartlett_window, blackman_window, hamming_window,
    hann_window, kaiser_window,
)  # fmt: skip
from sporeling.ops.updates._sparse_updates import (
    FusedSparseAdam, FusedSparseFtrl, FusedSparseLazyAdam, FusedSparseProximalAdagrad,
    SparseApplyAdadelta, SparseApplyAdagrad, SparseApplyAdagradDA, SparseApplyAdagradV2,
    SparseApplyCenteredRMSProp, SparseApplyFtrl, SparseApplyFtrlV2, SparseApplyMomentum,
    SparseApplyProximalAdagrad, SparseApplyProximalGradientDescent, SparseApplyRMSProp,
)  # fmt: skip
from sporeling.ops.updates._updates import (
    SGD, Adam, AdamNoUpdateParam, AdamWeightDecay, ApplyAdaMax, ApplyAdadelta, ApplyAdagrad,
    ApplyAdagradDA, ApplyAdagradV2, ApplyAdamWithAmsgrad, ApplyAdamWithAmsgradV2, ApplyAddSign,
    ApplyCenteredRMSProp, ApplyFtrl, ApplyGradientDescent, ApplyKerasMomentum, ApplyMomentum,
    ApplyPowerSign, ApplyProximalAdagrad, ApplyProximalGradientDescent, ApplyRMSProp,
    FusedCastAdamWeightDecay, FusedWeightScaleApplyMomentum, LARSUpdate,
)  # fmt: skip
from sporeling.ops.vision._color import (
    AdjustContrastv2, AdjustHue, AdjustSaturation, HSVToRGB, RGBToHSV,
)  # fmt: skip
from sporeling.ops.vision._detection import (
    IOU, BoundingBoxDecode, BoundingBoxEncode, CheckValid, CombinedNonMaxSuppression, NMSWithMask,
    NonMaxSuppressionV3, NonMaxSuppressionWithOverlaps, bounding_box_decode, bounding_box_encode,
    check_valid, iou,
)  # fmt: skip
from sporeling.ops.vision._filtered_resize import ScaleAndTranslate
from sporeling.ops.vision._image_sampling import (
    AffineGrid, CropAndResize, CropAndResizeGradBoxes, CropAndResizeGradImage, DeformableOffsets,
    GridSampler2D, GridSampler3D, affine_grid, crop_and_resize, deformable_conv2d, grid_sample,
)  # fmt: skip
from sporeling.ops.vision._regions import PSROIPooling, ROIAlign
from sporeling.ops.vision._resize import (
    ResizeArea, ResizeBicubic, ResizeBilinear, ResizeBilinearV2, ResizeLinear1D,
    ResizeNearestNeighbor, ResizeNearestNeighborV2, ResizeV2, UpsampleNearest3D,
    UpsampleTrilinear3D, interpolate, upsample,
)  # fmt: skip

if _TYPE_CHECKING:  # At run time the facade gives this package its other paths.
    from sporeling import ops as _ops

    operations = functional = function = composite = _ops

if _TYPE_CHECKING:  # At run time the facade imports these on first use.
    from sporeling._autograd.taylor import derivative, jet
    from sporeling.ops.control._custom import Custom, CustomRegOp, DataType, custom_info_register
    from sporeling.ops.indexing._sparse_functions import (
        coo2csr, coo_abs, coo_acos, coo_acosh, coo_add, coo_asin, coo_asinh, coo_atan, coo_atanh,
        coo_ceil, coo_concat, coo_cos, coo_cosh, coo_exp, coo_expm1, coo_floor, coo_inv,
        coo_isfinite, coo_isinf, coo_isnan, coo_log, coo_log1p, coo_neg, coo_relu, coo_relu6,
        coo_round, coo_sigmoid, coo_sin, coo_sinh, coo_softsign, coo_sqrt, coo_square, coo_tan,
        coo_tanh, coo_tensor_get_dense_shape, coo_tensor_get_indices, coo_tensor_get_values,
        csr2coo, csr_abs, csr_acos, csr_acosh, csr_add, csr_asin, csr_asinh, csr_atan, csr_atanh,
        csr_ceil, csr_cos, csr_cosh, csr_div, csr_exp, csr_expm1, csr_floor, csr_gather, csr_inv,
        csr_isfinite, csr_isinf, csr_isnan, csr_log, csr_log1p, csr_mm, csr_mul, csr_mv, csr_neg,
        csr_reduce_sum, csr_relu, csr_relu6, csr_round, csr_sigmoid, csr_sin, csr_sinh, csr_softmax,
        csr_softsign, csr_sqrt, csr_square, csr_tan, csr_tanh, csr_tensor_get_dense_shape,
        csr_tensor_get_indices, csr_tensor_get_indptr, csr_tensor_get_values, csr_to_coo,
        csr_to_dense, dense_to_sparse_coo, dense_to_sparse_csr, make_coo_tensor, make_csr_tensor,
        make_sparse_tensor,
    )  # fmt: skip
    from sporeling.ops.sequence._cached_attention import (
        ApplyRotaryPosEmb, IncreFlashAttention, PagedAttention, PagedAttentionMask,
        PromptFlashAttention, ReshapeAndCache, apply_rotary_pos_emb_, fused_infer_attention_score,
        incre_flash_attention, prompt_flash_attention, reshape_and_cache, speed_fusion_attention,
    )  # fmt: skip

__all__ = [
    "GLU", "IOU", "LRN", "LSTM", "SGD", "STFT", "ACos", "Abs", "AccumulateNV2", "Acosh", "Adam",
    "AdamNoUpdateParam", "AdamWeightDecay", "AdaptiveAvgPool2D", "AdaptiveAvgPool3D",
    "AdaptiveMaxPool2D", "AdaptiveMaxPool3D", "Add", "AddN", "AddV2", "Addcdiv", "Addcmul",
    "AdjustContrastv2", "AdjustHue", "AdjustSaturation", "AffineGrid", "AllFinite", "AllGather",
    "AllReduce", "AlltoAll", "Angle", "ApplyAdaMax", "ApplyAdadelta", "ApplyAdagrad",
    "ApplyAdagradDA", "ApplyAdagradV2", "ApplyAdamWithAmsgrad", "ApplyAdamWithAmsgradV2",
    "ApplyAddSign", "ApplyCenteredRMSProp", "ApplyFtrl", "ApplyGradientDescent",
    "ApplyKerasMomentum", "ApplyMomentum", "ApplyPowerSign", "ApplyProximalAdagrad",
    "ApplyProximalGradientDescent", "ApplyRMSProp", "ApplyRotaryPosEmb", "ApproximateEqual",
    "ArgMaxWithValue", "ArgMinWithValue", "Argmax", "Argmin", "Asin", "Asinh", "Assert", "Assign",
    "AssignAdd", "AssignSub", "Atan", "Atan2", "Atanh", "AvgPool", "AvgPool3D", "BCEWithLogitsLoss",
    "Barrier", "BartlettWindow", "BatchMatMul", "BatchNorm", "BatchToSpace", "BatchToSpaceND",
    "BatchToSpaceNDV2", "Bernoulli", "BesselI0", "BesselI0e", "BesselI1", "BesselI1e", "BesselJ0",
    "BesselJ1", "BesselK0", "BesselK0e", "BesselK1", "BesselK1e", "BesselY0", "BesselY1", "Betainc",
    "BiasAdd", "BinaryCrossEntropy", "Bincount", "BitwiseAnd", "BitwiseOr", "BitwiseXor",
    "BlackmanWindow", "BoundingBoxDecode", "BoundingBoxEncode", "Broadcast", "BroadcastTo",
    "Bucketize", "CTCGreedyDecoder", "CTCLoss", "CTCLossV2", "CTCLossV2Grad", "Cast", "Cauchy",
    "Cdist", "CeLU", "Ceil", "ChannelShuffle", "CheckNumerics", "CheckValid", "Cholesky",
    "CholeskyInverse", "CholeskySolve", "ClipByNorm", "Coalesce", "Col2Im", "CollectiveGather",
    "CollectiveScatter", "CombinedNonMaxSuppression", "CompareAndBitpack", "Complex", "ComplexAbs",
    "ComputeAccidentalHits", "Concat", "ConfusionMatrix", "Conj", "ConjugateTranspose",
    "ControlDepend", "Conv2D", "Conv2DBackpropInput", "Conv2DTranspose", "Conv3D",
    "Conv3DBackpropInput", "Conv3DTranspose", "Cos", "Cosh", "CountNonZero", "CropAndResize",
    "CropAndResizeGradBoxes", "CropAndResizeGradImage", "Cross", "CumProd", "CumSum", "Cummax",
    "Cummin", "CumulativeLogsumexp", "CusBatchMatMul", "CusCholeskyTrsm", "CusFusedAbsMax1",
    "CusMatMulCube", "CusMatrixCombine", "Custom", "CustomRegOp", "DType", "DataFormatDimMap",
    "DataFormatVecPermute", "DataType", "DeformableOffsets", "Dense", "Depend", "DepthToSpace",
    "DepthwiseConv2dNative", "Diag", "DiagPart", "Diagonal", "Digamma", "Dilation2D", "Div",
    "DivMod", "DivNoNan", "Dropout", "Dropout2D", "Dropout2d", "Dropout3D", "Dropout3d",
    "DropoutDoMask", "DropoutGenMask", "DynamicAssign", "DynamicGRUV2", "DynamicRNN",
    "DynamicShape", "EditDistance", "Eig", "Eigh", "Einsum", "Elu", "EmbeddingLookup", "Eps",
    "Equal", "EqualCount", "Erf", "Erfc", "Erfinv", "EuclideanNorm", "Exp", "Expand", "ExpandDims",
    "Expm1", "ExtractImagePatches", "ExtractVolumePatches", "Eye", "FFTWithSize",
    "FakeQuantPerChannel", "FakeQuantPerLayer", "FakeQuantWithMinMax", "FakeQuantWithMinMaxUpdate",
    "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel", "FastGeLU", "FastGelu", "Fill",
    "FillDiagonal", "FillV2", "Fills", "FlashAttentionScore", "Flatten", "FloatStatus", "Floor",
    "FloorDiv", "FloorMod", "Fmax", "Fmin", "ForiLoop", "FractionalAvgPool", "FractionalMaxPool",
    "FractionalMaxPool3DWithFixedKsize", "FractionalMaxPoolWithFixedKsize", "FusedBatchNorm",
    "FusedBatchNormEx", "FusedCastAdamWeightDecay", "FusedSparseAdam", "FusedSparseFtrl",
    "FusedSparseLazyAdam", "FusedSparseProximalAdagrad", "FusedWeightScaleApplyMomentum", "Gamma",
    "Gather", "GatherD", "GatherNd", "GatherV2", "Gcd", "GeLU", "Gelu", "Geqrf", "Ger",
    "GradOperation", "Greater", "GreaterEqual", "GridSampler2D", "GridSampler3D", "HSVToRGB",
    "HShrink", "HSigmoid", "HSwish", "HammingWindow", "Heaviside", "Histogram",
    "HistogramFixedWidth", "HistogramSummary", "HookBackward", "HyperMap", "Hypot", "Identity",
    "IdentityN", "Igamma", "Igammac", "Im2Col", "Imag", "ImageSummary", "InTopK",
    "IncreFlashAttention", "IndexAdd", "IndexFill", "IndexPut", "InplaceAdd", "InplaceIndexAdd",
    "InplaceSub", "InplaceUpdate", "InplaceUpdateV2", "InsertGradientOf", "InstanceNorm",
    "InstanceNormV2", "Inv", "Invert", "InvertPermutation", "IsClose", "IsFinite", "IsInf",
    "IsInstance", "IsNan", "IsSubClass", "KLDivLoss", "L2Loss", "L2Normalize", "LARSUpdate",
    "LayerNorm", "Lcm", "LeftShift", "Lerp", "LerpScalar", "Less", "LessEqual", "Lgamma",
    "LinSpace", "ListDiff", "Log", "Log1p", "LogMatrixDeterminant", "LogNormalReverse",
    "LogSoftmax", "LogSoftmaxExt", "LogSpace", "LogUniformCandidateSampler", "LogicalAnd",
    "LogicalNot", "LogicalOr", "LogicalXor", "Logit", "LowerBound", "LpNorm", "Lstsq", "LuSolve",
    "LuUnpack", "Map", "MapUniform", "MaskedFill", "MaskedScatter", "MaskedSelect", "MatMul",
    "MatrixBandPart", "MatrixDeterminant", "MatrixDiagPartV3", "MatrixDiagV3", "MatrixExp",
    "MatrixInverse", "MatrixPower", "MatrixSetDiagV3", "MatrixSolve", "MatrixSolveLs",
    "MatrixTriangularSolve", "MaxPool", "MaxPool3D", "MaxPool3DWithArgmax", "MaxPoolWithArgmax",
    "MaxPoolWithArgmaxV2", "MaxUnpool2D", "MaxUnpool3D", "Maximum", "Median", "Meshgrid",
    "MinMaxUpdatePerChannel", "MinMaxUpdatePerLayer", "Minimum", "MirrorPad", "Mish", "Mod",
    "MoveTo", "Mul", "MulNoNan", "MultiMarginLoss", "MultilabelMarginLoss", "Multinomial",
    "MultinomialWithReplacement", "MultitypeFuncGraph", "Mvlgamma", "NLLLoss", "NMSWithMask",
    "NPUAllocFloatStatus", "NPUClearFloatStatus", "NPUGetFloatStatus", "NanToNum", "Neg",
    "NextAfter", "NoRepeatNGram", "NonDeterministicInts", "NonMaxSuppressionV3",
    "NonMaxSuppressionWithOverlaps", "NonZero", "NotEqual", "NthElement", "NuclearNorm", "OneHot",
    "Ones", "OnesLike", "Orgqr", "Ormqr", "PReLU", "PSROIPooling", "Pack", "Pad", "PadV3",
    "Padding", "PagedAttention", "PagedAttentionMask", "ParallelConcat",
    "ParameterizedTruncatedNormal", "Partial", "Pdist", "Poisson", "Polar", "Polygamma",
    "PopulationCount", "Pow", "Primitive", "PrimitiveWithCheck", "PrimitiveWithInfer", "Print",
    "PromptFlashAttention", "PyFunc", "Qr", "Quantile", "RGBToHSV", "ROIAlign", "RaggedRange",
    "RandomCategorical", "RandomChoiceWithMask", "RandomGamma", "RandomPoisson", "RandomShuffle",
    "Randperm", "RandpermV2", "Range", "RangeV2", "Rank", "ReLU", "ReLU6", "ReLUV2", "ReLUV3",
    "Real", "RealDiv", "Reciprocal", "Reduce", "ReduceAll", "ReduceAny", "ReduceMax", "ReduceMean",
    "ReduceMin", "ReduceOp", "ReduceProd", "ReduceScatter", "ReduceStd", "ReduceSum", "Renorm",
    "Reshape", "ReshapeAndCache", "ResizeArea", "ResizeBicubic", "ResizeBilinear",
    "ResizeBilinearV2", "ResizeLinear1D", "ResizeNearestNeighbor", "ResizeNearestNeighborV2",
    "ResizeV2", "ReverseSequence", "ReverseV2", "RightShift", "Rint", "RmsNorm", "Roll", "Round",
    "Rsqrt", "SameTypeShape", "ScalarCast", "ScalarSummary", "ScalarToArray", "ScalarToTensor",
    "ScaleAndTranslate", "Scan", "ScatterAdd", "ScatterAddWithAxis", "ScatterDiv", "ScatterMax",
    "ScatterMin", "ScatterMul", "ScatterNd", "ScatterNdAdd", "ScatterNdDiv", "ScatterNdMax",
    "ScatterNdMin", "ScatterNdMul", "ScatterNdSub", "ScatterNdUpdate", "ScatterNonAliasingAdd",
    "ScatterSub", "ScatterUpdate", "SeLU", "SearchSorted", "SegmentMax", "SegmentMean",
    "SegmentMin", "SegmentProd", "SegmentSum", "Select", "SelfAdjointEig", "Shape", "SiLU",
    "Sigmoid", "SigmoidCrossEntropyWithLogits", "Sign", "Sin", "Sinc", "Sinh", "Size", "Slice",
    "SmoothL1Loss", "SoftMarginLoss", "SoftShrink", "Softmax", "SoftmaxCrossEntropyWithLogits",
    "Softplus", "Softsign", "SolveTriangular", "Sort", "SpaceToBatch", "SpaceToBatchND",
    "SpaceToDepth", "SparseAdd", "SparseAddmm", "SparseApplyAdadelta", "SparseApplyAdagrad",
    "SparseApplyAdagradDA", "SparseApplyAdagradV2", "SparseApplyCenteredRMSProp", "SparseApplyFtrl",
    "SparseApplyFtrlV2", "SparseApplyMomentum", "SparseApplyProximalAdagrad",
    "SparseApplyProximalGradientDescent", "SparseApplyRMSProp", "SparseConcat",
    "SparseDenseCwiseAdd", "SparseDenseCwiseDiv", "SparseDenseCwiseMul", "SparseFillEmptyRows",
    "SparseGatherV2", "SparseReorder", "SparseSegmentMean", "SparseSegmentMeanWithNumSegments",
    "SparseSegmentSqrtN", "SparseSegmentSqrtNWithNumSegments", "SparseSegmentSum",
    "SparseSegmentSumWithNumSegments", "SparseSlice", "SparseSoftmax",
    "SparseSoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogitsV2",
    "SparseSparseMaximum", "SparseSparseMinimum", "SparseTensorDenseAdd", "SparseTensorDenseMatmul",
    "SparseToDense", "SparseToDenseV2", "Split", "SplitV", "Sqrt", "Square", "SquareSumAll",
    "SquaredDifference", "Squeeze", "Stack", "StandardLaplace", "StandardNormal", "StopGradient",
    "StridedSlice", "Sub", "SubAndFilter", "Svd", "Tan", "Tanh", "TensorAdd", "TensorScatterAdd",
    "TensorScatterDiv", "TensorScatterElements", "TensorScatterMax", "TensorScatterMin",
    "TensorScatterMul", "TensorScatterSub", "TensorScatterUpdate", "TensorShape", "TensorSummary",
    "TensorToTuple", "Tile", "TopK", "Trace", "Transpose", "TransposeExtView", "TransposeView",
    "TridiagonalMatMul", "TridiagonalSolve", "Tril", "TrilIndices", "TripletMarginLoss", "Triu",
    "TriuIndices", "Trunc", "TruncateDiv", "TruncateMod", "TruncatedNormal", "TupleToArray",
    "TypeAs", "Uniform", "UniformCandidateSampler", "UniformInt", "UniformReal", "Unique",
    "UniqueConsecutive", "UniqueWithPad", "Unpack", "UnravelIndex", "UnsortedSegmentMax",
    "UnsortedSegmentMin", "UnsortedSegmentProd", "UnsortedSegmentSum", "Unstack", "UpdateCache",
    "UpdateState", "UpperBound", "UpsampleNearest3D", "UpsampleTrilinear3D", "WhileLoop", "Xdivy",
    "Xlogy", "Zeros", "ZerosLike", "Zeta", "abs", "absolute", "accumulate_n", "acos", "acosh",
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "adaptive_max_pool3d", "add", "add_flags", "add_layer_norm",
    "add_rms_norm", "addbmm", "addcdiv", "addcmul", "addmm", "addmv", "addn", "addr", "adjoint",
    "affine_grid", "all", "amax", "amin", "aminmax", "angle", "any", "apply_rotary_pos_emb_",
    "approximate_equal", "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2",
    "arctanh", "argmax", "argmin", "argsort", "argwhere", "array_to_scalar", "asin", "asinh",
    "assign", "assign_add", "assign_sub", "atan", "atan2", "atanh", "atleast_1d", "atleast_2d",
    "atleast_3d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "baddbmm", "bartlett_window",
    "batch_dot", "batch_norm", "batch_to_space_nd", "bernoulli", "bernoulli_", "bessel_i0",
    "bessel_i0e", "bessel_i1", "bessel_i1e", "bessel_j0", "bessel_j1", "bessel_k0", "bessel_k0e",
    "bessel_k1", "bessel_k1e", "bessel_y0", "bessel_y1", "bias_add", "bidense",
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "bincount", "bitwise_and",
    "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "blackman_window",
    "block_diag", "bmm", "bool_and", "bool_eq", "bool_not", "bool_or", "bounding_box_decode",
    "bounding_box_encode", "broadcast_to", "bucketize", "cartesian_prod", "cast", "cat", "cdist",
    "ceil", "celu", "channel_shuffle", "check_valid", "choice_with_mask", "cholesky",
    "cholesky_inverse", "cholesky_solve", "chunk", "clamp", "clamp_", "clip", "clip_by_global_norm",
    "clip_by_norm", "clip_by_value", "coalesce", "col2im", "column_stack", "combinations", "concat",
    "cond", "conj", "constexpr", "control_depend", "conv1d", "conv2d", "conv3d", "conv3d_transpose",
    "conv_transpose2d", "coo2csr", "coo_abs", "coo_acos", "coo_acosh", "coo_add", "coo_asin",
    "coo_asinh", "coo_atan", "coo_atanh", "coo_ceil", "coo_concat", "coo_cos", "coo_cosh",
    "coo_exp", "coo_expm1", "coo_floor", "coo_inv", "coo_isfinite", "coo_isinf", "coo_isnan",
    "coo_log", "coo_log1p", "coo_neg", "coo_relu", "coo_relu6", "coo_round", "coo_sigmoid",
    "coo_sin", "coo_sinh", "coo_softsign", "coo_sqrt", "coo_square", "coo_tan", "coo_tanh",
    "coo_tensor_get_dense_shape", "coo_tensor_get_indices", "coo_tensor_get_values", "copysign",
    "core", "cos", "cosh", "cosine_embedding_loss", "cosine_similarity", "count_nonzero", "cov",
    "crop_and_resize", "cross", "cross_entropy", "csr2coo", "csr_abs", "csr_acos", "csr_acosh",
    "csr_add", "csr_asin", "csr_asinh", "csr_atan", "csr_atanh", "csr_ceil", "csr_cos", "csr_cosh",
    "csr_div", "csr_exp", "csr_expm1", "csr_floor", "csr_gather", "csr_inv", "csr_isfinite",
    "csr_isinf", "csr_isnan", "csr_log", "csr_log1p", "csr_mm", "csr_mul", "csr_mv", "csr_neg",
    "csr_reduce_sum", "csr_relu", "csr_relu6", "csr_round", "csr_sigmoid", "csr_sin", "csr_sinh",
    "csr_softmax", "csr_softsign", "csr_sqrt", "csr_square", "csr_tan", "csr_tanh",
    "csr_tensor_get_dense_shape", "csr_tensor_get_indices", "csr_tensor_get_indptr",
    "csr_tensor_get_values", "csr_to_coo", "csr_to_dense", "ctc_greedy_decoder", "ctc_loss",
    "cummax", "cummin", "cumprod", "cumsum", "custom_info_register", "deepcopy",
    "deformable_conv2d", "deg2rad", "dense", "dense_to_sparse_coo", "dense_to_sparse_csr", "depend",
    "derivative", "det", "diag", "diag_embed", "diagflat", "diagonal", "diagonal_scatter",
    "dict_getitem", "diff", "digamma", "dist", "div", "divide", "dot", "dropout", "dropout1d",
    "dropout2d", "dropout3d", "dsplit", "dstack", "dtype", "dyn_shape", "eig", "eigvals", "einsum",
    "elu", "embedding", "eps", "eq", "equal", "erf", "erfc", "erfinv", "erfinv_", "exp", "exp2",
    "expand", "expand_as", "expand_dims", "expm1", "exponential_", "eye", "fast_gelu", "fft",
    "fft2", "fftfreq", "fftn", "fftshift", "fill", "fills", "flash_attention_score", "flatten",
    "flip", "fliplr", "flipud", "float_power", "floor", "floor_div", "floor_divide", "floor_mod",
    "floordiv", "floormod", "fmax", "fmin", "fmod", "fold", "frac", "fractional_max_pool2d",
    "fractional_max_pool3d", "full", "full_like", "fused_infer_attention_score", "gamma", "gather",
    "gather_d", "gather_elements", "gather_nd", "gaussian_nll_loss", "gcd", "ge", "gelu", "geqrf",
    "ger", "get_grad", "get_vm_impl_fn", "glu", "grad", "grad_all", "grad_all_with_sens",
    "grad_by_list", "grad_with_sens", "greater", "greater_equal", "grid_sample", "group_norm", "gt",
    "gumbel_softmax", "hamming_window", "hann_window", "hardshrink", "hardsigmoid", "hardswish",
    "hardtanh", "heaviside", "hfft", "hfft2", "hfftn", "hinge_embedding_loss", "histc", "hsplit",
    "hstack", "huber_loss", "hyper_add", "hyper_map", "hypot", "i0", "identity", "ifft", "ifft2",
    "ifftn", "ifftshift", "igamma", "igammac", "ihfft", "ihfft2", "ihfftn", "imag", "in_dict",
    "incre_flash_attention", "index_add", "index_fill", "index_select", "inner", "inplace_add",
    "inplace_index_add", "inplace_sub", "inplace_update", "interpolate", "intopk", "inv", "inverse",
    "invert", "iou", "irfft", "irfft2", "irfftn", "is_", "is_complex", "is_floating_point",
    "is_nonzero", "is_not", "is_sequence_shape_unknown", "is_sequence_value_unknown", "is_tensor",
    "isclose", "isconstant", "isfinite", "isinf", "isinstance_", "isnan", "isneginf", "isposinf",
    "isreal", "issubclass_", "jacfwd", "jacrev", "jet", "jvp", "kaiser_window", "kl_div", "kron",
    "l1_loss", "laplace", "layer_norm", "lcm", "ldexp", "le", "leaky_relu", "lerp", "less",
    "less_equal", "lgamma", "linearize", "linspace", "list_equal", "list_getitem", "list_len",
    "log", "log1p", "log2", "log10", "log_matrix_determinant", "log_softmax",
    "log_uniform_candidate_sampler", "logaddexp", "logaddexp2", "logcumsumexp", "logdet",
    "logical_and", "logical_not", "logical_or", "logical_xor", "logit", "logsigmoid", "logspace",
    "logsumexp", "lp_pool1d", "lp_pool2d", "lrn", "lstsq", "lt", "lu_solve", "lu_unpack",
    "make_coo_tensor", "make_csr_tensor", "make_dict", "make_list", "make_range", "make_row_tensor",
    "make_row_tensor_inner", "make_slice", "make_sparse_tensor", "make_tuple",
    "margin_ranking_loss", "masked_fill", "masked_select", "matmul", "matrix_band_part",
    "matrix_determinant", "matrix_diag", "matrix_diag_part", "matrix_exp", "matrix_norm",
    "matrix_power", "matrix_set_diag", "matrix_solve", "max", "max_pool2d", "max_pool3d",
    "max_unpool1d", "max_unpool2d", "max_unpool3d", "maximum", "mean", "median", "meshgrid", "min",
    "minimum", "mirror_pad", "mish", "mixed_precision_cast", "mm", "move_to", "moveaxis", "movedim",
    "mse_loss", "msort", "mul", "multi_head_attention_forward", "multi_margin_loss",
    "multilabel_margin_loss", "multilabel_soft_margin_loss", "multinomial",
    "multinomial_with_replacement", "multiply", "mv", "mvlgamma", "nan_to_num", "nanmean",
    "nanmedian", "nanquantile", "nansum", "narrow", "ne", "neg", "neg_tensor", "negative",
    "nextafter", "nll_loss", "nonzero", "norm", "normal", "normal_", "not_equal", "not_in_dict",
    "numel", "one_hot", "ones", "ones_like", "orgqr", "ormqr", "outer", "pad", "padding", "partial",
    "pdist", "permute", "pinv", "pixel_shuffle", "pixel_unshuffle", "poisson", "polar", "polygamma",
    "population_count", "positive", "pow", "pows", "prelu", "prim_attr_register", "print_", "prod",
    "prompt_flash_attention", "put_", "qr", "quantile", "rad2deg", "rand", "rand_like", "randint",
    "randint_like", "randn", "randn_like", "random_", "random_categorical", "random_gamma",
    "random_poisson", "randperm", "range", "rank", "ravel", "real", "reciprocal", "reduce_max",
    "reduce_mean", "reduce_min", "reduce_sum", "reduced_shape", "relu", "relu6", "remainder",
    "renorm", "repeat_elements", "repeat_interleave", "reshape", "reshape_", "reshape_and_cache",
    "reverse", "reverse_sequence", "rfft", "rfft2", "rfftfreq", "rfftn", "rms_norm", "roll",
    "rot90", "rotary_position_embedding", "round", "row_stack", "row_tensor_add",
    "row_tensor_get_dense_shape", "row_tensor_get_indices", "row_tensor_get_values", "rrelu",
    "rsqrt", "same_type_shape", "scalar_add", "scalar_cast", "scalar_div", "scalar_eq",
    "scalar_floordiv", "scalar_ge", "scalar_gt", "scalar_le", "scalar_log", "scalar_lt",
    "scalar_max", "scalar_min", "scalar_mod", "scalar_mul", "scalar_ne", "scalar_pow", "scalar_sub",
    "scalar_to_array", "scalar_to_tensor", "scalar_uadd", "scalar_usub", "scatter", "scatter_add",
    "scatter_div", "scatter_max", "scatter_min", "scatter_mul", "scatter_nd", "scatter_nd_add",
    "scatter_nd_div", "scatter_nd_max", "scatter_nd_min", "scatter_nd_mul", "scatter_nd_sub",
    "scatter_nd_update", "scatter_update", "searchsorted", "select", "select_scatter", "selu",
    "sequence_mask", "sgn", "shape", "shape_", "shape_mul", "shuffle", "sigmoid", "sign", "signbit",
    "silu", "sin", "sinc", "sinh", "size", "slice", "slice_scatter", "slogdet", "smooth_l1_loss",
    "soft_margin_loss", "soft_shrink", "softmax", "softmin", "softplus", "softshrink", "softsign",
    "sort", "space_to_batch_nd", "sparse_segment_mean", "speed_fusion_attention", "split", "sqrt",
    "square", "squeeze", "stack", "standard_laplace", "standard_normal", "std", "std_mean", "stft",
    "stop_gradient", "strided_slice", "string_concat", "string_eq", "sub", "subtract", "sum", "svd",
    "swapaxes", "swapdims", "swiglu", "switch", "t", "take", "tan", "tanh", "tanh_", "tanhshrink",
    "tensor_add", "tensor_div", "tensor_dot", "tensor_exp", "tensor_expm1", "tensor_floordiv",
    "tensor_ge", "tensor_gt", "tensor_le", "tensor_lt", "tensor_mod", "tensor_mul", "tensor_muls",
    "tensor_pow", "tensor_range", "tensor_scatter_add", "tensor_scatter_div",
    "tensor_scatter_elements", "tensor_scatter_max", "tensor_scatter_min", "tensor_scatter_mul",
    "tensor_scatter_sub", "tensor_scatter_update", "tensor_slice", "tensor_split", "tensor_sub",
    "threshold", "tile", "top_k", "topk", "trace", "transpose", "trapz", "tril", "tril_indices",
    "triplet_margin_loss", "triu", "triu_indices", "true_divide", "trunc", "truncate_div",
    "truncate_mod", "tuple_div", "tuple_equal", "tuple_getitem", "tuple_len", "tuple_reversed",
    "tuple_setitem", "tuple_to_array", "type_as", "typeof", "unbind", "unfold", "uniform",
    "uniform_", "uniform_candidate_sampler", "unique", "unique_consecutive", "unique_with_pad",
    "unsorted_segment_max", "unsorted_segment_min", "unsorted_segment_prod", "unsorted_segment_sum",
    "unsqueeze", "unstack", "upsample", "value_and_grad", "vander", "var", "var_mean", "vecdot",
    "vector_norm", "view_as", "view_as_real", "vjp", "vm_impl_registry", "vmap", "vsplit", "vstack",
    "where", "xdivy", "xlogy", "zero_", "zeros", "zeros_like", "zeta", "zip_operation",
]  # fmt: skip

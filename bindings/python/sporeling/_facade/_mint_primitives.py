"""The primitives behind MindSpore's `mint`, which programs import from `ops.auto_generate`."""

import inspect
import re
from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import mint, ops
from sporeling._facade import _mint_forms
from sporeling.common.generator import Generator
from sporeling.common.tensor import Tensor
from sporeling.ops.primitive import Primitive, _primitive

_Function = Callable[..., object]
_ENDINGS = re.compile(r"(Ext|View|Scalar|Tensor|Padding|(?<=[a-z])Int)+$")

# The holder of a function -> its primitives. Each takes the function's arguments in their order,
# all by position. Its name is the function's apart from `_ENDINGS`, unless `=function` follows.
_TABLE: dict[object, str] = {
    mint: """
        AcosExt AcoshExt AddExt AddScalar Addbmm AddcdivExt AddcmulExt Addmm Addmv Any AnyExt Arange
        ArgMaxExt ArgMinExt ArgSort AsinExt AsinhExt Atan2Ext AtanExt Baddbmm BatchMatMulExt=bmm
        BatchNormElemt BatchNormGatherStatsWithCounts BatchNormStats BincountExt BitwiseAndScalar
        BitwiseAndTensor BitwiseNot BitwiseOrScalar BitwiseOrTensor BitwiseXorScalar
        BitwiseXorTensor BroadcastToView Chunk ChunkView ClampScalar ClampTensor Clone ConvTbc
        Copy=clone CumminExt CumsumExt DiagExt DivMods=div Divs=div Dot EmptyLike EqScalar EqualExt
        Exp2 ExpandDimsView=unsqueeze FillScalar=full FillTensor=full FlattenExt
        FloorDivScalar=floor_divide FmodScalar FmodTensor Frac FullLike GreaterEqualScalar HistcExt
        ImagView IndexAddExt IndexSelect InnerNonZero=nonzero InplaceAddr=addr_ IsNegInf Kthvalue
        LessScalar LinSpaceExt Log10 Log2 LogAddExp LogAddExp2 LogSumExp MatMulExt
        MatrixInverseExt=inverse Max MaxDim=max MeanExt MedianDim=median MedianExt Min MinDim=min Mm
        Muls=mul Mv Nansum Narrow NarrowView Norm NpuGelu OnesLikeExt Outer PowScalarTensor
        PowTensorScalar ProdExt RealView RemainderScalarTensor RemainderTensorScalar
        RemainderTensorTensor RepeatInterleaveInt RepeatInterleaveTensor ScatterAddExt SelectExtView
        SelectV2=where SortExt SplitTensor SplitTensorView SplitWithSize=split
        SplitWithSizeView=split Std StdMean SubExt SubScalar SumExt TExt Take TopkExt TraceExt
        TriangularSolve TrilExt UnstackExtView=unbind Var VarMean Vdot XLogYScalarOther=xlogy
        XLogYScalarSelf=xlogy ZerosLikeExt
    """,
    mint.linalg: "LinalgQr=qr LinalgVectorNorm=vector_norm",
    mint.nn.functional: """
        AdaptiveAvgPool1D AdaptiveAvgPool2DExt AdaptiveAvgPool3DExt AvgPool1D AvgPool2D AvgPool3DExt
        Col2ImExt=fold Conv1DExt Conv1DPadding Conv2DExt Conv2DPadding Conv3DExt Conv3DPadding
        ConvTranspose2D CosineEmbeddingLoss Embedding FuncMaxPool2D=max_pool2d GeluExt Hardtanh
        Im2ColExt=unfold InplaceElu=elu_ InplaceHardtanh=hardtanh_ InplaceReLU=relu_
        InplaceSigmoid=sigmoid_ InplaceThreshold=threshold_ KLDiv L1LossExt LeakyReLUExt MSELossExt
        MaxUnpool2DExt MishExt PixelShuffle SeLUExt SoftplusExt Threshold
    """,
    ops: """
        FFT FFT2 FFTFreq FFTN FFTShift HFFT HFFT2 HFFTN IFFT IFFT2 IFFTN IFFTShift IHFFT IHFFT2
        IHFFTN IRFFT IRFFT2 IRFFTN RFFT RFFT2 RFFTFreq RFFTN RotaryPositionEmbedding Swiglu
    """,
    Tensor: """
        Contiguous DiagonalView ExpandAs InplaceAddExt=add_ InplaceAddmm=addmm_
        InplaceAddsExt=add_ InplaceClampScalar=clamp_ InplaceClampTensor=clamp_ InplaceCopy=copy_
        InplaceDiv=div_ InplaceDivMod=div_ InplaceDivMods=div_ InplaceDivs=div_
        InplaceErfinv=erfinv_ InplaceExp=exp_ InplaceFillDiagonal=fill_diagonal_
        InplaceFillScalar=fill_ InplaceFillTensor=fill_ InplaceFloor=floor_
        InplaceFloorDivide=floor_divide_ InplaceFloorDivides=floor_divide_
        InplaceIndexAddExt=index_add_ InplaceIndexCopy=index_copy_
        InplaceIndexFillScalar=index_fill_ InplaceIndexFillTensor=index_fill_
        InplaceIndexPut=index_put_ InplaceLog=log_ InplaceMaskedFillScalar=masked_fill_
        InplaceMaskedFillTensor=masked_fill_ InplaceMaskedScatter=masked_scatter_ InplaceMul=mul_
        InplaceMuls=mul_ InplacePut=put_ InplaceRemainderTensorScalar=remainder_
        InplaceRemainderTensorTensor=remainder_ InplaceScatterAdd=scatter_add_
        InplaceScatterSrc=scatter_ InplaceScatterValue=scatter_ InplaceSign=sign_ InplaceSubExt=sub_
        InplaceSubScalar=sub_ InplaceTanh=tanh_ InplaceZero=zero_ MaskedFillScalar NewEmpty NewFull
        NewOnes NewZeros Repeat=tile View=view ViewAs ViewDtype=view
    """,
}
# A function's keyword -> its primitive's
_KEYWORDS = {"split_size_or_sections": "split_size", "axis1": "dim1", "axis2": "dim2"}
# These take a generator's `seed` and `offset` after so many arguments, and then these by name.
_RANDOM: dict[str, tuple[_Function, int, str]] = {
    "BernoulliExt": (mint.bernoulli, 1, ""),
    "InplaceBernoulliScalar": (Tensor.bernoulli_, 2, ""),
    "InplaceBernoulliTensor": (Tensor.bernoulli_, 2, ""),
    "InplaceExponential": (Tensor.exponential_, 2, ""),
    "InplaceNormal": (Tensor.normal_, 3, ""),
    "InplaceRandom": (Tensor.random_, 3, ""),
    "InplaceUniform": (Tensor.uniform_, 3, ""),
    "MultinomialExt": (mint.multinomial, 3, ""),
    "NormalFloatFloat": (mint.normal, 3, ""),
    "NormalFloatTensor": (mint.normal, 2, ""),
    "NormalTensorFloat": (mint.normal, 2, ""),
    "NormalTensorTensor": (mint.normal, 2, ""),
    "RandExt": (mint.rand, 1, "dtype device"),
    "RandInt": (mint.randint, 3, "dtype device"),
    "Randn": (mint.randn, 1, "dtype device"),
    "RandpermExt": (mint.randperm, 1, "dtype"),
    "RandIntLike": (_mint_forms.like(mint.randint), 3, "dtype device"),
    "RandLikeExt": (_mint_forms.like(mint.rand), 1, "dtype device"),
    "RandnLike": (_mint_forms.like(mint.randn), 1, "dtype device"),
}


def _plain_spelling(name: str) -> str:
    return name.lower().replace("_", "")


def _all_by_position(op: str, function: _Function) -> _Function:
    """Return `function` with its keyword-only parameters taken by position too."""
    parameters = inspect.signature(function).parameters.values()
    renamed = {_KEYWORDS[p.name]: p.name for p in parameters if p.name in _KEYWORDS}
    keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
    is_open = any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters)
    count = 2**31 if is_open else len(parameters) - len(keywords)

    def run(*args: object, **kwargs: object) -> object:
        if len(args) - count > len(keywords):
            rule = f"there are at most {len(parameters)} inputs, but got {len(args)}"
            raise TypeError(check.rule(op, rule))
        kwargs = {renamed.get(name, name): value for name, value in kwargs.items()}
        return function(*args[:count], **dict(zip(keywords, args[count:], strict=False)), **kwargs)

    run.__doc__ = (function.__doc__ or "").partition("\n")[0]
    # A loaded model tells by these which numbers stand for dtypes and choices.
    vars(run)["input_names"] = [p.name for p in parameters]
    return run


def _drawing(function: _Function, count: int, options: str) -> _Function:
    def run(*args: object, **kwargs: object) -> object:
        names = "seed", "offset", *options.split()
        given = dict(zip(names, args[count:], strict=False)) | kwargs
        generator = Generator()
        generator._write(_mint_forms.stream(given.pop("seed"), given.pop("offset")))
        return function(*args[:count], generator=generator, **given)

    run.__doc__ = "Draw the numbers that `seed` and `offset` stand for."
    return run


def _classes() -> dict[str, type]:
    functions = {name: _drawing(*entry) for name, entry in _RANDOM.items()}
    for holder, entries in _TABLE.items():
        spelled = {_plain_spelling(n): n for n in dir(holder) if n.islower() and n[-1] != "_"}
        for name, _, function in (entry.partition("=") for entry in entries.split()):
            function = function or spelled[_plain_spelling(_ENDINGS.sub("", name))]
            functions[name] = _all_by_position(name, getattr(holder, function))
    made = {name: _primitive(function, name) for name, function in functions.items()}
    return made | {name: getattr(_mint_forms, name) for name in _mint_forms.__all__}


CLASSES = _classes()
globals().update(CLASSES)
_SPELLED = {_plain_spelling(name): name for name in (*ops.__all__, *CLASSES) if name[0].isupper()}


def instance(name: str) -> Primitive | None:
    """Return the operator that MindSpore keeps ready as `name`: `add_ext_op`, or `add_ext`."""
    found = _SPELLED.get(_plain_spelling(name.removesuffix("_op")))
    if found is None or not name.islower() or not (found in CLASSES or name.endswith("_op")):
        return None
    kind = getattr(ops, found)
    return None if getattr(kind, "_attribute_names", True) else kind()

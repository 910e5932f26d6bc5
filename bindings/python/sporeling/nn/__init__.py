"""Layers, losses and optimizers."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from sporeling.nn.cell import Cell
from sporeling.nn.control._containers import CellDict, CellList, SequentialCell
from sporeling.nn.control._derivatives import Jvp, Vjp
from sporeling.nn.control._graph_cell import GraphCell
from sporeling.nn.convolution._adaptive_pooling import (
    AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d, AdaptiveMaxPool1d, AdaptiveMaxPool2d,
    AdaptiveMaxPool3d, FractionalMaxPool2d, FractionalMaxPool3d, LPPool1d, LPPool2d, MaxUnpool1d,
    MaxUnpool2d, MaxUnpool3d,
)  # fmt: skip
from sporeling.nn.convolution._combined import Conv2dBnAct, DenseBnAct
from sporeling.nn.convolution._convolution import (
    Conv1d, Conv1dTranspose, Conv2d, Conv2dTranspose, Conv3d, Conv3dTranspose, _Conv,
    _deconv_output_length,
)  # fmt: skip
from sporeling.nn.convolution._pooling import (
    AvgPool1d, AvgPool1dExt, AvgPool2d, AvgPool2dExt, AvgPool3d, AvgPool3dExt, MaxPool1d, MaxPool2d,
    MaxPool2dExt, MaxPool3d, _PoolNd,
)  # fmt: skip
from sporeling.nn.dynamic_lr import (
    cosine_decay_lr, exponential_decay_lr, inverse_decay_lr, natural_exp_decay_lr,
    piecewise_constant_lr, polynomial_decay_lr, warmup_lr,
)  # fmt: skip
from sporeling.nn.elementwise._activations import (
    CELU, ELU, GELU, GLU, FastGelu, HShrink, HSigmoid, HSwish, Hardtanh, LeakyReLU, LogSigmoid,
    LogSoftmax, LogSoftmaxExt, Mish, PReLU, PReLUExt, RReLU, ReLU, ReLU6, SeLU, SiLU, Sigmoid,
    SoftShrink, Softmax, Softmax2d, Softmin, Softsign, Tanh, Tanhshrink, Threshold, _activation,
    get_activation,
)  # fmt: skip
from sporeling.nn.elementwise._mathematics import (
    ClipByNorm, DiGamma, IGamma, L1Regularizer, LBeta, LGamma, MatDet, MatInverse, MatMul,
    MatrixDiag, MatrixDiagPart, MatrixSetDiag, Moments, Norm, OneHot, Range, ReduceLogSumExp, Tril,
    Triu,
)  # fmt: skip
from sporeling.nn.indexing._embedding import (
    Embedding, EmbeddingExt, EmbeddingLookup, MultiFieldEmbeddingLookup,
)  # fmt: skip
from sporeling.nn.learning_rate_schedule import (
    CosineDecayLR, ExponentialDecayLR, InverseDecayLR, LearningRateSchedule, NaturalExpDecayLR,
    PolynomialDecayLR, WarmUpLR,
)  # fmt: skip
from sporeling.nn.linalg._dense import BiDense, Dense, Linear, quantize_weights
from sporeling.nn.losses._class_losses import (
    BCELoss, BCEWithLogitsLoss, CTCLoss, CosineEmbeddingLoss, CrossEntropyLoss, HingeEmbeddingLoss,
    MarginRankingLoss, MultiLabelSoftMarginLoss, MultiMarginLoss, MultilabelMarginLoss, NLLLoss,
    SoftMarginLoss, SoftmaxCrossEntropyWithLogits, TripletMarginLoss, TripletMarginWithDistanceLoss,
)  # fmt: skip
from sporeling.nn.losses._losses import (
    GaussianNLLLoss, HuberLoss, KLDivLoss, L1Loss, L1LossExt, LossBase, MAELoss, MSELoss,
    PoissonNLLLoss, RMSELoss, SmoothL1Loss, _Loss,
)  # fmt: skip
from sporeling.nn.losses._special_losses import (
    DiceLoss, FocalLoss, MultiClassDiceLoss, SampledSoftmaxLoss,
)  # fmt: skip
from sporeling.nn.machinery._parameters import no_init_parameters
from sporeling.nn.normalization._batch_norm import (
    BatchNorm1d, BatchNorm2d, BatchNorm3d, InstanceNorm1d, InstanceNorm2d, InstanceNorm3d,
    _BatchNorm, _InstanceNorm,
)  # fmt: skip
from sporeling.nn.normalization._normalization import LRN, GroupNorm, LayerNorm, LayerNormExt
from sporeling.nn.normalization._sync_batch_norm import GlobalBatchNorm, SyncBatchNorm
from sporeling.nn.optim import (
    ASGD, FTRL, LARS, SGD, AdaFactor, AdaMax, Adadelta, Adagrad, Adam, AdamOffload, AdamWeightDecay,
    Lamb, LazyAdam, Momentum, Optimizer, ProximalAdagrad, RMSProp, Rprop, thor,
)  # fmt: skip
from sporeling.nn.optim._thor_layers import (
    Conv2dThor, DenseThor, EmbeddingLookupThor, EmbeddingThor,
)  # fmt: skip
from sporeling.nn.random._dropout import (
    Dropout, Dropout1d, Dropout2d, Dropout2dExt, Dropout3d, DropoutExt,
)  # fmt: skip
from sporeling.nn.sequence._attention import MultiheadAttention
from sporeling.nn.sequence._recurrent import (
    GRU, LSTM, RNN, GRUCell, LSTMCell, RNNCell, RNNCellBase, _RNNBase,
)  # fmt: skip
from sporeling.nn.sequence._transformer import (
    Transformer, TransformerDecoder, TransformerDecoderLayer, TransformerEncoder,
    TransformerEncoderLayer,
)  # fmt: skip
from sporeling.nn.shapes._padding import (
    ConstantPad1d, ConstantPad2d, ConstantPad3d, Pad, ReflectionPad1d, ReflectionPad2d,
    ReflectionPad3d, ReplicationPad1d, ReplicationPad2d, ReplicationPad3d, ZeroPad1d, ZeroPad2d,
    ZeroPad3d,
)  # fmt: skip
from sporeling.nn.shapes._shapes import (
    ChannelShuffle, Flatten, Identity, PixelShuffle, PixelUnshuffle, Roll, TimeDistributed,
    Unflatten,
)  # fmt: skip
from sporeling.nn.vision._images import (
    MSSSIM, PSNR, SSIM, CentralCrop, ImageGradients, ResizeBilinear, Unfold, Upsample,
)  # fmt: skip
from sporeling.nn.wrap import (
    DistributedGradReducer, DynamicLossScaleUpdateCell, FixedLossScaleUpdateCell,
    ForwardValueAndGrad, ParameterUpdate, TrainOneStepCell, TrainOneStepWithLossScaleCell,
    WithEvalCell, WithGradCell, WithLossCell,
)  # fmt: skip

if _TYPE_CHECKING:  # At run time the facade imports these on first use.
    from sporeling.nn.metrics import (
        F1, MAE, MSE, ROC, Accuracy, BleuScore, ConfusionMatrix, ConfusionMatrixMetric,
        CosineSimilarity, Dice, Fbeta, HausdorffDistance, Loss, MeanSurfaceDistance, Metric,
        OcclusionSensitivity, Perplexity, Precision, Recall, RootMeanSquareDistance,
        Top1CategoricalAccuracy, Top5CategoricalAccuracy, TopKCategoricalAccuracy, auc,
        get_metric_fn, get_metrics, names, rearrange_inputs,
    )  # fmt: skip
    from sporeling.nn.linalg._sparse import SparseTensorDenseMatmul, SparseToDense
    from sporeling.nn.quantization._layers import (
        ActQuant, Conv2dBnFoldQuant, Conv2dBnFoldQuantOneConv, Conv2dBnWithoutFoldQuant,
        Conv2dQuant, DenseQuant, MulQuant, TensorAddQuant,
    )  # fmt: skip
    from sporeling.nn.quantization._observers import (
        FakeQuantWithMinMax, FakeQuantWithMinMaxObserver, QuantConfig, QuantDtype,
        quant_config_default,
    )  # fmt: skip

__all__ = [
    "ASGD", "CELU", "ELU", "F1", "FTRL", "GELU", "GLU", "GRU", "LARS", "LRN", "LSTM", "MAE", "MSE",
    "MSSSIM", "PSNR", "RNN", "ROC", "SGD", "SSIM", "Accuracy", "ActQuant", "AdaFactor", "AdaMax",
    "Adadelta", "Adagrad", "Adam", "AdamOffload", "AdamWeightDecay", "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool1dExt", "AvgPool2d", "AvgPool2dExt", "AvgPool3d",
    "AvgPool3dExt", "BCELoss", "BCEWithLogitsLoss", "BatchNorm1d", "BatchNorm2d", "BatchNorm3d",
    "BiDense", "BleuScore", "CTCLoss", "Cell", "CellDict", "CellList", "CentralCrop",
    "ChannelShuffle", "ClipByNorm", "ConfusionMatrix", "ConfusionMatrixMetric", "ConstantPad1d",
    "ConstantPad2d", "ConstantPad3d", "Conv1d", "Conv1dTranspose", "Conv2d", "Conv2dBnAct",
    "Conv2dBnFoldQuant", "Conv2dBnFoldQuantOneConv", "Conv2dBnWithoutFoldQuant", "Conv2dQuant",
    "Conv2dThor", "Conv2dTranspose", "Conv3d", "Conv3dTranspose", "CosineDecayLR",
    "CosineEmbeddingLoss", "CosineSimilarity", "CrossEntropyLoss", "Dense", "DenseBnAct",
    "DenseQuant", "DenseThor", "DiGamma", "Dice", "DiceLoss", "DistributedGradReducer", "Dropout",
    "Dropout1d", "Dropout2d", "Dropout2dExt", "Dropout3d", "DropoutExt",
    "DynamicLossScaleUpdateCell", "Embedding", "EmbeddingExt", "EmbeddingLookup",
    "EmbeddingLookupThor", "EmbeddingThor", "ExponentialDecayLR", "FakeQuantWithMinMax",
    "FakeQuantWithMinMaxObserver", "FastGelu", "Fbeta", "FixedLossScaleUpdateCell", "Flatten",
    "FocalLoss", "ForwardValueAndGrad", "FractionalMaxPool2d", "FractionalMaxPool3d", "GRUCell",
    "GaussianNLLLoss", "GlobalBatchNorm", "GraphCell", "GroupNorm", "HShrink", "HSigmoid", "HSwish",
    "Hardtanh", "HausdorffDistance", "HingeEmbeddingLoss", "HuberLoss", "IGamma", "Identity",
    "ImageGradients", "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d", "InverseDecayLR", "Jvp",
    "KLDivLoss", "L1Loss", "L1LossExt", "L1Regularizer", "LBeta", "LGamma", "LPPool1d", "LPPool2d",
    "LSTMCell", "Lamb", "LayerNorm", "LayerNormExt", "LazyAdam", "LeakyReLU",
    "LearningRateSchedule", "Linear", "LogSigmoid", "LogSoftmax", "LogSoftmaxExt", "Loss",
    "LossBase", "MAELoss", "MSELoss", "MarginRankingLoss", "MatDet", "MatInverse", "MatMul",
    "MatrixDiag", "MatrixDiagPart", "MatrixSetDiag", "MaxPool1d", "MaxPool2d", "MaxPool2dExt",
    "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d", "MeanSurfaceDistance", "Metric",
    "Mish", "Moments", "Momentum", "MulQuant", "MultiClassDiceLoss", "MultiFieldEmbeddingLookup",
    "MultiLabelSoftMarginLoss", "MultiMarginLoss", "MultiheadAttention", "MultilabelMarginLoss",
    "NLLLoss", "NaturalExpDecayLR", "Norm", "OcclusionSensitivity", "OneHot", "Optimizer", "PReLU",
    "PReLUExt", "Pad", "ParameterUpdate", "Perplexity", "PixelShuffle", "PixelUnshuffle",
    "PoissonNLLLoss", "PolynomialDecayLR", "Precision", "ProximalAdagrad", "QuantConfig",
    "QuantDtype", "RMSELoss", "RMSProp", "RNNCell", "RNNCellBase", "RReLU", "Range", "ReLU",
    "ReLU6", "Recall", "ReduceLogSumExp", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d",
    "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "ResizeBilinear", "Roll",
    "RootMeanSquareDistance", "Rprop", "SampledSoftmaxLoss", "SeLU", "SequentialCell", "SiLU",
    "Sigmoid", "SmoothL1Loss", "SoftMarginLoss", "SoftShrink", "Softmax", "Softmax2d",
    "SoftmaxCrossEntropyWithLogits", "Softmin", "Softsign", "SparseTensorDenseMatmul",
    "SparseToDense", "SyncBatchNorm", "Tanh", "Tanhshrink", "TensorAddQuant", "Threshold",
    "TimeDistributed", "Top1CategoricalAccuracy", "Top5CategoricalAccuracy",
    "TopKCategoricalAccuracy", "TrainOneStepCell", "TrainOneStepWithLossScaleCell", "Transformer",
    "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerEncoderLayer", "Tril", "TripletMarginLoss", "TripletMarginWithDistanceLoss", "Triu",
    "Unflatten", "Unfold", "Upsample", "Vjp", "WarmUpLR", "WithEvalCell", "WithGradCell",
    "WithLossCell", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d", "auc", "cosine_decay_lr",
    "exponential_decay_lr", "get_activation", "get_metric_fn", "get_metrics", "inverse_decay_lr",
    "names", "natural_exp_decay_lr", "no_init_parameters", "piecewise_constant_lr",
    "polynomial_decay_lr", "quant_config_default", "quantize_weights", "rearrange_inputs", "thor",
    "warmup_lr",
]  # fmt: skip

"""Turning a network of `Conv2dBnAct` and `DenseBnAct` into one that simulates quantisation."""

import enum
import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from sporeling import _arguments as check
from sporeling import _core, nn, ops
from sporeling.common.tensor import Tensor
from sporeling.nn.quantization._observers import FakeQuantWithMinMaxObserver, QuantDtype
from sporeling.train.serialization import load_param_into_net

__all__ = [
    "OptimizeOption", "QuantDtype", "QuantizationAwareTraining", "convert_quant_network",
    "create_quant_config", "load_nonquant_param_into_quant_net",
]  # fmt: skip

_Setting = TypeVar("_Setting")
# One value for weights and activations alike, or a pair.
_Flags = bool | Sequence[bool]
_Counts = int | Sequence[int]
_DTypes = QuantDtype | Sequence[QuantDtype]
_INT8 = QuantDtype.INT8, QuantDtype.INT8
# The parts of a name by which a plain layer and its quantising form differ
_INNER_NAMES = re.compile(r"\b(conv|dense|batchnorm|act|subcell)\.")


class OptimizeOption(enum.Enum):
    """How ranges are found: from the values seen, or by learning, which is refused.

    >>> ms.train.quant.OptimizeOption.QAT.name
    'QAT'
    """

    QAT = "QAT"
    LEARNED_SCALE = "LEARNED_SCALE"


def _pair(value: _Setting | Sequence[_Setting]) -> tuple[_Setting, _Setting]:
    return (value[0], value[-1]) if isinstance(value, Sequence) else (value, value)


def _init(weight: Tensor | None) -> Tensor | str:
    # A layer keeps its initializers as attributes, where a Parameter would count as its own.
    return "zeros" if weight is None else _core.clone(weight)


def create_quant_config(
    quant_observer: Sequence[type[FakeQuantWithMinMaxObserver]] = (FakeQuantWithMinMaxObserver,),
    quant_delay: _Counts = (0, 0),
    quant_dtype: _DTypes = _INT8,
    per_channel: _Flags = (False, False),
    symmetric: _Flags = (False, False),
    narrow_range: _Flags = (False, False),
    mode: str = "DEFAULT",
) -> nn.QuantConfig:
    """Return a `QuantConfig` from pairs of settings: for weights, and for activations.

    >>> config = ms.train.quant.create_quant_config(per_channel=(True, False))
    >>> nn.Conv2dQuant(1, 4, 3, quant_config=config).fake_quant_weight.maxq.shape
    (4,)
    """
    check.one_of("create_quant_config", "per_channel[1]", _pair(per_channel)[1], [False])
    given = {"quant_delay": quant_delay, "quant_dtype": quant_dtype, "per_channel": per_channel}
    given |= {"symmetric": symmetric, "narrow_range": narrow_range}
    return nn.QuantConfig(
        *(
            observer.partial_init(mode=mode, **{k: _pair(v)[i] for k, v in given.items()})
            for i, observer in enumerate((quant_observer[0], quant_observer[-1]))
        )
    )


class QuantizationAwareTraining:
    """Replaces the layers inside each `Conv2dBnAct` and `DenseBnAct` by quantising ones, and
    rounds the result of each `ops.Add` and `ops.Mul` that a Cell holds.

    With `bn_fold`, a batch norm joins its convolution, as `Conv2dBnFoldQuantOneConv` if
    `one_conv_fold`. The other settings are those of `create_quant_config`.

    >>> net = ms.train.quant.QuantizationAwareTraining().quantize(nn.DenseBnAct(3, 2))
    >>> type(net.dense).__name__, type(net.activation).__name__
    ('DenseQuant', 'ActQuant')
    """

    def __init__(
        self,
        bn_fold: bool = True,
        freeze_bn: int = 10000000,
        quant_delay: _Counts = (0, 0),
        quant_dtype: _DTypes = _INT8,
        per_channel: _Flags = (False, False),
        symmetric: _Flags = (False, False),
        narrow_range: _Flags = (False, False),
        optimize_option: OptimizeOption | Sequence[OptimizeOption] = OptimizeOption.QAT,
        one_conv_fold: bool = True,
    ) -> None:
        check.unset(self, LEARNED_SCALE=OptimizeOption.LEARNED_SCALE in _pair(optimize_option))
        self.bn_fold, self.freeze_bn, self.one_conv_fold = bn_fold, int(freeze_bn), one_conv_fold
        settings = quant_delay, quant_dtype, per_channel, symmetric, narrow_range
        self.quant_config = create_quant_config((FakeQuantWithMinMaxObserver,), *settings)

    def _convolution(self, block: nn.Conv2dBnAct) -> nn.Conv2d:
        old, norm = block.conv, block.batchnorm
        sizes = old.in_channels, old.out_channels, old.kernel_size, old.stride, old.pad_mode
        shape = *sizes, old.padding, old.dilation, old.group
        weights = old.has_bias, _init(old.weight), _init(old.bias if old.has_bias else None)
        if not (self.bn_fold and isinstance(norm, nn.BatchNorm2d)):
            return nn.Conv2dQuant(*shape, *weights, self.quant_config)
        block.batchnorm, block.has_bn = None, False
        kind = nn.Conv2dBnFoldQuantOneConv if self.one_conv_fold else nn.Conv2dBnFoldQuant
        affine = _init(norm.beta), _init(norm.gamma)
        moving = _init(norm.moving_mean), _init(norm.moving_variance)
        rounding = True, self.quant_config, None, self.freeze_bn
        settings = *shape, norm.eps, 1 - norm.momentum, *weights, *affine, *moving, *rounding
        return kind(*settings)

    def _convert(self, block: nn.Conv2dBnAct | nn.DenseBnAct) -> None:
        config = self.quant_config
        if isinstance(block, nn.Conv2dBnAct) and type(block.conv) is nn.Conv2d:
            block.conv = self._convolution(block)
        elif isinstance(block, nn.DenseBnAct) and type(old := block.dense) is nn.Dense:
            inits = _init(old.weight), _init(old.bias), old.has_bias
            block.dense = nn.DenseQuant(old.in_channels, old.out_channels, *inits, None, config)
        else:
            return
        if block.has_act or block.after_fake:
            activation = block.activation if block.has_act else nn.Identity()
            before = isinstance(activation, nn.LeakyReLU | nn.HSigmoid | nn.HSwish)
            block.activation = nn.ActQuant(activation, True, 0.999, before, config)
            block.has_act = True
        block.set_train(block.training)

    def quantize(self, network: nn.Cell) -> nn.Cell:
        """Change `network`, whose weights keep their values, and return it."""
        for _, cell in list(check.typed(self, "network", network, nn.Cell).cells_and_names()):
            if isinstance(cell, nn.Conv2dBnAct | nn.DenseBnAct):
                self._convert(cell)
            for name, member in list(vars(cell).items()):
                if isinstance(member, ops.Add | ops.Mul):
                    kind = nn.TensorAddQuant if isinstance(member, ops.Add) else nn.MulQuant
                    delattr(cell, name)
                    setattr(cell, name, kind(0.999, self.quant_config).set_train(cell.training))
        network.update_parameters_name()
        return network


def convert_quant_network(
    network: nn.Cell,
    bn_fold: bool = True,
    freeze_bn: int = 10000000,
    quant_delay: _Counts = (0, 0),
    num_bits: _Counts = (8, 8),
    per_channel: _Flags = (False, False),
    symmetric: _Flags = (False, False),
    narrow_range: _Flags = (False, False),
) -> nn.Cell:
    """`QuantizationAwareTraining(...).quantize(network)`, as MindSpore 1.0 spells it.

    >>> net = ms.train.quant.convert_quant_network(nn.Conv2dBnAct(1, 2, 3, has_bn=True))
    >>> type(net.conv).__name__
    'Conv2dBnFoldQuant'
    """
    op = "convert_quant_network"
    dtypes = [QuantDtype[f"INT{check.integer(op, 'num_bits', n, 2, 8)}"] for n in _pair(num_bits)]
    settings = quant_delay, dtypes, per_channel, symmetric, narrow_range
    training = QuantizationAwareTraining(bn_fold, freeze_bn, *settings, one_conv_fold=False)
    return training.quantize(network)


def load_nonquant_param_into_quant_net(
    quant_model: nn.Cell,
    params_dict: Mapping[str, Tensor],
    quant_new_params: Sequence[str] | None = None,
) -> None:
    """Load the checkpoint of a plain network into its quantising form.

    Values pair up by name, or if that leaves one out, in order among those with one last name, such
    as 'weight'. The ranges, `step` and the last names in `quant_new_params` may be absent.

    >>> net = ms.train.quant.convert_quant_network(nn.DenseBnAct(1, 1))
    >>> plain = nn.DenseBnAct(1, 1, 5.0).parameters_dict()
    >>> ms.train.quant.load_nonquant_param_into_quant_net(net, plain)
    >>> net.dense.weight.item()
    5.0
    """
    optional = {"minq", "maxq", "step", *(quant_new_params or ())}
    by_name = {_INNER_NAMES.sub("", name): x for name, x in params_dict.items()}
    names = [w.name for w in quant_model.get_parameters()]
    needed = [name for name in names if name.rpartition(".")[2] not in optional]
    found = {name: by_name.get(_INNER_NAMES.sub("", name)) for name in needed}
    if len(by_name) < len(params_dict) or any(x is None for x in found.values()):
        queues: dict[str, list[Tensor]] = {}
        for name, x in reversed(list(params_dict.items())):
            queues.setdefault(name.rpartition(".")[2], []).append(x)
        for name in needed:
            if not (queue := queues.get(name.rpartition(".")[2])):
                rule = f"the checkpoint has no value left for '{name}'"
                raise ValueError(check.rule("load_nonquant_param_into_quant_net", rule))
            found[name] = queue.pop()
    kept = {w.name: params_dict.get(w.name, w) for w in quant_model.get_parameters()}
    load_param_into_net(quant_model, kept | found)

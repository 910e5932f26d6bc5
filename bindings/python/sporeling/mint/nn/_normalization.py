"""Normalisation layers."""

from sporeling import _arguments as check
from sporeling import _core, nn
from sporeling.common import dtype as mstype
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.communication import _groups
from sporeling.mint.nn import functional as F
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._parameters import ParameterOrNone, parameter, parameter_if
from sporeling.nn.machinery._settings import check_rank, describe
from sporeling.nn.normalization._normalization import _GroupNorm
from sporeling.nn.normalization._sync_batch_norm import _normalize_over_ranks

LayerNorm = nn.LayerNormExt


class GroupNorm(_GroupNorm):
    """Normalises each sample over groups of its channels, then scales and shifts each channel."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-05,
        affine: bool = True,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__(num_groups, num_channels, eps, affine)
        self.weight = parameter("ones", num_channels, dtype, requires_grad=affine)
        self.bias = parameter("zeros", num_channels, dtype, requires_grad=affine)

    def construct(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _BatchNorm(Cell):
    """`momentum` is the new batch's share of the running statistics. None averages all batches."""

    _ranks: tuple[int, ...] = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-05,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        self.num_features = check.integer(self, "num_features", num_features, 1)
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        self.dtype = dtype or mstype.float32
        self.weight = parameter_if(affine, "ones", num_features, dtype)
        self.bias = parameter_if(affine, "zeros", num_features, dtype)

        def statistic(init: str, shape: Ints, dtype: mstype.Type | None) -> ParameterOrNone:
            return parameter(init, shape, dtype, None, False) if track_running_stats else None

        self.running_mean = statistic("zeros", num_features, dtype)
        self.running_var = statistic("ones", num_features, dtype)
        self.num_batches_tracked = statistic("zeros", (), mstype.int64)

    def construct(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ranks:
            check_rank(self, input, *self._ranks)
        if self.running_mean is None or (self.training and not self.track_running_stats):
            return self._normalize_by_batch(input, None, None, 0)
        mean, variance = self.running_mean, self.running_var
        if not self.training:
            return _core.batch_norm_infer(input, self.weight, self.bias, mean, variance, self.eps)
        _core.assign(self.num_batches_tracked, self.num_batches_tracked + 1)
        share = 1 / int(self.num_batches_tracked) if self.momentum is None else self.momentum
        return self._normalize_by_batch(input, mean, variance, share)

    def _normalize_by_batch(
        self, x: Tensor, mean: Tensor | None, variance: Tensor | None, share: float
    ) -> Tensor:
        return _core.batch_norm_train(x, self.weight, self.bias, mean, variance, share, self.eps)[0]

    def extend_repr(self) -> str:
        return describe(self, "num_features", "eps", "momentum", "affine", "track_running_stats")


class BatchNorm1d(_BatchNorm):
    """Normalises the channels of (N, C) or (N, C, L). `momentum` weighs the new batch."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Normalises the channels of (N, C, H, W). `momentum` weighs the new batch."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Normalises the channels of (N, C, D, H, W). `momentum` weighs the new batch."""

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Normalises each channel by the batches of all the ranks in `process_group` together."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-05,
        momentum: float = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: str | None = None,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, dtype)
        self.process_group = process_group

    def _normalize_by_batch(
        self, x: Tensor, mean: Tensor | None, variance: Tensor | None, share: float
    ) -> Tensor:
        if not self.training:
            return super()._normalize_by_batch(x, mean, variance, share)
        group = _groups.find(self, self.process_group or _groups.WORLD)
        return _normalize_over_ranks(
            x, self.weight, self.bias, (mean, variance), share, self.eps, group
        )

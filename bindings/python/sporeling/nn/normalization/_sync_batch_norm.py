"""Batch normalisation whose batch is spread over several processes."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import autocast
from sporeling.common.tensor import Tensor
from sporeling.communication import _collectives, _groups, _transport
from sporeling.nn.machinery._parameters import Init
from sporeling.nn.normalization._batch_norm import _BatchNorm


def _shared_statistics(x: Tensor, group: _groups.Group) -> tuple[Tensor, Tensor, Tensor]:
    """Return each channel's mean, biased variance and unbiased variance over all the ranks."""
    axes = [0, *range(2, x.ndim)]
    if x.size:
        mean, variance = _core.mean(x, axes, False), _core.variance(x, axes, False, 0)
    else:
        mean = variance = _core.sum(x, axes, False)
    own = _core.stack([_core.full_like(mean, x.size // x.shape[1]), mean, variance], 0)
    counts, means, variances = _core.unbind(_collectives.stacked(own, group), 1)
    count = _core.sum(counts, 0, False)
    mean = _core.sum(counts * means, 0, False) / count
    # From each rank's distance to the mean: a mean of squares would cancel.
    squares = _core.sum(counts * (variances + _core.square(means - mean)), 0, False)
    return mean, squares / count, squares / _core.maximum(count - 1, 1)


def _normalize_over_ranks(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    moving: tuple[Tensor | None, Tensor | None],
    new_share: float,
    epsilon: float,
    group: _groups.Group,
) -> Tensor:
    """Do what `_core.batch_norm_train` would on all the ranks' batches joined."""
    if group.size == 1:
        return _core.batch_norm_train(x, scale, bias, *moving, new_share, epsilon)[0]
    with autocast(None):
        wide = _core.cast(x, _transport.reducible(x.dtype))
        mean, variance, unbiased = _shared_statistics(wide, group)
        for kept, latest in zip(moving, (mean, unbiased), strict=True):
            if kept is not None:
                _core.move_statistic(kept, latest, new_share, 1)
        per_channel = (-1,) + (1,) * (x.ndim - 2)
        gain = _core.rsqrt(variance + epsilon) * (1 if scale is None else scale)
        y = (wide - _core.reshape(mean, per_channel)) * _core.reshape(gain, per_channel)
        return _core.cast(y if bias is None else y + _core.reshape(bias, per_channel), x.dtype)


class SyncBatchNorm(_BatchNorm):
    """Normalises each channel by the statistics of all the ranks' batches together.

    `process_groups` is a list of lists of ranks, each of which shares statistics only within it.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-05,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        moving_mean_init: Init = "zeros",
        moving_var_init: Init = "ones",
        use_batch_statistics: bool | None = None,
        process_groups: list[list[int]] | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        inits = (gamma_init, beta_init, moving_mean_init, moving_var_init)
        super().__init__(
            num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype
        )
        self.process_groups = process_groups
        self.group_name = _groups.WORLD if process_groups is None else self._join(process_groups)

    def _join(self, process_groups: list[list[int]]) -> str:
        world = _groups.find(self)
        check.typed(self, "process_groups", process_groups, list)
        if sorted(rank for ranks in process_groups for rank in ranks) != list(world.ranks):
            rule = f"'process_groups' must hold each rank once, but got {process_groups}"
            raise ValueError(check.rule(self, rule))
        mine = next(ranks for ranks in process_groups if world.rank in ranks)
        return _groups.create(self, f"sync_bn_group{mine}", mine).name

    def _normalize_by_batch(self, x: Tensor) -> Tensor:
        moving = (self.moving_mean, self.moving_variance)
        group = _groups.find(self, self.group_name)
        return _normalize_over_ranks(
            x, self.gamma, self.beta, moving, self._new_share, self._epsilon, group
        )


class GlobalBatchNorm(SyncBatchNorm):
    """The SyncBatchNorm of MindSpore 1.x, for runs of `device_num_each_group` ranks."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-05,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        moving_mean_init: Init = "zeros",
        moving_var_init: Init = "ones",
        use_batch_statistics: bool | None = None,
        device_num_each_group: int = 2,
    ) -> None:
        size = check.integer(self, "device_num_each_group", device_num_each_group, 2)
        ranks = list(_groups.find(self).ranks)
        groups = [ranks[first : first + size] for first in range(0, len(ranks), size)]
        inits = (gamma_init, beta_init, moving_mean_init, moving_var_init)
        super().__init__(num_features, eps, momentum, affine, *inits, use_batch_statistics, groups)

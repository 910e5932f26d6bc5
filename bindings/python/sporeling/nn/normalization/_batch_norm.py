"""Normalisation that keeps moving statistics."""

import functools

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._parameters import Init, parameter
from sporeling.nn.machinery._settings import check_rank


class _BatchNorm(Cell):
    """Normalises each channel. `momentum` is the share that the old statistics keep."""

    _ranks: tuple[int, ...] = (2, 3, 4, 5)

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
        data_format: str = "NCHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.num_features = check.integer(self, "num_features", num_features, 1)
        # As in MindSpore, the attribute is the new batch's share, and later writes change nothing.
        self.momentum = self._new_share = 1.0 - check.number(self, "momentum", momentum, 0, 1)
        self.eps = self._epsilon = check.number(self, "eps", eps, 0)
        self.format = check.one_of(self, "data_format", data_format, ["NCHW", "NHWC"])
        self.use_batch_statistics = check.one_of(
            self, "use_batch_statistics", use_batch_statistics, [None, True, False]
        )
        self.gamma_init, self.beta_init = gamma_init, beta_init
        self.moving_mean_init, self.moving_var_init = moving_mean_init, moving_var_init
        self.moving_mean = parameter(moving_mean_init, num_features, dtype, "mean", False)
        self.moving_variance = parameter(moving_var_init, num_features, dtype, "variance", False)
        self.gamma = parameter(gamma_init, num_features, dtype, requires_grad=affine)
        self.beta = parameter(beta_init, num_features, dtype, requires_grad=affine)

    @functools.cached_property
    def bn_train(self) -> ops.Primitive:
        """The training primitive with these settings, for subclasses."""
        return ops.BatchNorm(True, self._epsilon, self._new_share, self.format)

    @functools.cached_property
    def bn_infer(self) -> ops.Primitive:
        """The inference primitive with these settings, for subclasses."""
        return ops.BatchNorm(False, self._epsilon, data_format=self.format)

    def construct(self, x: Tensor) -> Tensor:
        if x.ndim not in self._ranks:
            check_rank(self, x, *self._ranks)
        if self.format == "NHWC":
            return _core.move_axis(self._normalize(_core.move_axis(x, -1, 1)), 1, -1)
        return self._normalize(x)

    def _normalize(self, x: Tensor) -> Tensor:
        if self.training if self.use_batch_statistics is None else self.use_batch_statistics:
            return self._normalize_by_batch(x)
        return _core.batch_norm_infer(
            x, self.gamma, self.beta, self.moving_mean, self.moving_variance, self._epsilon
        )

    def _normalize_by_batch(self, x: Tensor) -> Tensor:
        """Use the statistics of `x`, whose channels are on axis 1, and update the moving ones."""
        mean, variance = self.moving_mean, self.moving_variance
        return _core.batch_norm_train(
            x, self.gamma, self.beta, mean, variance, self._new_share, self._epsilon
        )[0]

    def extend_repr(self) -> str:
        return f"num_features={self.num_features}, eps={self.eps}, momentum={1 - self.momentum:g}"


class BatchNorm1d(_BatchNorm):
    """Normalises the channels of (N, C) or (N, C, L), with the settings of BatchNorm2d.

    >>> norm = nn.BatchNorm1d(1).set_train()
    >>> [round(y, 3) for y in norm(Tensor([[1.0], [5.0]])).flatten().tolist()]
    [-1.0, 1.0]
    """

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Normalises each of the `num_features` channels of (N, C, H, W), then scales and shifts it.

    While training it uses the batch's statistics and updates `moving_mean` and `moving_variance`,
    and otherwise it uses those. `use_batch_statistics` of True or False decides that whatever the
    mode. `momentum` is the share that the old statistics keep, so 0.9 here is 0.1 in PyTorch.
    `affine=False` freezes the scale `gamma` and the shift `beta`.

    >>> norm = nn.BatchNorm2d(1, momentum=0.75).set_train()
    >>> y = norm(Tensor([[[[2.0, 6.0]]]]))
    >>> [round(value, 3) for value in y.flatten().tolist()]
    [-1.0, 1.0]
    >>> norm.moving_mean.tolist()
    [1.0]
    """

    _ranks = (4,)


class BatchNorm3d(Cell):
    """Normalises the channels of (N, C, D, H, W), with the settings of BatchNorm2d.

    Its parameters are those of the child `bn2d`.

    >>> norm = nn.BatchNorm3d(3)
    >>> norm(ops.ones((2, 3, 4, 5, 5))).shape
    (2, 3, 4, 5, 5)
    >>> norm.bn2d.gamma.shape
    (3,)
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
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        inits = (gamma_init, beta_init, moving_mean_init, moving_var_init)
        self.bn2d = BatchNorm2d(
            num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype
        )

    def construct(self, x: Tensor) -> Tensor:
        check_rank(self, x, 5)
        return _core.reshape(self.bn2d(_core.flatten(x, 2, 3)), x.shape)


class _InstanceNorm(Cell):
    _rank: int

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-05,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.num_features = check.integer(self, "num_features", num_features, 1)
        self.eps = check.number(self, "eps", check.typed(self, "eps", eps, float), 0)
        check.typed(self, "momentum", momentum, float)
        self.momentum = check.number(self, "momentum", momentum, 0, 1)
        self.moving_mean = parameter("zeros", num_features, dtype, "mean", False)
        self.moving_variance = parameter("ones", num_features, dtype, "variance", False)
        self.gamma = parameter(gamma_init, num_features, dtype, requires_grad=affine)
        self.beta = parameter(beta_init, num_features, dtype, requires_grad=affine)

    def construct(self, x: Tensor) -> Tensor:
        check_rank(self, x, self._rank)
        if x.shape[1] != self.num_features:
            rule = f"the input must have {self.num_features} channels, but got shape {x.shape}"
            raise ValueError(check.rule(self, rule))
        y, mean, variance = _core.group_norm(x, self.num_features, self.gamma, self.beta, self.eps)
        if self.training and x.size:
            count = x.size // mean.size
            for moving, found, correction in (
                (self.moving_mean, mean, 1),
                (self.moving_variance, variance, count / max(count - 1, 1)),
            ):
                _core.move_statistic(moving, _core.mean(found, 0, False), self.momentum, correction)
        return y


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each sample of (N, C, L) by its own statistics."""

    _rank = 3


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each sample of (N, C, H, W) by its own statistics."""

    _rank = 4


class InstanceNorm3d(_InstanceNorm):
    """Normalises each channel of each sample of (N, C, D, H, W) by its own statistics."""

    _rank = 5

"""The names that model code imports from `_c_expression` and `_extends`."""

import dataclasses
import enum
from collections.abc import Sequence

from sporeling import _core, context
from sporeling._autograd.compiling import lazy_inline
from sporeling.common import dtype as typing
from sporeling.common.tensor import Tensor
from sporeling.runtime import _tuning_hint

__all__ = [
    "MSContext", "ParamInfo", "StubTensor", "Tensor", "TensorPy", "cell_attr_register",
    "pyboost_empty", "typing",
]  # fmt: skip

TensorPy = Tensor
cell_attr_register = lazy_inline
ms_ctx_param = enum.Enum("ms_ctx_param", ["device_target", *context._settings])  # type: ignore[misc]
_framework_profiler_step_start = _framework_profiler_step_end = _tuning_hint


class StubTensor:
    """MindSpore's class for a result that is still being worked out. None of ours is one."""


class MSContext:
    """Answers questions about the device in use."""

    @classmethod
    def get_instance(cls) -> "MSContext":
        """Return the context. They are all alike."""
        return cls()

    def get_ascend_soc_version(self) -> str:
        """Return the name of the Ascend chip in use, or '' on a CPU."""
        return _core.chip_name(None).lower()

    def get_backend_policy(self) -> str:
        """Return 'ms', the policy under which MindSpore runs ops one by one."""
        return "ms"

    def is_pkg_support_device(self, device_target: str) -> bool:
        """Return whether this package has a backend of that kind."""
        return device_target in ("CPU", "Ascend")

    def get_param(self, param: enum.Enum) -> object:
        """Return the setting of `set_context` that a member of `ms_ctx_param` names."""
        return context.get_context(param.name)


@dataclasses.dataclass
class ParamInfo:
    """Describes a weight. A library's own class of weights keeps one as `param_info`."""

    name: str = "Parameter"
    requires_grad: bool = True
    parameter_shape: Sequence[int] = ()
    layerwise_parallel: bool = False
    parallel_optimizer: bool = True
    comm_fusion: int = 1

    def clone(self) -> "ParamInfo":
        """Return a copy."""
        return dataclasses.replace(self)


def pyboost_empty(arguments: tuple[Sequence[int], typing.Type | None, str | None]) -> Tensor:
    """Return a tensor without set values, given its shape, dtype and device in one list."""
    shape, dtype, device = arguments
    return _core.empty(shape, dtype or typing.float32, device)

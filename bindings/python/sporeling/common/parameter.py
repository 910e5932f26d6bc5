"""Named tensors that a Cell owns and an optimizer updates."""

import functools
import operator
from collections.abc import Iterable
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import _conversion
from sporeling.common._living import Living
from sporeling.common._modes import _no_grad
from sporeling.common._splitting import Cuts, shape_of_slice
from sporeling.common._types import DeviceLike, Operand
from sporeling.common.tensor import Tensor, _adopt

__all__ = ["Parameter", "ParameterTuple"]

PARAMETER_NAME_DEFAULT = "Parameter"

_live: Living["Parameter"] = Living()


def all_parameters() -> list["Parameter"]:
    """Return every Parameter of the process."""
    return [p for p in _live if "_name" in vars(p)]


def _packed_copy(value: Tensor, device: DeviceLike) -> Tensor:
    value = _core.to_device(value, device)
    return _core.clone(value) if value._contiguous else _core.contiguous(value)


def _flag(name: str, summary: str) -> Any:
    """Return a property that takes only True and False, and keeps them as `_name`."""
    stored = f"_{name}"

    def store(self: Tensor, value: bool) -> None:
        setattr(self, stored, check.typed(self, name, value, bool))

    return property(operator.attrgetter(stored), store, doc=summary)


class Parameter(Tensor):
    """A named tensor with its own copy of `default_input`. A Cell names it after its attribute.

    As an attribute of a Cell, it is found by checkpoints, `trainable_params` and so optimizers.
    With `requires_grad=False` it is state that is saved but not trained.

    >>> net = nn.Cell()
    >>> net.scale = Parameter(ops.ones(3))
    >>> net.trainable_params()
    [Parameter (name=scale, shape=(3,), dtype=Float32, requires_grad=True)]
    """

    # Whether a split model has laid it out. Outside that model's calls it is then a rank's slice.
    sliced = False
    _whole_shape: tuple[int, ...] = ()
    _cuts: Cuts = ()
    # The fields of its Placement, if a strategy has given it one
    _placement: tuple[Any, ...] | None = None
    # The number of the last split call that used it. From the first, the ranks' values agree.
    _last_call = 0
    # What MindSpore's parallel and parameter-server code reads. None changes a value here.
    is_param_ps = cache_enable = init_in_server = unique = is_in_parallel = False
    is_init = requires_aggr = parallel_optimizer_comm_recompute = False
    cache_shape = ()
    comm_fusion = 1
    _requires_grad: bool
    # Whether checkpoints may lack it
    _is_optional = False
    inited_param = init_mode = key = None

    requires_grad = _flag(
        "requires_grad",
        """Whether `trainable_params` lists it. A frozen weight's gradient is zeros.

        Freeze weights before making the optimizer, which keeps the list that it was given.

        >>> net = nn.Dense(2, 1)
        >>> net.bias.requires_grad = False
        >>> [w.name for w in net.trainable_params()]
        ['weight']
        """,
    )
    layerwise_parallel = _flag(
        "layerwise_parallel", "Whether each rank keeps its own values and its own gradient."
    )
    parallel_optimizer = _flag(
        "parallel_optimizer", "Whether `enable_parallel_optimizer` may cut it among ranks."
    )

    def __new__(cls, *args: object, **kwargs: object) -> "Parameter":
        return _live.add(super().__new__(cls))

    def __init__(
        self,
        default_input: Operand,
        name: str | None = None,
        requires_grad: bool = True,
        layerwise_parallel: bool = False,
        parallel_optimizer: bool = True,
        storage_format: str = "",
        device: str | None = None,
    ) -> None:
        dtype = "int32" if type(default_input) is int else None
        value = _core.stop_gradient(_conversion.to_tensor(default_input, dtype, device))
        if isinstance(default_input, Tensor):
            value = _packed_copy(value, device or value)
        _core.rebind(self, value)
        self.name = name
        self.requires_grad = requires_grad
        self.layerwise_parallel = layerwise_parallel
        self.parallel_optimizer = parallel_optimizer

    @property
    def name(self) -> str:
        """The key in checkpoints. Attaching its Cell to another one puts the path in front.

        >>> nn.SequentialCell(nn.Dense(2, 1))[0].weight.name
        '0.weight'
        """
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        if not isinstance(name, str | None):
            raise ValueError(check.rule(self, f"'name' must be str, but got {type(name).__name__}"))
        self._name = (name or "").strip() or PARAMETER_NAME_DEFAULT

    def _constant(self) -> Tensor:
        return _adopt(_Data, _core.stop_gradient(self), {"_owner": self})

    def requires_grad_(self, requires_grad: bool = True) -> "Parameter":
        """Set `requires_grad`, and return this parameter."""
        self.requires_grad = requires_grad
        return self

    @property
    def default_input(self) -> "Parameter":
        """This parameter. Assigning to it is `set_data`."""
        return self

    @default_input.setter
    def default_input(self, data: Operand) -> None:
        self.set_data(data)

    def _own_part(self, value: Tensor) -> Tensor:
        """Return this rank's slice of `value`, if that is the whole of what this is a slice of."""
        is_slice = self._cuts and self.shape == shape_of_slice(self._whole_shape, self._cuts)
        is_whole = is_slice and value.shape == self._whole_shape
        return _core.slice_of(value, self._cuts) if is_whole else value

    def set_data(self, data: Operand, slice_shape: bool = False) -> "Parameter":
        """Take on new values, cast to this dtype. Only `slice_shape` allows a new shape.

        They go to new memory, so an earlier view or `asnumpy()` keeps the old ones. A rank's slice
        of a split model also takes the whole, and keeps its part.

        >>> w = Parameter(ops.zeros(2), "w")
        >>> w.set_data(Tensor([1, 2])).tolist()
        [1.0, 2.0]
        """
        value = self._own_part(_conversion.to_tensor(data, self.dtype, self))
        if value.size == 1 and self.size == 1:
            value = _core.reshape(value, self.shape)
        if value.shape != self.shape and not slice_shape:
            raise ValueError(
                f"For 'set_data', the data of '{self.name}' must have shape {self.shape}, but got "
                f"{value.shape}. Pass slice_shape=True to change it."
            )
        _core.replace_value(self, _packed_copy(_core.stop_gradient(value), self))
        return self

    set_parameter_data = set_data

    def __setitem__(self, key: object, value: Operand) -> None:
        if not (self._requires_grad and _core.is_recording()):
            super().__setitem__(key, value)
            return
        # Like `assign`, it changes the weight and is no part of the gradient.
        with _no_grad():
            super().__setitem__(key, value)

    def value(self, *args: object, **kwargs: object) -> Tensor:
        """Return the present values as a plain tensor."""
        return _core.clone(self)

    def _clone_of_1_0(self, prefix: str, init: object = "same") -> "Parameter":
        return ParameterTuple([self]).clone(prefix, init)[0]

    @check.formerly(_clone_of_1_0, "prefix")
    def clone(self, init: object = "same") -> "Parameter":
        """Return an independent parameter, with these values or filled by the initializer.

        It has the same name, shape and dtype. `init` may be an Initializer, its name or a number.

        >>> Parameter(ops.ones(2), "w").clone("zeros").tolist()
        [0.0, 0.0]
        """
        if isinstance(init, str) and init == "same":
            return self.__deepcopy__({})
        value = _packed_copy(self._initialized(init, self.shape, self.dtype), self)
        return _adopt(type(self), value, vars(self))

    def copy(self) -> "Parameter":
        """Return an independent parameter with the same values."""
        return self.clone()

    def __deepcopy__(self, memo: dict[int, object]) -> "Parameter":
        return _adopt(type(self), _core.clone(_core.stop_gradient(self)), vars(self))

    def __repr__(self) -> str:
        return (
            f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype}, "
            f"requires_grad={self.requires_grad})"
        )

    __str__ = __repr__


# `help` takes the signature of a class from its `__new__`.
functools.update_wrapper(Parameter.__new__, Parameter.__init__, assigned=())


class _Data(Tensor):
    """What `Parameter.data` gives. In MindSpore 1.x that was the Parameter, and had its names."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._owner, name)

    def __deepcopy__(self, memo: dict[int, object]) -> Tensor:
        return _core.clone(self)

    def __reduce__(self) -> tuple[object, ...]:
        return Tensor, (_core.stop_gradient(self),)


class ParameterTuple(tuple[Parameter, ...]):
    """A tuple of parameters with distinct names. As an attribute of a Cell, it registers them.

    A plain tuple or list of parameters registers nothing.

    >>> weights = ms.ParameterTuple(nn.Dense(2, 1).trainable_params())
    >>> [w.name for w in weights.clone("moment", "zeros")]
    ['moment.weight', 'moment.bias']
    """

    def __new__(cls, iterable: Iterable[Parameter]) -> "ParameterTuple":
        members = super().__new__(cls, iterable)
        by_name: dict[str, Parameter] = {}
        for member in members:
            check.typed("ParameterTuple", "each element", member, Parameter)
            named = member.name != PARAMETER_NAME_DEFAULT
            if named and by_name.setdefault(member.name, member) is not member:
                raise ValueError(
                    f"For 'ParameterTuple', names must differ, but got '{member.name}' twice."
                )
        return members

    def clone(self, prefix: str, init: object = "same") -> "ParameterTuple":
        """Return copies named `prefix.name`, with the same values or filled by the initializer."""
        check.typed("ParameterTuple", "prefix", prefix, str)
        copies = [member.clone(init) for member in self]
        for copy in copies:
            copy.name = f"{prefix}.{copy.name}"
        return tuple.__new__(ParameterTuple, copies)

"""The base class of layers and models: how one is called."""

import contextlib
import functools
import textwrap
import types
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.cell_state import called_cells, note_call
from sporeling._autograd.custom import call_with_bprop, in_order
from sporeling._autograd.graph_calls import call_as_graph
from sporeling._autograd.kept_forward import KeptForward
from sporeling._autograd.recomputation import call_recomputed
from sporeling._autograd.recording import Call
from sporeling._autograd.saving import saved_tensors_hooks
from sporeling._autograd.trees import map_arguments, map_tensors
from sporeling.common import dtype as mstype
from sporeling.common._modes import call_selectively
from sporeling.common._types import Operand
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.machinery._cell_errors import has_place, note_place
from sporeling.nn.machinery._cell_state import CellState
from sporeling.parallel._layout import Counts, Layout
from sporeling.parallel._sharding import Plan, Strategy
from sporeling.parallel._splitter import rehearsed, splitter
from sporeling.parallel._weights import LayoutEntry, layout_dict

__all__ = ["Cell"]

_Packed = TypeVar("_Packed")
_Call = Callable[..., Any]
Self = TypeVar("Self", bound="Cell")
_Tree = TypeVar("_Tree")
_Result = TypeVar("_Result", covariant=True)
_PRECISION_FLAGS = {"fp16": mstype.float16, "bf16": mstype.bfloat16, "fp32": mstype.float32}


class _Constructs(Protocol[_Result]):
    @property
    def construct(self) -> Callable[..., _Result]: ...


def cast_floats(dtype: mstype.Type | None, x: Tensor) -> Tensor:
    """Return a floating tensor as `dtype`, and any other as it is."""
    differs = dtype is not None and x.dtype.is_floating_point and x.dtype is not dtype
    return _core.cast(x, dtype) if differs else x


class Cell(CellState, _core.CellBase):
    """A layer or a model. Subclass it, assign Parameters and Cells, and define `construct`.

    Call `super().__init__()` first. An attribute that holds a Parameter or a Cell is registered,
    but a plain list of them is not: use `CellList`. With `auto_prefix`, attaching a Cell renames
    its parameters to their paths, which are their keys in a checkpoint. A new Cell is in evaluation
    mode until `set_train()`. A method `bprop(*inputs, out, dout)` replaces the gradient of
    `construct`.

    >>> class Net(nn.Cell):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.head = nn.Dense(4, 2)
    ...
    ...     def construct(self, x):
    ...         return ops.relu(self.head(x))
    >>> net = Net()
    >>> net(ops.ones((3, 4))).shape
    (3, 2)
    >>> [p.name for p in net.trainable_params()]
    ['head.weight', 'head.bias']
    """

    training = False
    requires_grad = False
    phase = "train"
    param_prefix = ""
    bprop_debug = compiled = False
    cell_type: str | None = None
    parallel_parameter_name_list = ()
    jit_config_dict = types.MappingProxyType[str, Any]({})
    bprop: _Call
    _was_called = False
    _keeps_forward = False
    _kept_forward: KeptForward | None = None
    _precision: mstype.Type | None = None
    _selective_dtype: mstype.Type | None = None
    # True of optimizers, which no lower precision reaches.
    _updates_weights = False
    _recomputed = False
    _was_split = False
    # The fields of the Plan that `shard` was given
    _plan: tuple[Any, ...] | None = None
    _packing: saved_tensors_hooks | None = None
    _dynamic_inputs: tuple[Any, ...] | None = None

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        CellState.__init__(self)
        vars(self).update(_auto_prefix=auto_prefix, _flags={})
        if flags:
            self.add_flags(**flags)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the result. Call the Cell itself, so that its hooks and flags apply."""
        raise AttributeError(f"For '{self.cls_name}', the method 'construct' must be defined.")

    if TYPE_CHECKING:

        def __call__(self: _Constructs[_Result], /, *args: object, **kwargs: object) -> _Result: ...

    def _wrapped_construct(self) -> _Call:
        """Return what a call runs. C++ makes the call, so that tracebacks have no frame for it."""
        if not self._was_called:
            self._was_called = True
            self.check_names_and_refresh_name()
        call: _Call = self.construct
        for wrapper in reversed(self._wrappers()):
            call = functools.partial(wrapper, call)
        return call

    def _wrappers(self) -> list[_Call]:
        """Return what wraps a call, outermost first. Each takes the next and the arguments."""
        has_hooks = self._has_hooks()
        is_plain = not (
            self._keeps_forward
            or has_hooks
            or self._selective_dtype
            or self._recomputed
            or self._packing
            or self._was_split
        )
        if is_plain and self._precision:
            self._calls_directly = False if self._updates_weights else self._precision
        else:
            self._calls_directly = is_plain
        enters_graph = _core.is_graph_mode() and not _core.is_in_graph()
        is_recording = _core.is_recording()
        wrappers = (
            (self._was_split or splitter(), self._call_split),
            (self._keeps_forward and not (is_recording or _core.is_paused()), self._call_and_keep),
            (called_cells or self._keeps_forward, self._call_noted),
            (enters_graph, call_as_graph),
            (has_hooks, self._call_with_hooks),
            (self._selective_dtype, self._call_selectively),
            (self._precision, self._call_in_precision),
            (is_recording and getattr(self, "bprop", None), self._call_with_bprop),
            (self._packing, self._call_packing),
            (self._recomputed, call_recomputed),
        )
        return [wrapper for applies, wrapper in wrappers if applies]

    def _call_split(self, inner: _Call, /, *args: object, **kwargs: object) -> object:
        present = splitter()
        if present and present.is_outside():
            updated = getattr(self, "parameters", ()) if self._updates_weights else None
            return present.run(functools.partial(self._call_split, inner), args, kwargs, updated)
        own = [] if self._updates_weights else [w for _, w in self._own_parameters()]
        if present and (call := present.open):
            self._was_split, self._calls_directly = bool(own), False
            call.is_training |= self.training
            call.meet(own)
        elif cut := next((w.name for w in own if w._cuts), None):
            rule = f"'{cut}' is only this rank's slice, so the call must be split among the ranks"
            remedy = "For one process, load a whole checkpoint into a new network"
            raise RuntimeError(check.rule(self, f"{rule}. {remedy}"))
        if self._plan is None:
            return inner(*args, **kwargs)
        return Plan(*self._plan).call(self.cls_name, self._named_weights(), inner, *args, **kwargs)

    def _named_weights(self) -> Iterator[tuple[str, Parameter]]:
        for path, weight in self.parameters_and_names():
            yield from ((path, weight), (weight.name, weight))

    def _call_and_keep(self, inner: _Call, /, *args: object, **kwargs: object) -> object:
        # Dropped first, so that two forwards are never held at once.
        self._kept_forward = None
        kept = self._kept_forward = KeptForward(Call(inner, args, kwargs), self.trainable_params())
        return kept.recording.value

    def _call_noted(self, inner: _Call, /, *args: object, **kwargs: object) -> object:
        note_call(self)
        return inner(*args, **kwargs)

    def _call_selectively(self, inner: _Call, /, *args: object, **kwargs: object) -> object:
        return call_selectively(self._selective_dtype, inner, *args, **kwargs)

    def _call_in_precision(self, inner: _Call, /, *args: object, **kwargs: object) -> object:
        dtype = None if self._updates_weights else self._precision
        cast = functools.partial(cast_floats, dtype)
        args = map_arguments(cast, args)
        kwargs = {name: map_arguments(cast, value) for name, value in kwargs.items()}
        return _core.call_autocast(lambda: inner(*args, **kwargs), dtype, False)

    def _call_packing(self, call: _Call, /, *args: object, **kwargs: object) -> object:
        with self._packing or contextlib.nullcontext():
            return call(*args, **kwargs)

    def _call_with_bprop(self, inner: _Call, /, *args: object, **kwargs: object) -> object:
        weights = getattr(self, "internal_params", None) or self.trainable_params()
        given = in_order(self.construct, args, kwargs)
        forward = functools.partial(inner, *args, **kwargs)
        return call_with_bprop(self.cls_name, forward, self.bprop, given, weights)

    def _explain(
        self, error: Exception, args: tuple[object, ...], kwargs: dict[str, object] | None = None
    ) -> None:
        """Make an error that leaves this Cell's call name the argument and the layer at fault."""
        if isinstance(error, AttributeError) and not has_place(error):
            try:
                check.blame_argument(self, self.construct, error, args, kwargs or {})
            except TypeError as clearer:
                note_place(clearer, self)
                raise
        note_place(error, self)

    def __bool__(self) -> bool:
        # Even with a `__len__` of 0, since `if self.shortcut:` asks whether there is a Cell.
        return True

    def _cast(self, x: Operand, dtype: mstype.Type) -> Tensor:
        """Return a tensor or a number as `dtype`. Cells of MindSpore 1.x inherit this operator."""
        return _core.cast(x, dtype) if isinstance(x, Tensor) else Tensor(x, dtype)

    # Declared as an attribute, since many subclasses assign `ops.Cast()` to it.
    cast: Callable[..., Tensor] = _cast

    def cast_inputs(self, inputs: _Tree, dst_type: mstype.Type) -> _Tree:
        """Return `inputs` with its floating tensors cast to `dst_type`."""
        return map_tensors(functools.partial(cast_floats, dst_type), inputs)

    @property
    def cls_name(self) -> str:
        """The name of the class."""
        return type(self).__name__

    def add_flags(self: Self, **flags: object) -> Self:
        """Store each flag as an attribute of this Cell alone, and return the Cell.

        `fp16=True`, `bf16=True` and `fp32=True` also set the precision of its calls, as `to_float`
        does.

        >>> net = nn.ReLU().add_flags(stage=2)
        >>> net.get_flags()
        {'stage': 2}
        """
        vars(self).update(flags, _flags={**self.get_flags(), **flags})
        for name, dtype in _PRECISION_FLAGS.items():
            if name in flags and (flags[name] or self._precision is dtype):
                self._precision = dtype if flags[name] else None
                self._calls_directly = False
        return self

    def add_flags_recursive(self: Self, **flags: object) -> Self:
        """Call `add_flags` on this Cell and all those below it, and return the Cell.

        >>> net = nn.SequentialCell(nn.ReLU(), nn.Tanh()).add_flags_recursive(stage=2)
        >>> net[1].stage
        2
        """
        self.add_flags(**flags)
        for cell in self.cells():
            cell.add_flags_recursive(**flags)
        return self

    def get_flags(self) -> dict[str, Any]:
        """Return the flags that `add_flags` has stored."""
        return vars(self).get("_flags", {})

    def set_train(self: Self, mode: bool = True) -> Self:
        """Put this Cell and all those below it in training or evaluation mode, and return it.

        The mode is the attribute `training`, which layers such as Dropout and BatchNorm2d read. It
        starts as False, and has no effect on which parameters get gradients.

        >>> net = nn.SequentialCell(nn.Dropout(p=0.5)).set_train()
        >>> net[0].training
        True
        >>> net.set_train(False)(ops.ones(3)).tolist()
        [1.0, 1.0, 1.0]
        """
        self.phase = "train" if mode else "predict"
        return self.add_flags_recursive(training=mode)

    def to_float(self: Self, dst_type: mstype.Type) -> Self:
        """Make the ops here and below compute in `dst_type`, and return the Cell.

        `dst_type` is float16, bfloat16 or float32. Floating inputs are cast to it, and the result
        is not cast back. Parameters keep their own dtype. To keep one layer in float32, call this
        on it afterwards.

        >>> net = nn.Dense(4, 2).to_float(ms.float16)
        >>> print(net(ops.ones((1, 4))).dtype, net.weight.dtype)
        Float16 Float32
        """
        check.one_of(self, "dst_type", dst_type, list(_PRECISION_FLAGS.values()))
        return self.add_flags_recursive(**{n: t is dst_type for n, t in _PRECISION_FLAGS.items()})

    def set_grad(self: Self, requires_grad: bool = True) -> Self:
        """Record each call, so that a gradient call on the same inputs need not run it again.

        Returns the Cell. Gradients need no such call, and `set_grad(False)` freezes nothing: for
        that, set `requires_grad` on the parameters.

        >>> net = nn.ReLU().set_grad()
        >>> x = Tensor([-1.0, 2.0])
        >>> y = net(x)
        >>> ops.GradOperation()(net)(x).tolist()
        [0.0, 1.0]
        """
        self.requires_grad = self._keeps_forward = requires_grad
        self._kept_forward = None
        self._calls_directly = False
        return self

    def recompute(self, mode: bool = True, **options: object) -> None:
        """Keep no inner value for the gradient, which then runs this Cell's operators again."""
        self._recomputed = check.typed(self, "mode", mode, bool)
        self._calls_directly = False

    def register_saved_tensors_hooks(
        self, pack_hook: Callable[[Tensor], _Packed], unpack_hook: Callable[[_Packed], Tensor]
    ) -> None:
        """Run each call of this Cell under `saved_tensors_hooks`.

        >>> net, kept = nn.Dense(3, 2), []
        >>> net.register_saved_tensors_hooks(lambda x: kept.append(x.shape) or x, lambda x: x)
        >>> _ = ms.grad(net, None, net.weight)(ops.ones((4, 3)))
        >>> kept
        [(4, 3)]
        """
        self._packing = saved_tensors_hooks(pack_hook, unpack_hook)
        self._calls_directly = False

    def apply(self: Self, fn: Callable[["Cell"], object]) -> Self:
        """Call `fn` on each Cell below this one, children first, then on this one. Return it."""
        for cell in self.cells():
            cell.apply(fn)
        fn(self)
        return self

    def set_inputs(self, *inputs: object, **kwargs: object) -> None:
        """Note which axes of the inputs `export` is to leave open. Calls take any shape anyway."""
        self._dynamic_inputs = (*inputs, *kwargs.values())

    def get_inputs(self) -> tuple[Any, ...] | None:
        """Return what `set_inputs` was given."""
        return self._dynamic_inputs

    def shard(
        self: Self,
        in_strategy: Strategy | None,
        out_strategy: Strategy | None = None,
        parameter_plan: Mapping[str, Counts | Layout] | None = None,
    ) -> Self:
        """Cut the inputs, outputs and named parameters among ranks, as `ms.shard` does. Return it.

        >>> net = nn.Dense(4, 8).shard(((1, 1),), parameter_plan={"weight": (2, 1)})
        >>> net(ops.ones((3, 4))).shape
        (3, 8)
        """
        self._plan = tuple(Plan.of(in_strategy, out_strategy, parameter_plan))
        return self

    def compile(self: Self, *args: object, **kwargs: object) -> Self:
        """Cut the parameters of a split model as a call with these inputs would. Return the Cell.

        That runs the call, and undoes what it wrote to Parameters. Otherwise it does nothing.

        >>> nn.Dense(2, 1).compile(ops.ones((3, 2))).weight.shape
        (1, 2)
        """
        if (present := splitter()) and present.is_outside():
            present.call(functools.partial(rehearsed, self), *args, **kwargs)
        return self

    @property
    def parameter_layout_dict(self) -> dict[str, LayoutEntry]:
        """The device matrix, tensor map and slice's shape of each parameter of a split model.

        >>> nn.Dense(2, 1).parameter_layout_dict
        {}
        """
        return vars(self).get("_layouts") or layout_dict(self.get_parameters())

    @parameter_layout_dict.setter
    def parameter_layout_dict(self, layouts: dict[str, LayoutEntry]) -> None:
        self._layouts = layouts

    def compile_and_run(self, *args: object, **kwargs: object) -> Any:
        """Call the Cell."""
        return self(*args, **kwargs)

    def _compiler_hint(self: Self, *args: object, **kwargs: object) -> Self:
        """Return the Cell: this only guides MindSpore's graph compiler."""
        return self

    set_jit_config = set_auto_parallel = set_data_parallel = _compiler_hint
    set_broadcast_flag = set_comm_fusion = _compiler_hint
    exec_checkpoint_graph = offload = remove_redundant_parameters = _compiler_hint

    def set_boost(self: Self, boost_type: str) -> Self:
        """Store the flag 'less_bn', and return the Cell. Every batch norm still runs."""
        return self.add_flags(**{check.one_of(self, "boost_type", boost_type, ["less_bn"]): True})

    def update_cell_type(self, cell_type: str | None) -> None:
        """Set the label `cell_type`."""
        self.cell_type = cell_type

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept_forward": None}

    def extend_repr(self) -> str:
        """Return the settings that `repr` shows."""
        return ""

    def __repr__(self) -> str:
        children = [f"({name}): {cell!r}" for name, cell in self._children()]
        if not children:
            return f"{self.cls_name}({self.extend_repr()})"
        lines = "\n".join(filter(None, [self.extend_repr(), *children]))
        return f"{self.cls_name}(\n{textwrap.indent(lines, '  ')}\n)"

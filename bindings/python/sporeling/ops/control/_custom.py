"""Operators that a program writes as a function of NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import DTypeLike, Outputs
from sporeling.common.tensor import Tensor
from sporeling.ops.primitive import Primitive

__all__ = ["Custom", "CustomRegOp", "DataType", "custom_info_register"]

_Function = TypeVar("_Function", bound=Callable[..., object])
_Shape = Sequence[int]
_Shapes = _Shape | Sequence[_Shape]
_DTypes = DTypeLike | Sequence[DTypeLike]
_Info = dict[str, object]
_KINDS = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex", "BOOL": "bool"}
_FORMATS = {
    "None": "", "Default": "DefaultFormat", "5HD": "NC1HWC0", "FracZ": "FRACTAL_Z",
    "FracNZ": "FRACTAL_NZ", "NCHW": "NCHW", "NHWC": "NHWC", "NCDHW": "NCDHW", "NDHWC": "NDHWC",
}  # fmt: skip


class Custom(Primitive):
    """An operator that calls `func` with its inputs as arrays, and makes tensors of the results.

    `out_shape` and `out_dtype` describe the result or each result, and may be functions of the
    inputs' shapes and dtypes. The shapes are checked, and the results are cast to the dtypes.
    `bprop(*inputs, out, dout)` works on tensors, and returns the gradient of each input.

    An operator with another `func_type` needs a compiler: it can be made, and raises when called.

    >>> sine = ops.Custom(np.sin, bprop=lambda x, out, dout: (dout * x.cos(),))
    >>> print(*ms.value_and_grad(sine)(Tensor([0.0])))
    [0.] [1.]
    """

    def __init__(
        self,
        func: Callable[..., object] | str,
        out_shape: _Shapes | Callable[..., _Shapes] | None = None,
        out_dtype: _DTypes | Callable[..., _DTypes] | None = None,
        func_type: str = "pyfunc",
        bprop: Callable[..., object] | None = None,
        reg_info: _Info | Sequence[_Info] | str | None = None,
    ) -> None:
        super().__init__("Custom")
        kinds = "pyfunc aot hybrid akg tbe aicpu julia internal".split()
        self.func_type = check.one_of(self, "func_type", func_type, kinds)
        self.func = check.function(self, "func", func) if func_type == "pyfunc" else func
        self.bprop = bprop if bprop is None else check.function(self, "bprop", bprop)
        self.out_shape, self.out_dtype, self.reg_info = out_shape, out_dtype, reg_info

    def _no_gradient(self, *args: object) -> NoReturn:
        raise NotImplementedError(check.rule(self, "a gradient needs a 'bprop', but got None"))

    def get_bprop(self) -> Callable[..., object]:
        """Return the function that gives the gradients."""
        return self.bprop or self._no_gradient

    def _compute(self, *args: object, **kwargs: object) -> Outputs:
        if self.func_type != "pyfunc" or isinstance(self.func, str):
            rule = f"only the 'func_type' 'pyfunc' can run, but got {self.func_type!r}"
            raise NotImplementedError(check.rule(self, rule))
        arrays = [_core.stop_gradient(x).asnumpy() if isinstance(x, Tensor) else x for x in args]
        result = self.func(*arrays, **kwargs)
        several = isinstance(result, tuple | list)
        results = result if isinstance(result, tuple | list) else [result]

        def declared(name: str, given: object, fact: str) -> Sequence[object]:
            if callable(given) and not isinstance(given, type):
                given = given(*(getattr(x, fact, x) for x in args))
            each = given if several and isinstance(given, tuple | list) else [given] * len(results)
            check.one_of(self, f"the length of '{name}'", len(each), [len(results)])
            return each

        device = next((x.device for x in args if isinstance(x, Tensor)), None)
        dtypes = declared("out_dtype", self.out_dtype, "dtype")
        outputs = [Tensor(y, t, device=device) for y, t in zip(results, dtypes, strict=True)]  # type: ignore[arg-type]
        for y, shape in zip(outputs, declared("out_shape", self.out_shape, "shape"), strict=True):
            # A size below 0 is one that only the values decide.
            if isinstance(shape, tuple | list) and (
                len(shape) != y.ndim
                or any(0 <= n != m for n, m in zip(shape, y.shape, strict=True))
            ):
                rule = f"'out_shape' says {tuple(shape)}, but 'func' returned {y.shape}"
                raise ValueError(check.rule(self, rule))
        return tuple(outputs) if several else outputs[0]


class _Pairs(type):
    def __getattr__(cls, name: str) -> tuple[str, str]:
        dtype, _, form = name.partition("_")
        kind = dtype.rstrip("0123456789")
        if form not in _FORMATS or kind not in (*_KINDS, "None"):
            raise AttributeError(f"'DataType' has no attribute '{name}'")
        return _KINDS.get(kind, "") + dtype.removeprefix(kind), _FORMATS[form]


class DataType(metaclass=_Pairs):
    """The pairs of a dtype and a format that `CustomRegOp` takes.

    >>> ops.DataType.F32_Default
    ('float32', 'DefaultFormat')
    """


class CustomRegOp:
    """Describes an operator for `Custom`. A Python function takes any dtype, so this is only kept.

    >>> ops.CustomRegOp().input(0, "x").output(0, "y").target("CPU").get_op_info()["inputs"]
    [{'index': 0, 'name': 'x', 'paramType': 'required'}]
    """

    def __init__(self, op_name: str = "Custom") -> None:
        self._facts: _Info = {"op_name": op_name, "fusion_type": ""}
        self._lists: dict[str, list[object]] = {
            key: [] for key in ("inputs", "outputs", "attr", "dtype_format")
        }

    def _add(self, key: str, entry: object) -> "CustomRegOp":
        self._lists[key].append(entry)
        return self

    def input(
        self,
        index: int | None = None,
        name: str | None = None,
        param_type: str = "required",
        **kwargs: object,
    ) -> "CustomRegOp":
        """Add an input, and return the description."""
        return self._add("inputs", {"index": index, "name": name, "paramType": param_type} | kwargs)

    def output(
        self,
        index: int | None = None,
        name: str | None = None,
        param_type: str = "required",
        **kwargs: object,
    ) -> "CustomRegOp":
        """Add an output, and return the description."""
        return self._add(
            "outputs", {"index": index, "name": name, "paramType": param_type} | kwargs
        )

    def attr(
        self,
        name: str | None = None,
        param_type: str | None = None,
        value_type: str | None = None,
        default_value: str | None = None,
        **kwargs: object,
    ) -> "CustomRegOp":
        """Add an attribute, and return the description."""
        entry = {"name": name, "paramType": param_type, "type": value_type}
        return self._add("attr", entry | {"defaultValue": default_value} | kwargs)

    def dtype_format(self, *args: tuple[str, str]) -> "CustomRegOp":
        """Add a choice of a `DataType` for each input and output, and return the description."""
        return self._add("dtype_format", args)

    def target(self, target: str | None = None) -> "CustomRegOp":
        """Name the device, and return the description."""
        self._facts["target"] = target
        return self

    def get_op_info(self) -> _Info:
        """Return the description as a dict."""
        return self._facts | self._lists


def custom_info_register(*reg_info: _Info | str) -> Callable[[_Function], _Function]:
    """Decorate a function for `Custom`, which then keeps these descriptions as `reg_info`.

    >>> ops.custom_info_register({"op_name": "twice"})(lambda x: 2 * x).reg_info
    ({'op_name': 'twice'},)
    """

    def keep(function: _Function) -> _Function:
        vars(function)["reg_info"] = reg_info
        return function

    return keep

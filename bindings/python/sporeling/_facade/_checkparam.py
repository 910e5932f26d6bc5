"""MindSpore's argument checks, which model code calls. `Validator` and `Rel` are their 1.x homes.

Each returns the value that it accepted.
"""

import functools
import math
import operator
import re
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from sporeling import _arguments
from sporeling.common import dtype as mstype

EQ, NE, LT, LE, GT, GE, INC_NEITHER, INC_LEFT, INC_RIGHT, INC_BOTH, IN, NOT_IN = range(1, 13)

_RELATIONS: dict[int, tuple[str, Callable[[Any, Any], bool]]] = {
    EQ: ("equal to", operator.eq),
    NE: ("other than", operator.ne),
    LT: ("below", operator.lt),
    LE: ("at most", operator.le),
    GT: ("above", operator.gt),
    GE: ("at least", operator.ge),
    IN: ("one of", lambda value, choices: value in choices),
    NOT_IN: ("none of", lambda value, choices: value not in choices),
}
_BOUNDS = {INC_NEITHER: (GT, LT), INC_LEFT: (GE, LT), INC_RIGHT: (GT, LE), INC_BOTH: (GE, LE)}
_SIGNS = {"positive": GT, "negative": LT, "non_positive": LE, "non_negative": GE}

_T = TypeVar("_T")
_N = TypeVar("_N", bound=float)
_Name = str | None
_Classes = type | Sequence[type]
_DTypes = mstype.Type | Sequence[mstype.Type]


def _error(kind: type[Exception], value: object, wanted: str, name: _Name, op: _Name) -> Exception:
    rule = f"'{name or 'the value'}' must be {wanted}, but got {value!r}"
    return kind(_arguments.rule(op, rule) if op else f"{rule}.")


def check(
    arg_name: _Name,
    arg_value: _T,
    value_name: str,
    value: object,
    rel: int = EQ,
    prim_name: _Name = None,
    excp_cls: type[Exception] = ValueError,
) -> _T:
    """Require the relation `rel` between `arg_value` and `value`."""
    wording, holds = _RELATIONS[rel]
    if not holds(arg_value, value):
        wanted = " ".join(filter(None, [wording, value_name, str(value)]))
        raise _error(excp_cls, arg_value, wanted, arg_name, prim_name)
    return arg_value


def check_number(
    arg_name: _Name, arg_value: _T, value: object, rel: int, prim_name: _Name = None
) -> _T:
    """Require the relation `rel` between two numbers."""
    return check(arg_name, arg_value, "", value, rel, prim_name)


def check_value_type(
    arg_name: _Name, arg_value: _T, valid_types: _Classes, prim_name: _Name = None
) -> _T:
    """Require an instance of one of `valid_types`. A bool does not count as an int."""
    types = tuple(valid_types) if isinstance(valid_types, Sequence) else (valid_types,)
    if not isinstance(arg_value, types) or (isinstance(arg_value, bool) and bool not in types):
        wanted = " or ".join(kind.__name__ for kind in types)
        raise _error(TypeError, arg_value, wanted, arg_name, prim_name)
    return arg_value


def check_isinstance(arg_name: str, arg_value: _T, classes: type | tuple[type, ...]) -> _T:
    """Require an instance of `classes`, with a ValueError."""
    if not isinstance(arg_value, classes):
        raise _error(ValueError, arg_value, f"an instance of {classes}", arg_name, None)
    return arg_value


def check_is_number(
    arg_value: _N, arg_type: type, arg_name: _Name = None, prim_name: _Name = None
) -> _N:
    """Require a finite number of the class `arg_type`."""
    if not math.isfinite(check_value_type(arg_name, arg_value, arg_type, prim_name)):
        raise _error(ValueError, arg_value, "finite", arg_name, prim_name)
    return arg_value


def _check_range(
    arg_value: _N,
    lower_limit: float,
    upper_limit: float,
    rel: int,
    value_type: type,
    arg_name: _Name = None,
    prim_name: _Name = None,
) -> _N:
    """Require a number between two limits, which `rel` includes or not."""
    check_value_type(arg_name, arg_value, (int, value_type), prim_name)
    for limit, relation in zip((lower_limit, upper_limit), _BOUNDS[rel], strict=True):
        check_number(arg_name, arg_value, limit, relation, prim_name)
    return arg_value


def _checks_for(kind: type) -> dict[str, Callable[..., object]]:
    """Return the checks of ints or of floats, by their names."""

    def is_kind(arg_value: _N, arg_name: _Name = None, prim_name: _Name = None) -> _N:
        return check_is_number(arg_value, kind, arg_name, prim_name)

    def related(
        arg_value: _N, value: float, rel: int, arg_name: _Name = None, prim_name: _Name = None
    ) -> _N:
        is_kind(arg_value, arg_name, prim_name)
        return check_number(arg_name, arg_value, value, rel, prim_name)

    def in_range(
        arg_value: _N, lower_limit: float, upper_limit: float, rel: int, *names: _Name, **kw: _Name
    ) -> _N:
        return _check_range(arg_value, lower_limit, upper_limit, rel, kind, *names, **kw)

    def signed(rel: int, arg_value: _N, arg_name: _Name = None, prim_name: _Name = None) -> _N:
        return related(arg_value, 0, rel, arg_name, prim_name)

    def all_signed(rel: int, sequence: Sequence[_N], *names: _Name, **kw: _Name) -> Sequence[_N]:
        for item in sequence:
            signed(rel, item, *names, **kw)
        return sequence

    name = kind.__name__
    checks: dict[str, Callable[..., object]] = {f"is_{name}": is_kind, name: related}
    checks[f"{name}_range"] = _name_first(in_range, int) if kind is int else in_range
    for sign, rel in _SIGNS.items():
        checks[f"{sign}_{name}"] = checks[f"{name}_{sign}"] = functools.partial(signed, rel)
        checks[f"{sign}_{name}_sequence"] = functools.partial(all_signed, rel)
    return {f"check_{what}": function for what, function in checks.items()}


def _name_first(current: Callable[..., object], kind: type) -> Callable[..., object]:
    """Also serve MindSpore 1.0, whose checks of ranges took the argument's name first."""

    @functools.wraps(current)
    def either(*args: Any, **kwargs: _Name) -> object:
        if len(args) > 1 and isinstance(args[0], str) and isinstance(args[1], int | float):
            name, value, low, high, rel, *prim_name = args
            return _check_range(value, low, high, rel, kind, name, *prim_name, **kwargs)
        return current(*args, **kwargs)

    return either


# check_positive_int, check_int_positive, check_float_range and the like.
globals().update(_checks_for(int), **_checks_for(float))
check_number_range = _name_first(_check_range, float)


def check_integer(
    arg_name: _Name, arg_value: _T, value: int, rel: int, prim_name: _Name = None
) -> _T:
    """Require an int in the relation `rel` to `value`."""
    check_value_type(arg_name, arg_value, int, prim_name)
    return check_number(arg_name, arg_value, value, rel, prim_name)


def check_equal_int(
    arg_value: _T, value: int, arg_name: _Name = None, prim_name: _Name = None
) -> _T:
    """Require the int `value`."""
    return check_integer(arg_name, arg_value, value, EQ, prim_name)


def check_bool(arg_value: _T, arg_name: _Name = None, prim_name: _Name = None) -> _T:
    """Require a bool."""
    return check_value_type(arg_name, arg_value, bool, prim_name)


def check_string(
    arg_value: str, valid_values: Collection[str], arg_name: _Name = None, prim_name: _Name = None
) -> str:
    """Require one of the strings."""
    if isinstance(valid_values, str) and isinstance(arg_name, list | tuple):
        # MindSpore 1.0 took the argument's name first.
        arg_name, arg_value, valid_values = arg_value, valid_values, arg_name
    return check_number(arg_name, arg_value, list(valid_values), IN, prim_name)


def check_str_by_regular(
    target: str, reg: str | None = None, flag: int = re.ASCII, prim_name: _Name = None
) -> bool:
    """Require a match of `reg`: by default, a word that may go on with digits, `_` and dots."""
    pattern = reg or r"^\w+[\w.]*$"
    if re.match(pattern, target, flag) is None:
        raise _error(ValueError, target, f"a match of {pattern}", None, prim_name)
    return True


def check_element_type_of_iterable(
    arg_name: str, arg_value: Sequence[object], valid_types: _Classes, prim_name: _Name = None
) -> None:
    """Require a list or tuple of instances of `valid_types`."""
    for item in check_value_type(arg_name, arg_value, [list, tuple], prim_name):
        check_value_type(arg_name, item, valid_types, prim_name)


def check_axis_in_range(axis: int, ndim: int) -> int:
    """Return an axis of a tensor of rank `ndim`, counted from the front."""
    return int(_check_range(axis, -ndim, ndim, INC_LEFT, int, "axis") % ndim)


def check_subclass(
    arg_name: str,
    type_: Any,
    template_types: _DTypes,
    prim_name: _Name = None,
    addition_error_info: _Name = None,
) -> mstype.Type:
    """Require a dtype that is a case of one of `template_types`."""
    templates = template_types if isinstance(template_types, Sequence) else [template_types]
    if not any(mstype.issubclass_(type_, template) for template in templates):
        raise _error(TypeError, type_, f"one of {list(templates)}", arg_name, prim_name)
    return type_


def check_type_name(
    arg_name: str, arg_type: mstype.Type, valid_types: _DTypes, prim_name: _Name = None
) -> mstype.Type:
    """Require one of the dtypes, or a tensor type with such elements."""
    dtype = arg_type.element_type() if isinstance(arg_type, mstype.TensorType) else arg_type
    return check_subclass(arg_name, dtype, valid_types, prim_name)


def check_types_same_and_valid(
    args: dict[str, mstype.Type], valid_values: _DTypes, prim_name: _Name = None
) -> None:
    """Require that the dtypes in `args` are valid and equal."""
    dtypes = {check_type_name(name, dtype, valid_values, prim_name) for name, dtype in args.items()}
    if len(dtypes) > 1:
        raise _error(TypeError, list(args.values()), "of one dtype", ", ".join(args), prim_name)


check_tensor_dtype_valid = check_type_name
check_tensors_dtypes_same_and_valid = check_tensor_type_same = check_types_same_and_valid
check_scalar_or_tensor_types_same = check_types_same_and_valid
check_type = check_value_type


def _expand_tuple(n_dimensions: int) -> Callable[[int | tuple[int, ...]], tuple[int, ...]]:
    def expand(m: int | tuple[int, ...]) -> tuple[int, ...]:
        values = m if isinstance(m, tuple) else (m,) * n_dimensions
        if len(values) != n_dimensions:
            raise _error(TypeError, m, f"an int or {n_dimensions} ints", None, None)
        return tuple(check_value_type(None, value, int) for value in values)

    return expand


def _check_3d_int_or_tuple(
    arg_name: str,
    arg_value: int | tuple[int, ...],
    prim_name: _Name,
    allow_five: bool = False,
    ret_five: bool = False,
    greater_zero: bool = True,
) -> tuple[int, ...]:
    """Return three sizes from one or three, and with `ret_five` two ones in front."""
    if allow_five and isinstance(arg_value, tuple) and len(arg_value) == 5:
        arg_value = arg_value[2:]
    sizes = triple(arg_value)
    check_number(arg_name, min(sizes), 0, GT if greater_zero else GE, prim_name)
    return (1, 1, *sizes) if ret_five else sizes


def check_float_legal_value(arg_name: str, arg_value: _N, prim_name: _Name = None) -> _N:
    """Require a finite float."""
    return check_is_number(arg_value, float, arg_name, prim_name)


def check_float_positive(arg_name: str, arg_value: _N, prim_name: _Name = None) -> _N:
    """Require a finite float above 0."""
    value = check_float_legal_value(arg_name, arg_value, prim_name)
    return check_number(arg_name, value, 0, GT, prim_name)


once, twice, triple = map(_expand_tuple, (1, 2, 3))

Validator = ParamValidator = Rel = sys.modules[__name__]

"""MindSpore's argument checks, which model code calls. `Validator` and `Rel` are their 1.x homes.

Each returns the value that it accepted.
"""

import functools
import math
import operator
import re
import sys
from collections.abc import Callable
from typing import Any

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

_Name = str | None


def _error(
    kind: type[Exception], value: Any, wanted: str, arg_name: _Name, prim_name: _Name
) -> Exception:
    rule = f"'{arg_name or 'the value'}' must be {wanted}, but got {value!r}"
    return kind(_arguments.rule(prim_name, rule) if prim_name else f"{rule}.")


def check(
    arg_name: str,
    arg_value: Any,
    value_name: str,
    value: Any,
    rel: int = EQ,
    prim_name: _Name = None,
    excp_cls: type[Exception] = ValueError,
) -> Any:
    """Require the relation `rel` between `arg_value` and `value`."""
    wording, holds = _RELATIONS[rel]
    if not holds(arg_value, value):
        wanted = " ".join(filter(None, [wording, value_name, str(value)]))
        raise _error(excp_cls, arg_value, wanted, arg_name, prim_name)
    return arg_value


def check_number(
    arg_name: Any, arg_value: Any, value: Any, rel: int, prim_name: _Name = None
) -> Any:
    """Require the relation `rel` between two numbers."""
    return check(arg_name, arg_value, "", value, rel, prim_name)


def check_value_type(
    arg_name: Any, arg_value: Any, valid_types: Any, prim_name: _Name = None
) -> Any:
    """Require an instance of one of `valid_types`. A bool does not count as an int."""
    types = tuple(valid_types) if isinstance(valid_types, list | tuple) else (valid_types,)
    if not isinstance(arg_value, types) or (isinstance(arg_value, bool) and bool not in types):
        wanted = " or ".join(kind.__name__ for kind in types)
        raise _error(TypeError, arg_value, wanted, arg_name, prim_name)
    return arg_value


def check_isinstance(arg_name: str, arg_value: Any, classes: Any) -> Any:
    """Require an instance of `classes`, with a ValueError."""
    if not isinstance(arg_value, classes):
        raise _error(ValueError, arg_value, f"an instance of {classes}", arg_name, None)
    return arg_value


def check_is_number(
    arg_value: Any, arg_type: Any, arg_name: _Name = None, prim_name: _Name = None
) -> Any:
    """Require a finite number of the class `arg_type`."""
    if not math.isfinite(check_value_type(arg_name, arg_value, arg_type, prim_name)):
        raise _error(ValueError, arg_value, "finite", arg_name, prim_name)
    return arg_value


def check_number_range(
    arg_value: Any,
    lower_limit: Any,
    upper_limit: Any,
    rel: int,
    value_type: Any,
    arg_name: _Name = None,
    prim_name: _Name = None,
) -> Any:
    """Require a number between two limits, which `rel` includes or not."""
    check_value_type(arg_name, arg_value, (int, value_type), prim_name)
    for limit, relation in zip((lower_limit, upper_limit), _BOUNDS[rel], strict=True):
        check_number(arg_name, arg_value, limit, relation, prim_name)
    return arg_value


def _checks_for(kind: type) -> dict[str, Callable[..., Any]]:
    """Return the checks of ints or of floats, by their names."""

    def is_kind(arg_value: Any, arg_name: _Name = None, prim_name: _Name = None) -> Any:
        return check_is_number(arg_value, kind, arg_name, prim_name)

    def related(
        arg_value: Any, value: Any, rel: int, arg_name: _Name = None, prim_name: _Name = None
    ) -> Any:
        return check_number(
            arg_name, is_kind(arg_value, arg_name, prim_name), value, rel, prim_name
        )

    def in_range(
        arg_value: Any,
        lower_limit: Any,
        upper_limit: Any,
        rel: int,
        arg_name: _Name = None,
        prim_name: _Name = None,
    ) -> Any:
        return check_number_range(
            arg_value, lower_limit, upper_limit, rel, kind, arg_name, prim_name
        )

    def signed(rel: int, arg_value: Any, arg_name: _Name = None, prim_name: _Name = None) -> Any:
        return related(arg_value, 0, rel, arg_name, prim_name)

    def all_signed(rel: int, sequence: Any, arg_name: _Name = None, prim_name: _Name = None) -> Any:
        for item in sequence:
            signed(rel, item, arg_name, prim_name)
        return sequence

    name = kind.__name__
    checks: dict[str, Callable[..., Any]] = {
        f"check_is_{name}": is_kind,
        f"check_{name}": related,
        f"check_{name}_range": in_range,
    }
    for sign, rel in {
        "positive": GT,
        "negative": LT,
        "non_positive": LE,
        "non_negative": GE,
    }.items():
        checks[f"check_{sign}_{name}"] = checks[f"check_{name}_{sign}"] = functools.partial(
            signed, rel
        )
        checks[f"check_{sign}_{name}_sequence"] = functools.partial(all_signed, rel)
    return checks


# check_positive_int, check_int_positive, check_float_range and the like.
globals().update(_checks_for(int), **_checks_for(float))


def check_integer(
    arg_name: Any, arg_value: Any, value: int, rel: int, prim_name: _Name = None
) -> Any:
    """Require an int in the relation `rel` to `value`."""
    return check_number(
        arg_name, check_value_type(arg_name, arg_value, int, prim_name), value, rel, prim_name
    )


def check_equal_int(
    arg_value: Any, value: int, arg_name: _Name = None, prim_name: _Name = None
) -> Any:
    """Require the int `value`."""
    return check_integer(arg_name, arg_value, value, EQ, prim_name)


def check_bool(arg_value: Any, arg_name: _Name = None, prim_name: _Name = None) -> Any:
    """Require a bool."""
    return check_value_type(arg_name, arg_value, bool, prim_name)


def check_string(
    arg_value: Any, valid_values: Any, arg_name: Any = None, prim_name: _Name = None
) -> Any:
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
    arg_name: str, arg_value: Any, valid_types: Any, prim_name: _Name = None
) -> None:
    """Require a list or tuple of instances of `valid_types`."""
    for item in check_value_type(arg_name, arg_value, [list, tuple], prim_name):
        check_value_type(arg_name, item, valid_types, prim_name)


def check_axis_in_range(axis: int, ndim: int) -> int:
    """Return an axis of a tensor of rank `ndim`, counted from the front."""
    return int(check_number_range(axis, -ndim, ndim, INC_LEFT, int, "axis") % ndim)


def check_subclass(
    arg_name: str,
    type_: Any,
    template_types: Any,
    prim_name: _Name = None,
    addition_error_info: _Name = None,
) -> Any:
    """Require a dtype that is a case of one of `template_types`."""
    templates = template_types if isinstance(template_types, list | tuple) else [template_types]
    if not any(mstype.issubclass_(type_, template) for template in templates):
        raise _error(TypeError, type_, f"one of {list(templates)}", arg_name, prim_name)
    return type_


def _element_type(dtype: Any) -> Any:
    return dtype.element_type() if isinstance(dtype, mstype.TensorType) else dtype


def check_type_name(arg_name: str, arg_type: Any, valid_types: Any, prim_name: _Name = None) -> Any:
    """Require one of the dtypes, or a tensor type with such elements."""
    return check_subclass(arg_name, _element_type(arg_type), valid_types, prim_name)


def check_types_same_and_valid(
    args: dict[str, Any], valid_values: Any, prim_name: _Name = None
) -> None:
    """Require that the dtypes in `args` are valid and equal."""
    if (
        len({check_type_name(name, dtype, valid_values, prim_name) for name, dtype in args.items()})
        > 1
    ):
        raise _error(TypeError, list(args.values()), "of one dtype", ", ".join(args), prim_name)


check_tensor_dtype_valid = check_type_name
check_tensors_dtypes_same_and_valid = check_tensor_type_same = check_types_same_and_valid
check_scalar_or_tensor_types_same = check_types_same_and_valid
check_type = check_value_type


def _expand_tuple(n_dimensions: int) -> Callable[[Any], tuple[int, ...]]:
    def expand(m: Any) -> tuple[int, ...]:
        values = m if isinstance(m, tuple) else (m,) * n_dimensions
        if len(values) != n_dimensions:
            raise _error(TypeError, m, f"an int or {n_dimensions} ints", None, None)
        return tuple(check_value_type(None, value, int) for value in values)

    return expand


def _check_3d_int_or_tuple(
    arg_name: str,
    arg_value: Any,
    prim_name: _Name,
    allow_five: bool = False,
    ret_five: bool = False,
    greater_zero: bool = True,
) -> tuple[int, ...]:
    """Return three sizes from one or three, and with `ret_five` two ones in front."""
    has_five = allow_five and isinstance(arg_value, tuple) and len(arg_value) == 5
    sizes = triple(arg_value[2:] if has_five else arg_value)
    check_number(arg_name, min(sizes), 0, GT if greater_zero else GE, prim_name)
    return (1, 1, *sizes) if ret_five else sizes


def _name_first(current: Callable[..., Any], older: Callable[..., Any]) -> Callable[..., Any]:
    """Also serve MindSpore 1.0, whose checks of numbers took the argument's name first."""

    @functools.wraps(current)
    def either(*args: Any, **kwargs: Any) -> Any:
        is_older = len(args) > 1 and isinstance(args[0], str) and isinstance(args[1], int | float)
        return (older if is_older else current)(*args, **kwargs)

    return either


def _in_range_of_1_0(kind: type, name: str, value: Any, *rest: Any) -> Any:
    low, high, rel, *prim_name = rest
    return check_number_range(value, low, high, rel, kind, name, *prim_name)


def check_float_legal_value(arg_name: str, arg_value: Any, prim_name: _Name = None) -> Any:
    """Require a finite float."""
    return check_is_number(arg_value, float, arg_name, prim_name)


def check_float_positive(arg_name: str, arg_value: Any, prim_name: _Name = None) -> Any:
    """Require a finite float above 0."""
    value = check_float_legal_value(arg_name, arg_value, prim_name)
    return check_number(arg_name, value, 0, GT, prim_name)


globals().update(
    (name, _name_first(globals()[name], functools.partial(_in_range_of_1_0, kind)))
    for name, kind in [("check_number_range", float), ("check_int_range", int)]
)

once, twice, triple = map(_expand_tuple, (1, 2, 3))

Validator = ParamValidator = Rel = sys.modules[__name__]

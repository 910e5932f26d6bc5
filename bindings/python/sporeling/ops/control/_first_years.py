"""Operators of MindSpore's first years, which its later releases no longer have."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.queries import GradOperation
from sporeling.common import dtype as mstype
from sporeling.common._types import Pair
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import tensor
from sporeling.ops.primitive import _primitive

grad_all = GradOperation(get_all=True)
grad_all_with_sens = GradOperation(get_all=True, sens_param=True)
grad_by_list = GradOperation(get_by_list=True)
grad_with_sens = GradOperation(sens_param=True)
issubclass_ = mstype.issubclass_


def isinstance_(inst: object, type_: mstype.Type) -> bool:
    """Return whether the type of a value is a case of `type_`."""
    return mstype.issubclass_(mstype.get_py_obj_dtype(inst), type_)


def same_type_shape(input_x: Tensor, input_y: Tensor) -> Tensor:
    """Return `input_x`, after checking that `input_y` has its dtype and shape."""
    for name, error in (("dtype", TypeError), ("shape", ValueError)):
        x, y = (getattr(tensor("SameTypeShape", t), name) for t in (input_x, input_y))
        if x != y:
            raise error(check.rule("SameTypeShape", f"the {name}s must agree, but got {x} and {y}"))
    return input_x


def neg_tensor(x: Tensor) -> Tensor:
    """Return `-x`."""
    return _core.neg(x)


@_primitive
def ReLUV2(input_x: Tensor) -> Pair:
    """Return `max(x, 0)`, and a uint8 mask of the positive elements, in the shape of `x`."""
    return _core.relu(input_x), _core.cast(input_x > 0, mstype.uint8)


IsInstance = _primitive(isinstance_, "IsInstance")
IsSubClass = _primitive(issubclass_, "IsSubClass")
SameTypeShape = _primitive(same_type_shape, "SameTypeShape")

"""How a family of ops adds methods to Tensor. The stub beside this shows them to type checkers."""

from sporeling._core import TensorBase as AllMethods


class TensorMethods:
    """The body of a subclass joins Tensor."""

    def __init_subclass__(cls) -> None:
        (tensor,) = AllMethods.__subclasses__()
        for name, member in vars(cls).items():
            if not name.startswith("_") or (name.startswith("__") and callable(member)):
                setattr(tensor, name, member)

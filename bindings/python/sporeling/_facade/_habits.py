"""What to write in place of PyTorch's habits."""

_GRADIENTS = "gradients are results: loss, grads = ms.value_and_grad(f, None, weights)(*inputs)"
_NO_ZEROING = "gradients do not add up between calls of ms.grad, so leave this call out"
_NO_CUDA = "choose the device for all tensors with ms.set_device"
_OPTIMIZER = {"step": "call the optimizer with the gradients: optimizer(grads)"}

# module:Class -> attribute -> advice
HABITS = {
    "sporeling.common.tensor:Tensor": {
        "backward": _GRADIENTS,
        "grad": _GRADIENTS,
        "cuda": _NO_CUDA,
    },
    "sporeling.nn.cell:Cell": {
        "eval": "write net.set_train(False)",
        "train": "write net.set_train()",
        "parameters": "write net.trainable_params(), or net.get_parameters() for frozen ones too",
        "named_parameters": "write net.parameters_and_names()",
        "children": "write net.cells()",
        "modules": "write net.cells_and_names()",
        "named_modules": "write net.cells_and_names()",
        "forward": "define construct, and call the Cell itself: net(x)",
        "zero_grad": _NO_ZEROING,
        "cuda": _NO_CUDA,
    },
    "sporeling.nn.optim.optimizer:Optimizer": _OPTIMIZER,
    "sporeling.experimental.optim.optimizer:Optimizer": _OPTIMIZER,
}


class Habit:
    """An attribute that is missing, with advice. A `__getattr__` would slow down all the others."""

    def __init__(self, name: str, advice: str) -> None:
        self._name, self._advice = name, advice

    def __get__(self, instance: object, owner: type) -> object:
        if instance is None:
            return self
        # A class that comes later among the bases may have it after all.
        for found in (vars(base).get(self._name, self) for base in owner.__mro__):
            if not isinstance(found, Habit):
                return found.__get__(instance, owner) if hasattr(found, "__get__") else found
        missing = f"'{owner.__name__}' object has no attribute '{self._name}'"
        raise AttributeError(f"{missing}. That is PyTorch's; here, {self._advice}.")


def names_of(instance: object) -> list[str]:
    """A `__dir__` that offers no habit for completion."""
    kind, own = type(instance), vars(instance)
    names = object.__dir__(instance)
    return [n for n in names if n in own or not isinstance(getattr(kind, n, None), Habit)]

"""The block of memory that a tensor and its views share."""

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor

__all__ = ["UntypedStorage"]


class UntypedStorage:
    """All the bytes behind a tensor, which it keeps alive. `Tensor.untyped_storage` gives one."""

    def __init__(self, tensor: Tensor) -> None:
        self._elements = _core.storage_alias(check.typed(self, "tensor", tensor, Tensor), False)

    @property
    def device(self) -> str:
        """Where the memory is."""
        return self._elements.device

    @property
    def dtype(self) -> mstype.Type:
        """The dtype of the tensor that it came from."""
        return self._elements.dtype

    def data_ptr(self) -> int:
        """Return the address of the first byte, which is the same for all the views."""
        return self._elements._address

    def nbytes(self) -> int:
        """Return the number of bytes."""
        return self._elements.nbytes

    size = __len__ = nbytes

    def element_size(self) -> int:
        """Return 1: the elements are bytes."""
        return 1

    def is_shared(self) -> bool:
        """Return False: no memory is shared between processes."""
        return False

    def copy_(self, src: "UntypedStorage", non_blocking: bool = False) -> "UntypedStorage":
        """Overwrite the bytes with those of `src`, unseen by gradients, and return this storage."""
        if len(check.typed(self, "src", src, UntypedStorage)) != len(self):
            rule = f"'src' must have {len(self)} bytes, but got {len(src)}"
            raise _core.OperatorValueError(check.rule(self, rule))
        target, source = (_core.storage_alias(each._elements, True) for each in (self, src))
        _core.assign(target, source != 0 if self._elements.dtype is mstype.bool_ else source)
        return self

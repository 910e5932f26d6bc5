"""Sharing memory with other libraries through DLPack."""

from typing import TYPE_CHECKING, Any

from sporeling import _core

if TYPE_CHECKING:
    from sporeling._core import Tensor

# DLPack's device types. It has none for Ascend, so that is an "extension device".
_CPU, _EXTENSION = 1, 12


def from_dlpack(dlpack: Any) -> "Tensor":
    """Return a tensor on the memory of another library's array, or of a DLPack capsule.

    Memory that is read-only or runs backwards is copied, as it is to a default device.
    """
    if hasattr(dlpack, "__dlpack__"):
        try:
            dlpack = dlpack.__dlpack__(max_version=(1, 0))
        except TypeError:
            dlpack = dlpack.__dlpack__()
    return _core.to_device(_core.from_dlpack(dlpack), None)


def to_dlpack(tensor: "Tensor") -> object:
    """Return a DLPack capsule on the memory of a tensor on the CPU. It can be used once."""
    return _core.to_dlpack(tensor, False, False)


def device_of(x: "Tensor") -> tuple[int, int]:
    """Return DLPack's (type, index) for the tensor's device."""
    kind, _, index = x.device.partition(":")
    return (_CPU, 0) if kind == "CPU" else (_EXTENSION, int(index or 0))


def export(
    x: "Tensor",
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """Return a DLPack capsule, as the array API standard specifies."""
    if tuple(dl_device or device_of(x)) != (_CPU, 0) or stream not in (None, -1):
        raise BufferError("Only the CPU's memory can be shared, and it has no streams.")
    moves = device_of(x) != (_CPU, 0)
    if moves and copy is False:
        raise BufferError(f"A tensor on {x.device} cannot reach the CPU without a copy.")
    source = _core.to_device(_core.stop_gradient(x), "CPU")
    versioned = max_version is not None and max_version[0] >= 1
    return _core.to_dlpack(_core.clone(source) if copy else source, versioned, moves or bool(copy))

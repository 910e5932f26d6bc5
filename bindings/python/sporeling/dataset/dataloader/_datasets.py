"""What a `DataLoader` reads."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from sporeling import _arguments as check
from sporeling.common.tensor import Tensor

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """The base of samples that are read by index. A subclass gives `__getitem__` and `__len__`.

    >>> class Squares(dataset.dataloader.Dataset):
    ...     def __len__(self):
    ...         return 3
    ...     def __getitem__(self, index):
    ...         return index**2
    >>> [x.tolist() for x in dataset.dataloader.DataLoader(Squares(), batch_size=2)]
    [[0, 1], [4]]
    """

    def __getitem__(self, index: int) -> Sample:
        raise NotImplementedError(check.rule(self, "a subclass must define __getitem__"))


class IterableDataset(Dataset[Sample]):
    """The base of samples that come in turn. A subclass gives `__iter__`.

    Each worker iterates over a copy of its own, and `get_worker_info` tells it which share to take.

    >>> class Countdown(dataset.dataloader.IterableDataset):
    ...     def __iter__(self):
    ...         return iter([3, 2, 1])
    >>> [x.tolist() for x in dataset.dataloader.DataLoader(Countdown(), batch_size=2)]
    [[3, 2], [1]]
    """

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(check.rule(self, "a subclass must define __iter__"))


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Samples along the first axis of some tensors.

    >>> pairs = dataset.dataloader.TensorDataset(Tensor([1, 2]), Tensor([3, 4]))
    >>> len(pairs), [x.item() for x in pairs[1]]
    (2, [2, 4])
    """

    def __init__(self, *tensors: Tensor) -> None:
        if len(lengths := {len(tensor) for tensor in tensors}) != 1:
            rule = f"the tensors must have one size in their first axis, but have {sorted(lengths)}"
            raise ValueError(check.rule(self, rule))
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])

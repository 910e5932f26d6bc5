"""Reading a dataset in the epochs of a training loop."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from sporeling import _arguments as check
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor

if TYPE_CHECKING:
    from sporeling.dataset import Dataset

__all__ = ["DatasetHelper", "connect_network_with_dataset", "data_sink"]

T = TypeVar("T")


class DatasetHelper:
    """Gives one epoch's batches, as lists of Tensors, each time it is iterated.

    In sink mode a `sink_size` makes an epoch that many steps, which run on through the dataset.
    """

    def __init__(
        self,
        dataset: "Dataset",
        dataset_sink_mode: bool = True,
        sink_size: int = -1,
        epoch_num: int = 1,
    ) -> None:
        check.typed(self, "dataset_sink_mode", dataset_sink_mode, bool)
        if check.integer(self, "sink_size", sink_size, -1) == 0:
            raise ValueError(check.rule(self, "'sink_size' must be -1 or positive, but got 0"))
        if not hasattr(dataset, "create_tuple_iterator"):
            raise TypeError(
                f"The data must be a Dataset, but got {type(dataset).__name__}. Wrap it in a "
                "GeneratorDataset or a NumpySlicesDataset."
            )
        self.dataset = dataset
        self._steps = sink_size if dataset_sink_mode and sink_size > 0 else None
        self._rows = dataset.create_tuple_iterator(num_epochs=-1)
        self._done = 0

    def _seek(self, step: int) -> None:
        """Go on as if `step` batches had been read."""
        self._rows._seek(step)
        self._done = step % self.sink_size()

    def __iter__(self) -> Iterator[list[Tensor]]:
        if self._steps is None:
            return iter(self._rows)
        done, self._done = self._done, 0
        return (self._next_row() for _ in range(done, self._steps))

    def _next_row(self) -> list[Tensor]:
        row = next(self._rows, None) or next(self._rows, None)
        if row is None:
            raise ValueError(check.rule(self, "the dataset is empty"))
        return row

    def sink_size(self) -> int:
        """Return the number of steps in an epoch."""
        return self._steps or self.dataset.get_dataset_size()

    def types_shapes(self) -> tuple[list[mstype.Type], list[list[int]]]:
        """Return the dtypes and shapes of the first batch."""
        types = [mstype.pytype_to_dtype(kind) for kind in self.dataset.output_types()]
        return types, self.dataset.output_shapes()

    def release(self) -> None:
        """Stop the dataset's workers."""
        if hasattr(self._rows, "stop"):
            self._rows.stop()

    stop_send = release

    def continue_send(self) -> None:
        """Do nothing: batches are made as they are needed."""


def connect_network_with_dataset(network: T, dataset_helper: DatasetHelper) -> T:
    """Return `network`, to be called with each batch that `dataset_helper` gives."""
    return network


def data_sink(
    fn: Callable[..., T],
    dataset: "Dataset",
    sink_size: int = 1,
    jit_config: object = None,
    input_signature: object = None,
) -> Callable[[], T]:
    """Return a function that calls `fn` on the next `sink_size` batches, for the last result."""
    helper = DatasetHelper(dataset, True, check.integer("data_sink", "sink_size", sink_size, 1))

    def run() -> T:
        for batch in helper:
            result = fn(*batch)
        return result

    return run

"""Every dataset class."""

from sporeling.dataset.engine._base import (
    BatchDataset, BucketBatchByLengthDataset, ConcatDataset, Dataset, FilterDataset, MapDataset,
    PaddedBatchDataset, ProjectDataset, RenameDataset, RepeatDataset, ShuffleDataset, SkipDataset,
    Subset, TakeDataset, ZipDataset,
)  # fmt: skip
from sporeling.dataset.engine._batching import BatchInfo
from sporeling.dataset.engine._source import MappableDataset
from sporeling.dataset.engine.datasets_user_defined import (
    GeneratorDataset, NumpySlicesDataset, PaddedDataset,
)  # fmt: skip
from sporeling.dataset.engine.datasets_vision import (
    Cifar10Dataset, Cifar100Dataset, FashionMnistDataset, ImageFolderDataset, KMnistDataset,
    MnistDataset,
)  # fmt: skip

__all__ = [
    "BatchDataset", "BatchInfo", "BucketBatchByLengthDataset", "Cifar10Dataset", "Cifar100Dataset",
    "ConcatDataset", "Dataset", "FashionMnistDataset", "FilterDataset", "GeneratorDataset",
    "ImageFolderDataset", "KMnistDataset", "MapDataset", "MappableDataset", "MnistDataset",
    "NumpySlicesDataset", "PaddedBatchDataset", "PaddedDataset", "ProjectDataset", "RenameDataset",
    "RepeatDataset", "ShuffleDataset", "SkipDataset", "Subset", "TakeDataset", "ZipDataset", "zip",
]  # fmt: skip


def zip(datasets: tuple[Dataset, ...]) -> ZipDataset:
    """Put datasets side by side, as far as the shortest goes. Their column names must differ."""
    return ZipDataset(datasets)

"""Datasets, samplers and iterators."""

from sporeling.dataset import config
from sporeling.dataset.engine._base import (
    BatchDataset, BucketBatchByLengthDataset, ConcatDataset, Dataset, FilterDataset, MapDataset,
    PaddedBatchDataset, ProjectDataset, RenameDataset, RepeatDataset, ShuffleDataset, SkipDataset,
    Subset, SyncWaitDataset, TakeDataset, ZipDataset,
)  # fmt: skip
from sporeling.dataset.engine._batching import BatchInfo
from sporeling.dataset.engine._source import MappableDataset
from sporeling.dataset.engine.cache_client import DatasetCache
from sporeling.dataset.engine.datasets_user_defined import (
    GeneratorDataset, NumpySlicesDataset, PaddedDataset,
)  # fmt: skip
from sporeling.dataset.engine.datasets_vision import (
    Cifar10Dataset, Cifar100Dataset, FashionMnistDataset, ImageFolderDataset, KMnistDataset,
    MnistDataset,
)  # fmt: skip
from sporeling.dataset.engine.iterators import DictIterator, TupleIterator
from sporeling.dataset.engine.samplers import (
    DistributedSampler, IterSampler, PKSampler, RandomSampler, Sampler, SequentialSampler, Shuffle,
    SubsetRandomSampler, SubsetSampler, WeightedRandomSampler,
)  # fmt: skip


__all__ = [
    "BatchDataset", "BatchInfo", "BucketBatchByLengthDataset", "Cifar10Dataset", "Cifar100Dataset",
    "ConcatDataset", "Dataset", "DatasetCache", "DictIterator", "DistributedSampler",
    "FashionMnistDataset", "FilterDataset", "GeneratorDataset", "ImageFolderDataset", "IterSampler",
    "KMnistDataset", "MapDataset", "MappableDataset", "MnistDataset", "NumpySlicesDataset",
    "PKSampler", "PaddedBatchDataset", "PaddedDataset", "ProjectDataset", "RandomSampler",
    "RenameDataset", "RepeatDataset", "Sampler", "SequentialSampler", "Shuffle", "ShuffleDataset",
    "SkipDataset", "Subset", "SubsetRandomSampler", "SubsetSampler", "SyncWaitDataset",
    "TakeDataset", "TupleIterator", "WeightedRandomSampler", "ZipDataset", "config", "zip",
]  # fmt: skip


def zip(datasets: tuple[Dataset, ...]) -> ZipDataset:
    """Put datasets side by side, as far as the shortest goes. Their column names must differ."""
    return ZipDataset(datasets)

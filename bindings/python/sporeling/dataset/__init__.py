"""Data pipelines: sources, stages and transforms on NumPy arrays, read by prefetching iterators."""

from sporeling import context
from sporeling.dataset import config, debug, engine, transforms, vision
from sporeling.dataset.config import ErrorSamplesMode, get_seed, set_seed
from sporeling.dataset.debug import DebugHook
from sporeling.dataset.engine import (
    BatchDataset, BatchInfo, BucketBatchByLengthDataset, Cifar10Dataset, Cifar100Dataset,
    ConcatDataset, Dataset, DatasetCache, DictIterator, DistributedSampler, FashionMnistDataset,
    FilterDataset, GeneratorDataset, ImageFolderDataset, IterSampler, KMnistDataset, MapDataset,
    MappableDataset, MnistDataset, NumpySlicesDataset, PKSampler, PaddedBatchDataset, PaddedDataset,
    ProjectDataset, RandomSampler, RenameDataset, RepeatDataset, Sampler, SequentialSampler,
    Shuffle, ShuffleDataset, SkipDataset, SubsetRandomSampler, SubsetSampler, SyncWaitDataset,
    TakeDataset, TupleIterator, WeightedRandomSampler, ZipDataset, zip,
)  # fmt: skip


__all__ = [
    "BatchDataset", "BatchInfo", "BucketBatchByLengthDataset", "Cifar10Dataset", "Cifar100Dataset",
    "ConcatDataset", "Dataset", "DatasetCache", "DebugHook", "DictIterator", "DistributedSampler",
    "ErrorSamplesMode", "FashionMnistDataset", "FilterDataset", "GeneratorDataset",
    "ImageFolderDataset", "IterSampler", "KMnistDataset", "MapDataset", "MappableDataset",
    "MnistDataset", "NumpySlicesDataset", "PKSampler", "PaddedBatchDataset", "PaddedDataset",
    "ProjectDataset", "RandomSampler", "RenameDataset", "RepeatDataset", "Sampler",
    "SequentialSampler", "Shuffle", "ShuffleDataset", "SkipDataset", "SubsetRandomSampler",
    "SubsetSampler", "SyncWaitDataset", "TakeDataset", "TupleIterator", "WeightedRandomSampler",
    "ZipDataset", "config", "context", "debug", "engine", "get_seed", "set_seed", "transforms",
    "vision", "zip",
]  # fmt: skip

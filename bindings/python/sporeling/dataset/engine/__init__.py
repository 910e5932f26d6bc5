"""Datasets, samplers and iterators."""

from sporeling.dataset import config
from sporeling.dataset.engine.datasets import (
    BatchDataset, BatchInfo, BucketBatchByLengthDataset, Cifar10Dataset, Cifar100Dataset,
    ConcatDataset, Dataset, FashionMnistDataset, FilterDataset, GeneratorDataset,
    ImageFolderDataset, KMnistDataset, MapDataset, MappableDataset, MnistDataset,
    NumpySlicesDataset, PaddedBatchDataset, PaddedDataset, ProjectDataset, RenameDataset,
    RepeatDataset, ShuffleDataset, SkipDataset, TakeDataset, ZipDataset, zip,
)  # fmt: skip
from sporeling.dataset.engine.iterators import DictIterator, TupleIterator
from sporeling.dataset.engine.samplers import (
    DistributedSampler, IterSampler, PKSampler, RandomSampler, Sampler, SequentialSampler, Shuffle,
    SubsetRandomSampler, SubsetSampler, WeightedRandomSampler,
)  # fmt: skip


__all__ = [
    "BatchDataset", "BatchInfo", "BucketBatchByLengthDataset", "Cifar10Dataset", "Cifar100Dataset",
    "ConcatDataset", "Dataset", "DictIterator", "DistributedSampler", "FashionMnistDataset",
    "FilterDataset", "GeneratorDataset", "ImageFolderDataset", "IterSampler", "KMnistDataset",
    "MapDataset", "MappableDataset", "MnistDataset", "NumpySlicesDataset", "PKSampler",
    "PaddedBatchDataset", "PaddedDataset", "ProjectDataset", "RandomSampler", "RenameDataset",
    "RepeatDataset", "Sampler", "SequentialSampler", "Shuffle", "ShuffleDataset", "SkipDataset",
    "SubsetRandomSampler", "SubsetSampler", "TakeDataset", "TupleIterator", "WeightedRandomSampler",
    "ZipDataset", "config", "zip",
]  # fmt: skip

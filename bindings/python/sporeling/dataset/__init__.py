"""Data pipelines: sources, stages and transforms on NumPy arrays, read by prefetching iterators."""

from sporeling import context
from sporeling.dataset import audio, config, dataloader, debug, engine, text, transforms, vision
from sporeling.dataset.config import ErrorSamplesMode, get_seed, set_seed
from sporeling.dataset.debug import DebugHook
from sporeling.dataset.engine import (
    AudioBaseDataset, BatchDataset, BatchInfo, BucketBatchByLengthDataset, CSVDataset,
    CelebADataset, Cifar10Dataset, Cifar100Dataset, CocoDataset, ConcatDataset, Dataset,
    DatasetCache, DictIterator, DistributedSampler, FakeImageDataset, FashionMnistDataset,
    FilterDataset, GeneratorDataset, ImageFolderDataset, IterSampler, KMnistDataset,
    ManifestDataset, MapDataset, MappableDataset, MindDataset, MnistDataset, NumpySlicesDataset,
    PKSampler, PaddedBatchDataset, PaddedDataset, ProjectDataset, RandomDataset, RandomSampler,
    RenameDataset, RepeatDataset, Sampler, Schema, SequentialSampler, Shuffle, ShuffleDataset,
    SkipDataset, SourceDataset, SubsetRandomSampler, SubsetSampler, SyncWaitDataset,
    TFRecordDataset, TakeDataset, TextBaseDataset, TextFileDataset, TupleIterator, UnionBaseDataset,
    VOCDataset, VisionBaseDataset, WeightedRandomSampler, ZipDataset, zip,
)  # fmt: skip


__all__ = [
    "AudioBaseDataset", "BatchDataset", "BatchInfo", "BucketBatchByLengthDataset", "CSVDataset",
    "CelebADataset", "Cifar10Dataset", "Cifar100Dataset", "CocoDataset", "ConcatDataset", "Dataset",
    "DatasetCache", "DebugHook", "DictIterator", "DistributedSampler", "ErrorSamplesMode",
    "FakeImageDataset", "FashionMnistDataset", "FilterDataset", "GeneratorDataset",
    "ImageFolderDataset", "IterSampler", "KMnistDataset", "ManifestDataset", "MapDataset",
    "MappableDataset", "MindDataset", "MnistDataset", "NumpySlicesDataset", "PKSampler",
    "PaddedBatchDataset", "PaddedDataset", "ProjectDataset", "RandomDataset", "RandomSampler",
    "RenameDataset", "RepeatDataset", "Sampler", "Schema", "SequentialSampler", "Shuffle",
    "ShuffleDataset", "SkipDataset", "SourceDataset", "SubsetRandomSampler", "SubsetSampler",
    "SyncWaitDataset", "TFRecordDataset", "TakeDataset", "TextBaseDataset", "TextFileDataset",
    "TupleIterator", "UnionBaseDataset", "VOCDataset", "VisionBaseDataset", "WeightedRandomSampler",
    "ZipDataset", "audio", "config", "context", "dataloader", "debug", "engine", "get_seed",
    "set_seed", "text", "transforms", "vision", "zip",
]  # fmt: skip

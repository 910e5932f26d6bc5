"""Datasets, samplers and iterators."""

from sporeling.dataset import config
from sporeling.dataset._formats.columns import Schema
from sporeling.dataset.engine._annotated_images import (
    CelebADataset, CocoDataset, ManifestDataset, VOCDataset,
)  # fmt: skip
from sporeling.dataset.engine._base import (
    BatchDataset, BucketBatchByLengthDataset, ConcatDataset, Dataset, FilterDataset, MapDataset,
    PaddedBatchDataset, ProjectDataset, RenameDataset, RepeatDataset, ShuffleDataset, SkipDataset,
    Subset, SyncWaitDataset, TakeDataset, ZipDataset,
)  # fmt: skip
from sporeling.dataset.engine._batching import BatchInfo
from sporeling.dataset.engine._made_up import FakeImageDataset, RandomDataset
from sporeling.dataset.engine._mind_dataset import MindDataset
from sporeling.dataset.engine._source import MappableDataset
from sporeling.dataset.engine._tfrecord_dataset import TFRecordDataset
from sporeling.dataset.engine.cache_client import DatasetCache
from sporeling.dataset.engine.datasets_text import CSVDataset, TextFileDataset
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

# Libraries name these bases of MindSpore's sources. Here every dataset has all the methods.
AudioBaseDataset = TextBaseDataset = UnionBaseDataset = VisionBaseDataset = Dataset
SourceDataset = MappableDataset

__all__ = [
    "AudioBaseDataset", "BatchDataset", "BatchInfo", "BucketBatchByLengthDataset", "CSVDataset",
    "CelebADataset", "Cifar10Dataset", "Cifar100Dataset", "CocoDataset", "ConcatDataset", "Dataset",
    "DatasetCache", "DictIterator", "DistributedSampler", "FakeImageDataset", "FashionMnistDataset",
    "FilterDataset", "GeneratorDataset", "ImageFolderDataset", "IterSampler", "KMnistDataset",
    "ManifestDataset", "MapDataset", "MappableDataset", "MindDataset", "MnistDataset",
    "NumpySlicesDataset", "PKSampler", "PaddedBatchDataset", "PaddedDataset", "ProjectDataset",
    "RandomDataset", "RandomSampler", "RenameDataset", "RepeatDataset", "Sampler", "Schema",
    "SequentialSampler", "Shuffle", "ShuffleDataset", "SkipDataset", "SourceDataset", "Subset",
    "SubsetRandomSampler", "SubsetSampler", "SyncWaitDataset", "TFRecordDataset", "TakeDataset",
    "TextBaseDataset", "TextFileDataset", "TupleIterator", "UnionBaseDataset", "VOCDataset",
    "VisionBaseDataset", "WeightedRandomSampler", "ZipDataset", "config", "zip",
]  # fmt: skip


def zip(datasets: tuple[Dataset, ...]) -> ZipDataset:
    """Put datasets side by side, as far as the shortest goes. Their column names must differ."""
    return ZipDataset(datasets)

"""Loading batches from Python objects in the style of PyTorch, with no pipeline of stages."""

from sporeling.dataset.dataloader._collating import default_collate, default_convert
from sporeling.dataset.dataloader._datasets import Dataset, IterableDataset, TensorDataset
from sporeling.dataset.dataloader._loader import DataLoader
from sporeling.dataset.dataloader._samplers import (
    BatchSampler, DistributedSampler, RandomSampler, Sampler, SequentialSampler,
)  # fmt: skip
from sporeling.dataset.dataloader._workers import get_worker_info

__all__ = [
    "BatchSampler", "DataLoader", "Dataset", "DistributedSampler", "IterableDataset",
    "RandomSampler", "Sampler", "SequentialSampler", "TensorDataset", "default_collate",
    "default_convert", "get_worker_info",
]  # fmt: skip

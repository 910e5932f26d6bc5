"""Sources that read image datasets from files."""

import functools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import numpy as np

from sporeling import _arguments as check
from sporeling._damage import damaged
from sporeling.dataset._blocks import Block
from sporeling.dataset._workers import Job, Task
from sporeling.dataset.engine import _files, _image_folders
from sporeling.dataset.engine._source import ArraySource, MappableDataset
from sporeling.dataset.engine._stage import worker_count
from sporeling.dataset.engine.cache_client import DatasetCache, accept_cache
from sporeling.dataset.engine.samplers import Indices, Shuffle, select_sampler

__all__ = [
    "Cifar10Dataset", "Cifar100Dataset", "FashionMnistDataset", "ImageFolderDataset",
    "KMnistDataset", "MnistDataset",
]  # fmt: skip


class _PackedImages(ArraySource):
    """Images and labels in a few files, which are read whole at first use."""

    _columns: ClassVar = ["image", "label"]
    # For each usage, a pattern for the names of its files
    _patterns: ClassVar[dict[str, str]]
    _example: ClassVar[str]
    # Without a usage, a folder may hold the training files or the test files alone.
    _needs_both = False

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        sampler: Indices | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        accept_cache(self, cache)
        worker_count(self, num_parallel_workers)
        chosen = select_sampler(num_samples, sampler, shuffle, num_shards, shard_id)
        super().__init__(list(self._columns), chosen)
        self._folder, self.dataset_dir = _files.existing_folder(self, dataset_dir), dataset_dir
        self.usage = check.one_of(self, "usage", usage or "all", ["train", "test", "all"])
        self._needs_both = usage == "all"

    def _paths(self, usage: str) -> list[Path]:
        """Find the files of one usage: all of them, or none."""
        return _files.find(self._folder, self._patterns[usage])

    def _lacks(self, missing: object, beside: Path) -> RuntimeError:
        return RuntimeError(check.rule(self, f"'{beside}' has no {missing} beside it"))

    def _read_file(self, path: Path) -> list[np.ndarray]:
        raise NotImplementedError

    @functools.cached_property
    def _arrays(self) -> list[np.ndarray]:
        found = {part: self._paths(part) for part in self._patterns if self.usage in (part, "all")}
        paths = [path for part in found.values() for path in part]
        if not paths:
            raise RuntimeError(
                f"For '{type(self).__name__}', '{self._folder}' has no files for the usage "
                f"'{self.usage}'. It must hold {self._example}, gzipped or not, out of any archive."
            )
        if self._needs_both and (absent := [part for part in found if not found[part]]):
            rule = f"the usage is 'all', but '{self._folder}' has no files for '{absent[0]}'"
            warnings.warn(check.rule(self, rule), stacklevel=1)
        images, *labels = zip(*map(self._read_file, paths), strict=True)
        for path, part in zip(paths, images, strict=True):
            if part.shape[1:] != images[0].shape[1:]:
                raise damaged(path, f"its images differ in size from those of '{paths[0]}'")
        joined = np.ascontiguousarray(np.concatenate(images) if len(images) > 1 else images[0])
        return [joined, *(np.concatenate(parts).astype(np.uint32) for parts in labels)]

    def _labels(self) -> np.ndarray:
        return self._arrays[-1]


class MnistDataset(_PackedImages):
    """MNIST's IDX files, as the columns `image` (uint8, 28 x 28 x 1) and `label` (uint32).

    `dataset_dir` holds files such as `train-images-idx3-ubyte`, gzipped or not, and `usage` is
    "train", "test" or "all". The rows are shuffled unless `shuffle` is False. `num_shards` and
    `shard_id` give each process its own share, and `num_samples` limits the rows of an epoch.

    >>> import pathlib, struct
    >>> images = struct.pack(">4I", 0x803, 1, 28, 28) + bytes(28 * 28)
    >>> _ = pathlib.Path("train-images-idx3-ubyte").write_bytes(images)
    >>> _ = pathlib.Path("train-labels-idx1-ubyte").write_bytes(struct.pack(">2IB", 0x801, 1, 7))
    >>> [(image.shape, label.item()) for image, label in dataset.MnistDataset(".", "train")]
    [((28, 28, 1), 7)]
    """

    _patterns: ClassVar = {
        "test": r"t10k-images[.-]idx3-ubyte",
        "train": r"train-images[.-]idx3-ubyte",
    }
    _example = "files such as train-images-idx3-ubyte and train-labels-idx1-ubyte"

    def _paths(self, usage: str) -> list[Path]:
        paths = super()._paths(usage)
        prefix = self._patterns[usage].partition("-")[0]
        if not paths and (labels := _files.find(self._folder, rf"{prefix}-labels[.-]idx1-ubyte")):
            raise self._lacks(f"{prefix}-images-idx3-ubyte", labels[0])
        return paths

    def _read_file(self, path: Path) -> list[np.ndarray]:
        name = f"{path.name.partition('-')[0]}-labels"
        pattern = rf"{name}[.-]idx1-ubyte"
        found = _files.find(path.parent, pattern) or _files.find(self._folder, pattern)
        if not found:
            raise self._lacks(f"{name}-idx1-ubyte", path)
        images, labels = _files.read_idx(path, 3), _files.read_idx(found[0], 1)
        if len(images) != len(labels):
            raise damaged(found[0], f"it has {len(labels)} labels for {len(images)} images")
        return [images[..., None], labels]


class FashionMnistDataset(MnistDataset):
    """Fashion-MNIST, whose files and columns are like MNIST's."""


class KMnistDataset(MnistDataset):
    """Kuzushiji-MNIST, whose files and columns are like MNIST's."""


class Cifar10Dataset(_PackedImages):
    """CIFAR-10's binary files, as the columns `image` (uint8, 32 x 32 x 3) and `label` (uint32).

    `dataset_dir` holds `data_batch_1.bin` to `data_batch_5.bin` and `test_batch.bin`, and `usage`
    is "train", "test" or "all". The rows are shuffled unless `shuffle` is False. `num_shards` and
    `shard_id` give each process its own share, and `num_samples` limits the rows of an epoch.

    >>> np.full(1 + 3 * 32 * 32, 7, np.uint8).tofile("test_batch.bin")  # a label and its pixels
    >>> [(image.shape, label.item()) for image, label in dataset.Cifar10Dataset(".", "test")]
    [((32, 32, 3), 7)]
    """

    _patterns: ClassVar = {"train": r"data_batch_\d+\.bin", "test": r"test_batch\.bin"}
    _example = "the binary version (data_batch_1.bin, test_batch.bin), not the pickled Python one"
    _BATCH_ROWS = 10_000

    def _paths(self, usage: str) -> list[Path]:
        paths = super()._paths(usage)
        if usage == "test" or not paths:
            return paths
        numbers = {int(path.name.split(".")[0].rpartition("_")[2]) for path in paths}
        missing = [
            f"data_batch_{n}.bin" for n in range(1, max(*numbers, 5) + 1) if n not in numbers
        ]
        # One batch of another size than CIFAR's is somebody's own data in its format.
        if numbers == {1} and len(self._read_file(paths[0])[0]) != self._BATCH_ROWS:
            warnings.warn(str(self._lacks(missing, paths[0])), stacklevel=1)
        elif missing:
            raise self._lacks(missing, paths[0])
        return paths

    def _read_file(self, path: Path) -> list[np.ndarray]:
        return _files.read_cifar(path, (10,))


class Cifar100Dataset(_PackedImages):
    """CIFAR-100's binary files, as the columns `image`, `coarse_label` and `fine_label`."""

    _columns: ClassVar = ["image", "coarse_label", "fine_label"]
    _patterns: ClassVar = {"test": r"test\.bin", "train": r"train\.bin"}
    _example = "the binary version (train.bin, test.bin), not the pickled Python one"

    def _read_file(self, path: Path) -> list[np.ndarray]:
        return _files.read_cifar(path, (20, 100))


class ImageFolderDataset(MappableDataset):
    """A folder of images for each class, as the columns `image` and `label` (int32).

    `image` is the file's bytes, or RGB pixels with `decode`. Classes are numbered in the order of
    their names, unless `class_indexing` selects and numbers them. `decrypt(path)` may stand in for
    reading a file.

    The rows are shuffled unless `shuffle` is False. `num_shards` and `shard_id` give each process
    its own share, and `num_samples` limits the rows of an epoch.

    >>> import os, PIL.Image
    >>> for name in "cat", "dog":
    ...     os.makedirs(f"pets/{name}")
    ...     PIL.Image.new("RGB", (6, 4)).save(f"pets/{name}/1.png")
    >>> pets = dataset.ImageFolderDataset("pets", decode=True, shuffle=False)
    >>> pets.get_class_indexing()
    {'cat': 0, 'dog': 1}
    >>> [(image.shape, label.item()) for image, label in pets]
    [((4, 6, 3), 0), ((4, 6, 3), 1)]
    """

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        sampler: Indices | None = None,
        extensions: list[str] | None = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        accept_cache(self, cache)
        super().__init__(
            ["image", "label"],
            select_sampler(num_samples, sampler, shuffle, num_shards, shard_id),
            Job(self._read, worker_count(self, num_parallel_workers), built_in=decrypt is None),
        )
        self._folder, self.dataset_dir = _files.existing_folder(self, dataset_dir), dataset_dir
        self.extensions = check.typed(self, "extensions", extensions or [], list, tuple)
        self.class_indexing = check.typed(self, "class_indexing", class_indexing or {}, dict)
        self.decode = check.typed(self, "decode", decode, bool)
        self.decrypt = decrypt

    def get_class_indexing(self) -> dict[str, int]:
        """Return the label of each class name."""
        names = _image_folders.class_names(self._folder, numbered=not self.class_indexing)
        if not self.class_indexing:
            return {name: label for label, name in enumerate(names)}
        return {name: self.class_indexing[name] for name in names if name in self.class_indexing}

    def num_classes(self) -> int:
        """Return the number of classes."""
        return len(self.class_indexing or self.get_class_indexing())

    @functools.cached_property
    def _listing(self) -> tuple[list[str], np.ndarray]:
        suffixes = tuple(suffix.lower() for suffix in self.extensions)
        labels = self.get_class_indexing()
        files = {name: _image_folders.class_files(self._folder / name, suffixes) for name in labels}
        found = [(str(path), labels[name]) for name in labels for path in files[name]]
        if not found:
            raise RuntimeError(
                f"For 'ImageFolderDataset', '{self._folder}' must hold a folder of images for each "
                "class, but none was found. Pass 'extensions' to read files of another kind."
            )
        if empty := [name for name in self.class_indexing or labels if not files.get(name)]:
            _image_folders.warn(f"'{self._folder}' has no images for the classes {empty}")
        _image_folders.check_top(self._folder, suffixes)
        return [path for path, _ in found], np.array([label for _, label in found], np.int32)

    def _rows(self) -> int:
        return len(self._labels())

    def _labels(self) -> np.ndarray:
        return self._listing[1]

    def _read(self, task: Task) -> Block:
        (paths, labels), (indices,) = self._listing, task.block
        images = [
            _image_folders.read_image(self, paths[i], self.decode, self.decrypt) for i in indices
        ]
        return [images, labels[indices]]

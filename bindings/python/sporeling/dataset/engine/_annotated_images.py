"""Sources of image files that an annotation file lists."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks
from sporeling.dataset._blocks import Block
from sporeling.dataset._formats import labels
from sporeling.dataset._formats.labels import COCO_TASKS, Sample
from sporeling.dataset._formats.text_files import filled_lines
from sporeling.dataset._workers import Job, Task
from sporeling.dataset.engine import _image_folders
from sporeling.dataset.engine._files import existing_file, existing_folder
from sporeling.dataset.engine._source import MappableDataset
from sporeling.dataset.engine._stage import worker_count
from sporeling.dataset.engine.cache_client import DatasetCache, accept_cache
from sporeling.dataset.engine.samplers import Indices, Sampler, Shuffle, select_sampler

_Name = str | os.PathLike[str]
_Decrypt = Callable[[str], bytes] | None
_FILE_COLUMN = "_meta-filename"
_CELEBA_PARTS = "train", "valid", "test"


def _class_numbers(owner: object, class_indexing: dict[str, int] | None) -> dict[str, int]:
    given = check.typed(owner, "class_indexing", class_indexing or {}, dict)
    return {name: check.integer(owner, "class_indexing", n) for name, n in sorted(given.items())}


class _AnnotatedImages(MappableDataset):
    """A subclass lists its samples at first use, and says which files each has."""

    _rebuilt = ("_samples",)
    # The file that lists the images
    _listing: Path

    def __init__(
        self,
        names: list[str],
        sampler: Sampler,
        workers: int | None,
        decode: bool,
        decrypt: _Decrypt = None,
        extra_metadata: bool = False,
    ) -> None:
        job = Job(self._read, worker_count(self, workers), built_in=decrypt is None)
        self.extra_metadata = check.typed(self, "extra_metadata", extra_metadata, bool)
        super().__init__(names + [_FILE_COLUMN] * extra_metadata, sampler, job)
        self.decode = check.typed(self, "decode", decode, bool)
        self.decrypt = decrypt and check.function(self, "decrypt", decrypt)

    def _list(self) -> list[Sample]:
        raise NotImplementedError

    def _images(self, name: str) -> list[Path]:
        raise NotImplementedError

    @functools.cached_property
    def _samples(self) -> list[Sample]:
        if not (samples := self._list()):
            raise RuntimeError(check.rule(self, f"'{self._listing}' lists no image that fits"))
        return samples

    def _rows(self) -> int:
        return len(self._samples)

    def _stem(self, name: str) -> str:
        return os.path.splitext(name)[0]

    def _row(self, sample: Sample) -> list[np.ndarray]:
        images = [
            _image_folders.read_image(self, str(path), self.decode, self.decrypt)
            for path in self._images(sample.name)
        ]
        extra = [np.array(self._stem(sample.name))] * self.extra_metadata
        return [*images, *(value.copy() for value in sample.values), *extra]

    def _read(self, task: Task) -> Block:
        return _blocks.from_rows(self._row(self._samples[index]) for index in task.block[0])


class CocoDataset(_AnnotatedImages):
    """The images in `dataset_dir` that have annotations in a COCO file, with a row for each object.

    After `image` come the columns of `task`. "Detection" has `bbox` (left, top, width, height),
    `category_id` and `iscrowd`, and "Panoptic" also `area`. "Stuff" has `segmentation`, filled up
    with -1, and `iscrowd`. "Keypoint" has `keypoints` and `num_keypoints`, and "Captioning"
    `captions`. `extra_metadata` adds `_meta-filename`, which iterators give once it is renamed.

    >>> import json, PIL.Image
    >>> PIL.Image.new("RGB", (6, 4)).save("a.png")
    >>> with open("boxes.json", "w") as file:
    ...     json.dump({"images": [{"id": 1, "file_name": "a.png"}],
    ...                "categories": [{"id": 7, "name": "cat"}],
    ...                "annotations": [{"image_id": 1, "category_id": 7, "bbox": [0, 1, 2, 3]}]},
    ...               file)
    >>> dataset.CocoDataset(".", "boxes.json", decode=True).output_shapes()
    [[4, 6, 3], [1, 4], [1, 1], [1, 1]]
    """

    def __init__(
        self,
        dataset_dir: _Name,
        annotation_file: _Name,
        task: str = "Detection",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        decode: bool = False,
        sampler: Indices | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        extra_metadata: bool = False,
        decrypt: _Decrypt = None,
    ) -> None:
        accept_cache(self, cache)
        self.task = check.one_of(self, "task", task, COCO_TASKS)
        chosen = select_sampler(num_samples, sampler, shuffle, num_shards, shard_id)
        names = ["image", *COCO_TASKS[task]]
        super().__init__(names, chosen, num_parallel_workers, decode, decrypt, extra_metadata)
        self._folder, self.dataset_dir = existing_folder(self, dataset_dir), dataset_dir
        self._listing = existing_file(self, "annotation_file", annotation_file)
        self.annotation_file = annotation_file

    def _list(self) -> list[Sample]:
        samples, self._classes = labels.read_coco(self._listing, self.task)
        return samples

    def _images(self, name: str) -> list[Path]:
        return [self._folder / name]

    def get_class_indexing(self) -> dict[str, list[int]]:  # type: ignore[override]
        """Return a list for each class name: its id and, for "Panoptic", whether it is a thing."""
        if self.task not in ("Detection", "Panoptic"):
            raise NotImplementedError(check.rule(self, f"the task '{self.task}' has no classes"))
        self._rows()
        return {name: list(numbers) for name, numbers in self._classes.items()}


class VOCDataset(_AnnotatedImages):
    """The images of a PASCAL VOC folder that `ImageSets/*/USAGE.txt` lists.

    "Segmentation" has the columns `image` and `target`. "Detection" has `image`, and a row for each
    object in `bbox` (left, top, width, height), `label`, `difficult` and `truncate`. Classes are
    numbered in the order of their names, unless `class_indexing` selects and numbers them.
    `extra_metadata` adds `_meta-filename`, which iterators give once it is renamed.

    >>> import os, PIL.Image
    >>> for folder in "JPEGImages", "SegmentationClass", "ImageSets/Segmentation":
    ...     os.makedirs(folder)
    >>> PIL.Image.new("RGB", (6, 4)).save("JPEGImages/a.jpg")
    >>> PIL.Image.new("P", (6, 4)).save("SegmentationClass/a.png")
    >>> np.savetxt("ImageSets/Segmentation/train.txt", ["a"], "%s")
    >>> dataset.VOCDataset(".", decode=True).output_shapes()
    [[4, 6, 3], [4, 6, 3]]
    """

    def __init__(
        self,
        dataset_dir: _Name,
        task: str = "Segmentation",
        usage: str = "train",
        class_indexing: dict[str, int] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        decode: bool = False,
        sampler: Indices | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        extra_metadata: bool = False,
        decrypt: _Decrypt = None,
    ) -> None:
        accept_cache(self, cache)
        self.task = check.one_of(self, "task", task, ["Segmentation", "Detection"])
        self._detects = task == "Detection"
        if class_indexing and not self._detects:
            raise ValueError(check.rule(self, "'class_indexing' needs the task 'Detection'"))
        chosen = select_sampler(num_samples, sampler, shuffle, num_shards, shard_id)
        names = "image bbox label difficult truncate" if self._detects else "image target"
        super().__init__(
            names.split(), chosen, num_parallel_workers, decode, decrypt, extra_metadata
        )
        self._folder, self.dataset_dir = existing_folder(self, dataset_dir), dataset_dir
        self.usage = check.typed(self, "usage", usage or "train", str)
        sets = self._folder / "ImageSets" / ("Main" if self._detects else "Segmentation")
        self._listing = existing_file(self, "usage", sets / f"{self.usage}.txt")
        self.class_indexing = self._classes = _class_numbers(self, class_indexing)

    def _list(self) -> list[Sample]:
        names = [name for _, name in filled_lines(self._listing)]
        if not self._detects:
            return [Sample(name, ()) for name in names]
        found = [labels.read_voc(self._folder / "Annotations" / f"{n}.xml") for n in names]
        present = sorted({item.name for objects in found for item in objects})
        self._classes = self.class_indexing or {name: n for n, name in enumerate(present)}
        samples = []
        for name, objects in zip(names, found, strict=True):
            if kept := [item for item in objects if item.name in self._classes]:
                flags = [
                    (self._classes[item.name], item.difficult, item.truncated) for item in kept
                ]
                boxes = np.array([item.box for item in kept], np.float32)
                samples.append(Sample(name, [boxes, *np.array(flags, np.uint32).T[..., None]]))
        return samples

    def _images(self, name: str) -> list[Path]:
        targets = [] if self._detects else [self._folder / "SegmentationClass" / f"{name}.png"]
        return [self._folder / "JPEGImages" / f"{name}.jpg", *targets]

    def _stem(self, name: str) -> str:
        return name

    def get_class_indexing(self) -> dict[str, int]:
        """Return the label of each class name."""
        if not self._detects:
            raise NotImplementedError(check.rule(self, f"the task '{self.task}' has no classes"))
        self._rows()
        return dict(self._classes)


class ManifestDataset(_AnnotatedImages):
    """The images of one `usage` in a manifest, as the columns `image` and `label` (int32).

    Each line of the file is JSON. An image of several classes has a vector of labels. Classes are
    numbered in the order of their names, unless `class_indexing` selects and numbers them.

    >>> import json, PIL.Image
    >>> PIL.Image.new("RGB", (6, 4)).save("a.png")
    >>> with open("pets.manifest", "w") as file:
    ...     json.dump({"source": "a.png", "usage": "train", "annotation": [{"name": "cat"}]}, file)
    >>> dataset.ManifestDataset("pets.manifest").get_class_indexing()
    {'cat': 0}
    """

    def __init__(
        self,
        dataset_file: _Name,
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        sampler: Indices | None = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        accept_cache(self, cache)
        chosen = select_sampler(num_samples, sampler, shuffle, num_shards, shard_id)
        super().__init__(["image", "label"], chosen, num_parallel_workers, decode)
        self._listing = existing_file(self, "dataset_file", dataset_file)
        self.dataset_file, self._start = dataset_file, Path.cwd()
        usage = check.typed(self, "usage", usage or "train", str).lower()
        self.usage = check.one_of(self, "usage", usage, ["train", "eval", "inference"])
        self.class_indexing = self._classes = _class_numbers(self, class_indexing)

    def _list(self) -> list[Sample]:
        found = []
        for source, names in labels.read_manifest(self._listing, self.usage):
            if kept := [n for n in names if n in self.class_indexing or not self.class_indexing]:
                if _image_folders.is_chosen(self._start / source, ()):
                    found.append((source, kept))
                else:
                    _image_folders.warn(f"'{source}' is no image, and is not read", self)
        self._present = sorted({name for _, names in found for name in names})
        self._classes = self.class_indexing or {name: n for n, name in enumerate(self._present)}
        numbers = (np.array([self._classes[n] for n in names], np.int32) for _, names in found)
        return [Sample(source, [next(numbers).squeeze()]) for source, _ in found]

    def _images(self, name: str) -> list[Path]:
        return [self._start / name]

    def _labels(self) -> np.ndarray:
        return np.array([sample.values[0].flat[0] for sample in self._samples])

    def get_class_indexing(self) -> dict[str, int]:
        """Return the label of each class name."""
        self._rows()
        return dict(self._classes)

    def num_classes(self) -> int:
        """Return the number of classes that the images have."""
        self._rows()
        return len(self._present)


class CelebADataset(_AnnotatedImages):
    """The images that `list_attr_celeba.txt` lists, as the columns `image` and `attr` (0 or 1).

    A `usage` of "train", "valid" or "test" selects by `list_eval_partition.txt`, and `extensions`
    by the ends of the names.

    >>> import pathlib, PIL.Image
    >>> PIL.Image.new("RGB", (6, 4)).save("1.jpg")
    >>> _ = pathlib.Path("list_attr_celeba.txt").write_text("1\\nBald Young\\n1.jpg -1 1\\n")
    >>> [attr.tolist() for image, attr in dataset.CelebADataset(".")]
    [[0, 1]]
    """

    def __init__(
        self,
        dataset_dir: _Name,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        usage: str = "all",
        sampler: Indices | None = None,
        decode: bool = False,
        extensions: list[str] | None = None,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        decrypt: _Decrypt = None,
    ) -> None:
        accept_cache(self, cache)
        chosen = select_sampler(num_samples, sampler, shuffle, num_shards, shard_id)
        super().__init__(["image", "attr"], chosen, num_parallel_workers, decode, decrypt)
        self._folder, self.dataset_dir = existing_folder(self, dataset_dir), dataset_dir
        self._listing = self._folder / "list_attr_celeba.txt"
        self.usage = check.one_of(self, "usage", usage or "all", [*_CELEBA_PARTS, "all"])
        self.extensions = check.typed(self, "extensions", extensions or [], list, tuple)

    def _list(self) -> list[Sample]:
        def needed(path: Path) -> Path:
            if not path.is_file():
                raise RuntimeError(check.rule(self, f"'{self._folder}' must hold {path.name}"))
            return path

        samples = labels.read_celeba(needed(self._listing))
        if self.usage != "all":
            parts = labels.read_partition(needed(self._folder / "list_eval_partition.txt"))
            samples = [s for s in samples if parts.get(s.name) == _CELEBA_PARTS.index(self.usage)]
        suffixes = tuple(suffix.lower() for suffix in self.extensions) or ("",)
        return [sample for sample in samples if sample.name.lower().endswith(suffixes)]

    def _images(self, name: str) -> list[Path]:
        return [self._folder / name]

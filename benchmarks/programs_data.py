"""The pictures, sounds and pipelines that `data_workloads.py` times, in MindSpore's API."""

import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import dataset
from mindspore.dataset import transforms, vision
from PIL import Image

WORKERS, BATCH = 2, 32
MEAN, STD = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]


def photo(height: int, width: int, seed: int = 0) -> np.ndarray:
    """Noise whose spectrum falls as a photograph's does, with more detail in light than colour."""
    noise = np.random.default_rng(seed).normal(size=(4, height, width))
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)) + 0.005
    planes = np.fft.irfft2(np.fft.rfft2(noise) / frequency**1.2, (height, width))
    planes /= planes.std()
    return (
        (128 + 45 * planes[0] + 12 * planes[1:]).transpose(1, 2, 0).clip(0, 255).astype("u1", "C")
    )


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


def encoded(pixels: np.ndarray, kind: str = "JPEG") -> np.ndarray:
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, quality=90)
    return np.frombuffer(file.getvalue(), np.uint8)


def photos(folder: Path, rows: int) -> Any:
    files = [encoded(photo(375, 500, seed)) for seed in range(8)]
    for row in range(rows):
        (folder / str(row % 4)).mkdir(exist_ok=True)
        files[row % 8].tofile(folder / str(row % 4) / f"{row}.jpg")
    return dataset.ImageFolderDataset(str(folder), num_parallel_workers=WORKERS)


def thumbnails(folder: Path, rows: int) -> Any:
    records = np.random.default_rng(0).integers(0, 256, (10_000, 1 + 3 * 32 * 32), np.uint8)
    records[:, 0] %= 10
    records.tofile(folder / "test_batch.bin")
    return dataset.Cifar10Dataset(str(folder), "test", rows, WORKERS)


class Epoch:
    """Reads an epoch of a source through `maps`, each a list of transforms, as Tensors."""

    def __init__(self, source: Callable[[Path, int], Any], rows: int, *maps: list[Any]) -> None:
        self.folder, self.rows = tempfile.TemporaryDirectory(), rows
        data = source(Path(self.folder.name), rows)
        for steps in maps:
            data = data.map(steps, "image", num_parallel_workers=WORKERS)
        data = data.map(transforms.TypeCast(ms.int32), "label", num_parallel_workers=WORKERS)
        self.batches = data.batch(BATCH).create_tuple_iterator()

    def __call__(self) -> tuple[()]:
        if (rows := sum(images.shape[0] for images, _ in self.batches)) != self.rows:
            raise RuntimeError(f"{rows} rows came of {self.rows}")
        return ()


def to_floats() -> list[Any]:
    return [vision.Normalize(MEAN, STD), vision.HWC2CHW()]

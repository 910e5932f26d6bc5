"""Damages datasets, checkpoints and models at random. Each is read, or refused as documented.

PYTHONPATH=tests/python python -m fuzz.damaged_files --files 20000
"""

import argparse
import dataclasses
import functools
import gzip
import random
import struct
import tempfile
from pathlib import Path

import numpy as np

import sporeling as ms
import sporeling.dataset as ds
from fuzz import damaged_datasets
from fuzz.guarded import Tally

IMAGES = struct.pack(">4I", 0x803, 2, 3, 3) + bytes(range(18))
LABELS = struct.pack(">2I", 0x801, 2) + bytes([7, 0])
MNIST = {"train-images-idx3-ubyte": IMAGES, "train-labels-idx1-ubyte": LABELS}
# Extreme sizes as fixed-width integers, as varints and as text, and the punctuation of JSON.
PIECES = [
    *(bytes([first, *[rest] * n]) for first in (0, 127, 255) for rest in (0, 255) for n in (3, 7)),
    *(b"\xff" * n + b"\x01" for n in (1, 4, 8, 9)),
    *b'0 -1 1e9 4294967296 18446744073709551616 [ ] { } " , null [[[[[[[[ str BF16'.split(),
]


def damage(content, chance):
    for _ in range(chance.randint(1, 3)):
        # Headers come first.
        start = chance.randint(0, chance.choice([min(16, len(content)), len(content)]))
        source = chance.randint(0, len(content))
        piece = chance.choice(
            [b"", chance.randbytes(1), chance.choice(PIECES), content[source : source + 40]]
        )
        end = start + chance.choice([len(piece), len(piece), len(piece), 0, 1, len(content)])
        content = content[:start] + piece + content[end:]
    return content


@dataclasses.dataclass
class Case:
    label: str
    read: object = dataclasses.field(repr=False)
    files: dict = dataclasses.field(repr=False)
    seed: int

    def run(self):
        chance = random.Random(self.seed)
        # These readers pass pictures on without looking inside.
        victim = chance.choice([n for n in self.files if not n.endswith((".png", ".jpg", ".bmp"))])
        for name, content in self.files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(damage(content, chance) if name == victim else content)
        self.read()


def rows_of(kind):
    return lambda: list(kind(".", "train").create_tuple_iterator(num_epochs=1, output_numpy=True))


def checkpoint(format, crc_check):
    """A reader, and the files for it."""
    name = f"saved.{format}"
    values = {"w": np.ones((2, 3), "f"), "mask": np.array([True]), "empty": np.ones((0, 2), "i")}
    entries = [{"name": key, "data": ms.Tensor(value)} for key, value in values.items()]
    extra = {"epoch": 3} | ({"note": "text"} if format == "ckpt" else {})
    options = {"format": format, "crc_check": crc_check}
    with tempfile.TemporaryDirectory() as folder:
        ms.save_checkpoint(entries, f"{folder}/{name}", append_dict=extra, **options)
        files = {name: Path(folder, name).read_bytes()}
    return functools.partial(ms.load_checkpoint, name, **options), files


def model(run):
    """A reader, and a MindIR file with layers, an open size and a branch."""
    layers = ms.nn.SequentialCell(ms.nn.Conv2d(1, 2, 2), ms.nn.BatchNorm2d(2), ms.nn.MaxPool2d(2))

    def net(x):
        rows = layers(x)[:, :, ::2].reshape(len(x), 2, -1)
        return ms.ops.pad(rows, (1, 0)).softmax(1) if x.sum() > 0 else rows.sort()[0] / len(x)

    with tempfile.TemporaryDirectory() as folder:
        ms.export(net, ms.Tensor(None, ms.float32, (None, 1, 4, 4)), file_name=f"{folder}/net")
        files = {"net.mindir": Path(folder, "net.mindir").read_bytes()}

    def read():
        loaded = ms.nn.GraphCell(ms.load("net.mindir"))
        return [loaded(ms.ops.ones((2, 1, 4, 4)) * sign) for sign in (1, -1) if run]

    return read, files


def readers():
    """By label: the exception that refuses a file, a reader, and the files for it."""
    zipped = {name: gzip.compress(content, mtime=0) for name, content in MNIST.items()}
    return {
        "MNIST": (RuntimeError, rows_of(ds.MnistDataset), MNIST),
        "gzipped MNIST": (RuntimeError, rows_of(ds.MnistDataset), zipped),
        "CIFAR-10": (RuntimeError, rows_of(ds.Cifar10Dataset), {"test_batch.bin": bytes(6146)}),
        "CIFAR-100": (RuntimeError, rows_of(ds.Cifar100Dataset), {"train.bin": bytes(6148)}),
        **{label: (RuntimeError, *rest) for label, rest in damaged_datasets.readers().items()},
        "ckpt": (ValueError, *checkpoint("ckpt", False)),
        "ckpt with a CRC": (ValueError, *checkpoint("ckpt", True)),
        "safetensors": (ValueError, *checkpoint("safetensors", False)),
        "safetensors with a CRC": (ValueError, *checkpoint("safetensors", True)),
        "MindIR": (ValueError, *model(False)),
        "MindIR that is run": ((ValueError, TypeError, MemoryError), *model(True)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=300, help="for each reader")
    seeds = range(parser.parse_args().files)
    tally = Tally()
    for label, (refusal, read, files) in readers().items():
        tally.run(Case.run, [Case(label, read, files, seed) for seed in seeds], refusal)
    tally.finish("damaged files")


if __name__ == "__main__":
    main()

"""The report on record files: an epoch of each, from opening the files to the last batch."""

import functools
import re
import struct
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import reports
from harness import Harness
from workload import Workload

FILES = 4
Row = dict[str, np.ndarray | bytes]


def tokens(random: np.random.Generator) -> Row:
    """A sentence for BERT."""
    mask = (np.arange(128) < random.integers(16, 128)).astype(np.int64)
    ids = random.integers(0, 30_000, 128) * mask
    return {"ids": ids, "mask": mask, "segments": mask * 0, "label": random.integers(0, 9, 1)}


def features(random: np.random.Generator) -> Row:
    """A click for a recommender."""
    weights = random.random(39, np.float32)
    return {"ids": random.integers(0, 10**6, 39), "w": weights, "label": random.integers(0, 9, 1)}


def pictures(random: np.random.Generator) -> Row:
    """As many bytes as a picture of ImageNet has."""
    return {"image": random.bytes(110_000), "label": random.integers(0, 9, 1)}


# What makes a row, and how many there are
KINDS: dict[Callable[[np.random.Generator], Row], int] = {
    tokens: 20_000,
    features: 20_000,
    pictures: 1_000,
}

# Both runtimes must find the same labels, in whatever order.
EPOCH = """
import mindspore.dataset as ds
def epoch():
    rows = ds.{source}({files}, num_parallel_workers=2, shuffle={shuffle}).batch(32)
    labels = [row["label"] for row in rows.create_dict_iterator(num_epochs=1, output_numpy=True)]
    return Tensor(np.bincount(np.concatenate(labels).ravel()))
epoch()
"""


def write_mindrecord(stem: Path, rows: list[Row]) -> None:
    from sporeling.mindrecord import FileWriter

    schema = {
        name: {"type": "bytes"} if isinstance(x, bytes) else {"type": x.dtype.name, "shape": [-1]}
        for name, x in rows[0].items()
    }
    writer = FileWriter(stem, FILES)
    writer.add_schema(schema)
    writer.write_raw_data(list(rows))
    writer.commit()


@functools.cache
def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return varint(8 * number + 2) + varint(len(content)) + content


def feature(value: np.ndarray | bytes) -> bytes:
    if isinstance(value, bytes):
        return field(1, field(1, value))
    if value.dtype.kind == "f":
        return field(2, field(1, value.tobytes()))
    return field(3, field(1, b"".join(map(varint, value.tolist()))))


def write_tfrecord(stem: Path, rows: list[Row]) -> None:
    from sporeling.dataset._formats.tfrecord import checksummer

    def framed(row: Row) -> bytes:
        entries = (field(1, name.encode()) + field(2, feature(x)) for name, x in row.items())
        example = field(1, b"".join(field(1, entry) for entry in entries))
        parts = struct.pack("<Q", len(example)), example
        return b"".join(part + struct.pack("<I", checksum(part)) for part in parts)

    checksum = checksummer()
    for file in range(FILES):
        Path(f"{stem}{file}").write_bytes(b"".join(map(framed, rows[file::FILES])))


def print_header(harness: Harness, subject: str) -> None:
    titles = [reports.TITLES[name] for name in harness.runtimes]
    reports.print_header(subject, *titles, "Against MindSpore")


def race(harness: Harness, name: str, program: str) -> dict[str, object]:
    """Time a program whose results must be equal, and print its row."""
    measured = harness.compare(Workload(name, program, "", tolerance=0))
    ours, theirs = measured.get("sporeling"), measured.get("mindspore")
    speed = reports.ratio(theirs, ours) if ours and theirs else None
    reports.print_row(name, *map(reports.cell, measured.values()), reports.times(speed))
    return reports.record(name, measured, speed=speed)


def records(harness: Harness, pattern: str) -> reports.Rows:
    """Reading MindRecord and TFRecord, against MindSpore."""
    print_header(harness, "Epoch")
    found = []
    for source, write in ("MindDataset", write_mindrecord), ("TFRecordDataset", write_tfrecord):
        for make, count in KINDS.items():
            with tempfile.TemporaryDirectory() as folder:
                files = [f"{folder}/part{file}" for file in range(FILES)]
                for shuffle in False, True:
                    name = f"{source}, {count:,} rows of {make.__name__}" + ", shuffled" * shuffle
                    if not re.search(pattern, name, re.IGNORECASE):
                        continue
                    if not Path(files[0]).exists():
                        random = np.random.default_rng(0)
                        write(Path(folder, "part"), [make(random) for _ in range(count)])
                    program = EPOCH.format(source=source, files=files, shuffle=shuffle)
                    found.append(race(harness, name, program))
    return found

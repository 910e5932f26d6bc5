"""Readers of record, text and annotation files, with the files for `damaged_files` to damage."""

import contextlib
import gzip
import tempfile
from pathlib import Path

import numpy as np

import sporeling.dataset as ds
from dataset import sample_files
from sporeling.mindrecord import FileReader, FileWriter

ROWS = [{"n": [n], "x": [0.5] * n, "b": [b"ab", b"c"]} for n in range(3)]
SCHEMA = b'{"numRows": 3, "columns": {"n": {"type": "int32", "rank": 1, "shape": [1]}}}'


def rows_of(kind, *arguments, **options):
    return lambda: list(kind(*arguments, **options).create_tuple_iterator(output_numpy=True))


def made_by(write):
    """Return the files that `write` makes in the present folder."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write(Path())
        return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mindrecord(folder):
    writer = FileWriter(folder / "r")
    # The writer's least sizes would leave most of the file a hole, where damage does nothing.
    writer._header_size, writer._page_size = 1024, 256
    arrays = {"i": {"type": "int32", "shape": [-1]}, "f": {"type": "float32", "shape": [-1, 1]}}
    writer.add_schema(
        {"n": {"type": "int32"}, "s": {"type": "string"}, "b": {"type": "bytes"}} | arrays
    )
    values = [np.array([1, -200, 70000][:n], np.int32) for n in range(4)]
    writer.write_raw_data([{"n": 3, "s": "é", "b": b"xy", "i": x, "f": x / 2} for x in values])
    writer.commit()


def behind_checksums():
    """Damage gets past the checksums of a TFRecord only if they are made afterwards."""
    Path("r").write_bytes(sample_files.framed(Path("example").read_bytes()) * 2)
    rows_of(ds.TFRecordDataset, "r")()


def readers():
    """By label: a reader, and the files for it."""
    records, tfrecord = made_by(mindrecord), sample_files.tfrecord(ROWS)
    coco, vectors = made_by(sample_files.coco), {"r": b"2 2\na 1 2\nb 3 4\n"}
    return {
        "MindDataset": (rows_of(ds.MindDataset, "r"), records),
        "FileReader": (lambda: list(FileReader("r").get_next()), records),
        "TFRecord": (rows_of(ds.TFRecordDataset, "r", "s"), {"r": tfrecord, "s": SCHEMA}),
        "gzipped TFRecord": (
            rows_of(ds.TFRecordDataset, "r", compression_type="GZIP"),
            {"r": gzip.compress(tfrecord, mtime=0)},
        ),
        "Example": (behind_checksums, {"example": sample_files.example(**ROWS[2])}),
        "CSV": (rows_of(ds.CSVDataset, "r", ",", [0, 0.0]), {"r": b'a,b,c\n1,2,"x\ny"\n\n3,4,z\n'}),
        "text": (rows_of(ds.TextFileDataset, "r"), {"r": "one\r\n\ndéjà\nend".encode()}),
        **{
            f"COCO {task}": (
                rows_of(ds.CocoDataset, ".", name, task),
                {n: x for n, x in coco.items() if n == name or n.endswith(".png")},
            )
            for task in ("Detection", "Stuff", "Keypoint", "Captioning", "Panoptic")
            for name in ["panoptic.json" if task == "Panoptic" else "objects.json"]
        },
        "VOC": (rows_of(ds.VOCDataset, ".", "Detection"), made_by(sample_files.voc)),
        "manifest": (rows_of(ds.ManifestDataset, "pets.manifest"), made_by(sample_files.manifest)),
        "CelebA": (rows_of(ds.CelebADataset, ".", usage="test"), made_by(sample_files.celeba)),
        "vocabulary": (lambda: ds.text.Vocab.from_file("r", " "), vectors),
        "vectors": (lambda: ds.text.Vectors.from_file("r"), vectors),
    }

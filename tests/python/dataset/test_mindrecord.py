"""MindRecord: the bytes that are written, what is read back, and what a kill or damage leaves."""

import contextlib
import itertools
import json
import os
import pickle
import sqlite3
import struct
from pathlib import Path

import numpy as np
import pytest

import sporeling.dataset as ds
from dataset.sample_files import picture
from sporeling.mindrecord import FileReader, FileWriter, MindPage, MRMInvalidSchemaError

SCHEMA = {
    "n": {"type": "int32"},
    "ids": {"type": "int64", "shape": [-1]},
    "data": {"type": "bytes"},
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row(n):
    return {"n": n, "ids": np.arange(n % 6) * -(9 ** (n % 19)), "data": bytes([n % 256, 0]) * 2000}


def writer_of(name="r", files=1, schema=SCHEMA, **options):
    writer = FileWriter(name, files, **options)
    writer.set_header_size(1 << 14)
    writer.set_page_size(1 << 15)
    writer.add_schema(schema)
    return writer


def write(rows, *arguments, **options):
    writer = writer_of(*arguments, **options)
    writer.write_raw_data([row(each) if isinstance(each, int) else each for each in rows])
    writer.commit()


def column(rows):
    return [row[0].tolist() for row in rows.create_tuple_iterator(output_numpy=True)]


def numbers(files="r0", **options):
    return column(ds.MindDataset(files, ["n"], **{"shuffle": False, **options}))


def header_of(content):
    return json.loads(content[8 : 8 + struct.unpack_from("<Q", content)[0]])


def test_the_bytes_are_those_of_the_format():
    write([{"n": 300, "ids": np.array([1, -200, 70000, 5, 6]), "data": b"xy"}])
    content = Path("r").read_bytes()
    header = header_of(content)
    starts = {page["page_type"]: 2**14 + page["page_id"] * 2**15 for page in header["page"]}
    ids = bytes.fromhex("00000005 1800 01 38ff 70110100 05 06")
    blob = struct.pack(">Q", 2) + b"xy" + struct.pack(">Q", len(ids)) + ids
    for kind, record in ("BLOB_DATA", blob), ("RAW_DATA", b"\x81\xa1n\xcd\x01\x2c"):
        assert content[starts[kind] :].startswith(struct.pack("<Q", len(record)) + record)
    assert header["schema"][0]["blob_fields"] == ["data", "ids"]
    with contextlib.closing(sqlite3.connect("r.db")) as index:
        assert index.execute("SELECT * FROM INDEXES").fetchall() == [
            (0, 0, 0, 14, 0, 1, 0, 41, 0, 300)
        ]
    assert sorted(os.listdir()) == ["r", "r.db"]


def test_version_2_has_plain_integers():
    write(
        [{"x": np.array([1, 2**40]).view(np.float64)}],
        schema={"x": {"type": "float64", "shape": [2]}},
    )
    content = Path("r").read_bytes().replace(b'"3.0"', b'"2.0"').replace(b'"float64"', b'"int64"  ')
    Path("r").write_bytes(content)
    assert column(ds.MindDataset("r")) == [[1, 2**40]]


def test_rows_come_back_across_pages_files_and_appends():
    edges = [sign * 2**bits + step for bits in (7, 15, 31) for sign in (1, -1) for step in (-1, 0)]
    rows = [row(n) for n in range(90)] + [
        row(90) | {"ids": np.array([*edges, -(2**63), 2**63 - 1])}
    ]
    write(rows[:60], "r", 3)
    writer = FileWriter.open_for_append("r1")
    writer.write_raw_data(rows[60:])
    assert FileReader("r0").len() == 60
    writer.commit()
    read = sorted(FileReader("r2").get_next(), key=lambda found: found["n"])
    np.testing.assert_equal(read, rows)
    assert numbers(["r1"]) == [*range(20, 40), *range(71, 81)]
    for found in ds.MindDataset("r0").create_dict_iterator(output_numpy=True):
        expected = rows[found["n"]]
        assert found["data"].shape == (1,) and found["data"].tobytes() == expected["data"]
        assert found["ids"].tolist() == expected["ids"].tolist() and found["ids"].flags.writeable


def test_single_rows_are_dealt_evenly_and_parallel_calls_stay_apart():
    for name, parallel in ("r", False), ("p", True):
        writer = writer_of(name, 2)
        for n in range(0, 6, 1 + parallel):
            writer.write_raw_data([row(n), row(n + 1)][: 1 + parallel], parallel)
        writer.commit()
    assert numbers() == [0, 2, 4, 1, 3, 5] and numbers("p0") == [0, 1, 4, 5]


def test_sampling(monkeypatch):
    write(range(10), "r", 2)
    assert [numbers(num_shards=4, shard_id=k) for k in (0, 3)] == [[0, 4, 8], [3, 7, 1]]
    padding = {"padded_sample": {"n": -1}, "num_padded": 2, "num_shards": 4}
    assert numbers(shard_id=3, **padding) == [3, 7, -1]
    mixed = [n for k in range(4) for n in numbers(shard_id=k, shuffle=True, **padding)]
    assert sorted(mixed) == [-1, -1, *range(10)]
    with pytest.raises(RuntimeError, match="divisible into 5 shards"):
        numbers(shard_id=0, **padding | {"num_shards": 5})
    by_file = ds.MindDataset("r0", ["n"], shuffle=ds.Shuffle.FILES).repeat(40).batch(10)
    assert set(map(tuple, column(by_file))) == {(*range(10),), (*range(5, 10), *range(5))}
    within = np.reshape(
        column(ds.MindDataset("r0", ["n"], 1, ds.Shuffle.INFILE).repeat(9)), (9, 2, 5)
    )
    assert (np.sort(within) == np.arange(10).reshape(2, 5)).all() and (np.diff(within) < 0).any()
    monkeypatch.setenv("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", "True")
    assert numbers(num_shards=4, shard_id=3) == [9, 0, 1]


def test_classes_come_in_their_order_as_text():
    schema = {"n": {"type": "int32"}, "kind": {"type": "int64"}}
    write([{"n": n, "kind": n % 3 * 5} for n in range(8)], schema=schema)
    assert numbers("r", sampler=ds.PKSampler(2, class_column="kind")) == [0, 3, 2, 5, 1, 4]
    pages = MindPage("r")
    pages.category_field = "kind"
    assert pages.read_at_page_by_id(2, 1, 2) == [{"kind": 5, "n": 7}]


def test_images_decode_and_a_bad_one_is_named_with_its_row():
    good = Path(picture("a.png", 7)).read_bytes()
    write([{"image": good}, {"image": b"no"}], schema={"image": {"type": "bytes"}})
    rows = ds.MindDataset(dataset_file="r", shuffle=False)
    assert column(rows.take(1).map(ds.vision.Decode())) == [[[[7] * 3] * 3] * 2]
    with pytest.raises(RuntimeError, match="r, row 1"):
        column(rows.map(ds.vision.Decode()))
    assert b"sporeling.mindrecord._" not in pickle.dumps(rows)
    assert pickle.loads(pickle.dumps(rows))[1][0].tolist() == [b"no"]


def test_rows_that_would_lose_something_are_left_out():
    unfit = [{"n": 2**31}, {"n": "1"}, {"n": 1.0}, {"ids": np.ones(2)}, {"ids": [1]}, {"data": "a"}]
    fit = row(1) | {"n": np.int64(1), "ids": np.ones((2, 1), np.uint8), "other": None}
    write([*(row(0) | change for change in unfit), {}, fit])
    assert column(ds.MindDataset("r", ["ids"])) == [[1, 1]]
    with pytest.raises(RuntimeError, match=r"no valid data.*'n' is int32"):
        write([row(0) | unfit[0]], "other")


def test_save_widens_types_and_writes_all_or_nothing():
    data = {
        "a/b": np.uint8([[1], [255]]),
        "f": np.float16([0.5, 2]),
        "s": ["é", ""],
        "t": [True, False],
    }
    ds.NumpySlicesDataset(data, shuffle=False).save("r", 2)
    saved = ds.MindDataset("r0", shuffle=False)
    assert [str(kind) for kind in saved.output_types()] == ["int32", "float32", "<U1", "int32"]
    assert [column(saved.project(n)) for n in saved.get_col_names()] == [
        list(map(np.ndarray.tolist, map(np.asarray, c))) for c in data.values()
    ]
    with pytest.raises(RuntimeError, match="row 1 does not fit"):
        ds.GeneratorDataset([1, 2.5], "x", shuffle=False).save("other")
    assert sorted(os.listdir()) == ["r0", "r0.db", "r1", "r1.db"]


def killed_at(step, action):
    """Run `action` in a process that dies before its `step`th change of a file. Tell if it did."""
    if (child := os.fork()) == 0:
        steps = itertools.count()

        def dying(function):
            return lambda *a, **k: os._exit(9) if next(steps) == step else function(*a, **k)

        os.replace, os.unlink, os.fsync = map(dying, (os.replace, os.unlink, os.fsync))
        try:
            action()
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.parametrize("kind", ["new", "overwrite", "append"])
def test_a_kill_leaves_the_old_rows_or_the_new_or_an_error(kind, tmp_path):
    def change():
        appends = kind == "append"
        writer = FileWriter.open_for_append("r0") if appends else writer_of("r", 2, overwrite=True)
        writer.write_raw_data([row(n) for n in range(4 * appends, 24)])
        writer.commit()

    seen = set()
    for step in itertools.count():
        (tmp_path / str(step)).mkdir()
        os.chdir(tmp_path / str(step))
        if kind != "new":
            write(range(4), "r", 2)
        died = killed_at(step, change)
        for files in "r0", sorted(map(str, Path().glob("r?"))):
            try:
                seen.add(len(numbers(files)))
            except (RuntimeError, ValueError):
                seen.add("error")
        if kind == "append":
            FileWriter.open_for_append("r0").commit()
            assert set(numbers()) >= set(range(4))
        write([0], "next")
        assert not [name for name in os.listdir() if name.startswith(".")]
        if not died:
            break
    assert seen == {24, "error"} | ({4} if kind != "new" else set())


def patch(path, old, new):
    content = Path(path).read_bytes()
    assert old in content
    Path(path).write_bytes(content.replace(old, new, 1))


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (
            lambda: os.truncate("r1", os.path.getsize("r1") - 1),
            "r1' is damaged at row 9: it is cut",
        ),
        (
            lambda: patch("r1", b"\x81\xa1n\x0d", b"\x81\xa1m\x0d"),
            "r1' is damaged at row 3: 'n' is",
        ),
        (lambda: patch("r1", b"\x81\xa1n\x0d", b"\x81\xa1n\xa0"), "row 3: 'n' must be int32"),
        (lambda: patch("r0", b"\0\0\0\x02\0\0\xaf", b"\xff" * 7), "r0' .* row 2"),
        (lambda: patch("r0", b'"page"', b'"pagE"'), "r0' is damaged .* 'page' is missing"),
        (lambda: Path("r0").write_bytes(b"\0\0\1\0" * 9 + b"ENCRYPT"), "encrypted"),
        (lambda: Path("r1.db").write_text("text"), "r1.db' is damaged"),
        (lambda: os.remove("r1.db"), "no index 'r1.db'"),
        (lambda: os.remove("r1"), "r1' is missing"),
        (lambda: (write([1], "other"), os.replace("other.db", "r1.db")), "1 of the 10 rows"),
    ],
)
def test_damage_is_named(harm, words):
    write(range(20), "r", 2)
    harm()
    with pytest.raises(RuntimeError, match=words):
        column(ds.MindDataset("r0"))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: write([0]), RuntimeError, "already exist"),
        (lambda: write([row(0) | {"data": bytes(1 << 15)}], "x"), RuntimeError, "set_page_size"),
        (lambda: write(list(range(18)) * 99, "x"), RuntimeError, "set_header_size"),
        (lambda: writer_of(schema={"a": {"type": "int8"}}), MRMInvalidSchemaError, "int8"),
        (lambda: writer_of(schema={'a"': {"type": "int32"}}), MRMInvalidSchemaError, "letters"),
        (lambda: writer_of().add_index(["data"]), ValueError, r"among \['n'\]"),
        (lambda: FileWriter("x", 0), ValueError, "shard_num"),
        (lambda: ds.MindDataset("x"), ValueError, "does not exist"),
        (lambda: ds.MindDataset("r", ["z"]).get_col_names(), RuntimeError, "no column 'z'"),
        (lambda: ds.MindDataset("r", ["n"], padded_sample={}, num_padded=1), ValueError, "lacks"),
    ],
)
def test_mistakes_are_named(call, error, words):
    write([0])
    with pytest.raises(error, match=words):
        call()
    assert not os.path.exists("x")

"""TFRecord, CSV and text files, and the sources of random rows."""

import codecs
import gzip
import pickle
import tracemalloc
import zlib

import numpy as np
import pytest

import sporeling as ms
import sporeling.dataset as ds
from dataset.sample_files import example, framed, tfrecord, write


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(rows):
    found = [[v.tolist() for v in row] for row in rows.create_tuple_iterator(output_numpy=True)]
    assert len(rows) == len(found)
    return found


def schema_of(*columns):
    schema = ds.Schema()
    for column in columns:
        schema.add_column(*column)
    return schema


def numbered(start, stop):
    return tfrecord({"n": [n]} for n in range(start, stop))


def numbers(*arguments, **options):
    rows = ds.TFRecordDataset(*arguments, **{"shuffle": False, **options})
    return [n for ((n,),) in table(rows)]


def test_features_are_vectors_unless_a_schema_says_otherwise():
    rows = [{"n": [-1, 2**40], "f": [0.5], "b": [b"hi"], "e": list(range(k))} for k in range(3)]
    write("a", tfrecord(rows))
    plain = ds.TFRecordDataset("a", shuffle=False)
    assert plain.get_col_names() == ["b", "e", "f", "n"]
    assert plain.output_types() == [np.uint8, np.int64, np.float32, np.int64]
    assert table(plain) == [[[104, 105], list(range(k)), [0.5], [-1, 2**40]] for k in range(3)]
    schema = schema_of(("n", ms.int64, [-1, 1]), ("b", "string", []), ("f", "float64", []))
    shaped = pickle.loads(pickle.dumps(ds.TFRecordDataset("a", schema)))
    assert table(shaped) == [[[[-1], [2**40]], "hi", 0.5]] * 3
    text = '{"numRows": 2, "columns": {"f": {"type": "float32", "rank": 0}}}'
    assert table(ds.TFRecordDataset("a", write("s.json", "\ufeff" + text))) == [[0.5]] * 2


@pytest.mark.parametrize(
    ("kind", "pack"), [(None, bytes), ("GZIP", gzip.compress), ("ZLIB", zlib.compress)]
)
def test_files_are_dealt_shuffled_and_resumed(kind, pack):
    for name, start, stop in ("b", 5, 7), ("a", 0, 5), ("c", 7, 300), ("d", 0, 0):
        write(name, pack(numbered(start, stop)))
    options = {"compression_type": kind}
    assert numbers(["b", "a"], **options) == list(range(7))
    assert numbers("[a-d]", num_shards=2, shard_id=1, **options) == [5, 6]
    equal = {"num_shards": 2, "shard_id": 1, "shard_equal_rows": True}
    assert numbers("[ab]", **equal, **options) == [4, 5, 6, 0]
    mixed = numbers("?", shuffle=True, **options)
    assert sorted(mixed) == list(range(300)) and (np.diff(mixed) != 1).mean() > 0.9
    rows = ds.TFRecordDataset("?", shuffle=False, **options)
    assert table(rows.skip(298)) == [[[298]], [[299]]]
    assert sorted(row for part in rows.split([0.5, 0.5]) for row in table(part)) == table(rows)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (numbered(0, 3)[:-1], {}, "at row 2: it is cut short"),
        (numbered(0, 3) + b"\1", {}, "at row 3: it is cut short"),
        (numbered(0, 3).replace(b"\n\x01\x01", b"\n\x01\x07"), {}, "at row 1: the checksum"),
        (numbered(0, 1) + framed(b"\xff"), {}, "at row 1: the record is not an Example"),
        (numbered(0, 1) + framed(example(m=[1])), {}, "at row 1: it has no feature 'n'"),
        (numbered(0, 1) + framed(example(n=[0.5])), {}, "at row 1: 'n' is a float_list"),
        (numbered(0, 1), {"schema": schema_of(("n", "int32", [2]))}, "row 0: 'n' has 1 values"),
        (gzip.compress(numbered(0, 3)), {}, "compression_type"),
        (gzip.compress(numbered(0, 3))[:-9], {"compression_type": "GZIP"}, "cut short"),
        (b"", {}, "no rows"),
    ],
)
def test_a_damaged_tfrecord_is_named_with_the_row(content, options, words):
    with pytest.raises(RuntimeError, match=words) as caught:
        numbers(write("rows.tf", content), **options)
    assert "rows.tf" in str(caught.value)


SAVED = {
    "clean": lambda text: text.encode(),
    "with a mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "on an old Mac": lambda text: text.replace("\n", "\r").encode(),
    "unended": lambda text: text.rstrip("\n").encode(),
    "with blank lines": lambda text: ("\n" + text.replace("0\n", "0\n\r\n\n") + "\n").encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them_give_the_same_rows(save):
    lines = ds.TextFileDataset(write("a.txt", save("é 10\n \n\x0c\u2028 20\n")), shuffle=False)
    assert table(lines) == [["é 10"], [" "], ["\x0c\u2028 20"]]
    write("a.csv", save('"text",x,n\n"é, ""b""\n\nc",0.5,10\n,,\n,1e3, 2.0\n'))
    cells = ds.CSVDataset("a.csv", column_defaults=["", 0.0, 0], shuffle=False)
    assert cells.get_col_names() == ["text", "x", "n"]
    assert table(cells) == [['é, "b"\n\nc', 0.5, 10], ["", 1000, 2]]
    assert cells.output_types()[1:] == [np.float32, np.int32]


def test_text_is_dealt_in_runs_and_shuffled_whole():
    write("a", "0\n1\r1\n2\n")
    write("b", "3\n4\n")
    shard = ds.TextFileDataset(["b", "a"], shuffle=False, num_shards=2, shard_id=1)
    assert table(shard) == [["3"], ["4"], ["0"]]
    assert table(ds.TextFileDataset("a", shuffle=False))[1] == ["1\r1"]
    write("long", "".join(f"{n}\n" for n in range(50_000)))
    first = table(ds.CSVDataset("long", ",", [0], ["n"], num_samples=200))
    assert 15_000 < np.mean(first) < 35_000
    write("wide", "x" * 200_000 + "\n")
    assert len(table(ds.CSVDataset("wide", column_names=["x"]))[0][0]) == 200_000


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b\n1,2\n\n3\n", "line 4: it has 1 cells"),
        ("a,b\n\n1,2\nx,4\n", "line 4: column 'a' must be int32, but has 'x'"),
        ("a,b\n1.5,2\n", "line 2: column 'a' must be int32"),
        ("a,b\n,2\n", "line 2: column 'a' must be int32, but has ''"),
        ('a,b\n1,"2\n3,4\n', "line 2: a quote is not closed"),
        ("a;b\n1;2\n", "has ';'. Pass that as 'field_delim'"),
        ("a,b,\n1,2,3\n", "line 2: it has 3 cells"),
        ("a,a\n1,2\n", "line 1: it must begin with a header of different names"),
        ("a,b\n1,é\n".encode("cp1252"), "line 2: its encoding is not UTF-8"),
        ("a,b\n".encode("utf-16-le"), "line 1: it has a NUL"),
    ],
)
def test_a_damaged_table_is_named_with_the_line(content, words):
    with pytest.raises(RuntimeError, match=f"t.csv' is damaged.*{words}"):
        table(ds.CSVDataset(write("t.csv", content), column_defaults=[0]))


def test_tables_must_agree_in_their_headers():
    files = [write("1.csv", "a,b\n1,2\n"), write("2.csv", "a,b,,\n3,4,,\n")]
    assert table(ds.CSVDataset(files, shuffle=False)) == [["1", "2"], ["3", "4"]]
    write("2.csv", "b,a\n3,4\n")
    with pytest.raises(RuntimeError, match=r"2.csv.*as in the other files"):
        table(ds.CSVDataset(files))


def _mindrecord(count):
    ds.NumpySlicesDataset({"x": np.zeros((count, 250), np.float32)}).save(f"{count}")
    return ds.MindDataset(f"{count}")


@pytest.mark.parametrize(
    "make",
    [
        _mindrecord,
        lambda n: ds.TFRecordDataset(write("a", tfrecord([{"x": [0.5] * 250}]) * n)),
        lambda n: ds.TextFileDataset(write("a", ("x" * 1000 + "\n") * n)),
        lambda n: ds.CSVDataset(write("a", ("x" * 1000 + "\n") * n), column_names=["x"]),
    ],
)
def test_memory_does_not_hold_the_rows(make):
    def peak(count):
        rows = make(count).batch(50)
        tracemalloc.start()
        try:
            assert sum(1 for _ in rows.create_tuple_iterator(output_numpy=True)) == count // 50
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12_000) - peak(2_000) < 10_000 * 1000 / 2


def test_random_rows_follow_the_schema_and_stay_the_same():
    schema = schema_of(("a", "uint8", [40, -1]), ("b", ms.float32, []), ("c", "bool", [2]))
    rows = ds.RandomDataset(7, schema, ["b", "a"], shuffle=False)
    assert rows.output_types() == [np.float32, np.uint8] and table(rows) == table(rows)
    assert len({len(a[0]) for _, a in table(rows)}) > 1 and all(0 <= b <= 1 for b, _ in table(rows))
    assert len(ds.RandomDataset(7, schema, num_shards=2, shard_id=0)) == 4
    assert len(table(ds.RandomDataset(2))) == 2
    images = [
        table(ds.FakeImageDataset(50, (2, 3, 1), 4, seed, shuffle=False)) for seed in (1, 1, 2)
    ]
    assert images[0] == images[1] != images[2]
    assert {label for _, label in images[0]} == {0, 1, 2, 3} and np.shape(images[0][0][0]) == (
        2,
        3,
        1,
    )

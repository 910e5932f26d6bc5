"""Checks that data sources, text transforms and loaders give what the real MindSpore's give.

    python tests/oracle/data_sources.py PYTHON_WITH_MINDSPORE

Each side writes MindRecord files, appends to the other's, and evaluates every case of
`data_cases.py`. The answers must be equal, and both must read back the rows that were written.
"""

import importlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import data_cases

PACKAGES = "sporeling", "mindspore"
SCHEMA = {
    "label": {"type": "int32"},
    "Big": {"type": "int64"},
    "ratio": {"type": "float32"},
    "exact": {"type": "float64"},
    "name": {"type": "string"},
    "data": {"type": "bytes"},
    "ids": {"type": "int64", "shape": [-1]},
    "mask": {"type": "int32", "shape": [2, 3]},
    "boxes": {"type": "float32", "shape": [-1, 2]},
    "wide": {"type": "float64", "shape": [1]},
}
# name -> its fields, and its number of files. The pages are small, so that both kinds overflow.
SETS = {"all": (list(SCHEMA), 1), "four": (list(SCHEMA), 4), "raw": (["name"], 1)}
SETS |= {"bytes": (["data"], 1), "ids": (["ids", "label"], 11)}
WRITTEN, APPENDED = 132, 88


def rows_of(fields, start, stop):
    for n in range(start, stop):
        random = np.random.RandomState(n)
        row = {
            "label": n % 3 * 5,
            "Big": -(2 ** (n % 63)),
            "ratio": n / 4,
            "exact": n / 7,
            "name": f"{n:03} 名" + "x" * (n * 37 % 900),
            "data": random.bytes(1 + n * 53 % 2000),
            "ids": random.randint(-(2**62), 2**62, 1 + n % 9) >> random.randint(0, 63, 1 + n % 9),
            "mask": random.randint(-40000, 40000, (2, 3)).astype(np.int32),
            "boxes": random.rand(1 + n % 3, 2).astype(np.float32),
            "wide": random.rand(1),
        }
        yield {name: row[name] for name in fields}


def first_file(folder, name):
    count = SETS[name][1]
    return f"{folder}/{name}" + "0" * len(str(count - 1)) * (count > 1)


def plain(value):
    """Turn an answer into what compares by `==` and crosses between versions of NumPy."""
    if hasattr(value, "create_tuple_iterator"):
        rows = list(value.create_tuple_iterator(num_epochs=1, output_numpy=True))
        return value.get_col_names(), value.get_dataset_size(), plain(rows)
    if hasattr(value, "asnumpy"):
        return "Tensor", plain(value.asnumpy())
    if isinstance(value, np.ndarray):
        content = value.tobytes() if value.dtype.kind == "S" else value.tolist()
        return "str" if value.dtype.kind == "U" else str(value.dtype), value.shape, content
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    return [plain(entry) for entry in value] if isinstance(value, list | tuple) else value


def write(package):
    writers = importlib.import_module(f"{package}.mindrecord").FileWriter
    os.mkdir(package)
    for name, (fields, count) in SETS.items():
        writer = writers(f"{package}/{name}", count)
        writer.set_header_size(1 << 16)
        writer.set_page_size(1 << 15)
        writer.add_schema({field: SCHEMA[field] for field in fields}, "rows")
        for start in range(0, WRITTEN, 44):
            writer.write_raw_data(list(rows_of(fields, start, start + 44)))
        writer.commit()


def append(package):
    writers = importlib.import_module(f"{package}.mindrecord").FileWriter
    for origin in PACKAGES:
        folder = shutil.copytree(origin, f"{origin}+{package}")
        for name, (fields, _) in SETS.items():
            writer = writers.open_for_append(first_file(folder, name))
            writer.write_raw_data(list(rows_of(fields, WRITTEN, WRITTEN + APPENDED)))
            writer.commit()


def answer(package):
    scope = data_cases.scope(package)
    answers = {}

    def ask(case):
        try:
            answers[case] = plain(eval(case, scope))
        except Exception as error:
            answers[case] = f"raised {error!r:.300}"

    for folder in *PACKAGES, *(f"{a}+{b}" for a in PACKAGES for b in PACKAGES):
        for name in SETS:
            ask(f"list(mindrecord.FileReader({first_file(folder, name)!r}).get_next())")
            ask(f"ds.MindDataset({first_file(folder, name)!r}, shuffle=False)")
    for case in data_cases.CASES:
        ask(case)
    Path(f"{package}.pickle").write_bytes(pickle.dumps(answers))


def as_written(case):
    """Return the rows that a FileReader's case must find, by the rule for dealing them to files."""
    folder, file = case.split("'")[1].split("/")
    fields, count = SETS[file.rstrip("0")]
    calls = [(start, 44) for start in range(0, WRITTEN, 44)] + [(WRITTEN, APPENDED)] * (
        "+" in folder
    )
    runs = [
        (start + k * size // count, size // count) for k in range(count) for start, size in calls
    ]
    return plain([row for start, size in runs for row in rows_of(fields, start, start + size)])


def compare(peer):
    here = Path(__file__).resolve()
    with tempfile.TemporaryDirectory() as folder:
        data_cases.write_files(Path(folder))
        for action in "write", "append", "answer":
            for python, package in zip((sys.executable, peer), PACKAGES, strict=True):
                command = [Path(python).absolute(), here, package, action]
                subprocess.run(command, cwd=folder, check=True, env=os.environ | {"GLOG_v": "3"})
        ours, theirs = (pickle.loads(Path(folder, f"{p}.pickle").read_bytes()) for p in PACKAGES)
    wrong = [
        case
        for case, found in ours.items()
        if found != theirs[case]
        or str(found).startswith("raised")
        or (case.startswith("list(mindrecord.FileReader('") and found != as_written(case))
    ]
    for case in wrong:
        texts = str(ours[case]), str(theirs[case])
        start = max(len(os.path.commonprefix(texts)) - 60, 0)
        print(f"DIFFERENT {case}")
        for package, text in zip(PACKAGES, texts, strict=True):
            print(f"    {package}: {text[start : start + 300]}")
    print(f"Data sources: {len(ours) - len(wrong)} of {len(ours)} cases agree")
    return len(wrong)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [peer]:
            sys.exit(bool(compare(peer)))
        case [package, action]:
            {"write": write, "append": append, "answer": answer}[action](package)
        case _:
            sys.exit(__doc__)

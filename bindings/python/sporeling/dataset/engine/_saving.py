"""Writing the rows of a dataset as MindRecord."""

import itertools

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset.engine._stage import Stage
from sporeling.dataset.engine.iterators import DictIterator
from sporeling.mindrecord import FileWriter
from sporeling.mindrecord._reading import FileName


def _field(name: str, value: object) -> dict[str, object]:
    """Choose the narrowest type of the format that holds a column. The first size may vary."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "U" and value.ndim == 0:
            return {"type": "string"}
        if value.dtype.kind == "S" and value.size == 1:
            return {"type": "bytes"}
        whole = value.dtype.kind in "biu"
        for kind in ("int32", "int64") if whole else ("float32", "float64"):
            if np.can_cast(value.dtype, kind) or kind == "int64":
                return {"type": kind} | ({"shape": [-1, *value.shape[1:]]} if value.ndim else {})
    found = f"{value.dtype} {value.shape}" if isinstance(value, np.ndarray) else "a dict"
    rule = f"a column must hold real numbers, a string or bytes, but '{name}' holds {found}"
    raise RuntimeError(check.rule("save", rule))


def _stored(value: np.ndarray) -> object:
    if value.dtype.kind == "S":
        return value.tobytes()
    return value if value.ndim else int(value) if value.dtype == bool else value.item()


def save(dataset: Stage, file_name: FileName, num_files: int) -> None:
    """Write one epoch. The first row gives the schema, and a row that differs from it raises."""
    if dataset._is_endless():
        raise RuntimeError(check.rule("save", "the dataset repeats without end"))
    writer, rows = FileWriter(file_name, num_files), DictIterator(dataset, 1, output_numpy=True)
    try:
        if (first := next(rows, None)) is None:
            raise RuntimeError(check.rule("save", "the dataset has no rows"))
        fields = {name: _field(name, value) for name, value in first.items()}
        names = [name.replace("/", "_") for name in fields]
        if len(set(names)) < len(names):
            raise RuntimeError(check.rule("save", f"the names must differ without '/': {names}"))
        writer.add_schema(dict(zip(names, fields.values(), strict=True)), "mindrecord")
        for position, row in enumerate(itertools.chain([first], rows)):
            try:
                for name, value in row.items():
                    if (field := _field(name, value)) != fields[name]:
                        raise ValueError(f"'{name}' is {field}, not {fields[name]}")
                values = dict(zip(names, map(_stored, row.values()), strict=True))
                encoded = writer._schema().encode(values)
            except ValueError as error:
                rule = f"row {position} does not fit the schema of the first: {error}"
                raise RuntimeError(check.rule("save", rule)) from error
            writer._deal([encoded])
        writer.commit()
    finally:
        rows.stop()
        writer._end()

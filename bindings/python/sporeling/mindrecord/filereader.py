"""`FileReader` and `MindPage`, which give the rows of MindRecord files as dicts."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling.mindrecord._fields import Field, Records, Value
from sporeling.mindrecord._reading import Files, RecordSet, existing

__all__ = ["FileReader", "MindPage"]

Row = dict[str, Value]
# How many rows are decoded together
_BLOCK_ROWS = 16


def _rows(records: RecordSet, rows: np.ndarray, fields: Sequence[Field]) -> list[Row]:
    def decode(stored: Sequence[Records]) -> list[Row]:
        return [
            {
                field.name: bytes(value) if isinstance(value, memoryview) else value
                for field, value in zip(fields, row, strict=True)
            }
            for row in zip(*records.layout.decode(stored, fields), strict=True)
        ]

    return records.read(rows, fields, decode)


class FileReader:
    """Reads the set that `file_name` is one of, or just the files in a list, in their order.

    `columns` selects fields. `num_consumer` has no effect.

    >>> dataset.NumpySlicesDataset({"x": [1, 2], "y": [0.5, 1.5]}, shuffle=False).save("rows")
    >>> reader = ms.mindrecord.FileReader("rows", columns=["y"])
    >>> reader.len(), list(reader.get_next())
    (2, [{'y': 0.5}, {'y': 1.5}])
    """

    def __init__(
        self,
        file_name: Files,
        num_consumer: int = 4,
        columns: list[str] | None = None,
        operator: None = None,
    ) -> None:
        check.unset(self, operator=operator)
        self._records = RecordSet(existing(self, "file_name", file_name, RuntimeError))
        self._fields = self._records.fields(self, check.typed(self, "columns", columns or [], list))
        self._left = self._all_rows()

    def _all_rows(self) -> Iterator[Row]:
        for start in range(0, self.len(), _BLOCK_ROWS):
            rows = np.arange(start, min(start + _BLOCK_ROWS, self.len()))
            yield from _rows(self._records, rows, self._fields)

    def get_next(self) -> Iterator[Row]:
        """Iterate over the rows that have not been read yet."""
        return self._left

    def close(self) -> None:
        """Stop reading."""
        self._left = iter(())

    def schema(self) -> dict[str, dict[str, object]]:
        """Return the type of each field, and the shapes of arrays."""
        return self._records.layout.schema()

    def len(self) -> int:
        """Return the number of rows."""
        return len(self._records)


class MindPage:
    """Reads MindRecord files by the value of `category_field`, a page of rows at a time.

    >>> dataset.NumpySlicesDataset({"x": [1, 2, 3], "y": ["a", "b", "a"]}, shuffle=False).save("r")
    >>> pages = ms.mindrecord.MindPage("r")
    >>> pages.category_field = "y"
    >>> pages.read_at_page_by_name("a", page=1, num_row=1)
    [{'x': 3, 'y': 'a'}]
    """

    def __init__(self, file_name: Files, num_consumer: int = 4) -> None:
        self._records = RecordSet(existing(self, "file_name", file_name, RuntimeError))
        self._field: str | None = None

    @property
    def candidate_fields(self) -> list[str]:
        """The fields that may serve as `category_field`, which are those of the index."""
        return list(self._records.indexed)

    @property
    def category_field(self) -> str | None:
        """The field whose values are the categories."""
        return self._field

    @category_field.setter
    def category_field(self, name: str) -> None:
        check.one_of(self, "category_field", name, self.candidate_fields)
        column = self._records.column(*self._records.fields(self, [name]))
        self._field, self._categories = name, np.unique(column, return_inverse=True)

    def _names(self) -> list[str]:
        if self._field is None:
            raise RuntimeError(check.rule(self, "'category_field' must be set first"))
        return self._categories[0].tolist()

    def read_category_info(self) -> str:
        """Return the id, the name and the number of rows of each category, as JSON."""
        pairs = zip(self._names(), np.bincount(self._categories[1]).tolist(), strict=True)
        found = [{"count": count, "id": i, "name": name} for i, (name, count) in enumerate(pairs)]
        return json.dumps({"categories": found, "key": f"{self._field}_0"}, separators=(",", ":"))

    def read_at_page_by_id(self, category_id: int, page: int, num_row: int) -> list[Row]:
        """Return a category's page, counted from 0, where each has `num_row` rows."""
        check.integer(self, "category_id", category_id, 0, len(self._names()) - 1)
        start = check.integer(self, "page", page) * check.integer(self, "num_row", num_row, 1)
        rows = np.flatnonzero(self._categories[1] == category_id)
        if start >= len(rows):
            raise RuntimeError(check.rule(self, f"{len(rows)} rows have no page {page}"))
        return _rows(self._records, rows[start : start + num_row], self._records.fields(self, None))

    def read_at_page_by_name(self, category_name: str, page: int, num_row: int) -> list[Row]:
        """Do as `read_at_page_by_id`, for the category whose value has this text."""
        if category_name not in (names := self._names()):
            raise RuntimeError(check.rule(self, f"there is no category {category_name!r}"))
        return self.read_at_page_by_id(names.index(category_name), page, num_row)

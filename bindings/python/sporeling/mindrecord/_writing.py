"""Laying rows out in the pages of one MindRecord file, and in its index."""

import json
import os
from pathlib import Path

from sporeling.mindrecord import _index
from sporeling.mindrecord._fields import Value
from sporeling.mindrecord._header import BLOB, RAW, Group, Header, Page, page_start


def sync(path: Path) -> None:
    """Wait until a file or a folder is on the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


class PageWriter:
    """Adds rows after the last of `data`, where no reader looks until the header is written."""

    def __init__(self, data: Path, index: Path, header: Header, last: Group | None) -> None:
        self.data, self.index, self.header = data, index, header
        self._pages = header["page"] or []
        self._rows = last.blob["end_row_id"] if last else 0
        self._groups = last.blob["page_type_id"] + 1 if last else 0
        self._open = (last.raw, last.blob) if last else None
        # By page: where in the file its new records go, and their bytes
        self._pieces: dict[int, tuple[int, list[bytes]]] = {}
        self._entries: list[_index.Entry] = []

    def _new_page(self, kind: str, held: list[dict[str, int]]) -> Page:
        row = self._rows if kind == BLOB else 0
        page = Page(
            page_id=len(self._pages),
            shard_id=self.header["shard_id"],
            page_type=kind,
            page_type_id=self._groups if kind == BLOB else len(self._pages) - self._groups,
            page_size=0,
            start_row_id=row,
            end_row_id=row,
            row_group_ids=held,
        )
        self._pages.append(page)
        return page

    def _pages_for(self, raw: bytes, blob: bytes) -> tuple[Page, Page]:
        room = self.header["page_size"] - 8
        if self._open and self._open[0]["page_size"] + len(raw) <= room:
            if self._open[1]["page_size"] + len(blob) <= room:
                return self._open
            raw_page = self._open[0]
        else:
            raw_page = self._new_page(RAW, [])
        raw_page["row_group_ids"].append({"id": self._groups, "offset": raw_page["page_size"]})
        self._open = raw_page, self._new_page(BLOB, [{"id": 0, "offset": 0}])
        self._groups += 1
        return self._open

    def _place(self, page: Page, record: bytes) -> tuple[int, int, int]:
        start = page["page_size"]
        first = page_start(self.header, page) + start, list[bytes]()
        self._pieces.setdefault(page["page_id"], first)[1].extend(
            (len(record).to_bytes(8, "little"), record)
        )
        page["page_size"] += 8 + len(record)
        return page["page_id"], start, page["page_size"]

    def add(self, raw: bytes, blob: bytes, keys: list[Value]) -> None:
        """Add a row, whose indexed fields have the values `keys`. It waits for `flush`."""
        raw_page, blob_page = self._pages_for(raw, blob)
        places = *self._place(raw_page, raw), self._groups - 1, *self._place(blob_page, blob)
        self._entries.append([self._rows, *places, *(x for key in keys for x in (0, key))])
        self._rows = blob_page["end_row_id"] = self._rows + 1

    def flush(self) -> None:
        """Write the rows that wait."""
        if self._entries:
            with open(self.data, "r+b") as file:
                for start, pieces in self._pieces.values():
                    file.seek(start)
                    file.writelines(pieces)
            _index.add(self.index, self._entries)
            self._pieces, self._entries = {}, []

    def header_bytes(self) -> bytes:
        """Return the header for the rows so far."""
        header = {**self.header, "page": self._pages or None}
        text = json.dumps(header, separators=(",", ":"), sort_keys=True).encode()
        if 8 + len(text) > (room := self.header["header_size"]):
            raise RuntimeError(
                f"For 'FileWriter', the header of '{self.data.name}' takes {8 + len(text)} bytes, "
                f"but has {room}. Call 'set_header_size' or 'set_page_size' with a larger size."
            )
        return len(text).to_bytes(8, "little") + text

    def write_header(self) -> None:
        """Make the rows that were flushed part of the file."""
        with open(self.data, "r+b") as file:
            file.write(self.header_bytes())
        sync(self.data)

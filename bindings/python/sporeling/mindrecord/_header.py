"""The header of a MindRecord file: JSON that holds the schema, and where each page's rows are."""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple, TypedDict

from sporeling._damage import MALFORMED, damaged
from sporeling.mindrecord._fields import Layout, Schema

HEADER_SIZES, PAGE_SIZES = (1 << 14, 1 << 27), (1 << 15, 1 << 28)
BLOB, RAW = "BLOB_DATA", "RAW_DATA"


class Page(TypedDict):
    page_id: int
    shard_id: int
    page_type: str
    page_type_id: int
    # The bytes in use
    page_size: int
    start_row_id: int
    end_row_id: int
    row_group_ids: list[dict[str, int]]


class Described(TypedDict):
    desc: str
    schema: Schema
    blob_fields: list[str]


class Indexed(TypedDict):
    index_field: str
    schema_id: int


class Header(TypedDict):
    version: str
    header_size: int
    page_size: int
    schema: list[Described]
    index_fields: list[Indexed] | None
    page: list[Page] | None
    shard_addresses: list[str]
    shard_id: int
    compression_size: int
    statistics: None


class Group(NamedTuple):
    """The rows of one blob page. Their raw records lie together in a page that others may share."""

    blob: Page
    raw: Page
    raw_offset: int


def page_start(header: Header, page: Page) -> int:
    """Return where in the file a page begins."""
    return header["header_size"] + page["page_id"] * header["page_size"]


def _whole(*values: int) -> None:
    if wrong := [value for value in values if type(value) is not int or not 0 <= value < 2**31]:
        raise ValueError(f"its header has {wrong[0]!r} for a size or a position")


def _groups(header: Header) -> list[Group]:
    pages = header["page"] or []
    raws = [page for page in pages if page["page_type"] == RAW]
    homes = {held["id"]: (page, held["offset"]) for page in raws for held in page["row_group_ids"]}
    groups, rows = [], 0
    for page in pages:
        _whole(page["page_id"], page["page_size"], page["start_row_id"], page["end_row_id"])
        if page["page_type"] == BLOB:
            if not page["start_row_id"] == rows <= page["end_row_id"]:
                raise ValueError(f"its header has no page for row {rows}")
            groups.append(Group(page, *homes[page["page_type_id"]]))
            _whole(groups[-1].raw_offset)
            rows = page["end_row_id"]
    return groups


def _json(path: Path) -> Header:
    with open(path, "rb") as file:
        length, size = int.from_bytes(file.read(8), "little"), os.fstat(file.fileno()).st_size
        if not 0 < length <= min(size - 8, HEADER_SIZES[1]):
            file.seek(max(size - 7, 0))
            if file.read() == b"ENCRYPT":
                raise ValueError("it is encrypted, which is not supported")
            raise ValueError("it does not begin as a MindRecord file")
        return json.loads(file.read(length).decode())


class Member:
    """One file of a set, as its header describes it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.header = header = _json(path)
            if header["version"] not in ("2.0", "3.0"):
                raise ValueError(f"its version must be 2.0 or 3.0, but is {header['version']!r}")
            _whole(header["header_size"], header["page_size"], header["shard_id"])
            (described,) = header["schema"]
            self.layout = Layout(described["schema"], header["version"] == "3.0")
            if described["blob_fields"] != self.layout.blobs:
                raise ValueError(f"its blob fields must be {self.layout.blobs}")
            self.indexed = [entry["index_field"] for entry in header["index_fields"] or ()]
            self.groups = _groups(header)
            # Every header names all the files, so only one copy of each name is kept.
            header["shard_addresses"] = list(map(sys.intern, header["shard_addresses"]))
            if header["shard_id"] >= len(header["shard_addresses"]):
                raise ValueError("its header does not list the file itself")
        except MALFORMED as error:
            raise damaged(path, error) from error
        self.rows = self.groups[-1].blob["end_row_id"] if self.groups else 0

    def with_its_set(self) -> list["Member"]:
        """Open all the files that were written with this one."""
        paths = [self.path.parent / Path(name).name for name in self.header["shard_addresses"]]
        # A file that is a whole set may have been renamed.
        paths[self.header["shard_id"]] = self.path
        if absent := [path for path in paths if not os.path.isfile(path)]:
            raise RuntimeError(
                f"The MindRecord file '{self.path}' is one of {len(paths)}, but '{absent[0]}' "
                "is missing. A list of files reads just those."
            )
        members = [self if path == self.path else Member(path) for path in paths]
        for place, member in enumerate(members):
            if (member.header["shard_id"], len(member.header["shard_addresses"])) != (
                place,
                len(paths),
            ):
                raise damaged(member.path, f"it was not written with '{self.path}'")
        return members

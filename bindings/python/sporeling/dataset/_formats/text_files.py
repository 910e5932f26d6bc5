"""Reading text files line by line, as people save them."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from sporeling._damage import damaged


def numbered_lines(path: Path, any_break: bool = False) -> Iterator[tuple[int, str, int]]:
    """Yield each line's number, its text with the line break, and the byte at which it ends."""
    with open(path, "rb") as file:
        start = file.read(1 << 16)
    # Corpora hold stray carriage returns, which end a line only where no line feed does.
    newline = "" if any_break or (b"\r" in start and b"\n" not in start) else "\n"
    end = len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8)
    with open(path, encoding="utf-8-sig", errors="surrogateescape", newline=newline) as text:
        for number, line in enumerate(text, 1):
            try:
                end += len(line.encode())
            except UnicodeEncodeError:
                problem = "its encoding is not UTF-8. Save it again as UTF-8"
                raise damaged(path, problem, f"line {number}") from None
            if "\0" in line:
                problem = "it has a NUL, as binary files and UTF-16 do. Save it again as UTF-8"
                raise damaged(path, problem, f"line {number}")
            yield number, line, end


def content(line: str) -> str:
    """Strip a line of its break, and of the byte-order mark that joining files leaves."""
    return line.strip("\r\n").removeprefix("\ufeff").strip("\r\n")


def filled_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and the stripped text of each line that is not blank."""
    for number, line, _ in numbered_lines(path):
        if text := content(line).strip():
            yield f"line {number}", text

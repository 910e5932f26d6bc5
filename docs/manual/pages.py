"""Write the manual's sources into a folder: the pages, the files that they link to, and the API."""

import argparse
import os
import re
import shutil
from pathlib import Path

import reference

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"


def with_folders_unlinked(page: Path) -> str:
    def replace(link: re.Match[str]) -> str:
        return link[1] if (page.parent / link[2]).is_dir() else link[0]

    return re.sub(r"\[([^][]+)\]\(([^)]+)\)", replace, page.read_text())


def linked_files(page: Path) -> list[Path]:
    prose = re.sub(r"```.*?```|`.*?`", "", with_folders_unlinked(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    return [Path(os.path.normpath(page.parent / target)) for target in targets]


def contents(caption: str, pages: list[str]) -> str:
    return "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```\n"])


def write(folder: Path) -> None:
    # The README's table of pages gives their order.
    table = README.read_text().partition("## Documentation")[2]
    guides = [ROOT / name for name in re.findall(r"^\| \[.*?\]\((.*?)\)", table, re.MULTILINE)]
    files = [README, *guides]
    for path in files:
        copy = folder / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".md":
            copy.write_text(with_folders_unlinked(path))
            files += [each for each in dict.fromkeys(linked_files(path)) if each not in files]
        else:
            shutil.copy(path, copy)
    others = [path for path in files[1 + len(guides) :] if path.suffix == ".md"]
    with (folder / README.name).rename(folder / "index.md").open("a") as index:
        index.write(contents("Guides", [str(path.relative_to(ROOT)) for path in guides]))
        index.write(contents("API reference", reference.write(folder)))
        index.write(contents("Appendix", [str(path.relative_to(ROOT)) for path in others]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write(parser.parse_args().folder)

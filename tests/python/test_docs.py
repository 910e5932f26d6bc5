"""The Python snippets of each page run, in order, and print what their `# ->` comments say."""

import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from ascend.double import python

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    )


def write_blank_mnist(folder, count=70):
    folder.mkdir(parents=True)
    for usage in ("train", "t10k"):
        images = struct.pack(">4i", 2051, count, 28, 28) + bytes(count * 28 * 28)
        (folder / f"{usage}-images-idx3-ubyte").write_bytes(images)
        labels = struct.pack(">2i", 2049, count) + bytes(count)
        (folder / f"{usage}-labels-idx1-ubyte").write_bytes(labels)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda p: p.name)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_blank_mnist(tmp_path / "data" / "mnist")
    (tmp_path / "snippets.py").write_text(source := snippets(page))
    result = python("-m", "sporeling", "snippets.py")
    assert result.returncode == 0, result.stderr
    printed = iter(result.stdout.splitlines())
    for line in re.findall(r"# -> (.*)", source):
        assert line in printed, result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def found_in(folders, pattern):
    paths = [path for folder in folders.split() for path in (ROOT / folder).rglob("*")]
    sources = [path.read_text() for path in paths if path.suffix in (".py", ".cpp", ".h", ".cmake")]
    return {match for source in sources for match in re.findall(pattern, source)}


def test_one_page_has_every_environment_variable():
    product = "core autograd ops programs devices bindings"
    lines = found_in(
        product, r"(?m)^.*(?:getenv|os\.environ|announced_size|number_in|_VARIABLES).*"
    )
    used = set(re.findall(r'["( ]([A-Z]+_\w+)["=]', "\n".join(lines)))
    used |= found_in(f"{product} tests", r'"(SPORELING_\w+)"')
    used |= found_in("cmake", r"\b[A-Z]+_EXE\b")
    rows = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs/environment.md").read_text(), re.MULTILINE)
    # CMake itself reads these two.
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) - {"CXX", "CMAKE_PREFIX_PATH"} == used


def test_the_reference_has_the_most_used_names(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/manual/pages.py", tmp_path], check=True)
    text = "".join(page.read_text() for page in tmp_path.rglob("*.rst"))
    described, owner = set(), ""
    for indent, name in re.findall(r"^( *)\.\. py:\w+:: ([\w.]+)", text, re.MULTILINE):
        owner = owner if indent else name.removeprefix("ms.")
        described.add(f"{owner}.{name}" if indent else owner)
    described |= {name.replace("Tensor.", "Parameter.") for name in described}
    used = (ROOT / "tests/python/most_used.txt").read_text().split()
    assert [name for name in used if name not in described and "._" not in name] == []
    assert "ops.MatMul(transpose_a=False, transpose_b=False)" in text

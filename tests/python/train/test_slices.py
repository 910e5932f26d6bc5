"""Merging sliced parameters. MindSpore 2.10 wrote the files' bytes and gave the merged values."""

import pytest

import sporeling as ms

MINUS_ONE = "08ffffffffffffffffff01"
BY_ROWS = [[0], [4], [1], [5], [2], [6], [3], [7]]
LAYOUTS = {
    "rows": (f"1a220a0177121d0a020804120d0800{MINUS_ONE}1a002200280030003800", BY_ROWS),
    "columns": (
        f"1a220a0177121d0a020804120d{MINUS_ONE}08001a002200280030003800",
        [[0, 1, 2, 3], [4, 5, 6, 7]],
    ),
    "both": (
        "1a1b0a017712160a04080208021204080008011a002200280030003800",
        [[0, 2], [4, 6], [1, 3], [5, 7]],
    ),
    "repeated": (
        f"1a240a0177121f0a0408020802120d{MINUS_ONE}08011a002200280030003800",
        [[1, 3], [5, 7]],
    ),
    "by hand": (
        f"1a320a0177122d0a020804120d0800{MINUS_ONE}1a0808020802080208022208080008020804080628003000"
        "3800",
        BY_ROWS,
    ),
    "fields": (
        f"1a220a0177121d0a020804120d0800{MINUS_ONE}1a002200280230003800",
        [[i] for i in range(8)],
    ),
}


def slices():
    return [ms.Parameter(ms.Tensor([[rank], [rank + 4]]), "w") for rank in range(4)]


@pytest.mark.parametrize(("content", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_slices_merge_by_their_layout(tmp_path, content, expected):
    (path := tmp_path / "strategy.ckpt").write_bytes(bytes.fromhex("0801" + content))
    strategy = ms.build_searched_strategy(str(path))
    merged = ms.merge_sliced_parameter(slices(), strategy)
    assert (merged.name, merged.tolist()) == ("w", expected)
    with pytest.raises(ValueError, match="each of 4 ranks, but got 3"):
        ms.merge_sliced_parameter(slices()[:3], strategy)


def test_without_a_strategy_rows_are_joined():
    assert ms.merge_sliced_parameter(slices()).tolist() == BY_ROWS
    with pytest.raises(ValueError, match="one name"):
        ms.merge_sliced_parameter([*slices(), ms.Parameter([[0]], "other")])


@pytest.mark.parametrize("content", [None, b"", b"\x1a\x7fshort"])
def test_a_missing_or_damaged_strategy_is_named(tmp_path, content):
    path = tmp_path / "strategy.ckpt"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ValueError, match=r"strategy\.ckpt"):
        ms.build_searched_strategy(str(path))

"""Transforms on arrays of tokens: looking them up, cutting them, and joining them."""

import math
from collections.abc import Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling.common import dtype as mstype
from sporeling.common._types import DTypeLike
from sporeling.dataset.text.utils import Vectors, Vocab, to_str
from sporeling.dataset.transforms._base import Transform, built_in
from sporeling.dataset.transforms._values import Value, as_array, numpy_type


class TextTensorOperation(Transform):
    """The base of the text transforms."""

    def _array(self, inputs: Sequence[Value], *ranks: int) -> np.ndarray:
        if len(inputs) != 1:
            raise self._error(f"the input must be one column, but got {len(inputs)}")
        array = as_array(inputs[0])
        if ranks and array.ndim not in ranks:
            wanted = " or ".join(map(str, ranks))
            raise self._error(f"the input must have rank {wanted}, but has the shape {array.shape}")
        return array

    def _strings(self, inputs: Sequence[Value], *ranks: int) -> np.ndarray:
        array = self._array(inputs, *ranks)
        if array.size and array.dtype.kind not in "SU":
            raise self._error(f"the input must be strings, but got {array.dtype}")
        return to_str(array) if array.size else array.astype(str)


def _number_type(owner: object, data_type: DTypeLike) -> np.dtype:
    if (dtype := numpy_type(owner, data_type)).kind not in "iuf":
        raise TypeError(check.rule(owner, f"'data_type' must be of numbers, but got {data_type}"))
    return dtype


class Lookup(TextTensorOperation):
    """Replaces each token by its number. One that `vocab` lacks counts as `unknown_token`.

    >>> vocab = dataset.text.Vocab.from_list(["<unk>", "cat"])
    >>> dataset.text.Lookup(vocab, "<unk>")(["cat", "ox"]).tolist()
    [1, 0]
    """

    @check.renamed(unknown="unknown_token")
    def __init__(
        self, vocab: Vocab, unknown_token: str | None = None, data_type: DTypeLike = mstype.int32
    ) -> None:
        self.vocab = check.typed(self, "vocab", vocab, Vocab)
        self.unknown_token = check.typed(self, "unknown_token", unknown_token, str, type(None))
        self._dtype = _number_type(self, data_type)

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        tokens, ids = self._strings(inputs), self.vocab._ids
        if self.unknown_token is not None and self.unknown_token not in ids:
            raise self._error(f"the unknown token {self.unknown_token!r} is not in the vocabulary")
        unknown = -1 if self.unknown_token is None else ids[self.unknown_token]
        found = [ids.get(token, unknown) for token in tokens.ravel().tolist()]
        if -1 in found:
            token = tokens.item(found.index(-1))
            raise self._error(
                f"{token!r} is not in the vocabulary, and there is no 'unknown_token'"
            )
        if self._dtype.kind != "f" and max(found, default=0) > np.iinfo(self._dtype).max:
            raise self._error(f"{self._dtype} cannot hold the number {max(found)}")
        return np.array(found, self._dtype).reshape(tokens.shape)


class ToVectors(TextTensorOperation):
    """Replaces each token by its row of `vectors`, or by `unk_init`, which defaults to zeros.

    `lower_case_backup` tries an unknown token again in lower case. `Vectors` has an example.
    """

    def __init__(
        self,
        vectors: Vectors,
        unk_init: Sequence[float] | None = None,
        lower_case_backup: bool = False,
    ) -> None:
        self.vectors = check.typed(self, "vectors", vectors, Vectors)
        self.unk_init = np.array([0] * vectors._size if unk_init is None else unk_init, np.float32)
        if self.unk_init.shape != (vectors._size,):
            raise self._error(f"'unk_init' must have {vectors._size} numbers, but got {unk_init}")
        self.lower_case_backup = check.typed(self, "lower_case_backup", lower_case_backup, bool)

    def _vector(self, token: str) -> np.ndarray:
        if (found := self.vectors._find(token)) is None and self.lower_case_backup:
            found = self.vectors._find(token.lower())
        return self.unk_init if found is None else found

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        found = list(map(self._vector, self._strings(inputs).ravel().tolist()))
        table = np.array(found, np.float32).reshape(len(found), self.vectors._size)
        return table[0] if len(found) == 1 else table


class ToNumber(TextTensorOperation):
    """Reads each string as a number. For an integer type, a fraction is cut off.

    >>> dataset.text.ToNumber(ms.int32)(["7", "-2"]).tolist()
    [7, -2]
    """

    def __init__(self, data_type: DTypeLike) -> None:
        self._dtype = _number_type(self, data_type)

    def _number(self, text: str) -> float:
        try:
            number = float(text)
            if self._dtype.kind == "f":
                fits = not math.isfinite(number) or abs(number) <= float(np.finfo(self._dtype).max)
            else:
                number = int(text if text.strip().lstrip("+-").isdigit() else number)
                fits = np.iinfo(self._dtype).min <= number <= np.iinfo(self._dtype).max
        except (ValueError, OverflowError):
            fits = False
        if not fits:
            raise self._error(f"{text!r} is no number that {self._dtype} holds")
        return number

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        texts = self._strings(inputs)
        numbers = list(map(self._number, texts.ravel().tolist()))
        return np.array(numbers, self._dtype).reshape(texts.shape)


class AddToken(TextTensorOperation):
    """Puts `token` before a sequence of strings, or after it. A matrix is a sequence in each row.

    >>> dataset.text.AddToken("[SEP]", begin=False)(["a", "b"]).tolist()
    ['a', 'b', '[SEP]']
    """

    def __init__(self, token: str, begin: bool = True) -> None:
        self.token = check.typed(self, "token", token, str)
        self.begin = check.typed(self, "begin", begin, bool)

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        tokens = self._strings(inputs, 1, 2)
        added = np.full((*tokens.shape[:-1], 1), self.token)
        return np.concatenate([added, tokens] if self.begin else [tokens, added], -1)


class Truncate(TextTensorOperation):
    """Keeps the first `max_seq_len` entries of a sequence. A matrix is a sequence in each row.

    >>> dataset.text.Truncate(2)([5, 6, 7]).tolist()
    [5, 6]
    """

    def __init__(self, max_seq_len: int) -> None:
        self.max_seq_len = check.integer(self, "max_seq_len", max_seq_len, 1)

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        return self._array(inputs, 1, 2)[..., : self.max_seq_len].copy()


class TruncateSequencePair(TextTensorOperation):
    """Shortens the longer of two sequences, and at a tie the second, to `max_length` in all.

    >>> [part.tolist() for part in dataset.text.TruncateSequencePair(3)([1, 2, 3], [4, 5])]
    [[1, 2], [4]]
    """

    def __init__(self, max_length: int) -> None:
        self.max_length = check.integer(self, "max_length", max_length)

    @built_in
    def __call__(self, *inputs: Value) -> tuple[np.ndarray, np.ndarray]:
        if len(inputs) != 2:
            raise self._error(f"the input must be two columns, but got {len(inputs)}")
        first, second = (self._array([column], 1) for column in inputs)
        first = first[: max(self.max_length - len(second), (self.max_length + 1) // 2)]
        return first.copy(), second[: self.max_length - len(first)].copy()


class SlidingWindow(TextTensorOperation):
    """Gives each run of `width` entries along `axis`, on a new last axis.

    A sequence that is too short gives an empty vector.

    >>> dataset.text.SlidingWindow(2)([5, 6, 7]).tolist()
    [[5, 6], [6, 7]]
    """

    def __init__(self, width: int, axis: int = 0) -> None:
        self.width = check.integer(self, "width", width, 1)
        self.axis = check.integer(self, "axis", axis, -math.inf)

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        array = self._array(inputs)
        if not -array.ndim <= self.axis < array.ndim:
            raise self._error(f"the input of the shape {array.shape} has no axis {self.axis}")
        if array.shape[self.axis] < self.width:
            return np.empty(0, array.dtype)
        return np.lib.stride_tricks.sliding_window_view(array, self.width, self.axis).copy()


class Ngram(TextTensorOperation):
    """Joins each run of `n` tokens, for one `n` or each of a list. Too few tokens give one "".

    A pad is a token and how often it is added at that end, which is at most `n` - 1 times.

    >>> dataset.text.Ngram(2, left_pad=("_", 1))(["a", "b"]).tolist()
    ['_ a', 'a b']
    """

    def __init__(
        self,
        n: int | list[int],
        left_pad: tuple[str, int] = ("", 0),
        right_pad: tuple[str, int] = ("", 0),
        separator: str = " ",
    ) -> None:
        sizes = n if isinstance(n, list) and n else [n]
        self.ngrams = [check.integer(self, "n", size, 1) for size in sizes]
        self.left_pad, self.right_pad = (
            (check.typed(self, name, token, str), check.integer(self, name, width))
            for name, (token, width) in (("left_pad", left_pad), ("right_pad", right_pad))
        )
        self.separator = check.typed(self, "separator", separator, str)

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        tokens, grams = self._strings(inputs, 1).tolist(), []
        for n in self.ngrams:
            left, right = (
                [pad] * min(width, n - 1) for pad, width in (self.left_pad, self.right_pad)
            )
            padded = left + tokens + right
            runs = (padded[start : start + n] for start in range(len(padded) - n + 1))
            grams += list(map(self.separator.join, runs)) or [""]
        return np.array(grams)

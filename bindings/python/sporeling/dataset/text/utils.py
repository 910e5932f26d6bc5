"""Vocabularies and tables of vectors, and the options of the text transforms."""

from __future__ import annotations

import collections
import enum
import io
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sporeling import _arguments as check
from sporeling._atomic import replacing
from sporeling._damage import damaged
from sporeling._extras import require
from sporeling.dataset._formats.text_files import content, numbered_lines
from sporeling.dataset.engine._stage import Names, Stage, name_list
from sporeling.dataset.engine.iterators import TupleIterator

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = [
    "CharNGram", "FastText", "GloVe", "NormalizeForm", "SPieceTokenizerLoadType",
    "SPieceTokenizerOutType", "SentencePieceModel", "SentencePieceVocab", "Vectors", "Vocab",
    "to_bytes", "to_str",
]  # fmt: skip

FileName = str | os.PathLike[str]


class NormalizeForm(enum.IntEnum):
    """A normal form of Unicode."""

    NONE = 0
    NFC = 1
    NFKC = 2
    NFD = 3
    NFKD = 4


class SentencePieceModel(enum.IntEnum):
    """How SentencePiece learns its pieces."""

    UNIGRAM = 0
    BPE = 1
    CHAR = 2
    WORD = 3


class SPieceTokenizerOutType(enum.IntEnum):
    """Whether `SentencePieceTokenizer` gives pieces or their ids."""

    STRING = 0
    INT = 1


class SPieceTokenizerLoadType(enum.IntEnum):
    """Where a SentencePiece model comes from."""

    FILE = 0
    MODEL = 1


def to_str(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    """Decode an array of bytes. One of strings, which sources gave as bytes in 1.x, is kept.

    >>> dataset.text.to_str(np.array([b"one"])).tolist()
    ['one']
    """
    is_text = check.typed("to_str", "array", array, np.ndarray).dtype.kind == "U"
    return array if is_text else np.char.decode(array, encoding)


def to_bytes(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    """Encode an array of strings.

    >>> dataset.text.to_bytes(np.array(["one"])).tolist()
    [b'one']
    """
    return np.char.encode(check.typed("to_bytes", "array", array, np.ndarray), encoding)


def readable(owner: object, name: FileName) -> Path:
    """Accept the name of a file."""
    if not (path := Path(check.typed(owner, "file_path", name, str, os.PathLike))).is_file():
        raise RuntimeError(check.rule(owner, f"'{name}' does not exist or is not a file"))
    return path


def _strings(owner: str, dataset: Stage, columns: Names | None) -> Iterator[str]:
    names = name_list(owner, "columns", columns) if columns else None
    for row in TupleIterator(check.typed(owner, "dataset", dataset, Stage), names, 1, True):
        for value in row:
            if value.dtype.kind not in "SU":
                rule = f"the columns must hold strings, but one holds {value.dtype}"
                raise RuntimeError(check.rule(owner, rule))
            yield from to_str(value).ravel().tolist()


class Vocab:
    """Numbers for tokens. Make one with a `from_` method, and use it with `Lookup`.

    `special_tokens` get the first numbers, or the last if `special_first` is False.

    >>> vocab = dataset.text.Vocab.from_list(["cat", "dog"], special_tokens=["<unk>"])
    >>> vocab.tokens_to_ids(["dog", "ox"]), vocab.ids_to_tokens(1)
    ([2, -1], 'cat')
    """

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}
        self._tokens: dict[int, str] = {}

    @classmethod
    def from_dict(cls, word_dict: Mapping[str, int]) -> Self:
        """Take the numbers as they are given."""
        vocab = cls()
        for word, number in check.typed("from_dict", "word_dict", word_dict, dict).items():
            word = str(check.typed("from_dict", "word", word, str))
            vocab._ids[word] = check.integer("from_dict", "word_id", number, 0, 2**31 - 1)
            vocab._tokens[vocab._ids[word]] = word
        return vocab

    @classmethod
    def _numbered(
        cls, words: list[str], special: list[str] | None, first: bool, error: type[Exception]
    ) -> Self:
        special = check.typed("Vocab", "special_tokens", special or [], list)
        tokens = special + words if first else words + special
        if twice := [token for token, n in collections.Counter(tokens).items() if n > 1]:
            raise error(
                check.rule(
                    "Vocab", f"each token must be listed once, but {twice[0]!r} is a duplicate"
                )
            )
        return cls.from_dict({token: number for number, token in enumerate(tokens)})

    @classmethod
    def from_list(
        cls,
        word_list: list[str],
        special_tokens: list[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """Number the words in their order."""
        words = check.typed("from_list", "word_list", word_list, list)
        return cls._numbered(words, special_tokens, special_first, ValueError)

    @classmethod
    def from_file(
        cls,
        file_path: FileName,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: list[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """Number the first `vocab_size` lines of a file, each up to its first `delimiter`.

        An empty line between words is a token too, as it is for the model that the file came with.
        """
        size = check.integer(
            "from_file", "vocab_size", -1 if vocab_size is None else vocab_size, -1
        )
        lines = [content(line) for _, line, _ in numbered_lines(readable("from_file", file_path))]
        while lines and not lines[-1]:
            lines.pop()
        words = [line.partition(delimiter)[0] if delimiter else line for line in lines]
        kept = words if size < 0 else words[:size]
        return cls._numbered(kept, special_tokens, special_first, RuntimeError)

    @classmethod
    def from_dataset(
        cls,
        dataset: Stage,
        columns: Names | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: list[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """Number the `top_k` most frequent strings of `columns`, and equally frequent ones by name.

        `freq_range` gives the least and the most times that a word may occur, either of them None.
        """
        low, high = check.typed("from_dataset", "freq_range", freq_range or (0, None), tuple, list)
        low = check.integer("from_dataset", "freq_range", low or 0)
        most = math.inf if high is None else check.integer("from_dataset", "freq_range", high, low)
        if top_k is not None:
            check.integer("from_dataset", "top_k", top_k, 1)
        counts = collections.Counter(_strings("from_dataset", dataset, columns))
        ranked = sorted((-count, word) for word, count in counts.items() if low <= count <= most)
        words = [word for _, word in ranked[:top_k]]
        return cls._numbered(words, special_tokens, special_first, RuntimeError)

    def vocab(self) -> dict[str, int]:
        """Return the number of each token."""
        return dict(self._ids)

    def tokens_to_ids(self, tokens: str | Sequence[str] | np.ndarray) -> int | list[int]:
        """Return the numbers of tokens, or -1 where unknown. One token gives a bare number."""
        given = tokens.tolist() if isinstance(tokens, np.ndarray) else tokens
        found = [
            self._ids.get(str(check.typed(self, "tokens", token, str)), -1)
            for token in (given if isinstance(given, list | tuple) else [given])
        ]
        return found[0] if len(found) == 1 else found

    def ids_to_tokens(self, ids: int | Sequence[int] | np.ndarray) -> str | list[str]:
        """Return the tokens of numbers, or "" where unknown. One number gives a bare token."""
        given = ids.tolist() if isinstance(ids, np.ndarray) else ids
        found = [
            self._tokens.get(check.integer(self, "ids", number), "")
            for number in (given if isinstance(given, list | tuple) else [given])
        ]
        return found[0] if len(found) == 1 else found


class SentencePieceVocab:
    """A SentencePiece model, for `SentencePieceTokenizer`. `params` are options of its trainer.

    >>> rows, text = dataset.NumpySlicesDataset(["abba", "bab"], "text"), dataset.text
    >>> kind = text.SentencePieceModel.CHAR
    >>> vocab = text.SentencePieceVocab.from_dataset(rows, ["text"], 6, 1.0, kind, {})
    >>> text.SentencePieceTokenizer(vocab, text.SPieceTokenizerOutType.STRING)("ab").tolist()
    ['▁', 'a', 'b']
    """

    _model = b""

    @classmethod
    def _trained(
        cls,
        sentences: Iterable[str],
        vocab_size: int,
        coverage: float,
        model_type: SentencePieceModel,
        params: Mapping[str, str],
    ) -> Self:
        owner, model = "SentencePieceVocab", io.BytesIO()
        options = {
            "vocab_size": check.integer(owner, "vocab_size", vocab_size, 1, 2**31 - 1),
            "character_coverage": check.number(owner, "character_coverage", coverage, 0, 1),
            "model_type": check.typed(
                owner, "model_type", model_type, SentencePieceModel
            ).name.lower(),
            "minloglevel": 2,
            **check.typed(owner, "params", params, dict),
        }
        # The trainer would report a failure of the reading as its own.
        failures: list[Exception] = []

        def read() -> Iterator[str]:
            try:
                yield from sentences
            except Exception as error:
                failures.append(error)

        try:
            trainer = require("sentencepiece", "text").SentencePieceTrainer
            trainer.train(sentence_iterator=read(), model_writer=model, **options)
        finally:
            if failures:
                raise failures[0]
        vocab = cls()
        vocab._model = model.getvalue()
        return vocab

    @classmethod
    def from_dataset(
        cls,
        dataset: Stage,
        col_names: list[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: Mapping[str, str],
    ) -> Self:
        """Learn `vocab_size` pieces from the strings of a dataset."""
        sentences = _strings("from_dataset", dataset, col_names)
        return cls._trained(sentences, vocab_size, character_coverage, model_type, params)

    @classmethod
    def from_file(
        cls,
        file_path: list[FileName],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: Mapping[str, str],
    ) -> Self:
        """Learn `vocab_size` pieces from the lines of files."""
        names = check.typed("from_file", "file_path", file_path, list)
        files = [numbered_lines(readable("from_file", name)) for name in names]
        sentences = (content(line) for _, line, _ in itertools.chain(*files))
        return cls._trained(sentences, vocab_size, character_coverage, model_type, params)

    @classmethod
    def save_model(cls, vocab: SentencePieceVocab, path: FileName, filename: str) -> None:
        """Write the model of `vocab` into the folder `path`, in SentencePiece's own format."""
        with replacing(os.path.join(path, filename)) as file:
            file.write(check.typed("save_model", "vocab", vocab, SentencePieceVocab)._model)


class Vectors:
    """A vector for each token, for `ToVectors`.

    >>> with open("vectors.txt", "w") as file:
    ...     print("cat 1 2\\ndog 3 4", file=file)
    >>> vectors = dataset.text.Vectors.from_file("vectors.txt")
    >>> dataset.text.ToVectors(vectors)(["dog", "ox"]).tolist()
    [[3.0, 4.0], [0.0, 0.0]]
    """

    def __init__(self) -> None:
        self._table: dict[str, np.ndarray] = {}
        self._size = 0

    @classmethod
    def from_file(cls, file_path: FileName, max_vectors: int | None = None) -> Self:
        """Read lines of a token and its numbers. A first line of two sizes is passed over."""
        path, vectors, count = readable("from_file", file_path), cls(), 0
        limit = check.integer("from_file", "max_vectors", max_vectors or 0) or math.inf
        for number, line, _ in numbered_lines(path):
            # Other white space than these two may be part of a token.
            words = content(line).replace("\t", " ").split(" ")
            token, *values = [word for word in words if word] or [""]
            if not token or (not count and len(values) == 1 and (token + values[0]).isdigit()):
                continue
            vectors._size = vectors._size or len(values)
            try:
                if not 0 < len(values) == vectors._size:
                    raise ValueError(f"{token!r} has {len(values)} numbers, not {vectors._size}")
                vectors._table.setdefault(token, np.array(values, np.float32))
            except ValueError as error:
                raise damaged(path, error, f"line {number}") from error
            if (count := count + 1) >= limit:
                break
        if not count:
            raise damaged(path, "it has no vectors")
        return vectors

    def _find(self, token: str) -> np.ndarray | None:
        return self._table.get(token)


class GloVe(Vectors):
    """The vectors of a GloVe file. See `Vectors`."""


class FastText(Vectors):
    """The vectors of a fastText file. See `Vectors`."""


class CharNGram(Vectors):
    """Vectors for runs of two to four characters. A token's is the mean of those that it has."""

    def _find(self, token: str) -> np.ndarray | None:
        parts = ["#BEGIN#", *token, "#END#"]
        keys = (
            f"{n}gram-{''.join(parts[i : i + n])}"
            for n in (2, 3, 4)
            for i in range(len(parts) - n + 1)
        )
        found = [self._table[key] for key in keys if key in self._table]
        return np.mean(found, 0) if found else None

"""Transforms that cut a string into tokens."""

import itertools
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from sporeling import _arguments as check
from sporeling._damage import damaged
from sporeling._extras import require
from sporeling.dataset.text._rewriting import compiled, folded, normalized
from sporeling.dataset.text._tokens import TextTensorOperation
from sporeling.dataset.text.utils import (
    FileName,
    NormalizeForm,
    SentencePieceVocab,
    SPieceTokenizerOutType,
    Vocab,
    readable,
)
from sporeling.dataset.transforms._base import built_in
from sporeling.dataset.transforms._values import Value

# A token, and the bytes of its text at which it starts and ends
_Token = tuple[str, int, int]
_Tokens = np.ndarray | tuple[np.ndarray, np.ndarray, np.ndarray]

_SCRIPTS = """
    Common Inherited Latin Han Hiragana Katakana Hangul Bopomofo Greek Cyrillic Armenian Georgian
    Hebrew Arabic Syriac Thaana Nko Ethiopic Tifinagh Devanagari Bengali Gurmukhi Gujarati Oriya
    Tamil Telugu Kannada Malayalam Sinhala Thai Lao Tibetan Myanmar Khmer Mongolian Yi Cherokee
    Canadian_Aboriginal Braille
""".split()
_SPECIAL = r"\[(?:CLS|SEP|UNK|PAD|MASK|unused\d+)\]"
# What BERT makes a token of its own: punctuation, the other signs of ASCII, and ideographs
_ALONE = (
    r"[!-/:-@\[-`{-~\p{P}\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\U00020000-\U0002A6DF"
    r"\U0002A700-\U0002CEAF\U0002F800-\U0002FA1F]"
)


def _located(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[_Token]:
    """Give the tokens between rising positions of characters."""
    seen = offset = 0
    for start, end in spans:
        offset += len(text[seen:start].encode())
        token, seen = text[start:end], end
        yield token, offset, (offset := offset + len(token.encode()))


def _matches(pattern: str, text: str) -> Iterator[_Token]:
    return _located(text, (match.span() for match in compiled(pattern).finditer(text)))


def _between(delimiters: str, kept: str, text: str) -> Iterator[_Token]:
    """Give what lies between delimiters, and those of them that match `kept`."""

    def spans() -> Iterator[tuple[int, int]]:
        start = 0
        for match in compiled(delimiters).finditer(text):
            yield start, match.start()
            if kept and compiled(kept).fullmatch(match[0]):
                yield match.span()
            start = match.end()
        yield start, len(text)

    return _located(text, (span for span in spans() if span[0] < span[1]))


class _Tokenizer(TextTensorOperation):
    """Gives a vector of tokens, which is [""] if there are none."""

    _ranks: tuple[int, ...] = (0,)

    def __init__(self, with_offsets: bool = False) -> None:
        self.with_offsets = check.typed(self, "with_offsets", with_offsets, bool)

    def _tokenize(self, text: str) -> Iterable[_Token]:
        raise NotImplementedError

    @built_in
    def __call__(self, *inputs: Value) -> _Tokens:
        texts = self._strings(inputs, *self._ranks).ravel().tolist()
        found = [token for text in texts for token in self._tokenize(text)] or [("", 0, 0)]
        tokens, starts, ends = zip(*found, strict=True)
        if not self.with_offsets:
            return np.array(tokens)
        return np.array(tokens), np.array(starts, np.uint32), np.array(ends, np.uint32)


class WhitespaceTokenizer(_Tokenizer):
    """Cuts a string at white space.

    With `with_offsets`, a tokenizer also gives the byte at which each token starts, and ends.

    >>> [part.tolist() for part in dataset.text.WhitespaceTokenizer(True)("a  bc")]
    [['a', 'bc'], [0, 3], [1, 5]]
    """

    def _tokenize(self, text: str) -> Iterable[_Token]:
        return _matches(r"\P{White_Space}+", text)


class UnicodeCharTokenizer(_Tokenizer):
    """Cuts a string into its characters.

    >>> dataset.text.UnicodeCharTokenizer()("北京").tolist()
    ['北', '京']
    """

    def _tokenize(self, text: str) -> Iterable[_Token]:
        return _located(text, itertools.pairwise(range(len(text) + 1)))


class UnicodeScriptTokenizer(_Tokenizer):
    """Cuts a string where its script changes, and at white space. Rare scripts count as one.

    >>> dataset.text.UnicodeScriptTokenizer()("in北京, 2008").tolist()
    ['in', '北京', ',', '2008']
    """

    def __init__(self, keep_whitespace: bool = False, with_offsets: bool = False) -> None:
        super().__init__(with_offsets)
        self.keep_whitespace = check.typed(self, "keep_whitespace", keep_whitespace, bool)
        scripts = [rf"\p{{Script={name}}}" for name in _SCRIPTS]
        runs = [rf"[{each}--\p{{White_Space}}]+" for each in [*scripts, f"[^{''.join(scripts)}]"]]
        self._pattern = "|".join(runs + [r"\p{White_Space}+"] * keep_whitespace)

    def _tokenize(self, text: str) -> Iterable[_Token]:
        return _matches(self._pattern, text)


class RegexTokenizer(_Tokenizer):
    r"""Cuts a string at each match of `delim_pattern`, and keeps those that the second one matches.

    >>> dataset.text.RegexTokenizer(r"\s+|,", ",")("a, b").tolist()
    ['a', ',', 'b']
    """

    def __init__(
        self, delim_pattern: str, keep_delim_pattern: str = "", with_offsets: bool = False
    ) -> None:
        super().__init__(with_offsets)
        self.delim_pattern = check.typed(self, "delim_pattern", delim_pattern, str)
        self.keep_delim_pattern = check.typed(self, "keep_delim_pattern", keep_delim_pattern, str)

    def _tokenize(self, text: str) -> Iterable[_Token]:
        return _between(self.delim_pattern, self.keep_delim_pattern, text)


class BasicTokenizer(_Tokenizer):
    """Cuts a string as BERT does first: at white space, and around punctuation and ideographs.

    `lower_case` also strips accents, in place of `normalization_form`. `preserve_unused_token`
    keeps tokens such as "[CLS]" whole. Offsets are those in the normalised string.

    >>> dataset.text.BasicTokenizer(lower_case=True)("[CLS] Café, OK").tolist()
    ['[CLS]', 'cafe', ',', 'ok']
    """

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.lower_case = check.typed(self, "lower_case", lower_case, bool)
        self.keep_whitespace = check.typed(self, "keep_whitespace", keep_whitespace, bool)
        self.normalization_form = check.typed(
            self, "normalization_form", normalization_form, NormalizeForm
        )
        self.preserve_unused_token = check.typed(
            self, "preserve_unused_token", preserve_unused_token, bool
        )
        whole = [_SPECIAL] * preserve_unused_token + [_ALONE]
        word = rf"[^\p{{White_Space}}{_ALONE}]+"
        self._pattern = "|".join([*whole, word] + [r"\p{White_Space}+"] * keep_whitespace)

    def _tokenize(self, text: str) -> Iterable[_Token]:
        if self.lower_case:
            parts = compiled(f"({_SPECIAL})").split(text) if self.preserve_unused_token else [text]
            parts[::2] = map(folded, parts[::2])
            text = compiled(r"\p{Mn}").sub("", unicodedata.normalize("NFD", "".join(parts)))
        else:
            text = normalized(text, self.normalization_form)
        return _matches(self._pattern, compiled(r"[\p{Cc}\p{Cf}]").sub(" ", text))


class _Piece(Protocol):
    value: str
    offsets: tuple[int, int]


class WordpieceTokenizer(_Tokenizer):
    """Cuts each word into the longest pieces that `vocab` has, from the left.

    Pieces after the first begin with `suffix_indicator`. A word that cannot be cut so, or is too
    long, becomes `unknown_token`, or stays as it is if that is empty.

    >>> vocab = dataset.text.Vocab.from_list(["cat", "##s"])
    >>> dataset.text.WordpieceTokenizer(vocab)(["cats", "ox"]).tolist()
    ['cat', '##s', '[UNK]']
    """

    _ranks = 0, 1
    # No token of a vocabulary is this, so it tells a word that could not be cut.
    _UNKNOWN = "\0"

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.vocab = check.typed(self, "vocab", vocab, Vocab)
        self.unknown_token = check.typed(self, "unknown_token", unknown_token, str)
        self.max_bytes_per_token = check.integer(
            self, "max_bytes_per_token", max_bytes_per_token, 0, 2**32 - 1
        )
        self._model = require("tokenizers.models", "text").WordPiece(
            {token: number for number, token in enumerate({*vocab._ids, self._UNKNOWN})},
            unk_token=self._UNKNOWN,
            max_input_chars_per_word=self.max_bytes_per_token,
            continuing_subword_prefix=check.typed(self, "suffix_indicator", suffix_indicator, str),
        )

    def _tokenize(self, text: str) -> Iterable[_Token]:
        pieces: list[_Piece] = self._model.tokenize(text)
        size = len(text.encode())
        if size > self.max_bytes_per_token or (pieces and pieces[0].value == self._UNKNOWN):
            return [(self.unknown_token or text, 0, size)]
        return [(piece.value, *piece.offsets) for piece in pieces]


class BertTokenizer(_Tokenizer):
    """Cuts a string with `BasicTokenizer`, and then its words with `WordpieceTokenizer`.

    >>> vocab = dataset.text.Vocab.from_list(["cat", "##s", "!"])
    >>> dataset.text.BertTokenizer(vocab, lower_case=True)("Cats!").tolist()
    ['cat', '##s', '!']
    """

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self._words = BasicTokenizer(
            lower_case, keep_whitespace, normalization_form, preserve_unused_token
        )
        self._pieces = WordpieceTokenizer(
            vocab, suffix_indicator, max_bytes_per_token, unknown_token
        )

    def _tokenize(self, text: str) -> Iterable[_Token]:
        return (
            (piece, offset + start, offset + end)
            for word, offset, _ in self._words._tokenize(text)
            for piece, start, end in self._pieces._tokenize(word)
        )


class SentencePieceTokenizer(TextTensorOperation):
    """Cuts a string into pieces, or their ids, by a `SentencePieceVocab` or a model's file.

    `SentencePieceVocab` has an example.
    """

    def __init__(
        self, mode: SentencePieceVocab | FileName, out_type: SPieceTokenizerOutType
    ) -> None:
        self.mode = check.typed(self, "mode", mode, SentencePieceVocab, str, os.PathLike)
        self.out_type = check.typed(self, "out_type", out_type, SPieceTokenizerOutType)
        is_vocab = isinstance(mode, SentencePieceVocab)
        model = (
            mode._model
            if isinstance(mode, SentencePieceVocab)
            else readable(self, mode).read_bytes()
        )
        self._processor = require("sentencepiece", "text").SentencePieceProcessor()
        try:
            self._processor.load_from_serialized_proto(model)
        except RuntimeError as error:
            if is_vocab:
                raise self._error("the vocabulary has not been trained") from error
            raise damaged(mode, "it is no SentencePiece model") from error

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        text = self._strings(inputs, 0).item()
        if self.out_type == SPieceTokenizerOutType.INT:
            return np.array(self._processor.encode(text, out_type=int), np.int32)
        return np.array(self._processor.encode(text, out_type=str), str)


class PythonTokenizer(TextTensorOperation):
    """Cuts a string with a function of yours, which returns a list of tokens.

    >>> dataset.text.PythonTokenizer(str.split)("a b").tolist()
    ['a', 'b']
    """

    def __init__(self, tokenizer: Callable[[str], Sequence[str]]) -> None:
        self.tokenizer = check.function(self, "tokenizer", tokenizer)

    def __call__(self, *inputs: Value) -> np.ndarray:
        texts = self._strings(inputs)
        found = np.array([self.tokenizer(text) for text in texts.ravel().tolist()], str)
        return found.reshape(*texts.shape, *found.shape[1:])

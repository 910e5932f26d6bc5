"""Transforms for text: tokenizers, vocabularies, and the steps between them and a model."""

from sporeling.dataset.text import utils
from sporeling.dataset.text._rewriting import CaseFold, NormalizeUTF8, RegexReplace
from sporeling.dataset.text._tokenizers import (
    BasicTokenizer, BertTokenizer, PythonTokenizer, RegexTokenizer, SentencePieceTokenizer,
    UnicodeCharTokenizer, UnicodeScriptTokenizer, WhitespaceTokenizer, WordpieceTokenizer,
)  # fmt: skip
from sporeling.dataset.text._tokens import (
    AddToken, Lookup, Ngram, SlidingWindow, TextTensorOperation, ToNumber, ToVectors, Truncate,
    TruncateSequencePair,
)  # fmt: skip
from sporeling.dataset.text.utils import (
    CharNGram, FastText, GloVe, NormalizeForm, SPieceTokenizerLoadType, SPieceTokenizerOutType,
    SentencePieceModel, SentencePieceVocab, Vectors, Vocab, to_bytes, to_str,
)  # fmt: skip


__all__ = [
    "AddToken", "BasicTokenizer", "BertTokenizer", "CaseFold", "CharNGram", "FastText", "GloVe",
    "Lookup", "Ngram", "NormalizeForm", "NormalizeUTF8", "PythonTokenizer", "RegexReplace",
    "RegexTokenizer", "SPieceTokenizerLoadType", "SPieceTokenizerOutType", "SentencePieceModel",
    "SentencePieceTokenizer", "SentencePieceVocab", "SlidingWindow", "TextTensorOperation",
    "ToNumber", "ToVectors", "Truncate", "TruncateSequencePair", "UnicodeCharTokenizer",
    "UnicodeScriptTokenizer", "Vectors", "Vocab", "WhitespaceTokenizer", "WordpieceTokenizer",
    "to_bytes", "to_str",
]  # fmt: skip

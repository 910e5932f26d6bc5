"""Vocabularies, tokenizers and the other text transforms."""

import pickle

import numpy as np
import pytest
import sentencepiece

import sporeling as ms
import sporeling.dataset as ds
from dataset.sample_files import write
from sporeling.dataset import text

VOCAB = text.Vocab.from_list(["a", "##c", "hello", "##s", "中", "[CLS]"], ["[UNK]"])


def plain(result):
    return [part.tolist() for part in result] if isinstance(result, tuple) else result.tolist()


@pytest.mark.parametrize(
    ("transform", "given", "expected"),
    [
        (text.Lookup(VOCAB, unknown="[UNK]"), [["a", "z"]], [[1, 0]]),
        (text.Lookup(VOCAB), np.array(b"hello"), 3),
        (text.AddToken("<s>"), [["a"], ["b"]], [["<s>", "a"], ["<s>", "b"]]),
        (text.Truncate(1), [[1, 2], [3, 4]], [[1], [3]]),
        (text.Ngram([2, 4], ("_", 3), ("$", 1)), ["a"], ["_ a", "a $", "_ _ _ a", "_ _ a $"]),
        (text.Ngram(3), ["a", "b"], [""]),
        (text.SlidingWindow(2, -1), [[1, 2, 3]], [[[1, 2], [2, 3]]]),
        (text.ToNumber(ms.int64), ["9007199254740993", "-3.7"], [2**53 + 1, -3]),
        (text.CaseFold(), "\u1e9e\u00adﬁ", "ssfi"),
        (text.NormalizeUTF8(text.NormalizeForm.NFD), ["é"], ["e\u0301"]),
        (text.RegexReplace(r"(\p{Han})", r"\$$1\\", False), ["中文", "a"], ["$中\\文", "a"]),
        (text.WhitespaceTokenizer(True), " é\u3000b", [["é", "b"], [1, 6], [3, 7]]),
        (text.WhitespaceTokenizer(), " ", [""]),
        (text.UnicodeCharTokenizer(True), "é!", [["é", "!"], [0, 2], [2, 3]]),
        (text.UnicodeScriptTokenizer(True), "aж, かカ", ["a", "ж", ",", " ", "か", "カ"]),
        (text.RegexTokenizer(",+", ","), "a,,b,c", ["a", "b", ",", "c"]),
        (text.BasicTokenizer(True), "[CLS]Éa\x01$中 [cls]", "[CLS] ea $ 中 [ cls ]".split()),
        (text.BasicTokenizer(preserve_unused_token=False), "[CLS]", ["[", "CLS", "]"]),
        (text.WordpieceTokenizer(VOCAB, "##", 2, ""), ["ac", "az", "中"], ["a", "##c", "az", "中"]),
        (
            text.BertTokenizer(VOCAB, lower_case=True, with_offsets=True),
            "中Hellos acz",
            [["中", "hello", "##s", "[UNK]"], [0, 3, 8, 10], [3, 8, 9, 13]],
        ),
    ],
)
def test_a_transform_and_its_pickle_give(transform, given, expected):
    assert plain(transform(given)) == expected
    assert plain(pickle.loads(pickle.dumps(transform))(given)) == expected


def test_a_pair_is_cut_as_by_taking_from_the_longer():
    for limit, first, second in np.ndindex(9, 6, 6):
        left, right = list(range(first)), list(range(second))
        found = plain(text.TruncateSequencePair(limit)(left, right))
        while len(left) + len(right) > limit:
            (left if len(left) > len(right) else right).pop()
        assert found == [left, right]


def test_from_lines_to_padded_ids(tmp_path):
    lines = ds.TextFileDataset(write(tmp_path / "a", "b a c\nc d c\nd\n"), shuffle=False)
    words = lines.map(text.WhitespaceTokenizer())
    vocab = text.Vocab.from_dataset(words, top_k=3, special_tokens=["<pad>", "<unk>"])
    assert vocab.vocab() == {"<pad>": 0, "<unk>": 1, "c": 2, "d": 3, "a": 4}
    assert words.build_vocab("text", (2, 2), None, ["s"], False).vocab() == {"d": 0, "s": 1}
    ((ids,),) = words.map(text.Lookup(vocab, "<unk>")).padded_batch(3, pad_info={})
    assert ids.tolist() == [[1, 4, 2], [2, 3, 2], [3, 0, 0]] and ids.dtype == ms.int32


def test_files_of_words_and_vectors_as_saved_on_windows(tmp_path):
    words = write(tmp_path / "words", "\ufeffa,9\r\n\r\nb\r\n\r\n")
    assert text.Vocab.from_file(words, ",", None, ["s"]).vocab() == {"s": 0, "a": 1, "": 2, "b": 3}
    table = text.FastText.from_file(write(tmp_path / "v", "\ufeff2 2\r\na 1 2 \r\n\r\nb 3 4"))
    assert plain(text.ToVectors(table, [7, 8], True)(["B", "z"])) == [[3, 4], [7, 8]]
    with pytest.raises(RuntimeError, match="line 2: 'b' has 1 numbers, not 2"):
        text.GloVe.from_file(write(tmp_path / "v", "a 1 2\nb 3\n"))


def test_sentencepiece_models_pass_to_the_library(tmp_path):
    corpus = write(tmp_path / "a", "".join(f"the quick fox {n} jumps\n" for n in range(30)))
    vocab = text.SentencePieceVocab.from_file([corpus], 40, 1.0, text.SentencePieceModel.BPE, {})
    text.SentencePieceVocab.save_model(vocab, tmp_path, "m")
    library = sentencepiece.SentencePieceProcessor(str(tmp_path / "m"))
    assert library.vocab_size() == 40
    for model in vocab, tmp_path / "m":
        found = text.SentencePieceTokenizer(model, text.SPieceTokenizerOutType.INT)("the fox")
        assert found.dtype == np.int32 and library.decode(found.tolist()) == "the fox"
    with pytest.raises(RuntimeError, match="no SentencePiece model"):
        text.SentencePieceTokenizer(corpus, text.SPieceTokenizerOutType.INT)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: text.Lookup(VOCAB)(["a", "z"]), RuntimeError, "'z' is not in the vocabulary"),
        (lambda: text.Lookup(VOCAB, "?")("a"), RuntimeError, "unknown token '\\?'"),
        (lambda: text.Lookup(VOCAB)([1]), RuntimeError, "strings, but got int64"),
        (lambda: text.ToNumber(ms.int8)("300"), RuntimeError, "'300' is no number that int8"),
        (lambda: text.WhitespaceTokenizer()(["a b"]), RuntimeError, r"rank 0.*\(1,\)"),
        (lambda: text.RegexTokenizer("(")("a"), RuntimeError, "not valid"),
        (lambda: text.Vocab.from_list(["a"], ["a"]), ValueError, "'a' is a duplicate"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()

"""The report on text transforms: each in a `map` over sentences, or over their words."""

import re
import tempfile

import records
import reports
from harness import Harness

# The result counts what came out, which both runtimes must agree on.
EPOCH = """
import os, tempfile
import mindspore.dataset as ds
from mindspore.dataset import text
random = np.random.RandomState(0)
known = ["".join(random.choice(list("etaoinshré"), random.randint(2, 8))) for _ in range(2000)]
words = random.choice(known + ["The", "cats,", "end."] * 50, (1000, 40))
sentences = np.array([" ".join(row) for row in words])
digits = random.randint(0, 9999, words.shape).astype(str)
known = sorted(set(known))
vocab = text.Vocab.from_list(known[::2] + ["##" + word for word in known], ["[UNK]"])
def from_lines(lines, read):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(*lines, sep="\\n", file=file, flush=True)
        return read(file.name)
def pieces():
    # Releases of SentencePiece learn different pieces, so the first runtime's model serves both.
    if not os.path.exists(path := {folder!r} + "/pieces"):
        options = 500, 1.0, text.SentencePieceModel.BPE, dict(minloglevel="2")
        model = from_lines(sentences, lambda x: text.SentencePieceVocab.from_file([x], *options))
        text.SentencePieceVocab.save_model(model, *os.path.split(path))
    return path
def vectors():
    return from_lines([word + " 0.5" * 50 for word in known], text.Vectors.from_file)
given = dict(zip("ab", [{columns}]))
rows = ds.NumpySlicesDataset(given, shuffle=False).map(text.{call}, list(given), None, 2)
def epoch():
    read = rows.create_tuple_iterator(num_epochs=1, output_numpy=True)
    return Tensor(np.array([sum(row[0].size for row in read)]))
epoch()
"""
# The columns -> the transforms that take them
CALLS = {
    "sentences": [
        "BasicTokenizer(True)",
        "BertTokenizer(vocab, lower_case=True)",
        "CaseFold()",
        "NormalizeUTF8()",
        "PythonTokenizer(str.split)",
        r"RegexReplace(r'\s+', '_')",
        r"RegexTokenizer(r'\s+|,', ',')",
        "SentencePieceTokenizer(pieces(), text.SPieceTokenizerOutType.INT)",
        "UnicodeCharTokenizer()",
        "UnicodeScriptTokenizer()",
        "WhitespaceTokenizer()",
    ],
    "words": [
        "AddToken('[CLS]')",
        "Lookup(vocab, '[UNK]')",
        "Ngram(2)",
        "SlidingWindow(3)",
        "ToVectors(vectors())",
        "Truncate(20)",
        "WordpieceTokenizer(vocab)",
    ],
    "words, words": ["TruncateSequencePair(50)"],
    "digits": ["ToNumber(ms.int32)"],
}


def text(harness: Harness, pattern: str) -> reports.Rows:
    """The transforms of `dataset.text`, against MindSpore."""
    records.print_header(harness, "1,000 rows of 40 words")
    with tempfile.TemporaryDirectory() as folder:
        return [
            records.race(harness, name, EPOCH.format(columns=columns, call=call, folder=folder))
            for columns, calls in CALLS.items()
            for call in calls
            if re.search(pattern, name := call.partition("(")[0], re.IGNORECASE)
        ]

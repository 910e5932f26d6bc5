"""What `data_sources.py` asks both sides, as expressions, and the files that they read.

MindSpore interleaves files by its number of workers, so cases with several files ask for one. The
cases avoid its faults, which `docs/data.md` lists.
"""

import functools
import gzip
import importlib
import json
import os
import zlib

import numpy as np

SOURCES = r"""
mind(["label", "name"], num_shards=5, shard_id=4)
mind(["ids"], num_shards=5, shard_id=1, num_samples=3)
mind(["name"], num_samples=7).batch(3)
mind(["label", "data"], num_shards=5, shard_id=4, num_padded=3, padded_sample=PADDING)
mind(list(PADDING), num_padded=2, padded_sample=PADDING).skip(131)
mind(["name"], None, sampler=ds.SequentialSampler(130, 5))
mind(["name"], None, sampler=ds.SubsetSampler([70, 3, 3]))
mind(["name"], None, sampler=ds.DistributedSampler(7, 6, False))
len(mind(["label"], None, sampler=ds.PKSampler(2)))
mind(["name", "mask"])[40]
mind(["name"]).split([100, 32], False)[1]
ds.MindDataset(["sporeling/four2", "sporeling/four0"], ["name"], shuffle=False)
sorted(texts(mind(["name"], True)))
list(map(sorted, by_file(ds.Shuffle.INFILE))), sorted(by_file(ds.Shuffle.FILES))
(reader := mindrecord.FileReader("mindspore/all", columns=["ids"])).len(), next(reader.get_next())
mindrecord.FileReader("sporeling/all").schema()
json.loads(pages().read_category_info()), pages().candidate_fields
pages().read_at_page_by_id(1, 2, 3), pages().read_at_page_by_name("5", 0, 2)
saved(mind(None))
saved(ds.NumpySlicesDataset({f"a/{t}": np.ones((2, 3, 2), t) for t in TYPES}, shuffle=False))
saved(ds.NumpySlicesDataset({t: np.ones(2, t) for t in TYPES}, shuffle=False))
tf("kinds.tf")
tf("kinds.tf", columns_list=["z", "b"])
tf("kinds.tf", schema(("z", "int32", []), ("m", ms.int64, [2, -1]), ("f", "float64", [2])))
tf("kinds.tf", schema(("b", "string", []), ("bs", "string"), ("m", "uint8", [4]), ("z", "bool")))
tf("kinds.tf", schema(("z", "int32"), ("b", "uint8", [-1])), ["b", "z"])
tf("kinds.tf", "schema.json"), tf("kinds.tf", "schema.json", num_samples=3)
tf(["2.tf", "0.tf"]), tf("[0-2].tf").batch(4)
[tf("?.tf", num_shards=2, shard_id=k) for k in range(2)]
[tf("?.tf", num_shards=4, shard_id=k, shard_equal_rows=True) for k in range(4)]
[tf("?.tf", num_shards=2, shard_id=k, num_samples=3) for k in range(2)]
tf("0.gz", compression_type="GZIP"), tf("0.zlib", compression_type="ZLIB")
sorted(texts(ds.TFRecordDataset("?.tf")))
schema(("z", "int32"), ("m", ms.int64, [2, -1])).to_json(), ds.Schema.get_num_rows("schema.json")
csv("table.csv"), csv("table.csv", column_defaults=["", 0, 0.0]), csv("table.csv", ",", [""])
csv("tabs.csv", "\t", [0, "x"], ["n", "word"])
[csv("?.txt", column_names=["a"], num_shards=3, shard_id=k) for k in range(3)]
lines("prose.txt"), lines(["1.txt", "0.txt"]), lines("?.txt", num_samples=4)
[lines("?.txt", num_shards=3, shard_id=k) for k in range(3)]
sorted(texts(ds.TextFileDataset("?.txt")))
[coco("objects", task) for task in ("Detection", "Stuff", "Keypoint", "Captioning")]
coco("panoptic", "Panoptic", decode=True), coco("objects", num_shards=2, shard_id=1)
coco("objects").get_class_indexing(), coco("panoptic", "Panoptic").get_class_indexing()
coco("objects", extra_metadata=True), coco("objects", extra_metadata=True).rename(META, "file")
voc(), voc(decode=True), voc(extra_metadata=True).rename(META, "file")
voc("Detection"), voc("Detection").get_class_indexing()
voc("Detection", class_indexing={"cat": 5, "ox": 1})
manifest(), manifest("eval", decode=True), manifest(class_indexing={"cat": 5, "ox": 1})
manifest().get_class_indexing(), manifest().num_classes()
celeba(), celeba(usage="valid", decode=True), celeba(usage="test"), celeba(extensions=[".png"])
outline(ds.RandomDataset(3, schema(("a", "uint8", [2, 3]), ("b", ms.float32, []), ("c", "int32"))))
outline(ds.RandomDataset(schema=schema(("a", "int8", [2]), ("b", "bool", [1])), total_rows=4))
outline(ds.FakeImageDataset(5, (4, 6, 3), num_samples=3))
"""
TEXT = r"""
vocab.vocab(), vocab.tokens_to_ids(["a", "z"]), vocab.tokens_to_ids(["a"])
vocab.ids_to_tokens([2, 99])
text.Vocab.from_list(["a"], ["s"], False).vocab(), text.Vocab.from_dict({"a": 5}).ids_to_tokens(5)
text.Vocab.from_file("vocab.list").vocab()
text.Vocab.from_file("vocab.list", ",", 2, ["s"]).vocab()
text.Vocab.from_dataset(lines("?.txt").map(text.UnicodeCharTokenizer())).vocab()
text.Vocab.from_dataset(lines("?.txt"), ["text"], (1, 5), 3, ["s"], False).vocab()
text.Lookup(vocab)("a"), text.Lookup(vocab, "[UNK]", ms.int64)([["a", "z"]])
text.AddToken("xyz", False)(["a", "b"]), text.AddToken("x")([["a"], ["b"]])
text.Truncate(2)([1, 2, 3]), text.Truncate(2)([["a", "b", "c"]])
[text.TruncateSequencePair(n)([1] * a, [2] * b) for n in (1, 4, 5) for a, b in LENGTHS]
text.Ngram([2, 1], ("_", 1), ("$", 2), "-")(["a", "b", "c"]), text.Ngram([3, 1])(["a", "b"])
text.SlidingWindow(2)([1, 2, 3]), text.SlidingWindow(2, -1)(["a", "b"]), text.SlidingWindow(5)([1])
text.ToNumber(ms.int64)(["9007199254740993", " 2", "-3.7"]), text.ToNumber(ms.float32)("1e-3")
text.CaseFold()(PROSE), [text.NormalizeUTF8(form)(PROSE) for form in text.NormalizeForm]
[text.RegexReplace(r"(\w)(\d)", r"$2$1\$")(line) for line in PROSE]
[text.RegexReplace(r"\p{Han}|[[a-z]&&[^aeiou]]", "_", False)([line]) for line in PROSE]
[text.RegexTokenizer(r"\s+|\p{P}", ",", True)(line) for line in PROSE]
[text.WhitespaceTokenizer(True)(line) for line in PROSE]
[text.UnicodeCharTokenizer(True)(line) for line in PROSE]
[text.UnicodeScriptTokenizer(keep, True)(line) for line in PROSE for keep in BOTH]
[text.BasicTokenizer(False, keep, with_offsets=True)(x) for x in PROSE for keep in BOTH]
[text.BasicTokenizer(True, False, preserve_unused_token=False, with_offsets=True)(x) for x in PROSE]
[text.BasicTokenizer(True)(line) for line in PROSE[1:]]
[text.BasicTokenizer(normalization_form=text.NormalizeForm.NFKC)(line) for line in PROSE]
text.WordpieceTokenizer(vocab, with_offsets=True)(["ac", "z", "hellos", "中"])
text.WordpieceTokenizer(vocab, "##", 2)(["中", "ac"])
text.WordpieceTokenizer(vocab, "##", 9, "")("acz")
[text.BertTokenizer(vocab, lower_case=True)(line) for line in PROSE[1:]]
text.BertTokenizer(vocab, with_offsets=True)("[CLS] hellos 中ac")
lines("prose.txt").take(1).map(text.PythonTokenizer(str.split))
text.to_str(np.array([b"a"])), text.to_bytes(np.array(["é"]))
text.ToVectors(text.Vectors.from_file("words.vec"), [7, 8.0], True)(["A", "z", "b"])
text.ToVectors(text.FastText.from_file("words.vec", 1))(["b"])
text.ToVectors(text.GloVe.from_file("glove.6B.2d.txt"))([["a", "b"]])
text.ToVectors(text.CharNGram.from_file("grams"))(["ab", "z"])
[pieces(kind, out) for kind in ("BPE", "CHAR") for out in text.SPieceTokenizerOutType]
"""
CONTROLS = r"""
in_mode("SKIP", lambda rows: rows.batch(2)), in_mode("REPLACE", lambda rows: len(texts(rows)))
steered(1, None), steered(2, 1)
loading.default_collate([(1, "a", 0.5, {"k": np.ones(2)}), (2, "b", 1.5, {"k": np.zeros(2)})])
loading.default_convert((1, np.ones(2), np.float32(2), "a", {"k": np.array(["s"])}))
list(loading.DataLoader(range(7), 3, True, generator=np.random.default_rng(1)))
list(loading.DataLoader(range(7), 3, drop_last=True, num_workers=2))
list(loading.DataLoader([1], None))
list(loading.DataLoader(loading.TensorDataset(ms.Tensor([1, 2]), ms.Tensor([3, 4])), 2))
[list(loading.RandomSampler(range(3), r, 8, np.random.default_rng(1))) for r in BOTH]
[list(loading.DistributedSampler(range(7), 3, 2, s, 1, d)) for s in BOTH for d in BOTH]
list(loading.DataLoader(Streams(), 2, num_workers=2))
list(loading.BatchSampler(range(5), 2, False))
"""
CASES = [case for group in (SOURCES, TEXT, CONTROLS) for case in group.strip().splitlines()]
PROSE = [
    "[CLS] Héllo,  wor\tld\x01x 中文[SEP] [unused12]a$b…\u200by [FOO]",
    " Hellos AC, ẞ \uff21ﬁ\u00ad² かがカナ 한국 e\u0301 a1\u3000b\xa0c\x1cd Ωмир",
    "€5 😀b \ufffdx \u3007 𠀀a don't İ",
    " ",
    "",
]


def write_files(folder):
    from dataset import sample_files as files

    kinds = [
        {"z": [n], "m": [1, -2, 2**40, 400], "f": [0.5, n / 3], "e": list(range(n))}
        | {"b": [b"ab" * (n + 1)], "bs": [b"x", "é!".encode()]}
        for n in range(3)
    ]
    files.write(folder / "kinds.tf", files.tfrecord(kinds))
    for n, count in enumerate([5, 2, 4]):
        files.write(folder / f"{n}.tf", files.tfrecord({"z": [10 * n + k]} for k in range(count)))
        files.write(folder / f"{n}.txt", "".join(f"line {n}.{k}\n" for k in range(count)))
    files.write(folder / "0.gz", gzip.compress((folder / "0.tf").read_bytes()))
    files.write(folder / "0.zlib", zlib.compress((folder / "0.tf").read_bytes()))
    columns = {"z": {"type": "int32", "rank": 0}, "m": {"type": "int64", "rank": 1, "shape": [4]}}
    files.write(folder / "schema.json", json.dumps({"numRows": 2, "columns": columns}))
    files.write(folder / "table.csv", 'text,n,x\n"a, ""b""\nc",-1, 2.5\n\n名 ,7,1e3\n,0,3')
    files.write(folder / "tabs.csv", "1\ta,b\n2\t\n")
    files.write(folder / "prose.txt", "a b\n\n  \n\tdéjà \nend")
    files.write(folder / "vocab.list", "a,1\nb b,2\n\n c\nd\n")
    files.write(folder / "words.vec", "2 2\na 1 2\nb 3 4\n")
    files.write(folder / "glove.6B.2d.txt", "a 1 2\nb 3 4\n")
    files.write(folder / "grams", "2gram-#BEGIN#a 1 2\n2gram-ab 3 4\n3gram-ab#END# 8 9\n")
    files.write(folder / "corpus", "".join(f"the quick brown fox {n} jumps\n" for n in range(30)))
    for name in "coco", "voc", "manifest", "celeba":
        getattr(files, name)(folder / name)


def scope(package):
    """Return the names that the cases use."""
    ms = importlib.import_module(package)
    ds, mindrecord = (importlib.import_module(f"{package}.{n}") for n in ("dataset", "mindrecord"))
    in_order = {"shuffle": False, "num_parallel_workers": 1}

    def mind(columns, shuffle=False, **options):
        return ds.MindDataset("mindspore/four0", columns, shuffle=shuffle, **options)

    def texts(rows):
        return [str(row[0]) for row in rows.create_tuple_iterator(num_epochs=1, output_numpy=True)]

    def by_file(shuffle):
        return np.reshape(texts(mind(["name"], shuffle)), (4, -1)).tolist()

    def pages():
        found = mindrecord.MindPage("sporeling/all")
        found.category_field = "label"
        return found

    def saved(rows, numbers=iter(range(100))):  # noqa: B008
        rows.save(name := f"{package}/saved{next(numbers)}")
        return mindrecord.FileReader(name).schema(), ds.MindDataset(name, shuffle=False)

    def schema(*columns):
        made = ds.Schema()
        for column in columns:
            made.add_column(*column)
        return made

    def coco(name, *arguments, **options):
        return ds.CocoDataset("coco", f"coco/{name}.json", *arguments, **options, **in_order)

    def outline(rows):
        return rows.get_col_names(), len(rows), rows.output_shapes(), str(rows.output_types())

    text, loading = ds.text, ds.dataloader
    vocab = text.Vocab.from_list(["a", "b", "##c", "hello", "##s", "中", "[CLS]"], ["<p>", "[UNK]"])

    def pieces(kind, out_type):
        kind = text.SentencePieceModel[kind]
        model = text.SentencePieceVocab.from_file(["corpus"], 45, 0.9995, kind, {})
        text.SentencePieceVocab.save_model(model, package, "pieces")
        sources = model, os.path.abspath(f"{package}/pieces")
        return [text.SentencePieceTokenizer(each, out_type)("the fox Z") for each in sources]

    def in_mode(mode, read):
        ds.config.set_error_samples_mode(ds.ErrorSamplesMode[mode])
        rows = ds.NumpySlicesDataset(["x", "1", "2", "y", "3"], **in_order).map(lambda x: int(x))
        found = read(rows)
        found = found if isinstance(found, int) else texts(found)
        ds.config.set_error_samples_mode(ds.ErrorSamplesMode.RETURN)
        return found

    def steered(first, each):
        shifts, found = [0], []
        rows = ds.NumpySlicesDataset(np.arange(8), **in_order).sync_wait("c", first, shifts.append)
        # With two batches let through, the second races with the first update.
        rows = rows.map(lambda x: x + shifts[-1] * (first == 1)).batch(2)
        for step, (x,) in enumerate(rows.create_tuple_iterator(num_epochs=1), 1):
            found.append(x)
            rows.sync_update("c", each, 100 * step)
        return found

    class Streams(loading.IterableDataset):
        def __iter__(self):
            worker = loading.get_worker_info().id
            yield from range(10 * worker, 12 * worker + 3)

    return locals() | {
        "np": np,
        "json": json,
        "tf": functools.partial(ds.TFRecordDataset, **in_order),
        "csv": functools.partial(ds.CSVDataset, **in_order),
        "lines": functools.partial(ds.TextFileDataset, **in_order),
        "voc": functools.partial(ds.VOCDataset, "voc", **in_order),
        "manifest": functools.partial(ds.ManifestDataset, "manifest/pets.manifest", **in_order),
        "celeba": functools.partial(ds.CelebADataset, "celeba", **in_order),
        "PROSE": PROSE,
        "LENGTHS": [(1, 1), (1, 6), (3, 3), (6, 1), (6, 4)],
        "BOTH": (False, True),
        "META": "_meta-filename",
        "PADDING": {"label": -1, "data": b"zz", "name": "", "boxes": np.ones((2, 2), "f")},
        "TYPES": "bool int8 uint8 int16 uint16 uint32 int64 uint64 float16 float32 float64".split(),
    }

"""A call of every public op to spoil: the op table's spellings, and guesses for the other names."""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import itertools
import re

import sporeling as ms
from optable import In, Op, all_rows
from optable.checks import RUNTIME
from optable.runtime import MODULES

# By the prefix that spells their members.
NAMESPACES = {
    **{prefix: MODULES[prefix] for prefix in ("ops", "G", "inner", "nn", "mint", "mnp")},
    **{path: path for path in ("mint.nn", "mint.nn.functional", "mint.linalg", "mint.special")},
}
SHAPES = [(2, 2), (2, 2, 4, 4), (2, 2, 4), (2,), (2, 2, 4, 4, 4)]
# The first pattern that a parameter's name and annotation match gives its value.
GUESSES = {
    r"^params": "[ms.Parameter(x)]",
    r"Cell|^(network|cell|fn)\b": "nn.ReLU()",
    r"^(dtype|type)": "ms.float32",
    r"^(ind[ie]|labels?\b)": "x.astype(ms.int32)",
    r"^(mask|condition)": "x > 0.5",
    r"(Sequence|list)\[.*Tensor": "[x, x]",
    r"^(dim|axis)": "0",
    r"^(shape|size)": "(2, 2)",
    r"'bool'": "True",
    r"'float'": "0.5",
    r"'int'|int \||_size|_channels|^num_|_features": "2",
    r"^(lr|learning_rate|beta|eps|momentum|l[12]\b|decay|rho|alpha|.*_power|global_step)": "0.5",
    r"^(gradients|grads)": "(x,)",
    "": "x",
}
SECOND_GUESSES = [
    "2",
    "0.5",
    "(2, 2)",
    "x.astype(ms.int32)",
    "Tensor([0, 1])",
    "Tensor([3])",
    "(x,)",
]
# Their signatures say too little.
SEQUENCE_LAYERS = [
    *(f"nn.{name}(4, 3, 2, True, False, 0.0, True)(x)" for name in ("RNN", "GRU", "LSTM")),
    "nn.Transformer(4, 2, 1, 1, 3)(x, x)",
    "nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 3), 2)(x)",
]


@dataclasses.dataclass
class GoodCall:
    source: str
    row: Op

    @functools.cached_property
    def arrays(self):
        return self.row.arrays(self.row.dtypes[0])

    def tensors(self):
        return RUNTIME.tensors(self.row, self.row.dtypes[0], self.arrays)


def members(prefix):
    owner = (
        ms.Tensor if prefix == "x" else importlib.import_module(f"sporeling.{NAMESPACES[prefix]}")
    )
    found = {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}
    return {f"{prefix}.{name}": member for name, member in found.items() if callable(member)}


def guessed_arguments(function, bound=0):
    """Yield the likeliest arguments, and then the same with one or two of them changed."""
    likeliest = ["x"]
    with contextlib.suppress(ValueError):
        parameters = list(inspect.signature(function).parameters.values())[bound:]
        if not parameters or parameters[0].kind != inspect.Parameter.VAR_POSITIONAL:
            required = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
            texts = (f"{p.name} {p.annotation}" for p in required)
            likeliest = [next(v for k, v in GUESSES.items() if re.search(k, t)) for t in texts]
    yield ", ".join(likeliest)
    yield ", ".join("ms.Parameter(x)" if text == "x" else text for text in likeliest)
    for count in (1, 2) if len(likeliest) < 4 else (1,):
        for places in itertools.combinations(range(len(likeliest)), count):
            for values in itertools.product(SECOND_GUESSES, repeat=count):
                changed = dict(enumerate(likeliest)) | dict(zip(places, values, strict=True))
                yield ", ".join(changed.values())


def guessed_sources(name, member):
    for arguments in itertools.islice(guessed_arguments(member, name.startswith("x.")), 60):
        source = f"{name}({arguments})"
        if not (isinstance(member, type) and issubclass(member, ms.nn.Cell | ms.ops.Primitive)):
            yield source
            continue
        with contextlib.suppress(Exception):
            made = RUNTIME.evaluate(source, {"x": ms.ops.ones((2, 2))})
            yield from (
                f"{source}({a})" for a in guessed_arguments(getattr(made, "construct", made))
            )


def guessed_call(name, member):
    """The first guess that works. One that fails still tries the checks that come before."""
    rows = [Op("x", None, x=In(shape, 0.1, 0.9)) for shape in SHAPES]
    for source, row in itertools.product(itertools.islice(guessed_sources(name, member), 60), rows):
        with contextlib.suppress(Exception), contextlib.redirect_stdout(None):
            RUNTIME.evaluate(source, (call := GoodCall(source, row)).tensors())
            return call
    return GoodCall(next(guessed_sources(name, member), f"{name}(x)"), rows[0])


def good_calls():
    """Map each spelling or name to a function that gives its call."""
    calls = {
        source: functools.partial(GoodCall, source, row)
        for row in all_rows().values()
        for source in row.spellings
    }
    row = Op("x", None, x=(2, 2, 4))
    calls |= {source: functools.partial(GoodCall, source, row) for source in SEQUENCE_LAYERS}
    text = re.sub(r"\bP\.", "ops.", " ".join(calls))
    spelled = set(re.findall(r"[\w.]+(?=\()", re.sub(r"(?<![\w.])[a-z]\.", "x.", text)))
    for prefix in (*NAMESPACES, "x"):
        for name, member in members(prefix).items():
            if name not in spelled:
                calls[name] = functools.partial(guessed_call, name, member)
    return calls

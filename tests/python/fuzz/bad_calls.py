"""Spoils each argument of each public op in turn. Every call must return or raise in good order.

PYTHONPATH=tests/python python -m fuzz.bad_calls [--sample 100] [--match conv]
"""

import argparse
import ast
import contextlib
import copy
import dataclasses
import functools
import inspect
import random
import re
import warnings

import numpy as np

import sporeling as ms
from fuzz.good_calls import GoodCall, good_calls
from fuzz.guarded import Tally
from optable.checks import RUNTIME
from optable.runtime import flat
from sporeling import _core

NUMBERS = "0 -1 1 7 -7 2**31 2**40 2**62 2**63-1 -2**63 2**64 0.5 1e30 np.nan np.inf None".split()
OTHERS = [
    *"True 1j 'text' () [[]] [1,[2]] (0,0) (-1,-1) (1,)*70 (2**40,) (2**40,2**40) ms.int8".split(),
    *"Tensor(3) Tensor([2**40]) Tensor([-1,2]) Tensor(np.ones((2,3),'f')) np.ones(2)".split(),
]
# `#` is the tensor that belongs there.
TENSORS = [
    *"#[None] #[0] #[...,0] #.reshape(-1) #.sum() #.reshape((1,)*8+(-1,)) #.T".split(),
    *"#[:0] #[:,:0] #[...,:0] #[:1] #[...,:1] #[:,1:] #[...,1:] core.concat([#,#],0)".split(),
    "core.concat([#,#],-1)",
    "core.empty((0,)+(2**40,)*(#.ndim>1)+#.shape[2:],#.dtype,None)",
    *(f"#.astype(ms.{name})" for name in "bool_ int8 int64 uint64 float16 float64".split()),
    "#.astype(ms.complex64)",
    *(
        f"core.full(#.shape,{value},#.dtype,None)"
        for value in "0 -1 99 2**31-1 np.nan np.inf".split()
    ),
    *(f"core.full(#.shape,{value},ms.int64,None)" for value in "2**40 2**63-1 -2**63".split()),
]
NO_TENSORS = "None 2 2**62 'text' [] [#,#] #.asnumpy()".split()
# Larger results are not read: a broadcast may be of any size.
MOST_READ = 1 << 16


@dataclasses.dataclass
class BadCall:
    source: str
    good: GoodCall

    def __str__(self):
        shapes = {name: array.shape for name, array in self.good.arrays.items()}
        return f"{self.source}  # {shapes}"


def is_input(node, good):
    return (
        isinstance(getattr(node, "ctx", None), ast.Load) and getattr(node, "id", 0) in good.arrays
    )


def is_ours(node):
    """Whether `node` calls Sporeling, and not NumPy or a built-in function."""
    return isinstance(node, ast.Call) and not re.match(r"np\.|\w+$", ast.unparse(node.func))


def arguments_of(call):
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def omitted_parameters(node, tensors):
    """The names that the call `node` could also pass."""
    with contextlib.suppress(Exception):
        function = RUNTIME.evaluate(ast.unparse(node.func), tensors)
        signature = inspect.signature(getattr(function, "construct", function))
        keywords = {keyword.arg: None for keyword in node.keywords}
        given = signature.bind_partial(*node.args, **keywords).arguments
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        return [n for n, p in signature.parameters.items() if n not in given and p.kind in named]
    return []


def holes(good):
    """Yield the call with HOLE for one argument or for a part of one, and what may fill it."""
    tree = ast.parse(good.source, mode="eval")
    hole = ast.Name("HOLE")
    lists = (getattr(node, field, []) for node in ast.walk(tree) for field in ("args", "elts"))
    arguments = {id(node) for nodes in lists if isinstance(nodes, list) for node in nodes}

    def without(node):
        return ast.unparse(copy.deepcopy(tree, {id(node): hole}))

    def of_argument(node):
        if isinstance(node, ast.Tuple | ast.List):
            for item in node.elts[:1] + node.elts[1:][-1:]:
                yield from ((text, NUMBERS) for text, _ in of_argument(item))
        if not is_input(node, good) and not isinstance(node, ast.Starred):
            yield without(node), NUMBERS + OTHERS

    for node in ast.walk(tree):
        if is_input(node, good):
            # An operator or a method of anything but a tensor is not ours.
            values = TENSORS + NO_TENSORS * (id(node) in arguments)
            yield without(node), [value.replace("#", node.id) for value in values]
        elif isinstance(node, ast.Subscript):
            yield from of_argument(node.slice)
        elif is_ours(node):
            for argument in arguments_of(node):
                yield from of_argument(argument)
            for name in omitted_parameters(node, good.tensors()):
                node.keywords.append(ast.keyword(name, hole))
                yield ast.unparse(tree), NUMBERS + OTHERS
                node.keywords.pop()


def spoiled_together(good):
    """Yield the call with every tensor spoiled alike, or several integers, which may agree."""
    tree = ast.parse(good.source, mode="eval")

    def replaced(texts):
        nodes = {id(node): ast.Name(f"({text})") for node, text in texts.items()}
        return ast.unparse(copy.deepcopy(tree, nodes))

    if len(tensors := [node for node in ast.walk(tree) if is_input(node, good)]) > 1:
        yield from (replaced({x: v.replace("#", x.id) for x in tensors}) for v in TENSORS)
    arguments = (node for call in ast.walk(tree) if is_ours(call) for node in arguments_of(call))
    items = (item for node in arguments for item in getattr(node, "elts", [node]))
    integers = [node for node in items if type(getattr(node, "value", None)) is int]
    chance = random.Random(good.source)
    for value in "0 1 7 2**31-1 2**31 2**40 2**62 2**63-1".split() * min(len(integers) - 1, 4):
        chosen = chance.sample(integers, chance.randint(2, len(integers)))
        yield replaced(dict.fromkeys(chosen, value))


def bad_calls(good):
    filled = (text.replace("HOLE", f"({v})") for text, values in holes(good) for v in values)
    return [BadCall(s, good) for s in dict.fromkeys([*filled, *spoiled_together(good)])]


def attempt(device, call):
    """Make the call, read its results, and differentiate it."""

    def total(*tensors):
        scope = dict(zip(call.good.arrays, map(_core.clone, tensors), strict=True))
        results = [x for x in flat(RUNTIME.evaluate(call.source, scope)) if ms.is_tensor(x)]
        sums = [_core.sum(x, None, False) for x in results[:9] if x.size <= MOST_READ]
        return tuple(x for x in sums if x.dtype.is_floating_point)

    # Only now, as a card that was opened before the fork could not be used.
    _core.set_default_device(device)
    tensors = list(call.good.tensors().values())
    if total(*tensors) and call.good.row.grad:
        floating = tuple(i for i, x in enumerate(tensors) if x.dtype.is_floating_point)
        ms.grad(total, floating)(*tensors)
    _core.synchronize(device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="spoil only this many calls, chosen by the seed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--match", default="", help="only calls that this pattern is found in")
    parser.add_argument("--device", default="CPU")
    options = parser.parse_args()
    _core.set_num_threads(1)
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    calls = [make for name, make in good_calls().items() if re.search(options.match, name)]
    tally = Tally()
    for make in random.Random(options.seed).sample(calls, options.sample or len(calls)):
        tally.run(functools.partial(attempt, options.device), bad_calls(make()))
    tally.finish("bad calls")


if __name__ == "__main__":
    main()

"""Random orders, and random choices among positions."""

import math
from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import autocast, own_precision
from sporeling.common._types import Count, DeviceLike, DTypeLike, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.indexing._gather import _require_indices, _require_mask
from sporeling.ops.indexing._sorting import _bisect
from sporeling.ops.machinery._numeric import LIMITS, floating, holding, positions, require_rank
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.random._distributions import _parameter, _unit
from sporeling.ops.random._seeds import (
    _count_calls,
    _fixed_stream,
    _operator_stream,
    _Stream,
    _stream,
    _substreams,
)
from sporeling.ops.shapes._creation import _count


@autocast(None)
def _permutation(
    n: Count, stream: _Stream, device: DeviceLike = None, kept: int | None = None
) -> Tensor:
    """Return the numbers below `n` in a random order, or the first `kept` of them."""
    keys = _unit(_count("randperm", "n", n), stream, device)
    return _core.topk(keys, keys.size if kept is None else kept, 0, False)[1]


def _ordering(n: Count, dtype: DTypeLike, stream: _Stream) -> Tensor:
    dtype = holding("randperm", dtype, _count("randperm", "n", n) - 1)
    return _core.cast(_permutation(n, stream), dtype)


def _check_dtype(op: _Described) -> None:
    holding(op.name, op.dtype, 0)


def _shuffled(x: Tensor, stream: _Stream) -> Tensor:
    if check.typed("RandomShuffle", "x", x, Tensor).ndim == 0:
        return _core.clone(x)
    return _core.take(x, _permutation(len(x), stream, x), 0)


@autocast(None)
def _draw(op: str, weights: Tensor, count: Count, replacement: bool, stream: _Stream) -> Tensor:
    """Return `count` int64 positions per row, each as likely as its weight."""
    count = _count(op, "num_samples", count, 1)
    weights = _parameter(op, "input", require_rank(op, "input", weights, 1, 2), ())
    if not _core.all(_core.sum(weights, -1, False), None, False):
        raise ValueError(check.rule(op, "each row needs a positive weight, but got one without"))
    if check.typed(op, "replacement", replacement, bool):
        totals = _core.cumsum(weights, -1)
        points = _unit((*weights.shape[:-1], count), stream, weights) * totals[..., -1:]
        return _bisect(totals, points, False)
    # Each position waits an exponential time at the rate of its weight, and the first ones win.
    waits = -_core.log(_unit(weights.shape, stream, weights)) / weights
    check.integer(op, "num_samples", count, 1, waits.shape[-1])
    return _core.topk(waits, count, -1, False)[1]


def randperm(n: Count, seed: int = 0, offset: int = 0, dtype: DTypeLike = mstype.int64) -> Tensor:
    """Return the numbers below `n` in a random order, which a positive seed fixes."""
    stream = _fixed_stream(check.integer("randperm", "seed", seed, -1), offset)
    return _ordering(n, dtype, stream)


def shuffle(x: Tensor, seed: int | None = None) -> Tensor:
    """Return the slices of the first axis in a random order."""
    return _shuffled(x, _stream("shuffle", seed))


@check.renamed(inputs="input", num_sample="num_samples")
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = True, seed: int | None = None
) -> Tensor:
    """Return `num_samples` int32 positions per row, each as likely as its weight."""
    drawn = _draw("multinomial", input, num_samples, replacement, _stream("multinomial", seed))
    return _core.cast(drawn, mstype.int32)


def multinomial_with_replacement(
    x: Tensor, seed: Count, offset: Count, numsamples: int, replacement: bool = False
) -> Tensor:
    """Return `numsamples` int64 positions per row, each as likely as its weight."""
    stream = _fixed_stream(int(seed), int(offset))
    return _draw("MultinomialWithReplacement", x, numsamples, replacement, stream)


@own_precision
def random_categorical(
    logits: Tensor, num_sample: Count, seed: Count = 0, dtype: DTypeLike = mstype.int64
) -> Tensor:
    """Return `num_sample` classes per row, drawn from the softmax of its logits."""
    op = "RandomCategorical"
    wide = _core.cast(require_rank(op, "logits", floating(op, logits), 2), mstype.float64)
    stream = _fixed_stream(_count(op, "seed", seed))
    dtype = holding(op, dtype, logits.shape[1] - 1)
    return _core.cast(_draw(op, _core.softmax(wide, 1), num_sample, True, stream), dtype)


def choice_with_mask(
    input_x: Tensor, count: int = 256, seed: int | None = None, seed2: int = 0
) -> Tensors:
    """Return the coordinates of `count` random true elements, and which rows are not padding."""
    op, stream = "RandomChoiceWithMask", _stream("choice_with_mask", seed, seed2)
    mask = require_rank(op, "input_x", _require_mask(op, input_x), 1, math.inf)
    candidates = _core.nonzero(mask)
    kept = min(check.integer(op, "count", count, 1), len(candidates))
    chosen = _core.cast(candidates[_permutation(len(candidates), stream, mask, kept)], mstype.int32)
    return _core.pad(chosen, (0, 0), (count - kept, 0), 0), positions(count, mask) < kept


@autocast(None)
def _candidates(
    op: str,
    true_classes: Tensor,
    sizes: tuple[int, int, int],
    unique: bool,
    stream: _Stream,
    avoid_true: bool = False,
    zipf: bool = False,
) -> Tensors:
    """Return classes, and the expected counts of the true ones and of those.

    `sizes` is (num_true, num_sampled, range_max). The draws are uniform, or follow Zipf's law.
    """
    num_true, wanted, limit = (check.integer(op, "each size", size, 1) for size in sizes)
    known = _require_indices(op, require_rank(op, "true_classes", true_classes, 2))
    check.one_of(op, "true_classes.shape[1]", known.shape[1], [num_true])
    avoided = {c for c in known.reshape(-1).tolist() if 0 <= c < limit} if avoid_true else set()
    if limit - len(avoided) < (wanted if unique else 1):
        found = f"there must be enough classes to draw {wanted}, but got {limit - len(avoided)}"
        raise ValueError(check.rule(op, found))
    chosen: list[int] = []
    tries, streams = 0, _substreams(stream)
    while len(chosen) < wanted:
        u = _unit(wanted, next(streams))
        batch = _core.minimum(_core.expm1(u * math.log1p(limit)) if zipf else u * limit, limit - 1)
        for candidate in _core.cast(batch, mstype.int64).tolist():
            tries += len(chosen) < wanted
            if len(chosen) < wanted and candidate not in avoided:
                chosen.append(candidate)
                avoided.update([candidate] * unique)

    def expected(classes: Tensor) -> Tensor:
        c = _core.cast(classes, mstype.float64)
        p = _core.log1p(1 / (c + 1)) / math.log1p(limit) if zipf else _core.full_like(c, 1 / limit)
        repeated = unique and tries > wanted
        return (-_core.expm1(_core.log1p(-p) * tries) if repeated else p * wanted).float()

    sampled = to_tensor(chosen, true_classes.dtype, true_classes)
    return sampled, expected(known), expected(sampled)


def uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int = 0,
    remove_accidental_hits: bool = False,
) -> Tensors:
    """Return classes drawn uniformly, and the expected counts of the true ones and of those."""
    op, sizes = "UniformCandidateSampler", (num_true, num_sampled, range_max)
    return _candidates(op, true_classes, sizes, unique, _stream(op, seed), remove_accidental_hits)


def log_uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int = 1,
    num_sampled: int = 5,
    unique: bool = True,
    range_max: int = 5,
    seed: int = 0,
) -> Tensors:
    """Return classes drawn by Zipf's law, and the expected counts of the true ones and of those."""
    op, sizes = "LogUniformCandidateSampler", (num_true, num_sampled, range_max)
    return _candidates(op, true_classes, sizes, unique, _stream(op, seed), zipf=True)


def _sampler(function: Callable[..., Tensors], name: str) -> type[_Described[Tensors]]:
    return _primitive(function, name, attributes_from="num_true", check=_count_calls)


UniformCandidateSampler = _sampler(uniform_candidate_sampler, "UniformCandidateSampler")
LogUniformCandidateSampler = _sampler(log_uniform_candidate_sampler, "LogUniformCandidateSampler")


@_primitive
def ComputeAccidentalHits(
    true_classes: Tensor, sampled_candidates: Tensor, *, num_true: int = 1
) -> Tensors:
    """Return the rows and the candidates' positions where a true class was drawn, and -FLT_MAX."""
    op = "ComputeAccidentalHits"
    width = require_rank(op, "true_classes", true_classes, 2).shape[1]
    check.one_of(op, "true_classes.shape[1]", width, [num_true])
    hits = _core.nonzero(true_classes[..., None] == sampled_candidates)
    rows, _, places = _core.unbind(_core.cast(hits, true_classes.dtype), 1)
    return rows, places, rows.new_full(len(rows), -LIMITS[mstype.float32][1], dtype=mstype.float32)


def _check_multinomial(op: _Described) -> None:
    _check_dtype(op)
    _count_calls(op)


@_primitive(check=_check_multinomial)
def Multinomial(
    x: Tensor, num_samples: Count, *, seed: int = 0, seed2: int = 0, dtype: DTypeLike = mstype.int32
) -> Tensor:
    """Return `num_samples` positions per row, each as likely as its weight, with replacement."""
    drawn = _draw("Multinomial", x, num_samples, True, _operator_stream(seed, seed2))
    return _core.cast(drawn, holding("Multinomial", dtype, x.shape[-1] - 1))


@_primitive(check=_count_calls)
def RandomChoiceWithMask(
    input_x: Tensor, *, count: int = 256, seed: int = 0, seed2: int = 0
) -> Tensors:
    """Return the coordinates of `count` random true elements, and which rows are not padding."""
    return choice_with_mask(input_x, count, seed, seed2)


@_primitive(check=_count_calls)
def RandomShuffle(x: Tensor, *, seed: int = 0, seed2: int = 0) -> Tensor:
    """Return the slices of the first axis in a random order."""
    return _shuffled(x, _operator_stream(seed, seed2))


@_primitive(check=_check_dtype)
def Randperm(
    n: Count, *, max_length: int = 1, pad: int = -1, dtype: DTypeLike = mstype.int32
) -> Tensor:
    """Return the numbers below `n` in a random order, padded to `max_length`."""
    count = check.integer("Randperm", "n", int(n), 0, max_length)
    return _core.pad(randperm(count, dtype=dtype), 0, max_length - count, pad)


MultinomialWithReplacement = _primitive(
    multinomial_with_replacement, "MultinomialWithReplacement", attributes_from="numsamples"
)
RandomCategorical = _primitive(
    random_categorical, "RandomCategorical", attributes_from="dtype", check=_check_dtype
)
RandpermV2 = _primitive(randperm, "RandpermV2", attributes_from="seed", check=_check_dtype)


class _Methods(TensorMethods):
    multinomial = multinomial
    random_categorical = random_categorical

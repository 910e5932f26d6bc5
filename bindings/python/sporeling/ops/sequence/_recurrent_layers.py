"""Recurrent layers as primitives. Sequences are shaped (time, batch, size)."""

import math
from collections.abc import Callable
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import shaped, zeros
from sporeling.ops.machinery._numeric import floating, require_rank, swapped
from sporeling.ops.primitive import _Described, _primitive


def _check_lstm(op: _Described) -> None:
    for name in ("input_size", "hidden_size"):
        check.integer(op, name, op.attrs[name], 1)
    check.integer(op, "num_layers", op.num_layers, 1, check.MOST_REPEATS)
    check.number(op, "dropout", op.dropout, 0, 1)
    check.integer(op, "proj_size", op.proj_size, 0, op.hidden_size - 1)


@_primitive(check=_check_lstm)
def LSTM(
    input: Tensor,
    h: Tensor,
    c: Tensor,
    w: Tensor,
    *,
    input_size: int,
    hidden_size: int,
    num_layers: int,
    has_bias: bool,
    bidirectional: bool,
    dropout: float,
    proj_size: int = 0,
) -> Tensors:
    """Run an LSTM. Return its outputs, the last h and c, and two placeholders.

    `w` holds all the input weights, then all the hidden ones, then with `proj_size` the matrices
    that project `h` to that size, and then a bias per layer and direction.
    """
    count = floating("LSTM", shaped("LSTM", "input", input, (None, None, input_size))).shape[1]
    directions = 2 if bidirectional else 1
    cells = num_layers * directions
    size, gates = proj_size or hidden_size, 4 * hidden_size
    shaped("LSTM", "the state", h, (cells, count, size))
    shaped("LSTM", "the state", c, (cells, count, hidden_size))
    shapes: list[tuple[int, ...]] = [(gates, input_size)] * directions
    shapes += [(gates, directions * size)] * (cells - directions) + [(gates, size)] * cells
    shapes += [(size, hidden_size)] * (cells if proj_size else 0) + [(gates,)] * (cells * has_bias)
    sizes = [math.prod(shape) for shape in shapes]
    if w.size < sum(sizes):
        raise ValueError(check.rule("LSTM", f"'w' needs {sum(sizes)} values, but got {w.shape}"))
    *flat, _ = _core.split(_core.reshape(w, -1), [*sizes, w.size - sum(sizes)], 0)
    parts = list(map(_core.reshape, flat, shapes))
    weights = []
    for cell in range(cells):
        of_x, of_h, *rest = parts[cell::cells]
        bias = rest.pop() if has_bias else None
        weights.append((of_x, of_h, bias, None, *rest))
    y, *last = _core.unroll("LSTM", input, (h, c), weights, directions, dropout, None)
    return y, *last, zeros((1, 1), y), zeros((1, 1), y)


def _unroll(
    step: Callable[..., Tensors], projected: Tensor, state: Tensors, lengths: Tensor | None
) -> Tensors:
    """Return the outputs, then every result of `step` over time. Its first results are the state.

    Past its length, a sample keeps its state and its outputs are 0.
    """
    steps = []
    for t, from_x in enumerate(_core.unbind(projected, 0)):
        results = step(from_x, *state)
        y = results[0]
        if lengths is not None:
            running = (t < lengths)[:, None]
            kept = (_core.where(running, *pair) for pair in zip(results, state, strict=False))
            y, results = _core.where(running, y, 0), (*kept, *results[len(state) :])
        state = results[: len(state)]
        steps.append((y, *results))
    return tuple(_core.stack(values, 0) for values in zip(*steps, strict=True))


def _check_plain(op: _Described) -> None:
    check.unset(op, keep_prob=op.keep_prob != 1, cell_clip=op.cell_clip != -1, num_proj=op.num_proj)


@_primitive(check=_check_plain)
def DynamicRNN(
    x: Tensor,
    w: Tensor,
    b: Tensor,
    seq_length: Tensor | None,
    init_h: Tensor,
    init_c: Tensor,
    *,
    cell_type: Literal["LSTM"] = "LSTM",
    direction: Literal["UNIDIRECTIONAL"] = "UNIDIRECTIONAL",
    cell_depth: Literal[1] = 1,
    use_peephole: Literal[False] = False,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: int = 0,
    time_major: Literal[True] = True,
    activation: Literal["tanh"] = "tanh",
    forget_bias: float = 0.0,
    is_training: bool = True,
) -> Tensors:
    """Run one LSTM layer. Return y, h, c, the gates (input, new, forget, output) and tanh(c).

    `x` is (time, batch, input size), and `init_h` and `init_c` are (1, batch, hidden size). `w` is
    (input size + hidden size, 4 * hidden size) and `b` is (4 * hidden size,), with the gates in
    that order. Each result is (time, batch, hidden size). `seq_length` is None or a length per
    sample, past which y is 0 and the state stays. Only `forget_bias` and `is_training` may differ
    from their defaults. `nn.LSTM` holds its own weights, and has more options.

    >>> x, state = ops.ones((5, 2, 3)), ops.zeros((1, 2, 4))
    >>> y, h, c, *_ = ops.DynamicRNN()(x, ops.ones((7, 16)), ops.zeros(16), None, state, state)
    >>> y.shape, h[-1].shape
    ((5, 2, 4), (2, 4))
    """
    op = "DynamicRNN"
    _, count, width = floating(op, require_rank(op, "x", x, 3)).shape
    size = require_rank(op, "w", w, 2).shape[1] // 4
    dtype = shaped(op, "b", b, (4 * size,)).dtype
    w = _core.cast(shaped(op, "w", w, (width + size, 4 * size)), dtype)
    of_x, of_h = _core.split(w, (width, size), 0)
    given = (shaped(op, "the state", s, (1, count, size)) for s in (init_h, init_c))
    state = tuple(_core.cast(s[0], dtype) for s in given)

    def step(from_x: Tensor, h: Tensor, c: Tensor) -> Tensors:
        admit, new, forget, emit = _core.split(from_x + h @ of_h, (size,) * 4, 1)
        admit, new, emit = _core.sigmoid(admit), _core.tanh(new), _core.sigmoid(emit)
        forget = _core.sigmoid(forget + forget_bias if forget_bias else forget)
        c = forget * c + admit * new
        squashed = _core.tanh(c)
        return emit * squashed, c, admit, new, forget, emit, squashed

    projected = _core.linear(_core.cast(x, dtype), _core.transpose(of_x, 0, 1), b)
    return _unroll(step, projected, state, seq_length)


@_primitive(check=_check_plain)
def DynamicGRUV2(
    x: Tensor,
    weight_input: Tensor,
    weight_hidden: Tensor,
    bias_input: Tensor | None,
    bias_hidden: Tensor | None,
    seq_length: Tensor | None,
    init_h: Tensor,
    *,
    direction: Literal["UNIDIRECTIONAL"] = "UNIDIRECTIONAL",
    cell_depth: Literal[1] = 1,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: int = 0,
    time_major: Literal[True] = True,
    activation: Literal["tanh"] = "tanh",
    gate_order: Literal["rzh", "zrh"] = "rzh",
    reset_after: Literal[True] = True,
    is_training: bool = True,
) -> Tensors:
    """Run one GRU layer. Return y, h, the gates (update, reset, new) and h's term of the last.

    The weights are (input size, 3 * hidden size) and (hidden size, 3 * hidden size).
    """
    op = "DynamicGRUV2"
    _, count, width = floating(op, require_rank(op, "x", x, 3)).shape
    size = len(require_rank(op, "weight_hidden", weight_hidden, 2))
    dtype = next(t for t in (bias_input, bias_hidden, init_h) if t is not None).dtype

    def layer(weight: Tensor, rows: int, bias: Tensor | None) -> tuple[Tensor, Tensor | None]:
        weight = swapped(_core.cast(shaped(op, "a weight", weight, (rows, 3 * size)), dtype))
        return weight, None if bias is None else shaped(op, "a bias", bias, (3 * size,))

    hidden = layer(weight_hidden, size, bias_hidden)

    def step(from_x: Tensor, h: Tensor) -> Tensors:
        x_gates, x_new = _core.split(from_x, (2 * size, size), 1)
        h_gates, h_new = _core.split(_core.linear(h, *hidden), (2 * size, size), 1)
        gates = _core.split(_core.sigmoid(x_gates + h_gates), (size, size), 1)
        reset, update = gates if gate_order == "rzh" else gates[::-1]
        new = _core.tanh(x_new + reset * h_new)
        return new + update * (h - new), update, reset, new, h_new

    projected = _core.linear(_core.cast(x, dtype), *layer(weight_input, width, bias_input))
    first = _core.cast(shaped(op, "init_h", init_h, (count, size)), dtype)
    return _unroll(step, projected, (first,), seq_length)

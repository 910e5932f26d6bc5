"""Recurrent networks: one step, one pass over a sequence, and a stack of such passes.

A state is (h,), or (h, c) for an LSTM. Weights are (input weight, hidden weight, input bias, hidden
bias), with the gates along axis 0, and the biases may be None. Sequences are (time, batch, size).
In a sequence, a fifth weight projects each `h`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import positions

State = tuple[Tensor, ...]
Weights = Sequence[Any]


# Each step takes the input's and the state's terms of the gates, and the state.


def _tanh_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return (_core.tanh(from_x + from_h),)


def _relu_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return (_core.relu(from_x + from_h),)


def _gru_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    size = state[0].shape[-1]
    x_gates, x_new = _core.split(from_x, (2 * size, size), -1)
    h_gates, h_new = _core.split(from_h, (2 * size, size), -1)
    reset, update = _core.split(_core.sigmoid(x_gates + h_gates), (size, size), -1)
    new = _core.tanh(x_new + reset * h_new)
    return (new + update * (state[0] - new),)


def _lstm_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return _core.unbind(_core.lstm_step(from_x, from_h, state[1]), 0)


_STEPS: dict[str, Callable[[Tensor, Tensor, State], State]] = {
    "RNN_TANH": _tanh_step,
    "RNN_RELU": _relu_step,
    "GRU": _gru_step,
    "LSTM": _lstm_step,
}
GATE_COUNTS = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def run_step(mode: str, x: Tensor, state: State, weights: Weights) -> State:
    """Return the state after the input `x`, of shape (batch, size)."""
    w_ih, w_hh, b_ih, b_hh = weights
    return _STEPS[mode](_core.linear(x, w_ih, b_ih), _core.linear(state[0], w_hh, b_hh), state)


def run_sequence(
    mode: str,
    x: Tensor,
    state: State,
    weights: Weights,
    lengths: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, State]:
    """Return `h` at every step and the last state. Past a sample's length, the outputs are 0."""
    w_ih, w_hh, b_ih, b_hh, *projection = weights
    if mode != "GRU" and b_hh is not None:
        # Only a GRU gates its hidden bias. The others add it once, to all the steps.
        b_ih, b_hh = b_hh if b_ih is None else b_ih + b_hh, None
    step = _STEPS[mode]
    projected = _core.unbind(_core.linear(x, w_ih, b_ih), 0)
    times = range(len(projected))
    running = None
    if lengths is not None:
        running = positions(len(x), x)[:, None, None] < _core.reshape(lengths, (x.shape[1], 1))
    outputs = []
    for t in reversed(times) if reverse else times:
        stepped = step(projected[t], _core.linear(state[0], w_hh, b_hh), state)
        if projection:
            stepped = _core.linear(stepped[0], projection[0], None), *stepped[1:]
        if running is not None:
            pairs = zip(stepped, state, strict=True)
            stepped = tuple(_core.where(running[t], new, old) for new, old in pairs)
        state = stepped
        outputs.append(state[0])
    y = _core.stack(outputs[::-1] if reverse else outputs, 0)
    return y if running is None else _core.where(running, y, 0), state


def run_stack(
    mode: str,
    x: Tensor,
    state: State,
    weights: Sequence[Weights],
    directions: int,
    dropout: float = 0.0,
    lengths: Tensor | None = None,
) -> tuple[Tensor, State]:
    """Run layers in turn, with dropout between them. Return the last outputs and all last states.

    `weights` and axis 0 of the state have an entry per layer and direction, forward first.
    """
    first_states = list(zip(*(_core.unbind(part, 0) for part in state), strict=True))
    last_states = []
    for layer in range(0, len(weights), directions):
        if layer and dropout:
            x = _core.dropout(x, dropout, None)[0]
        outputs = []
        for i in range(layer, layer + directions):
            y, last = run_sequence(mode, x, first_states[i], weights[i], lengths, i > layer)
            outputs.append(y)
            last_states.append(last)
        x = _core.concat(outputs, -1) if directions > 1 else outputs[0]
    return x, tuple(_core.stack(parts, 0) for parts in zip(*last_states, strict=True))

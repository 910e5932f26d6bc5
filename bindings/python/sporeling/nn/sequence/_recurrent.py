"""Recurrent layers, and their single steps."""

from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import Tensors
from sporeling.common.dtype import Type, float32
from sporeling.common.parameter import Parameter, ParameterTuple
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._parameters import ParameterOrNone, fan_in_uniform, parameter
from sporeling.nn.machinery._settings import TensorOrPair, check_rank, describe

# `h`, or for an LSTM (h, c)
_Given = Tensor | Tensors | list[Tensor]


def _plain_mode(owner: object, nonlinearity: str) -> str:
    return f"RNN_{check.one_of(owner, 'nonlinearity', nonlinearity, ['tanh', 'relu']).upper()}"


_GATE_COUNTS = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


class _Recurrent(Cell):
    is_lstm = False

    def __init__(self, input_size: int, hidden_size: int, has_bias: bool, gate_count: int) -> None:
        super().__init__()
        self.input_size = check.integer(self, "input_size", input_size, 1)
        self.hidden_size = check.integer(self, "hidden_size", hidden_size, 1)
        self.has_bias = check.typed(self, "has_bias", has_bias, bool)
        self._gate_count = gate_count

    def _gates(self, name: str, dtype: Type, *columns: int) -> Parameter:
        """Return a weight, or without `columns` a bias, that has a row for each gate and unit."""
        shape = (self._gate_count * self.hidden_size, *columns)
        return parameter(fan_in_uniform(self.hidden_size), shape, dtype, name)

    def _as_state(self, hx: Any, shape: tuple[int, ...]) -> Tensors:
        state = tuple(check.typed(self, "hx", hx, tuple, list)) if self.is_lstm else (hx,)
        if len(state) != 1 + self.is_lstm:
            raise TypeError(check.rule(self, f"'hx' must be (h, c), but got {len(state)} items"))
        for part in state:
            if check.typed(self, "hx", part, Tensor).shape != shape:
                rule = f"'hx' must have shape {shape}, but got {part.shape}"
                raise ValueError(check.rule(self, rule))
        return state

    def extend_repr(self) -> str:
        return describe(self, "input_size", "hidden_size")


class _RNNBase(_Recurrent):
    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Type = float32,
    ) -> None:
        self.mode = check.one_of(self, "mode", mode, _GATE_COUNTS)
        self.is_lstm = mode == "LSTM"
        super().__init__(input_size, hidden_size, has_bias, _GATE_COUNTS[mode])
        self.num_layers = check.integer(self, "num_layers", num_layers, 1, check.MOST_REPEATS)
        self.batch_first = check.typed(self, "batch_first", batch_first, bool)
        self.dropout = check.number(self, "dropout", dropout, 0, 1)
        if dropout == 1:
            raise ValueError(check.rule(self, f"'dropout' must be below 1, but got {dropout}"))
        self.bidirectional = check.typed(self, "bidirectional", bidirectional, bool)
        suffixes = ["", "_reverse"] if bidirectional else [""]
        input_sizes = {
            f"l{layer}{suffix}": hidden_size * len(suffixes) if layer else input_size
            for layer in range(num_layers)
            for suffix in suffixes
        }
        biased = input_sizes if has_bias else {}
        self.w_ih_list = ParameterTuple(
            self._gates(f"weight_ih_{key}", dtype, size) for key, size in input_sizes.items()
        )
        self.w_hh_list = ParameterTuple(
            self._gates(f"weight_hh_{key}", dtype, hidden_size) for key in input_sizes
        )
        self.b_ih_list = ParameterTuple(self._gates(f"bias_ih_{key}", dtype) for key in biased)
        self.b_hh_list = ParameterTuple(self._gates(f"bias_hh_{key}", dtype) for key in biased)

    def __getattr__(self, name: str) -> Parameter:
        """Find a member of the four lists by its name, such as `weight_ih_l0`."""
        for key, member in self._own_parameters():
            if key == name:
                return member
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def construct(
        self, x: Tensor, hx: _Given | None = None, seq_length: Tensor | None = None
    ) -> tuple[Tensor, TensorOrPair]:
        check_rank(self, x, 3)
        if self.batch_first:
            x = _core.transpose(x, 0, 1)
        check.integer(self, "the number of steps", len(x), 1)
        shape = (len(self.w_ih_list), x.shape[1], self.hidden_size)
        if hx is None:
            state = (_core.full(shape, 0, x.dtype, x),) * (1 + self.is_lstm)
        else:
            state = self._as_state(hx, shape)
        check.typed(self, "seq_length", seq_length, Tensor, type(None))
        if seq_length is not None and seq_length.dtype.is_floating_point:
            rule = f"'seq_length' must hold integers, but got {seq_length.dtype}"
            raise TypeError(check.rule(self, rule))
        absent = (None,) * len(self.w_ih_list)
        biases = (self.b_ih_list, self.b_hh_list) if self.has_bias else (absent, absent)
        weights = list(zip(self.w_ih_list, self.w_hh_list, *biases, strict=True))
        if x.dtype is not self.w_ih_list[0].dtype and x.dtype.is_floating_point:
            weights = self.cast_inputs(weights, x.dtype)
        dropout = self.dropout if self.training else 0
        y, *last = _core.unroll(
            self.mode, x, state, weights, 1 + self.bidirectional, dropout, seq_length
        )
        if self.batch_first:
            y = _core.transpose(y, 0, 1)
        return y, (tuple(last) if self.is_lstm else last[0])


class RNN(_RNNBase):
    """Layers of `nonlinearity(W x + U h + b)` over a sequence. Returns (outputs, last h)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Type = float32,
        *,
        nonlinearity: str = "tanh",
    ) -> None:
        options = (num_layers, has_bias, batch_first, dropout, bidirectional, dtype)
        super().__init__(_plain_mode(self, nonlinearity), input_size, hidden_size, *options)


class _Gated(_RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Type = float32,
    ) -> None:
        options = (num_layers, has_bias, batch_first, dropout, bidirectional, dtype)
        super().__init__(self.mode, input_size, hidden_size, *options)


class GRU(_Gated):
    """Layers of gated recurrent units over a sequence. Returns (outputs, last h)."""

    mode = "GRU"


class LSTM(_Gated):
    """Layers of long short-term memory over a sequence. Returns (outputs, (last h, last c)).

    Call it as `lstm(x, hx=None, seq_length=None)`. `x` is (steps, batch, input_size), and the
    outputs are (steps, batch, directions * hidden_size); `batch_first` swaps the first two axes of
    both. `hx` is (h, c), by default zeros, and each is always
    (num_layers * directions, batch, hidden_size). `seq_length` holds the number of real steps of
    each sample. `dropout` acts between layers, while training.

    >>> lstm = nn.LSTM(4, 8, num_layers=2, batch_first=True, bidirectional=True)
    >>> outputs, (h, c) = lstm(ops.ones((3, 5, 4)))
    >>> outputs.shape, h.shape
    ((3, 5, 16), (4, 3, 8))
    """

    mode = "LSTM"


class RNNCellBase(_Recurrent):
    """The parameters of a recurrent step with `num_chunks` gates."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool,
        num_chunks: int,
        dtype: Type = float32,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, num_chunks)
        self.weight_ih = self._gates("weight_ih", dtype, input_size)
        self.weight_hh = self._gates("weight_hh", dtype, hidden_size)
        self.bias_ih: ParameterOrNone = self._gates("bias_ih", dtype) if has_bias else None
        self.bias_hh: ParameterOrNone = self._gates("bias_hh", dtype) if has_bias else None


class _RecurrentCell(RNNCellBase):
    mode: str

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: Type = float32
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, _GATE_COUNTS[self.mode], dtype)
        self.is_lstm = self.mode == "LSTM"

    def construct(self, x: Tensor, hx: _Given) -> TensorOrPair:
        check_rank(self, x, 2)
        weights = (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        state = self._as_state(hx, (len(x), self.hidden_size))
        state = _core.recurrent_step(self.mode, x, state, weights)
        return state if self.is_lstm else state[0]


class RNNCell(_RecurrentCell):
    """One step of RNN: returns the next `h`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        nonlinearity: str = "tanh",
        dtype: Type = float32,
    ) -> None:
        self.nonlinearity = check.typed(self, "nonlinearity", nonlinearity, str)
        self.mode = _plain_mode(self, nonlinearity)
        super().__init__(input_size, hidden_size, has_bias, dtype)


class GRUCell(_RecurrentCell):
    """One step of GRU: returns the next `h`."""

    mode = "GRU"


class LSTMCell(_RecurrentCell):
    """One step of LSTM: takes and returns the state (h, c)."""

    mode = "LSTM"

"""One recorded call of a function, which then answers for its gradients."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from sporeling import _core, context
from sporeling._autograd import hooks, overflow
from sporeling._autograd.custom import intercept
from sporeling._autograd.trees import map_tensors, tensors_in, with_tensors
from sporeling.common.tensor import Tensor, _adopt


def _seeds(outputs: Any, sens: Any) -> list[Tensor | None]:
    """Pair each output tensor with its part of `sens`."""
    if isinstance(outputs, Tensor):
        if isinstance(sens, tuple | list) and len(sens) == 1:
            return _seeds(outputs, sens[0])
        return [sens if isinstance(sens, Tensor | None) else _core.tensor_like(sens, outputs)]
    if not tensors_in(outputs):
        return []
    if isinstance(outputs, dict):
        outputs = list(outputs.values())
    parts = list(sens.values()) if isinstance(sens, dict) else sens
    if not isinstance(parts, tuple | list):
        parts = [parts]
    if len(parts) != len(outputs):
        raise ValueError(
            f"For 'grad', 'sens' needs one gradient for each of the {len(outputs)} outputs, but "
            f"got {len(parts)}."
        )
    return [
        seed for output, part in zip(outputs, parts, strict=True) for seed in _seeds(output, part)
    ]


class Recording:
    """Calls `function`, following the arguments at `positions` and the trainable `weights`.

    With `has_aux`, only the first of its results is differentiated. It may overwrite those
    arguments only if they are `writable`, as they always are under GRAPH_MODE.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        positions: Collection[int],
        weights: Sequence[Tensor],
        has_aux: bool = False,
        writable: bool = False,
    ) -> None:
        self._args = args
        self._writable = writable or context._get_mode() == context.GRAPH_MODE
        # Targets are numbered as the query counts them: the weights, then the arguments.
        trained = [w for w in weights if getattr(w, "_requires_grad", True)]
        # Held, so that their ids stay theirs.
        self._weights = trained
        self._weight_targets = {id(w): i for i, w in enumerate(trained)}
        self._argument_targets: dict[int, range] = {}
        self._target_count = len(trained)
        self.query = _core.begin_query()
        try:
            _core.add_weights(self.query, trained)
            hooks.attach_kept(trained)
            fresh = list(args)
            for position in positions:
                first = self._target_count
                fresh[position] = map_tensors(self._add_argument, args[position])
                self._argument_targets[position] = range(first, self._target_count)
            self.value = function(*fresh, **kwargs)
            if has_aux and not (isinstance(self.value, tuple) and len(self.value) > 1):
                raise ValueError(
                    "For 'grad', with 'has_aux' the function must return a tuple of two or more "
                    f"values, but got {type(self.value).__name__}."
                )
            self.outputs = self.value[0] if has_aux else self.value
            _core.finish_query(self.query, tensors_in(self.outputs))
        finally:
            _core.stop_query(self.query)

    def _add_argument(self, x: Tensor) -> Tensor:
        self._target_count += 1
        fresh = _core.add_argument(self.query, x)
        if type(x) is not Tensor:
            fresh = _adopt(type(x), fresh, vars(x))
        elif self._writable:
            fresh = intercept("Input", fresh, lambda gradients: None)
        hooks.attach_kept([x], [fresh])
        return fresh

    def follows(self, weights: Sequence[Tensor]) -> bool:
        """Return whether this recording can answer for all of `weights`."""
        known = self._weight_targets
        return all(id(w) in known or not getattr(w, "_requires_grad", True) for w in weights)

    def gradients(
        self,
        sens: Any,
        positions: Sequence[int],
        weights: Sequence[Tensor],
        keep_tape: bool = False,
    ) -> tuple[tuple[Any, ...], tuple[Tensor, ...]]:
        """Return the gradients of the arguments, nested as they are, and of the weights.

        `sens` is the gradient of the outputs, or None for ones.
        """
        of_weights = [self._weight_targets.get(id(w)) for w in weights]
        targets = [t for position in positions for t in self._argument_targets[position]]
        targets += [t for t in of_weights if t is not None]
        seeds = [] if sens is None else _seeds(self.outputs, sens)
        computed = _core.gradients(self.query, seeds, targets, keep_tape)
        if overflow.flag.watching:
            overflow.flag.check(computed)
        found = iter(computed)
        return (
            tuple([with_tensors(self._args[position], found) for position in positions]),
            tuple(
                [
                    _core.full_like(w, 0) if target is None else next(found)
                    for w, target in zip(weights, of_weights, strict=True)
                ]
            ),
        )


class KeptForward:
    """The last call of a Cell under `set_grad()`, for the gradient call that follows it."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], weights: Sequence[Tensor]
    ) -> None:
        positions = [
            i for i, arg in enumerate(args) if isinstance(arg, Tensor | tuple | list | dict)
        ]
        self.recording = Recording(function, args, {}, positions, weights, writable=True)
        self._args = args
        self._watched = [*tensors_in(args), *weights]
        # Held, so that new values cannot be put at an address of the old ones.
        self._memory = list(map(_core.stop_gradient, self._watched))
        self._state = self._current_state()

    def _current_state(self) -> list[tuple[int, int]]:
        return [(x._address, x._version) for x in self._watched]

    def serves(self, args: Sequence[Any], weights: Sequence[Tensor]) -> bool:
        """Return whether running the Cell on `args` again would compute the same thing."""
        return (
            len(args) == len(self._args)
            and all(map(_same_argument, args, self._args))
            and self.recording.follows(weights)
            and self._state == self._current_state()
        )


def _same_argument(a: Any, b: Any) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_same_argument, a, b))
    return a is b or (type(a) is type(b) and isinstance(a, int | float | str) and a == b)

"""One recorded call of a function, which then answers for its gradients."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from sporeling import _core
from sporeling._autograd import hooks, overflow, saving
from sporeling._autograd.trees import map_tensors, tensors_in, with_tensors
from sporeling.common._splitting import hook
from sporeling.common.sparse_tensor import SparseValues, row_gradient
from sporeling.common.tensor import Tensor, _adopt


def _seeds(outputs: Any, sens: Any) -> list[Tensor | None]:
    """Pair each output tensor with its part of `sens`."""
    if isinstance(outputs, Tensor):
        if isinstance(sens, tuple | list) and len(sens) == 1:
            return _seeds(outputs, sens[0])
        return [sens if isinstance(sens, Tensor | None) else _core.tensor_like(sens, outputs)]
    if isinstance(outputs, SparseValues):
        return _seeds(outputs.values, sens.values if isinstance(sens, SparseValues) else sens)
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


class Call:
    """A call whose keywords have positions too, after its other arguments."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> None:
        self.function, self.names, self.values = function, tuple(kwargs), (*args, *kwargs.values())

    def by_position(self, *values: object) -> object:
        """Make the call with other values."""
        count = len(values) - len(self.names)
        return self.function(*values[:count], **dict(zip(self.names, values[count:], strict=True)))


class Recording:
    """Calls `function`, following the arguments at `positions` and the trainable `weights`.

    With `has_aux`, only the first of its results is differentiated. It may overwrite those
    arguments only if they are `writable`, as they always are under GRAPH_MODE.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        positions: Collection[int],
        weights: Sequence[Tensor],
        has_aux: bool = False,
        writable: bool = False,
    ) -> None:
        self._args = args
        self._writable = writable or _core.is_graph_mode()
        # Targets are numbered as the query counts them: the weights, then the arguments.
        trained = [w for w in weights if getattr(w, "_requires_grad", True)]
        # Held, so that their ids stay theirs.
        self._weights = trained
        self._weight_targets = {id(w): i for i, w in enumerate(trained)}
        self._argument_targets: dict[int, range] = {}
        self._target_count = len(trained)
        self.query = _core.begin_query(trained)
        try:
            hooks.attach_kept(trained)
            fresh = list(args)
            for position in positions:
                first = self._target_count
                fresh[position] = map_tensors(self._add_argument, args[position])
                self._argument_targets[position] = range(first, self._target_count)
            if saving.entered.blocks and _core.open_queries() == 1:
                function = saving.entered.blocks[-1](function)
            self.value = function(*fresh)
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
        hooks.attach_kept([x], [fresh])
        return _core.sparing_alias(fresh) if self._writable and type(x) is Tensor else fresh

    def follows(self, positions: Collection[int], weights: Sequence[Tensor]) -> bool:
        """Return whether this recording can answer for all these arguments and weights."""
        return all(i in self._argument_targets for i in positions) and all(
            id(w) in self._weight_targets or not getattr(w, "_requires_grad", True) for w in weights
        )

    def used_weights(self) -> list[Tensor]:
        """Return the weights that the call used, in the order of their first use."""
        count = len(self._weights)
        return [self._weights[i] for i in _core.used_targets(self.query) if i < count]

    def announced_gradients(
        self, weights: Sequence[Tensor], listener: Callable[[int, Tensor], object]
    ) -> tuple[Tensor, ...]:
        """Return the gradients of `weights`, and show `listener` each as soon as it is final.

        It gets the position too, and must not write to the gradient. It is not shown those that
        have hooks or rows, or that nothing reached.
        """
        positions = [i for i, w in enumerate(weights) if id(w) in self._weight_targets]
        _core.on_gradient(self.query, lambda place, grad: listener(positions[place], grad))
        return self.gradients(None, (), weights)[1]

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
        if hook.splitter:
            inputs = tensors_in([self._args[position] for position in positions])
            hook.splitter.prepare(
                self.query, [*inputs, *(w for w in weights if id(w) in self._weight_targets)]
            )
        computed = _core.gradients(self.query, seeds, targets, keep_tape, row_gradient)
        if overflow.flag.watching:
            overflow.flag.check(computed)
        found = iter(computed)
        of_arguments = tuple([with_tensors(self._args[position], found) for position in positions])
        pairs = zip(weights, of_weights, strict=True)
        results = tuple([_core.full_like(w, 0) if t is None else next(found) for w, t in pairs])
        if not hook.splitter:
            return of_arguments, results
        every = (*computed[: len(inputs)], *results)
        every = hook.splitter.finish(
            tensors_in(self.outputs), [*inputs, *weights], every, len(inputs)
        )
        return with_tensors(of_arguments, every), every[len(inputs) :]

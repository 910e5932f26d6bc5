"""The executors behind MindSpore's calls and gradients, which some programs drive themselves."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd import hooks
from sporeling._autograd.queries import GradOperation, Positions, Weights, listed_weights
from sporeling._autograd.recording import _seeds
from sporeling._autograd.trees import tensors_in
from sporeling.common.parameter import all_parameters
from sporeling.common.sparse_tensor import row_gradient
from sporeling.common.tensor import Tensor, described_weights


class _Graph(NamedTuple):
    query: object
    followed: Sequence[Tensor]
    outputs: object = None


def _is_trained(weight: Tensor) -> bool:
    return weight.dtype.is_floating_point and getattr(weight, "requires_grad", True)


class _Executor:
    _graph: _Graph | None = None

    def compile(
        self, obj: object, *args: object, phase: str = "predict", **kwargs: object
    ) -> tuple[str, bool]:
        """Run nothing, and return the phase and that it is ready."""
        return phase, True

    def sync(self) -> None:
        """Wait for the device."""
        _core.synchronize(None)

    def enable_grad(self) -> bool:
        """Return whether a gradient query would follow the next op."""
        return not _core.is_paused()

    def set_enable_grad(self, flag: bool) -> None:
        """Enter or leave `_no_grad`, unless that is the state already."""
        if flag and _core.is_paused():
            _core.resume(None, None, None)
        elif not flag and not _core.is_paused():
            _core.pause()

    def grad_flag(self) -> bool:
        """Return whether a gradient query is recording."""
        return _core.is_recording()

    def set_grad_flag(self, flag: bool) -> None:
        """Do nothing: `new_graph` starts the recording, and `end_graph` ends it."""

    set_async_for_graph = set_grad_flag

    def new_graph(self, obj: object, *args: object, **kwargs: object) -> None:
        """Start to record what is computed from these arguments and from every trained weight."""
        self.clear_res()
        inputs = [x for x in tensors_in((args, kwargs)) if x.dtype.is_floating_point]
        weights = filter(_is_trained, [*all_parameters(), *described_weights])
        followed = list({id(x): x for x in (*inputs, *weights)}.values())
        self._graph = _Graph(_core.begin_query(followed), followed)
        hooks.attach_kept(followed)

    def end_graph(self, obj: object, output: object, *args: object, **kwargs: object) -> None:
        """End the recording, whose result is `output`."""
        self._graph = self._recorded("end_graph")._replace(outputs=output)
        _core.finish_query(self._graph.query, tensors_in(output))
        _core.stop_query(self._graph.query)

    def grad(
        self, obj: object, grad: GradOperation, weights: Weights, position: Positions, *args: object
    ) -> object:
        """Return the gradients of the recording, chosen and arranged as by the operation `grad`."""
        graph = self._recorded("grad")
        # MindSpore 2.10 has a `has_aux` here.
        args = args[1:] if args and args[0] is False else args
        args, sens = (args[:-1], args[-1]) if grad.sens_param else (args, None)
        inputs = [x for x in args if isinstance(x, Tensor)]
        inputs = inputs if grad.get_all else [] if grad.get_by_list else inputs[:1]
        asked = [*inputs, *(listed_weights("grad", weights) if grad.get_by_list else ())]
        places = {id(x): place for place, x in enumerate(graph.followed)}
        if any(id(x) not in places and _is_trained(x) for x in asked):
            rule = "a weight must be a Parameter or have a 'param_info' before 'new_graph'"
            raise ValueError(check.rule("grad", f"{rule}, but got a tensor that was not followed"))
        seeds = [] if sens is None else _seeds(graph.outputs, sens)
        targets = [places[id(x)] for x in asked if id(x) in places]
        self._graph = None
        found = iter(_core.gradients(graph.query, seeds, targets, False, row_gradient))
        each = tuple(next(found) if id(x) in places else _core.full_like(x, 0) for x in asked)
        of_inputs, of_weights = each[: len(inputs)], each[len(inputs) :]
        if grad.get_by_list:
            return (of_inputs, of_weights) if grad.get_all else of_weights
        return of_inputs if grad.get_all else of_inputs[0]

    def clear_res(self) -> None:
        """Drop the recording, as after an error in it."""
        if self._graph is not None:
            _core.stop_query(self._graph.query)
        self._graph = None

    def _recorded(self, op: str) -> _Graph:
        if self._graph is None:
            raise RuntimeError(check.rule(op, "'new_graph' must be called first"))
        return self._graph

    def __call__(self, obj: Callable[..., object], *args: object, phase: str = "predict") -> object:
        return obj(*args)


_cell_graph_executor = _executor = _pynative_executor = _Executor()

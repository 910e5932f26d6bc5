"""The outermost call of a split model: what the ranks feed it, and what they get back."""

import contextlib
import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.trees import map_tensors, tensors_in, with_tensors
from sporeling.common._splitting import Cuts, Gradients, hook
from sporeling.common._streams import restore_streams, save_streams
from sporeling.common.parameter import Parameter, all_parameters
from sporeling.common.sparse_tensor import RowTensor
from sporeling.common.tensor import Tensor
from sporeling.communication.management import get_group_size
from sporeling.parallel import _exchanging, _strategy_files, _weights
from sporeling.parallel._layout import Counts, Layout, Placement, in_blocks, placement_of
from sporeling.parallel._strategies import fitted, misfit

Wanted = Counts | Layout | Placement
_Function = Callable[..., object]
_finished_files: set[str] = set()


class Settings(NamedTuple):
    """What the parallel context says to a split call."""

    dataset_strategy: str | Sequence[Counts | Layout]
    gradients_mean: bool
    loss_repeated_mean: bool
    # The most pieces and the least bytes of a slice, if the parallel optimizer is on
    spreading: tuple[int, int] | None
    load_file: str
    save_file: str
    only_trainable_params: bool


def _pieces(x: Tensor) -> int:
    return math.prod(count for *_, count in _core.cuts_of(x))


class SplitCall:
    """What one outermost call has learnt."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.ranks = settings, get_group_size()
        self.is_training = False
        self._weights = _weights.hold_all()
        self._users: dict[int, tuple[str, Placement]] = {}
        self._has_placed = False
        # A result of this form that is born after `_era` is taken for a weight's gradient.
        self._gradient_forms: set[tuple[tuple[int, ...], Cuts]] = set()
        self._era = _core.begin_era()
        self._gradients: dict[int, Tensor] = {}
        self._stored = _strategy_files.placements_for(settings.load_file, self.ranks)

    def placement(self, owner: object, wanted: Wanted, shape: tuple[int, ...]) -> Placement:
        known = placement_of(owner, wanted) if isinstance(wanted, Layout) else wanted
        return fitted(owner, known, shape, self.ranks)

    def lay_out(self, owner: str, x: Tensor, wanted: Wanted) -> Tensor:
        """Return `x` as `owner` wants it. A weight is cut so for good."""
        placement = self.placement(owner, wanted, x.shape)
        _exchanging.note(owner, placement)
        weight = self._weights.get(_core.weight_behind(x))
        if weight is not None and weight.shape == x.shape:
            user, first = self._users.setdefault(id(weight), (owner, placement))
            if first.cuts() != placement.cuts():
                found = f"{placement.counts()} here and {first.counts()} in '{user}'"
                raise misfit(owner, f"all users of '{weight.name}' must cut it alike", found)
            self._place(weight, first)
        return _core.reshard(x, placement.cuts())

    def _place(self, weight: Parameter, placement: Placement) -> None:
        if self.settings.spreading:
            placement = _weights.spread(weight, placement, *self.settings.spreading)
        self._has_placed |= _weights.place(weight, placement)

    def meet(self, weights: Iterable[Tensor]) -> None:
        """Cut the weights that have no strategy, if a file or the parallel optimizer says how."""
        for w in weights if self._stored or self.settings.spreading else ():
            if isinstance(w, Parameter) and not w.sliced and id(w) in self._weights:
                wanted = self._stored.get(w.name, (1,) * w.ndim)
                self._place(w, self.placement(w.name, wanted, w.shape))

    def finish(
        self, outputs: Sequence[Tensor], targets: Sequence[Tensor], found: Gradients, inputs: int
    ) -> Gradients:
        self.meet(targets[inputs:])
        is_repeated = outputs and not self.settings.loss_repeated_mean
        copies_of_loss = self.ranks // _pieces(outputs[0]) if is_repeated else 1
        results = []
        for i, (x, g) in enumerate(zip(targets, found, strict=True)):
            factor: float = copies_of_loss
            if i >= inputs and self.settings.gradients_mean:
                placed = getattr(x, "_placement", None)
                factor /= Placement(*placed).copies() if placed else self.ranks // _pieces(x)
            if not isinstance(g, RowTensor):
                g = _core.from_slice(_core.slice_of(g, cuts := _core.cuts_of(x)), cuts)
            results.append(g if factor == 1 else g * factor)
            if i >= inputs and not isinstance(g, RowTensor):
                self._note_gradient(results[-1])
        self._era = _core.begin_era()
        return tuple(results)

    def _note_gradient(self, g: Tensor) -> Tensor:
        self._gradient_forms.add((g.shape, _core.cuts_of(g)))
        self._gradients[id(g)] = g
        return g

    def fed(self, position: int, x: Tensor, updated: Sequence[Parameter] | None) -> Tensor:
        """Return the whole of which `x` is this rank's share. An optimizer has `updated`."""
        strategy = self.settings.dataset_strategy
        if isinstance(x, Parameter | RowTensor) or not x.ndim:
            return x
        if (gradient := _core.from_part(x)) is not None:
            return self._note_gradient(gradient)
        if _core.cuts_of(x) or (updated is None and strategy == "full_batch"):
            return x
        if updated is not None:
            is_slice = position < len(updated) and x.shape != updated[position].shape
            return _core.from_slice(x, updated[position]._cuts) if is_slice else x
        if isinstance(strategy, str):
            return _core.from_slice(x, Placement((self.ranks,), ((0,),)).cuts())
        owner = "dataset_strategy"
        if position >= len(strategy):
            raise misfit(owner, "each input needs a tuple of counts", tuple(strategy))
        if isinstance(counts := strategy[position], Layout):
            placement = placement_of(owner, counts)
        else:
            axes = tuple((axis + 1,) for axis in range(len(counts)))
            placement = Placement((self.ranks // max(math.prod(counts), 1), *counts), axes)
        shape = tuple(map(math.prod, zip(x.shape, (*placement.counts(), *x.shape), strict=False)))
        return _core.from_slice(x, self.placement(owner, placement, shape).cuts())

    def returned(self, y: Tensor) -> Tensor:
        """Return this rank's share of a result."""
        if isinstance(y, Parameter | RowTensor):
            return y
        cuts, strategy = _core.cuts_of(y), self.settings.dataset_strategy
        is_derived = y._birth >= self._era and (y.shape, cuts) in self._gradient_forms
        if y.ndim and (is_derived or id(y) in self._gradients):
            return _core.as_part(y, cuts)
        if self.is_training or not isinstance(strategy, str):
            return _core.slice_of(y, in_blocks(cuts))
        has_blocks = strategy == "data_parallel" and y.ndim and y.shape[0] % self.ranks == 0
        return _core.slice_of(y, Placement((self.ranks,), ((0,),)).cuts() if has_blocks else ())

    def close(self) -> None:
        _weights.release_all()
        if self._has_placed:
            _core.release_idle_memory(None)

    def save_strategies(self) -> None:
        path, keeps_all = self.settings.save_file, not self.settings.only_trainable_params
        if path and (self._has_placed or path not in _finished_files):
            _strategy_files.write(path, _weights.placements(all_parameters(), keeps_all))
            # An optimizer that is called next has yet to cut its state.
            (_finished_files.discard if self._has_placed else _finished_files.add)(path)


class Splitter:
    """Stands in `hook` while the parallel context asks for a split model."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._open: SplitCall | None = None
        # A data pipeline's threads and processes call Cells too, and for themselves alone.
        self._owner = os.getpid(), threading.get_ident()
        _exchanging.connect()

    def _is_own_thread(self) -> bool:
        return self._owner == (os.getpid(), threading.get_ident())

    def is_outside(self) -> bool:
        return self._open is None and self._is_own_thread() and not _core.is_interpreted()

    @property
    def open(self) -> SplitCall | None:
        return self._open if self._is_own_thread() else None

    def prepare(self, query: object, targets: Sequence[Tensor]) -> None:
        def sum_early(place: int, gradient: Tensor) -> None:
            """Reading a slice scatters the sum, so a rank holds one whole gradient at a time."""
            if _core.is_split(gradient) and (cuts := _core.cuts_of(targets[place])):
                _core.slice_of(gradient, cuts)

        if self.open and self.settings.spreading and not _core.is_recording():
            _core.on_gradient(query, sum_early)

    def finish(
        self, outputs: Sequence[Tensor], targets: Sequence[Tensor], found: Gradients, inputs: int
    ) -> Gradients:
        call = None if _core.is_recording() else self.open
        return call.finish(outputs, targets, found, inputs) if call else found

    def call(self, function: _Function, /, *args: object, **kwargs: object) -> object:
        return self.run(function, args, kwargs)

    def run(
        self,
        function: _Function,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        updated: Sequence[Parameter] | None = None,
        is_fed_whole: bool = False,
    ) -> object:
        """Make the outermost call. An optimizer names the weights that are `updated`."""
        if _core.is_recording():
            rule = (
                "a split model must run inside the query. Make the query in a Cell or under 'jit'"
            )
            raise NotImplementedError(check.rule("shard", rule))
        inputs = tensors_in((args, kwargs))
        _exchanging.agree("shard", "starts a call", [x for x in inputs if type(x) is Tensor])
        # Copies of a tensor must draw alike, whatever seeds the ranks have.
        own = _core.random_state()
        state = Tensor(np.array(own, np.uint64), device="CPU")
        shared = tuple(_exchanging.from_first_rank("shard", state).tolist())
        whole = self.settings._replace(dataset_strategy="full_batch")
        call = self._open = SplitCall(whole if is_fed_whole else self.settings)
        try:
            _core.set_random_state(shared)
            fed = [call.fed(i, x, updated) for i, x in enumerate(inputs)]
            args, kwargs = with_tensors((args, kwargs), fed)
            result = map_tensors(call.returned, function(*args, **kwargs))
        except Exception as error:
            # The others are waiting in an exchange, unless they have failed alike.
            if not isinstance(error, _exchanging.Disagreement):
                with contextlib.suppress(RuntimeError):
                    _exchanging.agree("shard", f"failed: {error}")
            raise
        finally:
            self._open = None
            call.close()
            if shared != own:
                _core.set_random_state(own)
        _exchanging.agree("shard", "ends a call")
        call.save_strategies()
        return result


def splitter() -> Splitter | None:
    """Return the splitter, if the context asks for one."""
    found = hook.splitter
    return found if isinstance(found, Splitter) else None


def switch(settings: Settings | None) -> None:
    """Split the calls from now on, or with None stop that."""
    if (present := splitter()) and settings:
        present.settings = settings
    else:
        hook.splitter = Splitter(settings) if settings else None
        _core.set_split_mode(settings is not None)


def rehearsed(function: _Function, /, *args: object, **kwargs: object) -> None:
    """Inside a split call, call `function` for the cuts that it makes, and undo its writes."""
    before = [(w, w._version, _core.Snapshot(w)) for w in all_parameters()]
    streams = save_streams()
    function(*args, **kwargs)
    restore_streams(streams)
    for w, version, snapshot in before:
        if w._version != version:
            _core.assign(w, _core.reshard(snapshot.value(), _core.cuts_of(w)))

"""How primitives, Cells and functions say where their tensors lie."""

import functools
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar, cast

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.trees import tensors_in, with_tensors
from sporeling.common._splitting import Cuts
from sporeling.common.parameter import Parameter, all_parameters
from sporeling.common.tensor import Tensor
from sporeling.communication.management import GlobalComm, get_group_size
from sporeling.parallel._layout import Counts, Layout, Placement, placement_of
from sporeling.parallel._splitter import SplitCall, splitter
from sporeling.parallel._strategies import Site, misfit, plan

Strategy = Sequence[Counts | Layout | None]
_Function = TypeVar("_Function", bound=Callable[..., object])
_Tree = TypeVar("_Tree")


def checked(owner: object, name: str, strategy: Strategy | None) -> Strategy | None:
    """Return a strategy of the right form. Whether it fits shows at the first call."""

    def is_entry(entry: object) -> bool:
        is_counts = isinstance(entry, tuple) and all(isinstance(count, int) for count in entry)
        return is_counts or isinstance(entry, Layout | None)

    if strategy is not None and not (isinstance(strategy, tuple) and all(map(is_entry, strategy))):
        rule = f"'{name}' must be a tuple with a tuple of ints or a Layout for each input"
        raise TypeError(check.rule(owner, f"{rule}, but got {strategy!r}"))
    return strategy


def _split(function: Callable[[SplitCall], _Tree], plain: Callable[[], _Tree]) -> _Tree:
    """Call the first inside a split call, which is begun if need be, or else the second."""
    if (present := splitter()) is None:
        if GlobalComm.INITED and get_group_size() > 1:
            warnings.warn("Strategies are ignored outside 'semi_auto_parallel'.", stacklevel=1)
        return plain()
    if present.is_outside():
        whole = functools.partial(_split, function, plain)
        return cast(_Tree, present.run(whole, (), {}, is_fed_whole=True))
    return function(call) if (call := present.open) else plain()


def _laid_out(
    call: SplitCall, owner: str, tree: _Tree, wanted: Sequence[Counts | Layout | Placement | None]
) -> _Tree:
    """Return `tree` with its tensors cut. Those without axes need no entry."""
    tensors, entries = tensors_in(tree), [entry for entry in wanted if entry != ()]
    if len(wanted) == len(tensors):
        entries = [entry for entry, x in zip(wanted, tensors, strict=True) if x.ndim]
    if len(entries) != sum(x.ndim > 0 for x in tensors):
        found = f"{tuple(wanted)} for the shapes {tuple(x.shape for x in tensors)}"
        raise misfit(owner, "each tensor needs an entry in the strategy", found)
    remaining = iter(entries)
    pairs = [(x, next(remaining) if x.ndim else None) for x in tensors]
    return with_tensors(tree, [x if to is None else call.lay_out(owner, x, to) for x, to in pairs])


def _cut_by(cuts: Cuts, x: Tensor) -> Tensor:
    return _core.reshard(x, cuts)


def _steering(result: _Tree) -> _Tree:
    """Have the gradient of `result` arrive cut as that is, so the backward pass is split alike."""
    for y in filter(_core.is_tracked, tensors_in(result)):
        _core.add_hook(y, functools.partial(_cut_by, _core.cuts_of(y)))
    return result


def _own_share(call: SplitCall, run: Callable[..., Tensor], x: Tensor, *rest: object) -> Tensor:
    """Reduce only this rank's slice. Each rank then has a loss, and the gradient is their mean."""
    own, whole = run(_core.slice_of(x, _core.cuts_of(x)), *rest), run(x, *rest)
    if own.shape != whole.shape:
        return whole
    unit = _core.full((2,), 1, x.dtype, x)
    share = 1 if _core.item(run(unit, ())) == 1 else 1 / call.ranks
    return _core.attach_rule("cross_batch", [whole], [own], lambda *s: [s[2][0] * share], False)[0]


def call_primitive(
    name: str,
    attributes: Mapping[str, object],
    run: Callable[..., Tensor],
    /,
    *args: object,
    **kwargs: object,
) -> object:
    """Call a primitive that has a strategy, or the attribute `cross_batch`."""
    if splitter() is None and not GlobalComm.INITED:
        return run(*args, **kwargs)

    def placements(call: SplitCall) -> tuple[Sequence[Placement | None], Sequence[Placement]]:
        given, out = (attributes.get(key) or () for key in ("in_strategy", "out_strategy"))
        assert isinstance(given, tuple) and isinstance(out, tuple)
        if any(isinstance(entry, Layout) for entry in given):
            return [e and placement_of(name, e) for e in given], [
                placement_of(name, e) for e in out
            ]
        shapes = [x.shape for x in tensors_in((args, kwargs)) if x.ndim]
        if not given:
            return [None] * len(shapes), ()
        counts = [entry for entry in given if entry]
        arguments = (*args, *kwargs.values())
        site = Site(name, attributes, arguments, shapes, counts, (*out, None)[0], call.ranks)
        inputs, output = plan(site)
        return inputs, [output] if output else ()

    def split(call: SplitCall) -> object:
        inputs, outputs = placements(call)
        positional, named = _laid_out(call, name, (args, kwargs), inputs)
        if attributes.get("cross_batch") and name in ("ReduceMean", "ReduceSum"):
            return _own_share(call, run, *positional, *named.values())  # type: ignore[arg-type]
        result = run(*positional, **named)
        return _steering(_laid_out(call, name, result, outputs) if outputs else result)

    return _split(split, lambda: run(*args, **kwargs))


class Plan(NamedTuple):
    """What `shard` was told of a Cell or a function."""

    in_strategy: Strategy | None
    out_strategy: Strategy | None
    parameter_plan: Mapping[str, Counts | Layout]

    @staticmethod
    def of(
        in_strategy: Strategy | None,
        out_strategy: Strategy | None,
        parameter_plan: Mapping[str, Counts | Layout] | None,
    ) -> "Plan":
        weights = check.typed("shard", "parameter_plan", parameter_plan or {}, dict)
        checked("shard", "parameter_plan", tuple(weights.values()))
        strategies = {"in_strategy": in_strategy, "out_strategy": out_strategy}
        first, second = (checked("shard", name, value) for name, value in strategies.items())
        return Plan(first, second, weights)

    def call(
        self,
        owner: str,
        weights: Iterable[tuple[str, Parameter]],
        function: Callable[..., object],
        /,
        *args: object,
        **kwargs: object,
    ) -> object:
        """Call `function`. `weights` come with each name that the plan may have for them."""

        def split(call: SplitCall) -> object:
            known = dict(weights) if self.parameter_plan else {}
            for name, wanted in self.parameter_plan.items():
                if (weight := known.get(name.removeprefix("self."))) is not None:
                    call.lay_out(owner, weight, wanted)
                else:
                    warnings.warn(
                        check.rule(owner, f"there is no parameter '{name}'"), stacklevel=1
                    )
            given = _laid_out(call, owner, args, self.in_strategy) if self.in_strategy else args
            result = function(*given, **kwargs)
            return (
                _laid_out(call, owner, result, self.out_strategy) if self.out_strategy else result
            )

        return _split(split, lambda: function(*args, **kwargs))


def shard(
    fn: _Function,
    in_strategy: Strategy,
    out_strategy: Strategy | None = None,
    parameter_plan: Mapping[str, Counts | Layout] | None = None,
) -> _Function:
    """Return `fn`, a function or a Cell, with its inputs, outputs and parameters cut among ranks.

    A strategy has a tuple of counts, a `Layout` or None for each tensor, and `parameter_plan` one
    for each name. The ops inside follow the cuts of their inputs. It takes effect in the mode
    'semi_auto_parallel', and changes no value. With one rank it returns `fn` itself.

    >>> project = ms.shard(nn.Dense(4, 8), ((1, 1),), parameter_plan={"weight": (2, 1)})
    >>> project(ops.ones((3, 4))).shape
    (3, 8)
    """
    if get_group_size() == 1:
        return check.function("shard", "fn", fn)
    chosen = Plan.of(in_strategy, out_strategy, parameter_plan)

    def sharded(*args: object, **kwargs: object) -> object:
        if (present := splitter()) and present.is_outside():
            return present.call(sharded, *args, **kwargs)
        own = getattr(fn, "_named_weights", None)
        weights = own() if own else ((w.name, w) for w in all_parameters())
        return chosen.call("shard", weights, fn, *args, **kwargs)

    return cast(_Function, functools.update_wrapper(sharded, fn, updated=()))


def reshard(tensor: Tensor, layout: Layout | Counts) -> Tensor:
    """Return `tensor` cut as `layout` says, inside a model that is split. Its values stay.

    The gradient goes back to the earlier cuts. A Parameter is itself cut so.

    >>> rows = ms.Layout((1,), ("dp",))("dp", "None")
    >>> ms.reshard(ops.ones((2, 3)), rows).shape
    (2, 3)
    """
    check.typed("reshard", "tensor", tensor, Tensor)
    checked("reshard", "layout", (layout,))
    return _split(lambda call: call.lay_out("reshard", tensor, layout), lambda: tensor)

"""Parameters of a split model: whole inside the outermost call, and a rank's slices outside it."""

import itertools
import math
from collections.abc import Iterable

from sporeling import _core
from sporeling.common._splitting import shape_of_slice
from sporeling.common.parameter import Parameter, all_parameters
from sporeling.common.tensor import Tensor
from sporeling.communication.management import get_group_size
from sporeling.parallel._layout import Placement

# A device matrix, a tensor map, a slice's shape, a field size, whether the cut is even, a group
LayoutEntry = tuple[list[int], list[int | tuple[int, ...]], list[int], int, bool, str]

_calls = itertools.count(1)


def _forget_stale_cuts(weight: Parameter) -> None:
    """A copy has the attributes of its source, but may have been given another shape."""
    if weight.sliced and weight.shape != shape_of_slice(weight._whole_shape, weight._cuts):
        weight.sliced, weight._cuts, weight._placement = False, (), None


def hold_all() -> dict[int, Parameter]:
    """Give every Parameter its whole shape, on the split device. Return them by their ids."""
    weights = {id(w): w for w in all_parameters() if not w.layerwise_parallel}
    for name, w in weights.items():
        _forget_stale_cuts(w)
        own = _core.slice_of(w, ()) if w._cuts and _core.is_split(w) else w
        _core.rebind(w, _core.hold_weight(own, w._cuts, name, bool(w._placement), w._last_call > 0))
    return weights


def release_all() -> None:
    """Leave each Parameter with its slice. This makes no exchange, so it can follow an error."""
    call = next(_calls)
    for w in all_parameters():
        if _core.release_weight(w):
            w._last_call = call
        if _core.is_unmade(w) or w.layerwise_parallel:
            continue
        placed = (
            Placement(*w._placement).cuts() if w._placement and w.shape == w._whole_shape else None
        )
        cuts = _core.cuts_of(w) or placed or ()
        if cuts or w.sliced:
            w.sliced, w._cuts, w._whole_shape = True, cuts, w.shape
            w._placement = w._placement if cuts == placed else None
        _core.rebind(w, _core.slice_of(w, cuts))


def place(weight: Parameter, placement: Placement) -> bool:
    """Cut a weight that is held. Return whether that was news."""
    if weight._placement == placement:
        return False
    _core.place_weight(weight, placement.cuts())
    weight.sliced, weight._whole_shape, weight._placement = True, weight.shape, tuple(placement)
    return True


def spread(weight: Parameter, placement: Placement, most: int, least_bytes: int) -> Placement:
    """Return `placement` with the rows cut again among its copies, if the weight suits that."""
    counts = placement.counts()
    pieces = math.gcd(placement.copies(), max(most, 0))
    suits = weight.parallel_optimizer and weight.requires_grad and weight.ndim > 0
    if not suits or weight.nbytes // math.prod(counts) < least_bytes:
        return placement
    return placement if weight.shape[0] // counts[0] % pieces else placement._replace(spread=pieces)


def placements(
    weights: Iterable[Parameter], keeps_all: bool = True
) -> dict[str, tuple[Placement, tuple[int, ...]]]:
    """Return the placement and the whole shape of each weight that a split call has used.

    Unless it `keeps_all`, it leaves out frozen ones that are whole. Slices always need a layout.
    """
    # A process may hold an earlier model with the same names.
    used = sorted((w for w in weights if w._last_call or w.sliced), key=lambda w: w._last_call)
    # An optimizer's state has only followed its weight, whose matrix tells more than the cuts do.
    known = {(w._cuts, w.ndim): Placement(*w._placement) for w in used if w._placement}
    found = {}
    for w in {w.name: w for w in used}.values():
        _forget_stale_cuts(w)
        if not (keeps_all or w.requires_grad or w._cuts):
            continue
        own = Placement(*w._placement) if w._placement else known.get((w._cuts, w.ndim))
        own = own or Placement.of_cuts(w._cuts, w.ndim, get_group_size())
        found[w.name] = own, w._whole_shape if w.sliced else w.shape
    return found


def layout_dict(weights: Iterable[Parameter]) -> dict[str, LayoutEntry]:
    """Return the layouts as `Cell.parameter_layout_dict` has them."""
    return {
        name: (
            list(placement.matrix),
            placement.tensor_map(),
            list(shape_of_slice(shape, placement.cuts())),
            0,
            True,
            f"{placement.spread}-optimizer" * (placement.spread > 1),
        )
        for name, (placement, shape) in placements(weights).items()
    }


def whole(x: Tensor) -> Tensor:
    """Return the whole of a Parameter that is cut, for which every rank must call. Or else `x`."""
    if isinstance(x, Parameter) and not _core.is_split(x):
        _forget_stale_cuts(x)
        return _core.slice_of(_core.from_slice(x, x._cuts), ()) if x._cuts else x
    return x

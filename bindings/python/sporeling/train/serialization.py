"""Saving checkpoints, loading them, and putting their values into a network."""

import atexit
import ctypes
import os
import sys
import threading
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent import futures
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling._atomic import replacing
from sporeling.common import dtype as mstype
from sporeling.common.generator import Generator
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._cell_state import Holding
from sporeling.nn.machinery._narrowing import cast_or_refuse
from sporeling.parallel import build_searched_strategy, merge_sliced_parameter
from sporeling.parallel._weights import whole
from sporeling.train import _packing
from sporeling.train._converting import ckpt_to_safetensors, safetensors_to_ckpt
from sporeling.train._formats import FORMATS, Entries
from sporeling.train._matching import find_keys

__all__ = [
    "async_ckpt_thread_status", "build_searched_strategy", "ckpt_to_safetensors", "load_checkpoint",
    "load_checkpoint_async", "load_param_into_net", "merge_sliced_parameter", "safetensors_to_ckpt",
    "save_checkpoint",
]  # fmt: skip


Path = str | os.PathLike[str]
Prefixes = str | list[str] | tuple[str, ...] | None
_Saved = Cell | Sequence[Parameter | dict[str, Any]] | dict[str, Any]
_Pairs = list[tuple[Holding, str | None]]


class _Background:
    """Runs one save at a time beside the caller. The interpreter waits for it before exiting."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.thread: threading.Thread | None = None
        self._errors: list[Exception] = []

    def start(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                self._errors.append(error)
                warnings.warn(f"A checkpoint could not be saved: {error}", stacklevel=1)

        self.thread = threading.Thread(target=run, name="sporeling-save", daemon=False)
        self.thread.start()

    def wait(self) -> None:
        """Wait for the last save, and raise the error that it met."""
        if self.thread is not None:
            self.thread.join()
        if self._errors:
            raise self._errors.pop()

    def finish(self) -> None:
        """Have the process end with status 1 if no call has raised the last save's error."""
        try:
            self.wait()
        except Exception as error:
            print(f"The last checkpoint was not saved: {error}", file=sys.stderr)
            # Python ignores what its exit handlers raise, and `os._exit` would skip the others.
            # So the C library is told to call `_exit(1)`, once the interpreter has shut down.
            libc = ctypes.CDLL(None)
            libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(1), None)


_background = _Background()
atexit.register(_background.finish)
os.register_at_fork(after_in_child=_background.forget)


def async_ckpt_thread_status() -> bool:
    """Tell whether an `async_save` is still writing."""
    return _background.thread is not None and _background.thread.is_alive()


def _file_and_format(owner: str, name: Path, format: str) -> tuple[str, str]:
    path = os.fspath(check.typed(owner, "ckpt_file_name", name, str, os.PathLike))
    check.one_of(owner, "format", format, FORMATS)
    return path, "safetensors" if path.endswith(".safetensors") else format


def _values_of(net: Cell) -> Iterator[tuple[str, Tensor]]:
    net.check_names_and_refresh_name()
    for holding in net._holdings():
        if (x := holding.tensor) is not None:
            # MindSpore reads no complex entry, in either format.
            packed = holding.kind == "buffer" and x.dtype.is_complex
            yield from _packing.pack(holding.name, x).items() if packed else [(holding.name, x)]
        elif holding.kind == "extra" and holding.cell._defines("get_extra_state"):
            state = holding.cell.get_extra_state()
            try:
                yield from _packing.pack(holding.name, state).items()
            except TypeError as error:
                warnings.warn(f"'{holding.name}' is not saved: {error}", stacklevel=1)


def _named_values(save_obj: _Saved) -> Iterable[tuple[str, Any]]:
    if isinstance(save_obj, Cell):
        return _values_of(save_obj)
    if isinstance(save_obj, dict):
        return save_obj.items()
    for item in check.typed("save_checkpoint", "save_obj", save_obj, Cell, list, tuple, dict):
        if not isinstance(item, Parameter) and not (isinstance(item, dict) and "data" in item):
            rule = "a list must hold Parameters or dicts with 'name' and 'data'"
            raise TypeError(check.rule("save_checkpoint", f"{rule}, but got {type(item).__name__}"))
    return [(x["name"], x["data"]) if isinstance(x, dict) else (x.name, x) for x in save_obj]


def _settings_among(names: Container[str], save_obj: _Saved) -> set[str]:
    """Return those of `names` that an optimizer has for something other than a weight."""
    return {
        held.name
        for held in (save_obj._holdings() if names and isinstance(save_obj, Cell) else ())
        if held.name in names and isinstance(held.cell, Cell) and held.cell._updates_weights
        if not any(held.tensor is weight for weight in getattr(held.cell, "parameters", ()))
    }


def _entries(pairs: Iterable[tuple[str, Any]], snapshot: bool, integrated: bool) -> Entries:
    entries: Entries = {}
    seen: dict[str, Any] = {}
    for name, value in pairs:
        check.typed("save_checkpoint", "a name", name, str)
        kinds = Tensor, str, int, float, np.ndarray, np.generic, Generator
        check.typed("save_checkpoint", name, value, *kinds)
        if seen.setdefault(name, value) is not value:
            raise ValueError(check.rule("save_checkpoint", f"two values are both named '{name}'"))
        if isinstance(value, str):
            entries[name] = value
        elif isinstance(value, Generator):
            entries[name] = value.get_state()
        elif not isinstance(value, Tensor):
            entries[name] = Tensor(value, device="CPU")
        else:
            x = _core.stop_gradient(whole(value) if integrated else value)
            entries[name] = _core.clone(_core.to_device(x, "CPU")) if snapshot else x
    return entries


def save_checkpoint(
    save_obj: _Saved,
    ckpt_file_name: Path,
    integrated_save: bool = True,
    async_save: bool | str = False,
    append_dict: dict[str, Any] | None = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
    **kwargs: object,
) -> None:
    """Save a Cell, a dict, or a list of Parameters or of `{"name", "data"}`.

    Of a Cell it takes the parameters, persistent buffers and extra state. `append_dict` adds
    numbers, strings, Tensors and Generators, which win over an optimizer's settings of their names.
    The file gets the suffix of `format`, and replaces an older one only when it is complete. With
    `async_save` the values are copied and written by a thread, whose error is raised by the next
    save or load, or else fails the process at its exit.

    `choice_func` picks entries by name, and `crc_check` adds a checksum. To resume a training, save
    the step's Cell, which holds the optimizer too. Of a split model, `integrated_save` joins the
    slices, so every rank must call. Otherwise each saves its own.

    >>> ms.save_checkpoint(nn.Dense(3, 2), "dense", append_dict={"epoch": 4})
    >>> sorted(ms.load_checkpoint("dense.ckpt"))
    ['bias', 'epoch', 'weight']
    """
    check.unset("save_checkpoint", enc_key=enc_key, **kwargs)
    check.one_of("save_checkpoint", "async_save", async_save, [False, True, "process", "thread"])
    extras = check.typed("save_checkpoint", "append_dict", append_dict or {}, dict)
    path, format = _file_and_format("save_checkpoint", ckpt_file_name, format)
    path = os.path.abspath(path if path.endswith(f".{format}") else f"{path}.{format}")
    if os.path.isdir(ckpt_file_name):
        raise IsADirectoryError(check.rule("save_checkpoint", f"'{ckpt_file_name}' is a folder"))
    _background.wait()
    chosen = [pair for pair in _named_values(save_obj) if not choice_func or choice_func(pair[0])]
    replaced = _settings_among(extras, save_obj)
    kept = [pair for pair in chosen if pair[0] not in replaced]
    entries = _entries([*kept, *extras.items()], bool(async_save), integrated_save)

    def write() -> None:
        with replacing(path) as file:
            FORMATS[format][1](file, entries, crc_check)

    if async_save:
        _background.start(write)
    else:
        write()


def _prefixes(name: str, value: Prefixes) -> tuple[str, ...]:
    check.typed("load_checkpoint", name, value, str, list, tuple, type(None))
    return (value,) if isinstance(value, str) else tuple(value or ())


def _as_parameter(name: str, value: Tensor) -> Parameter:
    """Return a Parameter on the default device, which keeps the memory of `value` if it can."""
    parameter = Parameter(0.0, name)
    _core.rebind(parameter, _core.to_device(value, parameter))
    return parameter


def load_checkpoint(
    ckpt_file_name: Path,
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: Prefixes = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: Prefixes = None,
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    remove_redundancy: bool = False,
    format: str = "ckpt",
) -> dict[str, Any]:
    """Read a checkpoint as a dict of Parameters (and strings), and load it into `net` if given.

    An entry is kept if its name begins with a `specify_prefix` and with no `filter_prefix`, and
    `choice_func` accepts it. A missing, damaged or foreign file raises ValueError.

    A name that ends in ".safetensors" is read in that format. `strict_load` is as in
    `load_param_into_net`. A number that was saved comes back as a Parameter without axes.

    >>> ms.save_checkpoint(nn.Dense(2, 1, weight_init="ones"), "dense.ckpt", append_dict={"n": 4})
    >>> net = nn.Dense(2, 1)
    >>> values = ms.load_checkpoint("dense.ckpt", net)
    >>> net.weight.tolist(), int(values["n"])
    ([[1.0, 1.0]], 4)
    """
    check.unset("load_checkpoint", dec_key=dec_key, remove_redundancy=remove_redundancy)
    path, format = _file_and_format("load_checkpoint", ckpt_file_name, format)
    dropped = _prefixes("filter_prefix", filter_prefix)
    kept = _prefixes("specify_prefix", specify_prefix) or ""

    def wanted(name: str) -> bool:
        by_prefix = name.startswith(kept) and not name.startswith(dropped)
        return by_prefix and (not choice_func or choice_func(name))

    _background.wait()
    if os.path.isdir(path):
        raise ValueError(check.rule("load_checkpoint", f"'{path}' is a folder. Name a file in it"))
    if not os.path.isfile(path):
        hint = f", but '{path}.{format}' does" if os.path.isfile(f"{path}.{format}") else ""
        raise ValueError(check.rule("load_checkpoint", f"the file '{path}' does not exist{hint}"))
    try:
        values = {
            name: value if isinstance(value, str) else _as_parameter(name, value)
            for name, value in FORMATS[format][0](path, wanted, crc_check)
        }
    except ValueError as error:
        problem = f"'{path}' cannot be read as a .{format} file: {error}"
        raise ValueError(check.rule("load_checkpoint", problem)) from error
    if not values:
        raise ValueError(check.rule("load_checkpoint", f"'{path}' has no entry, or none is chosen"))
    if net is not None:
        load_param_into_net(net, values, strict_load)
    return values


def load_checkpoint_async(
    ckpt_file_name: Path,
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: Prefixes = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: Prefixes = None,
    choice_func: Callable[[str], bool] | None = None,
) -> "futures.Future[dict[str, Any]]":
    """Run `load_checkpoint` in a thread. `result()` waits for it, and raises its error.

    >>> ms.save_checkpoint(nn.Dense(2, 1), "dense.ckpt")
    >>> sorted(ms.load_checkpoint_async("dense.ckpt").result())
    ['bias', 'weight']
    """
    options = strict_load, filter_prefix, dec_key, dec_mode, specify_prefix, choice_func
    reader = futures.ThreadPoolExecutor(1, "sporeling-load")
    pending = reader.submit(load_checkpoint, os.path.abspath(ckpt_file_name), net, *options)
    reader.shutdown(wait=False)
    return pending


def _converted(name: str, target: Tensor, value: Tensor, strict_load: bool) -> Tensor:
    """Return `value` in the shape and dtype of `target`, if it may stand for it."""
    check.typed("load_param_into_net", name, value, Tensor)
    value = target._own_part(value) if isinstance(target, Parameter) else value
    families = mstype.Float | mstype.BFloat, mstype.Int | mstype.UInt, mstype.Complex
    alike = any(isinstance(value.dtype, f) and isinstance(target.dtype, f) for f in families)
    # Further axes of size 1 are dropped, so that a 1x1 convolution fills a dense layer.
    fits = value.shape == target.shape + (1,) * (value.ndim - target.ndim)
    # MindSpore keeps an optimizer's state for a 16-bit weight in 16 bits.
    exact = value.dtype in (target.dtype, getattr(target, "_widened_from", None))
    if not fits or not (exact or (alike and not strict_load)):
        rule = f"'{name}' must have the same shape and type in the network and in the checkpoint"
        found = f"{target.dtype} {target.shape} and {value.dtype} {value.shape}"
        raise RuntimeError(check.rule("load_param_into_net", f"{rule}, but got {found}"))
    try:
        return cast_or_refuse(name, _core.reshape(value, target.shape), target.dtype)
    except OverflowError as error:
        raise RuntimeError(check.rule("load_param_into_net", str(error))) from None


def _update_param(param: Parameter, new_param: Tensor, strict_load: bool) -> None:
    param.set_data(_converted(param.name, param, new_param, strict_load))


def _pair_up(net: Cell, values: dict[str, Any], strict: bool) -> _Pairs:
    """Return each thing that `net` can take back, with its key in `values` if it has one."""

    def is_wanted(holding: Holding, key: str | None) -> bool:
        if holding.kind == "extra":
            return holding.cell._defines("set_extra_state")
        # A buffer without a value, and the state that MindSpore's optimizers lack, may be absent.
        is_optional = holding.tensor is None or getattr(holding.tensor, "_is_optional", False)
        return key is not None or not is_optional

    pairs = find_keys(net, [key.removesuffix(_packing.OUTLINE) for key in values], strict)
    return [pair for pair in pairs if is_wanted(*pair)]


def _fill(pairs: _Pairs, values: dict[str, Any], strict: bool, resuming: bool = False) -> None:
    """Load all the pairs that have a key, or raise before any has changed. Warn of the others.

    When `resuming`, a buffer takes the shape and dtype that the training had given it.
    """

    def value_for(holding: Holding, key: str) -> object:
        value = _packing.unpack(key, values) if key + _packing.OUTLINE in values else values[key]
        if holding.kind == "extra":
            return value
        if holding.tensor is None or (resuming and holding.kind == "buffer"):
            return check.typed("load_param_into_net", key, value, Tensor)
        return _converted(holding.name, holding.tensor, value, strict)

    for holding, value in [(h, value_for(h, key)) for h, key in pairs if key is not None]:
        holding.write(value)
    if missing := [holding for holding, key in pairs if key is None]:
        shown = ", ".join(h.name for h in missing[:8]) + (", ..." if len(missing) > 8 else "")
        what = "parameters" if all(h.kind == "parameter" for h in missing) else "values"
        warnings.warn(f"{len(missing)} {what} were not loaded: {shown}", stacklevel=3)


def load_param_into_net(
    net: Cell,
    parameter_dict: dict[str, Any],
    strict_load: bool = False,
    remove_redundancy: bool = False,
) -> tuple[list[str], list[str]]:
    """Copy values into the parameters, persistent buffers and extra state of the same names.

    Unless `strict_load`, a prefix on the dict's names is passed over, and floats and integers
    convert among their own kind. A mismatch, or a value outside the range of its new dtype, raises
    and changes nothing. Returns the names of the parameters that were not loaded, and the dict's
    names that the network lacks.

    >>> net = nn.Dense(2, 1, has_bias=False)
    >>> values = {"weight": Parameter([[3.0, 4.0]]), "epoch": Parameter(7)}
    >>> ms.load_param_into_net(net, values)
    ([], ['epoch'])
    >>> net.weight.tolist()
    [[3.0, 4.0]]
    """
    check.unset("load_param_into_net", remove_redundancy=remove_redundancy)
    check.typed("load_param_into_net", "net", net, Cell)
    check.typed("load_param_into_net", "parameter_dict", parameter_dict, dict)
    for key, value in parameter_dict.items():
        check.typed("load_param_into_net", "a key", key, str)
        check.typed("load_param_into_net", key, value, Tensor, str)
    pairs = _pair_up(net, parameter_dict, strict_load)
    _fill(pairs, net._apart_from_holdings(parameter_dict), strict_load)
    names = {holding.name for holding, _ in pairs}
    return (
        [holding.name for holding, key in pairs if key is None and holding.kind == "parameter"],
        [key for key in parameter_dict if _packing.owner_of(key) not in names],
    )

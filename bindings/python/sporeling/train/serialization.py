"""Saving checkpoints, loading them, and putting their values into a network."""

import collections
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling._atomic import replacing
from sporeling._refused import refused_names as _refused_names
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.parallel._slices import build_searched_strategy, merge_sliced_parameter
from sporeling.train._formats import FORMATS, Entries

__all__ = [
    "async_ckpt_thread_status",
    "build_searched_strategy",
    "load_checkpoint",
    "load_param_into_net",
    "merge_sliced_parameter",
    "save_checkpoint",
]

__getattr__ = _refused_names(__name__)

Path = str | os.PathLike[str]
Prefixes = str | list[str] | tuple[str, ...] | None


class _Background:
    """Runs one save at a time beside the caller. The interpreter waits for it before exiting."""

    def __init__(self) -> None:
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


_background = _Background()


def async_ckpt_thread_status() -> bool:
    """Tell whether an `async_save` is still writing."""
    return _background.thread is not None and _background.thread.is_alive()


def _file_and_format(owner: str, name: Path, format: str) -> tuple[str, str]:
    path = os.fspath(check.typed(owner, "ckpt_file_name", name, str, os.PathLike))
    check.one_of(owner, "format", format, FORMATS)
    return path, "safetensors" if path.endswith(".safetensors") else format


def _named_values(save_obj: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(save_obj, Cell):
        save_obj.check_names_and_refresh_name()
        return [(parameter.name, parameter) for parameter in save_obj.get_parameters()]
    if isinstance(
        check.typed("save_checkpoint", "save_obj", save_obj, Cell, list, tuple, dict), dict
    ):
        return save_obj.items()
    for item in save_obj:
        if not isinstance(item, Parameter) and not (isinstance(item, dict) and "data" in item):
            raise TypeError(
                "For 'save_checkpoint', a list must hold Parameters or dicts with 'name' and "
                f"'data', but got {type(item).__name__}."
            )
    return [(x["name"], x["data"]) if isinstance(x, dict) else (x.name, x) for x in save_obj]


def _entries(pairs: Iterable[tuple[str, Any]], snapshot: bool) -> Entries:
    entries: Entries = {}
    seen: dict[str, Any] = {}
    for name, value in pairs:
        check.typed("save_checkpoint", "a name", name, str)
        kinds = Tensor, str, int, float, np.ndarray, np.generic
        check.typed("save_checkpoint", name, value, *kinds)
        if seen.setdefault(name, value) is not value:
            raise ValueError(check.rule("save_checkpoint", f"two values are both named '{name}'"))
        if isinstance(value, str):
            entries[name] = value
        else:
            array = (value if isinstance(value, Tensor) else Tensor(value)).asnumpy()
            entries[name] = array.copy() if snapshot else array
    return entries


def save_checkpoint(
    save_obj: Cell | list[Any] | dict[str, Any],
    ckpt_file_name: Path,
    integrated_save: bool = True,
    async_save: bool | str = False,
    append_dict: dict[str, Any] | None = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
    **kwargs: Any,
) -> None:
    """Save a Cell's parameters, a dict, or a list of Parameters or of `{"name", "data"}`.

    `append_dict` adds numbers, strings and Tensors. The file gets the suffix of `format`, and
    replaces an older one only when it is complete. With `async_save` the values are copied and
    written by a thread, whose error is raised by the next save or load.
    """
    check.unset("save_checkpoint", enc_key=enc_key, **kwargs)
    check.one_of("save_checkpoint", "async_save", async_save, [False, True, "process", "thread"])
    extras = check.typed("save_checkpoint", "append_dict", append_dict or {}, dict)
    path, format = _file_and_format("save_checkpoint", ckpt_file_name, format)
    path = os.path.abspath(path if path.endswith(f".{format}") else f"{path}.{format}")
    if os.path.isdir(ckpt_file_name):
        raise IsADirectoryError(check.rule("save_checkpoint", f"'{ckpt_file_name}' is a folder"))
    chosen = [pair for pair in _named_values(save_obj) if not choice_func or choice_func(pair[0])]
    entries = _entries([*chosen, *extras.items()], snapshot=bool(async_save))

    def write() -> None:
        with replacing(path) as temporary:
            FORMATS[format][1](temporary, entries, crc_check)

    _background.wait()
    if async_save:
        _background.start(write)
    else:
        write()


def _prefixes(name: str, value: Prefixes) -> tuple[str, ...]:
    check.typed("load_checkpoint", name, value, str, list, tuple, type(None))
    return (value,) if isinstance(value, str) else tuple(value or ())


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
            name: value if isinstance(value, str) else Parameter(value, name=name)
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


def _converted(param: Parameter, value: Any, strict_load: bool) -> Tensor:
    """Return `value` in the dtype of `param`, if it may stand for it."""

    def family(dtype: Any) -> str:
        return str(dtype).rstrip("0123456789").lstrip("BU")

    check.typed("load_param_into_net", param.name, value, Tensor)
    alike = not strict_load and family(value.dtype) == family(param.dtype)
    if value.shape != param.shape or not (value.dtype == param.dtype or alike):
        raise RuntimeError(
            f"For 'load_param_into_net', '{param.name}' must have the same shape and type in the "
            f"network and in the checkpoint, but got {param.dtype} {param.shape} and "
            f"{value.dtype} {value.shape}."
        )
    return value.astype(param.dtype) if value.dtype != param.dtype else value


def _update_param(param: Parameter, new_param: Tensor, strict_load: bool) -> None:
    param.set_data(_converted(param, new_param, strict_load))


def _splits(key: str) -> Iterator[tuple[str, str]]:
    return ((key[: i + 1], key[i + 1 :]) for i, letter in enumerate(key) if letter == ".")


def _match_by_prefix(names: set[str], keys: Mapping[str, Any], found: dict[str, str]) -> None:
    """Find the rest of `names` among `keys` under prefixes, the most fruitful first."""
    offers: dict[str, set[str]] = collections.defaultdict(set)
    for key in keys:
        for prefix, name in _splits(key):
            if name in names:
                offers[prefix].add(name)
    for prefix in sorted(offers, key=lambda prefix: (-len(offers[prefix]), len(prefix))):
        # A prefix that repeats a name found already is an optimizer's state or another network.
        if offers[prefix].isdisjoint(found) and not any(
            prefix + name in names for name in offers[prefix]
        ):
            found.update({name: prefix + name for name in offers[prefix]})


def load_param_into_net(
    net: Cell,
    parameter_dict: dict[str, Any],
    strict_load: bool = False,
    remove_redundancy: bool = False,
) -> tuple[list[str], list[str]]:
    """Copy values into the parameters of the same names. A mismatch raises and changes nothing.

    Unless `strict_load`, a prefix on the dict's names is passed over, and floats and integers
    convert among their own kind. Returns the network's names that were not loaded, and the
    dict's names that the network lacks.
    """
    check.unset("load_param_into_net", remove_redundancy=remove_redundancy)
    check.typed("load_param_into_net", "net", net, Cell)
    check.typed("load_param_into_net", "parameter_dict", parameter_dict, dict)
    for key, value in parameter_dict.items():
        check.typed("load_param_into_net", "a key", key, str)
        check.typed("load_param_into_net", key, value, Tensor, str)
    if all(path in parameter_dict for path, _ in net.parameters_and_names()):
        # The network that was saved may have repaired a clash of names, as a first call does.
        net.check_names_and_refresh_name()
    parameters = list(net.get_parameters())
    names = {parameter.name for parameter in parameters}
    found = {name: name for name in names if name in parameter_dict}
    if not strict_load and len(found) < len(names):
        _match_by_prefix(names, parameter_dict, found)
    updates = [
        (parameter, _converted(parameter, parameter_dict[found[parameter.name]], strict_load))
        for parameter in parameters
        if parameter.name in found
    ]
    for parameter, value in updates:
        parameter.set_data(value)
    missing = [parameter.name for parameter in parameters if parameter.name not in found]
    if missing:
        shown = ", ".join(missing[:8]) + (", ..." if len(missing) > 8 else "")
        warnings.warn(f"{len(missing)} parameters were not loaded: {shown}", stacklevel=2)
    return missing, [key for key in parameter_dict if key not in names]

"""Which entry of a checkpoint belongs to which part of a network."""

import collections
import re
import warnings
from collections.abc import Container, Sequence
from typing import NamedTuple

from sporeling.nn.cell import Cell
from sporeling.nn.machinery._cell_state import Holding

# What optimizers put in front of a weight's name, to name their state for it
_OPTIMIZER_STATE = frozenset(
    "accu_grads accum accum_update adam_m adam_v ax ax_ exp_avg exp_avg_sq exp_inf lamb_m lamb_v "
    "max_exp_avg_sq mean_grad mean_square moment moment1 moment2 moments prev stat step_size "
    "vhat".split()
)
# Words that mark a second copy of the weights, or else a layer. 'linear' is also FTRL's state.
_COPIES = frozenset("average averaged avg ema ewa linear shadow slow swa".split())


class _Match(NamedTuple):
    keys: dict[str, str]
    # Pairs of a prefix that was taken and one that would have served as well
    ties: list[tuple[str, str]]

    def merit(self) -> tuple[int, int]:
        return len(self.keys), -sum(len(key) - len(name) for name, key in self.keys.items())


def _offers(names: Container[str], keys: Sequence[str]) -> dict[str, set[str]]:
    """Return the names that each prefix leads to, in the order of the keys."""
    offers = collections.defaultdict(set)
    for key in keys:
        for dot in re.finditer(r"\.", key):
            if key[dot.end() :] in names:
                offers[key[: dot.end()]].add(key[dot.end() :])
    return offers


def _match(names: dict[str, Holding], keys: Sequence[str], strict: bool) -> _Match:
    """Find `names` among `keys`, as they are or else under prefixes, the most fruitful first."""
    match = _Match({key: key for key in keys if key in names}, [])
    if strict or len(match.keys) == len(names):
        return match
    weights = {name for name, holding in names.items() if holding.kind == "parameter"}
    offers = {
        prefix: offered
        for prefix, offered in _offers(names, keys).items()
        if _OPTIMIZER_STATE.isdisjoint(prefix.split(".")) and (offered & weights or not weights)
    }

    def rank(prefix: str) -> tuple[bool, int, int]:
        is_copy = not _COPIES.isdisjoint(re.split(r"[._]", prefix.lower()))
        return is_copy, -len(offers[prefix]), prefix.count(".")

    used = set(match.keys)
    taken: dict[tuple[bool, frozenset[str]], str] = {}
    for prefix in sorted(offers, key=rank):
        found = {name: prefix + name for name in offers[prefix]}
        if (rival := taken.get(alike := (rank(prefix)[0], frozenset(found)))) is not None:
            # What merely puts a word in front of another prefix is made from those weights.
            if not prefix.endswith(f".{rival}"):
                match.ties.append((rival, prefix))
        elif rank(prefix)[0] and match.keys:
            continue
        # A prefix that repeats a name found already leads to another network.
        elif found.keys().isdisjoint(match.keys) and used.isdisjoint(found.values()):
            match.keys.update(found)
            used.update(found.values())
            taken[alike] = prefix
    return match


def find_keys(net: Cell, keys: Sequence[str], strict: bool) -> list[tuple[Holding, str | None]]:
    """Return each thing that `net` holds, with the key that is its alone, or None."""
    holdings = net._holdings()
    uses = collections.Counter(holding.name for holding in holdings)
    labels = [holding.name for holding in holdings]
    match = _match({h.name: h for h in holdings if uses[h.name] == 1}, keys, strict)
    clash = len(uses) < len(holdings)
    if clash or match.ties:
        # A save renames parameters that clash to their paths, which also tell like lists apart.
        by_path = _match({holding.path: holding for holding in holdings}, keys, strict)
        if by_path.keys and by_path.merit() >= match.merit():
            match, labels = by_path, [holding.path for holding in holdings]
            net.check_names_and_refresh_name()
            holdings = net._holdings()
    for taken, other in match.ties[:1]:
        warnings.warn(
            f"The checkpoint has these parameters under both '{taken}' and '{other}', and "
            f"'{taken}' is loaded. To choose, pass specify_prefix to load_checkpoint.",
            stacklevel=4,
        )
    return [(h, match.keys.get(label)) for h, label in zip(holdings, labels, strict=True)]

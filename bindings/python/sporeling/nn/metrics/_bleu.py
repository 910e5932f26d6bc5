"""How closely translations follow their references."""

import collections
import functools
import operator
from collections.abc import Hashable, Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling.nn.metrics.metric import Tally, rearrange_inputs

_Words = Sequence[Hashable]


class BleuScore(Tally):
    """BLEU over a corpus, from runs of up to `n_gram` words. `smooth` adds 1 to all their counts.

    >>> nn.BleuScore(1)([["the", "cat"]], [[["a", "cat"], ["one", "dog"]]])
    0.5
    """

    def __init__(self, n_gram: int = 4, smooth: bool = False) -> None:
        super().__init__()
        self.n_gram = check.integer(self, "n_gram", n_gram, 1, 4)
        self.smooth = check.typed(self, "smooth", smooth, bool)

    @rearrange_inputs
    def update(self, *inputs: Sequence[_Words] | Sequence[Sequence[_Words]]) -> None:
        """Add candidates, each a list of words, and for each of them a list of references."""
        if len(inputs) != 2 or len(inputs[0]) != len(inputs[1]):
            rule = f"it takes 2 lists of one length, but got the lengths {list(map(len, inputs))}"
            raise ValueError(check.rule(self, rule))
        for candidate, references in zip(*inputs, strict=True):
            self._add(self._counts(candidate, references))  # type: ignore[arg-type]

    def _counts(self, candidate: _Words, references: Sequence[_Words]) -> tuple[np.ndarray, ...]:
        def runs(words: _Words, n: int) -> collections.Counter[_Words]:
            return collections.Counter(zip(*(words[i:] for i in range(n)), strict=False))

        check.integer(self, "the number of references", len(references), 1)
        found, totals = [], []
        for n in range(1, self.n_gram + 1):
            ours = runs(candidate, n)
            theirs = functools.reduce(operator.or_, (runs(words, n) for words in references))
            found.append((ours & theirs).total())
            totals.append(ours.total())
        nearest = min(map(len, references), key=lambda length: abs(length - len(candidate)))
        return np.array(found), np.array(totals), np.array(nearest)

    def eval(self) -> float:
        """Return the score, from 0 to 1. It is 0 if no run of some length matches."""
        found, totals, wanted = self._totals()
        if not found.all():
            return 0.0
        precisions = (found + self.smooth) / (totals + self.smooth)
        return float(np.exp(np.log(precisions).mean() + min(1 - wanted / totals[0], 0)))

"""Reads the explained differences from the tables of differences.md.

    | `ops.div`, `P.Div` | values, dtype on int8, uint8 | The reason |

explains a difference in values or dtype, on one of those dtypes, in an expression that holds either
name. Without "on", it holds for every dtype.
"""

import re
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).with_name("differences.md")
ASPECTS = {"signature", "refusal", "shape", "dtype", "values", "gradient", "exception"}


class Difference(NamedTuple):
    aspect: str
    subject: str
    dtype: str | None
    description: str


class Explanation(NamedTuple):
    name: str
    aspects: frozenset[str]
    dtypes: frozenset[str]

    def covers(self, difference):
        start = r"(?<![\w.])" if self.name[0].isalpha() else ""
        end = r"(?!\w)" if self.name[-1].isalnum() else ""
        return (
            difference.aspect in self.aspects
            and (not self.dtypes or difference.dtype in self.dtypes)
            and re.search(start + re.escape(self.name) + end, difference.subject) is not None
        )


def read(text):
    explanations = []
    for names, scope in re.findall(r"^\| (`.*?`) \| (.*?) \| .+ \|$", text, re.MULTILINE):
        aspects, _, dtypes = (
            frozenset(re.findall(r"\w+", part)) for part in scope.partition(" on ")
        )
        if aspects and aspects <= ASPECTS:
            explanations += [Explanation(n, aspects, dtypes) for n in re.findall("`(.+?)`", names)]
    return explanations


def reconcile(differences, explanations):
    """The differences that nothing explains, and the explanations of nothing."""
    return (
        [d for d in differences if not any(e.covers(d) for e in explanations)],
        [e for e in explanations if not any(map(e.covers, differences))],
    )

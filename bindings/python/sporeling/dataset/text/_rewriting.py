"""Transforms that rewrite each string."""

import functools
import re
import unicodedata

import numpy as np

from sporeling import _arguments as check
from sporeling._extras import require
from sporeling.dataset.text._tokens import TextTensorOperation
from sporeling.dataset.text.utils import NormalizeForm
from sporeling.dataset.transforms._base import built_in
from sporeling.dataset.transforms._values import Value


@functools.lru_cache(256)
def compiled(pattern: str) -> "re.Pattern[str]":
    """Compile a pattern that may name Unicode's properties and combine sets, as ICU's may."""
    regex = require("regex", "text")
    try:
        return regex.compile(f"(?-f){pattern}", regex.VERSION1)
    except regex.error as error:
        raise RuntimeError(f"The pattern {pattern!r} is not valid: {error}.") from None


def normalized(text: str, form: NormalizeForm) -> str:
    """Bring `text` into a normal form."""
    return unicodedata.normalize(form.name, text) if form else text  # type: ignore[arg-type]


def folded(text: str) -> str:
    """Apply Unicode's NFKC_Casefold."""
    if text.isascii():
        return text.lower()
    visible = compiled(r"\p{Default_Ignorable_Code_Point}").sub("", text)
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold())


class _Rewriting(TextTensorOperation):
    def _rewrite(self, text: str) -> str:
        raise NotImplementedError

    @built_in
    def __call__(self, *inputs: Value) -> np.ndarray:
        texts = self._strings(inputs)
        return np.array(list(map(self._rewrite, texts.ravel().tolist())), str).reshape(texts.shape)


class CaseFold(_Rewriting):
    """Folds each string to lower case and to the form NFKC, without invisible characters.

    >>> dataset.text.CaseFold()(["Straße"]).tolist()
    ['strasse']
    """

    def _rewrite(self, text: str) -> str:
        return folded(text)


class NormalizeUTF8(_Rewriting):
    """Brings each string into a normal form of Unicode.

    >>> dataset.text.NormalizeUTF8()(["x²"]).tolist()
    ['x2']
    """

    def __init__(self, normalize_form: NormalizeForm = NormalizeForm.NFKC) -> None:
        self.normalize_form = check.typed(self, "normalize_form", normalize_form, NormalizeForm)

    def _rewrite(self, text: str) -> str:
        return normalized(text, self.normalize_form)


def _template(part: "re.Match[str]") -> str:
    """Turn a part of a replacement from ICU's spelling into Python's."""
    if group := part["number"] or part["name"]:
        return rf"\g<{group}>"
    return (chr(int(part["code"], 16)) if part["code"] else part["plain"]).replace("\\", r"\\")


class RegexReplace(_Rewriting):
    r"""Replaces every match of `pattern` in each string, or the first. `$1` stands for a group.

    >>> dataset.text.RegexReplace(r"(\d+)%", "$1 percent")(["up 5%"]).tolist()
    ['up 5 percent']
    """

    def __init__(self, pattern: str, replace: str, replace_all: bool = True) -> None:
        self.pattern = check.typed(self, "pattern", pattern, str)
        self.replace = check.typed(self, "replace", replace, str)
        self.replace_all = check.typed(self, "replace_all", replace_all, bool)
        parts = r"\$(?P<number>\d)|\$\{(?P<name>\w+)\}|\\u(?P<code>[0-9a-fA-F]{4})|\\(?P<plain>.?)"
        self._template = re.sub(parts, _template, replace, flags=re.DOTALL)

    def _rewrite(self, text: str) -> str:
        return compiled(self.pattern).sub(self._template, text, int(not self.replace_all))

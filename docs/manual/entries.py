"""One object's entry in the API reference, in reStructuredText, from the live object."""

import contextlib
import enum
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator

import sporeling as ms

# The name under which each class, by its id, is described in full.
Homes = dict[int, str]
ANYTHING = "(*args, **kwargs)"


def prose(text: str) -> str:
    """Escape a docstring's text, in which only backticks are markup."""
    parts = re.split(r"`([^`]+)`", " ".join(text.split()))
    parts[::2] = [re.sub(r"([^\w ]|_)", r"\\\1", part) for part in parts[::2]]
    parts[1::2] = [rf"\ ``{part.strip()}``\ " for part in parts[1::2]]
    return "".join(parts).removeprefix(r"\ ").removesuffix(r"\ ")


def code(language: str, text: str) -> str:
    return f".. code-block:: {language}\n\n{textwrap.indent(textwrap.dedent(text), '   ')}"


def paragraph(text: str) -> str:
    if example := re.search(r"^ *>>>", text, re.MULTILINE):
        return f"{paragraph(text[: example.start()])}\n\n{code('pycon', text[example.start() :])}"
    before, *items = re.split(r"^- ", text, flags=re.MULTILINE)
    if indented := re.search(r"^ ", before, re.MULTILINE):
        return f"{prose(text[: indented.start()])}\n\n{code('text', text[indented.start() :])}"
    return "\n\n".join([prose(before), *(f"- {prose(item)}" for item in items)])


def body(thing: object) -> str:
    return "\n\n".join(map(paragraph, re.split(r"\n\s*\n", inspect.getdoc(thing) or "")))


class Spelled(str):
    """A default value, which a signature shows as it would be typed."""

    __repr__ = str.__str__


def spelled(default: object) -> object:
    if isinstance(default, type(ms.float32)):
        names = [name for name in dir(ms.dtype) if getattr(ms.dtype, name) is default]
        return Spelled(f"ms.{min(names, key=lambda name: name != str(default).lower())}")
    if isinstance(default, enum.Enum):
        return Spelled(f"{type(default).__name__}.{default.name}")
    if "<" in repr(default) and default is not inspect.Parameter.empty:
        return Spelled(getattr(default, "__name__", "...").replace("<lambda>", "..."))
    return default


def parameters(function: object) -> str:
    """Return the parameters in brackets, without their types, or nothing if none are recorded."""
    with contextlib.suppress(TypeError, ValueError):
        found = inspect.signature(function).parameters.values()
        plain = [p.replace(annotation=p.empty, default=spelled(p.default)) for p in found]
        return str(inspect.Signature([p for p in plain if p.name != "self"]))
    return ""


def call_of(cls: type) -> str:
    """Return the parameters with which an operator, a layer or a transform is called."""
    if issubclass(cls, ms.nn.Cell):
        return parameters(cls.construct)
    if any("__call__" in vars(base) for base in cls.__mro__):
        with contextlib.suppress(TypeError):
            return parameters(object.__new__(cls))
    return ""


def is_ours(thing: object) -> bool:
    """Tell our classes from those that a module imports, such as `Path`."""
    return not inspect.isclass(thing) or thing.__module__.startswith("sporeling")


def is_refused(thing: object) -> bool:
    return (inspect.getdoc(thing) or "").startswith("Not provided")


def links(names: Iterable[str]) -> str:
    return ", ".join(f":py:obj:`~{name}`" for name in names) + "\n"


def directive(kind: str, heading: str, *blocks: str) -> str:
    return f".. py:{kind}:: {heading}\n\n" + textwrap.indent("\n\n".join(blocks), "   ") + "\n"


def described_bases(cls: type, homes: Homes) -> list[type]:
    return [base for base in cls.__mro__[1:] if id(base) in homes]


def members(cls: type, homes: Homes) -> Iterator[tuple[str, str]]:
    """Yield the name and entry of each member, unless a base class's entry says the same."""
    inherited = {each for base in described_bases(cls, homes) for each in base.__mro__}
    own = [base for base in cls.__mro__ if base not in inherited and is_ours(base)]
    names = {name for base in own for name in vars(base) if not name.startswith("_")}
    for name in sorted(names, key=str.lower):
        member = getattr(cls, name, None)
        if any(body(vars(base)[name]) == body(member) for base in inherited if name in vars(base)):
            continue
        if isinstance(member, enum.Enum) or (isinstance(member, str) and name.isupper()):
            yield name, directive("attribute", name)
        elif inspect.isdatadescriptor(member):
            yield name, directive("property", name, body(member))
        elif callable(member) and not is_refused(member):
            yield name, directive("method", name + parameters(member), body(member))


def entry(name: str, thing: object, homes: Homes) -> str:
    if not inspect.isclass(thing):
        return directive("function", name + parameters(thing), body(thing))
    # A `__new__` that takes anything hides the parameters of `__init__`.
    constructor = thing.__init__ if parameters(thing) == ANYTHING else thing
    heading = name + ("" if issubclass(thing, enum.Enum) else parameters(constructor))
    if homes[id(thing)] != name:
        return directive("class", heading, f"The same as :py:class:`{homes[id(thing)]}`.")
    notes = [f"Base: :py:class:`{homes[id(base)]}`." for base in described_bases(thing, homes)[:1]]
    if (call := call_of(thing)) not in ("", ANYTHING):
        notes.insert(0, f"Called with ``{call}``.")
    inner = dict(members(thing, homes))
    index = links(f"{name}.{member}" for member in inner) if len(inner) > 10 else ""
    return directive("class", heading, " ".join(notes), body(thing), index, *inner.values())

"""Reads `paths.txt`: the modules and names of MindSpore that no other rule gives."""

import fnmatch
import functools
import os
from typing import NamedTuple

TABLE = os.path.join(os.path.dirname(__file__), "paths.txt")
# What a name is, in place of the public module that has it too
OPERATOR, CALLABLE, VALUE = KINDS = "<operator>", "<callable>", "<value>"


class Module(NamedTuple):
    """Maps the names of a module, and patterns of them, to a public module or one of `KINDS`."""

    names: dict[str, tuple[str, str]]
    patterns: dict[str, tuple[str, str]]

    def find(self, name: str) -> tuple[str, str] | None:
        """Return where `name` is found or what it is, and its name there if that is another."""
        matches = (
            at for pattern, at in self.patterns.items() if fnmatch.fnmatchcase(name, pattern)
        )
        return self.names.get(name) or next(matches, None)


@functools.cache
def modules() -> dict[str, Module]:
    """Map each listed path below `mindspore`, which is itself '.', to its names."""
    table: dict[str, Module] = {}
    with open(TABLE) as file:
        for line in file:
            if line[0] not in "# \n":
                module = table.setdefault(line.strip(), Module({}, {}))
            elif line[0] == " ":
                source, *names = line.split()
                for name, _, other in (entry.partition("=") for entry in names):
                    (module.patterns if "*" in name else module.names)[name] = source, other
    return table

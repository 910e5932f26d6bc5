"""Shorthand for the spellings of an op that takes the same arguments in each of them."""


def spelled(names, arguments="x"):
    """One call for each of `names`: 'Add' is a primitive, '.add' a method, 'ops.add' a function."""
    first, _, rest = arguments.partition(", ")

    def call(name):
        if name.startswith("."):
            return f"{first}{name}({rest})"
        return f"{name}({arguments})" if "." in name else f"P.{name}()({arguments})"

    return [call(name) for name in names.split()]


def everywhere(name, primitive="", arguments="x", more=""):
    """The calls of `name` in `ops`, in `mint` and as a method, of `primitive`, and of `more`."""
    return spelled(f"ops.{name} mint.{name} .{name} {primitive} {more}", arguments)

"""How an export says that it cannot be right."""

import traceback

from sporeling.notebook._watching import _PACKAGE, Origin


class Inexpressible(ValueError, RuntimeError):
    """The file would not do what the network does."""

    def __init__(self, reason: str, origin: Origin | None = None) -> None:
        super().__init__(f"For 'export', {reason}." + (f"\n{origin}" if origin else ""))


class Unsupported(NotImplementedError):
    """The format has no operator for a call."""

    def __init__(self, op: str, form: str, origin: Origin | None) -> None:
        reason = f"For 'export', {form} has no form of the operator '{op}' as it is used here."
        super().__init__(reason + (f"\n{origin}" if origin else ""))
        self.op = op


def origin_of(error: BaseException) -> Origin | None:
    """Return the innermost line outside Sporeling that an error passed."""
    frames = traceback.extract_tb(error.__traceback__)
    last = next((f for f in reversed(frames) if not f.filename.startswith(_PACKAGE)), None)
    return last and Origin(last.filename, last.lineno or 0, (), ())

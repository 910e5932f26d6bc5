"""Counts MindSpore's public names that are provided, refused and lacking, and compares signatures.

A signature agrees if every call that MindSpore's allows binds to ours in the same way.
"""

import pkgutil
import textwrap
from inspect import Parameter

import questions
from explanations import Difference
from optable.checks import RUNTIME
from sporeling._facade._refused import _Refusal

NAMESPACES = """
    . Tensor ops nn nn.Cell mint mint.nn mint.nn.functional mint.linalg mint.special
    mint.optim numpy amp common.initializer experimental.optim experimental.optim.lr_scheduler
    train train.Model communication mindrecord dataset dataset.Dataset dataset.text
    dataset.dataloader dataset.transforms dataset.vision dataset.audio
""".split()
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def mismatches(ours, theirs):
    kinds = [kind for _, kind, _ in ours]
    by_position = [parameter for parameter in ours if parameter[1] in POSITIONAL]
    by_name = {parameter[0]: parameter for parameter in ours if parameter[1] not in VARIADIC}

    def is_alias(name):
        """Whether ours takes `name` as a second keyword for one of its positional parameters."""
        return name in by_name and by_name[name][1] is Parameter.KEYWORD_ONLY

    for position, (name, kind, default) in enumerate(theirs):
        if kind in VARIADIC:
            continue
        found = by_name.get(name)
        if kind in POSITIONAL and position < len(by_position):
            found = by_position[position]
            if found[0] != name and kind is not Parameter.POSITIONAL_ONLY and not is_alias(name):
                yield f"'{name}' is '{found[0]}' here"
                continue
        elif kind in POSITIONAL and Parameter.VAR_POSITIONAL not in kinds:
            yield f"'{name}' is not taken by position"
            continue
        if found is None and Parameter.VAR_KEYWORD not in kinds:
            yield f"'{name}' is missing"
        elif found and default not in (questions.REQUIRED, found[2]):
            yield f"'{name}' defaults to {found[2]!r} here, and to {default!r} in MindSpore"


def differences(peer, verbose=False):
    print(f"\n{'Namespace':42} Provided  Refused  Lacking")
    for path in (path.strip(".") for path in NAMESPACES):
        theirs = peer.ask(questions.public_names, path)
        ours = questions.public_names(RUNTIME, path, list(theirs))
        owner = pkgutil.resolve_name(f"sporeling.{path}".rstrip("."))
        refused = {name for name in ours if isinstance(getattr(owner, name), _Refusal)}
        provided = ours.keys() - refused
        lacking = sorted(theirs.keys() - provided - refused)
        print(f"{path or 'mindspore':42} {len(provided):8} {len(refused):8} {len(lacking):8}")
        if verbose and lacking:
            print(textwrap.indent(textwrap.fill(" ".join(lacking), 96), "    "))
        for name in sorted(provided):
            for overload in theirs[name] if ours[name] else []:
                if faults := min((list(mismatches(own, overload)) for own in ours[name]), key=len):
                    subject = f"{path or 'ms'}.{name}"
                    yield Difference("signature", subject, None, "; ".join(faults))

"""The errors and statuses that MindRecord's programs name."""

import enum


class MSRStatus(enum.Enum):
    """What the calls of MindSpore 1.x returned. Now a failure raises."""

    SUCCESS = 0
    FAILED = 1


SUCCESS, FAILED = MSRStatus.SUCCESS, MSRStatus.FAILED


class MindRecordException(Exception):
    """The base of the errors for a writer's arguments."""


class ParamTypeError(MindRecordException, TypeError):
    """An argument has the wrong type."""


class ParamValueError(MindRecordException, ValueError):
    """An argument has a wrong value."""


class MRMInvalidSchemaError(MindRecordException, ValueError):
    """A schema has a name, a type or a shape that the format lacks."""


class MRMDefineIndexError(MindRecordException, ValueError):
    """A field cannot be in the index."""

"""Writing and reading MindRecord files. `dataset.MindDataset` makes a pipeline of them."""

from sporeling.mindrecord._outcomes import (
    FAILED, SUCCESS, MRMDefineIndexError, MRMInvalidSchemaError, MindRecordException,
    ParamTypeError, ParamValueError,
)  # fmt: skip
from sporeling.mindrecord.filereader import FileReader, MindPage
from sporeling.mindrecord.filewriter import FileWriter

__all__ = [
    "FAILED", "SUCCESS", "FileReader", "FileWriter", "MRMDefineIndexError", "MRMInvalidSchemaError",
    "MindPage", "MindRecordException", "ParamTypeError", "ParamValueError",
]  # fmt: skip

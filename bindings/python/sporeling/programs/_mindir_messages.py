"""The protobuf messages of MindIR, as far as they are written."""

import functools
from typing import Any

from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.parallel._protobuf import message_classes
from sporeling.programs._writer import bytes_of

# The classes are made at run time, so their fields are unknown to type checkers.
Message = Any

# A dtype's number in a tensor, and as an operator's input
_NUMBERS = {
    "bool_": (9, 30), "int8": (3, 32), "int16": (5, 33), "int32": (6, 34), "int64": (7, 35),
    "uint8": (2, 37), "uint16": (4, 38), "uint32": (12, 39), "uint64": (13, 40),
    "float16": (10, 42), "float32": (1, 43), "float64": (11, 44), "bfloat16": (16, 45),
    "complex64": (14, 51), "complex128": (15, 52),
}  # fmt: skip
DATA_TYPES = {getattr(mstype, name): pair[0] for name, pair in _NUMBERS.items()}
TYPE_IDS = {getattr(mstype, name): pair[1] for name, pair in _NUMBERS.items()}
# An attribute's type, its field, and the field when it is in a tuple
_SCALARS = {bool: (9, "i", "ints"), int: (7, "i", "ints"), float: (1, "f", "floats")}
_STRING, _TENSOR, _TUPLE, _NONE, MONAD = 8, 19, 20, 25, 23


@functools.cache
def messages() -> dict[str, type[Message]]:
    """Return the classes by name."""
    schema = {
        "Model": """
            1 optional string ir_version, 2 optional string producer_name,
            5 optional string model_version, 7 optional Graph graph, 8 repeated Graph functions,
            10 optional bool little_endian, 12 repeated Primitive primitives,
            13 optional int64 mind_ir_version""",
        "Graph": """
            1 repeated Node node, 2 optional string name, 3 repeated Tensor parameter,
            5 repeated ValueInfo input, 6 repeated ValueInfo output""",
        "Node": """
            1 repeated string input, 2 repeated string output, 4 optional string op_type,
            5 repeated Attribute attribute""",
        "Primitive": """
            1 optional string name, 2 optional string op_type, 3 repeated Attribute attribute""",
        "ValueInfo": "1 optional string name, 2 repeated Tensor tensor",
        "Tensor": """
            1 repeated int64 dims, 2 optional int32 data_type, 7 optional string name,
            9 optional bytes raw_data, 12 optional External external_data,
            13 optional string ref_key""",
        "External": "1 optional string location, 2 optional int64 offset, 3 optional int64 length",
        "Attribute": """
            1 optional string name, 2 optional float f, 3 optional int64 i, 5 optional bytes s,
            8 repeated float floats, 10 repeated int64 ints, 12 repeated Tensor tensors,
            15 optional string ref_attr_name, 16 optional int32 type,
            17 repeated Attribute values""",
    }
    return message_classes(**{name: fields.split(",") for name, fields in schema.items()})


def set_value(attribute: Message, value: object, is_member: bool = False) -> None:
    """Make an attribute hold a number, a string, a tensor, None, or a tuple of numbers."""
    if isinstance(value, Tensor):
        attribute.type = _TENSOR
        raw_data, data_type = bytes(bytes_of(value)), DATA_TYPES[value.dtype]
        attribute.tensors.add(dims=value.shape, data_type=data_type, raw_data=raw_data)
    elif isinstance(value, tuple | list):
        attribute.type = _TUPLE
        for member in value:
            set_value(attribute.values.add(), member, True)
    elif isinstance(value, str):
        attribute.type, attribute.s = _STRING, value.encode()
    elif value is None:
        attribute.type = _NONE
    else:
        # A number that varies raises here.
        number = value if type(value) in _SCALARS else int(value)  # type: ignore[call-overload]
        attribute.type, field, fields = _SCALARS[type(number)]
        number = int(number) if isinstance(number, bool) else number
        if is_member:
            getattr(attribute, fields).append(number)
        else:
            setattr(attribute, field, number)

"""Protobuf message classes, built at run time so that no generated code pins a version."""

from typing import Any

from sporeling._extras import require


def message_classes(**schema: list[str]) -> dict[str, Any]:
    """Return a class for each message, whose fields read like '1 repeated int64 dims'."""
    descriptors = require("google.protobuf.descriptor_pb2", "checkpoint")
    file = descriptors.FileDescriptorProto(name="schema.proto", syntax="proto2")
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        for number, label, kind, name in map(str.split, fields):
            message.field.add(
                name=name,
                number=int(number),
                label=f"LABEL_{label.upper()}",
                type="TYPE_MESSAGE" if kind in schema else f"TYPE_{kind.upper()}",
                type_name=kind if kind in schema else None,
            )
    return require("google.protobuf.message_factory", "checkpoint").GetMessages([file])

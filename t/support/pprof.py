"""Profiles made up for a test, and what the memtrack command reports of them."""

import gzip
import json
from dataclasses import dataclass

from .tool import memtrack

HEAP_TYPES = (("alloc_objects", "count"), ("alloc_space", "bytes"),
              ("inuse_objects", "count"), ("inuse_space", "bytes"))
LOAD_ADDRESS = 0x7F0000000000


@dataclass(frozen=True)
class Frame:
    function: str = ""
    file: str = ""
    line: int = 0
    binary: str = "/nowhere/mod_shop.so"
    build_id: str = "0123"
    offset: int = 0x1000


def _varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def message(*fields):
    """Protocol buffers, from pairs of a field's number and an integer or bytes."""
    return b"".join(_varint(number << 3) + _varint(value) if isinstance(value, int)
                    else _varint(number << 3 | 2) + _varint(len(value)) + value
                    for number, value in fields)


def encode(*samples, types=HEAP_TYPES):
    """A gzipped profile of samples (frames innermost first, values, labels)."""
    texts, frames, fields = {"": 0}, {}, []

    def text(value):
        return texts.setdefault(value, len(texts))

    fields += [(1, message((1, text(name)), (2, text(unit)))) for name, unit in types]
    for stack, values, labels in samples:
        fields.append((2, message(
            *((1, frames.setdefault(frame, len(frames) + 1)) for frame in stack),
            *((2, value) for value in values),
            *((3, message((1, text(key)), (2, text(value)))) for key, value in labels.items()))))
    for frame, number in frames.items():
        fields += [
            (3, message((1, number), (2, LOAD_ADDRESS), (3, 2 * LOAD_ADDRESS),
                        (5, text(frame.binary)), (6, text(frame.build_id)))),
            (4, message((1, number), (2, number), (3, LOAD_ADDRESS + frame.offset),
                        (4, message((1, number), (2, frame.line))))),
            (5, message((1, number), (2, text(frame.function)), (4, text(frame.file))))]
    fields += [(6, value.encode(errors="surrogateescape")) for value in texts]
    return gzip.compress(message(*fields))


def report(*arguments, command="report"):
    return json.loads(memtrack(command, "--json", *arguments).stdout)


def column(rows, field="retained_bytes"):
    """{name: figure}, in the rows' order."""
    return {row["name"]: row[field] for row in rows}

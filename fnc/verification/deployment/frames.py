"""The frames of the serial link. templates/firmware/link.c has the board's end.

A frame is its kind (1 byte), a count of cases (1), a number (2), the model's hash (4), any 32-bit
words, and a CRC-32 of all that. It is little-endian, and framed by SLIP (RFC 1055).
"""

import struct
from dataclasses import dataclass
from enum import IntEnum
from zlib import crc32

END = b"\xc0"
_ESCAPE = b"\xdb"
_ESCAPED = {END: b"\xdb\xdc", _ESCAPE: b"\xdb\xdd"}
_HEAD = struct.Struct("<BBHI")
_CHECKSUM = struct.Struct("<I")

ANSWER = 0x80  # set in the kind of whatever the board sends, so that an echo is no answer
OVERHEAD = _HEAD.size + _CHECKSUM.size + 2 * len(END)


class Kind(IntEnum):
    START = 1  # reset the controller's state
    RUN = 2  # cases go out; each result comes back with its cycles
    STACK = 3  # the deepest that the stack has been
    BOOTED = 4  # the rest come only from the board
    OTHER_MODEL = 5
    NOT_STARTED = 6


@dataclass(frozen=True)
class Frame:
    kind: int
    count: int
    number: int
    model: int
    words: bytes = b""


def encode(frame: Frame) -> bytes:
    body = _HEAD.pack(frame.kind, frame.count, frame.number, frame.model) + frame.words
    body += _CHECKSUM.pack(crc32(body))
    return END + body.replace(_ESCAPE, _ESCAPED[_ESCAPE]).replace(END, _ESCAPED[END]) + END


def decode(between_ends: bytes) -> Frame | None:
    """None if it is damaged."""
    if between_ends.count(_ESCAPE) != sum(map(between_ends.count, _ESCAPED.values())):
        return None
    whole = between_ends.replace(_ESCAPED[END], END).replace(_ESCAPED[_ESCAPE], _ESCAPE)
    body, checksum = whole[: -_CHECKSUM.size], whole[-_CHECKSUM.size :]
    if len(body) < _HEAD.size or checksum != _CHECKSUM.pack(crc32(body)):
        return None
    kind, count, number, model = _HEAD.unpack_from(body)
    return Frame(kind, count, number, model, body[_HEAD.size :])

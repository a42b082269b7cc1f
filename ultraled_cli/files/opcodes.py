"""DNG opcode lists (DNG 1.7, chapter 7), which are big-endian in every file."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ultraled_cli.errors import UltraledError


class Code(IntEnum):
    WarpRectilinear = 1
    WarpFisheye = 2
    FixVignetteRadial = 3
    FixBadPixelsConstant = 4
    FixBadPixelsList = 5
    TrimBounds = 6
    MapTable = 7
    MapPolynomial = 8
    GainMap = 9
    DeltaPerRow = 10
    DeltaPerColumn = 11
    ScalePerRow = 12
    ScalePerColumn = 13
    WarpRectilinear2 = 14


WARPS = (Code.WarpRectilinear, Code.WarpFisheye, Code.WarpRectilinear2)
SHADINGS = (Code.FixVignetteRadial, Code.GainMap)


class Opcode(NamedTuple):
    code: int
    version: int
    flags: int
    body: bytes

    @property
    def is_optional(self) -> bool:
        return bool(self.flags & 1)


def parse(data: bytes) -> list[Opcode]:
    found, position = [], 4
    for _ in range(struct.unpack_from(">I", data)[0] if data else 0):
        code, version, flags, size = struct.unpack_from(">4I", data, position)
        found.append(Opcode(code, version, flags, data[position + 16 : position + 16 + size]))
        position += 16 + size
    return found


def pack(opcodes: Sequence[Opcode]) -> bytes:
    return struct.pack(">I", len(opcodes)) + b"".join(
        struct.pack(">4I", code, version, flags, len(body)) + body
        for code, version, flags, body in opcodes
    )


def unsupported(opcode: Opcode) -> UltraledError:
    name = next((code.name for code in Code if code == opcode.code), f"number {opcode.code}")
    return UltraledError(
        f"needs the DNG opcode {name}, which isn't supported as this file uses it; "
        "convert it to a linear DNG with Adobe DNG Converter"
    )

"""Reading WebP."""

import struct

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.read.photos.decoded import (
    ANIMATION,
    Decoded,
    check_tail,
    metadata_of,
    pixels_and_info,
    profile_of,
)

FIRST_CHUNK = 12


def read_webp(data: bytes) -> Decoded:
    at, kind, frames = FIRST_CHUNK, b"", 0
    while (
        any(data[at : at + 8]) and at + 8 <= len(data) and not kind.startswith((b"VP8 ", b"VP8L"))
    ):
        kind, size = struct.unpack_from("<4sI", data, at)
        at += 8 + size + size % 2
        frames += kind == b"ANMF"
    if frames > 1:
        raise UltraledError(ANIMATION)
    check_tail(data[:at])
    pixels, info = pixels_and_info(data)
    return Decoded(pixels, profile_of(info), metadata_of(info, [info.get("xmp") or b""]))

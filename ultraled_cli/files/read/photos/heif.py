"""Reading HEIC and AVIF, which are two codecs in one container (ISO 23008-12)."""

import io
import struct
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image

from ultraled_cli.errors import UltraledError
from ultraled_cli.files import colour_codes
from ultraled_cli.files.containers import boxes
from ultraled_cli.files.kinds import check_size
from ultraled_cli.files.read.photos.decoded import (
    ANIMATION,
    Decoded,
    at_full_range,
    check_tail,
    divide_by_alpha,
    metadata_of,
    zeros_at_end,
)
from ultraled_cli.files.read.photos.gain_map import APPLE_MAP, without_gain_map
from ultraled_cli.frames import Array

HEIC_BRANDS = {b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1"}
AVIF_BRANDS = {b"avif", b"avis"}
GAIN_MAP_BRAND = b"tmap"
TWELVE_BIT = 0x20


def brands(data: bytes) -> set[bytes]:
    """The formats that an ISO media file says it follows."""
    listed = data[8 : min(int.from_bytes(data[:4]), 256)] if data[4:8] == b"ftyp" else b""
    return {listed[at : at + 4] for at in range(0, len(listed), 4)}


def read_heic(data: bytes) -> Decoded:
    import pillow_heif

    image = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    check_size(*image.size[::-1])
    info = image.info
    _check_tail(data, info)
    profile = _profile(_properties(data), info)
    pixels = np.atleast_3d(np.array(image))[:, : image.size[0]]
    if image.premultiplied_alpha:
        divide_by_alpha(pixels, pixels.shape[2] - 1)
    # libheif has already turned the pixels.
    metadata = replace(metadata_of(info, [info.get("xmp") or b""]), orientation=1)
    return _noting_gain_map(Decoded(pixels, profile, metadata), data)


def read_avif(data: bytes) -> Decoded:
    """Pillow reads the tags, and restates the container's turn in EXIF, but has only 8 bits."""
    properties = _properties(data)
    check_size(*struct.unpack_from(">4xII", properties.get(b"ispe", bytes(12)))[::-1])
    with Image.open(io.BytesIO(data), formats=["AVIF"]) as image:
        check_size(image.height, image.width)
        if getattr(image, "is_animated", False):
            raise UltraledError(ANIMATION)
        info: dict[Any, Any] = image.info
    _check_tail(data, info)
    profile = _profile(properties, info)
    pixels = np.atleast_3d(imagecodecs.avif_decode(data, 0))
    if pixels.dtype != np.uint8:
        # A grid of tiles has no coding of its own.
        is_twelve = (
            properties[b"av1C"][2] & TWELVE_BIT
            if b"av1C" in properties
            else properties[b"pixi"][5] == 12
        )
        pixels = at_full_range(pixels, 12 if is_twelve else 10)
    if b"clap" in properties:
        pixels = _aperture(pixels, properties[b"clap"])
    metadata = metadata_of(info, [info.get("xmp") or b""])
    return _noting_gain_map(Decoded(pixels, profile, metadata), data)


def _noting_gain_map(decoded: Decoded, data: bytes) -> Decoded:
    has_map = GAIN_MAP_BRAND in brands(data) or APPLE_MAP in data
    return without_gain_map(decoded) if has_map else decoded


def _check_tail(data: bytes, info: dict[str, Any]) -> None:
    """Tags may come after the pixels, and end in zeros of their own."""
    own = max(zeros_at_end(info.get(name) or b"") for name in ("exif", "xmp"))
    for kind, part in boxes(data):
        if kind == b"mdat":
            check_tail(data[part], own)


def _profile(properties: dict[bytes, bytes], info: dict[str, Any]) -> bytes | None:
    """An ICC profile outranks the codes, unless they say that the picture is HDR."""
    if b"nclx" not in properties:
        return info.get("icc_profile")
    primaries, transfer = struct.unpack_from(">HH", properties[b"nclx"], 4)
    if info.get("icc_profile") and transfer not in colour_codes.HDR_CURVES:
        return info["icc_profile"]
    return colour_codes.profile(primaries, transfer)


def _aperture(pixels: Array, box: bytes) -> Array:
    """The part to be shown: its size, and its centre's offset from the picture's, as fractions."""
    parts = struct.unpack_from(">8i", box)
    width, height, across, down = (
        top / bottom for top, bottom in zip(parts[::2], parts[1::2], strict=True)
    )
    top = max(round((pixels.shape[0] - height) / 2 + down), 0)
    left = max(round((pixels.shape[1] - width) / 2 + across), 0)
    return pixels[top : top + round(height), left : left + round(width)]


def _properties(data: bytes) -> dict[bytes, bytes]:
    """Those of the main picture, by type; a colour box goes by the kind of colour that it holds."""
    top = dict(boxes(data))
    if b"meta" not in top:  # A sequence, with no still picture.
        raise UltraledError(ANIMATION) if b"moov" in top else LookupError
    meta = dict(boxes(data, slice(top[b"meta"].start + 4, top[b"meta"].stop)))
    lists = dict(boxes(data, meta[b"iprp"]))
    listed = [(kind, data[part]) for kind, part in boxes(data, lists[b"ipco"])]
    main = int.from_bytes(data[meta[b"pitm"]][4:])
    own = (listed[index - 1] for index in _indices(data[lists[b"ipma"]], main) if index)
    return {box[:4] if kind == b"colr" else kind: box for kind, box in own}


def _indices(table: bytes, item: int) -> list[int]:
    """An item's entries in the `ipma` box. The top bit of each only marks it as essential."""
    name_bytes, index_bytes = 4 if table[0] else 2, 1 + table[3] % 2
    at = 8
    while True:
        start = at + name_bytes + 1
        end = start + table[start - 1] * index_bytes
        if int.from_bytes(table[at : at + name_bytes]) == item:
            entries = (table[i : i + index_bytes] for i in range(start, end, index_bytes))
            return [int.from_bytes(entry) % 2 ** (8 * index_bytes - 1) for entry in entries]
        at = end

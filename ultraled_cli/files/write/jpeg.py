"""Writing JPEG, and Ultra HDR: a JPEG with a gain map that HDR screens apply."""

import struct
from typing import BinaryIO

import imagecodecs
import numpy as np

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.write import stamp
from ultraled_cli.frames import Array
from ultraled_cli.pictures import HDR_STOPS, Picture

APP1, APP2 = 0xE1, 0xE2
MAX_SIDE_PX, MAX_SEGMENT_BYTES = 65500, 65500
XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
GAIN_MAP_NAMESPACE = (
    'rdf:about="" xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"'
)
JFIF_END = 20


def _segment(marker: int, data: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def _encoded(pixels: Array, quality: int) -> bytes:
    if max(pixels.shape) > MAX_SIDE_PX:
        raise UltraledError(f"JPEG holds at most {MAX_SIDE_PX} pixels a side; use --format tiff")
    grey = pixels.ndim == 2 or pixels.shape[2] == 1
    pixels = np.ascontiguousarray(pixels.reshape(pixels.shape[:2]) if grey else pixels)
    return bytes(imagecodecs.jpeg8_encode(pixels, quality, subsampling=None if grey else "444"))


def _metadata(picture: Picture, xmp: bytes) -> bytes:
    exif = stamp.exif_block(picture)
    if len(exif) > MAX_SEGMENT_BYTES:
        raise UltraledError("its EXIF is too large for a JPEG; use --format tiff or png")
    icc = picture.icc or b""
    parts = [
        icc[start : start + MAX_SEGMENT_BYTES] for start in range(0, len(icc), MAX_SEGMENT_BYTES)
    ]
    return b"".join(
        [_segment(APP1, b"Exif\0\0" + exif), _segment(APP1, XMP_PREFIX + xmp)]
        + [
            _segment(APP2, b"ICC_PROFILE\0" + bytes((n, len(parts))) + part)
            for n, part in enumerate(parts, 1)
        ]
    )


def write_jpeg(file: BinaryIO, picture: Picture, quality: int) -> None:
    image = _encoded(picture.pixels, quality)
    file.writelines([image[:JFIF_END], _metadata(picture, stamp.xmp(picture)), image[JFIF_END:]])


def write_ultrahdr(file: BinaryIO, picture: Picture, quality: int) -> None:
    """Android's Ultra HDR 1.0. Ordinary screens show exactly what `write_jpeg` would write.

    libultrahdr's binding takes only the HDR picture, and would tone-map its own ordinary one.
    """
    assert picture.hdr_gain is not None
    gains = _encoded(picture.hdr_gain, 90)
    description = (
        f'<rdf:Description {GAIN_MAP_NAMESPACE} hdrgm:GainMapMin="0" hdrgm:GainMapMax="{HDR_STOPS}" '
        f'hdrgm:Gamma="1" hdrgm:OffsetSDR="0" hdrgm:OffsetHDR="0" hdrgm:HDRCapacityMin="0" '
        f'hdrgm:HDRCapacityMax="{HDR_STOPS}" hdrgm:BaseRenditionIsHDR="False"/>'
    )
    gains = (
        gains[:JFIF_END]
        + _segment(APP1, XMP_PREFIX + stamp.xmp_packet(description))
        + gains[JFIF_END:]
    )
    item = '<rdf:li rdf:parseType="Resource"><Container:Item Item:Mime="image/jpeg" {}/></rdf:li>'
    container = (
        f'<rdf:Description {GAIN_MAP_NAMESPACE} xmlns:Container="http://ns.google.com/photos/1.0/container/" '
        'xmlns:Item="http://ns.google.com/photos/1.0/container/item/"><Container:Directory><rdf:Seq>'
        + item.format('Item:Semantic="Primary"')
        + item.format(f'Item:Semantic="GainMap" Item:Length="{len(gains)}"')
        + "</rdf:Seq></Container:Directory></rdf:Description>"
    )
    image = _encoded(picture.pixels, quality)
    head = image[:JFIF_END] + _metadata(
        picture, stamp.xmp_packet(container, stamp.settings_description(picture))
    )
    total = len(head) + len(_picture_index(0, 0, 0)) + len(image) - JFIF_END
    file.writelines(
        [head, _picture_index(total, len(gains), total - len(head) - 8), image[JFIF_END:], gains]
    )


def _picture_index(first_bytes: int, second_bytes: int, second_offset: int) -> bytes:
    """The Multi-Picture Format segment (CIPA DC-007) that lists both images."""
    directory = struct.pack(
        ">2sHIH HHI4s HHII HHII I",
        b"MM",
        42,
        8,
        3,
        0xB000,
        7,
        4,
        b"0100",
        0xB001,
        4,
        1,
        2,
        0xB002,
        7,
        32,
        50,
        0,
    )
    entries = struct.pack(">III4x III4x", 0x030000, first_bytes, 0, 0, second_bytes, second_offset)
    return _segment(APP2, b"MPF\0" + directory + entries)

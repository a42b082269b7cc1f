"""Writing JPEG, and Ultra HDR 1.0: a JPEG with a gain map that HDR screens apply.

libultrahdr's binding takes only the HDR picture, and would tone-map its own ordinary one.
"""

import hashlib
import io
import struct
from itertools import accumulate
from typing import Any, BinaryIO

import cv2
import imageio.v3 as iio

from ultraled_cli.errors import UltraledError
from ultraled_cli.files import exif, xmp
from ultraled_cli.files.containers import APP1, APP2, EXIF_PREFIX, EXTENDED_XMP_PREFIX
from ultraled_cli.files.write import stamp
from ultraled_cli.frames import Array
from ultraled_cli.metadata import Tags
from ultraled_cli.pictures import HdrScale, Picture

MAX_SIDE_PX, MAX_SEGMENT_BYTES = 65500, 65400
GAIN_MAP_QUALITY = 90
GAIN_MAP_NAMESPACE = f'rdf:about="" xmlns:hdrgm="{xmp.NAMESPACES["hdrgm"]}" hdrgm:Version="1.0"'
INDEX_PREFIX = b"MPF\0"
INDEX_VERSION, INDEX_COUNT, INDEX_ENTRIES, PRIMARY_IMAGE = 0xB000, 0xB001, 0xB002, 0x030000


def write_jpeg(file: BinaryIO, picture: Picture, quality: int) -> None:
    """Ordinary screens show the same with or without a gain map."""
    tags = stamp.exif_block(picture)
    if len(tags) > MAX_SEGMENT_BYTES:
        raise UltraledError("its EXIF is too large for a JPEG; use --format tiff or png")
    gains = b"" if picture.hdr_gain is None else _gain_map(picture.hdr_gain, picture.hdr_scale)
    packet, extension = _split_xmp(picture, _container(gains) if gains else "")
    index = _picture_index(0, 0, 0) if gains else b""
    _encode(
        file,
        picture.pixels,
        quality,
        exif=EXIF_PREFIX + tags,
        xmp=packet,
        icc_profile=picture.icc,
        dpi=stamp.dpi(picture),
        extra=index + extension,
    )
    if gains:
        size = file.seek(0, io.SEEK_END)
        file.write(gains)
        file.seek(0)
        start = file.seek(file.read(2 * MAX_SEGMENT_BYTES).index(index))
        # Offsets count from after the segment's marker, length and prefix.
        file.write(_picture_index(size, len(gains), size - start - 8))


def _encode(file: BinaryIO, pixels: Array, quality: int, **tags: Any) -> None:
    if max(pixels.shape) > MAX_SIDE_PX:
        raise UltraledError(f"JPEG holds at most {MAX_SIDE_PX} pixels a side; use --format tiff")
    if pixels.shape[2:] == (3,):
        # Pillow keeps four bytes a pixel, and would take five times as long to pad them itself.
        pixels, mode = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), "RGBX"
    else:
        pixels, mode = pixels.reshape(pixels.shape[:2]), "L"
    tags |= {"quality": quality, "subsampling": "4:4:4"}
    iio.imwrite(file, pixels, plugin="pillow", extension=".jpg", mode=mode, **tags)


def _segment(marker: int, data: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def _split_xmp(picture: Picture, container: str) -> tuple[bytes, bytes]:
    """The standard packet, and Extended XMP's segments for the largest properties if need be."""
    own = stamp.settings_description(picture) + container
    properties = stamp.properties(picture)
    whole = xmp.packet(own, xmp.descriptions(properties))
    if len(whole) <= MAX_SEGMENT_BYTES:
        return whole, b""
    properties.sort(key=lambda each: len(each.xml))
    room = MAX_SEGMENT_BYTES - len(xmp.packet(own, _extension_note(32 * "0")))
    sizes = accumulate(len(xmp.descriptions([each]).encode()) for each in properties)
    count = sum(size <= room for size in sizes)
    rest = xmp.document(xmp.descriptions(properties[count:])).encode()
    name = hashlib.md5(rest, usedforsecurity=False).hexdigest().upper()
    head = EXTENDED_XMP_PREFIX + name.encode() + len(rest).to_bytes(4)
    segments = b"".join(
        _segment(APP1, head + start.to_bytes(4) + rest[start : start + MAX_SEGMENT_BYTES])
        for start in range(0, len(rest), MAX_SEGMENT_BYTES)
    )
    return xmp.packet(own, _extension_note(name), xmp.descriptions(properties[:count])), segments


def _extension_note(name: str) -> str:
    return xmp.descriptions([xmp.make("xmpNote:HasExtendedXMP", name)])


def _gain_map(values: Array, scale: HdrScale) -> bytes:
    numbers = {
        "GainMapMin": scale.low_ev,
        "GainMapMax": scale.high_ev,
        "Gamma": 1,
        "OffsetSDR": scale.sdr_offset,
        "OffsetHDR": scale.hdr_offset,
        "HDRCapacityMin": scale.headroom_ev[0],
        "HDRCapacityMax": scale.headroom_ev[1],
    }
    attributes = "".join(f' hdrgm:{name}="{value:.6f}"' for name, value in numbers.items())
    description = (
        f'<rdf:Description {GAIN_MAP_NAMESPACE}{attributes} hdrgm:BaseRenditionIsHDR="False"/>'
    )
    file = io.BytesIO()
    _encode(file, values, GAIN_MAP_QUALITY, xmp=xmp.document(description).encode())
    return file.getvalue()


def _container(gains: bytes) -> str:
    item = '<rdf:li rdf:parseType="Resource"><Container:Item Item:Mime="image/jpeg" {}/></rdf:li>'
    return (
        f'<rdf:Description {GAIN_MAP_NAMESPACE} xmlns:Container="http://ns.google.com/photos/1.0/container/" '
        'xmlns:Item="http://ns.google.com/photos/1.0/container/item/"><Container:Directory><rdf:Seq>'
        + item.format('Item:Semantic="Primary"')
        + item.format(f'Item:Semantic="GainMap" Item:Length="{len(gains)}"')
        + "</rdf:Seq></Container:Directory></rdf:Description>"
    )


def _picture_index(first_bytes: int, second_bytes: int, second_offset: int) -> bytes:
    """The Multi-Picture Format segment (CIPA DC-007) that lists both images."""
    entries = struct.pack(
        "<III4x III4x", PRIMARY_IMAGE, first_bytes, 0, 0, second_bytes, second_offset
    )
    tags: Tags = {
        INDEX_VERSION: (exif.UNDEFINED, b"0100"),
        INDEX_COUNT: (exif.LONG, (2,)),
        INDEX_ENTRIES: (exif.UNDEFINED, entries),
    }
    return _segment(APP2, INDEX_PREFIX + exif.TIFF_HEADER + exif.pack_directory(tags, 8))

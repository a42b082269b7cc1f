"""Reading the EXIF tags that we keep, and packing them for output.

The list is fixed: a copied DNG, CFA or maker tag makes editors misread the new file.
"""

import io
import logging
import struct
from typing import Any, BinaryIO

import exifread
from PIL import TiffImagePlugin, TiffTags

from ultraled_cli.metadata import (
    FOCAL_LENGTH,
    FOCAL_LENGTH_35MM,
    FOCUS_DISTANCE,
    Metadata,
    Tags,
    tag_number,
    tag_text,
)
from ultraled_cli.metadata import LENS_MODEL as LENS_MODEL

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL = 1, 2, 3, 4, 5, 7, 10
DESCRIPTION, MAKE, MODEL, ORIENTATION, SOFTWARE, XMP = 270, 271, 272, 274, 305, 700
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
DATE, ARTIST, COPYRIGHT, RATING, USER_COMMENT = 306, 315, 33432, 18246, 37510
SHUTTER, APERTURE, ISO, EXPOSURE_INDEX, EXIF_VERSION = 33434, 33437, 34855, 34866, 36864
EXIF_DIRECTORY, GPS_DIRECTORY, GPS_VERSION = 34665, 34853, 0
SENSOR_RESOLUTION, SENSOR_RESOLUTION_UNIT = 41486, 41488
INCH, CENTIMETRE = 2, 3
UNIT_MM = {INCH: 25.4, CENTIMETRE: 10, 4: 1}

# Each tag that we keep, with the type that the standard gives it.
MAIN_TAGS = {
    **dict.fromkeys((DESCRIPTION, MAKE, MODEL, DATE, ARTIST, COPYRIGHT), ASCII),
    **dict.fromkeys(range(40091, 40096), BYTE),  # Windows' title, comment and keywords.
    RATING: SHORT,
}
EXIF_TAGS = {
    # Dates, zones and subseconds; then the owner, serial numbers and lens.
    **dict.fromkeys((36867, 36868, 36880, 36881, 36882, 37520, 37521, 37522), ASCII),
    **dict.fromkeys((42032, 42033, 42035, LENS_MODEL, 42037), ASCII),
    # Shooting settings.
    **dict.fromkeys(
        (SHUTTER, APERTURE, 37378, 37381, FOCUS_DISTANCE, FOCAL_LENGTH, 42034), RATIONAL
    ),
    **dict.fromkeys((37377, 37379, 37380), SIGNED_RATIONAL),
    **dict.fromkeys((34850, ISO, 34864, 37383, 37384, 37385, 41986, 41987, 41990), SHORT),
    FOCAL_LENGTH_35MM: SHORT,
    EXPOSURE_INDEX: LONG,
    USER_COMMENT: UNDEFINED,
}
GPS_TAGS = {
    **dict.fromkeys((GPS_VERSION, 5), BYTE),
    **dict.fromkeys((1, 3, 8, 9, 10, 12, 14, 16, 18, 19, 21, 23, 25, 29), ASCII),
    **dict.fromkeys((2, 4, 6, 7, 11, 13, 15, 17, 20, 22, 24, 26, 31), RATIONAL),
    **dict.fromkeys((27, 28), UNDEFINED),
    30: SHORT,
}
TIFF_HEADER = b"II*\0" + struct.pack("<I", 8)
HEADER_BYTES = 1 << 20

logging.getLogger("exifread").setLevel(logging.CRITICAL)


def read_raw_metadata(file: BinaryIO) -> Metadata:
    """The EXIF of a RAW file, wherever its maker has put it."""
    file.seek(0)
    head = file.read(HEADER_BYTES)
    if head[4:12] == b"ftypcrx ":
        boxes = {"Image": b"CMT1", "EXIF": b"CMT2", "GPS": b"CMT4"}
        found = [
            (directory, tag)
            for directory, box in boxes.items()
            if box in head
            for _, tag in _parse(io.BytesIO(head[head.index(box) + 4 :]))
        ]
    elif head.startswith((b"FUJIFILM", b"IIU\0")) and b"Exif\0\0" in head:
        # RAF and RW2 keep the standard tags in their embedded JPEG.
        found = _parse(io.BytesIO(head[head.index(b"Exif\0\0") + 6 :]))
    else:
        found = _parse(file)
    return _collect(found)


def read_metadata(tiff: BinaryIO) -> Metadata:
    """The tags of a TIFF file, or of an EXIF block, which has the same structure."""
    return _collect(_parse(tiff))


def _parse(file: BinaryIO) -> list[tuple[str, Any]]:
    try:
        tags = exifread.process_file(file, details=False, extract_thumbnail=False)
    except Exception:  # Damaged tags must not cost the picture, whatever exifread raises.
        return []
    return [(name.split()[0], tag) for name, tag in tags.items()]


def _collect(found: list[tuple[str, Any]]) -> Metadata:
    def kept(types: dict[int, int], *directories: str) -> Tags:
        return {
            tag.tag: (types[tag.tag], value)
            for directory, tag in found
            if directory in directories and tag.tag in types
            if (value := as_type(types[tag.tag], _value(tag)))
        }

    main, exif = kept(MAIN_TAGS, "Image"), kept(EXIF_TAGS, "Image", "EXIF")
    layout = kept({ORIENTATION: SHORT, RESOLUTION_UNIT: SHORT}, "Image")
    layout |= kept({X_RESOLUTION: RATIONAL, Y_RESOLUTION: RATIONAL}, "Image")
    layout |= kept({SENSOR_RESOLUTION: RATIONAL, SENSOR_RESOLUTION_UNIT: SHORT}, "Image", "EXIF")
    orientation = int(tag_number(layout, ORIENTATION) or 1)
    across, down = (_per_mm(layout, code, RESOLUTION_UNIT) for code in (X_RESOLUTION, Y_RESOLUTION))
    iso = tag_number(exif, ISO)
    return Metadata(
        make=tag_text(main, MAKE),
        model=tag_text(main, MODEL),
        iso=tag_number(exif, EXPOSURE_INDEX) or iso if iso in (None, 65535) else iso,
        shutter_s=tag_number(exif, SHUTTER),
        aperture=tag_number(exif, APERTURE),
        orientation=orientation if orientation <= 8 else 1,
        main_tags=main,
        exif_tags=exif,
        gps_tags=kept(GPS_TAGS, "GPS"),
        dpi=(across * UNIT_MM[INCH], (down or across) * UNIT_MM[INCH]) if across else None,
        pixels_per_mm=_per_mm(layout, SENSOR_RESOLUTION, SENSOR_RESOLUTION_UNIT),
    )


def _per_mm(tags: Tags, code: int, unit_code: int) -> float | None:
    count, unit = tag_number(tags, code), int(tag_number(tags, unit_code) or INCH)
    return count / UNIT_MM[unit] if count and unit in UNIT_MM else None


def _value(tag: Any) -> Any:
    """Text and bytes as bytes, numbers as ratios, and None for the types that we don't keep."""
    kind, values = int(tag.field_type), tag.values
    if kind == ASCII:
        return (values.encode() if isinstance(values, str) else bytes(values)).strip()
    if kind in (BYTE, UNDEFINED):
        return bytes(values)
    if kind in (SHORT, LONG, RATIONAL, SIGNED_RATIONAL):
        return tuple((number.numerator, number.denominator) for number in values)
    return None


def as_type(kind: int, value: Any) -> Any:
    """Bytes or ratios as a tag of this type holds them, or None if it can't."""
    if not value or isinstance(value, bytes) != (kind in (ASCII, BYTE, UNDEFINED)):
        return None
    if isinstance(value, bytes):
        return value
    if kind in (SHORT, LONG):
        most = 65535 if kind == SHORT else 2**32 - 1
        return tuple(min(max(round(top / (bottom or 1)), 0), most) for top, bottom in value)
    holds = range(2**32) if kind == RATIONAL else range(-(2**31), 2**31)
    return value if all(part in holds for ratio in value for part in ratio) else None


def pack_directory(tags: Tags, offset: int) -> bytes:
    """One little-endian TIFF directory that will start at `offset`."""
    directory = TiffImagePlugin.ImageFileDirectory_v2(prefix=b"II")
    for code, (kind, value) in tags.items():
        directory.tagtype[code] = kind
        if kind in (TiffTags.RATIONAL, TiffTags.SIGNED_RATIONAL):
            value = tuple(TiffImagePlugin.IFDRational(*pair) for pair in value)
        # Set directly: Pillow would apply the main directory's tag lengths to GPS codes.
        directory._tags_v2[code] = value
    return directory.tobytes(offset)


def sub_directories(metadata: Metadata) -> dict[int, Tags]:
    """The EXIF and GPS directories, by the tag that points to each."""
    directories = {EXIF_DIRECTORY: {EXIF_VERSION: (UNDEFINED, b"0232"), **metadata.exif_tags}}
    if metadata.gps_tags:
        directories[GPS_DIRECTORY] = {GPS_VERSION: (BYTE, bytes((2, 3, 0, 0))), **metadata.gps_tags}
    return directories


def pack_exif(main: Tags, metadata: Metadata) -> bytes:
    """A whole EXIF block, as JPEG, PNG and WebP hold it."""
    directories = sub_directories(metadata)
    pointers: Tags = dict.fromkeys(directories, (LONG, 0))
    start = 8 + len(pack_directory(main | pointers, 8))
    rest = b""
    for code, tags in directories.items():
        pointers[code] = LONG, start + len(rest)
        rest += pack_directory(tags, start + len(rest))
    return TIFF_HEADER + pack_directory(main | pointers, 8) + rest

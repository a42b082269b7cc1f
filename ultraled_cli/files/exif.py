"""Reading the EXIF tags that we keep, and packing them for output.

The list is fixed: a copied DNG, CFA or maker tag makes editors misread the new file.
"""

import io
import logging
import struct
from typing import Any, BinaryIO

import exifread
from PIL import TiffImagePlugin, TiffTags

from ultraled_cli.metadata import Metadata, Tags

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL = 1, 2, 3, 4, 5, 7, 10
DESCRIPTION, MAKE, MODEL, ORIENTATION, SOFTWARE, XMP = 270, 271, 272, 274, 305, 700
SHUTTER, APERTURE, ISO, EXPOSURE_INDEX, EXIF_VERSION = 33434, 33437, 34855, 34866, 36864
EXIF_DIRECTORY, GPS_DIRECTORY, LENS_MODEL = 34665, 34853, 42036

MAIN_TAGS = {DESCRIPTION, MAKE, MODEL, 306, 315, 33432}  # Also date, artist and copyright.
EXIF_TAGS = {
    *(SHUTTER, APERTURE, 34850, ISO, 34864, EXPOSURE_INDEX, 37377, 37378, 37379, 37380, 37381),
    *(36867, 36868, 36880, 36881, 36882, 37520, 37521, 37522),  # Dates, zones and subseconds.
    *(37382, 37383, 37384, 37385, 37386, 37510, 41986, 41987, 41989, 41990),  # Shooting settings.
    *(42032, 42033, 42034, 42035, LENS_MODEL, 42037),  # Owner, serial numbers and lens.
}
HEADER_BYTES = 1 << 20

logging.getLogger("exifread").setLevel(logging.CRITICAL)


def read_raw_metadata(file: BinaryIO) -> Metadata:
    """The tags of a RAW file, wherever its maker has put them."""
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
    main: Tags = {}
    exif: Tags = {}
    gps: Tags = {}
    orientation = 1
    for directory, tag in found:
        kind, value = int(tag.field_type), _value(tag)
        if not value:
            continue
        if directory == "GPS" and tag.tag < 32:
            gps[tag.tag] = kind, value
        elif directory in ("Image", "EXIF") and tag.tag in EXIF_TAGS:
            exif[tag.tag] = kind, value
        elif directory == "Image" and tag.tag in MAIN_TAGS and kind == ASCII:
            main[tag.tag] = kind, value
        elif directory == "Image" and tag.tag == ORIENTATION and value[0] in range(1, 9):
            orientation = value[0]
    iso = _number(exif, ISO)
    return Metadata(
        make=_text(main, MAKE),
        model=_text(main, MODEL),
        iso=_number(exif, EXPOSURE_INDEX) or iso if iso in (None, 65535) else iso,
        shutter_s=_number(exif, SHUTTER),
        aperture=_number(exif, APERTURE),
        orientation=orientation,
        main_tags=main,
        exif_tags=exif,
        gps_tags=gps,
    )


def _value(tag: Any) -> Any:
    """Text and bytes as bytes, numbers as a tuple, and None for the types that we don't keep."""
    kind, values = int(tag.field_type), tag.values
    if kind == ASCII:
        return (values.encode() if isinstance(values, str) else bytes(values)).strip()
    if kind in (BYTE, UNDEFINED):
        return bytes(values)
    if kind in (RATIONAL, SIGNED_RATIONAL):
        return tuple((ratio.numerator, ratio.denominator) for ratio in values)
    return tuple(values) if kind in (SHORT, LONG) else None


def _text(tags: Tags, code: int) -> str | None:
    return tags[code][1].decode(errors="replace") if code in tags else None


def _number(tags: Tags, code: int) -> float | None:
    if code not in tags or isinstance(tags[code][1], bytes):
        return None
    first = tags[code][1][0]
    top, bottom = first if isinstance(first, tuple) else (first, 1)
    return top / bottom if top > 0 and bottom > 0 else None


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
    return directories | ({GPS_DIRECTORY: metadata.gps_tags} if metadata.gps_tags else {})


def pack_exif(main: Tags, metadata: Metadata) -> bytes:
    """A whole EXIF block, as JPEG, PNG and WebP hold it."""
    directories = sub_directories(metadata)
    pointers: Tags = dict.fromkeys(directories, (LONG, 0))
    start = 8 + len(pack_directory(main | pointers, 8))
    rest = b""
    for code, tags in directories.items():
        pointers[code] = LONG, start + len(rest)
        rest += pack_directory(tags, start + len(rest))
    return b"II" + struct.pack("<HI", 42, 8) + pack_directory(main | pointers, 8) + rest

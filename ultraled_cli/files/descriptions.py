"""What people have written about a picture, in XMP and IPTC, joined to its camera's tags."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from ultraled_cli.files import exif, iptc, xmp
from ultraled_cli.metadata import (
    FOCAL_LENGTH,
    FOCAL_LENGTH_35MM,
    FOCUS_DISTANCE,
    LENS_MODEL,
    Metadata,
    Properties,
    Tags,
)

NOT_CARRIED = re.compile(
    r"""(tiff|hdrgm|xmpNote|ultraled):
    | exif:(?!GPS|DateTime|UserComment) | exifEX:(?!Lens|BodySerialNumber|CameraOwnerName)
    | dc:format | aux:(LensDistortInfo|\w+CorrectionAlready) | acdsee:(rpp|dpp)
    | xmp:(CreatorTool|Thumbnails|MetadataDate)
    | photoshop:(ColorMode|ICCProfile|History|Document|TextLayers|CameraProfiles|Sidecar|\w+Digest)
    | photomechanic:(Crop|Rotat)""",
    re.VERBOSE,
)
"""Properties that describe the old file and its pixels, or only repeat its EXIF."""
TEXT_TAGS = {
    "dc:description": exif.DESCRIPTION,
    "dc:creator": exif.ARTIST,
    "dc:rights": exif.COPYRIGHT,
}
MAX_TAG_BYTES = 2000
LENS_NUMBERS = {
    FOCAL_LENGTH: ("exif:FocalLength",),
    FOCAL_LENGTH_35MM: ("exif:FocalLengthIn35mmFilm",),
    FOCUS_DISTANCE: ("exif:SubjectDistance", "aux:ApproximateFocusDistance"),
}
CORRECTION_FLAGS = {
    "vignetting": "aux:VignetteCorrectionAlreadyApplied",
    "distortion": "aux:DistortionCorrectionAlreadyApplied",
    "ca": "aux:LateralChromaticAberrationCorrectionAlreadyApplied",
}
NUMBER = re.compile(r"\d{1,10}([./]\d{1,10})?")
COORDINATE = re.compile(r"(\d{1,3}),(\d{1,2}(?:\.\d+)?)(?:,(\d{1,2}(?:\.\d+)?))?([NSEW])")


def described(metadata: Metadata, packets: Iterable[bytes], records: bytes = b"") -> Metadata:
    """With the XMP packets and IPTC records of the same file. XMP wins, and EXIF stays as it is."""
    properties = iptc.parse(records)
    for packet in packets:
        try:
            properties |= xmp.parse(packet)
        except ValueError as error:
            metadata = unread(metadata, "its XMP", str(error))
    if exif.RATING in metadata.main_tags:
        stars = str(metadata.main_tags[exif.RATING][1][0])
        properties.setdefault("xmp:Rating", xmp.make("xmp:Rating", stars))
    corrected = frozenset(
        fault
        for fault, name in CORRECTION_FLAGS.items()
        if (xmp.first(properties, name) or "").lower() == "true"
    )
    return _joined(replace(metadata, lens_corrected=corrected), properties)


def overridden(metadata: Metadata, properties: Properties) -> Metadata:
    """With a sidecar's properties. They are newer, so they also replace their twins in EXIF."""
    main = dict(metadata.main_tags)
    for name, code in TEXT_TAGS.items():
        if name in properties and code in main:
            del main[code]
            values = properties[name].values
            text = "; ".join(values if name == "dc:creator" else values[:1]).encode()
            if 0 < len(text) <= MAX_TAG_BYTES:
                main[code] = exif.ASCII, text
    if "xmp:Rating" in properties:
        main.pop(exif.RATING, None)
    position = _position(properties)
    is_moved = position.keys() and any(
        abs(_degrees(position, code) - _degrees(metadata.gps_tags, code)) > 1e-5 for code in (2, 4)
    )
    gps = position if is_moved else metadata.gps_tags
    return _joined(replace(metadata, main_tags=main, gps_tags=gps), properties)


def unread(metadata: Metadata, what: str, why: str) -> Metadata:
    warning = f"{what} can't be read ({why}) and is left out"
    return replace(metadata, warnings=(*metadata.warnings, warning))


def _joined(metadata: Metadata, properties: Properties) -> Metadata:
    carried = {name: each for name, each in properties.items() if not NOT_CARRIED.match(name)}
    return replace(
        metadata,
        exif_tags=_lens_tags(properties) | metadata.exif_tags,
        gps_tags=_position(properties) | metadata.gps_tags,
        xmp=metadata.xmp | carried,
    )


def _lens_tags(properties: Properties) -> Tags:
    tags: Tags = {}
    if lens := xmp.first(properties, "exifEX:LensModel", "aux:Lens"):
        tags[LENS_MODEL] = exif.ASCII, lens.encode()[:MAX_TAG_BYTES]
    for code, names in LENS_NUMBERS.items():
        tags |= _number_tag(code, exif.EXIF_TAGS[code], xmp.first(properties, *names))
    return tags


def _number_tag(code: int, kind: int, text: str | None) -> Tags:
    if text and NUMBER.fullmatch(text):
        with suppress(ZeroDivisionError):
            ratio = Fraction(text).limit_denominator(10_000).as_integer_ratio()
            if value := exif.as_type(kind, (ratio,)):
                return {code: (kind, value)}
    return {}


def _position(properties: Properties) -> Tags:
    """EXIF's tags 1 to 6, from XMP's `48,15.5N`."""
    tags = _number_tag(6, exif.RATIONAL, xmp.first(properties, "exif:GPSAltitude"))
    if tags:
        tags[5] = exif.BYTE, bytes([xmp.first(properties, "exif:GPSAltitudeRef") == "1"])
    for code, name in ((2, "exif:GPSLatitude"), (4, "exif:GPSLongitude")):
        match = COORDINATE.fullmatch(xmp.first(properties, name) or "")
        if match is None:
            return {}
        *parts, side = match.groups("0")
        tags[code - 1] = exif.ASCII, side.encode()
        tags[code] = exif.RATIONAL, tuple((round(float(part) * 1e6), 10**6) for part in parts)
    return tags


def _degrees(gps: Tags, code: int) -> float:
    parts = gps[code][1] if code in gps else ()
    size = sum(top / (bottom or 1) / 60**place for place, (top, bottom) in enumerate(parts[:3]))
    return -size if code - 1 in gps and gps[code - 1][1] in (b"S", b"W") else size

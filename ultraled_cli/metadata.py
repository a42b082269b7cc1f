"""What a file says of its shot."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

Tags = dict[int, tuple[int, Any]]
"""A TIFF directory: tag code to (TIFF type, value). Rationals are pairs of integers."""

FOCUS_DISTANCE, FOCAL_LENGTH, FOCAL_LENGTH_35MM, LENS_MODEL = 37382, 37386, 41989, 42036
TAKEN, TAKEN_FRACTION, CHANGED, CHANGED_FRACTION = 36867, 37521, 306, 37520


class Property(NamedTuple):
    """An XMP property: its element, the (prefix, URI) pairs that this uses, and its text values."""

    xml: str
    namespaces: tuple[tuple[str, str], ...]
    values: tuple[str, ...]


Properties = dict[str, Property]
"""By name, with the namespace's usual prefix: `dc:subject`."""


@dataclass(frozen=True)
class Metadata:
    """What a file says of the shot. None means that it doesn't say."""

    make: str | None = None
    model: str | None = None
    iso: float | None = None
    shutter_s: float | None = None
    aperture: float | None = None
    orientation: int = 1
    main_tags: Tags = field(default_factory=dict)
    exif_tags: Tags = field(default_factory=dict)
    gps_tags: Tags = field(default_factory=dict)
    xmp: Properties = field(default_factory=dict)
    dpi: tuple[float, float] | None = None
    """The resolution for printing, across and down the stored picture."""
    pixels_per_mm: float | None = None
    """On the sensor."""
    lens_corrected: frozenset[str] = frozenset()
    """The lens's faults, as `--lens` names them, that the pixels no longer have."""
    warnings: tuple[str, ...] = ()
    """What couldn't be read, and so won't be in the output."""

    @property
    def camera(self) -> str | None:
        make, model = self.make or "", self.model or ""
        brand = make.split(" ")[0].lower()
        return (model if model.lower().startswith(brand) else f"{make} {model}").strip() or None

    @property
    def taken(self) -> datetime | None:
        """By the camera's clock."""
        for tags, code, fraction_code in (
            (self.exif_tags, TAKEN, TAKEN_FRACTION),
            (self.main_tags, CHANGED, CHANGED_FRACTION),
        ):
            fraction = (tag_text(self.exif_tags, fraction_code) or "").strip(" \0")
            with suppress(ValueError):
                moment = datetime.strptime((tag_text(tags, code) or "")[:19], "%Y:%m:%d %H:%M:%S")
                return moment + timedelta(
                    seconds=float(f"0.{fraction}") if fraction.isdecimal() else 0
                )
        return None

    @property
    def lens(self) -> str | None:
        return tag_text(self.exif_tags, LENS_MODEL)

    @property
    def focal_length_mm(self) -> float | None:
        return tag_number(self.exif_tags, FOCAL_LENGTH)

    @property
    def focal_length_35mm(self) -> float | None:
        return tag_number(self.exif_tags, FOCAL_LENGTH_35MM)

    @property
    def focus_distance_m(self) -> float | None:
        """Infinity is stated as a very large number."""
        return tag_number(self.exif_tags, FOCUS_DISTANCE)


def tag_text(tags: Tags, code: int) -> str | None:
    return tags[code][1].decode(errors="replace") if code in tags else None


def tag_number(tags: Tags, code: int) -> float | None:
    """The tag's first value, if it is above zero."""
    if code not in tags or isinstance(tags[code][1], bytes):
        return None
    first = tags[code][1][0]
    top, bottom = first if isinstance(first, tuple) else (first, 1)
    return top / bottom if top > 0 and bottom > 0 else None

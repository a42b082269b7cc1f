"""What a file says of its shot."""

from dataclasses import dataclass, field
from typing import Any

Tags = dict[int, tuple[int, Any]]
"""A TIFF directory: tag code to (TIFF type, value). Rationals are pairs of integers."""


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

    @property
    def camera(self) -> str | None:
        make, model = self.make or "", self.model or ""
        brand = make.split(" ")[0].lower()
        return (model if model.lower().startswith(brand) else f"{make} {model}").strip() or None

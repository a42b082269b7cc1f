"""What EXIF says of a shot's exposure and camera."""

from ultraled_cli.errors import UltraledError
from ultraled_cli.metadata import Metadata

BODY_SERIAL_NUMBER = 42033


def body_of(metadata: Metadata) -> object:
    """What tells two cameras of one model apart, or None."""
    return metadata.exif_tags.get(BODY_SERIAL_NUMBER)


def exposure_of(metadata: Metadata, whose: str = "this file") -> float:
    """ISO × shutter time."""
    if metadata.iso is None or metadata.shutter_s is None:
        missing = "ISO" if metadata.iso is None else "shutter time"
        raise UltraledError(f"{whose} doesn't state its {missing}; use --ratio instead")
    return metadata.iso * metadata.shutter_s


def reference_ratio(frame: Metadata, reference: Metadata) -> float:
    """How much more light the reference recorded. Aperture counts where both state it."""
    ratio = exposure_of(reference, "the reference") / exposure_of(frame)
    if frame.aperture and reference.aperture:
        ratio *= (frame.aperture / reference.aperture) ** 2
    return ratio

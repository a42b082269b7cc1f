"""What EXIF says of a shot's exposure and camera."""

from ultraled_cli.errors import UltraledError
from ultraled_cli.frames import RawFrame
from ultraled_cli.metadata import Metadata

BODY_SERIAL_NUMBER = 42033


def body_of(metadata: Metadata) -> object:
    """What tells two cameras of one model apart, or None."""
    return metadata.exif_tags.get(BODY_SERIAL_NUMBER)


def sensor_difference(other: RawFrame, frame: RawFrame) -> str | None:
    """Why the photosites of `other` aren't those of `frame`, if they aren't."""
    its, ours = other.metadata, frame.metadata
    if its.camera and ours.camera and its.camera.casefold() != ours.camera.casefold():
        return f"from another camera, {its.camera}, not the {ours.camera}"
    if len({body_of(its), body_of(ours)} - {None}) > 1:
        return "from another camera of this model"
    shapes = [(f.samples.shape, f.layout.kind, f.layout.phase()) for f in (other, frame)]
    return None if shapes[0] == shapes[1] else "from another sensor or image size"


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

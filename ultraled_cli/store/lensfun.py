"""A lens's faults from lensfun's database."""

from functools import cache
from typing import Any

import lensfunpy
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.lenses import RADII, Aberration, Distortion, Lens, Vignetting, curve_through
from ultraled_cli.metadata import Metadata
from ultraled_cli.store.lens_names import LensName, parse_name

FULL_FRAME_DIAGONAL_MM = 43.27
SAME_FORMAT, CROP_MODE, MOST_CROP = 1.07, 1.15, 3
"""Crop factors within the first ratio are one format. From the second to the third, the camera has
cropped; beyond that, the file is mistaken."""
FAR_M = 1000
RADIUS_PX, KNOT_PX = 1024, 32
"""The half-diagonal of the picture that lensfun is asked about, and the step between its points."""

Entry = Any
"""A `lensfunpy.Lens`: one calibration of one lens, on a sensor of one size."""


@cache
def _database() -> Any:
    """Only the copy inside lensfunpy, so that a file gives the same picture on every machine."""
    return lensfunpy.Database(load_common=False)


@cache
def _named_entries() -> list[tuple[LensName, Entry]]:
    return [(name, entry) for entry in _database().lenses if (name := parse_name(entry.model))]


def look_up(name: str | None, metadata: Metadata, size: tuple[int, int], corner: complex) -> Lens:
    bodies = _bodies(metadata.make or "", metadata.model or "")
    mount = bodies[0].mount if bodies else None
    entries = _built_in(mount) or _named(name or "", mount)
    crop = _crop_factor(bodies, metadata, size)
    lens = Lens()
    if crop is None:
        return lens
    for entry in sorted(entries, key=lambda entry: abs(entry.crop_factor - crop)):
        shortest, longest = entry.min_focal, entry.max_focal
        focal_mm = metadata.focal_length_mm or (shortest if shortest == longest else 0)
        # Outside its own range, a lens is behind a converter, or is a phone's other camera.
        is_in_range = 0.95 * shortest <= focal_mm <= 1.05 * longest
        # A calibration says nothing of what lies outside the sensor that it was made on.
        if focal_mm and is_in_range and entry.crop_factor <= crop * SAME_FORMAT:
            lens = lens.filled_from(_faults(entry, crop, focal_mm, metadata, corner))
    return lens


@cache
def _bodies(make: str, model: str) -> list[Any]:
    """A camera has one entry for each shape of picture that it can take."""
    key = _body_key(make, model)
    return [body for body in _database().cameras if _body_key(body.maker, body.model) == key]


def _body_key(make: str, model: str) -> tuple[list[str], list[str]]:
    """Firms change all of their name but its first word."""
    return make.lower().split()[:1], model.lower().split()


def _built_in(mount: str | None) -> list[Entry]:
    """lensfun gives each fixed lens a mount of its own, which begins in lower case."""
    if not mount or not mount[0].islower():
        return []
    # "With" marks a converter screwed on to the front, or another firmware's files.
    return [
        entry for entry in _database().lenses if mount in entry.mounts and "with" not in entry.model
    ]


def _named(text: str, mount: str | None) -> list[Entry]:
    if (name := parse_name(text)) is None:
        return []
    alike = [(other, entry) for other, entry in _named_entries() if name.is_sized_like(other)]
    same = [entry for other, entry in alike if name.is_same(other, entry.maker)]
    if same:
        return same if len({entry.maker.lower() for entry in same}) == 1 else []
    if len({other.words for other, _ in alike}) == 1 and name.abbreviates(alike[0][0]):
        return [entry for _, entry in alike if mount in entry.mounts]
    return []


def _crop_factor(bodies: list[Any], metadata: Metadata, size: tuple[int, int]) -> float | None:
    stated = None
    if metadata.focal_length_35mm and metadata.focal_length_mm:
        stated = metadata.focal_length_35mm / metadata.focal_length_mm
    elif metadata.pixels_per_mm:
        stated = FULL_FRAME_DIAGONAL_MM * metadata.pixels_per_mm / float(np.hypot(*size))
    if not bodies:
        return stated
    known = min((body.crop_factor for body in bodies), key=lambda crop: abs(crop - (stated or 0)))
    return stated if stated and CROP_MODE < stated / known < MOST_CROP else known


def _faults(entry: Entry, crop: float, focal_mm: float, shot: Metadata, corner: complex) -> Lens:
    """lensfun scales by the diagonal alone, so one row of a long, thin picture gives each curve."""

    def modifier(flags: int) -> Any:
        one = lensfunpy.Modifier(entry, crop, 2 * RADIUS_PX + 1, 3)
        distance_m = min(shot.focus_distance_m or FAR_M, FAR_M)
        one.initialize(focal_mm, shot.aperture or 0, distance_m, 1, entry.type, np.float32, flags)
        return one

    def scales(flags: int, reach: float) -> Array | None:
        """Of red, green and blue."""
        row = modifier(flags).apply_subpixel_geometry_distortion(RADIUS_PX, 1, 2 * RADIUS_PX, 1)
        if row is None:
            return None
        at = np.arange(KNOT_PX, reach * RADIUS_PX + 1, KNOT_PX).astype(int)
        return np.array(
            [curve_through(at / RADIUS_PX, (x - RADIUS_PX) / at) for x in row[0, at, :, 0].T]
        )

    bend = scales(lensfunpy.ModifyFlags.DISTORTION, 1.5)
    colour = scales(lensfunpy.ModifyFlags.TCA, 1)
    light = np.ones((3, 2 * RADIUS_PX + 1, 3), np.float32)
    vignetting = None
    if shot.aperture and modifier(lensfunpy.ModifyFlags.VIGNETTING).apply_color_modification(light):
        gains = np.interp(RADII * RADIUS_PX, np.arange(RADIUS_PX + 1), light[1, RADIUS_PX:, 1])
        vignetting = Vignetting.radial("lensfun", gains, corner)
    return Lens(
        vignetting,
        None if bend is None else Distortion("lensfun", bend[1]),
        None if colour is None else Aberration("lensfun", colour[::2] / colour[1]),
        profile=entry.model,
    )

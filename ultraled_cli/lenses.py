"""What a lens did to a frame, in one form whoever tells of it.

A point is the complex number x + iy, measured from the middle of the frame in half-diagonals, with
square pixels and y downwards. So the same numbers serve for a copy of any size.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from ultraled_cli.layouts import Array
from ultraled_cli.options import LensFault

Source = Literal["dng", "sony", "fuji", "olympus", "panasonic", "lensfun", "frame"]

FAULTS: tuple[LensFault, ...] = get_args(LensFault)
RADII = np.linspace(0, 2, 513)
"""The distances from a centre at which curves are tabulated."""
GAIN_NODES = 128
"""Gains are tabulated at the middles of this many equal cells, down and across."""


def grid_of(corner: complex, down: Array, across: Array) -> Array:
    """The points at these shares of the height and width of a frame with this bottom right corner."""
    return (2 * across - 1) * corner.real + 1j * (2 * down[:, None] - 1) * corner.imag


def gain_points(corner: complex) -> Array:
    shares = (np.arange(GAIN_NODES) + 0.5) / GAIN_NODES
    return grid_of(corner, shares, shares)


def bilinear(table: Array, rows: Array, columns: Array) -> Array:
    """A (rows, columns, C) table's values between its entries. Its edges repeat."""
    height, width = table.shape[:2]
    down, top = np.modf(rows.clip(0, height - 1)[..., None])
    across, left = np.modf(columns.clip(0, width - 1)[..., None])
    y, x = top[..., 0].astype(int), left[..., 0].astype(int)
    padded = np.pad(table, ((0, 1), (0, 1), (0, 0)), "edge")
    above, below = (padded[at, x] * (1 - across) + padded[at, x + 1] * across for at in (y, y + 1))
    return above * (1 - down) + below * down


def curve_through(knots: Array, values: Array) -> Array:
    """Values at `RADII`: cubic between the knots, level before them and straight after them."""
    slopes = np.gradient(values, knots, edge_order=2)
    inside = RADII.clip(knots[0], knots[-1])
    first = np.searchsorted(knots[1:-1], inside)
    width, rise = np.diff(knots)[first], np.diff(values)[first]
    t = (inside - knots[first]) / width
    bend = (1 - t) * (slopes[first] * width - rise) - t * (slopes[first + 1] * width - rise)
    return values[first] + t * rise + t * (1 - t) * bend + slopes[-1] * (RADII - inside).clip(0)


@dataclass(frozen=True)
class Vignetting:
    """(`GAIN_NODES`, `GAIN_NODES`, 1 or 3) gains over the sensor, which make its light even."""

    source: Source
    gains: Array

    @classmethod
    def radial(cls, source: Source, gains: Array, corner: complex) -> Vignetting:
        """From the gains at `RADII`."""
        return cls(
            source, np.interp(abs(gain_points(corner)), RADII, gains)[..., None].astype("f4")
        )

    def at(self, points: Array, corner: complex) -> Array:
        half = GAIN_NODES / 2
        rows, columns = points.imag / corner.imag + 1, points.real / corner.real + 1
        return bilinear(self.gains, rows * half - 0.5, columns * half - 0.5)

    def is_plausible(self) -> bool:
        return bool(((self.gains > 0.1) & (self.gains < 50)).all())


@dataclass(frozen=True)
class Distortion:
    """The lens drew what belongs at each of `RADII` from `centre` at `scales` times that distance."""

    source: Source
    scales: Array
    centre: complex = 0j
    tangential: complex = 0j

    @classmethod
    def from_sensor(cls, source: Source, true_radii: Array) -> Distortion:
        """From the distances at which what was drawn at `RADII` belongs."""
        drawn = np.interp(RADII[1:], np.maximum.accumulate(true_radii), RADII)
        return cls(source, np.r_[drawn[0] / RADII[1], drawn / RADII[1:]])

    def on_sensor(self, points: Array) -> Array:
        """Where the lens drew these points of the true picture."""
        z = points - self.centre
        return self.centre + z * np.interp(abs(z), RADII, self.scales) + self._tilt(z)

    def in_picture(self, points: Array) -> Array:
        """The inverse of `on_sensor`, for the points that the lens reaches."""
        drawn = np.maximum.accumulate(RADII * self.scales)
        found = np.zeros_like(points)
        for _ in range(8):
            z = points - self.centre - self._tilt(found)
            found = z / np.interp(abs(z), drawn, self.scales)
        return self.centre + found

    def _tilt(self, z: Array) -> Array:
        return 2 * self.tangential * abs(z) ** 2 + self.tangential.conjugate() * z**2

    def zoom_to_fill(self, corner: complex) -> float:
        """The widest view, as a share of the frame, in which the sensor leaves no edge empty."""
        shares, ends = np.linspace(0, 1, 1025), np.array([0, 1])
        rim = np.r_[grid_of(corner, shares, ends).ravel(), grid_of(corner, ends, shares).ravel()]
        picture = self.in_picture(rim)
        # A strong barrel's curve turns back before it gets to the sensor's corners.
        is_reached = abs(self.on_sensor(picture) - rim) < 1e-3
        zooms = np.maximum(abs(picture.real) / corner.real, abs(picture.imag) / corner.imag)
        zoom = float(zooms.min(where=is_reached, initial=RADII[-1] * 2))
        # A file's own warp already frames the picture as its maker meant.
        return min(zoom, 1) if self.source == "dng" else zoom

    def is_plausible(self, corner: complex) -> bool:
        """Whether it keeps the order of things out to the corners, at a size that a lens might."""
        if not (
            np.isfinite(self.scales).all() and abs(self.centre) < 1 and abs(self.tangential) < 0.1
        ):
            return False
        zoom = self.zoom_to_fill(corner)
        seen = zoom + abs(self.centre) > RADII
        return 0.5 < zoom < 2.5 and bool((np.diff((RADII * self.scales)[seen]) > 0).all())


@dataclass(frozen=True)
class Aberration:
    """Lateral chromatic aberration.

    Where the lens drew green at `RADII` from `centre`, it drew red and blue at `scales`, which is
    (2, len(RADII)), times that distance.
    """

    source: Source
    scales: Array
    centre: complex = 0j

    def beside(self, green: Array) -> list[Array]:
        """Where the red and blue of these points on the sensor are."""
        z = green - self.centre
        return [self.centre + z * np.interp(abs(z), RADII, scales) for scales in self.scales]

    def is_plausible(self) -> bool:
        return bool(
            np.isfinite(self.scales).all() and abs(self.scales[:, RADII <= 1] - 1).max() < 0.02
        )


@dataclass(frozen=True)
class Lens:
    """A frame's faults. None is a fault that nothing tells of."""

    vignetting: Vignetting | None = None
    distortion: Distortion | None = None
    ca: Aberration | None = None
    stretch: tuple[float, float] = (1, 1)
    """How much taller and wider the frame must be made for its pixels to be square."""
    blur_px: float = 0.6
    """The σ of its blur and the photosites', taken as a Gaussian. This is usual, where none is measured."""
    name: str | None = None
    profile: str | None = None
    """The name in lensfun's database."""

    @property
    def sources(self) -> dict[LensFault, Source]:
        return {fault: known.source for fault in FAULTS if (known := getattr(self, fault))}

    def stretched(self, size: tuple[int, int]) -> tuple[int, int]:
        return round(size[0] * self.stretch[0]), round(size[1] * self.stretch[1])

    def corner(self, size: tuple[int, int]) -> complex:
        """The bottom right corner of a frame of this size."""
        corner = complex(size[1] * self.stretch[1], size[0] * self.stretch[0])
        return corner / abs(corner)

    def only(self, faults: frozenset[LensFault]) -> Lens:
        dropped: dict[str, Any] = {fault: None for fault in FAULTS if fault not in faults}
        return replace(self, **dropped)

    def filled_from(self, other: Lens) -> Lens:
        """With what `other` knows and this doesn't."""
        fields = (*FAULTS, "name", "profile")
        return replace(self, **{key: getattr(self, key) or getattr(other, key) for key in fields})

    def plausible(self, size: tuple[int, int]) -> Lens:
        """Without what only damaged numbers could say."""
        verdicts = (
            self.vignetting and self.vignetting.is_plausible(),
            self.distortion and self.distortion.is_plausible(self.corner(size)),
            self.ca and self.ca.is_plausible(),
        )
        return self.only(frozenset(f for f, holds in zip(FAULTS, verdicts, strict=True) if holds))

"""Colour filter layouts: which colour each photosite sees."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

CELL_PX = 8
"""Side of the cells that the coarse path and the meters average over."""

Kind = Literal["bayer", "xtrans", "linear", "mono"]


def _colours(*rows: str) -> Array:
    return np.array([["RGB".index(letter) for letter in row] for row in rows])


RGGB = _colours("RG", "GB")
XTRANS = _colours("GGRGGB", "GGBGGR", "BRGRBG", "GGBGGR", "GGRGGB", "RBGBRG")
MONO = _colours("G")


@dataclass(frozen=True)
class Layout:
    """Which colour (0, 1, 2) each photosite sees. `pattern` is None where it sees all three."""

    kind: Kind
    pattern: Array | None

    @property
    def period(self) -> int:
        return 1 if self.pattern is None else len(self.pattern)

    def colours(self, height: int, width: int, top: int = 0, left: int = 0) -> Array:
        """The colour index of each photosite in a window."""
        assert self.pattern is not None
        cell = np.roll(self.pattern, (-top, -left), (0, 1)).astype(np.uint8)
        return np.tile(cell, (-(-height // self.period), -(-width // self.period)))[:height, :width]

    def sampled(self, height: int, width: int, top: int = 0, left: int = 0) -> Array:
        """(3, H, W): whether each photosite of a window sees each colour."""
        if self.pattern is None:
            return np.ones((3, height, width), bool)
        return self.colours(height, width, top, left) == np.arange(3, dtype=np.uint8)[:, None, None]

    def samples_per_cell(self) -> Array:
        """How many photosites of each colour one cell averages."""
        if self.pattern is None or self.kind == "mono":
            return np.full(3, CELL_PX**2, np.float32)
        return (np.bincount(self.pattern.ravel()) * CELL_PX**2 / self.pattern.size).astype("f4")

    def phase(self) -> tuple[int, int] | None:
        """The (row, column) of the standard pattern that this one starts at, if it is one."""
        standard = LAYOUTS[self.kind]
        if self.pattern is None:
            return 0, 0
        for top, left in np.ndindex(standard.period, standard.period):
            if np.array_equal(standard.colours(self.period, self.period, top, left), self.pattern):
                return top, left
        return None

    def shifted(self, top: int, left: int) -> Layout:
        """The layout of a crop that starts at (top, left)."""
        if self.pattern is None:
            return self
        return Layout(self.kind, self.colours(self.period, self.period, top, left))

    def sample(self, rgb: Array) -> Array:
        """What this sensor records of an (H, W, 3) image."""
        if self.pattern is None:
            return rgb
        mosaic = np.empty(rgb.shape[:2], rgb.dtype)
        step = self.period
        for (y, x), colour in np.ndenumerate(self.pattern):
            mosaic[y::step, x::step] = rgb[y::step, x::step, colour]
        return mosaic


LAYOUTS: dict[Kind, Layout] = {
    "bayer": Layout("bayer", RGGB),
    "xtrans": Layout("xtrans", XTRANS),
    "linear": Layout("linear", None),
    "mono": Layout("mono", MONO),
}
"""Each kind in the phase that the networks expect."""
